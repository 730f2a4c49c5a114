"""Read a transcript from where the last read stopped, one row in memory at a time."""

import json
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple

from tasksync import paths

MAX_LINE = 16 * 2**20

_TAIL = 128


class Cursor(NamedTuple):
    offset: int = 0
    tail: str = ""  # of the bytes before the offset; another tail means another file


class Prompt(NamedTuple):
    at: float
    text: str


class Said(NamedTuple):
    at: float
    text: str


class Call(NamedTuple):
    at: float
    id: str
    name: str
    input: Mapping[str, Any]
    cwd: str


class Result(NamedTuple):
    at: float
    id: str
    failed: bool
    data: Mapping[str, Any]  # empty in a subagent's file, and on failure
    text: str


Happening = Prompt | Said | Call | Result


class TranscriptReader:
    def __init__(self, path: str, cursor: Cursor) -> None:
        self.path, self.cursor = path, cursor
        self.ends_torn = False

    def was_replaced(self) -> bool:
        try:
            with open(self.path, "rb", buffering=0) as file:
                return (
                    bool(self.cursor.offset) and _cursor_at(file, self.cursor.offset) != self.cursor
                )
        except OSError:
            return False

    def happenings(self) -> Iterator[Happening]:
        """A missing file has none. Half a line at the end is left for next time."""
        offset = self.cursor.offset
        if not os.path.isfile(self.path) or os.path.getsize(self.path) <= offset:
            return
        with open(self.path, "rb") as file:
            file.seek(offset)
            overlong = False
            while line := file.readline(MAX_LINE):
                if line.endswith(b"\n"):
                    offset = file.tell()
                    yield from () if overlong else parse(line)
                overlong = not line.endswith(b"\n")
            self.ends_torn = overlong
        with open(self.path, "rb", buffering=0) as unbuffered:
            self.cursor = _cursor_at(unbuffered, offset)


def subagent_files(transcript: str) -> dict[str, str]:
    """The transcripts of this session's subagents, by agent id."""
    folder = f"{transcript.removesuffix('.jsonl')}/subagents"
    names = (name for name in paths.names_in(folder) if name.endswith(".jsonl"))
    return {name[:-6].removeprefix("agent-"): f"{folder}/{name}" for name in names}


def _cursor_at(file: BinaryIO, offset: int) -> Cursor:
    file.seek(max(0, offset - _TAIL))
    return Cursor(offset, paths.digest(file.read(min(offset, _TAIL)).hex()))


def parse(line: bytes) -> list[Happening]:
    if b'"user"' not in line and b'"assistant"' not in line and b"task-notification" not in line:
        return []
    try:
        return list(_happenings(json.loads(line)))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return []  # not a row as we know them


def _happenings(row: Any) -> Iterator[Happening]:
    stamp, kind = row.get("timestamp"), row["type"]
    at = datetime.fromisoformat(stamp).timestamp() if stamp else 0
    # A notification that arrives in mid-turn is queued, and never becomes a user row.
    if kind == "queue-operation" and row["content"].startswith("<task-notification>"):
        yield Prompt(at, row["content"])
    if kind not in ("user", "assistant") or row.get("isMeta") or row.get("isCompactSummary"):
        return
    content = row["message"]["content"]
    blocks: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content
    # Text beside a tool's result is Claude Code's own, and no prompt.
    is_result = any(block["type"] == "tool_result" for block in blocks)
    for block in blocks:
        if block["type"] == "text" and not is_result:
            yield (Prompt if kind == "user" else Said)(at, str(block["text"]))
        elif block["type"] == "tool_use":
            tool, arguments = str(block["name"]), dict(block["input"])
            cwd = paths.slashed(str(row.get("cwd", "")))
            if tool == "PowerShell":
                from tasksync.claude.powershell import as_bash_input

                tool, arguments = "Bash", as_bash_input(arguments)
            yield Call(at, str(block["id"]), tool, arguments, cwd)
        elif block["type"] == "tool_result":
            data = row.get("toolUseResult", {})
            failed = bool(block.get("is_error")) or isinstance(data, str)
            words = block.get("content", "")
            if not isinstance(words, str):
                words = "\n".join(part.get("text", "") for part in words)
            yield Result(
                at, block["tool_use_id"], failed, data if isinstance(data, dict) else {}, words
            )
