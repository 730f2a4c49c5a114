"""Has a task's work landed, is it pushed, and does a pull request carry it?"""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from tasksync.git.command import FETCH, Git, GitFailed, fetch_branch, tracking
from tasksync.git.model import Work
from tasksync.lists.model import Proof
from tasksync.proof.search import THROWN_AWAY, Search
from tasksync.proof.verdict import Verdict, no, unknown, yes
from tasksync.proof.work import made_by, unknown_if_git_fails

NOTHING_TO_LAND = yes("the task changed nothing")

_OID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@unknown_if_git_fails
def has_landed(work: Work, remote: str, branch: str, merged_heads: Iterable[str] = ()) -> Verdict:
    """By the remote's branch as last fetched, and the heads of pull requests merged into it."""
    if work.is_empty:
        return NOTHING_TO_LAND
    git, name, target = Git.of(work.git_dir), f"{remote}/{branch}", tracking(remote, branch)
    homes = git.resolve([target, *filter(_OID.fullmatch, merged_heads)])
    if target not in homes:
        return no(f"{name} has not been fetched")
    return Search(work, list(homes.values())).verdict(name)


@unknown_if_git_fails
def is_pushed(work: Work, remote: str = "origin", branch: str = "HEAD") -> Verdict:
    """Whether all of the work is on some branch of a remote."""
    if work.is_empty:
        return NOTHING_TO_LAND
    git, default = Git.of(work.git_dir), tracking(remote, branch)
    tips = git.refs("refs/remotes")
    if not tips:
        return no("nothing is pushed")
    # A branch that never had what the work takes back seems to have that work, so both the default
    # branch and one that the work builds on are asked first in turn.
    bases = git.resolve([f"{work.commits[0]}^" if work.commits else work.tree.head]).values()
    beneath = git.refs(*(f"--contains={base}" for base in bases), "refs/remotes")
    firsts = {default if default in refs else min(refs) for refs in (tips, beneath) if refs}
    searches = (Search(work, [tips[ref], *tips.values()]) for ref in sorted(firsts))
    return min((search.verdict("any remote") for search in searches), key=lambda v: v.is_yes)


def of_completion(proof: Proof, of_work: Callable[[Work], Verdict]) -> Verdict:
    """Each stretch must have landed, and one that was thrown away leaves the answer to the rest."""
    if verdicts := [of_work(work) for work in proof.works if not work.is_empty]:
        return min(verdicts, key=lambda verdict: (verdict == THROWN_AWAY, verdict.is_yes))
    # Empty work is no proof: the edits may have been made before the task was started.
    verdict = of_work(proof.nearby) if proof.nearby else NOTHING_TO_LAND
    if verdict.is_yes or verdict == THROWN_AWAY:
        return NOTHING_TO_LAND
    return verdict._replace(because=f"the task changed nothing, but in this list {verdict.because}")


@unknown_if_git_fails
def is_carried_by(work: Work, head_oid: str, its_branch: str, remote: str, branch: str) -> Verdict:
    """Whether a pull request has some of the work that `branch` lacks.

    If its head was never fetched, its branch as known here stands in.
    """
    git, target = Git.of(work.git_dir), tracking(remote, branch)
    names = list(filter(_OID.fullmatch, [head_oid]))
    if its_branch != branch:  # a fork's `main` is not ours
        names += [tracking(remote, its_branch), f"refs/heads/{its_branch}"]
    known = git.resolve([target, *names])
    if not (head := next((known[name] for name in names if name in known), "")):
        return unknown("its head has not been fetched")
    search = Search(work, [known.get(target, work.tree.head)])
    commits = search.absent_commits() if target in known else work.commits
    if set(commits) - git.commits(commits, [head]):
        return yes("it has a commit of the work")
    paths = {change.path for change in (*made_by(git, tuple(commits)), *work.uncommitted)}
    missing = [c for c in search.changes(commits) if c.path in paths and not search.has(c)]
    forms = [*missing, *(form for form in search.later_forms(missing) if not search.has(form))]
    versions = search.since_fork(head) if forms else []
    if any(search.is_in(form, version) for form in forms for version in versions):
        return yes("it has a change of the work")
    return no("it has nothing of the work that is still to land")


def branches_near(work: Work) -> set[str]:
    """The branches that may carry the work: all local ones, and remote ones that have a commit."""
    git, names = Git.of(work.git_dir), set()
    with suppress(GitFailed):
        names = {ref.removeprefix("refs/heads/") for ref in git.refs("refs/heads")}
        for oid in work.commits[:1]:
            names.update(
                ref.split("/", 3)[-1] for ref in git.refs("--contains", oid, "refs/remotes")
            )
    return names


@unknown_if_git_fails
def is_checkout_on(folder: str, remote: str, branch: str) -> Verdict:
    """For a completion that knows no work: the checkout must be clean, and on the branch."""
    git, name = Git(folder), f"{remote}/{branch}"
    if git.read("status", "--porcelain", "--untracked-files=no"):
        return no("tracked files are modified")
    if not git.reaches(tracking(remote, branch), "HEAD"):
        return no(f"HEAD is not on {name} as last fetched")
    return yes(f"the checkout is clean, and on {name}")


def fetch(work: Work, remote: str, branch: str, seconds: float, heads: Iterable[str] = ()) -> None:
    """Try to bring the remote's branch up to date, and then to get the pull requests' `heads`."""
    git, deadline = Git.of(work.git_dir, seconds), time.monotonic() + seconds
    with suppress(GitFailed):
        fetch_branch(git, remote, branch)
        wanted = set(filter(_OID.fullmatch, heads))
        lacking = sorted(wanted - git.resolve(wanted).keys())
        if lacking and (left := deadline - time.monotonic()) > 0:
            git._replace(seconds=left).read(*FETCH, "--", remote, *lacking)
