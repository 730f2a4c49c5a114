"""The commands that only look. They fetch, plan against the list, and write nothing."""

from datetime import UTC, datetime
from hashlib import sha256
from typing import Annotated, Literal

from typer import Option

from tasksync.cli import pictures, results
from tasksync.cli.context import locate
from tasksync.cli.options import (
    HERE,
    IssueArgument,
    JsonOption,
    Where,
)
from tasksync.cli.terminal import complain, emit, say
from tasksync.errors import UsageError
from tasksync.github.model import Backlog, Comment, Issue
from tasksync.sync.board import Row
from tasksync.sync.job import Mode
from tasksync.sync.planner import fields
from tasksync.sync.planner.graph import cycles
from tasksync.sync.planner.situation import Intent
from tasksync.sync.planner.ties import tie_up
from tasksync.sync.state.log import read as history
from tasksync.sync.state.model import Home
from tasksync.text import incoming

GraphFormat = Literal["tree", "mermaid"]


def labelled_issue(backlog: Backlog, home: Home, number: int) -> Issue:
    if issue := fields.vetted(backlog, home.settings).issues.get(number):
        return issue
    raise UsageError(
        f"#{number} is not an issue of {home.repo.name} with the label "
        f"{incoming.quoted(home.settings.label)}. Check the number, or label it on GitHub."
    )


def issue_row(row: Row) -> results.IssueRow:
    issue = row.issue
    return results.IssueRow(
        number=issue.number,
        title=issue.title,
        url=issue.url,
        state=row.state if issue.open else "closed",
        task=row.task or None,
        waits_for=list(row.waits_for),
        note=row.note,
        labels=list(issue.labels),
        assignees=list(issue.assignees),
        comment_count=issue.comments,
        caution=issue.suspect or None,
    )


def _issues(where: Where) -> results.Issues:
    context = locate(where, writes=False)
    outcome = context.reconcile(Intent(), Mode(dry=True))
    label = context.home.settings.label
    if outcome.backlog.label is None:
        complain(
            f"{outcome.backlog.name} has no label {incoming.quoted(label)}. Run `tasksync init`."
        )
    rows = outcome.runs[0].rows(outcome.backlog)
    return results.Issues(
        repo=context.home.repo.name,
        label=label,
        filters=fields.filters(context.home.settings),
        issues=list(map(issue_row, rows)),
    )


def list_(
    ready: Annotated[bool, Option("--ready", help="Only those that are free to take.")] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """List the open labelled issues.

    Example: tasksync list --ready
    """
    result = _issues(where)
    if ready:
        result.filters.append("ready")
        result.issues = [row for row in result.issues if row.state == "ready"]
    emit(result, as_json, pictures.issue_table)


def graph(
    form: Annotated[GraphFormat, Option("--format", case_sensitive=False)] = "tree",
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Draw which issue waits for which.

    Example: tasksync graph --format mermaid
    """
    found = _issues(where)
    knots = cycles({row.number: row.waits_for for row in found.issues})
    result = results.Graph(**dict(found), cycles=knots)
    if form == "tree":
        emit(result, as_json, pictures.tree)
    else:
        emit(result, as_json, lambda _: say(pictures.mermaid(result.issues)))


def show(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Print one issue, with its steps and the maintainers' comments.

    Example: tasksync show 12
    """
    from tasksync.sync import errands

    context = locate(where, writes=False)
    number, home = context.issue_number(issue), context.home
    outcome = context.reconcile(Intent(ask=frozenset({number})), Mode(dry=True))
    found, run = labelled_issue(outcome.backlog, home, number), outcome.runs[0]
    rows = {row.issue.number: row for row in run.rows(outcome.backlog)}
    row = rows.get(number) or Row(found, "done", "", (), found.state_reason.replace("_", " "))
    tie = tie_up(run.local, home.repo).get(number)
    comments = errands.read(home, lambda reader: reader.comments(number)) if found.comments else []
    result = results.IssueDetail(
        **issue_row(row).model_dump(),
        description=fields.description_of(found),
        steps=[
            results.Step(id=step.id, subject=incoming.line(step.subject), status=step.status)
            for step in (tie.steps if tie else ())
        ],
        comments=[_comment(comment) for comment in comments if comment.by_maintainer],
        comments_withheld=sum(not comment.by_maintainer for comment in comments),
    )
    emit(result, as_json, pictures.issue_detail)


def _comment(comment: Comment) -> results.Comment:
    seal = sha256(comment.body.encode()).hexdigest()
    fenced = incoming.fence(comment.body, source=comment.url, author=comment.author, seal=seal)
    return results.Comment(author=comment.author, at=_iso(comment.at), text=fenced)


def log(where: Where = HERE, as_json: JsonOption = False) -> None:
    """List the writes to GitHub, with reasons. Also has the text that pulls displaced.

    Example: tasksync log --json
    """
    ledger, home, _ = locate(where, writes=False)
    entries = [
        results.LogEntry(
            at=_iso(entry.at),
            list_id=entry.list_id,
            issue=entry.issue or None,
            action=entry.action,
            reason=entry.reason,
            outcome=entry.outcome,
            text=incoming.clean(entry.text),
        )
        for entry in history(home.repo)
        if not (where.session or where.list_id) or entry.list_id == ledger.id
    ]
    emit(results.Log(repo=home.repo.name, entries=entries), as_json, pictures.log)


def _iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
