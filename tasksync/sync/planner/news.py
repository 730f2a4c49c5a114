"""One line for each change that the list did not make itself. Pure."""

from collections.abc import Iterator

from tasksync.github.model import Issue
from tasksync.sync.state.model import Line, Record
from tasksync.text.incoming import quoted
from tasksync.text.wording import counted

_CLOSED_AS = {"not_planned": " as not planned", "duplicate": " as a duplicate"}


def taken_by(issue: Issue, viewer: str, labelled_here: bool) -> tuple[str, ...]:
    """Those who have the issue, other than this list."""
    people = [person for person in issue.assignees if person != viewer]
    if issue.in_progress and not labelled_here:
        people.append("another session" if issue.progress_by in ("", viewer) else issue.progress_by)
    return tuple(sorted(set(people)))


def about(issue: Issue, topic: str, words: str, tail: str = "") -> Line:
    return Line(topic, f"#{issue.number} {words}: {quoted(issue.title)}{tail}", issue.number)


def arrival(issue: Issue, task_id: str) -> Iterator[Line]:
    yield about(issue, "opened", "opened", f" (caution: {issue.suspect})" if issue.suspect else "")
    if task_id != str(issue.number):
        words = f"#{issue.number} is task {task_id}, because another task has the id {issue.number}"
        yield Line("moved", words, issue.number)


def changes(before: Record, after: Record, issue: Issue) -> Iterator[Line]:
    """The differences between two records. Reopenings are the planner's to tell."""
    if before.open and not after.open and not after.closed_at:
        yield about(issue, "closed", "closed" + _CLOSED_AS.get(issue.state_reason, ""))
    if not after.open:
        return
    if after.suspect and after.suspect != before.suspect:
        yield about(issue, "suspect", f"was {issue.suspect}")
    elif before.title != after.title:
        yield about(issue, "retitled", "retitled")
    elif before.body_sha != after.body_sha and after.status == "in_progress":
        yield about(issue, "edited", "edited", f" (read it again: TaskGet {after.task})")
    if before.labels != after.labels:
        added = [f"+{quoted(name)}" for name in after.labels if name not in before.labels]
        removed = [f"-{quoted(name)}" for name in before.labels if name not in after.labels]
        yield about(issue, "relabelled", f"relabelled {' '.join((added + removed)[:5])}")
    if before.blocked and not after.blocked and after.status != "completed":
        yield about(issue, "unblocked", "unblocked")
    if newcomers := [person for person in after.taken_by if person not in before.taken_by]:
        yield about(issue, "taken", f"taken by {', '.join(newcomers)}")
    if after.comments > before.comments and after.status == "in_progress":
        count = counted(after.comments - before.comments, "new comment")
        yield about(issue, "commented", f"has {count}", f" (`tasksync show {issue.number}`)")


def comments_hint(number: int, comments: int) -> str:
    return (
        f"#{number} has {counted(comments, 'comment')}, which may change its scope. "
        f"Read first: `tasksync show {number}`."
    )
