"""`tasksync run` with the real Claude Code as its agent."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conftest import ISOLATED
from tests.real_claude.conftest import NEW, binary
from tests.support.claude_rig import ApiError, MockModel, Rig, Text, ToolUse, usage_limit
from tests.support.machines import Machines, is_running


@pytest.fixture
def team(tmp_path, github, forker):
    if not ISOLATED:
        pytest.skip("needs a loopback-only network namespace: Linux with unshare and ip")
    team = Machines(tmp_path, github, forker)
    (team.shared / "claude").unlink()
    (team.shared / "claude").symlink_to(binary(NEW))
    return team


@pytest.fixture
def desk(team):
    return team.first


def with_claude(desk, model, **settings):
    rig = Rig(binary(NEW), desk.home.parent, model)
    rig.write_settings(settings)
    desk.env = rig.env | desk.env
    return rig


def lane(number):
    return f"GitHub issue #{number}:"


def bash(command):
    return ToolUse("Bash", {"command": command})


def complete(number):
    return ToolUse("TaskUpdate", {"taskId": str(number), "status": "completed"})


def test_three_machines_drain_six_issues(team, model):
    desks = [team.first, team.machine("second"), team.machine("third")]
    issues = team.first.open(6)
    issues[5].blockers.append(issues[0])
    for desk in desks:
        with_claude(desk, model)
        desk.settings('verify = "ls file-*"')
    for n in range(1, 7):
        steps = bash(f"ls; echo {n} > file-{n}"), complete(n), Text("Done.")
        model.script(*steps, lane=lane(n))

    def delivered(*chosen):
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(lambda desk: team.run(on=desk), chosen))
        return {n: chosen[at] for at, run in enumerate(runs) for n in run if run[n] == "delivered"}

    def starts():
        return [sum(x.text == x.new_text for x in model.turns(lane(n))) for n in range(1, 7)]

    by = delivered(*desks)
    assert sorted(by) == [1, 2, 3, 4, 5] and starts() == [1, 1, 1, 1, 1, 0]
    prs = {pr.closes[0].number: pr for pr in team.prs()}
    prs[1].merge("squash")
    assert list(delivered(*desks)) == [6] and starts() == [1] * 6
    assert "file-1" in model.tool_results(lane(6))[0].text

    prs[2].review("CHANGES_REQUESTED", body="Spell it out")
    model.script(bash("echo two > file-2"), complete(2), Text("Done."), lane=lane(2))
    assert list(delivered(next(desk for desk in desks if desk is not by[2]))) == [2]
    assert "Spell it out" in model.turns(lane(2))[-1].text
    assert team.git("show", f"{prs[2].head}:file-2") == "two" and len(team.prs()) == 6
    assert all(issue.labels == ["tasklist"] for issue in issues)
    assert [issue.state for issue in issues] == ["CLOSED"] + ["OPEN"] * 5


def test_it_may_do_what_the_users_checkout_allows_and_no_more(team, desk, model):
    first, second, _ = desk.open(3)
    rig = with_claude(desk, model, permissions={}, env={"CLAUDE_CODE_TASK_LIST_ID": "mine"})

    def write(name):
        def call(request):
            (folder,) = (rig.root / "tmp").glob("tasksync-*/widgets")
            return ToolUse("Write", {"file_path": str(folder / name), "content": "x"})

        return call

    steps = bash("touch x; git push"), bash('tasksync ask 1 "Which blue?"'), Text("Asked.")
    model.script(*steps, lane=lane(1))
    model.script(write("made"), Text("I may not write."), lane=lane(2))
    assert team.run(code=1) == {1: "asked", 2: "stopped"} and "Which blue?" in first.comments[0]
    assert [result.is_error for result in model.tool_results(lane(1))] == [True, False]
    assert "refused Write" in team.detail(2) and "-- --permission-mode acceptEdits" in team.last.err
    assert (team.leases(), second.labels, second.comments) == ({}, ["tasklist"], [])

    # Claude Code has never been told to trust this checkout.
    allowed = ["Bash(git add:*)", "Skill", "--dangerously-skip-permissions"]
    team.commit({".claude/settings.json": json.dumps({"permissions": {"allow": allowed}})})
    local = {"permissions": {"allow": ["Bash(git commit:*)"]}, "env": {"GIT_AUTHOR_NAME": "Local"}}
    (desk.project / ".claude/settings.local.json").write_text(json.dumps(local))
    (skill := desk.project / ".claude/skills/paint/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\ndescription: How to paint\n---\nAlways use two coats.\n")
    steps = write("made"), bash("git add -A"), bash("git commit -m Mine"), bash("git tag mine")
    paint = ToolUse("Skill", {"skill": "paint"})
    model.script(*steps, paint, complete(2), Text("Done."), lane=lane(2))
    model.script(write("../outside"), Text("I may not write there."), lane=lane(3))
    outcomes = team.run("--", "--permission-mode", "acceptEdits", code=1)
    assert outcomes == {2: "delivered", 3: "failed"} and "refused Write" in team.detail(3)
    refused = [result.input for result in model.tool_results(lane(2))[1:] if result.is_error]
    assert refused == [{"command": "git tag mine"}] and "two coats" in model.turns(lane(2))[-1].text
    assert team.git("log", "--format=%an %s", f"main..{team.head(2)}") == "Local Mine"
    assert team.changed(team.head(2)) == {"made"}


def raising(error):
    def step(request):
        raise error

    return step


def test_a_content_filter_a_server_that_is_left_running_and_the_usage_limit(team, desk, model):
    desk.open(4)
    second, limit = team.machine("second"), raising(usage_limit(time.time() + 3600))
    for machine in (desk, second):
        with_claude(machine, model)
        machine.settings('verify = "ls file-*"')
        machine.env["CLAUDE_CODE_OAUTH_TOKEN"] = machine.env.pop("ANTHROPIC_API_KEY")
    filtered = ApiError(400, "invalid_request_error", "Output blocked by content filtering policy")
    server = {"command": "echo $$ > $SHARED/server; exec sleep 900", "run_in_background": True}
    model.script(raising(filtered), lane=lane(1))
    steps = ToolUse("Bash", server), bash("touch file-2"), complete(2), Text("Done.")
    model.script(*steps, lane=lane(2))
    model.script(bash("touch half"), limit, lane=lane(3))
    outcomes = team.run(code=3, TASKSYNC_RUN_STALL="120")
    assert outcomes == {1: "failed", 2: "delivered", 3: "stopped"}
    assert "refused the work" in team.detail(1) and not is_running(team.read("server"))
    assert {n: lease.attempts for n, lease in team.leases().items()} == {1: 1, 2: 0}
    (log,) = desk.state.glob("runs/*/2-*.log")
    assert "Claude Code ended (completed)" in log.read_text()  # It was not given up as silent.

    model.script(bash("touch file-3"), complete(3), limit, lane=lane(3))
    assert team.run(3, 4, on=second) == {3: "delivered"} and not model.turns(lane(4))
    assert team.changed(team.head(3)) == {"half", "file-3"} and "limit" in team.last.json["stopped"]


@pytest.mark.parametrize("wiring", ["install", "plugin"])
def test_the_users_own_hooks_stay_offline_in_the_agent(team, desk, model, wiring, request):
    issue, other = desk.open(2)
    issue.comment("Navy, please")
    with_claude(desk, model)
    if wiring == "plugin":
        rig = request.getfixturevalue("plugin")()
        desk.env["CLAUDE_CONFIG_DIR"] = str(rig.config)
        desk.config, desk.state = rig.config, rig.config / "tasksync"
    else:
        desk.cli("install")
    desk.settings('discipline = "enforce"\nverify = "grep -q fixed file"')
    requests = []

    def counting(reply):
        return lambda _: requests.append(len(team.github.requests)) or reply

    model.script(
        counting(ToolUse("TaskList")),
        ToolUse("TaskUpdate", {"taskId": "1", "status": "in_progress"}),
        bash("env; echo broken > file; tasksync show 1; tasksync pull; tasksync verify"),
        bash("gh issue close 2 --help; true"),
        ToolUse("TaskCreate", {"subject": "Paint the rest", "description": "Later"}),
        complete(1),
        Text("Done."),
        Text("Still done."),
        lane=lane(1),
    )

    def fix(turn):
        if "failed with exit code" not in turn.new_text:
            model.script(fix, lane=lane(1))
            return Text("Done.")
        model.script(complete(1), counting(Text("Fixed.")), lane=lane(1))
        return bash("echo fixed > file; tasksync verify")

    model.script(fix, lane=lane(1))
    assert team.run("--max-issues", 1) == {1: "delivered"}
    listed, started, shown, *_ = model.tool_results(lane(1))
    assert "[gh#1]" in listed.text and not started.is_error and "Navy, please" in shown.text
    told = model.turns(lane(1))[-1].text
    assert other.title not in told and team.github.token not in told and "No token" not in told
    assert "Stop hook" in told  # So the guards did run.
    assert requests[0] == requests[1] and not (desk.state / "last-error.txt").exists()
    assert desk.run("sync", "--all").code == 0 and not [*desk.state.glob("lists/*")]
    assert (issue.state, issue.labels, len(team.prs())) == ("OPEN", ["tasklist"], 1)


def test_an_unreachable_model_counts_no_attempt(team, desk):
    (issue,) = desk.open()
    with MockModel() as gone:
        with_claude(desk, gone)
    assert team.run(code=3, CLAUDE_CODE_MAX_RETRIES="0") == {1: "stopped"}
    assert "model's API" in team.last.err and (team.leases(), issue.labels) == ({}, ["tasklist"])
