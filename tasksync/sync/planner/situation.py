"""What a plan is made from, and what it is made of."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from tasksync.claude.store import Write
from tasksync.github.model import Backlog, Mutation
from tasksync.sync.state.model import Entry, HoldCode, Home, Line, Local, Record, Snapshot

Writes = frozenset[Literal["progress", "comment", "close"]]
PROGRESS: Writes = frozenset({"progress"})
EVERYTHING: Writes = frozenset({"progress", "comment", "close"})


class Intent(NamedTuple):
    """What a run is asked to do for one list."""

    pull: bool = True  # if not, only issues with journal entries are looked at
    writes: Writes = frozenset()
    retry: bool = False  # look again at held completions too
    force: bool = False  # ignore max_closes
    spare: frozenset[int] = frozenset()  # do not close these yet
    want: frozenset[int] = frozenset()  # give these a task, whatever the limits
    ask: frozenset[int] = frozenset()  # find out about these, even if they get no task


class Peers(NamedTuple):
    """What the other lists of the repository on this machine are doing."""

    completions: Mapping[int, Entry] = {}
    working: frozenset[int] = frozenset()  # a live list set the progress label
    left: frozenset[int] = frozenset()  # a list set it, and its session is over


class Remote(NamedTuple):
    """GitHub's side."""

    backlog: Backlog
    fresh: frozenset[int] = frozenset()  # read in this run, so they may be written to
    posted: Mapping[int, frozenset[str]] = {}  # comment markers, where they were looked for
    refusals: Mapping[tuple[str, int], str] = {}  # by mutation kind and issue


class Situation(NamedTuple):
    home: Home
    remote: Remote
    local: Local
    intent: Intent
    now: float
    peers: Peers = Peers()
    unlanded: Mapping[str, str] = {}  # by folder; "" if landed
    tokens: tuple[str, ...] = ()  # never to be posted


class Hold(NamedTuple):
    """Why a completion waits."""

    code: HoldCode
    reason: str

    @property
    def is_refusal(self) -> bool:
        return self.code in ("max_closes", "rights", "refused")


class Change(NamedTuple):
    """All that happens for one issue. It is committed whole, or not at all."""

    issue: int
    record: Record
    write: Write = Write(None, None)
    cause: str = ""  # why the task is created, removed or changes status
    entries: tuple[Entry, ...] = ()  # what the journal holds afterwards
    mutations: tuple[Mutation, ...] = ()
    lines: tuple[Line, ...] = ()
    hold: Hold | None = None
    displaced: str = ""  # the list's own text that GitHub's overwrites

    @property
    def writes_task(self) -> bool:
        return self.write.before != self.write.after


class Action(NamedTuple):
    """One line of a plan, as it is shown."""

    kind: str
    issue: int
    reason: str
    task: str = ""


class Plan(NamedTuple):
    changes: tuple[Change, ...] = ()
    mark: int = 0  # the store's high-water mark must be at least this
    lines: tuple[Line, ...] = ()  # about the list as a whole
    said: tuple[str, ...] = ()

    @property
    def mutations(self) -> list[Mutation]:
        return [mutation for change in self.changes for mutation in change.mutations]

    @property
    def all_lines(self) -> list[Line]:
        return [*(line for change in self.changes for line in change.lines), *self.lines]

    def actions(self) -> Iterator[Action]:
        for change in self.changes:
            if change.writes_task:
                yield _task_action(change)
            for mutation in change.mutations:
                yield Action(mutation.kind, change.issue, mutation.reason)
            if hold := change.hold:
                yield Action("refuse" if hold.is_refusal else "hold", change.issue, hold.reason)

    def after(self, local: Local) -> Local:
        """The list as it will be."""
        records, tasks = dict(local.snapshot.records), dict(local.listing.tasks)
        for change in self.changes:
            records[change.issue] = change.record
            if change.write.after:
                tasks[change.write.id] = change.write.after
            elif change.write.before:
                del tasks[change.write.id]
        decided = {change.issue for change in self.changes}
        journal = [entry for entry in local.journal if entry.issue not in decided]
        journal += [entry for change in self.changes for entry in change.entries]
        return Local(
            Snapshot(records, self.said),
            local.listing._replace(tasks=tasks, mark=max(self.mark, local.listing.mark)),
            tuple(sorted(journal, key=lambda entry: entry.at)),
        )


def _task_action(change: Change) -> Action:
    before, after = change.write
    if before is None or after is None:
        kind = "create_task" if after else "remove_task"
        return Action(kind, change.issue, change.cause, change.write.id)
    reasons = {
        f"{after.status}: {change.cause}": before.status != after.status,
        "the title changed": before.subject != after.subject,
        "the body changed": before.description != after.description,
        "its dependencies changed": (before.blocks, before.blocked_by)
        != (after.blocks, after.blocked_by),
    }
    reason = "; ".join(words for words, applies in reasons.items() if applies)
    noted = f"note that the issue is {after.metadata.get('pushed_state')}".replace("_", " ")
    return Action("update_task", change.issue, reason or noted, after.id)
