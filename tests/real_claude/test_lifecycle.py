"""In the terminal UI, tasks are listed once after a clear or a resume, and in one session only."""

import pytest

from tests.real_claude.conftest import NEW, OLD
from tests.real_claude.test_round_trip import create
from tests.support.claude_rig import Text, ToolUse

TEAMS = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}


def counts(ui, model):
    model.script(ToolUse("TaskList"), Text("listed"))
    ui.ask("list")
    listed = model.tool_results()[-1].text
    return listed.count("My local task"), listed.count("[gh#1] Issue 1")


def begin(ui, model):
    model.script(create("My local task"), Text("made"))
    ui.ask("make a task")


@pytest.mark.parametrize(("release", "env"), [(NEW, {}), (NEW, TEAMS), (OLD, TEAMS)])
def test_clear(claude, desk, model, release, env):
    desk.open()
    with claude(release, **env).interactive() as ui:
        begin(ui, model)
        before = ui.session_id
        ui.ask("/clear")
        assert ui.session_id != before
        assert counts(ui, model) == (1, 1)


@pytest.mark.parametrize("release", [NEW, OLD])
def test_resume_with_teams_beside_a_second_session(claude, desk, model, release):
    (issue,) = desk.open()
    rig = claude(release, **TEAMS)
    with rig.interactive() as ui:
        begin(ui, model)
        session = ui.session_id
    with rig.interactive() as second, rig.interactive("--resume", session) as resumed:
        assert counts(resumed, model) == (1, 1)
        assert counts(second, model) == (0, 1)
        model.script(ToolUse("TaskUpdate", {"taskId": "1", "status": "completed"}))
        resumed.ask("finish")
        assert issue.state == "CLOSED"
