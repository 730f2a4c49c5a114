"""What happens to one issue in one list: its task, its record, its writes and its news. Pure."""

from collections.abc import Iterator

from tasksync.claude.store import Write
from tasksync.claude.task import Task
from tasksync.lists.model import Entry, Line, Record
from tasksync.lists.tracked import Tracked, observe, status_in_store
from tasksync.plan import edges, fields, holds, news, outbox, prs, states
from tasksync.plan.item import REOPENED
from tasksync.plan.model import Change, Item, SyncInput
from tasksync.plan.order import Admission
from tasksync.text.wording import some

_DAY = 86_400


def change_for(item: Item, admission: Admission, blocked: bool, given: SyncInput) -> Change:
    new_id = admission.new_ids.get(item.number)
    tracked, owed = item.tracked, outbox.outbox(item, given)
    lines = [*owed.lines, *_reset_lines(item, given.now), *_closed_lines(item, given)]
    change = Change(item.number, tracked.record, Write(tracked.task, tracked.task))
    change = change._replace(entries=owed.entries, mutations=owed.mutations)
    if item.completion and item.hold and outbox.hold_to_record(item, given):
        refused = holds.row(item.hold.code).is_refusal and "close" in given.request.writes
        change = change._replace(hold=item.hold, refused=refused)
        if item.hold.code != item.completion.held and not holds.row(item.hold.code).is_silent:
            lines.append(holds.notice(item.completion, item.hold, given))
    if outbox.is_giving_label_back(item):
        item = item._replace(labelled=any(entry.kind == "unlabel" for entry in owed.entries))
    if tracked.unreadable:
        # The writes to GitHub go ahead. The rest waits for a task file that can be read.
        record = tracked.described()._replace(status=item.status, labelled=item.labelled)
        return change._replace(record=record, lines=tuple(x for x in lines if x.for_user))

    task, cause, displaced = _task(item, admission, given)
    if task:
        task = fields.stamped(task, item.issue, given.binding, item.status, item.labelled)
        task = fields.marked(task, states.why_not_free(item), given.binding)
        item = item._replace(status=status_in_store(tracked._replace(task=task), item.status))
    record = _record(item, task, owed.entries, blocked, given)
    if item.number in admission.leaving:
        record = record._replace(tracked=False)
    if new_id and not tracked.record.tracked:
        # Whoever asked for the issue by number needs no telling that it is there.
        lines += () if item.number in given.request.admit else news.arrival(item, new_id)
    elif task and not tracked.record.tracked and not item.reset_reason:
        lines.append(news.about(item.issue, "tracked", "is tracked again"))
    elif tracked.record.known and tracked.record.tracked and not item.dismissed:
        lines += _news(item, record, lines, given)
        if tracked.task and not task:
            lines.append(news.about(item.issue, "untracked", f"is no longer tracked ({cause})"))
    return change._replace(
        record=record if task or owed.entries else _pruned(record, given.now),
        write=Write(None, None) if given.binding.storeless else Write(tracked.task, task),
        cause=cause,
        lines=tuple(lines),
        displaced=displaced,
    )


def _reset_lines(item: Item, now: float) -> Iterator[Line]:
    if not item.reset_reason:
        return
    reopened = item.reset_reason == REOPENED
    words = "reopened" if reopened else f"is pending again, as {item.reset_reason}"
    tail = f" (`tasksync show {item.number}`)" if item.feedback else ""
    yield news.about(item.issue, "reopened", words, tail)
    if item.tracked.progress().completion:
        why = "it was reopened" if reopened else item.reset_reason
        words = f"#{item.number} stays open: {why}. Complete its task again to close it."
        yield Line(f"overruled-{item.number}-{now}", words, item.number, for_user=True)


def _closed_lines(item: Item, given: SyncInput) -> Iterator[Line]:
    """What the user should know about a close that has gone through."""
    completion = item.closed_by
    if not completion or not (proof := completion.proof) or completion.reason:
        return
    words = []
    if given.settings.close == "unless-pr" and not given.delivery(item.number).pushed:
        words.append(
            'while its work is only on this machine. To wait for the work, set close = "landed"'
        )
    if dropped := given.delivery(item.number).landed.but_for:
        words.append(f"without {some([*map(repr, dropped)])}, which its task wrote and threw away")
    if proof.enforce and proof.needs_check and not (proof.passed or proof.excused or proof.forced):
        words.append("with no passing check")
    for at, one in enumerate(words):
        yield Line(
            f"closed-{at}-{completion.name}", f"#{item.number} was closed {one}.", item.number, True
        )


def _news(item: Item, record: Record, said: list[Line], given: SyncInput) -> list[Line]:
    before = item.tracked.record
    ours = sum(bool(e.sent) and outbox.is_posted(e, item, given) for e in item.tracked.entries)
    # The waiting label is tasksync's own, and its effect is told as "free again".
    waiting = given.settings.waiting_label.lower()
    old, new = (
        one._replace(labels=tuple(name for name in one.labels if name.lower() != waiting))
        for one in (before._replace(comments=before.comments + ours), record)
    )
    lines = list(news.changes(old, new, item.issue))
    told = {"taken"} if any(line.topic == "contested" for line in said) else set()
    if item.reset_reason:
        told.add("freed")
    elif unheard := [pair for pair in item.feedback if pair[1].key not in before.feedback]:
        told.add("freed")
        tail = f" (`tasksync show {item.number}`)"
        lines.append(
            news.about(item.issue, "feedback", f"needs work, as {prs.in_words(unheard)}", tail)
        )
    return [line for line in lines if line.topic not in told]


def _task(item: Item, admission: Admission, given: SyncInput) -> tuple[Task | None, str, str]:
    """The main task as it should be, the cause of that, and any local text that it displaces."""
    tracked, issue = item.tracked, item.issue
    if new_id := admission.new_ids.get(item.number):
        # If a step is what is in progress, the main task never was.
        status = "pending" if tracked.steps and item.status == "in_progress" else item.status
        cause = "its task is missing" if tracked.record.tracked else "open and labelled"
        return fields.new_task(new_id, issue, given.binding)._replace(status=status), cause, ""
    if tracked.task is None:
        return None, "", ""
    if item.number in admission.leaving:
        return None, admission.leaving[item.number], ""
    task, displaced = fields.refreshed(tracked.task, tracked.record, issue)
    if not issue.open:
        return task._replace(status="completed"), "the issue is closed", displaced
    if item.reset_reason:
        cause = "the issue was reopened" if item.reset_reason == REOPENED else item.reset_reason
        return fields.without_outcome(task)._replace(status="pending"), cause, displaced
    return task, "", displaced


def _record(
    item: Item, task: Task | None, owed: tuple[Entry, ...], blocked: bool, given: SyncInput
) -> Record:
    old, issue, completion = item.tracked.record, item.issue, item.tracked.progress().completion
    closed_here = given.now if item.closed_by and old.open else old.closed_at
    # A comment whose reply was lost may be ours, so it is not counted until that is settled.
    unsettled = sum(bool(entry.text and entry.sent) for entry in owed)
    comments = max(old.comments, issue.comments - unsettled) if unsettled else issue.comments
    left_to = (entry.pull for entry in (*owed, completion) if entry and entry.pull)
    pr, told = next(left_to, old.pr), old.feedback if issue.open_pulls else ()
    return Record(
        task=task.id if task else old.task,
        known=True,
        tracked=task is not None or (old.tracked and item.tracked.task is None),
        title=issue.title,
        body_sha=issue.body_sha,
        open=issue.open,
        reopened=issue.reopened,
        labels=issue.labels,
        taken_by=news.taken_by(issue, given.backlog.viewer, item.labelled),
        blocked=blocked,
        comments=comments,
        suspect=issue.suspect,
        status=item.status,
        description=task.description if task else old.description,
        edited_at=item.tracked.described().edited_at,
        edges=old.edges,
        touched=task is not None and task.description != fields.description_of(issue),
        labelled=item.labelled,
        closed_at=0 if issue.open else closed_here,
        not_free=item.reason.code if states.why_not_free(item) else "",
        pr=pr if pr in issue.open_pulls else "",
        feedback=prs.remembered(told, item, given.backlog),
        came_back=old.came_back or bool(item.reset_reason),
        dismissed=item.dismissed,
    )


def _pruned(record: Record, now: float) -> Record | None:
    """A closed issue with no task is forgotten. Our own close is kept for a day, less its text."""
    if record.open:
        return record
    if not 0 <= now - record.closed_at < _DAY:
        return None
    return record._replace(title="", description="", body_sha="", labels=(), edges=())


def let_go(tracked: Tracked, why: str, mains: frozenset[str], given: SyncInput) -> Change:
    """The issue is no longer ours: nothing is written to it, and nothing new is read from it."""
    tracked = observe(tracked, given.binding.repo, given.now, given.binding.folder)
    number, record, task = tracked.number, tracked.described(), tracked.task
    progress = tracked.progress()
    if progress.completion and given.backlog.label is None:
        # More likely a slip in a name than a maintainer's word on this issue.
        hold = holds.no_label(progress.completion, given)
        kept = progress.completion._replace(held=hold.code, why=hold.words)
        told = (holds.notice(kept, hold, given),) if progress.completion.held != hold.code else ()
        return Change(number, record, Write(task, task), entries=(kept,), lines=told, hold=hold)

    if task and not tracked.unreadable:
        goes = record.tracked and fields.is_untouched(tracked, mains)
        task = None if goes else fields.marked(edges.detached(task, record), "", given.binding)
    lines = []
    if record.tracked and record.open:
        fate = "; its task stays as a local one" if task else ""
        lines.append(Line("untracked", f"#{number} is no longer tracked ({why}){fate}", number))
    if progress.completion:
        words = (
            f"#{number} is completed here but was not closed: {why}. Close it by hand if need be."
        )
        lines.append(Line(f"gone-{progress.completion.name}", words, number, for_user=True))
    record = record._replace(tracked=False, status=progress.status, edges=())
    if not task:
        record = record._replace(title="", description="", body_sha="")
    return Change(number, record, Write(tracked.task, task), why, lines=tuple(lines))
