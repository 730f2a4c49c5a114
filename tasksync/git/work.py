"""What a task made: its commits and its uncommitted files, in any worktree of the repository."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress

from tasksync.git import changes, reflog
from tasksync.git.changes import Change
from tasksync.git.command import Git, GitFailed, lines
from tasksync.git.model import Start, Tree, Work, is_prose
from tasksync.git.reflog import STASH, Worktree
from tasksync.git.tree import fingerprint

_KEPT = "refs/tasksync/work"
_STASHED_ON = re.compile(r"(?:WIP on|On) ([^:]+):")


def begin(folder: str) -> Start | None:
    at = time.time()
    if not (tree := fingerprint(folder)):
        return None
    git = Git.of(tree.git_dir)
    try:
        worktrees = reflog.worktrees(tree.git_dir, tree.root)
        names = [*git.refs("refs/heads", STASH), *(one.log for one in worktrees if one.head)]
        logs = reflog.read(git, names, at)
    except (GitFailed, OSError):
        return None
    earlier = sorted({entry.new for log in logs.values() for entry in log})
    return Start(at, tree, tuple(earlier), {one.root: one.branch for one in worktrees})


def since(start: Start, folder: str, is_foreign: Callable[[str], bool]) -> Work | None:
    """The work since `start`, or None if git cannot tell. `forget` it when it is settled.

    `is_foreign` is asked about the root of each worktree but the one that `folder` is in.
    """
    tree = fingerprint(folder)
    if start.tree and (not tree or tree.git_dir != start.tree.git_dir):
        tree = fingerprint(start.tree.root)  # the session has left the repository
    try:
        return _since(start, tree, is_foreign) if tree else None
    except (GitFailed, OSError):
        return None


def forget(work: Work) -> None:
    """Let git collect the work."""
    if work.ref.startswith(f"{_KEPT}/"):
        with suppress(GitFailed):
            git = Git.of(work.git_dir)
            git.read(
                "update-ref", "--stdin", stdin=lines(f"delete {r}" for r in git.refs(work.ref))
            )


def uncommitted(work: Work) -> list[Change]:
    return [Change(path, work.bases.get(path, ""), blob) for path, blob in work.files.items()]


def changes_code(work: Work) -> bool:
    """Whether the work is more than prose. True if git cannot tell."""
    if not all(map(is_prose, work.files)):
        return True
    try:
        made = changes.made_by(Git.of(work.git_dir), work.commits)
    except GitFailed:
        return True
    has_merge = {change.commit for change in made} != set(work.commits)
    return has_merge or not all(is_prose(change.path) for change in made)


def is_in(work: Work, tree: Tree) -> bool:
    """Whether a later tree still holds the work, perhaps with fixes. False if git cannot tell."""
    if tree.git_dir != work.git_dir:
        return False
    git = Git.of(work.git_dir)
    try:
        return _has_commits(git, work, tree) and _has_files(git, work, tree)
    except GitFailed:
        return False


def _since(start: Start, tree: Tree, is_foreign: Callable[[str], bool]) -> Work | None:
    git, now = Git.of(tree.git_dir), time.time()
    worktrees = [one for one in reflog.worktrees(tree.git_dir, tree.root) if one.head]
    branches = {**start.branches, **{one.root: one.branch for one in worktrees}}
    foreign = {root for root in branches if root != tree.root and is_foreign(root)}
    foreign_branches = {branches[root] for root in foreign}
    ours = [one for one in worktrees if one.root not in foreign]

    refs = git.refs("refs/heads", "refs/remotes", STASH)
    local = {ref: oid for ref, oid in refs.items() if ref.startswith("refs/heads/")}
    pushed = {oid for ref, oid in refs.items() if ref.startswith("refs/remotes/")}
    logs = reflog.read(git, [*local, *refs.keys() & {STASH}, *(w.log for w in worktrees)], start.at)
    if _moved_unlogged(start, ours, logs):
        return None
    on_heads = [entry for one in ours for entry in logs.get(one.log, ())]
    on_branches = [entry for ref in local.keys() - foreign_branches for entry in logs.get(ref, ())]
    by_others = [e for one in worktrees if one.root in foreign for e in logs.get(one.log, ())]
    written = reflog.written(on_heads) | (reflog.written(on_branches) - reflog.written(by_others))
    heads = {*local.values(), *(one.head for one in ours)}
    made = reflog.surviving(
        git, written - set(start.earlier), on_heads + on_branches, heads, pushed, start.at
    )

    stashes = [
        entry.new
        for entry in logs.get(STASH, ())
        if entry.new not in start.earlier and _stashed_on(entry.message) not in foreign_branches
    ]
    files = {change.path: change for change in _newly_stashed(git, start, stashes, made.commits)}
    holders: list[Tree] = []
    for one in sorted(ours, key=lambda one: one.root == tree.root):  # our own version wins
        if not os.path.exists(f"{one.root}/.git"):
            continue
        if not (its := tree if one.root == tree.root else fingerprint(one.root)):
            return None
        changed = _changed_files(git, start, its)
        files |= {change.path: change for change in changed}
        if changed or one.head in made.holders:
            holders.append(its)

    work = Work(
        git_dir=tree.git_dir,
        tree=holders[0] if len(holders) == 1 else tree,
        folders=tuple(one.root for one in holders),
        commits=made.commits,
        files={path: change.new for path, change in files.items()},
        bases={path: change.old for path, change in files.items()},
        tips=made.tips,
        branches=tuple(ref for ref, oid in local.items() if oid in made.holders),
        replaced=made.replaced,
        at=now,
    )
    return work if work.is_empty else _keep(git, work)


def _moved_unlogged(
    start: Start, ours: list[Worktree], logs: dict[str, list[reflog.Entry]]
) -> bool:
    """With reflogs off, commits that were made look like those that were pulled."""
    was = start.tree
    return any(
        was and w.root == was.root and w.head != was.head and w.log not in logs for w in ours
    )


def _changed_files(git: Git, start: Start, tree: Tree) -> list[Change]:
    changed = changes.between(git, tree.head, tree.id)
    if changed and start.tree and start.tree.root == tree.root:
        with suppress(GitFailed):  # after some weeks, git collects the start's tree
            touched = {change.path for change in changes.between(git, start.tree.id, tree.id)}
            return [change for change in changed if change.path in touched]
    return [change for change in changed if _changed_at(f"{tree.root}/{change.path}") >= start.at]


def _changed_at(path: str) -> float:
    """For a deleted file, when the nearest folder that is left changed."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.lstat(path).st_ctime  # a move or an unpacked archive keeps an old mtime


def _stashed_on(message: str) -> str:
    found = _STASHED_ON.match(message)
    return f"refs/heads/{found[1] if found else ''}"


def _stashed(git: Git, stashes: list[str]) -> list[Change]:
    if not stashes:
        return []
    untracked = git.resolve(f"{stash}^3" for stash in stashes).values()
    tracked = [change for stash in stashes for change in changes.between(git, f"{stash}^", stash)]
    return tracked + changes.made_by(git, untracked)


def _newly_stashed(
    git: Git, start: Start, stashes: list[str], commits: tuple[str, ...]
) -> list[Change]:
    """Stashed changes, but for those that lay there before or were applied and committed."""
    if not (stashed := _stashed(git, stashes)):
        return []
    if start.tree:
        with suppress(GitFailed):
            before = changes.files_in(git, start.tree.id)
            stashed = [change for change in stashed if before.get(change.path, "") != change.new]
    return changes.missing(git, stashed, changes.made_by(git, commits))


def _keep(git: Git, work: Work) -> Work:
    blobs = sorted({*work.files.values(), *work.bases.values()} - {""})
    kinds = git.text("cat-file", "--batch-check=%(objecttype)", stdin=lines(blobs)) if blobs else ""
    entries = [f"040000 tree {work.tree.id}\ttree"] + [
        f"100644 blob {blob}\t{blob}"
        for blob, kind in zip(blobs, kinds.split("\n"), strict=False)
        if kind == "blob"  # not a submodule's commit
    ]
    kept = dict.fromkeys([git.text("mktree", stdin=lines(entries)), work.tree.head, *work.tips])
    ref = f"{_KEPT}/{int(work.at)}-{os.urandom(4).hex()}"
    updates = (f"create {ref}/{number} {oid}" for number, oid in enumerate(kept))
    git.read("update-ref", "--stdin", stdin=lines(updates))
    return work._replace(ref=ref)


def _has_commits(git: Git, work: Work, tree: Tree) -> bool:
    absent = git.commits(work.tips, [tree.head]) if work.tips else set()
    if absent.isdisjoint(work.commits):
        return True
    # They may have been amended, rebased or squashed.
    wanted = changes.net(changes.made_by(git, (oid for oid in work.commits if oid in absent)))
    versions = changes.as_in(git, tree.id, wanted)
    lost = changes.missing(git, wanted, versions)
    if lost and _is_on_its_branch(git, work, tree):
        return _untouched(lost, versions) != wanted
    return not lost


def _is_on_its_branch(git: Git, work: Work, tree: Tree) -> bool:
    """Whether the tree is at the tip of the work's branch, as that was last amended."""
    logs = reflog.read(git, git.resolve(work.branches), work.at) if work.branches else {}
    last = [log[-1] for log in logs.values()]
    return any(e.new == tree.head and e.message.startswith("commit") for e in last)


def _has_files(git: Git, work: Work, tree: Tree) -> bool:
    wanted = uncommitted(work)
    versions = changes.as_in(git, tree.id, wanted)
    lost = changes.missing(git, wanted, versions)
    if not lost or work.folders != (tree.root,):
        return not lost
    # Where the work was done, a fix may rewrite a file or take back some of the changes.
    stashes = reflog.read(git, [STASH], work.at).get(STASH, []) if git.refs(STASH) else []
    if changes.missing(git, lost, _stashed(git, [entry.new for entry in stashes])) != lost:
        return False
    undone = set(_untouched(lost, versions))
    edits = [change for change in wanted if change.old] or ([] if work.commits else wanted)
    return not edits or not undone.issuperset(edits)


def _untouched(wanted: list[Change], versions: list[Change]) -> list[Change]:
    """The changes whose files are as they were before."""
    now = {version.path: version.new for version in versions}
    return [change for change in wanted if now[change.path] == change.old]
