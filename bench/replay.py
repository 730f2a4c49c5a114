"""Replay transcripts through the installed hooks: `python -m bench.replay FOLDER`.

It lists each block and nudge with the turn before it. Every .jsonl file under the folder is one
session, and is played in an empty project with a throwaway home. No command of it is ever run.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from tasksync.claude.task import Task, to_json
from tasksync.claude.transcript import Call, Happening, Prompt, Result, Said, parse
from tasksync.guards.replay import TOOLS, replay
from tasksync.guards.summary import EDITS, is_machine_prompt

_NO_PROMPT = (
    "[Request interrupted",
    "<local-command",
    "<bash-",
    "<command-",
    "<system",
    "Stop hook",
)
_IN_BACKGROUND = {"agentId": "subagent", "agent_id": "teammate", "backgroundTaskId": "shell"}


class Remark(NamedTuple):
    kind: str  # "block", "nudge", or a "notice" for the user
    event: str
    message: str
    turn: tuple[str, ...]  # what led up to it, a line for each step
    tasks: tuple[Task, ...]
    is_last: bool = True  # no prompt of the user's follows


class Session:
    """Does what Claude Code would: it writes the transcript and the task files, and calls hooks."""

    def __init__(self, home: Path) -> None:
        self.config, self.project = home / ".claude", home / "project"
        self.transcript = home / "transcript.jsonl"
        for folder in (self.config, self.project):
            folder.mkdir()
        self.env = {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "TASKSYNC_DISCIPLINE": "enforce",
        }
        self.remarks: list[Remark] = []
        self.tasks: dict[str, Task] = {}
        self._calls: dict[str, Call] = {}
        self._running: dict[str, dict[str, str]] = {}
        self._turn: list[str] = []
        self._mode = self._said = ""

    def play(self, lines: Iterable[str]) -> list[Remark]:
        for row in self._rows(lines):
            line = f"{json.dumps(row)}\n".encode()
            happenings = parse(line)
            texts = [one.text for one in happenings if isinstance(one, Prompt)]
            for id in re.findall(r"<task-id>([^<]+)", "".join(texts)):
                self._running.pop(id, None)
            if texts and row["type"] == "user":
                self._prompted("\n".join(texts), row.get("permissionMode", self._mode))
            for happening in happenings:
                self._follow(happening)
            if happenings and row.get("message", {}).get("stop_reason") == "tool_use":
                self._said = ""  # The model meant to go on.
            with self.transcript.open("ab") as file:  # A hook runs before its row is written.
                file.write(line)
        self._stop()
        return self.remarks

    def run_hook(self, event: str) -> str:
        command = (sys.executable, "-P", "-m", "tasksync", "hook")
        done = subprocess.run(
            command, input=event, env=self.env, cwd=self.project, capture_output=True, text=True
        )
        if done.returncode or done.stderr:
            raise RuntimeError(f"A hook failed: {done.stderr}")
        return done.stdout

    def _rows(self, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
        """The rows, as if they were written here and now."""
        root = ""
        for row in rows_of(lines):
            root = root or row.get("cwd", "")
            line = json.dumps(row | {"timestamp": datetime.now(UTC).isoformat()})
            line = line.replace(json.dumps(root)[1:-1], str(self.project)) if root[1:] else line
            yield json.loads(re.sub(r"/(Users|home)/[\w.-]+/\.claude/", f"{self.config}/", line))

    def _prompted(self, text: str, mode: str) -> None:
        if text.startswith("[Request interrupted"):
            self._said = ""
        self._stop()
        if not text.lstrip().startswith(_NO_PROMPT):
            self._mode = mode
            self._turn.append(f"User: {text}")
            if not is_machine_prompt(text):
                self.remarks = [remark._replace(is_last=False) for remark in self.remarks]
            self._hook("UserPromptSubmit", prompt=text)
            del self._turn[:-1]

    def _stop(self) -> None:
        if self._said:
            running = [{"id": id, "status": "running", **one} for id, one in self._running.items()]
            self._hook("Stop", last_assistant_message=self._said, background_tasks=running)
        self._said = ""

    def _follow(self, happening: Happening) -> None:
        if isinstance(happening, Said):
            self._said = happening.text
            self._turn.append(f"Model: {happening.text}")
        elif isinstance(happening, Call):
            self._said, self._calls[happening.id] = "", happening
        elif isinstance(happening, Result) and (call := self._calls.pop(happening.id, None)):
            self._said = ""
            self._turn.append(_shown(call, happening).replace(f"{self.project}/", ""))
            if not happening.failed:
                self._called(call, happening)

    def _called(self, call: Call, result: Result) -> None:
        self._mode = {"EnterPlanMode": "plan", "ExitPlanMode": ""}.get(call.name, self._mode)
        for key, kind in _IN_BACKGROUND.items():
            if key in result.data and result.data.get("status") != "completed":
                what = str(call.input.get("description"))
                self._running[result.data[key]] = {"type": kind, "description": what}
        if call.name in ("TaskStop", "KillShell", "TaskOutput"):
            self._running.pop(str(call.input.get("task_id") or call.input.get("shell_id")), None)
        if call.name in TOOLS:
            self.tasks = replay(self.tasks, call, result)
        if call.name in ("TaskCreate", "TaskUpdate"):
            self._store(call, result)
        if call.name in (*EDITS, "TaskCreate"):
            used = {"tool_name": call.name, "tool_input": call.input, "tool_response": result.data}
            self._hook("PostToolUse", **used)

    def _store(self, call: Call, result: Result) -> None:
        if made := result.data.get("task"):
            description = str(call.input.get("description", ""))
            self.tasks[made["id"]] = self.tasks[made["id"]]._replace(description=description)
        (store := self.config / "tasks/replay").mkdir(parents=True, exist_ok=True)
        for path in store.glob("*.json"):
            path.unlink()
        for task in self.tasks.values():
            if task.subject:  # Otherwise it was made before this transcript began.
                (store / f"{int(task.id)}.json").write_text(json.dumps(to_json(task)))
        if made:
            self._hook("TaskCreated", task_id=made["id"])

    def _hook(self, name: str, **fields: Any) -> None:
        where = {"cwd": str(self.project), "transcript_path": str(self.transcript)}
        event = {"hook_event_name": name, "session_id": "replay", "permission_mode": self._mode}
        answer = json.loads(self.run_hook(json.dumps(event | where | fields)) or "{}")
        nudge = answer.get("hookSpecificOutput", {}).get("additionalContext")
        said = {
            "block": answer.get("reason"),
            "nudge": nudge,
            "notice": answer.get("systemMessage"),
        }
        for kind, message in said.items():
            if message:
                message = message.replace(f"{self.project}/", "")
                tasks = tuple(self.tasks.values())
                self.remarks.append(Remark(kind, name, message, tuple(self._turn), tasks))


def rows_of(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The rows of the main thread. Published transcripts have lines that redaction has broken."""
    for line in lines:
        with suppress(ValueError):
            row = json.loads(line)
            # Claude Code itself writes the synthetic messages, and no Stop follows them.
            is_real = isinstance(row, dict) and "type" in row and '"<synthetic>"' not in line
            if is_real and not row.get("isSidechain"):
                yield row


def play(lines: Iterable[str], kind: type[Session] = Session) -> list[Remark]:
    with tempfile.TemporaryDirectory() as home:
        return kind(Path(home).resolve()).play(lines)


def _shown(call: Call, result: Result) -> str:
    keys = ("command", "file_path", "subject", "taskId", "status", "description")
    what = [str(call.input[key]) for key in keys if key in call.input]
    output = f" => {result.text[-200:]}" if call.name == "Bash" else ""
    what = what if call.name == "TaskUpdate" else what[:1]
    return f"{call.name}{' (failed)' * result.failed}: {' '.join(what)[:300]}{output}"


def main(folder: Path) -> None:
    paths, kinds = sorted(folder.rglob("*.jsonl")), []
    for path in paths:
        with path.open(errors="replace", encoding="utf-8-sig") as lines:
            remarks = play(lines)
        for remark in remarks:
            kinds.append(remark.kind)
            print(f"## {path.relative_to(folder)}: {remark.kind} at {remark.event}\n")
            for step in (*remark.turn[:1], *remark.turn[1:][-20:]):
                print(f"- {' '.join(step.split())[:1_000]}")
            print(f"\n> {remark.message}\n")
    print(f"Sessions: {len(paths)}, blocks: {kinds.count('block')}, nudges: {kinds.count('nudge')}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.path.isdir(sys.argv[1]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
