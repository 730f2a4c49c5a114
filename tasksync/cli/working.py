"""The commands that work on one issue or task, for agents that have no task tools."""

import os
from contextlib import suppress
from typing import Annotated, Any, Literal

from typer import Argument, Option

from tasksync.claude.task import Status
from tasksync.cli import pictures, results
from tasksync.cli.context import is_plain_shell, issue_number, locate_for_work, sync_one
from tasksync.cli.options import HERE, IssueArgument, JsonOption, Where
from tasksync.cli.show import issue_detail, picture_notes
from tasksync.cli.terminal import emit, say, verbatim
from tasksync.cli.views import item_of
from tasksync.errors import Busy, Refused, Unreachable, UsageError
from tasksync.github.model import Issue
from tasksync.lists import claims
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import Tracked, completions
from tasksync.plan import news
from tasksync.plan.model import Item, Reason
from tasksync.plan.outbox import NOT_ASKED
from tasksync.plan.request import PROGRESS, SyncRequest
from tasksync.plan.states import TAKEN, why_not_to_start
from tasksync.proof import completion
from tasksync.sync import edits, taking
from tasksync.sync.engine import Outcome
from tasksync.sync.fetch import Fetcher
from tasksync.text import screen

_GIVE_BACK = "To give it back, run `tasksync release {}`."


def next_(where: Where = HERE, as_json: JsonOption = False) -> None:
    """Take the best ready issue: start it, label it and print it.

    Example: tasksync next
    """
    tasks = locate_for_work(where, begins=True)
    item, notes = taking.take_next(tasks, os.getcwd())
    if is_plain_shell(where):
        notes.append(_GIVE_BACK.format(item.number))
    if as_json:  # The plain form names them with the issue.
        notes += picture_notes(item, tasks)
    task = item.task.id if item.task else item.tracked.record.task
    result = results.TaskChange(issue=item.number, task=task, status="in_progress", notes=notes)

    def render(_: object) -> None:
        render_change(result)
        say()
        started = item._replace(state="in_progress", reason=Reason("started", "in this list"))
        pictures.issue_detail(issue_detail(started, tasks))

    emit(result, as_json, render)


def start(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Set an issue in progress and label it, and fetch the work that a run has saved for it.

    Example: tasksync start 12
    """
    from tasksync.cli import attempts  # `done` and `ask` can do without.

    tasks = locate_for_work(where, begins=True)
    _tracked(tasks, number := issue_number(issue, tasks))
    item = taking.look_first(tasks, number, os.getcwd()).get(number)
    overridden = _against_start(tasks, number, item)
    tracked = _tracked(tasks, number)  # The look may have found it closed.
    is_person = is_plain_shell(where)
    result = results.Start(**dict(_set(tasks, tracked, "in_progress", overridden)))
    result.notes += picture_notes(item, tasks) if item else ()
    if is_person:
        result.notes.append(_GIVE_BACK.format(number))
    attempts.take_over(result, tasks)

    def render(_: object) -> None:
        render_change(result)
        if result.last_words:
            with verbatim():
                say("\n", ("The agent's last words", "bold"), f"\n{result.last_words}")

    emit(result, as_json, render)


def done(
    issue: IssueArgument,
    reason: Annotated[
        Literal["completed", "not-planned"] | None,
        Option(case_sensitive=False, help="Close it as not planned: it needs no work."),
    ] = None,
    duplicate_of: Annotated[
        str,
        Option(metavar="ISSUE", help="Close it as a duplicate of this one.", show_default=False),
    ] = "",
    note: Annotated[
        str, Option(metavar="TEXT", help="Post this on the issue.", show_default=False)
    ] = "",
    title: Annotated[
        str,
        Option(metavar="TEXT", help="Under `run`, the pull request's title.", show_default=False),
    ] = "",
    force: Annotated[
        bool, Option("--force", help="Do not wait for a check or for the work to land.")
    ] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Complete an issue's task. By default the issue closes once its work has landed.

    Example: tasksync done 12 --reason not-planned --note "Fixed upstream."
    """
    tasks = locate_for_work(where)
    number, settings = issue_number(issue, tasks), tasks.binding.settings
    outcome: dict[str, Any] = {"state_reason": reason.replace("-", "_")} if reason else {}
    check_one_reason(reason, duplicate_of)
    if duplicate_of:
        outcome = {"duplicate_of": _original(tasks, number, issue_number(duplicate_of, tasks))}
    check_for_secrets(note, "note")
    if (tracked := _tracked(tasks, number, completing=True)) is None:
        notes = ["The issue is closed already."]
        emit(
            results.TaskChange(issue=number, task=str(number), status="completed", notes=notes),
            as_json,
            render_change,
        )
        return

    result = results.TaskChange(issue=number, task=tracked.record.task, status="completed")
    if title:
        result.notes.append("--title is not used, since only `tasksync run` opens pull requests.")
    if note.strip():
        edits.add_entry(tasks, number, "edited", note.strip())
        if not settings.comment:
            result.notes.append("`comment` is off, so the note is not posted.")
    edits.set_status(tasks, tracked, "completed", os.getcwd(), outcome)
    objection = completion.capture(tasks, number)
    if force:
        result.notes.append(completion.force(tasks, number))
    elif objection:
        result.notes.append(objection)
    if steps := [step.id for step in tracked.steps if step.status != "completed"]:
        result.notes.append(f"Steps of it are still open: {', '.join(steps)}.")
    entry = completions(tasks.state.journal()).get(number)
    has_obstacle = objection and not force and not settings.verify  # `later` names that one itself
    subject = "Once that is put right, the issue" if has_obstacle else "The issue"
    later = f"{subject} {news.after_completing(tasks.binding, entry)}."
    result.notes.append(later)
    emit(result, as_json, render_change)


def _original(tasks: TaskList, number: int, original: int) -> int:
    if original == number:
        raise UsageError(f"#{number} cannot be its own duplicate. Name the other issue.")
    # Offline, this comes out when the completion is sent.
    with suppress(Unreachable), Fetcher(tasks.binding, SyncRequest(patience=20)) as github:
        if not github.reader.issue_id(original):
            raise UsageError(
                f"There is no issue #{original} in {tasks.binding.repo.name}. Check the number."
            )
    return original


def check_one_reason(reason: str | None, duplicate_of: str) -> None:
    if reason and duplicate_of:
        raise UsageError("An issue closes for one reason. Drop --reason or --duplicate-of.")


def check_question(number: int, text: str) -> None:
    if not text.strip():
        raise UsageError(f'The question is empty. Give it in quotes: tasksync ask {number} "Why?"')
    check_for_secrets(text, "question")


def check_for_secrets(text: str, what: str) -> None:
    if screen.holds_secret(text):
        raise Refused(f"The {what} seems to hold a secret, so nothing was done. Take that out.")


def ask(
    issue: IssueArgument,
    text: Annotated[str, Argument(metavar="TEXT", help="The question.")],
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Post a question on an issue, and give the issue back until a maintainer answers.

    Example: tasksync ask 12 "Should this also cover YAML?"
    """
    tasks = locate_for_work(where)
    number, settings = issue_number(issue, tasks), tasks.binding.settings
    check_question(number, text)
    if not (settings.push and settings.comment):
        off = "comment" if settings.push else "push"
        raise Refused(
            f"The setting `{off}` is off, so nothing can be posted. Ask the user instead."
        )
    tracked = _tracked(tasks, number)
    assert tracked
    edits.ask(tasks, tracked, text.strip())
    result = results.TaskChange(issue=number, task=tracked.record.task, status="pending")
    try:
        request = SyncRequest("needed", pull=False, writes=PROGRESS | {"question"}, patience=20)
        outcome = sync_one(tasks, request)
        failure = outcome.failure
        result.notes += (x.text for x in outcome.runs[0].lines_about(number) if x.for_user)
        if any(NOT_ASKED in note for note in result.notes):
            raise Refused(f"{' '.join(result.notes)} Ask the user instead.")
        if why := _why_dropped(number, outcome):
            raise Refused(f"The question on #{number} was not posted: {why}. Ask the user instead.")
    except (Unreachable, Busy) as error:
        failure = error
        with suppress(Unreachable, Busy):  # so that the task says that it is not free
            sync_one(tasks, SyncRequest("never", pull=False))
    if any((entry.kind, entry.issue) == ("asked", number) for entry in tasks.state.journal()):
        queued = f"The question is queued, and is posted {news.when_sent(tasks.binding)}."
        result.notes.append(f"{queued} {failure or ''}".strip())
    else:
        label_follows = f" Its label follows later. {failure}" if failure else ""
        result.notes.append(f"The question is posted on the issue.{label_follows}")
    later = "The issue is free again once a maintainer answers. Go on with another."
    result.notes.append(later)
    emit(result, as_json, render_change)


def release(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Set an issue's task back to pending.

    Example: tasksync release 12
    """
    tasks = locate_for_work(where)
    tracked = _tracked(tasks, issue_number(issue, tasks))
    emit(_set(tasks, tracked, "pending"), as_json, render_change)


def _why_dropped(number: int, outcome: Outcome) -> str:
    """The read before the write may show that nobody is left to answer a question."""
    run = outcome.runs[0]
    sent = (one for plan in run.plans for one in plan.mutations if one.issue == number)
    if any(one.kind == "comment" for one in sent):
        return ""
    if (item := run.items.get(number)) is None:
        return outcome.backlog.gone.get(number, "")
    if not item.issue.open:
        return "it is closed"
    return "" if item.status == "pending" else "work on it has gone on"


def _tracked(tasks: TaskList, number: int, *, completing: bool = False) -> Tracked | None:
    """With the task at hand, no fetch comes first, so this works offline. None if it is closed."""
    tracked = edits.workable(tasks, number)
    if tracked or not mirrored(tasks, number, completing=completing).open:
        return tracked
    if tracked := edits.workable(tasks, number):
        return tracked
    raise Refused(f"The task for #{number} cannot be written. Run `tasksync doctor`.")


def _set(
    tasks: TaskList, tracked: Tracked | None, status: Status, overridden: str = ""
) -> results.TaskChange:
    assert tracked
    number = tracked.number
    edits.set_status(tasks, tracked, status, os.getcwd())
    result = results.TaskChange(issue=number, task=tracked.record.task, status=status)
    if edits.withdraw_elsewhere(tasks, number):
        result.notes.append(
            "An earlier session's completion of it, which was on hold, is withdrawn."
        )
    if overridden:
        result.notes.append(f"#{number} {overridden}. This start overrides that, so check first.")
    if status == "in_progress" and tracked.record.comments:
        result.notes.append(news.comments_hint(number, tracked.record.comments))
    try:
        run = taking.push_progress(tasks)
    except (Unreachable, Busy) as failure:
        result.notes.append(f"The progress label follows later. {failure}")
        return result
    warned = {"contested"} if overridden else set()
    result.notes += (x.text for x in run.lines_about(number) if x.topic not in warned)
    if (item := run.items.get(number)) and status == "pending" and item.state == "in_progress":
        result.notes.append(f"It is still in progress elsewhere, {item.reason.words}.")
    if task := tasks.state.store.get(tracked.record.task):
        result.status = task.status  # GitHub may have had the last word
    return result


def _against_start(tasks: TaskList, number: int, item: Item | None) -> str:
    """What the hook would have denied a start for. `start` is the override."""
    claim = claims.live(tasks.binding.repo).get(number)
    if claim and not claim.is_of(tasks.id, tasks.binding):
        return TAKEN
    return why_not_to_start(item) if item else ""


def mirrored(tasks: TaskList, number: int, *, completing: bool = False) -> Issue:
    """Pull, and give this issue a task whatever the limits and filters."""
    run = sync_one(tasks, SyncRequest("changes", admit=frozenset({number}))).runs[0]
    issue = item_of(run, number).issue
    if completing and any(line.topic == "reopened" for line in run.lines_about(number)):
        raise Refused(
            f"#{number} is open again since this list last looked. Read why with "
            f"`tasksync show {number}`, and finish it anew."
        )
    if not completing and not issue.open:
        raise Refused(f"#{number} is closed. To work on it, reopen it on GitHub.")
    return issue


def render_change(change: results.TaskChange) -> None:
    role = "task" if change.main else "step"
    say(
        (f"#{change.issue}", "bold"),
        f": {role} {change.task} is {change.status.replace('_', ' ')}.",
    )
    for note in change.notes:
        say(note)
