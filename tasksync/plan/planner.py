"""The one decision: from issues, snapshot, tasks and journal to a plan. Pure.

The snapshot shows which side moved, and ownership picks the winner (docs/sync.md). Whatever could
not be read is unknown, and is left as it is. Planning again after a plan is applied gives nothing,
so an interrupted run is finished by the next.
"""

from collections.abc import Iterator

from tasksync.claude.store import high_water_for
from tasksync.lists.model import Line, Record
from tasksync.lists.tracked import Tracked, tracked_issues
from tasksync.plan import fields, graph, holds, order, outbox, parents, prs, states
from tasksync.plan.change import change_for, let_go
from tasksync.plan.edges import with_edges
from tasksync.plan.item import assess, is_stale_read, prs_of
from tasksync.plan.model import Change, Item, Plan, SyncInput
from tasksync.text.wording import counted

_WORTH_TELLING = ("blockedBy", "closedByPullRequestsReferences", "parent")


def plan(given: SyncInput) -> Plan:
    pulling, backlog = given.request.pull, fields.vetted(given.backlog, given.settings)
    tracked = tracked_issues(given.local, given.binding.repo)
    mains = frozenset(one.record.task for one in tracked.values())

    items, stale, naming = {}, set(), prs.by_keyword(backlog)
    for number, issue in sorted(backlog.issues.items()):
        local = tracked.get(number) or Tracked(number, Record(str(number), tracked=False))
        if is_stale_read(local, issue, given.now):
            stale.add(number)
            issue = issue._replace(open=False)
        issue = prs.with_prs(issue, backlog, [*naming.get(number, ()), *prs_of(local, given)])
        items[number] = assess(local, issue, mains, given)
    waits = graph.dependencies({n: item.issue for n, item in items.items() if item.issue.open})
    items = order.ranked(_explained(items, waits, given), waits, given.settings)

    admission = order.admit(items, waits, given) if pulling else order.Admission()
    new_ids, _, no_task = admission
    changes = [
        change_for(item, admission, _is_blocked(item, waits, items), given)
        for number, item in items.items()
        if number in tracked or number in new_ids or outbox.why_wait_is_over(item, given)
        if number not in stale and (pulling or item.tracked.entries or given.request.reconcile)
    ]
    changes += [
        let_go(local, backlog.gone[number], mains, given)
        for number, local in tracked.items()
        # Drop a completion only after a fresh read: the cache may be stale.
        if number in backlog.gone and (number in given.remote.fresh or not local.entries)
        if pulling or local.entries
    ]
    closes = _closes(changes, given)
    if not pulling:
        items = order.for_views(_with_tasks(items, changes))
        return Plan(tuple(changes), said=given.local.snapshot.said, closes=closes, items=items)

    changes = list(with_edges(changes, items, given))
    changes += [
        Change(number, None)  # closed long enough ago for the cache to have let it go
        for number, local in tracked.items()
        if not (local.record.open or local.task or local.entries or local.unreadable)
        if number not in items and number not in backlog.gone
    ]
    items |= {n: items[n]._replace(no_task=reason) for n, reason in no_task.items()}
    lasting = list(_conditions(sum(why.code == "full" for why in no_task.values()), given))
    may_write = backlog.label and not (given.binding.storeless or given.local.listing.foreign)
    return Plan(
        tuple(changes),
        max([high_water_for(backlog.highest), *map(int, new_ids.values())]) if may_write else 0,
        tuple(line for line in lasting if line.topic not in given.local.snapshot.said),
        tuple(line.topic for line in lasting),
        closes,
        order.for_views(_with_tasks(items, changes)),
    )


def _explained(items: dict[int, Item], waits: graph.Graph, given: SyncInput) -> dict[int, Item]:
    """Holds come first, because a completion that is held still blocks what waits for it."""
    for number, hold in holds.find(items.values(), given).items():
        items[number] = items[number]._replace(hold=hold)
    for number in given.at_hand & items.keys():
        items[number] = items[number]._replace(at_hand=states.is_at_hand(items[number], given))
    for number, among in waits.items():
        if links := states.waits_for(items[number], among, items):
            items[number] = items[number]._replace(waits_for=links)
    for number, reason in list(parents.holding_back(items, given)):
        items[number] = items[number]._replace(parent_hold=reason)
    return {number: states.explained(item, given) for number, item in items.items()}


def _is_blocked(item: Item, waits: graph.Graph, items: dict[int, Item]) -> bool:
    """For the news, a blocker that this list has completed counts until its fate is known."""
    return bool(item.waits_for) or not all(items[n].at_hand for n in waits.get(item.number, ()))


def _with_tasks(items: dict[int, Item], changes: list[Change]) -> dict[int, Item]:
    written = {change.issue: change.write.after for change in changes if change.writes_task}
    return items | {n: items[n]._replace(task=task) for n, task in written.items() if n in items}


def _closes(changes: list[Change], given: SyncInput) -> dict[int, float]:
    if given.request.force:
        return {}  # the user has looked, so the count starts again
    closing = (m.issue for change in changes for m in change.mutations if m.kind == "close")
    return holds.recent_closes(given.local.snapshot, given.now) | dict.fromkeys(closing, given.now)


def _conditions(left_out: int, given: SyncInput) -> Iterator[Line]:
    """What is true of the list as a whole. Each is told when it begins."""
    if left_out:
        limit = given.settings.max_tasks
        words = f"{counted(left_out, 'issue')} left out (max_tasks is {limit}): `tasksync list`"
        yield Line(f"left-out-{left_out}", words)
    if odd := given.local.listing.foreign:
        words = f"Task file {odd}.json has an unknown layout, so none is written: `tasksync doctor`"
        yield from (Line("foreign", words), Line("foreign-file", words, for_user=True))
    for task_id in sorted(given.local.listing.unreadable):
        words = f"Task file {task_id}.json is not JSON or is over 4 MB. Repair or delete it."
        yield Line(f"unreadable-{task_id}", words, for_user=True)
    for code, words in fields.why_none_can_come(given.backlog, given.settings).items():
        yield Line(code, words, for_user=True)
    if unseen := prs.why_some_are_unseen(given.backlog):
        yield Line("prs-unread", unseen, for_user=True)
    if unseen := prs.why_checks_are_unseen(given.backlog):
        yield Line("checks-hidden", unseen, for_user=True)
    if lacks := " or ".join(name for name in given.backlog.lacks if name in _WORTH_TELLING):
        words = f"This GitHub server has no {lacks}, so tasksync goes on without."
        yield Line("lacks", words, for_user=True)
