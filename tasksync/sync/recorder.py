"""The journal's side that needs no network: write down what the list did, and see what is due."""

import time
from collections.abc import Iterable

from tasksync.claude.task import STATUSES, Task
from tasksync.sync.planner.ties import KIND_OF, Tie, observe, tie_up
from tasksync.sync.state.cache import Cache
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.model import Entry, Home, Local

PROGRESS_KINDS = ("started", "released", "deleted", "label", "unlabel")


def harvest(ledger: Ledger, home: Home, folder: str = "", *, dry: bool = False) -> Local:
    """Read the list, and journal what its store shows, before a wipe can take it."""
    now = time.time()  # taken first, so that what the session does meanwhile sorts later
    local = ledger.local(home)
    missed = [
        entry
        for tie in tie_up(local, home.repo).values()
        for entry in observe(tie, home.repo, now, folder or home.folder).entries[len(tie.entries) :]
    ]
    if not dry:
        ledger.record(missed)
    return local._replace(journal=(*local.journal, *missed))


def note_update(
    ledger: Ledger, home: Home, task_id: str, status: str, description: str | None, folder: str
) -> Tie | None:
    """Journal one TaskUpdate from its own words, since the file may be gone by now.

    Returns the tie as it was before, if the task belongs to an issue.
    """
    now = time.time()
    for tie in tie_up(ledger.local(home), home.repo).values():
        if task_id == tie.record.task and (tie.task or not ledger.store.get(task_id)):
            told = _main_updated(tie, home, status, description, now, folder)
        elif any(step.id == task_id for step in tie.steps):
            told = observe(tie, home.repo, now, folder)
        else:
            continue
        ledger.record(told.entries[len(tie.entries) :])
        return tie
    return None


def _main_updated(
    tie: Tie, home: Home, status: str, description: str | None, now: float, folder: str
) -> Tie:
    if status in KIND_OF:
        entry = tie.entry(KIND_OF[status], home.repo, now, folder=folder)
        tie = tie._replace(entries=(*tie.entries, entry))
    if description is None or status == "deleted":
        return tie
    said = next((one for one in STATUSES if one == status), tie.account().status)
    task = tie.task or Task(tie.record.task, "")
    task = task._replace(description=description, status=said)
    return observe(tie._replace(task=task), home.repo, now, folder)


def unlanded(home: Home, entries: Iterable[Entry], branch: str) -> dict[str, str]:
    """For each folder in which something was completed, what keeps its work from landing."""
    folders = {entry.folder for entry in entries if entry.kind == "completed"}
    if home.settings.close != "landed" or not folders:
        return {}
    from tasksync.github.discovery import why_not_landed

    return {folder: why_not_landed(home.repo, branch, folder, home.folder) for folder in folders}


def due(home: Home, journal: Iterable[Entry]) -> list[Entry]:
    """The entries that a push could do something about."""
    entries = [entry for entry in journal if entry.repo == home.repo.key]
    if not any(entry.held for entry in entries):
        return entries
    from tasksync.sync.planner.holds import may_have_lifted

    waiting = [entry for entry in entries if entry.held == "landed"]
    reasons = unlanded(home, waiting, Cache(home).status().default_branch) if waiting else {}
    closes = sum(entry.held == "max_closes" for entry in entries)
    return [
        entry
        for entry in entries
        if may_have_lifted(
            entry.held, home.settings, landed=not reasons.get(entry.folder), closes=closes
        )
    ]
