"""What goes into a plan, and what comes out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from tasksync.claude.store import Write
from tasksync.claude.task import NOT_FREE, Status, Task
from tasksync.github.model import (
    Backlog,
    Comment,
    Feedback,
    Issue,
    Link,
    Merge,
    Mutation,
    PullRequest,
)
from tasksync.lists.model import Entry, Line, ListBinding, Local, Record, Snapshot
from tasksync.lists.peers import Peers
from tasksync.lists.state import NO_LIST
from tasksync.lists.tracked import Tracked
from tasksync.plan import news
from tasksync.plan.request import SyncRequest
from tasksync.proof.verdict import Verdict, yes
from tasksync.settings import Settings

State = Literal["in_progress", "ready", "blocked", "done", "left_out", "closed"]


class Remote(NamedTuple):
    """GitHub's side."""

    backlog: Backlog
    fresh: Mapping[int, float] = {}  # read in this run, and when that read began
    writable: frozenset[int] = frozenset()  # read after this run had locked them
    posted: Mapping[int, frozenset[str]] = {}  # comment markers, where they were looked for
    refusals: Mapping[tuple[str, int], str] = {}  # GitHub's words, by mutation kind and issue
    originals: Mapping[int, str] = {}  # a duplicate's original: its id, or "" if there is none
    comments: Mapping[int, Sequence[Comment]] = {}  # where a completion may have missed some


class Delivery(NamedTuple):
    """What git says of a completion's work."""

    landed: Verdict = yes("`close` does not wait for the work to land")
    pushed: bool = True
    carried_by: tuple[str, ...] = ()  # the open pull requests that have some of it


class SyncInput(NamedTuple):
    binding: ListBinding
    remote: Remote
    local: Local
    request: SyncRequest
    now: float
    peers: Peers = Peers()
    deliveries: Mapping[int, Delivery] = {}  # by issue; a completion that lacks one must wait
    tokens: tuple[str, ...] = ()  # never to be posted
    list_id: str = ""
    at_hand: frozenset[int] = frozenset()  # the blockers whose completed work is in this checkout
    merges: Mapping[int, Merge] = {}  # in a reconcile, the merge that each completion stands for

    @property
    def settings(self) -> Settings:
        return self.binding.settings

    def delivery(self, number: int) -> "Delivery":
        return self.deliveries.get(number, Delivery())

    def command(self, words: str) -> str:
        """A command about this list, in a form that runs in any shell."""
        named = self.list_id not in ("", NO_LIST)
        return f"tasksync {words} --list {self.list_id}" if named else f"tasksync {words}"

    @property
    def backlog(self) -> Backlog:
        return self.remote.backlog


class Reason(NamedTuple):
    """Why an issue stands where it does."""

    code: str = ""
    words: str = ""
    remedy: str = ""  # a command that moves it on
    undated: str = ""  # the words without their time, if they have one


class Item(NamedTuple):
    """One labelled issue, as one list sees it. Every view only renders this."""

    issue: Issue
    tracked: Tracked  # as it was before the plan
    status: Status  # of the work in this list
    reset_reason: str = ""  # why finished or started work is pending again
    dismissed: str = ""  # the model deleted its task when the issue looked like this
    labelled: bool = False  # the progress label is this list's to remove
    untouched: bool = False  # its task holds nothing of the list's own, so it may be removed
    hold: Reason | None = None  # what keeps this list's completion from closing it
    feedback: tuple[tuple[PullRequest, Feedback], ...] = ()  # what its pull requests need now
    elsewhere: tuple[Entry, ...] = ()  # other lists' completions that still stand
    at_hand: bool = False  # it waits only to land or for review, and this checkout has its work
    waits_for: tuple[Link, ...] = ()
    parent_hold: Reason | None = None  # why it waits for one of its parents
    obstacles: tuple[
        Reason, ...
    ] = ()  # for an issue that is about to start: all that is against it
    state: State = "ready"
    reason: Reason = Reason()
    priority: str = ""  # the field's value or the label that ranks it
    rank: float = 0  # lower is better; a blocker has the best of what waits for it
    task: Task | None = None  # its main task, after the plan
    no_task: Reason = Reason()  # why there is none

    @property
    def number(self) -> int:
        return self.issue.number

    @property
    def standing(self) -> str:
        return news.standing(self, news.state_in_words(self.state, self.reason.code))

    @property
    def is_listed(self) -> bool:
        return self.state not in ("closed", "left_out")

    @property
    def completion(self) -> Entry | None:
        """This list's completion, if it still stands."""
        stands = self.issue.open and self.status == "completed"
        return self.tracked.progress().completion if stands else None

    @property
    def closed_by(self) -> Entry | None:
        """The completion whose close has just been seen to go through."""
        completion = self.tracked.progress().completion
        if not completion or not completion.sent or self.issue.open:
            return None
        # With another reason, ours was lost and a person has closed it.
        is_ours = self.issue.state_reason in ("", completion.reason or "completed")
        return completion if is_ours else None


class Change(NamedTuple):
    """All that happens for one issue. It is committed whole, or not at all."""

    issue: int
    record: Record | None  # None drops it from the snapshot
    write: Write = Write(None, None)
    cause: str = ""  # why the task is created, removed or changes status
    entries: tuple[Entry, ...] = ()  # what the journal holds afterwards
    mutations: tuple[Mutation, ...] = ()
    lines: tuple[Line, ...] = ()
    hold: Reason | None = None
    refused: bool = False  # a close was asked for, and the hold counts as a failure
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
    mutation: Mutation | None = None


class Plan(NamedTuple):
    changes: tuple[Change, ...] = ()
    high_water: int = 0  # Claude Code's own task ids must start above this
    lines: tuple[Line, ...] = ()  # about the list as a whole
    said: tuple[str, ...] = ()
    closes: Mapping[int, float] = {}  # the list's recent ones, this plan's included
    items: Mapping[int, Item] = {}  # in the order that views show them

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
                yield Action(mutation.kind, change.issue, mutation.reason, mutation=mutation)
            if change.hold:
                yield Action(
                    "refuse" if change.refused else "hold", change.issue, change.hold.words
                )

    def after(self, local: Local) -> Local:
        """The list as it will be."""
        records, tasks = dict(local.snapshot.records), dict(local.listing.tasks)
        for change in self.changes:
            if change.record:
                records[change.issue] = change.record
            else:
                records.pop(change.issue, None)
            if change.write.after:
                tasks[change.write.id] = change.write.after
            elif change.write.before:
                del tasks[change.write.id]
        decided = {change.issue for change in self.changes}
        journal = [entry for entry in local.journal if entry.issue not in decided]
        journal += [entry for change in self.changes for entry in change.entries]
        high_water = max(self.high_water, local.listing.high_water)
        return Local(
            Snapshot(records, self.said, self.closes),
            local.listing._replace(tasks=tasks, high_water=high_water),
            tuple(sorted(journal, key=lambda entry: entry.at)),
        )


def _task_action(change: Change) -> Action:
    before, after = change.write
    if before is None or after is None:
        kind = "create_task" if after else "remove_task"
        return Action(kind, change.issue, change.cause, change.write.id)
    edges = [(task.blocks, task.blocked_by) for task in (before, after)]
    owner = after.owner if after.owner.startswith(NOT_FREE) else "nobody else has it now"
    reasons = {
        f"{after.status}: {change.cause}": before.status != after.status,
        "the title changed": before.subject != after.subject,
        "the body changed": before.description != after.description,
        "its dependencies changed": edges[0] != edges[1],
        owner: before.owner != after.owner,
    }
    reason = "; ".join(words for words, applies in reasons.items() if applies)
    noted = f"note that the issue is {after.metadata.get('pushed_state')}".replace("_", " ")
    return Action("update_task", change.issue, reason or noted, after.id)
