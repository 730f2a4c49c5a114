"""Forget what has been idle for a month, unless it holds unpushed work."""

import os
import shutil
import time
from contextlib import suppress

from tasksync import files, paths
from tasksync.sync.state.ledger import every_ledger

IDLE_DAYS = 30

_DAY = 86_400
_AREAS = ("sessions", "processes", "teams", "places", "hosts", "lists", "repos")


def prune_daily() -> None:
    state, now = paths.state_dir(), time.time()
    if 0 <= now - (files.load(f"{state}/pruned.json", float) or 0) < _DAY:
        return
    files.save(f"{state}/pruned.json", now)
    kept = set()
    for ledger in every_ledger():
        if ledger.has("journal"):
            home = ledger.home()
            kept |= {ledger.folder, paths.repo_dir(*home.repo) if home else ""}
    for area in _AREAS:
        for name in paths.names_in(f"{state}/{area}"):
            path = f"{state}/{area}/{name}"
            with suppress(OSError):  # another session may be pruning too
                if path not in kept and now - _last_use(path) > IDLE_DAYS * _DAY:
                    (shutil.rmtree if os.path.isdir(path) else os.unlink)(path)


def _last_use(path: str) -> float:
    inside = (f"{path}/{name}" for name in paths.names_in(path))
    return max(map(os.path.getmtime, (path, *inside)))
