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
from tasksync.git.tree import fingerprint, store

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
    store(tree.root, changes(folder, tree.head, tree.id))
    wanted, tips = tree.id, [tree.head]
    merging = git.resolve(["MERGE_HEAD"]).values()
    if leftovers:
        published = _published(git, base)
        for other in (*published, *merging):  # what a merge brings is not left over
            brought = changes(folder, base, other)
            leftovers = {p: one for p, one in leftovers.items() if brought.get(p) != one}
        now = changes(folder, base, tree.id)
        wanted = _undo(git, tree.id, {p: one for p, one in leftovers.items() if now.get(p) == one})
        if _is_in_history(git, leftovers, base, wanted):  # one commit replaces all the new ones
            tips = git.text("merge-base", "--independent", base, *published).split()
            tips.sort(key=lambda tip: tip != base)
    if tips == [tree.head] and git.text("rev-parse", "HEAD^{tree}") == wanted:
        return tree.head
    if git.run("var", "GIT_COMMITTER_IDENT").code:  # as on a fresh CI machine
        git = git._replace(options=STAND_IN_AUTHOR)
    parents = [*tips, *merging]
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


def _published(git: Git, base: str) -> list[str]:
    """The commits of the remote that HEAD is built on."""
    listed = git.text("rev-list", "--boundary", "HEAD", "--not", base, "--remotes").split()
    return [one[1:] for one in listed if one.startswith("-")] or [git.text("rev-parse", "HEAD")]


def _is_in_history(git: Git, leftovers: Mapping[str, Change], base: str, wanted: str) -> bool:
    unwanted = {one.new.split()[1] for one in leftovers.values()}
    unwanted -= {one.new.split()[1] for one in changes(git.folder, base, wanted).values()}
    new = git.text("rev-list", "--objects", "--no-object-names", "HEAD", "--not", base, "--remotes")
    return not unwanted.isdisjoint(new.split())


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
