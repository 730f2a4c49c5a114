"""What is stored about working trees and the work done in them. Cheap hooks load this file."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Tree(NamedTuple):
    """A working tree's fingerprint."""

    root: str
    git_dir: str  # the one that all worktrees of the repository share
    id: str  # a git tree of the files as they lie; a commit does not change it
    head: str


class Start(NamedTuple):
    """What was there when a task started. With only `at`, file times stand in for the rest."""

    at: float
    tree: Tree | None = None
    earlier: tuple[str, ...] = ()  # commits from just before `at`: reflogs count whole seconds
    branches: Mapping[str, str] = {}  # by worktree root, to know whose they were once it is gone


class Work(NamedTuple):
    """What a task made."""

    git_dir: str
    tree: Tree  # of the worktree that holds the work
    folders: tuple[str, ...] = ()  # the roots of all worktrees that hold some of it
    commits: tuple[str, ...] = ()  # oldest first
    files: Mapping[str, str] = {}  # each uncommitted path's blob; "" if it was deleted
    bases: Mapping[str, str] = {}  # each of those paths' committed blob; "" if it is new
    tips: tuple[str, ...] = ()  # the commits that no other of them builds on
    branches: tuple[str, ...] = ()  # the local branches that hold the commits, as full refs
    replaced: tuple[str, ...] = ()  # commits that the task amended, rebased or threw away
    at: float = 0.0  # when this was recorded
    ref: str = ""  # the refs under this name keep git from collecting the work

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
