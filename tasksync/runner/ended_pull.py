"""What follows when a run's pull request is no longer open, and its issue still is."""

from tasksync.git.command import FETCH
from tasksync.git.remote import Remote
from tasksync.git.run_branches import issue_of
from tasksync.github import pulls
from tasksync.github.pulls import Opened
from tasksync.runner.endings import Ending
from tasksync.runner.issue import JobIssue, patiently
from tasksync.runner.pull_request import body
from tasksync.runner.settle import close

_DEEPEST = 100  # GitHub's limit for a stack


def follow_up(issue: JobIssue, remote: Remote) -> tuple[Ending | None, Opened | None]:
    """An ending if no attempt is to follow, or else a pull request whose work needs a new one."""
    lease, known = issue.lease, issue.item.issue
    if (last := issue.backlog.prs.get(lease.pull)) is None:
        return None, None
    if (own := issue.pull_of(last.branch)) is None or own.state == "OPEN":
        return Ending("skipped"), None
    if own.lost_its_base and own.branch in issue.tips and lease.facts:
        return None, own  # GitHub has closed it by itself, which is nobody's decision.
    if own.state == "CLOSED":
        by = f" by {own.closed_by}" if own.closed_by else ""
        return _stranded(f"Pull request #{own.number} was closed unmerged{by}."), None
    if not lease.facts or lease.reopened != known.reopened or known.number not in last.closes:
        issue.held.save(pull=0)  # It landed, and the issue was left open or reopened for more.
        return None, None
    return _after_merge(issue, own, remote), None


def _after_merge(issue: JobIssue, own: Opened, remote: Remote) -> Ending:
    """Follow the work down through the branches that it was merged into."""
    base, holder = issue.view.base, own
    for _ in range(_DEEPEST):
        if holder.base == base or remote.git.reaches(issue.tips[base], holder.merge_commit):
            why = f"the work of pull request #{own.number} is on {base}"
            return close(issue, why, issue.entry("completed", reason="completed"))
        below = issue.pull_of(holder.base) if issue_of(holder.base) else None
        if below and below.state == "OPEN":
            _have_it_close(issue, below.branch, issue.number, own.number)
            words = f"its work is in pull request #{below.number}, which will close it"
            return Ending("skipped", words)
        if not below or below.state == "CLOSED" or not _carries(below, holder, own, remote):
            break
        holder = below
    return _stranded(
        f"Pull request #{own.number} was merged, but its work ended on the branch {holder.base} "
        f"and has not reached {base}."
    )


def _stranded(words: str) -> Ending:
    return Ending("rejected", f"{words} Say what should be done instead, or close this issue.")


def _carries(below: Opened, merged: Opened, own: Opened, remote: Remote) -> bool:
    """Whether `merged` went into the branch before that was merged in its turn."""
    if body.carrying(below.body, issue_of(own.branch), own.number) == below.body:
        return True
    remote.run(*FETCH, "--", remote.name, below.head)  # Its branch may have been deleted.
    return remote.git.reaches(below.head, merged.merge_commit)


def _have_it_close(issue: JobIssue, branch: str, number: int, pull: int) -> None:
    """With this line in its body, GitHub and every session know where the issue's work is."""

    def once() -> None:
        carrier = pulls.of_branch(issue.client, issue.repo, branch)
        if carrier and (text := body.carrying(carrier.body, number, pull)) != carrier.body:
            pulls.update(issue.client, carrier, body=text)

    patiently(once)
