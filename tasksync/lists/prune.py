"""Forget what has been idle for a month, unless it holds work that was not sent."""

import os
import shutil
import time
from contextlib import suppress
from itertools import chain

from tasksync import files, paths
from tasksync.lists import journal
from tasksync.lists.state import every_list

IDLE_DAYS = 30
KEPT_SUFFIX = ".kept"  # marks a run's folder that has the only copy of an open issue's files

_DAY = 86_400
_AREAS = (
    "sessions",
    "processes",
    "teams",
    "places",
    "hosts",
    "checks",
    "lists",
    "repos",
    "runs",
    "shelved",
    "records",
)


def prune_daily() -> None:
    folder, now = paths.state_dir(), time.time()
    if 0 <= now - (files.load(f"{folder}/pruned.json", float) or 0) < _DAY:
        return
    files.save(f"{folder}/pruned.json", now)
    kept = set()
    for state in every_list():
        if _is_idle(state.folder, now) and journal.has_work(state):
            kept.add(state.folder)
        if state.has("journal") and (binding := state.binding()):
            kept.add(paths.repo_dir(*binding.repo))
    for area in _AREAS:
        for name in paths.names_in(f"{folder}/{area}"):
            path = f"{folder}/{area}/{name}"
            if path not in kept and _is_idle(path, now) and not _has_work(path):
                with suppress(OSError):  # another session may be pruning too
                    (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)


def _has_work(path: str) -> bool:
    """A killed run's folder names the clones whose work has yet to be saved."""
    is_marked = any(name.endswith(KEPT_SUFFIX) for name in paths.names_in(path))
    return is_marked or any(map(os.path.isdir, _clones_named_in(path)))


def _clones_named_in(path: str) -> list[str]:
    return [files.load(f"{path}/jobs/{name}", str) or "" for name in paths.names_in(f"{path}/jobs")]


def _is_idle(path: str, now: float) -> bool:
    inside = (f"{path}/{name}" for name in paths.names_in(path))
    with suppress(OSError):  # it is in use, or has just been pruned
        return all(
            now - os.path.getmtime(file) > IDLE_DAYS * _DAY for file in chain([path], inside)
        )
    return False
