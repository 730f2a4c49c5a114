"""A worktree of its own for each issue that `tasksync run` works on. Failures raise GitFailed."""

import itertools
import os
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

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


class Change(NamedTuple):
    """A file's mode and id in two trees. They are zeros where it does not exist."""

    old: str
    new: str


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


def changes(folder: str, old: str, new: str) -> dict[str, Change]:
    fields = Git(folder, seconds=_SECONDS).fields("diff-tree", "-r", "-z", old, new)
    found = {}
    for row, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = row.removeprefix(":").split()
        found[path] = Change(f"{old_mode} {old_id}", f"{new_mode} {new_id}")
    return found


def commit_all(
    folder: str, message: str, base: str = "", leftovers: Mapping[str, Change] = {}
) -> str:
    """Commit whatever the fingerprint covers, if there is anything, and return HEAD.

    `leftovers` are changes to `base` that stay on disk and out of the history, unless the file
    has changed again.
    """
    if not (tree := fingerprint(folder)):
        raise GitFailed(f"git cannot read the worktree {folder}. Run `git status` there.")
    git = Git(tree.root, seconds=_SECONDS)
    wanted, tips = tree.id, [tree.head]
    if leftovers:
        now = changes(folder, base, tree.id)
        wanted = _undo(git, tree.id, {p: one for p, one in leftovers.items() if now.get(p) == one})
        tips = _tips_without(git, leftovers, base, wanted) or tips
    if tips == [tree.head] and git.text("rev-parse", "HEAD^{tree}") == wanted:
        return tree.head
    if git.run("var", "GIT_COMMITTER_IDENT").code:  # as on a fresh CI machine
        git = git._replace(options=STAND_IN_AUTHOR)
    parents = [*tips, *git.resolve(["MERGE_HEAD"]).values()]
    options = [word for parent in parents for word in ("-p", parent)]
    commit = git.text("commit-tree", *options, wanted, stdin=message.rstrip("\n") + "\n")
    git.read("reset", "-q", commit, "--")
    return commit


def _undo(git: Git, tree: str, unwanted: Mapping[str, Change]) -> str:
    with tempfile.TemporaryDirectory(prefix="tasksync-") as scratch:
        git = git._replace(env={"GIT_INDEX_FILE": f"{scratch}/index"})
        git.read("read-tree", tree)
        rows = "".join(f"{one.old}\t{path}\0" for path, one in unwanted.items())
        git.read("update-index", "-z", "--index-info", stdin=rows)
        return git.text("write-tree")


def _tips_without(git: Git, leftovers: Mapping[str, Change], base: str, wanted: str) -> list[str]:
    """If the new commits hold a leftover, the parents of one commit that replaces them all."""
    new = ("HEAD", "--not", base, "--remotes")
    unwanted = {one.new.split()[1] for one in leftovers.values()}
    unwanted -= {one.new.split()[1] for one in changes(git.folder, base, wanted).values()}
    if unwanted.isdisjoint(git.text("rev-list", "--objects", "--no-object-names", *new).split()):
        return []
    edge = [one[1:] for one in git.text("rev-list", "--boundary", *new).split() if one[0] == "-"]
    tips = git.text("merge-base", "--independent", base, *edge).split()
    return sorted(tips, key=lambda tip: tip != base)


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
