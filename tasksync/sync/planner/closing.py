"""Whether a completion still stands, or has lost to a maintainer. Pure."""

from tasksync.github.model import Issue
from tasksync.sync.planner.ties import Tie, says_closed
from tasksync.sync.state.model import Entry

_REPLICA_LAG = 60


def is_stale_read(tie: Tie, issue: Issue, now: float) -> bool:
    """Open with no reopening, moments after this list closed it: a replica is behind."""
    record = tie.record
    just_closed = not record.open and 0 <= now - record.closed_at < _REPLICA_LAG
    return just_closed and issue.open and issue.reopened == record.reopened


def is_reopened(tie: Tie, issue: Issue) -> bool:
    """Whether the issue was reopened since the list last heard, even if it never saw it closed."""
    if not issue.open:
        return False
    if completion := tie.account().completion:
        return not tie.record.open or completion.reopened != issue.reopened
    return not tie.record.open or says_closed(tie) or tie.record.reopened != issue.reopened


def is_abandoned(completion: Entry, issue: Issue) -> bool:
    """Whether the pull request that the issue was left to is closed unmerged."""
    gone = not issue.open_pulls and completion.pull not in issue.merged_pulls
    return issue.open and bool(completion.pull) and gone


def stands(completion: Entry, issue: Issue) -> bool:
    same = completion.reopened == issue.reopened
    return issue.open and same and not is_abandoned(completion, issue)
