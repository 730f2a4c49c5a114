"""Write down what a list did, as it happens. No network."""

import time

from tasksync.claude.task import STATUSES, Task
from tasksync.lists.model import ListBinding, Local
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
        state.record(missed)
    return local._replace(journal=(*local.journal, *missed))


def record_update(
    state: ListState,
    binding: ListBinding,
    task_id: str,
    status: str,
    description: str | None,
    folder: str,
) -> Tracked | None:
    """Journal one TaskUpdate from its own words, since the file may be gone by now.

    Returns the issue as it was tracked before, if the task belongs to one.
    """
    now = time.time()
    for tracked in tracked_issues(state.local(binding), binding.repo).values():
        if task_id == tracked.record.task and (tracked.task or not state.store.get(task_id)):
            told = _main_updated(tracked, binding, status, description, now, folder)
        elif any(step.id == task_id for step in tracked.steps):
            told = observe(tracked, binding.repo, now, folder)
        else:
            continue
        state.record(told.entries[len(tracked.entries) :])
        return tracked
    return None


def _main_updated(
    tracked: Tracked,
    binding: ListBinding,
    status: str,
    description: str | None,
    now: float,
    folder: str,
) -> Tracked:
    if status in KIND_OF:
        entry = tracked.entry(KIND_OF[status], binding.repo, now, folder=folder)
        tracked = tracked._replace(entries=(*tracked.entries, entry))
    if description is None or status == "deleted":
        return tracked
    said = next((one for one in STATUSES if one == status), tracked.progress().status)
    task = tracked.task or Task(tracked.record.task, "")
    task = task._replace(description=description, status=said)
    return observe(tracked._replace(task=task), binding.repo, now, folder)
