"""Bring open tasks along when a session's list changes."""

from tasksync import files
from tasksync.claude.store import Write
from tasksync.sync.attach import Session
from tasksync.sync.feed import Feed
from tasksync.sync.journal import harvest
from tasksync.sync.ledger import Ledger
from tasksync.sync.pull import TEAM_LEAD
from tasksync.sync.state import Home, Line, Snapshot, World
from tasksync.sync.ties import completions, tie_up
from tasksync.text import counted


def carry(previous: Session, session: Session, patience: float) -> int:
    """Returns how many tasks were carried."""
    old, new = Ledger(previous.list_id), Ledger(session.list_id)
    home = old.home()
    if home is None or previous.rule == "named":  # a named list is shared, and goes on without us
        return 0
    with files.locked(Feed(home).lock, patience):
        world, target = harvest(old, home), new.store.read()
        old.bind(home._replace(ended=True))
        occupied = target.tasks or target.unreadable or target.foreign or new.is_bound()
        if not home.settings.carry or session.rule == "named" or occupied or world.listing.foreign:
            return 0
        count = _copy_tasks(world, new, team=session.rule == "team")
        _move_state(world, old, new, home)
    if count:
        new.queue([Line("carried", f"{counted(count, 'open task')} carried over to this list.")])
    elif session.resumed and not world.listing.tasks and not home.storeless:
        new.queue([Line("carried", "The earlier task list is gone, so no task was carried over.")])
    return count


def _copy_tasks(world: World, new: Ledger, *, team: bool) -> int:
    tasks = {id: task for id, task in world.listing.tasks.items() if task.status != "completed"}
    copies = [
        task._replace(
            owner=TEAM_LEAD if team and task.is_mirror else "",
            blocks=tuple(other for other in task.blocks if other in tasks),
            blocked_by=tuple(other for other in task.blocked_by if other in tasks),
        )
        for task in tasks.values()
    ]
    if world.listing.mark:
        new.store.raise_mark(world.listing.mark)
    return len(copies) - len(new.store.apply([Write(None, task) for task in copies]))


def _move_state(world: World, old: Ledger, new: Ledger, home: Home) -> None:
    """A completion stays beside its completed task, and the new list looks after it as a ward."""
    staying = completions(world.journal)
    records = world.snapshot.records
    moving = [entry for entry in world.journal if entry.issue not in staying]
    new.save_snapshot(Snapshot({n: record for n, record in records.items() if n not in staying}))
    new.record(moving)
    new.note("wards", [old.id])
    new.bind(home._replace(ended=False))
    old.forget(moving)
    # The old list keeps up with what it handed over, so that it never pushes that as well.
    kept = dict(records)
    for number, tie in tie_up(world, home.repo).items():
        if number not in staying:
            description = tie.task.description if tie.task else ""
            status = tie.account().status
            kept[number] = tie.record._replace(
                status=status, description=description, labelled=False
            )
    old.save_snapshot(world.snapshot._replace(records=kept))
