"""Finish what a run of release 0.2 has left on this machine: its task lists and its worktrees."""

import os
from contextlib import suppress

from tasksync import paths
from tasksync.errors import TasksyncError
from tasksync.git import own_repo
from tasksync.git.command import Git, GitFailed
from tasksync.git.folder import remove
from tasksync.lists.state import AGENT_PREFIX, ListState
from tasksync.lists.task_list import open_list
from tasksync.plan.request import EVERYTHING, SyncRequest
from tasksync.runner.workspace.workplace import Workplace
from tasksync.sync import engine


def finish(place: Workplace) -> None:
    prefix = f"run-{paths.digest(place.binding.repo.key)}-"
    for name in paths.names_in(f"{paths.state_dir()}/lists"):
        state = ListState(name)
        binding = state.binding() if name.removeprefix(AGENT_PREFIX).startswith(prefix) else None
        if not binding or not binding.is_over():
            continue
        if name.startswith(AGENT_PREFIX):
            if not binding.process.is_gone():  # Its session ends with each turn of the agent.
                continue
            with suppress(GitFailed, OSError):
                _remove_worktree(binding.folder)
        elif _owes_comment(state):
            request = SyncRequest("needed", pull=False, writes=EVERYTHING)
            with suppress(TasksyncError):  # The list then stays, for the next run to try again.
                engine.sync([open_list(name)], request)
            if _owes_comment(state):
                continue
        remove(state.store.folder)
        remove(state.folder)


def _owes_comment(state: ListState) -> bool:
    return any(entry.kind in ("asked", "wait", "edited") for entry in state.journal())


def _remove_worktree(folder: str) -> None:
    """Its work stays on its local branch."""
    if not os.path.isfile(f"{folder}/.git"):
        return
    git = Git(folder, seconds=600)
    git.read("add", "--all")
    commit = own_repo.note(git, "Unfinished work", git.text("write-tree"), ["HEAD"])
    git.read("update-ref", "HEAD", commit)
    git.read("worktree", "remove", "--force", "--force", "--", folder)
    os.rmdir(os.path.dirname(folder))
