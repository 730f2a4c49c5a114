"""Record the transcript fixtures from the real Claude Code, with the paths made neutral.

Run it as `.venv/bin/python -m tests.isolated .venv/bin/python -m tests.support.record`.
"""

import json
import tempfile
from pathlib import Path

from tests.real_claude.conftest import NEW, binary
from tests.real_claude.test_round_trip import bash, create, update
from tests.support.claude_rig import MockModel, Rig, Text, ToolUse
from tests.support.desk import ROOT

# The other rows repeat Claude Code's own prompts, which are large and not ours to ship.
KEPT = ("user", "assistant", "call-started", "queue-operation", "tools-used", "last-prompt")


def tasks(project):
    app = str(project / "app.py")
    agent = {"description": "Docs #2", "prompt": "SUBAGENT", "subagent_type": "general-purpose"}
    return [
        *(create(subject) for subject in ("Fix login", "Write docs", "Obsolete")),
        ToolUse("TaskUpdate", {"taskId": "2", "addBlockedBy": ["1"]}),
        update(3, "deleted"),
        update(99, "completed"),
        update(1, "in_progress"),
        ToolUse("Write", {"file_path": app, "content": "x = 1\n"}),
        bash("echo 'Task not found'"),
        bash("make test"),
        ToolUse("TaskList"),
        update(1, "completed"),
        ToolUse("Agent", agent),
        Text("Dispatched."),
    ]


def todos(_):
    def write(*statuses):
        rows = zip(("Fix login", "Write docs"), statuses, strict=True)
        listed = [{"content": name, "status": status, "activeForm": name} for name, status in rows]
        return ToolUse("TodoWrite", {"todos": listed})

    return [write("pending", "pending"), write("in_progress", "in_progress"), Text("Started.")]


if __name__ == "__main__":
    for script, env in ((tasks, {}), (todos, {"CLAUDE_CODE_ENABLE_TASKS": "0"})):
        with tempfile.TemporaryDirectory() as folder, MockModel() as model:
            rig = Rig(
                binary(NEW), Path(folder), model, env | {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}
            )
            model.script(*script(rig.project))
            model.script(bash("echo docs > docs.md"), Text("Written."), lane="SUBAGENT")
            rig.run_print("Fix the login bug")
            (main,) = rig.config.glob("projects/*/*.jsonl")
            for path in main.parent.rglob("*.jsonl"):
                rows = [
                    row for row in path.read_text().splitlines() if json.loads(row)["type"] in KEPT
                ]
                text = (
                    "\n".join(rows).replace(str(rig.home), "/home/dev").replace(folder, "/home/dev")
                )
                name = str(path.relative_to(main.parent)).replace(main.stem, script.__name__)
                (target := ROOT / "tests/fixtures/transcripts" / name).parent.mkdir(
                    parents=True, exist_ok=True
                )
                target.write_text(text.replace(main.parent.name, "-home-dev-project") + "\n")
