"""Everywhere that a repository can hold work: its branches, tags, stashes and worktrees."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tasksync.git.command import Git
from tasksync.git.run_branches import FLAT_RUN_BRANCH, RUN_BRANCH, issue_of
from tasksync.paths import real

LOCAL, TAGS, REMOTE = "refs/heads/", "refs/tags/", "refs/remotes/"
_STASH = "refs/stash"
_WORKTREE = re.compile(
    r"^worktree (.*?)\n(?:bare|HEAD (\w+)\n(?:branch ([^\n]+)|detached))$", re.DOTALL | re.MULTILINE
)
_STASHED_ON = re.compile(r"(?:WIP on|On) ([^:]+):")


class Worktree(NamedTuple):
    root: str
    head: str
    branch: str  # a full ref; "" if detached


class Stash(NamedTuple):
    name: str  # such as stash@{0}
    commit: str
    branch: str  # the full ref of the branch that it was made on, or ""


class Places(NamedTuple):
    refs: Mapping[str, str]  # the commit of each branch and tag, by its full name
    worktrees: tuple[Worktree, ...] = ()
    stashes: tuple[Stash, ...] = ()

    def under(self, *prefixes: str) -> list[str]:
        return [commit for ref, commit in self.refs.items() if ref.startswith(prefixes)]

    def named(self) -> dict[str, str]:
        """Each place's commit, with the words that name it to a user. Local ones come first."""
        kinds = {LOCAL: "the branch", TAGS: "the tag", REMOTE: "the remote branch"}
        of_refs = [
            (commit, f"{kind} {ref.removeprefix(prefix)}")
            for prefix, kind in kinds.items()
            for ref, commit in self.refs.items()
            if ref.startswith(prefix)
        ]
        of_worktrees = [(one.head, f"the worktree {one.root}") for one in self.worktrees]
        found = {stash.commit: stash.name for stash in self.stashes}
        for commit, name in [*of_refs, *of_worktrees]:
            found.setdefault(commit, name)
        return found


def branch_of(ref: str) -> str:
    """The name of a local or a remote branch, without that of its remote."""
    return ref.split("/", 3 if ref.startswith(REMOTE) else 2)[-1]


def run_of(ref: str) -> int:
    """As `issue_of`, for the full name of a local or a remote branch."""
    return issue_of(re.sub(f"^{FLAT_RUN_BRANCH}", RUN_BRANCH, branch_of(ref)))


def refs(git: Git) -> dict[str, str]:
    """The commit of each branch and tag, and of the latest stash."""
    form = "--format=%(refname) %(objectname) %(*objectname)"
    listed = git.text("for-each-ref", form, LOCAL, TAGS, REMOTE, _STASH)
    rows = (row.rstrip(" ").split(" ") for row in listed.split("\n") if row)
    return {row[0]: row[-1] for row in rows}


def read(git_dir: str, own_root: str, known_refs: Mapping[str, str] | None = None) -> Places:
    git = Git.of(git_dir)
    found = dict(known_refs or refs(git))
    stashes = _stashes(git, latest) if (latest := found.pop(_STASH, "")) else ()
    worktrees = []
    for path, head, branch in _WORKTREE.findall(git.text("worktree", "list", "--porcelain")):
        # In a submodule, git lists its git directory as the main worktree.
        root = own_root if real(path) == git_dir else real(path)
        if head.strip("0"):
            worktrees.append(Worktree(root, head, branch))
    return Places(found, tuple(worktrees), stashes)


def _stashes(git: Git, latest: str) -> tuple[Stash, ...]:
    listed = git.text("log", "--walk-reflogs", "--format=%H %s", _STASH, "--") or f"{latest} "
    found = []
    for number, row in enumerate(listed.split("\n")):
        commit, _, subject = row.partition(" ")
        on = _STASHED_ON.match(subject)
        found.append(Stash(f"stash@{{{number}}}", commit, f"{LOCAL}{on[1]}" if on else ""))
    return tuple(found)
