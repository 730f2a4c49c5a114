import pytest

from tests.real_claude.test_round_trip import bash, update
from tests.support.claude_rig import Text, ToolUse

ENFORCE = ("install", "--discipline", "enforce")


@pytest.mark.parametrize("through", ["install", "plugin"])
def test_evidence_gates_the_close(claude, plugin, desk, model, through):
    (issue,), states = desk.open(), []
    (desk.project / "Makefile").write_text("test:\n\ttrue\n")
    desk.settings('discipline = "enforce"' * (through == "plugin"))
    rig = plugin() if through == "plugin" else claude(install=ENFORCE)

    def sent_back(_):
        states.append(issue.state)
        return bash("make test")

    write = ToolUse("Write", {"file_path": str(desk.project / "app.py"), "content": "x = 1"})
    model.script(write, update(1, "completed"), Text("done"), sent_back, Text("verified"))
    rig.run_print("work")

    turns = model.turns()
    assert len(turns) == 5
    assert 'no check has passed since the last change: #1 "[gh#1] Issue 1"' in turns[3].new_text
    assert (states, issue.state) == (["OPEN"], "CLOSED")


def test_two_todos_in_progress_block_one_stop(claude, model):
    todos = [{"content": name, "status": "in_progress", "activeForm": name} for name in "AB"]
    model.script(ToolUse("TodoWrite", {"todos": todos}), Text("done"), Text("still done"))
    claude(install=ENFORCE, CLAUDE_CODE_ENABLE_TASKS="0").run_print("work")
    assert len(model.turns()) == 3
    assert 'in progress at once: #1 "A", #2 "B"' in model.turns()[2].new_text


def test_the_work_window_nudges_and_then_refuses(claude, desk, model):
    desk.settings("[guards]\nwork_window = true\nuntracked = false\n")
    model.script(*(bash(f"touch file{n}") for n in range(7)))
    claude(install=ENFORCE).run_print("work")
    assert [result.is_error for result in model.tool_results()] == [False] * 6 + [True]
    assert "tasksync skip" in model.tool_results()[-1].text
    assert model.turns()[-1].text.count("Hand the rest to an agent") == 1
    assert not (desk.project / "file6").exists()
