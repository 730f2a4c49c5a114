"""The one decision: from issues, snapshot, tasks and journal to a plan. Pure.

The snapshot shows which side moved, and ownership picks the winner (docs/sync.md). Whatever could
not be read is unknown, and an unknown is left as it is, its record included. Planning again after
a plan is applied gives nothing, so an interrupted run is finished by the next.
"""

from collections.abc import Iterator

from tasksync.claude.store import mark_for
from tasksync.sync.planner import closing, fields, graph, holds
from tasksync.sync.planner.admission import admit
from tasksync.sync.planner.case import Case, assess
from tasksync.sync.planner.change import let_go, mirror
from tasksync.sync.planner.edges import with_edges
from tasksync.sync.planner.situation import Hold, Plan, Situation
from tasksync.sync.planner.ties import Tie, tie_up
from tasksync.sync.state.model import Line, Record
from tasksync.text.wording import counted


def plan(s: Situation) -> Plan:
    backlog = fields.vetted(s.remote.backlog, s.home.settings)
    ties = tie_up(s.local, s.home.repo)
    mains = frozenset(tie.record.task for tie in ties.values())
    cases = {}
    for number, issue in sorted(backlog.issues.items()):
        tie = ties.get(number) or Tie(number, Record(str(number), tracked=False))
        if not closing.is_stale_read(tie, issue, s.now):
            case = assess(tie, issue, s)
            if s.intent.pull or case.tie.entries:
                cases[number] = case

    open_issues = {number: issue for number, issue in backlog.issues.items() if issue.open}
    waits = graph.dependencies(open_issues)
    new_ids, left_out = admit(cases, waits, s)
    waiting = _holds(cases, s)
    changes = [
        mirror(case, new_ids.get(number), waiting.get(number), bool(waits.get(number)), mains, s)
        for number, case in cases.items()
        if number in ties or number in new_ids
    ]
    changes += [
        let_go(tie, backlog.gone[number], mains, s)
        for number, tie in ties.items()
        # A completion is given up only on the strength of a read made now.
        if number in backlog.gone and (number in s.remote.fresh or not tie.entries)
        if s.intent.pull or tie.entries
    ]
    if not s.intent.pull:
        return Plan(tuple(changes), said=s.local.snapshot.said)

    lasting = list(_conditions(left_out, s))
    may_write = backlog.label and not (s.home.storeless or s.local.listing.foreign)
    return Plan(
        tuple(with_edges(changes, cases, ties, s)),
        max([mark_for(backlog.highest), *map(int, new_ids.values())]) if may_write else 0,
        tuple(line for line in lasting if line.topic not in s.local.snapshot.said),
        tuple(line.topic for line in lasting),
    )


def _holds(cases: dict[int, Case], s: Situation) -> dict[int, Hold | None]:
    found = {
        number: holds.hold_on(completion, case.issue, s)
        for number, case in cases.items()
        if case.issue.open and case.status == "completed"
        if (completion := case.tie.account().completion)
    }
    brake = holds.too_many(sum(hold is None for hold in found.values()), s)
    return {number: hold or brake for number, hold in found.items()}


def _conditions(left_out: int, s: Situation) -> Iterator[Line]:
    """What is true of the list as a whole. Each is told when it begins."""
    if left_out:
        limit = s.home.settings.max_tasks
        words = f"{counted(left_out, 'issue')} left out (max_tasks is {limit}): `tasksync list`"
        yield Line(f"left-out-{left_out}", words)
    if s.local.listing.foreign:
        words = "The task files have an unknown layout, so none is written: `tasksync doctor`"
        yield Line("foreign", words)
    for task_id in sorted(s.local.listing.unreadable):
        words = f"Task file {task_id}.json is not JSON or is over 4 MB. Repair or delete it."
        yield Line(f"unreadable-{task_id}", words, for_user=True)
    if lacks := " or ".join(s.remote.backlog.lacks):
        words = f"This GitHub server has no {lacks}, so tasksync goes on without."
        yield Line("lacks", words, for_user=True)
