"""What is stored about working trees and the work done in them. Cheap hooks load this file."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# Tools make these folders, so a change in one is no work, unless it is to a tracked package.
BY_PRODUCTS = frozenset({".tasksync", "__pycache__", ".pytest_cache"})
INSTALLED = frozenset({"node_modules", ".venv"})


class Tree(NamedTuple):
    """A working tree's fingerprint."""

    root: str
    git_dir: str  # the one that all worktrees of the repository share
    id: str  # a git tree of the files as they lie; a commit does not change it
    head: str


class FileChange(NamedTuple):
    path: str
    old: str  # a blob, or "" for no file
    new: str
    old_mode: str = ""
    new_mode: str = ""
    commit: str = ""  # in a log, the one that made it; in a task's work, the one that it lies on

    @property
    def undone(self) -> "FileChange":
        return FileChange(self.path, self.new, self.old, self.new_mode, self.old_mode)


class Start(NamedTuple):
    """What was there when a task started. With only `at`, file times stand in for the rest."""

    at: float
    tree: Tree | None = None
    earlier: tuple[str, ...] = ()  # commits from just before `at`: reflogs count whole seconds
    branches: Mapping[str, str] = {}  # by worktree root, to know whose they were once it is gone
    is_set_aside: bool = False  # the work since is among the earlier work


class Work(NamedTuple):
    """What a task made."""

    git_dir: str
    tree: Tree  # of the worktree that holds the work
    folders: tuple[str, ...] = ()  # the roots of all worktrees that hold some of it
    commits: tuple[str, ...] = ()  # oldest first
    files: Mapping[str, str] = {}  # each uncommitted path's blob; "" if it was deleted
    bases: Mapping[str, str] = {}  # format 2's, in place of `changes`: each path's committed blob
    tips: tuple[str, ...] = ()  # the commits that no other of them builds on
    branches: tuple[str, ...] = ()  # the local branches that hold the commits, as full refs
    at: float = 0.0  # when this was recorded
    ref: str = ""  # the refs under this name keep git from collecting the work
    began: float = 0.0
    changes: tuple[FileChange, ...] = ()  # uncommitted; a stash and a worktree may share a path
    untracked_before: tuple[str, ...] = ()  # paths that it changed and did not make: never stored

    @property
    def uncommitted(self) -> tuple[FileChange, ...]:
        return self.changes or tuple(
            FileChange(path, self.bases.get(path, ""), blob, commit=self.tree.head)
            for path, blob in self.files.items()
        )

    @property
    def is_empty(self) -> bool:
        return not self.commits and not self.files


_PROSE = (
    r".*\.(md|markdown|rst|adoc|asciidoc)"
    r"|(readme|(un)?licen[cs]e(-(mit|apache|bsd))?|copying|notice|changelog|changes|history|news"
    r"|release[-_]?notes|todo|authors|contributors|contributing)(\.txt)?"
)


def is_prose(path: str) -> bool:
    """Whether the file is for people only, so that a change to it needs no new check."""
    folder, _, name = path.rpartition("/")
    # With no ending, `bin/changelog` is a program and `pkg/CHANGELOG` is not.
    return bool(re.fullmatch(_PROSE, name, re.IGNORECASE | re.DOTALL)) and (
        "." in name or name.isupper() or not folder
    )
