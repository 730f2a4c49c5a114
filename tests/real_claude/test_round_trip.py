import json
import shlex
import time

import pytest

from tests.real_claude.conftest import NEW, OLD
from tests.support.claude_rig import Text, ToolUse


def update(task_id, status):
    return ToolUse("TaskUpdate", {"taskId": str(task_id), "status": status})


def create(subject, **more):
    return ToolUse("TaskCreate", {"subject": subject, "description": "details", **more})


def bash(command):
    return ToolUse("Bash", {"command": command})


def until(condition, then):
    """A step that holds the model's reply until something has happened."""

    def step(_):
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)
        return then

    return step


def round_trip(rig, desk, model):
    first, second = desk.open(2)
    second.blockers.append(first)
    model.script(
        ToolUse("TaskList"),
        create("My own task"),
        update(1, "in_progress"),
        until(lambda: "in-progress" in first.labels, update(1, "completed")),
        Text("done"),
    )
    assert rig.run_print("work").returncode == 0

    listed, created, *_ = model.tool_results()
    assert "#1 [pending] [gh#1] Issue 1" in listed.text
    assert "#2 [pending] [gh#2] Issue 2 [blocked by #1]" in listed.text
    assert model.turns()[0].text.count('#2 "Issue 2": blocked, waits for #1') == 1
    assert "Task #1001 created" in created.text
    assert (first.state, first.labels, second.state) == ("CLOSED", ["tasklist"], "OPEN")
    names = ["addLabelsToLabelable", "closeIssue", "removeLabelsFromLabelable"]
    assert desk.github.applied == [(name, 1) for name in names]


@pytest.mark.parametrize("release", [NEW, OLD])
def test_as_installed(claude, desk, model, release):
    round_trip(claude(release), desk, model)
    assert (
        "Complete an issue's main task when its work is done" in model.turns()[0].text
    )  # the rule


def test_as_installed_in_the_project(claude, desk, model):
    round_trip(claude(install=("install", "--scope", "project")), desk, model)


def test_from_the_plugin(plugin, desk, model):
    round_trip(plugin(), desk, model)
    assert "tasksync:issues" in json.dumps(model.turns()[0].body)


def test_plugin_and_install_together_act_once(plugin, desk, model):
    round_trip(plugin(install=("install",)), desk, model)
    assert "wired twice" in desk.cli("doctor").out


def test_plugin_without_the_command_says_so_once(plugin):
    rig = plugin(PATH="/usr/bin:/bin")
    runs = [rig.run_print("hi", "--output-format", "stream-json", "--verbose") for _ in range(2)]
    assert ["uv tool install" in run.stdout for run in runs] == [True, False]


def test_a_completion_survives_the_wipe(claude, desk, model):
    rig, (issue,), seen = claude(), desk.open(), []

    def wiped():
        seen.append((list(desk.config.glob("tasks/*/*.json")), issue.state))
        return not seen[-1][0]

    model.script(update(1, "in_progress"), update(1, "completed"), until(wiped, Text("done")))
    with rig.interactive() as ui:
        ui.ask("work")
        assert seen[-1] == ([], "OPEN")  # the store was empty before Stop
        assert issue.state == "CLOSED"
    assert desk.github.applied.count(("closeIssue", 1)) == 1


def test_a_task_that_names_an_issue_is_refused_until_it_is_a_step(claude, desk, model):
    desk.open(12)
    corrected = create("[gh#12] Fix it", metadata={"github_issue": 12})
    model.script(create("Fix #12"), corrected, create("Fix #120"), create("Use #12ab34"))
    claude().run_print("work")
    refused, *others = model.tool_results()
    assert '"[gh#12] "' in refused.text
    assert '{"github_issue": 12}' in refused.text
    assert ["created successfully" in one.text for one in (refused, *others)] == [
        False,
        *[True] * 3,
    ]


def test_a_subagent_works_through_the_commands(claude, desk, model):
    (issue,) = desk.open()
    commands = [bash(f"tasksync {words}") for words in ("list --ready", "start 1", "done 1")]
    model.script(*commands, Text("finished"), lane="SUBAGENT")
    agent = {"description": "Do #1", "prompt": "SUBAGENT", "subagent_type": "general-purpose"}
    model.script(ToolUse("Agent", agent), Text("dispatched"))
    claude().run_print("delegate")
    listed, started, finished = model.tool_results("SUBAGENT")
    assert "Issue 1" in listed.text
    assert "is in progress" in started.text
    assert "is completed" in finished.text
    assert issue.state == "CLOSED"


def test_the_skill_answers_to_issues(claude, model):
    claude().run_print("/issues show 3")
    assert "Request: show 3" in model.turns()[0].text


def test_only_a_gh_call_starts_a_process_when_discipline_is_off(claude, desk, model, tmp_path):
    desk.open()
    rig, log, settings = claude(), tmp_path / "events", desk.config / "settings.json"
    wired = json.loads(settings.read_text())
    for group in (group for groups in wired["hooks"].values() for group in groups):
        for hook in group["hooks"]:
            line = shlex.join([hook["command"], *hook.pop("args")])
            hook["command"] = f"(cat; echo) | tee -a {log} | {line}"
    settings.write_text(json.dumps(wired))

    def changed_on_github(_):
        desk.repo.open("Made with gh")
        return bash("gh -R acme/widgets issue create || true")

    file = str(desk.project / "a.txt")
    write = ToolUse("Write", {"file_path": file, "content": "one"})
    edit = ToolUse("Edit", {"file_path": file, "old_string": "one", "new_string": "two"})
    model.script(bash("ls"), write, edit, changed_on_github)
    rig.run_print("work")
    events = [json.loads(line) for line in log.read_text().splitlines() if line]
    tools = [event["tool_input"] for event in events if "tool_name" in event]
    assert [tool["command"][:2] for tool in tools] == ["gh"]
    assert '#2 opened: "Made with gh"' in model.turns()[-1].new_text
