"""`show`: one issue with all that an agent needs to work on it, every stranger's word fenced."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated

from typer import Option

from tasksync.cli import pictures, results
from tasksync.cli.context import is_plain_shell, issue_number, locate, sync_one
from tasksync.cli.options import HERE, IssueArgument, JsonOption, Where
from tasksync.cli.terminal import emit, iso
from tasksync.cli.views import issue_row, item_of
from tasksync.errors import TasksyncError
from tasksync.lists.task_list import TaskList
from tasksync.plan import fields
from tasksync.plan.model import Item
from tasksync.plan.request import SyncRequest
from tasksync.plan.runs import RunView
from tasksync.sync import briefing
from tasksync.sync.briefing import Said
from tasksync.sync.pictures import NO_PICTURES, Pictures
from tasksync.sync.pictures import fetch as fetch_pictures
from tasksync.text import incoming


def show(
    issue: IssueArgument,
    every: Annotated[bool, Option("--all-comments", help="Also the older comments.")] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Print one issue, with its steps, maintainers' comments, review feedback and attempts.

    Example: tasksync show 12
    """
    from tasksync.cli import attempts  # Other commands load this file, and can do without.

    tasks = locate(where, writes=False)
    number = issue_number(issue, tasks)
    outcome = sync_one(tasks, SyncRequest("changes", look_up=frozenset({number}), dry=True))
    item = item_of(outcome.runs[0], number)
    view = RunView.of(outcome.runs[0].items, outcome.backlog, tasks.binding.settings)
    told = briefing.read(item, tasks.binding, outcome.backlog, every=every, rejected=True)
    detail = detail_of(item, told, view, fetch_pictures(item.issue, told, tasks.binding))
    in_session = not is_plain_shell(where)
    if not in_session or attempts.is_run_used(tasks, outcome.backlog, number):
        attempts.add_to(detail, tasks, in_session=in_session)

    def render(_: object) -> None:
        pictures.issue_detail(detail)
        attempts.render(detail)

    emit(detail, as_json, render)


def issue_detail(item: Item, tasks: TaskList) -> results.IssueDetail:
    told = briefing.read(item, tasks.binding, None, rejected=True)
    return detail_of(item, told, None, fetch_pictures(item.issue, told, tasks.binding))


def picture_notes(item: Item, tasks: TaskList) -> list[str]:
    """For a command that does not print the issue, and that works without GitHub too."""
    told = briefing.Briefing([], 0, 0, [])
    if item.issue.comments or item.issue.open_pulls:
        with suppress(TasksyncError):
            told = briefing.read(item, tasks.binding, None)
    return fetch_pictures(item.issue, told, tasks.binding).words.splitlines()


def detail_of(
    item: Item, found: briefing.Briefing, view: RunView | None = None, seen: Pictures = NO_PICTURES
) -> results.IssueDetail:
    return results.IssueDetail(
        **issue_row(item, view).model_dump(),
        description=fields.description_of(item.issue),
        steps=[
            results.Step(id=step.id, subject=incoming.line(step.subject), status=step.status)
            for step in item.tracked.steps
        ],
        comments=_comments(found.comments),
        comments_withheld=found.withheld,
        comments_omitted=found.omitted,
        comments_command=f"tasksync show {item.number} --all-comments" if found.omitted else None,
        pictures=[results.Picture(url=url, path=path) for url, path in seen.paths.items()],
        pictures_left_out=seen.left_out or None,
        pull_requests=[
            results.PullRequest(
                number=pr.number,
                url=pr.url,
                changes_requested=_comments(pr.requests),
                threads=[
                    results.Thread(file=file, line=line, comments=_comments(said))
                    for file, line, said in pr.threads
                ],
                failing_checks=pr.failing_checks or None,
                conflicts=pr.conflicts,
                withheld=pr.withheld,
                asks=_comments(pr.asks),
                context=_comments(pr.context),
                rejected=pr.url not in item.issue.open_pulls,
            )
            for pr in found.prs
        ],
    )


def _comments(said: Iterable[Said]) -> list[results.Comment]:
    return [results.Comment(author=one.author, at=iso(one.at), text=one.fenced) for one in said]
