import json
import uuid
from datetime import UTC, datetime

import pytest

from tests.support.desk import ROOT

RECORDED = ROOT / "tests/fixtures/transcripts"


class Script:
    """Writes a session's transcript, in rows copied from one that Claude Code recorded."""

    def __init__(self, desk):
        self.desk = desk
        desk.transcript.parent.mkdir(exist_ok=True)
        rows = [json.loads(line) for line in (RECORDED / "tasks.jsonl").read_text().splitlines()]
        self._like = {row["type"]: row for row in reversed(rows)}

    def row(self, kind, content, at=None, **more):
        time = datetime.fromtimestamp(at, UTC) if at else datetime.now(UTC)
        fields = {"timestamp": time.isoformat(), "cwd": str(self.desk.cwd), **more}
        row = self._like[kind] | {"message": {"role": kind, "content": content}} | fields
        with self.desk.transcript.open("a") as file:
            file.write(json.dumps(row) + "\n")

    def call(self, name, arguments, result=None, text="", at=None):
        id, failed = uuid.uuid4().hex, isinstance(result, str)
        self.row(
            "assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}], at
        )
        block = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed}
        self.row("user", [block], at, toolUseResult={} if result is None else result)

    def edit(self, name="app.py", at=None):
        self.call("Edit", {"file_path": str(self.desk.project / name)}, at=at)

    def bash(self, command, fails=False, at=None, **more):
        outcome = ("Error: Exit code 1", "Exit code 1") if fails else (None, "")
        self.call("Bash", {"command": command, **more}, *outcome, at=at)

    def create(self, subject, **fields):
        id = self.desk.create(subject, **fields)
        self.call("TaskCreate", {"subject": subject}, {"task": {"id": id}})
        return id

    def update(self, id, status):
        self.desk.update(id, status, background=False)
        self.call("TaskUpdate", {"taskId": str(id), "status": status}, {"success": True})

    def launch(self, id, description, at=None):
        launched = {"status": "async_launched", "agentId": id, "description": description}
        self.call("Agent", {"description": description}, launched, at=at)

    def ask(self, prompt, **fields):
        said = self.desk.prompt(prompt, **fields).model
        self.row("user", prompt)  # the transcript never holds the current prompt
        return said


@pytest.fixture
def script(desk):
    desk.env["TASKSYNC_DISCIPLINE"] = "enforce"
    return Script(desk)


@pytest.fixture
def offline(script):
    """The guards need no GitHub."""
    script.desk.git("remote", "remove", "origin")
    return script
