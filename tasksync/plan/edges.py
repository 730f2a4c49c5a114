"""GitHub's dependencies as edges between tasks. Pure.

A blocker with no unfinished task here gets an id that has no file, which TaskList still shows.
"""

from collections.abc import Collection, Iterator, Mapping

from tasksync.claude.store import Write
from tasksync.claude.task import Task
from tasksync.github.model import Link
from tasksync.lists.model import Record
from tasksync.plan import fields, graph
from tasksync.plan.fields import STAND_INS
from tasksync.plan.model import Change, Item, SyncInput


def with_edges(
    changes: list[Change], items: Mapping[int, Item], given: SyncInput
) -> Iterator[Change]:
    listing = given.local.listing
    tasks = {c.issue: c.write.after for c in changes if c.write.after and c.issue in items}
    waits = graph.dependencies({number: items[number].issue for number in tasks})
    # An edge to a pending task would show as a blocker, although another session has done the work.
    done = {n for n, task in tasks.items() if items[n].at_hand and task.status != "completed"}
    waits = {number: [n for n in among if n not in done] for number, among in waits.items()}
    blocks = graph.reverse(waits)
    records = {**given.local.snapshot.records, **{c.issue: c.record for c in changes if c.record}}
    held = {*listing.tasks, *listing.unreadable, *(task.id for task in tasks.values())}
    held -= {change.write.id for change in changes if not change.write.after}  # after this plan
    untracked = {record.task for record in records.values() if not record.tracked}
    # An edge to a mirrored task that has gone would show as a blocker for ever.
    ours = {record.task for record in records.values() if record.task not in held}
    ours |= {task.id for task in tasks.values()}
    for change in changes:
        (before, task), record = change.write, change.record
        if not task or not record or change.issue not in tasks or listing.foreign:
            yield change
            continue
        blockers, blocked = ([tasks[n].id for n in side[change.issue]] for side in (waits, blocks))
        unseen = (link for link in items[change.issue].waits_for if not _shows(link, tasks))
        stand_ins = list(dict.fromkeys(_stand_in(link, held) for link in unseen))
        # A task that has left the mirror takes the edges that a pull gave it along.
        left = {id for id in record.edges if id in untracked or id not in held}
        task = _rewired(task, [*blockers, *stand_ins], blocked, ours, left)
        if stand_ins:
            task = task._replace(metadata={**task.metadata, STAND_INS: stand_ins})
        unknown = [id for id in record.edges if id not in ours and id not in left]
        record = record._replace(edges=(*blockers, *blocked, *unknown))
        yield change._replace(write=Write(before, task), record=record)


def detached(task: Task, record: Record) -> Task:
    """The task without the edges that came from GitHub."""
    return _rewired(task, [], [], record.edges)


def _shows(link: Link, tasks: Mapping[int, Task]) -> bool:
    """Whether an edge to its task shows in TaskList, which hides completed blockers."""
    task = None if link.elsewhere else tasks.get(link.number)
    return task is not None and task.status != "completed"


def _stand_in(link: Link, held: Collection[str]) -> str:
    if not link.number:
        return "unreadable-issue"
    if link.elsewhere:
        return link.name
    return f"gh-{link.number}" if str(link.number) in held else str(link.number)


def _rewired(task: Task, blockers: list[str], blocked: list[str], *ours: Collection[str]) -> Task:
    """Edges to the tasks in `ours` are GitHub's. The others stay, and so does the order."""
    metadata = {key: value for key, value in task.metadata.items() if key != STAND_INS}
    ours += (fields.stand_ins(task),)

    def merged(current: tuple[str, ...], wanted: list[str]) -> tuple[str, ...]:
        kept = (id for id in current if id in wanted or not any(id in ids for ids in ours))
        return tuple(dict.fromkeys([*kept, *wanted]))

    return task._replace(
        blocked_by=merged(task.blocked_by, blockers),
        blocks=merged(task.blocks, blocked),
        metadata=metadata,
    )
