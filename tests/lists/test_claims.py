"""One taker: claims, the hook that denies a start, and `next` among rivals."""

import json
import os

import pytest

from tests.cli.test_daily import team
from tests.events.test_speed import COSTLY, STACK, spy
from tests.support import faults
from tests.support.agents import denial, ready, starting, take
from tests.support.crowd import at_once

TAKEN = "is being worked on by another session"
SHARED = {"CLAUDE_CODE_TASK_LIST_ID": "shared"}
EITHER = pytest.mark.parametrize("env", [{}, SHARED], ids=["own lists", "one list"])


@pytest.fixture
def pair(desk, agent):
    desk.open(2)
    return agent("first"), agent("second")


@EITHER
def test_six_sessions_call_next_at_once_on_five_issues(desk, agent, env):
    issues = desk.open(5)
    six = [agent(f"s{n}", **env) for n in range(6)]
    runs = at_once(lambda one: one.run("next", "--json", CLAUDE_CODE_SESSION_ID=one.session), six)
    assert sorted(run.code for run in runs) == [0, 0, 0, 0, 0, 1], runs
    assert sorted(run.json["issue"] for run in runs if not run.code) == [1, 2, 3, 4, 5]
    assert all("in-progress" in issue.labels for issue in issues)
    assert len(desk.github.applied) == 5


@EITHER
def test_of_four_starts_at_once_one_passes_and_only_that_one_asks(desk, agent, env):
    desk.open()
    four = [agent(f"s{n}", **env) for n in range(4)]
    desk.requests()
    reasons = at_once(lambda one: denial(one, 1), four)
    assert sorted(TAKEN in reason for reason in reasons) == [False, True, True, True]
    assert desk.requests() == ["Lookup"]


def test_the_reason_names_the_best_ready_issue_and_the_task_is_marked(desk, agent):
    desk.open(2)
    desk.open(labels=["tasklist", "P1"])
    first, second = agent("first"), agent("second")
    take(first, 1)
    assert 'The next ready issue is #3 "Issue 3" (task 3)' in denial(second, 1)
    assert "another session" in second.task(1)["owner"]
    assert denial(first, 1) == ""


def test_start_overrides_with_a_warning(pair):
    first, second = pair
    take(first, 1)
    assert second.cli("start", 1).out.count(TAKEN) == 1
    assert (second.statuses()[1], denial(second, 1)) == ("in_progress", "")
    assert denial(second, second.create("[gh#1] A step", metadata={"github_issue": 1})) == ""


def test_completed_elsewhere_and_then_closed(desk, pair):
    first, second = pair
    take(first, 1)
    first.update(1, "completed", background=False)
    assert "was completed by another session" in denial(second, 1)
    first.stop()
    assert "#1 is closed" in denial(second, 1)
    desk.repo.issues[1].reopen()
    second.cli("pull")
    assert denial(second, 1) == ""


def test_in_a_shared_list_only_its_finisher_may_take_a_completion_back(desk, agent):
    desk.open()
    first, second = agent("first", **SHARED), agent("second", **SHARED)
    take(first, 1)
    first.update(1, "completed", background=False)
    assert "was completed by another session" in denial(second, 1)
    assert denial(first, 1) == ""


def test_a_denied_start_leaves_no_claim(pair):
    first, second = pair
    first.update(1, "completed", background=False)
    assert denial(second, 1)
    assert denial(first, 1) == ""


def kill(session):
    session.process.kill()
    os.waitid(os.P_PID, session.process.pid, os.WEXITED | os.WNOWAIT)  # nobody has reaped it yet


def test_a_claim_ends_with_its_session_and_the_label_stays(pair):
    first, second = pair
    take(first, 1)
    first.end()
    assert "in-progress" in first.repo.issues[1].labels
    assert ready(second) == [1, 2]
    assert denial(second, 1) == ""


def test_the_issue_of_a_process_that_was_killed_is_free_again(desk, agent, pair):
    first, second = pair
    take(first, 1)
    assert TAKEN in denial(second, 1)
    kill(first)
    assert ready(second) == [1, 2]
    assert "in a session that died" in agent("later").opening.model
    assert second.cli("next", "--json").json["issue"] == 1
    assert TAKEN in denial(agent("third"), 1)
    second.cli("release", 1)
    assert desk.repo.issues[1].labels == ["tasklist"]


def test_a_label_that_someone_else_set_outlasts_the_claim(desk, pair):
    first, second = pair
    take(first, 1)
    kill(first)
    desk.repo.issues[1].unlabel("in-progress")
    desk.repo.issues[1].label("in-progress", by="colleague")
    assert ready(second) == [2]


def test_in_a_shared_list_a_bystander_does_not_keep_a_dead_claim(desk, agent):
    desk.open()
    first, second, third = (agent(name, **SHARED) for name in ("first", "second", "third"))
    take(first, 1)
    kill(first)
    second.cli("pull")
    take(third, 1)
    assert TAKEN in denial(second, 1)


def test_a_resumed_session_has_its_claim_again(agent, pair):
    first, second = pair
    take(first, 1)
    kill(first)
    agent("first")
    assert TAKEN in denial(second, 1)


def test_a_claim_is_never_free_during_a_clear(desk, pair):
    first, second = pair
    take(first, 1)
    first.hook("SessionEnd", reason="clear")
    assert TAKEN in denial(second, 1)
    cleared = first.other("cleared")
    cleared.start("clear")
    assert (TAKEN in denial(second, 1), denial(cleared, 1)) == (True, "")
    cleared.update(1, "pending")
    assert denial(second, 1) == ""


@pytest.mark.parametrize("status", ["pending", "deleted"])
def test_giving_an_issue_up_ends_the_claim(pair, status):
    first, second = pair
    take(first, 1, background=False)
    first.update(1, status, background=False)
    assert denial(second, 1) == ""


def test_a_step_claims_its_issue(pair):
    first, second = pair
    mine, theirs = (one.create("[gh#1] A step", metadata={"github_issue": 1}) for one in pair)
    take(first, mine)
    assert TAKEN in denial(second, 1) and TAKEN in denial(second, theirs)
    assert denial(first, 1) == denial(second, second.create("Of no issue")) == ""


def test_a_claim_whose_start_never_came_lapses(desk, pair):
    first, second = pair
    assert denial(first, 1) == ""
    assert TAKEN in denial(second, 1)
    (path,) = desk.state.glob("repos/*/claims/1.json")
    claim = json.loads(path.read_text())
    path.write_text(json.dumps(claim | {"at": claim["at"] - 60}))
    assert denial(second, 1) == ""


def test_a_team_shares_its_claim_and_its_lead_gets_a_freed_task_back(desk, agent):
    _, issue = desk.open(2)
    issue.label("blocked")
    team(desk, "any", leadProcess={"pid": os.getpid()})
    desk.session = "lead"
    desk.start()
    lead, store = desk, desk.other("session-lead")
    assert store.task(2)["owner"].startswith("not free")
    assert denial(lead, 1) == denial(lead, 1) == ""
    assert TAKEN in denial(agent("outsider"), 1)
    issue.unlabel("blocked")
    lead.cli("pull")
    assert store.task(2)["owner"] == "team-lead"


@pytest.mark.parametrize("damage", ["claim", "folder", "settings", "stray file"])
def test_the_hook_passes_on_an_error_of_its_own(desk, pair, damage):
    first, second = pair
    assert denial(first, 1) == ""
    (folder,) = desk.state.glob("repos/*/claims")
    if damage == "claim":
        (folder / "1.json").write_text("{")
    elif damage == "folder":
        folder.rename(folder.with_name("aside"))
        folder.write_text("")
    elif damage == "settings":
        desk.settings("ttl = [")
    else:
        (folder / "notes.txt").write_text("")
        assert ready(second) == [2]
        (folder / "1.json").unlink()
    ran = second.run("hook", stdin=second.event("PreToolUse", **starting(1)))
    assert (ran.code, "deny" in ran.out) == (0, False)


def test_a_claim_works_while_github_is_down(desk, pair):
    first, second = pair
    faults.inject(desk.github, faults.status(401))
    first.cli("start", 1)
    assert TAKEN in denial(second, 1)


def test_a_start_of_work_that_is_under_way_asks_nothing_and_loads_little(pair):
    first, _ = pair
    take(first, 1)
    packages, modules, _ = spy(first, "PreToolUse", **starting(1))
    assert "tasksync.lists.claims" in modules and "tasksync.plan.planner" not in modules
    assert not packages & {*STACK, *COSTLY}
    other = starting(1) | {"tool_input": {"taskId": "1", "status": "completed"}}
    assert "tasksync.events.dispatch" not in spy(first, "PreToolUse", **other)[1]


def test_doctor_finds_an_install_without_the_hook(desk):
    def hooks():
        return next(x for x in desk.run("doctor", "--json").json["checks"] if x["name"] == "hooks")

    desk.cli("install")
    settings = json.loads((path := desk.config / "settings.json").read_text())
    del settings["hooks"]["PreToolUse"]
    path.write_text(json.dumps(settings))
    desk.cli(*hooks()["remedy"].split("`")[1].split()[1:])
    assert hooks()["status"] == "pass"
