"""The commands that work on one issue or task, for agents that have no task tools."""

import os

from tasksync.claude.task import Status
from tasksync.cli import results
from tasksync.cli.context import Context, locate
from tasksync.cli.options import (
    HERE,
    IssueArgument,
    JsonOption,
    TaskArgument,
    Where,
)
from tasksync.cli.terminal import emit, say
from tasksync.cli.views import labelled_issue
from tasksync.errors import Busy, Refused, Unreachable
from tasksync.github.model import Issue
from tasksync.sync import edits
from tasksync.sync.board import numbers
from tasksync.sync.job import Mode
from tasksync.sync.planner import news
from tasksync.sync.planner.situation import PROGRESS, Intent
from tasksync.text.wording import counted


def start(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Set an issue's task in progress, and label the issue.

    Example: tasksync start 12
    """
    emit(_set(where, issue, "in_progress"), as_json, _render)


def done(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Complete an issue's task. The next Stop or push closes the issue.

    Example: tasksync done 12
    """
    emit(_set(where, issue, "completed"), as_json, _render)


def release(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Set an issue's task back to pending.

    Example: tasksync release 12
    """
    emit(_set(where, issue, "pending"), as_json, _render)


def _set(where: Where, typed: str, status: Status) -> results.Work:
    context = locate(where, writes=True)
    ledger, home, number = context.ledger, context.home, context.issue_number(typed)
    # With the task at hand, no fetch comes first. So this works offline too.
    if (tie := edits.tie_of(ledger, home, number)) is None:
        if not _mirrored(context, number, completing=status == "completed").open:
            notes = ["The issue is closed already."]
            return results.Work(issue=number, task=str(number), status=status, notes=notes)
        if (tie := edits.tie_of(ledger, home, number)) is None:
            raise Refused(f"The task for #{number} cannot be written. Run `tasksync doctor`.")
    edits.set_status(ledger, home, tie, status, os.getcwd())

    result = results.Work(issue=number, task=tie.record.task, status=status)
    if status == "completed":
        if steps := [step.id for step in tie.steps if step.status != "completed"]:
            result.notes.append(f"Steps of it are still open: {', '.join(steps)}.")
        closes = home.settings.push and home.settings.close != "never"
        later = "The next Stop or push decides on closing the issue."
        result.notes.append(later if closes else "Your settings leave the issue open.")
        return result
    if edits.withdraw_elsewhere(ledger, home, number):
        result.notes.append(
            "An earlier session's completion of it, which was on hold, is withdrawn."
        )
    if status == "in_progress" and tie.record.comments:
        result.notes.append(news.comments_hint(number, tie.record.comments))
    try:
        outcome = context.reconcile(Intent(pull=False, writes=PROGRESS), Mode("needed", 20))
    except (Unreachable, Busy) as failure:
        result.notes.append(f"The progress label follows later. {failure}")
        return result
    lines = (line for plan in outcome.runs[0].plans for line in plan.all_lines)
    result.notes += dict.fromkeys(line.text for line in lines if line.issue == number)
    for row in outcome.runs[0].rows(outcome.backlog):
        if row.issue.number == number and status == "in_progress" and row.waits_for:
            result.notes.append(f"It still waits for {numbers(row.waits_for)}.")
        elif row.issue.number == number and status == "pending" and row.state == "in_progress":
            result.notes.append(f"The progress label stays: it was set elsewhere, {row.note}.")
    if task := ledger.store.get(tie.record.task):
        result.status = task.status  # GitHub may have had the last word
    return result


def _mirrored(context: Context, number: int, *, completing: bool = False) -> Issue:
    """Pull, and give this issue a task whatever the limits and filters."""
    outcome = context.reconcile(Intent(want=frozenset({number})), Mode())
    issue = labelled_issue(outcome.backlog, context.home, number)
    lines = (line for plan in outcome.runs[0].plans for line in plan.all_lines)
    if completing and any((line.topic, line.issue) == ("reopened", number) for line in lines):
        raise Refused(
            f"#{number} is open again since this list last looked. Read why with "
            f"`tasksync show {number}`, and finish it anew."
        )
    if not completing and not issue.open:
        raise Refused(f"#{number} is closed. To work on it, reopen it on GitHub.")
    return issue


def _render(work: results.Work) -> None:
    role = "task" if work.main else "step"
    say((f"#{work.issue}", "bold"), f": {role} {work.task} is {work.status.replace('_', ' ')}.")
    for note in work.notes:
        say(note)


def link(
    issue: IssueArgument, task: TaskArgument, where: Where = HERE, as_json: JsonOption = False
) -> None:
    """Declare that a task made locally is work on an issue.

    Example: tasksync link 12 1001
    """
    context = locate(where, writes=True)
    emit(_link(context, context.issue_number(issue), task.removeprefix("#")), as_json, _render)


def _link(context: Context, number: int, task_id: str) -> results.Work:
    ledger, home = context.ledger, context.home
    status = edits.local_task(ledger.local(home), home, task_id, number).status
    main = edits.link(ledger, home, issue := _mirrored(context, number), task_id)
    role = (
        "its main task: completing it closes the issue" if main else "a step, which closes nothing"
    )
    note = f"Linked to {issue.url} as {role}."
    return results.Work(issue=number, task=task_id, status=status, main=main, notes=[note])


def expand(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Make steps of an issue's unticked checklist items.

    Example: tasksync expand 12
    """
    context = locate(where, writes=True)
    found = _mirrored(context, context.issue_number(issue))
    made = edits.expand(context.ledger, context.home, found)
    steps = [results.Step(id=task.id, subject=task.subject, status=task.status) for task in made]

    def render(_: object) -> None:
        say((f"#{found.number}", "bold"), f": {counted(len(steps), 'new step')}.")
        if not edits.checklist(found.body):
            say("Its body has no unticked checklist item.")
        for step in steps:
            say((f"  {step.id}  ", "dim"), step.subject)

    emit(results.Expansion(issue=found.number, steps=steps), as_json, render)


def publish(task: TaskArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Make a labelled issue of a local task.

    Example: tasksync publish 1001
    """
    from tasksync.sync import errands

    context = locate(where, writes=True)
    number = errands.publish(context.ledger, context.home, task.removeprefix("#"))
    emit(_link(context, number, task.removeprefix("#")), as_json, _render)
