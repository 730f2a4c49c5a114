"""Forget what has been idle for a month, unless it holds unpushed work."""

import os
import shutil
import time
from contextlib import suppress

from tasksync import files, paths
from tasksync.lists.state import every_list

IDLE_DAYS = 30

_DAY = 86_400
_AREAS = ("sessions", "processes", "teams", "places", "hosts", "checks", "lists", "repos")


def prune_daily() -> None:
    folder, now = paths.state_dir(), time.time()
    if 0 <= now - (files.load(f"{folder}/pruned.json", float) or 0) < _DAY:
        return
    files.save(f"{folder}/pruned.json", now)
    kept = set()
    for state in every_list():
        if state.has("journal"):
            binding = state.binding()
            kept |= {state.folder, paths.repo_dir(*binding.repo) if binding else ""}
    for area in _AREAS:
        for name in paths.names_in(f"{folder}/{area}"):
            path = f"{folder}/{area}/{name}"
            with suppress(OSError):  # another session may be pruning too
                if path not in kept and now - _last_use(path) > IDLE_DAYS * _DAY:
                    (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)


def _last_use(path: str) -> float:
    inside = (f"{path}/{name}" for name in paths.names_in(path))
    return max(map(os.path.getmtime, (path, *inside)))
