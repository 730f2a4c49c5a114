"""What did a task make? Its commits and its uncommitted files, in any worktree."""

import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import ParamSpec

from tasksync.git import checkout, diff, reflog
from tasksync.git.command import Git, GitFailed, lines
from tasksync.git.model import FileChange, Start, Tree, Work, is_prose
from tasksync.git.reflog import Worktree
from tasksync.git.tree import changes, files_in, fingerprint, store, without_by_products
from tasksync.proof.verdict import Verdict, no, unknown, yes
from tasksync.text.wording import counted, some

_KEPT = "refs/tasksync/work"
_STASHED_ON = re.compile(r"(?:WIP on|On) ([^:]+):")

P = ParamSpec("P")


def unknown_if_git_fails(question: Callable[P, Verdict]) -> Callable[P, Verdict]:
    @wraps(question)
    def answer(*args: P.args, **kwargs: P.kwargs) -> Verdict:
        try:
            return question(*args, **kwargs)
        except GitFailed as error:
            return unknown(str(error))

    return answer


def since(start: Start, folder: str, is_foreign: Callable[[str], bool]) -> Work | None:
    """The work since `start`, or None outside a repository. Raises GitFailed if git cannot tell.

    `is_foreign` is asked about the root of each worktree but the one that `folder` is in.
    """
    tree = fingerprint(folder)
    if start.tree and (not tree or tree.git_dir != start.tree.git_dir):
        tree = fingerprint(start.tree.root)  # the session has left the repository
        if not tree:
            raise GitFailed(f"{start.tree.root} is no longer a checkout with a commit.")
    try:
        return _since(start, tree, is_foreign) if tree else None
    except OSError as error:
        raise GitFailed(f"Cannot read the checkout: {error}.") from error


def begin(folder: str, *, by_times: bool = False) -> Start:
    """Note what is there. With `by_times`, or if git fails, file times stand in for the tree."""
    at = time.time()
    with suppress(GitFailed, OSError):
        tree = None if by_times else fingerprint(folder)
        if place := tree[:2] if tree else by_times and checkout.find(folder):
            root, git = place[0], Git.of(place[1])
            if tree:  # so that what the task adds to an older edit can be told from that edit
                store(root, [change.path for change in uncommitted_in(git, tree) if change.old])
            worktrees = reflog.worktrees(place[1], root)
            logs = reflog.every(git, worktrees, at).values()
            earlier = sorted({entry.new for log in logs for entry in log})
            return Start(at, tree, tuple(earlier), {w.root: w.branch for w in worktrees})
    return Start(at)


def store_files(work: Work) -> None:
    """No other untracked file is ever put into the repository."""
    for root in work.folders:
        store(root, work.files.keys() - set(work.untracked_before))


def keep(work: Work) -> Work:
    """Keep git from collecting the work, until `forget`."""
    if work.is_empty:
        return work
    git = Git.of(work.git_dir)
    blobs = sorted({blob for change in work.changes for blob in (change.old, change.new)} - {""})
    kinds = git.text("cat-file", "--batch-check=%(objecttype)", stdin=lines(blobs)).split("\n")
    stored = (blob for blob, kind in zip(blobs, kinds, strict=False) if kind == "blob")
    files = git.text("mktree", stdin=lines(f"100644 blob {blob}\t{blob}" for blob in stored))
    kept = dict.fromkeys([files, *(change.commit for change in work.changes), *work.tips])
    ref = f"{_KEPT}/{int(work.at)}-{os.urandom(4).hex()}"
    updates = (f"create {ref}/{number} {oid}" for number, oid in enumerate(kept))
    git.read("update-ref", "--stdin", stdin=lines(updates))
    return work._replace(ref=ref)


def forget(work: Work) -> None:
    if work.ref.startswith(f"{_KEPT}/"):
        with suppress(GitFailed):
            git = Git.of(work.git_dir)
            git.read(
                "update-ref", "--stdin", stdin=lines(f"delete {r}" for r in git.refs(work.ref))
            )


def in_words(work: Work) -> str:
    commits = some([oid[:7] for oid in work.commits])
    paths = list(dict.fromkeys(repr(change.path) for change in work.uncommitted))
    parts = [f"{counted(len(work.commits), 'commit')} ({commits})"] if commits else []
    parts += [f"{counted(len(paths), 'uncommitted file')} ({some(paths)})"] if paths else []
    return " and ".join(parts) or "nothing"


@unknown_if_git_fails
def is_only_prose(work: Work) -> Verdict:
    code = code_in([*made_by(Git.of(work.git_dir), work.commits), *work.uncommitted])
    return no(f"it changes {code[0]!r}") if code else yes("it changes no code")


@unknown_if_git_fails
def is_same_code(tree: Tree, other: Tree) -> Verdict:
    code = code_in(changes(Git.of(tree.git_dir), tree.id, other.id))
    return no(f"{code[0]!r} differs") if code else yes("they differ in prose at most")


@unknown_if_git_fails
def is_in(work: Work, tree: Tree) -> Verdict:
    """Whether a later tree still holds the work, perhaps with fixes."""
    if tree.git_dir != work.git_dir:
        return no("it is in another repository")
    git = Git.of(work.git_dir)
    absent = git.commits(work.tips, [tree.head])
    committed = made_by(git, tuple(oid for oid in work.commits if oid in absent))
    wanted = net([*committed, *work.uncommitted])
    now = files_in(git, tree.id) if wanted else {}
    differing = {path for path, change in wanted.items() if now[path].new != change.new}
    if not differing:
        return yes("it has every file of the work")
    # Only where the work was done can a fix rewrite a file, or take back some of the changes.
    if not (_is_on_its_branch(git, work, tree) if committed else tree.root in work.folders):
        return no("it is another branch or worktree")
    stashes = reflog.stashes(git, work.at)
    if any(change.path in differing for stash in stashes for change in stashed(git, stash.new)):
        return no("some of the work is stashed")
    edits = [change for change in wanted.values() if change.old or change in committed]
    edits = edits or (list(wanted.values()) if committed or not work.commits else [])
    is_undone = edits and all(now[change.path].new == change.old for change in edits)
    return no("the work is undone there") if is_undone else yes("it has the work, with a fix")


def code_in(found: Iterable[FileChange]) -> list[str]:
    return [change.path for change in found if not is_prose(change.path)]


def net(series: list[FileChange]) -> dict[str, FileChange]:
    """What a series of changes comes to, given oldest first."""
    total: dict[str, FileChange] = {}
    for change in series:
        total[change.path] = total.get(change.path, change)._replace(new=change.new)
    return {path: change for path, change in total.items() if change.old != change.new}


def made_by(git: Git, commits: tuple[str, ...]) -> list[FileChange]:
    """What these commits changed, in their order. A merge changes what it brings in."""
    options = ("--no-walk=unsorted", "--diff-merges=first-parent", "--ignore-missing")
    return without_by_products(diff.in_log(git, commits, *options))


def stashed(git: Git, stash: str) -> list[FileChange]:
    found = git.resolve([f"{stash}^", f"{stash}^3"])  # the third parent has the untracked files
    base = found.pop(f"{stash}^")
    held = changes(git, base, stash) + made_by(git, tuple(found.values()))
    return [change._replace(commit=base) for change in held]


def uncommitted_in(git: Git, tree: Tree) -> list[FileChange]:
    return [change._replace(commit=tree.head) for change in changes(git, tree.head, tree.id)]


def _since(start: Start, tree: Tree, is_foreign: Callable[[str], bool]) -> Work:
    git, now = Git.of(tree.git_dir), time.time()
    worktrees = [found for found in reflog.worktrees(tree.git_dir, tree.root) if found.head]
    branches = {**start.branches, **{worktree.root: worktree.branch for worktree in worktrees}}
    foreign = {
        root: ref for root, ref in branches.items() if root != tree.root and is_foreign(root)
    }
    made = reflog.made_since(git, start, worktrees, foreign)
    lying = _lying_at(git, start)

    found: list[FileChange] = []
    for stash in reflog.stashes(git, start.at):
        on = _STASHED_ON.match(stash.message)
        is_theirs = on and f"refs/heads/{on[1]}" in foreign.values()
        if stash.new not in start.earlier and not is_theirs:
            found += _beyond(lying or {}, stashed(git, stash.new))
    holders = []
    for its in _fingerprints([w for w in worktrees if w.root not in foreign], tree):
        changed = uncommitted_in(git, its)
        if lying is not None and start.tree and its.root == start.tree.root:
            changed = _beyond(lying, changed)
        else:
            changed = [c for c in changed if _changed_at(f"{its.root}/{c.path}") >= start.at]
        found += changed
        if changed or its.head in made.holders:
            holders.append(its)

    in_commits = {change[:3] for change in made_by(git, made.commits if found else ())}
    found = [change for change in dict.fromkeys(found) if change[:3] not in in_commits]
    untracked = {path for path, change in (lying or {}).items() if not change.old}
    return Work(
        git_dir=tree.git_dir,
        tree=holders[0] if len(holders) == 1 else tree,
        folders=tuple(holder.root for holder in holders),
        commits=made.commits,
        files={change.path: change.new for change in found},
        tips=made.tips,
        branches=made.branches,
        at=now,
        began=start.at,
        changes=tuple(found),
        untracked_before=tuple(c.path for c in found if c.path in untracked),
    )


def _fingerprints(worktrees: list[Worktree], own: Tree) -> list[Tree]:
    others = (w.root for w in worktrees if w.root != own.root and w.exists)
    return [*filter(None, map(fingerprint, others)), own]


def _lying_at(git: Git, start: Start) -> dict[str, FileChange] | None:
    """What was uncommitted at the start. None if that is not known, and file times must tell."""
    with suppress(GitFailed):  # after some weeks, git collects the start's tree
        if start.tree:
            return {change.path: change for change in uncommitted_in(git, start.tree)}
    return None


def _beyond(lying: dict[str, FileChange], found: list[FileChange]) -> list[FileChange]:
    """The part of each change that did not lie there at the start."""
    rebased = (
        change._replace(old=before.new, old_mode=before.new_mode) if before else change
        for change, before in ((change, lying.get(change.path)) for change in found)
    )
    return [c for c in rebased if (c.old, c.old_mode) != (c.new, c.new_mode)]


def _changed_at(path: str) -> float:
    """For a deleted file, when the nearest folder that is left changed."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.lstat(path).st_ctime  # a move or an unpacked archive keeps an old mtime


def _is_on_its_branch(git: Git, work: Work, tree: Tree) -> bool:
    """Whether the tree is at the tip of the work's branch, as that was last amended or rebased."""
    logs = reflog.read(git, git.resolve(work.branches), work.at) if work.branches else {}
    last = [log[-1] for log in logs.values()]
    return any(
        e.new == tree.head and e.message.startswith(("commit", "rebase", "pull")) for e in last
    )
