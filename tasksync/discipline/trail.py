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
    Reader,
    Result,
    Said,
    subagent_files,
)
from tasksync.discipline import replay
from tasksync.discipline.scope import Scope

T = TypeVar("T")

_EDITS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_BULK = ("content", "old_string", "new_string", "edits", "new_source", "prompt")
_MACHINE = ("<", "/", "Stop hook feedback", "[Request interrupted", "[SYSTEM", "Caveat:")
_MOST = 1_000  # of anything that is kept, so that the trail does not grow with the transcript


class Agent(NamedTuple):
    description: str
    launched_at: float
    heard_at: float


class Mark(NamedTuple):
    """Where in the session a task began, and was last touched."""

    born_at: float = 0
    changes_before: int = 0
    turn: int = 0


class Trail(NamedTuple):
    cursors: Mapping[str, Cursor] = {}
    calls: Mapping[str, Call] = {}  # not answered yet
    tasks: Mapping[str, Task] = {}
    marks: Mapping[str, Mark] = {}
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


def is_machine_prompt(text: str) -> bool:
    return text.lstrip().startswith(_MACHINE)


def has_said(trail: Trail, message: str) -> bool:
    """Whether the transcript has caught up with the model's last message."""
    return trail.last_said == _ending(message)


def advance(trail: Trail, transcript: str, scope: Scope) -> Trail:
    """Fold in what was added since. Subagents' edits and checks count like the main thread's."""
    sources = {"": transcript, **subagent_files(transcript)}
    readers = {
        who: Reader(path, trail.cursors.get(path, Cursor())) for who, path in sources.items()
    }
    moved = trail.cursors and transcript not in trail.cursors
    if moved or any(reader.was_replaced() for reader in readers.values()):
        return advance(Trail(), transcript, scope)
    streams = (_tagged(who, reader) for who, reader in readers.items())
    for who, happening in heapq.merge(*streams, key=lambda pair: pair[1].at):
        with suppress(TypeError, LookupError, AttributeError, ValueError):  # an unknown shape
            trail = _fold(_heard(trail, who, happening.at), who, happening, scope)
    cursors = {reader.path: reader.cursor for reader in readers.values()}
    return trail._replace(cursors=cursors, ends_torn=readers[""].ends_torn)


def after_notification(trail: Trail, prompt: str) -> Trail:
    finished = re.findall(r"<task-id>([^<]+)</task-id>", prompt) if prompt[:1] == "<" else []
    return trail._replace(
        agents={id: one for id, one in trail.agents.items() if id not in finished}
    )


def _tagged(who: str, reader: Reader) -> Iterator[tuple[str, Happening]]:
    return ((who, happening) for happening in reader.happenings())


def _heard(trail: Trail, who: str, at: float) -> Trail:
    if who not in trail.agents:
        return trail
    return trail._replace(agents={**trail.agents, who: trail.agents[who]._replace(heard_at=at)})


def _fold(trail: Trail, who: str, happening: Happening, scope: Scope) -> Trail:
    if isinstance(happening, Call):
        if happening.name not in (*_EDITS, *replay.TOOLS, "Bash", "Agent", "Task"):
            return trail
        slim = {key: value for key, value in happening.input.items() if key not in _BULK}
        calls = {**trail.calls, happening.id: happening._replace(input=slim)}
        return trail._replace(calls=_latest(calls, 100), last_said=trail.last_said if who else "")
    if isinstance(happening, Result):
        calls = dict(trail.calls)
        call = calls.pop(happening.id, None)
        return _answered(trail._replace(calls=calls), call, happening, scope) if call else trail
    if who:
        return trail
    if isinstance(happening, Said):
        return trail._replace(last_said=_ending(happening.text))
    return _prompted(trail, happening)


def _prompted(trail: Trail, prompt: Prompt) -> Trail:
    if is_machine_prompt(prompt.text):
        return after_notification(trail, prompt.text)
    return trail._replace(turns=trail.turns + 1, last_said="")


def _answered(trail: Trail, call: Call, result: Result, scope: Scope) -> Trail:
    if call.name == "Bash":
        return _ran(trail, call, result, scope)
    if result.failed:
        return trail
    if call.name in _EDITS:
        path = str(call.input.get("file_path") or call.input.get("notebook_path") or "")
        return _changed(trail, path, call.at) if scope.counts_edit(path) else trail
    if call.name in replay.TOOLS:
        return _tracked(trail, call, result)
    trail = trail._replace(launches=trail.launches + 1)
    if result.data.get("status") != "async_launched":
        return trail
    agent = Agent(str(result.data.get("description", "")), result.at, result.at)
    return trail._replace(agents=_latest({**trail.agents, str(result.data["agentId"]): agent}))


def _ran(trail: Trail, call: Call, result: Result, scope: Scope) -> Trail:
    # A call that failed may have changed files first. One that was refused never ran.
    if result.failed and not result.text.startswith("Exit code"):
        return trail
    from tasksync.discipline.effects import effects  # the parser costs more than a whole start

    unfinished = call.input.get("run_in_background") or result.data.get("backgroundTaskId")
    passed = not (result.failed or unfinished or result.data.get("interrupted"))
    for kind, what, _ in effects(str(call.input.get("command", "")), call.cwd, scope):
        if kind == "change":
            trail = _changed(trail, what, call.at)
        elif kind == "proof" and passed:
            trail = trail._replace(proven=trail.changes, unproven=(), masked="")
        elif kind == "masked":
            trail = trail._replace(masked=what[:100])
        elif kind == "done" and not result.failed:
            trail = _completed(trail._replace(task_writes=trail.task_writes + 1), f"#{what}")
    return trail


def _changed(trail: Trail, path: str, at: float) -> Trail:
    files = trail.files if path in trail.files else (*trail.files, path)[:100]
    return trail._replace(
        changes=trail.changes + 1, changed_at=at, last_changed=path, files=files, masked=""
    )


def _tracked(trail: Trail, call: Call, result: Result) -> Trail:
    before, marks = trail.tasks, dict(trail.marks)
    tasks = replay.replay(dict(before), call, result)
    if call.name == "TaskList":
        return trail._replace(tasks=_latest(tasks))
    touched = [task for id, task in tasks.items() if task is not before.get(id)]
    for task in touched:
        is_new = call.name != "TaskUpdate" and task.id not in before
        mark = Mark(call.at, trail.changes) if is_new else marks.get(task.id, Mark())
        marks[task.id] = mark._replace(turn=trail.turns)
    writes = trail.task_writes + bool(touched)
    trail = trail._replace(tasks=_latest(tasks), marks=_latest(marks), task_writes=writes)
    for task in touched:
        was = before.get(task.id, Task("", "")).status
        again = call.input.get("status") == "completed"  # a pull may have reset it unseen
        if task.status == "completed" and (was != "completed" or again):
            trail = _completed(trail, task.id)
    return trail


def _completed(trail: Trail, id: str) -> Trail:
    if trail.changes <= max(trail.proven, trail.marks.get(id, Mark()).changes_before):
        return trail
    return trail._replace(unproven=tuple(dict.fromkeys((*trail.unproven, id)))[-_MOST:])


def _ending(message: str) -> str:
    return paths.digest(message.strip().rpartition("\n")[2][-40:])


def _latest(items: dict[str, T], most: int = _MOST) -> dict[str, T]:
    return items if len(items) <= most else dict(list(items.items())[-most:])
