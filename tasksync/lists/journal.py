"""Write down what a list did, as it happens. No network."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from tasksync.claude.task import STATUSES, Status, Task
from tasksync.lists import claims
from tasksync.lists.model import Entry, ListBinding, Local
from tasksync.lists.state import ListState
from tasksync.lists.tracked import KIND_OF, Tracked, observe, tracked_issues


def record_missed(
    state: ListState, binding: ListBinding, folder: str = "", *, dry: bool = False
) -> Local:
    """Read the list, and journal what its store shows, before a wipe can take it."""
    now = time.time()  # taken first, so that what the session does meanwhile sorts later
    local = state.local(binding)
    missed = [
        entry
        for tracked in tracked_issues(local, binding.repo).values()
        for entry in observe(tracked, binding.repo, now, folder or binding.folder).entries[
            len(tracked.entries) :
        ]
    ]
    if not dry:
        _record(state, binding, missed, now)
    return local._replace(journal=(*local.journal, *missed))


def has_work(state: ListState, *, dry: bool = False) -> bool:
    """Whether the list has anything to send, by its journal or by task files that no hook saw."""
    if state.has("journal"):
        return True
    binding = None if state.is_settled() else state.binding()
    return binding is not None and bool(record_missed(state, binding, dry=dry).journal)


def record_update(
    state: ListState, binding: ListBinding, task_id: str, change: Mapping[str, Any], folder: str
) -> Tracked | None:
    """Journal one TaskUpdate from its own words, since the file may be gone by now.

    Returns the issue as it was tracked before, if the task belongs to one.
    """
    now = time.time()
    for tracked in tracked_issues(state.local(binding), binding.repo).values():
        if task_id == tracked.record.task and (tracked.task or not state.store.get(task_id)):
            told = _main_updated(tracked, binding, change, now, folder)
        elif any(step.id == task_id for step in tracked.steps):
            told = observe(tracked, binding.repo, now, folder)
        else:
            continue
        _record(state, binding, told.entries[len(tracked.entries) :], now)
        return tracked
    return None


def _record(state: ListState, binding: ListBinding, entries: Sequence[Entry], now: float) -> None:
    """The journal first: from then on, others see a completion in place of the claim."""
    state.record(entries)
    moves = (entry for entry in entries if entry.kind in KIND_OF.values())
    statuses: dict[int, Status] = {
        entry.issue: "in_progress" if entry.kind == "started" else "pending" for entry in moves
    }
    if statuses:
        claims.follow(state.id, binding, statuses, now)


def _main_updated(
    tracked: Tracked, binding: ListBinding, change: Mapping[str, Any], now: float, folder: str
) -> Tracked:
    status, description = change.get("status"), change.get("description")
    task = tracked.task or Task(tracked.record.task, "", metadata=change.get("metadata") or {})
    if status in KIND_OF:
        entry = tracked._replace(task=task).entry(KIND_OF[status], binding.repo, now, folder=folder)
        tracked = tracked._replace(entries=(*tracked.entries, entry))
    if not isinstance(description, str) or status == "deleted":
        return observe(tracked, binding.repo, now, folder) if "metadata" in change else tracked
    said = next((one for one in STATUSES if one == status), tracked.progress().status)
    task = task._replace(description=description, status=said)
    return observe(tracked._replace(task=task), binding.repo, now, folder)
