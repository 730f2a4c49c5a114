"""Where a task's work has got to. Only the git directory is asked, never a checkout."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress

from tasksync.git import changes
from tasksync.git.changes import Change
from tasksync.git.command import FETCH, Git, GitFailed, fetch_branch, tracking
from tasksync.git.model import Work
from tasksync.git.work import uncommitted

UNKNOWN = "git cannot tell whether the work has landed"
_OID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def fetch(work: Work, remote: str, branch: str, seconds: float, heads: Iterable[str] = ()) -> bool:
    """Bring the remote's branch up to date. Also try for the pull requests' `heads`."""
    deadline = time.monotonic() + seconds
    git = Git.of(work.git_dir, seconds)
    try:
        fetch_branch(git, remote, branch)
    except GitFailed:
        return False
    if wanted := set(filter(_OID.fullmatch, heads)):
        with suppress(GitFailed):
            unknown = sorted(wanted - git.resolve(wanted).keys())
            if unknown and (left := deadline - time.monotonic()) > 0:
                git._replace(seconds=left).read(*FETCH, "--", remote, *unknown)
    return True


def why_not_landed(work: Work, remote: str, branch: str, merged_heads: Iterable[str] = ()) -> str:
    """What keeps the work off the remote's branch as last fetched, or "" if nothing does.

    `merged_heads` are the heads of pull requests that were merged into that branch.
    """
    if work.is_empty:
        return ""
    git, name, target = Git.of(work.git_dir), f"{remote}/{branch}", tracking(remote, branch)
    try:
        merged = git.resolve([target, *filter(_OID.fullmatch, merged_heads)])
        if not (main := merged.pop(target, "")):
            return f"{name} has not been fetched"
        if commits := _unlanded_commits(git, work, main, list(merged.values())):
            which = (
                f"commit {commits[0][:7]} is"
                if len(commits) == 1
                else f"{len(commits)} commits are"
            )
            return f"{which} not on {name}"
        if files := _files_missing(git, work, [main, *merged.values()], main):
            more = f" and {len(files) - 1} more" if len(files) > 1 else ""
            return f"the change to {files[0].path!r}{more} is not on {name}"
    except GitFailed:
        return UNKNOWN
    return ""


def is_pushed(work: Work) -> bool:
    """Whether all of the work is on some branch of a remote. False if git cannot tell."""
    if work.is_empty:
        return True
    git = Git.of(work.git_dir)
    try:
        tips = list(git.refs("refs/remotes").values())
        return not _absent(git, work, tips) and not _files_missing(git, work, tips)
    except GitFailed:
        return False


def is_carried_by(
    work: Work, head_oid: str, branch_name: str, remote: str, default_branch: str
) -> bool:
    """Whether a pull request carries some of the work that has not landed yet.

    If its head was never fetched, its branch as known here stands in. False if git cannot tell.
    """
    if work.is_empty:
        return False
    git, target = Git.of(work.git_dir), tracking(remote, default_branch)
    names = list(filter(_OID.fullmatch, [head_oid]))
    if branch_name != default_branch:  # a fork's `main` is not ours
        names += [tracking(remote, branch_name), f"refs/heads/{branch_name}"]
    try:
        known = git.resolve([target, *names])
        if not (head := next((known[name] for name in names if name in known), "")):
            return False
        main = known.get(target)
        if not main:
            return len(_absent(git, work, [head])) < len(work.commits)
        commits = _unlanded_commits(git, work, main, [])
        if commits and not git.commits([head], [main]).isdisjoint(commits):
            return True
        files = _files_missing(git, work, [main], main)
        if not commits and not files:
            return False
        versions = changes.history(git, [head], [main, work.tree.head])
        if changes.missing(git, files, versions) != files:
            return True
        amended = changes.net(changes.made_by(git, commits))
        return bool(amended) and 2 * len(changes.missing(git, amended, versions)) <= len(amended)
    except GitFailed:
        return False


def _absent(git: Git, work: Work, tips: list[str]) -> list[str]:
    """The work's commits that none of `tips` reaches."""
    beyond = git.commits(work.commits, tips) if work.commits else set()
    return [oid for oid in work.commits if oid in beyond]


def _files_missing(git: Git, work: Work, tips: list[str], main: str = "") -> list[Change]:
    """The uncommitted changes that no later commit under `tips` has."""
    wanted = uncommitted(work)
    if wanted and main:
        wanted = changes.missing(git, wanted, changes.as_in(git, main, wanted))
    if wanted:
        wanted = changes.missing(git, wanted, changes.history(git, tips, [work.tree.head]))
    return wanted


def _unlanded_commits(git: Git, work: Work, main: str, merged: list[str]) -> list[str]:
    left = _absent(git, work, [main, *merged])
    for tip in work.tips or work.commits:
        if tip in left:
            under = git.commits([tip], [main]).intersection(left)
            if _is_copied(git, under, tip, main):
                left = [oid for oid in left if oid not in under]
    if not left:
        return []
    # The branch may have gone on, or been amended, before it was merged.
    for head in dict.fromkeys([*merged, *git.resolve(work.branches).values()]):
        if head in work.commits or head in work.replaced or not _follows(git, work, left, head):
            continue
        own = git.commits([head], [main])
        if head in merged or not own or _is_copied(git, own, head, main):
            return []
    return left


def _follows(git: Git, work: Work, commits: list[str], head: str) -> bool:
    """Whether `head` builds on the commits, or on a later form of them."""
    if git.commits(commits, [head]).isdisjoint(commits):
        return True
    versions = changes.history(git, [head], commits)
    if any(version.commit in work.replaced for version in versions):
        return False  # an earlier form of them
    made = changes.made_by(git, commits)
    # The last change is asked for by itself, or a head with only the first commits would pass.
    last = [change for change in made if change.commit == made[-1].commit]
    return bool(made) and not changes.missing(git, changes.net(made) + last, versions)


def _is_copied(git: Git, commits: set[str], tip: str, main: str) -> bool:
    """Whether `commits`, which lead up to `tip`, reached `main` by a squash or a rebase."""
    base = git.run("merge-base", main, tip).out.decode().strip()
    if not base or base == main:
        return bool(base) and not changes.between(git, base, tip)
    versions = changes.history(git, [main], [tip])
    if not changes.missing(git, changes.between(git, base, tip), versions, exactly=True):
        return True
    # Picked one by one, perhaps without older commits of the same branch.
    marks = [row.split() for row in git.text("cherry", main, tip).split("\n") if row]
    if {mark for mark, oid in marks if oid in commits} == {"-"}:
        return True
    # A merge sees through files that were renamed meanwhile. It needs git 2.38.
    merge = git.run("merge-tree", "--write-tree", main, tip)
    return merge.code == 0 and not changes.between(git, main, merge.out.decode().strip())


def branches_near(work: Work) -> set[str]:
    """The branches that may carry the work: all local ones, and remote ones that have a commit."""
    git = Git.of(work.git_dir)
    try:
        names = {ref.removeprefix("refs/heads/") for ref in git.refs("refs/heads")}
        if work.commits:
            having = ("for-each-ref", "--format=%(refname:lstrip=3)", "--contains", work.commits[0])
            names.update(git.text(*having, "refs/remotes").split("\n"))
    except GitFailed:
        return set()
    return names
