"""Bring open tasks along when a session's list changes."""

from tasksync import files
from tasksync.claude.store import Write
from tasksync.sync.planner.fields import TEAM_LEAD
from tasksync.sync.planner.ties import completions, tie_up
from tasksync.sync.recorder import harvest
from tasksync.sync.session.attach import Session
from tasksync.sync.state.cache import Cache
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.model import Home, Line, Local, Snapshot
from tasksync.text.wording import counted


def carry(session: Session, patience: float) -> int:
    """Returns how many tasks were carried."""
    old, new = Ledger(session.carry_from), Ledger(session.list_id)
    if (home := old.home()) is None or old.id == new.id:
        return 0
    with files.locked(Cache(home).lock, patience):
        local, target = harvest(old, home), new.store.read()
        old.bind(home._replace(ended=True))
        # Tasks that an interrupted carry copied are not the list's own.
        subjects = {id: task.subject for id, task in local.listing.tasks.items()}
        own = [task for id, task in target.tasks.items() if subjects.get(id) != task.subject]
        occupied = own or target.unreadable or target.foreign or new.snapshot().records
        if not home.settings.carry or session.rule == "named" or occupied or local.listing.foreign:
            return 0
        count = _copy_tasks(local, new, team=session.rule == "team")
        _move_state(local, old, new, home)
    if count:
        new.queue([Line("carried", f"{counted(count, 'open task')} carried over to this list.")])
    elif session.resumed and not local.listing.tasks and not home.storeless:
        new.queue([Line("carried", "The earlier task list is gone, so no task was carried over.")])
    return count


def _copy_tasks(local: Local, new: Ledger, *, team: bool) -> int:
    tasks = {id: task for id, task in local.listing.tasks.items() if task.status != "completed"}
    copies = [
        task._replace(
            owner=TEAM_LEAD if team and task.is_mirror else "",
            blocks=tuple(other for other in task.blocks if other in tasks),
            blocked_by=tuple(other for other in task.blocked_by if other in tasks),
        )
        for task in tasks.values()
    ]
    if local.listing.mark:
        new.store.raise_mark(local.listing.mark)
    return len(copies) - len(new.store.apply([Write(None, task) for task in copies]))


def _move_state(local: Local, old: Ledger, new: Ledger, home: Home) -> None:
    """A completion stays beside its completed task, and the new list looks after it as a ward."""
    staying = completions(local.journal)
    records = local.snapshot.records
    moving = [entry for entry in local.journal if entry.issue not in staying]
    new.bind(home._replace(ended=False))
    new.note("wards", [old.id])
    new.record(moving)
    # The snapshot marks the carry as done. Until it is there, another try starts over.
    new.save_snapshot(Snapshot({n: record for n, record in records.items() if n not in staying}))
    # The old list keeps up with what it handed over, so that it never pushes that as well.
    kept = dict(records)
    for number, tie in tie_up(local, home.repo).items():
        if number not in staying:
            kept[number] = tie.described()._replace(status=tie.account().status, labelled=False)
    old.save_snapshot(local.snapshot._replace(records=kept))
    old.forget(moving)
