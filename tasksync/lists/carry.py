"""Bring open tasks along when a session's list changes."""

from tasksync import files
from tasksync.claude.store import Write
from tasksync.claude.task import TEAM_LEAD
from tasksync.lists import claims, starts
from tasksync.lists.cache import Cache
from tasksync.lists.journal import record_missed
from tasksync.lists.model import Line, ListBinding, Local, Snapshot
from tasksync.lists.session import Session
from tasksync.lists.state import ListState
from tasksync.lists.tracked import completions, tracked_issues
from tasksync.text.wording import counted


def carry(session: Session, patience: float) -> int:
    """Returns how many tasks were carried."""
    old, new = ListState(session.carry_from), ListState(session.list_id)
    if (binding := old.binding()) is None or old.id == new.id:
        return 0
    with files.locked(Cache(binding).lock, patience):
        local, target = record_missed(old, binding), new.store.read()
        old.bind(binding._replace(ended=True))
        # Tasks that an interrupted carry copied are not the list's own.
        subjects = {id: task.subject for id, task in local.listing.tasks.items()}
        own = [task for id, task in target.tasks.items() if subjects.get(id) != task.subject]
        occupied = own or target.unreadable or target.foreign or new.snapshot().records
        if (
            not binding.settings.carry
            or session.rule == "named"
            or occupied
            or local.listing.foreign
        ):
            claims.amend(old.id, binding, lambda claim: claim._replace(cleared_at=0))
            return 0
        count = _copy_tasks(local, new, team=session.rule == "team")
        _move_state(local, old, new, binding)
        claims.amend(old.id, binding, lambda claim: claim._replace(list_id=new.id, cleared_at=0))
    if count:
        new.queue([Line("carried", f"{counted(count, 'open task')} carried over to this list.")])
    elif session.resumed and not local.listing.tasks and not binding.storeless:
        new.queue([Line("carried", "The earlier task list is gone, so no task was carried over.")])
    return count


def _copy_tasks(local: Local, new: ListState, *, team: bool) -> int:
    tasks = {id: task for id, task in local.listing.tasks.items() if task.status != "completed"}
    copies = [
        task._replace(
            owner=TEAM_LEAD if team and task.is_mirror else "",
            blocks=tuple(other for other in task.blocks if other in tasks),
            blocked_by=tuple(other for other in task.blocked_by if other in tasks),
        )
        for task in tasks.values()
    ]
    if local.listing.high_water:
        new.store.raise_high_water(local.listing.high_water)
    return len(copies) - len(new.store.apply([Write(None, task) for task in copies]))


def _move_state(local: Local, old: ListState, new: ListState, binding: ListBinding) -> None:
    """A completion stays beside its completed task, and the new list takes the old one over."""
    staying = completions(local.journal)
    records = local.snapshot.records
    moving = [entry for entry in local.journal if entry.issue not in staying]
    new.bind(binding._replace(ended=False))
    new.take_over([old.id])
    new.record(moving)
    starts.copy(old, new)
    moved = {number: record for number, record in records.items() if number not in staying}
    # The snapshot marks the carry as done. Until it is there, another try starts over.
    new.save_snapshot(Snapshot(moved, closes=local.snapshot.closes))
    # The old list keeps up with what it handed over, so that it never pushes that as well.
    kept = dict(records)
    for number, tracked in tracked_issues(local, binding.repo).items():
        if number not in staying:
            kept[number] = tracked.described()._replace(
                status=tracked.progress().status, labelled=False
            )
    old.save_snapshot(local.snapshot._replace(records=kept))
    old.forget(moving)
