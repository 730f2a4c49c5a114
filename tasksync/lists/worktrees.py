"""Whose work lies in a worktree."""

import glob
import os

from tasksync import paths
from tasksync.git.model import Start
from tasksync.lists import starts
from tasksync.lists.session import load_session
from tasksync.lists.state import ListState, every_list, shelved_ids
from tasksync.lists.task_list import TaskList


def is_another_sessions(root: str, tasks: TaskList, start: Start) -> bool:
    """Whether another list has been at work in the worktree since `start`."""
    if root == tasks.binding.root or (start.tree and root == start.tree.root):
        return False
    # A subagent's worktree is named like its transcript, which lies under its session's.
    agent = glob.escape(f"{os.path.basename(root)}.jsonl")
    for path in glob.glob(f"{glob.escape(paths.config_dir())}/projects/*/*/subagents/{agent}"):
        session = load_session(path.split("/")[-3])
        return session is None or session.list_id != tasks.id
    unused = {name for name in shelved_ids() if ListState(name).used_at() <= start.at}
    for state in every_list(but=unused):
        if state.id != tasks.id and (binding := state.binding()):
            theirs = {one.tree.root for one in starts.every(state).values() if one.tree}
            active = not binding.is_over() or state.used_at() > start.at
            if active and root in {binding.root, *theirs}:
                return True
    return False
