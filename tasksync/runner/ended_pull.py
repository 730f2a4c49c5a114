"""What follows when a run's pull request is no longer open, and its issue still is."""

from typing import Literal, NamedTuple

from tasksync.git.command import FETCH
from tasksync.git.remote import Remote
from tasksync.github import pulls
from tasksync.github.model import Issue, PullRequest
from tasksync.github.pulls import Opened
from tasksync.plan.stacks import issue_of
from tasksync.runner.notes import Notes
from tasksync.runner.pull_request import body
from tasksync.runner.tracker import Tracker, patiently
from tasksync.runner.workspace.store import Store

_DEEPEST = 100  # GitHub's limit for a stack


class Fate(NamedTuple):
    kind: Literal[
        "open",  # It is open after all, or its work is in one that is.
        "landed",  # Its work is on the default branch, and GitHub has not closed the issue.
        "over",  # It landed, and the issue has been left open or reopened for more.
        "stranded",  # Only a person can say what is to be done.
    ]
    words: str = ""
    at: float = 0


def fate_of(
    last: PullRequest, issue: Issue, notes: Notes, tracker: Tracker, store: Store, remote: Remote
) -> Fate:
    own = tracker.pull_of(last.branch)
    if own is None or own.state == "OPEN":
        return Fate("open")
    if own.state == "CLOSED":
        by = f" by {own.closed_by}" if own.closed_by else ""
        return Fate(
            "stranded", f"Pull request #{own.number} was closed unmerged{by}.", own.closed_at
        )
    if not notes.facts or notes.reopened != issue.reopened or issue.number not in last.closes:
        return Fate("over")
    default = tracker.backlog.default_branch
    tip, holder = store.branches(default)[default], own
    for _ in range(_DEEPEST):
        if holder.base == default or remote.git.reaches(tip, holder.merge_commit):
            return Fate("landed", f"the work of pull request #{own.number} is on {default}")
        below = tracker.pull_of(holder.base) if issue_of(holder.base) else None
        if below and below.state == "OPEN":
            _have_it_close(tracker, below.branch, issue.number, own.number)
            return Fate("open", f"its work is in pull request #{below.number}, which will close it")
        if not below or below.state == "CLOSED" or not _carries(below, holder, own, remote):
            break
        holder = below
    words = (
        f"Pull request #{own.number} was merged, but its work ended on the branch {holder.base} "
        f"and has not reached {default}."
    )
    return Fate("stranded", words, own.closed_at)


def _carries(below: Opened, merged: Opened, own: Opened, remote: Remote) -> bool:
    """Whether `merged` went into the branch before that was merged in its turn."""
    if body.carrying(below.body, issue_of(own.branch), own.number) == below.body:
        return True
    remote.run(*FETCH, "--", remote.name, below.head)  # Its branch may have been deleted.
    return remote.git.reaches(below.head, merged.merge_commit)


def _have_it_close(tracker: Tracker, branch: str, number: int, pull: int) -> None:
    """With this line in its body, GitHub and every session know where the issue's work is."""

    def once() -> None:
        carrier = pulls.of_branch(tracker.client, tracker.repo, branch)
        if carrier and (text := body.carrying(carrier.body, number, pull)) != carrier.body:
            pulls.update(tracker.client, carrier, body=text)

    patiently(once)
