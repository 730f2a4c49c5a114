"""The commands that work on one issue or task, for agents that have no task tools."""

import os
from collections.abc import Iterator

from tasksync.claude.task import Status
from tasksync.cli import pictures, results
from tasksync.cli.context import issue_number, locate, sync_one
from tasksync.cli.options import HERE, IssueArgument, JsonOption, TaskArgument, Where
from tasksync.cli.terminal import emit, say
from tasksync.cli.views import issue_detail, item_of
from tasksync.errors import Busy, Refused, Unreachable
from tasksync.github.model import Issue
from tasksync.lists import claims, peers
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions
from tasksync.sync import edits, news, taking
from tasksync.sync.model import Reason
from tasksync.sync.request import SyncRequest
from tasksync.text.wording import counted, some


def next_(where: Where = HERE, as_json: JsonOption = False) -> None:
    """Take the best ready issue: start it, label it and print it.

    Example: tasksync next
    """
    tasks = locate(where, writes=True)
    item, notes = taking.take_next(tasks, os.getcwd())
    task = item.task.id if item.task else item.tracked.record.task
    result = results.Work(issue=item.number, task=task, status="in_progress", notes=notes)

    def render(_: object) -> None:
        _render(result)
        say()
        started = item._replace(state="in_progress", reason=Reason("started", "in this list"))
        pictures.issue_detail(issue_detail(started, tasks))

    emit(result, as_json, render)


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
    tasks = locate(where, writes=True)
    number, settings = issue_number(typed, tasks), tasks.binding.settings
    # With the task at hand, no fetch comes first. So this works offline too.
    if (tracked := edits.workable(tasks, number)) is None:
        if not _mirrored(tasks, number, completing=status == "completed").open:
            notes = ["The issue is closed already."]
            return results.Work(issue=number, task=str(number), status=status, notes=notes)
        if (tracked := edits.workable(tasks, number)) is None:
            raise Refused(f"The task for #{number} cannot be written. Run `tasksync doctor`.")
    edits.set_status(tasks, tracked, status, os.getcwd())

    result = results.Work(issue=number, task=tracked.record.task, status=status)
    if status == "completed":
        if steps := [step.id for step in tracked.steps if step.status != "completed"]:
            result.notes.append(f"Steps of it are still open: {', '.join(steps)}.")
        closes = settings.push and settings.close != "never"
        later = "The next Stop or push decides on closing the issue."
        result.notes.append(later if closes else "Your settings leave the issue open.")
        return result
    if edits.withdraw_elsewhere(tasks, number):
        result.notes.append(
            "An earlier session's completion of it, which was on hold, is withdrawn."
        )
    if status == "in_progress":
        result.notes += _warnings(tasks, number)
    if status == "in_progress" and tracked.record.comments:
        result.notes.append(news.comments_hint(number, tracked.record.comments))
    try:
        run = taking.push_progress(tasks)
    except (Unreachable, Busy) as failure:
        result.notes.append(f"The progress label follows later. {failure}")
        return result
    warned = {"contested"} if any("another session" in note for note in result.notes) else set()
    result.notes += (x.text for x in run.lines if x.issue == number and x.topic not in warned)
    if item := run.items.get(number):
        if status == "in_progress" and item.waits_for:
            result.notes.append(f"It still waits for {some([x.name for x in item.waits_for])}.")
        elif status == "pending" and item.state == "in_progress":
            result.notes.append(f"It is still in progress elsewhere, {item.reason.words}.")
    if task := tasks.state.store.get(tracked.record.task):
        result.status = task.status  # GitHub may have had the last word
    return result


def _warnings(tasks: TaskList, number: int) -> Iterator[str]:
    """What the hook would have denied a start for. `start` is the override."""
    claim = claims.live(tasks.binding.repo).get(number)
    if claim and not claim.is_of(tasks.id, tasks.binding):
        yield news.contested(number, "another session on this machine")
    journals = peers.journals(tasks.binding.repo)
    if any(number in completions(one) for name, one in journals.items() if name != tasks.id):
        yield f"#{number} was completed by another session: see `tasksync status` before you go on."


def _mirrored(tasks: TaskList, number: int, *, completing: bool = False) -> Issue:
    """Pull, and give this issue a task whatever the limits and filters."""
    run = sync_one(tasks, SyncRequest("changes", admit=frozenset({number}))).runs[0]
    issue = item_of(run, number).issue
    if completing and any((line.topic, line.issue) == ("reopened", number) for line in run.lines):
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
    tasks = locate(where, writes=True)
    emit(_link(tasks, issue_number(issue, tasks), task.removeprefix("#")), as_json, _render)


def _link(tasks: TaskList, number: int, task_id: str) -> results.Work:
    status = edits.local_task(tasks, task_id, number).status
    main = edits.link(tasks, issue := _mirrored(tasks, number), task_id)
    role = (
        "its main task: completing it closes the issue" if main else "a step, which closes nothing"
    )
    note = f"Linked to {issue.url} as {role}."
    return results.Work(issue=number, task=task_id, status=status, main=main, notes=[note])


def expand(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Make steps of an issue's unticked checklist items.

    Example: tasksync expand 12
    """
    tasks = locate(where, writes=True)
    found = _mirrored(tasks, issue_number(issue, tasks))
    made = edits.expand(tasks, found)
    steps = [results.Step(id=task.id, subject=task.subject, status=task.status) for task in made]

    def render(_: object) -> None:
        say((f"#{found.number}", "bold"), f": {counted(len(steps), 'new step')}.")
        if not steps:
            say("Its body has no unticked checklist item without a step.")
        for step in steps:
            say((f"  {step.id}  ", "dim"), step.subject)

    emit(results.Expansion(issue=found.number, steps=steps), as_json, render)


def publish(task: TaskArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Make a labelled issue of a local task.

    Example: tasksync publish 1001
    """
    from tasksync.sync import publish as publishing

    tasks = locate(where, writes=True)
    number = publishing.publish(tasks, task.removeprefix("#"))
    emit(_link(tasks, number, task.removeprefix("#")), as_json, _render)
