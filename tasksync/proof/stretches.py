"""Which work is an issue's? Each stretch of it, from a start to a completion or a giving back."""

import os
from contextlib import suppress
from functools import partial

from tasksync.git.command import GitFailed
from tasksync.git.model import Start, Work
from tasksync.lists import starts
from tasksync.lists.state import ListState, unshelved_lists
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import Tracked, completions
from tasksync.lists.worktrees import is_another_sessions
from tasksync.proof import work as works


def follow(tasks: TaskList, before: Tracked, task_id: str, status: str, folder: str) -> None:
    """Begin or end a stretch, now that one of the issue's tasks has a new status."""
    start, was = starts.load(tasks.state, before.number), before.progress().status
    is_given_back = status == "pending" or (status == "deleted" and was != "completed")
    # Work that was in progress before it had a start is judged as if it was never started.
    if status == "in_progress" and (start or not was == before.record.status == "in_progress"):
        start = start or works.begin(folder or tasks.binding.folder)
        starts.save(tasks.state, before.number, start._replace(is_set_aside=False))
    elif is_given_back and task_id == before.record.task and start and _is_own(start):
        with suppress(GitFailed):  # then the stretch goes on
            if was != "completed" or not start.is_set_aside:
                _record(tasks, tasks.state, before.number, start, folder)
            starts.forget(tasks.state, before.number)


def begin_list(tasks: TaskList) -> None:
    start = works.begin(tasks.binding.folder)._replace(is_of_list=True)
    for name in (starts.LIST, starts.LATELY):
        starts.save(tasks.state, name, start)


def end(tasks: TaskList, number: int, start: Start, folder: str, *, dry: bool) -> Work | None:
    """The work of a completion. Raises GitFailed if git cannot tell."""
    work = _record(tasks, tasks.state, number, start, folder, dry=dry)
    if work and not (dry or work.is_empty) and _is_own(start):
        lately = works.begin(work.tree.root)._replace(is_of_list=True)
        starts.save(tasks.state, starts.LATELY, lately)
    return work


def end_session(tasks: TaskList, folder: str) -> None:
    """The stretches stay open, since the session may be resumed."""
    completed = completions(tasks.state.journal())
    for name, start in starts.every(tasks.state).items():
        if _is_own(start) and int(name) not in completed:
            with suppress(GitFailed):
                _record(tasks, tasks.state, int(name), start, folder)


def since(tasks: TaskList, start: Start, folder: str, number: int = 0) -> Work | None:
    here = folder if os.path.isdir(folder) else tasks.binding.folder
    base = tasks.binding.settings.base
    is_foreign = partial(is_another_sessions, tasks=tasks, start=start)
    return works.since(start, here, is_foreign, base, number)


def _is_own(start: Start) -> bool:
    """Whether a task's start noted what was there, so that the work since is that task's."""
    return bool(start.tree) and not start.is_of_list


def _record(
    tasks: TaskList, owner: ListState, number: int, start: Start, folder: str, *, dry: bool = False
) -> Work | None:
    """The work of a stretch that `owner` began. Later completions of the issue wait for it."""
    work = since(tasks, start, folder, number)
    if dry:
        return work
    if work:
        works.store_files(work)
        starts.set_aside(tasks.binding.repo, number, work)
    starts.save(owner, number, start._replace(is_set_aside=True))
    return work


def earlier(tasks: TaskList, number: int, start: Start, *, dry: bool) -> tuple[Work, ...]:
    """The issue's other stretches on this machine, with those of sessions that were killed."""
    found = starts.work_set_aside(tasks.binding.repo, number)
    for state in unshelved_lists():
        left = starts.load(state, number) if state.id != tasks.id else None
        if left and left.tree and _is_own(left) and not left.is_set_aside:
            binding = state.binding()
            is_ours = binding and binding.is_over() and binding.shares_tracker(tasks.binding)
            if is_ours and os.path.isdir(left.tree.root):
                work = _record(tasks, state, number, left, left.tree.root, dry=dry)
                found += [work] if work else []
    latest = {work.began: work for work in found if work.began != start.at}.values()
    return tuple(work for work in latest if not work.is_empty and os.path.isdir(work.git_dir))


def nearby(tasks: TaskList, folder: str) -> Work | None:
    """What the list has made since its last task with work of its own, or else since it began."""
    for start in filter(None, (starts.load(tasks.state, n) for n in (starts.LATELY, starts.LIST))):
        if (work := since(tasks, start, folder)) and not work.is_empty:
            return work
    return None
