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
    commit: str = ""  # in a log, the one that made it

    @property
    def before(self) -> str:
        return f"{self.old_mode} {self.old}".strip()

    @property
    def after(self) -> str:
        return f"{self.new_mode} {self.new}".strip()


class Version(NamedTuple):
    """One state of one file. A state is a mode and a blob, or "" if there is no such file."""

    path: str
    state: str
    earlier: tuple[str, ...] = ("",)  # the states that it was made from, oldest first
    place: str = ""  # where it was seen, in words, such as "the branch fix"


class Start(NamedTuple):
    """What was there when a task started. With no `tree`, nothing could be noted."""

    at: float
    tree: Tree | None = None
    tips: str = ""  # every branch, tag, stash and worktree's commit, with spaces between them
    lying: tuple[Version, ...] = ()  # what was uncommitted, in any worktree
    branches: Mapping[str, str] = {}  # by worktree root, to know whose they were once it is gone
    is_set_aside: bool = False  # the work since is among the earlier work
    is_of_list: bool = False  # it stands in for the start of a task that was never started


class Work(NamedTuple):
    """What a task made."""

    git_dir: str
    tree: Tree  # of the worktree that holds the work
    start: Start
    versions: tuple[Version, ...]
    user: str = ""  # the address that git commits under here
    folders: tuple[str, ...] = ()  # the roots of all worktrees that hold some of it
    commits: tuple[str, ...] = ()  # oldest first
    branches: tuple[str, ...] = ()  # the branches that hold the commits, as full refs
    uncommitted: tuple[str, ...] = ()  # paths
    at: float = 0.0  # when this was recorded
    ref: str = ""  # the refs under this name keep git from collecting the work

    @property
    def began(self) -> float:
        return self.start.at

    @property
    def is_empty(self) -> bool:
        return not self.versions


_PROSE = (
    r".*\.(md|markdown|rst|adoc|asciidoc)"
    r"|(readme|(un)?licen[cs]e(-(mit|apache|bsd))?|copying|notice|changelog|changes|history|news"
    r"|release[-_]?notes|todo|authors|contributors|contributing)(\.txt)?"
    r"|\.gitignore|\.mailmap|codeowners|\.env\.(example|sample|template)"
)


def is_prose(path: str) -> bool:
    """Whether the file is for people or git only, so that a change to it needs no new check."""
    folder, _, name = path.rpartition("/")
    # With no ending, `bin/changelog` is a program and `pkg/CHANGELOG` is not.
    return bool(re.fullmatch(_PROSE, name, re.IGNORECASE | re.DOTALL)) and (
        "." in name or name.isupper() or not folder
    )
