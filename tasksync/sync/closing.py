"""Whether a completion closes its issue, waits, or loses to a maintainer. Pure."""

from tasksync.github.model import Issue
from tasksync.sync.situation import Hold, Situation
from tasksync.sync.state import Entry
from tasksync.sync.ties import Tie, says_closed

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


def no_rights(s: Situation, cause: str = "") -> str:
    backlog = s.sight.backlog
    cause = cause or ("it is archived" if backlog.archived else "your access is read-only")
    return (
        f"tasksync may not write to {backlog.name} ({cause}). It goes on pull-only and keeps "
        "completions; with triage rights and a token that has them, run `tasksync push`"
    )


def hold_on(completion: Entry, issue: Issue, s: Situation) -> Hold | None:
    """What keeps this completion from closing its issue, `max_closes` aside."""
    settings = s.home.settings
    if not settings.push:
        return Hold("push", "`push` is off")
    if settings.close == "never":
        return Hold("never", '`close` is "never"')
    if s.sight.backlog.read_only:
        return Hold("rights", no_rights(s))
    if refusal := s.sight.refusals.get(("close", issue.number)):
        return Hold("refused", no_rights(s, refusal))
    if settings.close != "always" and issue.open_pulls:
        return Hold("pull", f"the pull request {issue.open_pulls[0]} will close it")
    if settings.close == "landed" and (why := s.unlanded.get(completion.folder, "it is unchecked")):
        return Hold("landed", f"the work has not landed ({why}). It closes once it has")
    if completion.held == "refused" and not s.intent.retry:
        return Hold("refused", no_rights(s, "GitHub refused"))
    return None


def too_many(closes: int, s: Situation) -> Hold | None:
    limit = s.home.settings.max_closes
    if closes <= limit or s.intent.force:
        return None
    return Hold(
        "max_closes",
        f"{closes} closes at once is over max_closes ({limit}), so none is made. Look at "
        "`tasksync push --dry-run`, then run `tasksync push --force`",
    )
