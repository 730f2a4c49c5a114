"""What the guards need to know of a session, folded from its transcripts as they grow."""

import heapq
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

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

if TYPE_CHECKING:
    from tasksync.guards.effects import Effect

T = TypeVar("T")

EDITS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_BULK = ("content", "old_string", "new_string", "edits", "new_source", "prompt")
_MACHINE = ("<", "/", "Stop hook feedback", "[Request interrupted", "[SYSTEM", "Caveat:")
_MOST = 1_000  # of anything that is kept, so that the summary does not grow with the transcript
_MOST_CHECKS = _MOST_PATHS = 50
# What these git commands bring in is not the model's own work.
_FROM_OTHERS = ("pull", "merge", "rebase")
_NOT_ITS_FAULT = r"(?i)\bpre-?existing\b|\bunrelated\b|\balready fail"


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
    """Where in the session a task began."""

    born_at: float = 0
    changes_before: int = 0


class TranscriptSummary(NamedTuple):
    cursors: Mapping[str, Cursor] = {}
    calls: Mapping[str, Call] = {}  # not answered yet
    tasks: Mapping[str, Task] = {}
    marks: Mapping[str, TaskHistory] = {}
    agents: Mapping[str, Agent] = {}  # still running
    launches: int = 0
    turns: int = 0
    worked_turn: int = 0  # the last turn that changed a file or a task, or launched an agent
    listed_turn: int = 0  # the last turn that changed a task
    task_writes: int = 0
    changes: int = 0  # Changes are numbered, and the other fields name them by their number.
    changed_at: float = 0
    code: Mapping[str, int] = {}  # by path, the last change that needs a check; oldest first
    made: tuple[str, ...] = ()  # the files and folders that are new since the last pass
    proven: int = 0  # the last change before the last check that passed
    proven_before: int = 0  # what `proven` falls back to, if the same code then fails a check
    completed: Mapping[str, int] = {}  # each task's last change, by id, or "#N" for `done N`
    masked: str = ""  # a check since the last change whose result was hidden
    is_summary_due: bool = False  # that check runs tests, so it would have printed one
    failed: str = ""  # the last check since the last change, if it failed
    explained: tuple[str, ...] = ()  # tools whose failure the model has put down to other causes
    unedited: tuple[str, ...] | None = None  # the files read for this request, once any was read
    checks: tuple[Checked, ...] = ()
    last_said: str = ""
    ends_torn: bool = False

    @property
    def last_code_change(self) -> int:
        return max(self.code.values(), default=0)

    @property
    def unproven(self) -> list[str]:
        last = self.last_code_change
        return [id for id, change in self.completed.items() if min(change, last) > self.proven]

    @property
    def is_inconclusive(self) -> bool:
        """A check ran and proved nothing, and running it again would tell the user no more."""
        if self.failed:
            return any(check.tool in self.explained for check in self.checks[-1:])
        return bool(self.masked) and not self.is_summary_due


def is_machine_prompt(text: str) -> bool:
    return text.lstrip().startswith(_MACHINE)


def path_in(asked: Mapping[str, object]) -> str:
    return paths.slashed(str(asked.get("file_path") or asked.get("notebook_path") or ""))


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
        if happening.name == "Read" and not who:
            read = dict.fromkeys((*(summary.unedited or ()), path_in(happening.input)))
            return summary._replace(unedited=tuple(read)[-_MOST_PATHS:], last_said="")
        if happening.name not in (*EDITS, *replay.TOOLS, "Bash", "Agent", "Task"):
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
        if summary.failed and re.search(_NOT_ITS_FAULT, happening.text):
            tools = {*summary.explained, *(check.tool for check in summary.checks[-1:])}
            summary = summary._replace(explained=tuple(sorted(tools)))
        return summary._replace(last_said=_ending(happening.text))
    return _prompted(summary, happening)


def _prompted(summary: TranscriptSummary, prompt: Prompt) -> TranscriptSummary:
    if is_machine_prompt(prompt.text):
        return after_notification(summary, prompt.text)
    return summary._replace(turns=summary.turns + 1, last_said="", unedited=summary.unedited and ())


def _answered(
    summary: TranscriptSummary, call: Call, result: Result, scope: Scope
) -> TranscriptSummary:
    if call.name == "Bash":
        return _ran(summary, call, result, scope)
    if result.failed:
        return summary
    if call.name in EDITS:
        if not scope.counts_edit(path := path_in(call.input)):
            return summary
        if result.data.get("type") == "create":
            summary = summary._replace(made=(*summary.made, path)[-_MOST_PATHS:])
        return _changed(summary, path, call.at, needs_check=not is_prose(path))
    if call.name in replay.TOOLS:
        return _tracked(summary, call, result)
    summary = summary._replace(launches=summary.launches + 1, worked_turn=summary.turns)
    if result.data.get("status") != "async_launched":
        return summary
    agent = Agent(str(result.data.get("description", "")), result.at, result.at)
    return summary._replace(agents=_latest({**summary.agents, str(result.data["agentId"]): agent}))


def _ran(summary: TranscriptSummary, call: Call, result: Result, scope: Scope) -> TranscriptSummary:
    # A call that failed may have changed files first. One that was refused never ran.
    if result.failed and not result.text.startswith("Exit code"):
        return summary
    from tasksync.guards.effects import effects  # the parser costs more than a whole start

    for effect in effects(str(call.input.get("command", "")), call.cwd, scope):
        if effect.kind == "change" and effect.by not in _FROM_OTHERS:
            summary = _written(summary, effect, call.at)
        elif effect.tool or effect.kind == "verify":
            summary = _checked(summary, effect, call, result)
        elif effect.kind == "done" and not result.failed:
            summary = summary._replace(task_writes=summary.task_writes + 1)
            summary = _completed(summary, f"#{effect.what}")
    return summary


def _checked(
    summary: TranscriptSummary, effect: "Effect", call: Call, result: Result
) -> TranscriptSummary:
    from tasksync.guards.outcome import has_passed, runs_tests  # It loads the parser too.

    if (passed := has_passed(effect.tool, effect.decisive, call, result)) is None:
        is_due = runs_tests(effect.tool) or effect.kind == "verify"
        hidden = summary._replace(masked=effect.what[:100], is_summary_due=is_due)
        return summary if effect.decisive else hidden
    if effect.tool:
        check = Checked(call.id, result.at, effect.tool, effect.what, effect.folder, passed)
        summary = summary._replace(checks=(*summary.checks, check)[-_MOST_CHECKS:])
    is_proven = summary.proven >= summary.last_code_change
    before = summary.proven_before if is_proven else summary.proven
    summary = summary._replace(proven_before=before, masked="")
    if passed:
        return summary._replace(proven=summary.changes, made=(), failed="")
    return summary._replace(proven=before, failed=effect.what[:100])


def _written(summary: TranscriptSummary, effect: "Effect", at: float) -> TranscriptSummary:
    """What is made and removed again between two checks leaves the code as it was."""
    path = effect.what
    if effect.by in ("stash", "checkout", "restore", "reset"):
        # These only take work away or bring it back: a pass is stale, and a failure stands.
        stale = _changed(summary, path, at, needs_check=bool(summary.code))
        return stale._replace(failed=summary.failed)
    if effect.by == "mkdir":
        summary = summary._replace(made=(*summary.made, path)[-_MOST_PATHS:])
    if effect.by in ("rm", "rmdir") and path in summary.made:
        kept = {one: n for one, n in summary.code.items() if not f"{one}/".startswith(f"{path}/")}
        return summary._replace(code=kept)
    return _changed(summary, path, at, needs_check=effect.outdates)


def _changed(
    summary: TranscriptSummary, path: str, at: float, *, needs_check: bool
) -> TranscriptSummary:
    unedited = summary.unedited and tuple(one for one in summary.unedited if one != path)
    summary = summary._replace(
        unedited=unedited, changes=summary.changes + 1, changed_at=at, worked_turn=summary.turns
    )
    if not needs_check:
        return summary
    code = {other: change for other, change in summary.code.items() if other != path}
    code = _latest(code | {path: summary.changes}, _MOST_PATHS)
    return summary._replace(code=code, masked="", failed="")


def _tracked(summary: TranscriptSummary, call: Call, result: Result) -> TranscriptSummary:
    before = summary.tasks
    tasks = replay.replay(dict(before), call, result)
    if call.name == "TaskList":
        return summary._replace(tasks=_latest(tasks))
    touched = [task for id, task in tasks.items() if task is not before.get(id)]
    if touched:
        summary = summary._replace(
            task_writes=summary.task_writes + 1,
            worked_turn=summary.turns,
            listed_turn=summary.turns,
        )
    new = (task.id for task in touched if call.name != "TaskUpdate" and task.id not in before)
    marks = {**summary.marks, **dict.fromkeys(new, TaskHistory(call.at, summary.changes))}
    summary = summary._replace(tasks=_latest(tasks), marks=_latest(marks))
    for task in touched:
        was = before.get(task.id, Task("", "")).status
        again = call.input.get("status") == "completed"  # a pull may have reset it unseen
        if task.status == "completed" and (was != "completed" or again):
            summary = _completed(summary, task.id)
    return summary


def _completed(summary: TranscriptSummary, id: str) -> TranscriptSummary:
    if summary.last_code_change <= summary.marks.get(id, TaskHistory()).changes_before:
        return summary
    return summary._replace(completed=_latest({**summary.completed, id: summary.last_code_change}))


def _ending(message: str) -> str:
    return paths.digest(message.strip().rpartition("\n")[2][-40:])


def _latest(items: dict[str, T], most: int = _MOST) -> dict[str, T]:
    return items if len(items) <= most else dict(list(items.items())[-most:])
