"""The checks that have run in a checkout and its worktrees: which command, on which tree."""

from collections.abc import Iterable
from typing import NamedTuple

from tasksync import files, paths
from tasksync.git.model import Tree

_MOST = 300
_SAME_RUN = 10  # seconds between a hook's record of a check and the transcript's


class Check(NamedTuple):
    at: float  # when it ended
    tool: str  # a failure stands until the same tool passes
    command: str  # safe to show to anyone
    passed: bool
    folder: str
    tree: Tree | None = None  # None if only the transcript tells of it, or there is no git
    call: str = ""  # the id of the Bash call
    verify: str = ""  # the setting, if `tasksync verify` ran that
    recorded: bool = False  # by `tasksync verify`, so it counts even where there is no git

    def is_same_run(self, other: "Check") -> bool:
        alike = self.passed == other.passed and abs(self.at - other.at) < _SAME_RUN
        by_hook = self.tree is not None
        return self.tool == other.tool and (self.call == other.call != "" or (alike and by_hook))


def load(root: str) -> list[Check]:
    """`root` is the main checkout. Oldest first."""
    return files.load(_path(root), list[Check]) or []


def record(root: str, checks: Iterable[Check]) -> None:
    if not (checks := list(checks)):
        return
    with files.locked(f"{_path(root)}.lock", 3):
        known = load(root)
        new = [
            c
            for c in checks
            if c.tree or c.recorded or not any(one.is_same_run(c) for one in known)
        ]
        if new:
            files.save(_path(root), sorted([*known, *new], key=lambda check: check.at)[-_MOST:])


def _path(root: str) -> str:
    return f"{paths.state_dir()}/checks/{paths.digest(root)}.json"
