"""The one fetch that all lists and worktrees of a repository share."""

import time
from typing import NamedTuple

from tasksync import files, paths
from tasksync.github.model import Backlog
from tasksync.sync.state.model import Home


class CacheStatus(NamedTuple):
    """The little that hooks need to know of the cache without reading it."""

    opted_in: bool | None = None  # whether the label exists; None before the first look
    fetched_at: float = 0
    checked_at: float = 0  # the last fetch, or the last background try that failed
    revision: str = ""
    default_branch: str = ""


class Cache:
    def __init__(self, home: Home) -> None:
        settings = home.settings
        self.folder = paths.cache_dir(*home.repo, settings.label, settings.progress_label)
        self.lock = f"{paths.repo_dir(*home.repo)}/lock"

    def status(self) -> CacheStatus:
        return files.load(f"{self.folder}/status.json", CacheStatus) or CacheStatus()

    def load(self) -> Backlog | None:
        return files.load(f"{self.folder}/cache.json", Backlog)

    def save(self, backlog: Backlog, *, fetched_at: float | None = None) -> None:
        files.save(f"{self.folder}/cache.json", backlog)
        status = self.status()._replace(
            opted_in=backlog.label is not None,
            revision=str(time.time_ns()),
            default_branch=backlog.default_branch,
        )
        if fetched_at is not None:
            status = status._replace(fetched_at=fetched_at, checked_at=fetched_at)
        files.save(f"{self.folder}/status.json", status)

    def postpone(self) -> None:
        """Let a whole `ttl` pass before the next try in the background."""
        files.save(f"{self.folder}/status.json", self.status()._replace(checked_at=time.time()))
