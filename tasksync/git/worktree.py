"""A worktree of its own for each issue that `tasksync run` works on. Failures raise GitFailed."""

import itertools
import os
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from tasksync.git.command import (
    STAND_IN_AUTHOR,
    Git,
    GitFailed,
    RemoteUnreachable,
    fetch_branch,
    tracking,
)
from tasksync.git.tree import fingerprint

T = TypeVar("T")
_SECONDS = 600
_ONE_AT_A_TIME = threading.Lock()


def fetch(git_dir: str, remote: str, branch: str) -> str | None:
    """The fresh tip of a remote's branch, or None if it has no such branch."""
    git = Git.of(git_dir, _SECONDS)

    def step() -> str | None:
        try:
            fetch_branch(git, remote, branch)
        except GitFailed as error:
            if "couldn't find remote ref" in str(error):
                return None
            raise RemoteUnreachable(f"Cannot fetch from {remote}: {error}") from error
        return git.text("rev-parse", "--verify", tracking(remote, branch))

    return _in_turn(step)


def add(git_dir: str, folder: str, branch: str, commit: str) -> str:
    """Check `commit` out in a new folder, on a new branch, and return the branch's name.

    A branch that exists may hold work, so it is left alone and the name gets a number.
    """
    git = Git.of(git_dir, _SECONDS)
    taken = git.refs("refs/heads")
    names = itertools.chain([branch], (f"{branch}-{n}" for n in itertools.count(2)))
    name = next(name for name in names if f"refs/heads/{name}" not in taken)
    path = os.path.abspath(folder)
    # --force: the folder may have been deleted while git still lists it.
    _in_turn(lambda: git.read("worktree", "add", "-q", "--force", "--detach", "--", path, commit))
    Git(path).read("checkout", "-q", "--no-track", "-b", name)
    return name


def commit_all(folder: str, message: str) -> str:
    """Commit whatever the fingerprint covers, if there is anything, and return HEAD."""
    if not (tree := fingerprint(folder)):
        raise GitFailed(f"git cannot read the worktree {folder}. Run `git status` there.")
    git = Git(tree.root, seconds=_SECONDS)
    if git.text("rev-parse", "HEAD^{tree}") == tree.id:
        return tree.head
    if git.run("var", "GIT_COMMITTER_IDENT").code:  # as on a fresh CI machine
        git = git._replace(options=STAND_IN_AUTHOR)
    parents = [tree.head, *git.resolve(["MERGE_HEAD"]).values()]
    options = [word for parent in parents for word in ("-p", parent)]
    commit = git.text("commit-tree", *options, tree.id, stdin=message.rstrip("\n") + "\n")
    git.read("reset", "-q", commit, "--")
    return commit


def remove(git_dir: str, folder: str, branch: str = "") -> None:
    """Remove a worktree with all that is in it, and its branch if that is named."""
    git, path = Git.of(git_dir, _SECONDS), os.path.abspath(folder)

    def step() -> None:
        reply = git.run("worktree", "remove", "--force", "--force", "--", path)
        if reply.code and os.path.exists(path):
            raise GitFailed(f"Cannot remove the worktree {path}: {reply.err}")
        if branch and git.refs(f"refs/heads/{branch}"):
            git.read("branch", "-qD", "--", branch)

    _in_turn(step)


def _in_turn(step: Callable[[], T]) -> T:
    """These steps trip over each other's locks. Threads wait; other processes cost a retry."""
    for pause in (0.1, 0.4):
        try:
            with _ONE_AT_A_TIME:
                return step()
        except GitFailed:
            time.sleep(pause)
    with _ONE_AT_A_TIME:
        return step()
