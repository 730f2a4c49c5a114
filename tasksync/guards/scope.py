"""Which paths are the project's."""

import os
from typing import NamedTuple

from tasksync import paths
from tasksync.git.model import BY_PRODUCTS, INSTALLED

_TEMPORARY = ("/tmp", "/var/tmp", "/var/folders", "/private/tmp", "/private/var/folders", "/dev")


class Scope(NamedTuple):
    root: str
    verify_commands: tuple[str, ...] = ()

    def holds(self, path: str) -> bool:
        return _within(path, self.root) and self._matters(path)

    def is_scratch(self, path: str) -> bool:
        named = (os.environ.get(name, "") for name in ("TMPDIR", "TEMP"))
        elsewhere = (*_TEMPORARY, *named, paths.config_dir())
        return not _within(path, self.root) and any(_within(path, folder) for folder in elsewhere)

    def holds_or_scratch(self, path: str) -> bool:
        return _within(path, self.root) or self.is_scratch(path)

    def counts_edit(self, path: str) -> bool:
        """An Edit counts outside the root too, since that may be another worktree."""
        return bool(path) and not self.is_scratch(path) and self._matters(path)

    def _matters(self, path: str) -> bool:
        names = paths.slashed(path).removeprefix(self.root).split("/")
        return (BY_PRODUCTS | INSTALLED).isdisjoint(names)


def _within(path: str, folder: str) -> bool:
    if not path or not folder:
        return False
    return paths.within(paths.real(folder), paths.real(path)) is not None
