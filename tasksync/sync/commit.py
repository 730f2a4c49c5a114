"""Put a plan's local half on disk, in an order that a kill at any point cannot spoil."""

from tasksync.sync.planner.situation import Change, Plan
from tasksync.sync.state import log
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.log import Logged
from tasksync.sync.state.model import Home, Local


def commit(plan: Plan, local: Local, ledger: Ledger, home: Home) -> Plan:
    """Return the part of the plan that landed: the session may have got to a task first.

    What cannot be derived again goes first (notices, entries, displaced text), then the tasks,
    then the snapshot that says it is all done. Spent entries go last.
    """
    ledger.queue(line for line in plan.all_lines if line.for_user)
    old = set(local.journal)
    ledger.record(entry for change in plan.changes for entry in change.entries if entry not in old)
    for change in plan.changes:
        if change.displaced:
            why = "the issue's text replaced the task's"
            entry = Logged(ledger.id, change.issue, "displace", why)
            log.write(home.repo, entry._replace(text=change.displaced))
    if plan.mark:
        ledger.store.raise_mark(plan.mark)
    # A task under another id than its issue's cannot be recognised without its record.
    if strays := [change for change in plan.changes if _is_stray(change)]:
        ledger.save_snapshot(Plan(tuple(strays), said=local.snapshot.said).after(local).snapshot)

    late = ledger.store.apply([change.write for change in plan.changes if change.writes_task])

    landed = plan._replace(changes=tuple(c for c in plan.changes if c.write.id not in late))
    ledger.queue(line for line in landed.all_lines if not line.for_user)
    after = landed.after(local)
    if after.snapshot != local.snapshot or strays:
        ledger.save_snapshot(after.snapshot)
    # Oldest first, so that what a kill leaves still ends in the right status.
    names = {entry.name for entry in after.journal}
    ledger.forget(entry for entry in local.journal if entry.name not in names)
    return landed


def _is_stray(change: Change) -> bool:
    before, after = change.write
    return before is None and after is not None and after.id != str(change.issue)
