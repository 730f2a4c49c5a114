"""What did a task make? The versions of files that are new since it began, in any worktree."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import ParamSpec

from tasksync.git import diff, places
from tasksync.git.command import Git, GitFailed, lines
from tasksync.git.model import FileChange, Start, Tree, Work, is_prose
from tasksync.git.places import LOCAL, REMOTE, Places, branch_of, run_of
from tasksync.git.tree import changes, fingerprint, states_in, store
from tasksync.proof.verdict import Verdict, no, unknown, yes
from tasksync.proof.versions import NewCommits, trees, uncommitted
from tasksync.text.wording import counted, some

_KEPT = "refs/tasksync/work"

P = ParamSpec("P")


def unknown_if_git_fails(question: Callable[P, Verdict]) -> Callable[P, Verdict]:
    @wraps(question)
    def answer(*args: P.args, **kwargs: P.kwargs) -> Verdict:
        try:
            return question(*args, **kwargs)
        except GitFailed as error:
            return unknown(str(error))

    return answer


def begin(folder: str) -> Start:
    """Note what is there. If git cannot tell, all that the base branch lacks will be work."""
    at = time.time()
    with suppress(GitFailed):
        if tree := fingerprint(folder):
            found = places.read(tree.git_dir, tree.root)
            lying = tuple(version for its in trees(found, tree) for version in uncommitted(its))
            # An older edit is stored, so that what the task adds to it can be told from it.
            own = (one for one in lying if one.place.endswith(tree.root))
            store(tree.root, [one.path for one in own if one.earlier[0].startswith("100")])
            branches = {worktree.root: worktree.branch for worktree in found.worktrees}
            return Start(at, tree, " ".join(found.named()), lying, branches)
    return Start(at)


def since(
    start: Start, folder: str, is_foreign: Callable[[str], bool], base: str = "", issue: int = 0
) -> Work | None:
    """The work since `start`, or None outside a repository. Raises GitFailed if git cannot tell.

    `is_foreign` is asked about the root of each worktree but the one that `folder` is in.
    """
    tree = fingerprint(folder)
    if start.tree and (not tree or tree.git_dir != start.tree.git_dir):
        if os.path.isdir(start.tree.root) or not tree or not _is_moved(start.tree, tree):
            tree = fingerprint(start.tree.root)  # the session has left the repository
        if not tree:
            raise GitFailed(f"{start.tree.root} is no longer a checkout with a commit.")
    if not tree and not os.path.isdir(folder):
        raise GitFailed(f"{folder} is gone.")
    return _since(start, tree, is_foreign, base, issue) if tree else None


def store_files(work: Work) -> None:
    """Store what git may have to merge later, and no untracked file that the task did not make."""
    untracked = work.start.lying if work.start.tree else work.versions
    not_made = {version.path for version in untracked if not version.earlier[0]}
    for root in work.folders:
        store(root, set(work.uncommitted) - not_made)


def keep(work: Work) -> Work:
    """Keep git from collecting the work, until `forget`."""
    if work.is_empty:
        return work
    git = Git.of(work.git_dir)
    states = {state for version in work.versions for state in (version.state, *version.earlier)}
    blobs = sorted(state.split()[1] for state in states if state)
    kinds = git.text("cat-file", "--batch-check=%(objecttype)", stdin=lines(blobs)).split("\n")
    stored = {blob for blob, kind in zip(blobs, kinds, strict=False) if kind == "blob"}
    files = git.text("mktree", stdin=lines(f"100644 blob {blob}\t{blob}" for blob in stored))
    tips = git.text("merge-base", "--independent", *work.commits[-500:]) if work.commits else ""
    ref = f"{_KEPT}/{int(work.at)}-{os.urandom(4).hex()}"
    updates = (f"create {ref}/{number} {oid}" for number, oid in enumerate([files, *tips.split()]))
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
    paths = [repr(path) for path in work.uncommitted]
    parts = [f"{counted(len(work.commits), 'commit')} ({commits})"] if commits else []
    parts += [f"{counted(len(paths), 'uncommitted file')} ({some(paths)})"] if paths else []
    return " and ".join(parts) or "nothing"


def is_only_prose(work: Work) -> Verdict:
    code = [version.path for version in work.versions if not is_prose(version.path)]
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
    now = states_in(git, tree.id)
    same = {v.path for v in work.versions if now.get(v.path, "") == v.state}
    if not (differing := {version.path for version in work.versions} - same):
        return yes("it has every file of the work")
    # Only where the work was done can a fix rewrite a file, or take back some of the changes.
    found = places.read(work.git_dir, tree.root)
    branch = next((one.branch for one in found.worktrees if one.root == tree.root), "")
    has_commits = branch in work.branches or not git.commits(work.commits, [tree.head])
    if not has_commits or (differing & set(work.uncommitted) and tree.root not in work.folders):
        return no("it is another branch or worktree")
    stashes = {stash.commit for stash in found.stashes} - set(work.start.tips.split())
    stashed = diff.in_log(git, stashes, "--no-walk", "--diff-merges=first-parent")
    if any(change.path in differing for change in stashed):
        return no("some of the work is stashed")
    edits = [version for version in work.versions if version.earlier[0]] or work.versions
    if all(now.get(version.path, "") == version.earlier[0] for version in edits):
        return no("the work is undone there")
    return yes("it has the work, with a fix")


def code_in(found: Iterable[FileChange]) -> list[str]:
    return [change.path for change in found if not is_prose(change.path)]


def _since(
    start: Start, tree: Tree, is_foreign: Callable[[str], bool], base: str, issue: int
) -> Work:
    git, now = Git.of(tree.git_dir), time.time()
    everywhere = places.read(tree.git_dir, tree.root)
    ours, theirs = _apart(
        everywhere, start, issue, lambda root: root != tree.root and is_foreign(root)
    )
    names = ("HEAD", base) if base else ("HEAD", "main", "master")
    bases = [
        c for ref, c in ours.refs.items() if ref.startswith(REMOTE) and branch_of(ref) in names
    ]
    if not start.tree:
        start = start._replace(tips=" ".join(bases))
    user = git.user()[1].lower()
    new = NewCommits(git, start, ours, user, known=[tree.head], bases=bases, theirs=theirs)
    versions = [*new.versions(), *new.taken_out(ours.under(LOCAL))]
    stashes = {stash.name for stash in ours.stashes}
    paths = [version.path for version in versions if version.place in stashes]
    holders = []
    for its in trees(ours, tree):
        lying = uncommitted(its, start.lying)
        versions += lying
        paths += (version.path for version in lying)
        holders += [its] if lying or new.holds_work(its.head) else []
    return Work(
        git_dir=tree.git_dir,
        tree=holders[0] if len(holders) == 1 else tree,
        start=start,
        versions=tuple({version[:3]: version for version in reversed(versions)}.values())[::-1],
        user=user,
        folders=tuple(holder.root for holder in holders),
        commits=new.commits,
        branches=tuple(ref for ref, commit in ours.refs.items() if new.holds_work(commit)),
        uncommitted=tuple(dict.fromkeys(paths)),
        at=now,
    )


def _apart(
    found: Places, start: Start, issue: int, is_foreign: Callable[[str], bool]
) -> tuple[Places, list[str]]:
    """The places less other sessions' worktrees, branches and stashes, and the tips of those."""
    checked_out = [*start.branches.items(), *((one.root, one.branch) for one in found.worktrees)]
    roots = set(filter(is_foreign, {root for root, _ in checked_out}))
    branches = {branch for root, branch in checked_out if root in roots and branch}
    # A run on this machine keeps its unfinished work on local branches.
    branches |= {
        ref for ref in found.refs if ref.startswith(LOCAL) and run_of(ref) not in (0, issue)
    }
    ours = Places(
        {ref: commit for ref, commit in found.refs.items() if ref not in branches},
        tuple(worktree for worktree in found.worktrees if worktree.root not in roots),
        tuple(stash for stash in found.stashes if stash.branch not in branches),
    )
    tips = [worktree.head for worktree in found.worktrees if worktree.root in roots]
    return ours, [*tips, *(found.refs[ref] for ref in branches if ref in found.refs)]


def _is_moved(before: Tree, now: Tree) -> bool:
    return bool(Git.of(now.git_dir).resolve([before.head]))
