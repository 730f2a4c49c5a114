"""GitHub's dependencies as edges between tasks. Pure."""

from collections.abc import Iterator

from tasksync.claude.store import Write
from tasksync.claude.task import Task
from tasksync.sync.planner import graph
from tasksync.sync.planner.case import Case
from tasksync.sync.planner.situation import Change, Situation
from tasksync.sync.planner.ties import Tie


def with_edges(
    changes: list[Change], cases: dict[int, Case], ties: dict[int, Tie], s: Situation
) -> Iterator[Change]:
    ids = {c.issue: c.write.id for c in changes if c.write.after and c.issue in cases}
    waits = graph.dependencies({number: cases[number].issue for number in ids})
    blocks = graph.reverse(waits)
    # An edge to a mirrored task that has gone would show as a blocker for ever.
    gone = {tie.record.task for tie in ties.values() if not s.local.listing.holds(tie.record.task)}
    ours = {*ids.values(), *gone, *(c.write.id for c in changes if not c.write.after)}
    records = {number: tie.record for number, tie in ties.items()}
    records |= {change.issue: change.record for change in changes}
    detached = {record.task for record in records.values() if not record.tracked}
    for change in changes:
        (before, task), record = change.write, change.record
        if task and change.issue in ids and not s.local.listing.foreign:
            blockers, blocked = ([ids[n] for n in side[change.issue]] for side in (waits, blocks))
            # A task that has left the mirror takes the edges that a pull gave it along.
            task = rewired(task, blockers, blocked, ours, detached.intersection(record.edges))
            unknown = [id for id in record.edges if id not in ours and id not in detached]
            record = record._replace(edges=(*blockers, *blocked, *unknown))
            change = change._replace(write=Write(before, task), record=record)
        yield change


def rewired(task: Task, blockers: list[str], blocked: list[str], *ours: set[str]) -> Task:
    """Edges to the tasks in `ours` are GitHub's. The others stay, and so does the order."""

    def merged(current: tuple[str, ...], wanted: list[str]) -> tuple[str, ...]:
        kept = (id for id in current if id in wanted or not any(id in ids for ids in ours))
        return tuple(dict.fromkeys([*kept, *wanted]))

    return task._replace(
        blocked_by=merged(task.blocked_by, blockers), blocks=merged(task.blocks, blocked)
    )
