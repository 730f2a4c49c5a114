"""The commands that only look. They fetch, plan against the list, and write nothing."""

import re
import time
from datetime import datetime
from typing import Annotated, Literal

from typer import Option

from tasksync.cli import pictures, results
from tasksync.cli.context import locate, sync_one
from tasksync.cli.options import HERE, JsonOption, Where
from tasksync.cli.terminal import complain, emit, iso, say
from tasksync.errors import UsageError
from tasksync.lists.log import read as history
from tasksync.plan import fields, runs
from tasksync.plan.graph import cycles
from tasksync.plan.model import Item
from tasksync.plan.request import SyncRequest
from tasksync.plan.runs import RunView
from tasksync.plan.stacks import carrier
from tasksync.sync.list_sync import ListSync
from tasksync.text import incoming

GraphFormat = Literal["tree", "mermaid"]


def item_of(run: ListSync, number: int) -> Item:
    if item := run.items.get(number):
        return item
    raise UsageError(
        f"#{number} is not an issue of {run.binding.repo.name} with the label "
        f"{incoming.quoted(run.binding.settings.label)}. Check the number, or label it on GitHub."
    )


def issue_row(item: Item, view: RunView | None = None) -> results.IssueRow:
    """With a `view`, the row also says why a run leaves the issue alone."""
    issue, skipped = item.issue, runs.left_alone(item, view) if view else None
    return results.IssueRow(
        number=issue.number,
        title=issue.title,
        url=issue.url,
        state=item.state,
        task=item.task.id if item.task else None,
        waits_for=[link.number for link in item.waits_for if not link.elsewhere],
        waits_elsewhere=[link.name for link in item.waits_for if link.elsewhere],
        note=item.reason.words,
        reason=item.reason.code or None,
        remedy=item.reason.remedy or None,
        priority=item.priority or None,
        labels=list(issue.labels),
        assignees=list(issue.assignees),
        comment_count=issue.comments,
        caution=issue.suspect or None,
        run_note=skipped.words if skipped else None,
        run_reason=skipped.code if skipped else None,
    )


def _issues(where: Where, *, stack: bool = False) -> tuple[results.Issues, RunView]:
    tasks = locate(where, writes=False)
    outcome, settings = sync_one(tasks, SyncRequest(dry=True)), tasks.binding.settings
    if outcome.backlog.label is None:
        label = incoming.quoted(settings.label)
        complain(f"{outcome.backlog.name} has no label {label}. `tasksync init` makes it.")
    settings = settings._replace(run=settings.run._replace(stack=stack or settings.run.stack))
    view = RunView.of(outcome.runs[0].items, outcome.backlog, settings)
    result = results.Issues(
        repo=tasks.binding.repo.name,
        label=settings.label,
        filters=fields.filters(settings),
        issues=[issue_row(item, view) for item in view.items.values() if item.is_listed],
    )
    return result, view


def list_(
    ready: Annotated[bool, Option("--ready", help="Only those that are free to take.")] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """List the open labelled issues, best first.

    Example: tasksync list --ready
    """
    result, _ = _issues(where)
    if ready:
        result.filters.append("ready")
        result.issues = [row for row in result.issues if row.state == "ready"]
    emit(result, as_json, pictures.issue_table)


def graph(
    form: Annotated[GraphFormat, Option("--format", case_sensitive=False)] = "tree",
    stack: Annotated[
        bool, Option("--stack", help="Show the stacks that `run --stack` would build.")
    ] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Draw which issue waits for which, and the stacks of pull requests.

    Example: tasksync graph --format mermaid
    """
    found, view = _issues(where, stack=stack)
    shown = {row.number for row in found.issues}
    knots = cycles({row.number: shown.intersection(row.waits_for) for row in found.issues})
    result = results.Graph(**dict(found), cycles=knots, stacks=_stacks(view))
    if form == "tree":
        emit(result, as_json, pictures.tree)
    else:
        emit(result, as_json, lambda _: say(pictures.mermaid(result.issues, result.stacks)))


def _stacks(view: RunView) -> list[list[results.StackLevel]]:
    def level(number: int) -> results.StackLevel:
        pull = carrier(view.items[number].issue, view.pulls)
        return results.StackLevel(issue=number, pull_request=pull.number if pull else None)

    distinct = {stack.issues[0]: stack for stack in view.stacks.values() if len(stack.issues) > 1}
    return [list(map(level, stack.from_the_bottom())) for stack in distinct.values()]


def log(
    since: Annotated[
        str, Option(metavar="WHEN", help="Only from then on: 2h, 3d or a date.", show_default=False)
    ] = "",
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """List the writes to GitHub, with reasons. Also has the text that pulls displaced.

    Example: tasksync log --since 2h
    """
    tasks = locate(where, writes=False)
    binding, first = tasks.binding, _moment(since) if since else 0
    entries = [
        results.LogEntry(
            at=iso(entry.at),
            list_id=entry.list_id,
            issue=entry.issue or None,
            action=entry.action,
            reason=entry.reason,
            outcome=entry.outcome,
            text=incoming.printable(entry.text),
        )
        for entry in history(binding.repo)
        if not (where.session or where.list_id) or entry.list_id == tasks.id
        if entry.at >= first
    ]
    emit(results.Log(repo=binding.repo.name, entries=entries), as_json, pictures.log)


def _moment(typed: str) -> float:
    units = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", typed.strip().lower()):
        return time.time() - float(found[1]) * units[found[2]]
    try:
        return datetime.fromisoformat(typed.strip()).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f"--since cannot be {incoming.quoted(typed)}. Give a span such as 30m, 2h or 3d, or a "
            "date such as 2026-03-01."
        ) from None
