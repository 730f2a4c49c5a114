"""The change for one issue: its task, its record, its push and its news. Pure."""

from collections.abc import Iterator

from tasksync.claude.store import Write
from tasksync.claude.task import Task
from tasksync.sync.planner import edges, fields, holds, news
from tasksync.sync.planner.case import Case
from tasksync.sync.planner.push import Pushed, Work, push
from tasksync.sync.planner.situation import Change, Hold, Situation
from tasksync.sync.planner.ties import Tie, observe, standing
from tasksync.sync.state.model import Line, Record


def mirror(
    case: Case,
    new_id: str | None,
    hold: Hold | None,
    blocked: bool,
    mains: frozenset[str],
    s: Situation,
) -> Change:
    tie, issue, status = case.tie, case.issue, case.status
    pushed = push(Work(tie, issue, status, s), hold)
    lines = [*pushed.lines, *_setback(case)]
    change = Change(issue.number, tie.record, Write(tie.task, tie.task), hold=pushed.hold)
    change = change._replace(entries=pushed.entries, mutations=pushed.mutations)
    if tie.unreadable:
        # The push went ahead. The rest waits for a task that can be brought into line.
        record = tie.described()._replace(status=status, labelled=pushed.labelled)
        return change._replace(record=record, lines=tuple(x for x in lines if x.for_user))

    task, cause, displaced = _task(case, new_id, mains, s)
    if task:
        task = fields.stamped(task, issue, s.home, status, pushed.labelled)
        status = standing(tie._replace(task=task), status)
    record = _record(case._replace(status=status), task, pushed, blocked, s)
    if new_id and not tie.record.tracked:
        # Whoever asked for the issue by number needs no telling that it is there.
        lines += () if issue.number in s.intent.want else news.arrival(issue, new_id)
    elif task and not tie.record.tracked and not case.setback:
        lines.append(news.about(issue, "tracked", "is tracked again"))
    elif tie.record.known and tie.record.tracked and not case.dismissed:
        before = tie.record._replace(comments=tie.record.comments + pushed.own_comments)
        told = {"taken"} if any(line.topic == "contested" for line in lines) else set()
        lines += [line for line in news.changes(before, record, issue) if line.topic not in told]
        if tie.task and not task:
            lines.append(news.about(issue, "untracked", f"is no longer tracked ({cause})"))
    write = Write(None, None) if s.home.storeless else Write(tie.task, task)
    return change._replace(
        record=record, write=write, cause=cause, lines=tuple(lines), displaced=displaced
    )


def _setback(case: Case) -> Iterator[Line]:
    if not case.setback:
        return
    yield news.about(case.issue, "reopened", case.setback)
    if completion := case.tie.account().completion:
        why = "it was reopened" if case.setback == "reopened" else "its pull request was closed"
        words = f"#{case.issue.number} stays open: {why}. Complete its task again to close it."
        topic = f"overruled-{case.issue.number}-{case.issue.reopened}-{completion.pull}"
        yield Line(topic, words, case.issue.number, for_user=True)


def _task(
    case: Case, new_id: str | None, mains: frozenset[str], s: Situation
) -> tuple[Task | None, str, str]:
    """The main task as it should be, the cause of that, and any local text that it displaces."""
    tie, issue = case.tie, case.issue
    if new_id:
        # If a step is what is in progress, the main task never was.
        status = "pending" if tie.steps and case.status == "in_progress" else case.status
        cause = "its task is missing" if tie.record.tracked else "open and labelled"
        return fields.new_task(new_id, issue, s.home)._replace(status=status), cause, ""
    if tie.task is None:
        return None, "", ""
    if issue.open and s.intent.pull and issue.number not in s.intent.want:
        filtered = not fields.passes_filters(issue, s.home.settings, s.remote.backlog.viewer)
        if (filtered or case.dismissed) and fields.is_untouched(tie, mains):
            return None, "it no longer passes the filters" if filtered else "it was deleted", ""
    task, displaced = fields.refreshed(tie.task, tie.record, issue)
    if not issue.open:
        return task._replace(status="completed"), "the issue is closed", displaced
    if case.setback:
        return task._replace(status="pending"), f"the issue {case.setback}", displaced
    return task, "", displaced


def _record(case: Case, task: Task | None, pushed: Pushed, blocked: bool, s: Situation) -> Record:
    old, issue, completion = case.tie.record, case.issue, case.tie.account().completion
    closed_here = s.now if completion and completion.sent and old.open else old.closed_at
    # A comment whose reply was lost may be ours, so it is not counted until that is settled.
    unsettled = sum(entry.kind == "edited" and bool(entry.sent) for entry in pushed.entries)
    comments = max(old.comments, issue.comments - unsettled) if unsettled else issue.comments
    return Record(
        task=task.id if task else old.task,
        known=True,
        tracked=task is not None or (old.tracked and case.tie.task is None),
        title=issue.title,
        body_sha=issue.body_sha,
        open=issue.open,
        reopened=issue.reopened,
        labels=issue.labels,
        taken_by=news.taken_by(issue, s.remote.backlog.viewer, pushed.labelled),
        blocked=blocked,
        comments=comments,
        suspect=issue.suspect,
        status=case.status,
        description=task.description if task else old.description,
        edited_at=case.tie.described().edited_at,
        edges=old.edges,
        touched=task is not None and task.description != fields.description_of(issue),
        labelled=pushed.labelled,
        closed_at=0 if issue.open else closed_here,
        dismissed=case.dismissed,
    )


def let_go(tie: Tie, why: str, mains: frozenset[str], s: Situation) -> Change:
    """The issue is no longer ours: nothing is written to it, and nothing new is read from it."""
    tie = observe(tie, s.home.repo, s.now, s.home.folder)
    number, record, account, task = tie.number, tie.described(), tie.account(), tie.task
    if account.completion and s.remote.backlog.label is None:
        # More likely a slip in a name than a maintainer's word on this issue.
        hold = holds.no_label(s)
        kept = account.completion._replace(held=hold.code)
        told = (holds.notice(kept, hold, s.now),) * (kept != account.completion)
        return Change(number, record, Write(task, task), entries=(kept,), lines=told, hold=hold)

    if task and not tie.unreadable:
        goes = record.tracked and fields.is_untouched(tie, mains)
        task = None if goes else edges.rewired(task, [], [], set(record.edges))
    lines = []
    if record.tracked and record.open:
        fate = "; its task stays as a local one" if task else ""
        lines.append(Line("untracked", f"#{number} is no longer tracked ({why}){fate}", number))
    if account.completion:
        words = (
            f"#{number} is completed here but was not closed: {why}. Close it by hand if need be."
        )
        lines.append(Line(f"gone-{account.completion.name}", words, number, for_user=True))
    record = record._replace(tracked=False, status=account.status, edges=())
    return Change(number, record, Write(tie.task, task), why, lines=tuple(lines))
