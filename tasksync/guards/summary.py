"""What the guards need to know of a session, folded from its transcripts as they grow."""

import heapq
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

from tasksync import paths
from tasksync.claude.task import Task
from tasksync.claude.transcript import (
    Call,
    Cursor,
    Happening,
    Prompt,
    Result,
    Said,
    TranscriptReader,
    subagent_files,
)
from tasksync.git.model import is_prose
from tasksync.guards import replay
from tasksync.guards.scope import Scope

T = TypeVar("T")

_EDITS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_BULK = ("content", "old_string", "new_string", "edits", "new_source", "prompt")
_MACHINE = ("<", "/", "Stop hook feedback", "[Request interrupted", "[SYSTEM", "Caveat:")
_MOST = 1_000  # of anything that is kept, so that the summary does not grow with the transcript
_MOST_CHECKS = 50
# Timed out, could not be started, not found, or ended by a signal: the check gave no verdict.
_CUT_SHORT = r"Exit code (124|126|127|130|137|143)\b"


class Checked(NamedTuple):
    """A check that ran to its end. If a line of several fails, each of them counts as failed."""

    id: str  # of the Bash call
    at: float
    tool: str
    phrase: str
    folder: str
    passed: bool


class Agent(NamedTuple):
    description: str
    launched_at: float
    heard_at: float


class TaskHistory(NamedTuple):
    """Where in the session a task began, and was last touched."""

    born_at: float = 0
    changes_before: int = 0
    turn: int = 0


class TranscriptSummary(NamedTuple):
    cursors: Mapping[str, Cursor] = {}
    calls: Mapping[str, Call] = {}  # not answered yet
    tasks: Mapping[str, Task] = {}
    marks: Mapping[str, TaskHistory] = {}
    agents: Mapping[str, Agent] = {}  # still running
    launches: int = 0
    turns: int = 0
    task_writes: int = 0
    changes: int = 0
    proven: int = 0  # how many of the changes came before the last check that passed
    changed_at: float = 0
    last_changed: str = ""
    files: tuple[str, ...] = ()
    masked: str = ""  # a check since the last change whose result was hidden
    unproven: tuple[str, ...] = ()  # ids, and "#N" for `tasksync done N`
    last_said: str = ""
    ends_torn: bool = False
    harmless: int = 0  # how many of the latest changes need no check, being prose or folders
    checks: tuple[Checked, ...] = ()


def is_machine_prompt(text: str) -> bool:
    return text.lstrip().startswith(_MACHINE)


def has_said(summary: TranscriptSummary, message: str) -> bool:
    """Whether the transcript has caught up with the model's last message."""
    return summary.last_said == _ending(message)


def advance(summary: TranscriptSummary, transcript: str, scope: Scope) -> TranscriptSummary:
    """Fold in what was added since. Subagents' edits and checks count like the main thread's."""
    sources = {"": transcript, **subagent_files(transcript)}
    readers = {
        who: TranscriptReader(path, summary.cursors.get(path, Cursor()))
        for who, path in sources.items()
    }
    moved = summary.cursors and transcript not in summary.cursors
    if moved or any(reader.was_replaced() for reader in readers.values()):
        return advance(TranscriptSummary(), transcript, scope)
    streams = (_tagged(who, reader) for who, reader in readers.items())
    for who, happening in heapq.merge(*streams, key=lambda pair: pair[1].at):
        with suppress(TypeError, LookupError, AttributeError, ValueError):  # an unknown shape
            summary = _fold(_heard(summary, who, happening.at), who, happening, scope)
    cursors = {reader.path: reader.cursor for reader in readers.values()}
    return summary._replace(cursors=cursors, ends_torn=readers[""].ends_torn)


def after_notification(summary: TranscriptSummary, prompt: str) -> TranscriptSummary:
    finished = re.findall(r"<task-id>([^<]+)</task-id>", prompt) if prompt[:1] == "<" else []
    return summary._replace(
        agents={id: one for id, one in summary.agents.items() if id not in finished}
    )


def _tagged(who: str, reader: TranscriptReader) -> Iterator[tuple[str, Happening]]:
    return ((who, happening) for happening in reader.happenings())


def _heard(summary: TranscriptSummary, who: str, at: float) -> TranscriptSummary:
    if who not in summary.agents:
        return summary
    return summary._replace(
        agents={**summary.agents, who: summary.agents[who]._replace(heard_at=at)}
    )


def _fold(
    summary: TranscriptSummary, who: str, happening: Happening, scope: Scope
) -> TranscriptSummary:
    if isinstance(happening, Call):
        if happening.name not in (*_EDITS, *replay.TOOLS, "Bash", "Agent", "Task"):
            return summary
        slim = {key: value for key, value in happening.input.items() if key not in _BULK}
        calls = {**summary.calls, happening.id: happening._replace(input=slim)}
        return summary._replace(
            calls=_latest(calls, 100), last_said=summary.last_said if who else ""
        )
    if isinstance(happening, Result):
        calls = dict(summary.calls)
        call = calls.pop(happening.id, None)
        return _answered(summary._replace(calls=calls), call, happening, scope) if call else summary
    if who:
        return summary
    if isinstance(happening, Said):
        return summary._replace(last_said=_ending(happening.text))
    return _prompted(summary, happening)


def _prompted(summary: TranscriptSummary, prompt: Prompt) -> TranscriptSummary:
    if is_machine_prompt(prompt.text):
        return after_notification(summary, prompt.text)
    return summary._replace(turns=summary.turns + 1, last_said="")


def _answered(
    summary: TranscriptSummary, call: Call, result: Result, scope: Scope
) -> TranscriptSummary:
    if call.name == "Bash":
        return _ran(summary, call, result, scope)
    if result.failed:
        return summary
    if call.name in _EDITS:
        path = str(call.input.get("file_path") or call.input.get("notebook_path") or "")
        if not scope.counts_edit(path):
            return summary
        return _changed(summary, path, call.at, needs_check=not is_prose(path))
    if call.name in replay.TOOLS:
        return _tracked(summary, call, result)
    summary = summary._replace(launches=summary.launches + 1)
    if result.data.get("status") != "async_launched":
        return summary
    agent = Agent(str(result.data.get("description", "")), result.at, result.at)
    return summary._replace(agents=_latest({**summary.agents, str(result.data["agentId"]): agent}))


def _ran(summary: TranscriptSummary, call: Call, result: Result, scope: Scope) -> TranscriptSummary:
    # A call that failed may have changed files first. One that was refused never ran.
    if result.failed and not result.text.startswith("Exit code"):
        return summary
    from tasksync.guards.effects import effects  # the parser costs more than a whole start

    ended, passed = outcome(call, result)
    for effect in effects(str(call.input.get("command", "")), call.cwd, scope):
        if effect.tool and effect.decisive and ended:
            check = Checked(call.id, result.at, effect.tool, effect.what, effect.folder, passed)
            summary = summary._replace(checks=(*summary.checks, check)[-_MOST_CHECKS:])
        if effect.kind == "change":
            summary = _changed(summary, effect.what, call.at, needs_check=effect.outdates)
        elif effect.decisive and passed:
            summary = summary._replace(proven=summary.changes, unproven=(), masked="")
        elif effect.kind in ("masked", "verify") and not effect.decisive:
            summary = summary._replace(masked=effect.what[:100])
        elif effect.kind == "done" and not result.failed:
            summary = summary._replace(task_writes=summary.task_writes + 1)
            summary = _completed(summary, f"#{effect.what}")
    return summary


def outcome(call: Call, result: Result) -> tuple[bool, bool]:
    """Whether a Bash call ran to its end, and whether it passed."""
    ended = _ran_to_its_end(call, result) and (
        not result.failed or result.text.startswith("Exit code")
    )
    # Claude Code reports exit code 1 as no error when the line ends in `grep` or the like.
    return ended, ended and not (result.failed or result.data.get("returnCodeInterpretation"))


def _ran_to_its_end(call: Call, result: Result) -> bool:
    if call.input.get("run_in_background") or result.data.get("backgroundTaskId"):
        return False
    # A subagent's results have no data, only their text.
    in_background = re.match(r"Command .{0,100}\bbackground\b", result.text)
    cut_short = result.failed and (
        re.match(_CUT_SHORT, result.text) or "[Request interrupted" in result.text
    )
    return not (in_background or cut_short or result.data.get("interrupted"))


def _changed(
    summary: TranscriptSummary, path: str, at: float, *, needs_check: bool
) -> TranscriptSummary:
    files = summary.files if path in summary.files else (*summary.files, path)[:100]
    summary = summary._replace(changes=summary.changes + 1, changed_at=at, files=files)
    if needs_check:
        return summary._replace(harmless=0, last_changed=path, masked="")
    return summary._replace(harmless=summary.harmless + 1)


def _tracked(summary: TranscriptSummary, call: Call, result: Result) -> TranscriptSummary:
    before, marks = summary.tasks, dict(summary.marks)
    tasks = replay.replay(dict(before), call, result)
    if call.name == "TaskList":
        return summary._replace(tasks=_latest(tasks))
    touched = [task for id, task in tasks.items() if task is not before.get(id)]
    for task in touched:
        is_new = call.name != "TaskUpdate" and task.id not in before
        mark = (
            TaskHistory(call.at, summary.changes) if is_new else marks.get(task.id, TaskHistory())
        )
        marks[task.id] = mark._replace(turn=summary.turns)
    writes = summary.task_writes + bool(touched)
    summary = summary._replace(tasks=_latest(tasks), marks=_latest(marks), task_writes=writes)
    for task in touched:
        was = before.get(task.id, Task("", "")).status
        again = call.input.get("status") == "completed"  # a pull may have reset it unseen
        if task.status == "completed" and (was != "completed" or again):
            summary = _completed(summary, task.id)
    return summary


def _completed(summary: TranscriptSummary, id: str) -> TranscriptSummary:
    accounted_for = max(summary.proven, summary.marks.get(id, TaskHistory()).changes_before)
    if summary.changes - summary.harmless <= accounted_for:
        return summary
    return summary._replace(unproven=tuple(dict.fromkeys((*summary.unproven, id)))[-_MOST:])


def _ending(message: str) -> str:
    return paths.digest(message.strip().rpartition("\n")[2][-40:])


def _latest(items: dict[str, T], most: int = _MOST) -> dict[str, T]:
    return items if len(items) <= most else dict(list(items.items())[-most:])
