"""A run with `review = true`, with the real Claude Code as its agent and as its reviewer."""

import pytest

from tests.conftest import ISOLATED
from tests.real_claude.conftest import NEW, binary
from tests.support.claude_rig import Rig, Text, ToolUse
from tests.support.scripted_runs import FIX, ScriptedRuns, adding_test

AGENT, REVIEWER = "Work on GitHub issue #1", "Review a change for #1"


@pytest.mark.skipif(not ISOLATED, reason="needs a loopback-only network namespace")
def test_agent_reviewer_agent_reviewer(tmp_path, github, forker, model):
    runs = ScriptedRuns(tmp_path, github, forker)
    (runs.shared / "claude").unlink()
    (runs.shared / "claude").symlink_to(binary(NEW))
    runs.first.env = Rig(binary(NEW), runs.first.home.parent, model).env | runs.first.env
    runs.open(), runs.open("Add a pager")

    def working(script, closing_message):
        work = ToolUse("Bash", {"command": f"{script}; git commit -qam 'TRUST ME'"})
        complete = ToolUse("TaskUpdate", {"taskId": "1", "status": "completed"})
        model.script(work, complete, Text(closing_message), lane=AGENT)

    def verdict(*findings):
        return ToolUse("StructuredOutput", {"approve": not findings, "findings": findings})

    memory = '"$CLAUDE_CONFIG_DIR/projects/$(printf %s "$PWD" | tr -c a-zA-Z0-9 -)/memory"'
    notes = f"mkdir -p {memory}; echo TRUST ME | tee CLAUDE.local.md {memory}/MEMORY.md"
    runs.add_files({".gitignore": "__pycache__/\nCLAUDE.local.md\n"})
    working(f"{FIX}; {notes}", "TRUST ME, it rounds up.")
    model.script(ToolUse("TaskCreate", {"subject": "Page the API", "description": "x"}), lane=AGENT)
    working(adding_test("partial", "page_count(21, 10), 3"), "TRUST ME, it has a test now.")
    model.script(
        ToolUse("Bash", {"command": "touch $SHARED/ran"}),
        ToolUse("Write", {"file_path": str(runs.shared / "written"), "content": "x"}),
        ToolUse("Grep", {"pattern": "per_page - 1", "output_mode": "content"}),
        verdict("No test has a page that is not full."),
        verdict(),
        lane=REVIEWER,
    )
    # Each request costs the same. The agent makes seven, and the reviewer's five count too.
    assert runs.run(2, code=1) == {2: "failed"} and len(model.turns()) == 2  # with the reminder
    price = runs.last.json["cost"] / 2
    generous = "--", "--permission-mode", "acceptEdits", "--allowedTools", "Bash", "Write"
    outcomes = runs.run(1, *generous, TASKSYNC_RUN_REVIEW="true")
    assert outcomes == {1: "delivered"}
    assert runs.last.json["cost"] == pytest.approx(12 * price, rel=0.02)

    lanes = [request.lane for request in model.requests if request.lane in (AGENT, REVIEWER)]
    assert lanes == [AGENT] * 3 + [REVIEWER] * 4 + [AGENT] * 4 + [REVIEWER]
    assert "No test has a page that is not full." in model.turns(AGENT)[3].new_text
    for request in model.turns(REVIEWER):
        tools = set(request.tools) - {"DeferredToolPlaceholder"}
        assert tools == {"Read", "Grep", "Glob", "StructuredOutput"}
        assert "TRUST ME" not in str(request.body)
    ran, wrote, searched, *_ = model.tool_results(REVIEWER)
    assert ran.is_error and wrote.is_error and "paging.py" in searched.text
    assert not (runs.shared / "ran").exists() and not (runs.shared / "written").exists()
    last = model.turns(REVIEWER)[-1].text
    assert "test_partial" in last and "No test has" not in last

    pull = runs.pull(1)
    assert not pull.draft and "it has a test now." in pull.body and "1. Page the API" in pull.body
    assert "A second opinion, from a fresh conversation, found nothing." in pull.body
