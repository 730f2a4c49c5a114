"""The one copy of a repository's issues that all its lists and worktrees share."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from tasksync import files, paths
from tasksync.lists.model import ListBinding

if TYPE_CHECKING:
    from tasksync.github.model import Backlog


class CacheStatus(NamedTuple):
    """The little that hooks need to know of the cache without reading it."""

    opted_in: bool | None = None  # whether the label exists; None before the first look
    fetched_at: float = 0  # when the last full fill or sweep began
    checked_at: float = 0  # the same, or the last background try that failed
    revision: str = ""
    listed_at: float = 0  # when the last listing of any kind began
    repo_id: str = ""
    name: str = ""  # as GitHub spells it now
    page_size: int = 0  # if the usual one was too much for GitHub
    page_size_at: float = 0
    told_denied: bool = False


class Cache:
    def __init__(self, binding: ListBinding) -> None:
        settings = binding.settings
        labels = settings.label, settings.progress_label
        self.folder = paths.cache_dir(*binding.repo, *labels, settings.trusted_bots)
        # For changing the cache or a list's tasks. It is never held while waiting for GitHub.
        self.lock = f"{paths.repo_dir(*binding.repo)}/lock"
        self._repo = binding.repo
        self._loaded: tuple[str, Backlog | None] = ("", None)

    def status(self) -> CacheStatus:
        return files.load(f"{self.folder}/status.json", CacheStatus) or CacheStatus()

    def stamp(self) -> str:
        """What a list notes as `applied`, so that the gate can tell that it is up to date."""
        return paths.shared_stamp(*self._repo, self.status().revision)

    def load(self) -> "Backlog | None":
        from tasksync.github.model import Backlog  # too slow for hooks that need only the status

        if (stamp := paths.stamp(path := f"{self.folder}/cache.json")) != self._loaded[0]:
            self._loaded = stamp, files.load(path, Backlog)
        return self._loaded[1]

    def update(self, change: "Callable[[Backlog | None], Backlog]", **status: Any) -> "Backlog":
        """Change the cache as it is now, which another process may have saved since `load`."""
        with files.locked(self.lock, 30):
            backlog = change(before := self.load())
            if backlog != before:
                files.save(path := f"{self.folder}/cache.json", backlog)
                self._loaded = paths.stamp(path), backlog
            self._save_status(
                opted_in=backlog.label is not None,
                revision=str(time.time_ns()),
                repo_id=backlog.id,
                name=backlog.name,
                **status,
            )
        return backlog

    def note(self, **status: Any) -> None:
        with files.locked(self.lock, 30):
            self._save_status(**status)

    def expire(self, ttl: int) -> None:
        """Have the next command or prompt sweep, however fresh the cache is."""
        self.note(checked_at=0, fetched_at=min(self.status().fetched_at, time.time() - ttl))

    def _save_status(self, **changes: Any) -> None:
        files.save(f"{self.folder}/status.json", self.status()._replace(**changes))
