"""What an issue looks like as a task, and who owns which field. Pure."""

from hashlib import sha256

from tasksync import paths
from tasksync.claude.task import NOT_FREE, TEAM_LEAD, Status, Task, prefix
from tasksync.github.model import Backlog, Issue
from tasksync.lists.model import ListBinding, Record
from tasksync.lists.tracked import Tracked
from tasksync.settings import Settings
from tasksync.text import attachments, incoming

STAND_INS = "unseen_blockers"  # the ids in `blockedBy` that stand for issues with no task here
METADATA_KEYS = (
    "github_issue",
    "github_repo",
    "body_sha",
    "pushed_state",
    "state_reason",
    "parent",
)

_WITHHELD = "The text is withheld until a maintainer reads it and applies the label again."


def vetted(backlog: Backlog, settings: Settings) -> Backlog:
    """The backlog as this user may see it. The cache is shared, so it keeps all the text."""
    seal = sha256(_WITHHELD.encode()).hexdigest()
    withheld = {
        number: issue._replace(title="(text withheld)", body=_WITHHELD, body_sha=seal)
        for number, issue in backlog.issues.items()
        if is_withheld(issue, settings)
    }
    return backlog._replace(issues={**backlog.issues, **withheld}) if withheld else backlog


def is_withheld(issue: Issue, settings: Settings) -> bool:
    return settings.trust == "strict" and bool(issue.suspect)


def passes_filters(issue: Issue, settings: Settings, viewer: str) -> bool:
    assignee = settings.assignee.lower()
    assignee = viewer.lower() if assignee == "@me" else assignee.removeprefix("@")
    assigned = not settings.assignee or assignee in map(str.lower, issue.assignees)
    return assigned and settings.milestone.lower() in ("", issue.milestone.lower())


def filters(settings: Settings) -> list[str]:
    named = {"assignee": settings.assignee, "milestone": settings.milestone}
    return [f"{name} {incoming.quoted(value)}" for name, value in named.items() if value]


def why_none_can_come(backlog: Backlog, settings: Settings) -> dict[str, str]:
    """What would keep a list empty in silence, by the code of its finding."""
    if not backlog.has_issues:
        words = "has issues turned off. Turn them on in its settings, or set `repo` to another."
        return {"issues-off": f"{backlog.name} {words}"}
    if not settings.milestone or backlog.milestones is None:
        return {}
    known = (*backlog.milestones, *(issue.milestone for issue in backlog.issues.values()))
    if settings.milestone.lower() in map(str.lower, known):
        return {}
    words = f"has no open milestone {incoming.quoted(settings.milestone)}. Correct `milestone`."
    return {"no-milestone": f"{backlog.name} {words}"}


def subject_of(number: int, title: str) -> str:
    return f"{prefix(number)} {title}"


def description_of(issue: Issue) -> str:
    has_pictures = any(map(attachments.guid_of, attachments.addresses(issue.body)))
    hint = f"it has some; `tasksync show {issue.number}` names their files"
    return incoming.fence(
        issue.body,
        source=issue.url,
        author=issue.author,
        seal=issue.body_sha,
        warning=issue.suspect,
        pictures=hint if has_pictures else "",
    )


def look_of(issue: Issue) -> str:
    """A digest that changes when a task that the model deleted should come back."""
    return paths.digest(repr((issue.title, issue.body_sha, issue.open, issue.reopened)))


def caught_up(tracked: Tracked, issue: Issue) -> Tracked:
    """Repair a record that is behind its task, as it is after a kill between the two writes."""
    record, task = tracked.record, tracked.task
    if task and task.metadata.get("body_sha") == issue.body_sha != record.body_sha:
        record = record._replace(body_sha=issue.body_sha, description=description_of(issue))
    if not record.known:
        # With no baseline, an old reopening must not reset work in progress. A completion
        # keeps the empty baseline and loses to any reopening: the safe side of not knowing.
        completed = task is not None and task.status == "completed"
        record = record._replace(
            reopened="" if completed else issue.reopened, comments=issue.comments
        )
    return tracked if record is tracked.record else tracked._replace(record=record)


def new_task(task_id: str, issue: Issue, binding: ListBinding) -> Task:
    # Idle teammates claim whatever is pending and unowned.
    owner = TEAM_LEAD if binding.team else ""
    return Task(task_id, subject_of(issue.number, issue.title), description_of(issue), owner=owner)


def refreshed(task: Task, record: Record, issue: Issue) -> tuple[Task, str]:
    """The task with GitHub's text where that changed, and the local text that this displaces."""
    displaced = []
    if record.title != issue.title and task.subject != subject_of(issue.number, issue.title):
        if record.known and task.subject != subject_of(issue.number, record.title):
            displaced.append(task.subject)
        task = task._replace(subject=subject_of(issue.number, issue.title))
    if task.metadata.get("body_sha", record.body_sha) != issue.body_sha:
        if record.touched or task.description != record.description:
            displaced.append(task.description)
        task = task._replace(description=description_of(issue))
    return task, "\n\n".join(displaced)


def stamped(task: Task, issue: Issue, binding: ListBinding, status: Status, labelled: bool) -> Task:
    """The task with tasksync's metadata. Other keys are the list's own."""
    was_pushed = labelled or task.metadata.get("pushed_state") == "in_progress"
    pushed = "in_progress" if status != "pending" and was_pushed else "open"
    ours: dict[str, object] = {
        "github_issue": issue.number,
        "github_repo": binding.repo.name,
        "body_sha": issue.body_sha,
        "pushed_state": pushed if issue.open else "closed",
    }
    if issue.state_reason and not issue.open:
        ours["state_reason"] = issue.state_reason
    elif issue.open and "state_reason" in task.metadata:  # the model's request: see `outcome_of`
        ours["state_reason"] = task.metadata["state_reason"]
    if issue.parent and not issue.parent.elsewhere:
        ours["parent"] = issue.parent.number
    theirs = {key: value for key, value in task.metadata.items() if key not in METADATA_KEYS}
    return task._replace(metadata=theirs | ours)


def without_outcome(task: Task) -> Task:
    """A reason for closing must not outlive the completion that it was given for."""
    kept = {k: v for k, v in task.metadata.items() if k not in ("state_reason", "duplicate_of")}
    return task._replace(metadata=kept)


def is_untouched(tracked: Tracked, mains: frozenset[str]) -> bool:
    """Whether the task holds nothing of the list's own, so that removing it loses nothing."""
    task, record = tracked.task, tracked.record
    if task is None:
        return False
    ours = stand_ins(task)
    return (
        not (record.touched or tracked.steps or task.rest)
        and all(entry.kind == "deleted" for entry in tracked.entries)
        and (task.status, task.description) == ("pending", record.description)
        and task.subject == subject_of(tracked.number, record.title)
        and has_no_owner_of_its_own(task)
        and set(task.metadata) <= {*METADATA_KEYS, STAND_INS}
        and all(id in mains or id in ours for id in task.blocks + task.blocked_by)
    )


def has_no_owner_of_its_own(task: Task) -> bool:
    return task.owner in ("", TEAM_LEAD) or task.owner.startswith(NOT_FREE)


def marked(task: Task, why: str, binding: ListBinding) -> Task:
    """The model picks from TaskList, where only an owner can say why a task is not free."""
    if why and has_no_owner_of_its_own(task):
        return task._replace(owner=NOT_FREE + why)
    if not why and task.owner.startswith(NOT_FREE):
        return task._replace(owner=TEAM_LEAD if binding.team else "")
    return task


def stand_ins(task: Task) -> list[str]:
    found = task.metadata.get(STAND_INS)
    return found if isinstance(found, list) else []
