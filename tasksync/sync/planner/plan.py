"""The one decision: from issues, snapshot, tasks and journal to a plan. Pure.

The snapshot shows which side moved, and ownership picks the winner (docs/sync.md). Whatever could
not be read is unknown, and an unknown is left as it is, its record included. Planning again after
a plan is applied gives nothing, so an interrupted run is finished by the next.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from tasksync.claude.store import Write, mark_for
from tasksync.claude.task import Status, Task
from tasksync.github.model import Issue
from tasksync.sync.planner import closing, fields, graph, holds, news
from tasksync.sync.planner.push import Pushed, Work, push
from tasksync.sync.planner.situation import Change, Hold, Plan, Situation
from tasksync.sync.planner.ties import Tie, observe, standing, tie_up
from tasksync.sync.state.model import Line, Record
from tasksync.text import counted


class _Case(NamedTuple):
    """An issue that GitHub has told us about, and where its work stands."""

    tie: Tie
    issue: Issue
    status: Status
    setback: str = ""  # why finished or started work is pending again
    dismissed: str = ""


def plan(s: Situation) -> Plan:
    backlog = fields.vetted(s.remote.backlog, s.home.settings)
    ties = tie_up(s.local, s.home.repo)
    mains = frozenset(tie.record.task for tie in ties.values())
    cases = {}
    for number, issue in sorted(backlog.issues.items()):
        tie = ties.get(number) or Tie(number, Record(str(number), tracked=False))
        if not closing.is_stale_read(tie, issue, s.now):
            case = _assess(tie, issue, s)
            if s.intent.pull or case.tie.entries:
                cases[number] = case

    open_issues = {number: issue for number, issue in backlog.issues.items() if issue.open}
    waits = graph.dependencies(open_issues)
    new_ids, left_out = _admit(cases, waits, s)
    waiting = _holds(cases, s)
    changes = [
        _mirror(case, new_ids.get(number), waiting.get(number), bool(waits.get(number)), mains, s)
        for number, case in cases.items()
        if number in ties or number in new_ids
    ]
    changes += [
        _let_go(tie, backlog.gone[number], mains, s)
        for number, tie in ties.items()
        # A completion is given up only on the strength of a read made now.
        if number in backlog.gone and (number in s.remote.fresh or not tie.entries)
        if s.intent.pull or tie.entries
    ]
    if not s.intent.pull:
        return Plan(tuple(changes), said=s.local.snapshot.said)

    lasting = list(_conditions(left_out, s))
    may_write = backlog.label and not (s.home.storeless or s.local.listing.foreign)
    return Plan(
        tuple(_with_edges(changes, cases, ties, s)),
        max([mark_for(backlog.highest), *map(int, new_ids.values())]) if may_write else 0,
        tuple(line for line in lasting if line.topic not in s.local.snapshot.said),
        tuple(line.topic for line in lasting),
    )


def _assess(tie: Tie, issue: Issue, s: Situation) -> _Case:
    tie = observe(fields.caught_up(tie, issue), s.home.repo, s.now, s.home.folder)
    account = tie.account()
    status, setback = account.status, ""
    if not issue.open:
        status = "completed"
    elif closing.is_reopened(tie, issue):
        status, setback = "pending", "reopened"
    elif account.completion and closing.is_abandoned(account.completion, issue):
        status, setback = "pending", "is pending again, as its pull request was closed unmerged"
    elif status == "completed" and not account.completion:
        status, setback = "pending", "has the label again, and is pending"

    dismissed = ""
    if account.deleted or tie.record.dismissed:
        dismissed = fields.look_of(issue) if account.deleted else tie.record.dismissed
        called_back = issue.number in s.intent.want or status == "in_progress"
        if setback or called_back or dismissed != fields.look_of(issue):
            dismissed = ""
    return _Case(tie, issue, status, setback, dismissed)


def _admit(cases: dict[int, _Case], waits: graph.Graph, s: Situation) -> tuple[dict[int, str], int]:
    """Which issues get a task, with which id, and how many `max_tasks` leaves out."""
    if not s.intent.pull or s.local.listing.foreign:
        return {}, 0
    lacking = [n for n in graph.in_order(waits) if n in cases and _needs_task(cases[n], s)]
    # What the list already holds stays, over the limit if need be.
    sure = {n for n in lacking if cases[n].tie.record.tracked or n in s.intent.want}
    present = sum(case.issue.open and case.tie.task is not None for case in cases.values())
    room = max(0, s.home.settings.max_tasks - present - len(sure))
    others = [number for number in lacking if number not in sure]

    listing = s.local.listing
    admitted = sorted([*sure, *others[:room]])
    spare_ids = count(max(listing.mark, mark_for(s.remote.backlog.highest)) + 1)
    ids: dict[int, str] = {}
    for number in admitted:
        earlier = cases[number].tie.record.task
        usable = [str(number)] + [earlier] * (int(earlier) not in cases)
        ids[number] = next((i for i in usable if not listing.holds(i)), "") or str(next(spare_ids))
    return ids, len(others[room:])


def _needs_task(case: _Case, s: Situation) -> bool:
    tie, issue = case.tie, case.issue
    if tie.task or tie.unreadable or str(issue.number) in s.local.listing.unreadable:
        return False
    if issue.number in s.intent.want or case.status == "in_progress":
        return True
    elsewhere = s.peers.completions.get(issue.number)
    done = case.status == "completed" or (elsewhere and closing.stands(elsewhere, issue))
    wanted = fields.passes_filters(issue, s.home.settings, s.remote.backlog.viewer)
    return wanted and not done and not case.dismissed


def _holds(cases: dict[int, _Case], s: Situation) -> dict[int, Hold | None]:
    found = {
        number: holds.hold_on(completion, case.issue, s)
        for number, case in cases.items()
        if case.issue.open and case.status == "completed"
        if (completion := case.tie.account().completion)
    }
    brake = holds.too_many(sum(hold is None for hold in found.values()), s)
    return {number: hold or brake for number, hold in found.items()}


def _mirror(
    case: _Case,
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
        return change._replace(record=record, lines=pushed.lines)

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


def _setback(case: _Case) -> Iterator[Line]:
    if not case.setback:
        return
    yield news.about(case.issue, "reopened", case.setback)
    if completion := case.tie.account().completion:
        why = "it was reopened" if case.setback == "reopened" else "its pull request was closed"
        words = f"#{case.issue.number} stays open: {why}. Complete its task again to close it."
        yield Line(f"overruled-{completion.name}", words, case.issue.number, for_user=True)


def _task(
    case: _Case, new_id: str | None, mains: frozenset[str], s: Situation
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


def _record(case: _Case, task: Task | None, pushed: Pushed, blocked: bool, s: Situation) -> Record:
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


def _let_go(tie: Tie, why: str, mains: frozenset[str], s: Situation) -> Change:
    """The issue is no longer ours: nothing is written to it, and nothing new is read from it."""
    tie = observe(tie, s.home.repo, s.now, s.home.folder)
    number, record, account, task = tie.number, tie.described(), tie.account(), tie.task
    if account.completion and s.remote.backlog.label is None:
        # More likely a slip in a name than a maintainer's word on this issue.
        hold = holds.no_label(s)
        told = (
            []
            if account.completion.held == hold.code
            else [holds.notice(account.completion, hold, s.now)]
        )
        kept = account.completion._replace(held=hold.code)
        return Change(
            number, record, Write(task, task), entries=(kept,), lines=tuple(told), hold=hold
        )

    if task and not tie.unreadable:
        task = (
            None
            if record.tracked and fields.is_untouched(tie, mains)
            else fields.with_edges(task, [], [], set(record.edges))
        )
    lines = []
    if record.tracked and record.open:
        fate = "; its task stays as a local one" if task else ""
        lines.append(Line("untracked", f"#{number} is no longer tracked ({why}){fate}", number))
    if account.completion and record.open:
        words = (
            f"#{number} is completed here but was not closed: {why}. Close it by hand if need be."
        )
        lines.append(Line(f"gone-{account.completion.name}", words, number, for_user=True))
    record = record._replace(tracked=False, status=account.status, edges=())
    return Change(number, record, Write(tie.task, task), why, lines=tuple(lines))


def _with_edges(
    changes: list[Change], cases: dict[int, _Case], ties: dict[int, Tie], s: Situation
) -> Iterator[Change]:
    ids = {c.issue: c.write.id for c in changes if c.write.after and c.issue in cases}
    waits = graph.dependencies({number: cases[number].issue for number in ids})
    blocks = graph.reverse(waits)
    # An edge to a mirrored task that has gone would show as a blocker for ever.
    gone = {tie.record.task for tie in ties.values() if not s.local.listing.holds(tie.record.task)}
    ours = {*ids.values(), *gone, *(c.write.id for c in changes if not c.write.after)}
    records = {number: tie.record for number, tie in ties.items()} | {
        c.issue: c.record for c in changes
    }
    detached = {record.task for record in records.values() if not record.tracked}
    for change in changes:
        (before, task), record = change.write, change.record
        if task and change.issue in ids and not s.local.listing.foreign:
            blockers, blocked = ([ids[n] for n in side[change.issue]] for side in (waits, blocks))
            # A task that has left the mirror takes the edges that a pull gave it along.
            task = fields.with_edges(
                task, blockers, blocked, ours, detached.intersection(record.edges)
            )
            unknown = [id for id in record.edges if id not in ours and id not in detached]
            record = record._replace(edges=(*blockers, *blocked, *unknown))
            change = change._replace(write=Write(before, task), record=record)
        yield change


def _conditions(left_out: int, s: Situation) -> Iterator[Line]:
    """What is true of the list as a whole. Each is told when it begins."""
    if left_out:
        limit = s.home.settings.max_tasks
        words = f"{counted(left_out, 'issue')} left out (max_tasks is {limit}): `tasksync list`"
        yield Line(f"left-out-{left_out}", words)
    if s.local.listing.foreign:
        words = "The task files have an unknown layout, so none is written: `tasksync doctor`"
        yield Line("foreign", words)
    for task_id in sorted(s.local.listing.unreadable):
        words = f"Task file {task_id}.json is not JSON or is over 4 MB. Repair or delete it."
        yield Line(f"unreadable-{task_id}", words, for_user=True)
    if lacks := " or ".join(s.remote.backlog.lacks):
        words = f"This GitHub server has no {lacks}, so tasksync goes on without."
        yield Line("lacks", words, for_user=True)
