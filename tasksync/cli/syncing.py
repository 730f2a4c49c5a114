"""The commands that move things between GitHub and the lists."""

import os
import sys
import time
from typing import Annotated

from typer import Exit, Option

from tasksync import migrate
from tasksync.cli import plans, results
from tasksync.cli.context import locate, locate_for_work, sync_one
from tasksync.cli.options import HERE, DryRunOption, JsonOption, Where
from tasksync.cli.terminal import complain, console, emit, say
from tasksync.errors import Refused, UsageError
from tasksync.lists import journal, shelving
from tasksync.lists.state import NO_LIST
from tasksync.lists.task_list import (
    TaskList,
    open_list,
    orphaned_lists,
    take_over_orphans,
    with_unpushed_work,
)
from tasksync.plan import news
from tasksync.plan.request import EVERYTHING, SyncRequest
from tasksync.sync import engine
from tasksync.text.wording import counted

_WEEK = 7 * 86_400

ForceOption = Annotated[bool, Option("--force", help="Close more issues than max_closes.")]


def pull(dry_run: DryRunOption = False, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Bring the task list up to date with GitHub.

    Example: tasksync pull --dry-run
    """
    request = SyncRequest(dry=dry_run)
    _run(_named_list(where, request), request, as_json)


def push(
    force: ForceOption = False,
    dry_run: DryRunOption = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Send completions, progress and notes to GitHub. It pushes no commits.

    Example: tasksync push --force
    """
    request = SyncRequest("needed", False, EVERYTHING, retry=True, force=force, dry=dry_run)
    _run(_named_list(where, request), request, as_json)


def sync(
    every: Annotated[
        bool, Option("--all", help="Every list that is in use, and the repository here.")
    ] = False,
    force: ForceOption = False,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit 1 if there is drift.")] = False,
    dry_run: DryRunOption = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Do `pull` and `push` in one run.

    Example: tasksync sync --all --dry-run --exit-code
    """
    request = SyncRequest(writes=EVERYTHING, retry=True, force=force, dry=dry_run)
    lists = _all_lists(where, dry_run) if every else _named_list(where, request)
    _run(lists, request._replace(reconcile=every), as_json, drift_fails=exit_code)


def _named_list(where: Where, request: SyncRequest) -> list[TaskList]:
    """The list and, for a run that writes, the orphaned lists that it has taken over."""
    tasks = locate_for_work(where, writes=not request.dry)
    return [tasks, *with_unpushed_work(orphaned_lists(tasks) if request.writes else [])]


def _all_lists(where: Where, dry: bool) -> list[TaskList]:
    if where.label or where.session or where.list_id:
        raise UsageError("--all takes every list as it is. Drop --label, --session and --list.")
    migrate.bring_up_to_date()
    here = open_list(NO_LIST, folder=os.getcwd(), repo=where.repo)
    if where.repo and not here.has_repo:
        raise UsageError(here.project.error or here.project.how)
    lists = [
        open_list(state.id)
        for state in shelving.lists_to_look_at()
        if (saved := state.binding()) and saved.repo.is_named(where.repo)
        if not shelving.shelve(state, dry=dry)
        if time.time() - state.used_at() < _WEEK or journal.has_work(state, dry=True)
    ]
    return [*lists, here] if here.has_repo else lists


def _run(
    lists: list[TaskList], request: SyncRequest, as_json: bool, *, drift_fails: bool = False
) -> None:
    attempts = _with_progress_bar([one for one in lists if not one.project.error], request)
    attempts += [
        engine.Attempt([one], None, UsageError(one.project.error))
        for one in lists
        if one.project.error
    ]
    rows = [row for attempt in attempts for row in plans.list_results(attempt, request.dry)]
    quiet = [row for row in rows if request.reconcile and _is_quiet_repository(row, rows)]
    rows = [row for row in rows if row not in quiet]
    rows.sort(key=lambda row: row.error is not None and not row.actions)
    result = results.Sync(dry_run=request.dry, drift=any(map(plans.has_drift, rows)), lists=rows)
    emit(result, as_json, plans.render)
    if quiet and not (rows or as_json):
        say(f"{quiet[0].repo} has not drifted.")
    for repo, error in dict.fromkeys((one.repo, one.error) for one in rows if one.error):
        complain(f"{repo}: {error}" if len(rows) > 1 else str(error))

    objects = any(map(plans.is_refused, rows)) or (drift_fails and result.drift)
    codes = (attempt.failure.exit_code for attempt in attempts if attempt.failure)
    raise Exit(max([Refused.exit_code if objects else 0, *codes]))


def _is_quiet_repository(row: results.ListSync, rows: list[results.ListSync]) -> bool:
    """A reconcile has a row only for what the repository's lists do not say already."""
    lists = [other for other in rows if other.list_id and other.repo == row.repo]
    said = {words for other in lists for words in (other.error, *other.notices)}
    return not (row.list_id or row.actions) and {row.error, *row.notices} <= {None, *said}


def _with_progress_bar(lists: list[TaskList], request: SyncRequest) -> list[engine.Attempt]:
    if len(lists) < 2 or not sys.stderr.isatty():
        return engine.sync_all(lists, request)
    from rich.progress import Progress

    with Progress(console=console(stderr=True), transient=True) as bar:
        counter = bar.add_task("Syncing", total=len(lists))
        return engine.sync_all(lists, request, lambda done: bar.advance(counter, len(done.lists)))


def whisper(
    full: Annotated[bool, Option("--full", help="Print the open list instead.")] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Print the changes that the model has not been told yet, once.

    Example: tasksync whisper --full
    """
    tasks = locate(where, writes=not full)
    if full:
        items = sync_one(tasks, SyncRequest(dry=True)).runs[0].items
        told = news.opening(tasks.binding, items.values(), [])
    else:
        told = news.whisper(tasks.binding, tasks.state.take_whispers())
    emit(results.Whisper(text=told), as_json, lambda _: say(told) if told else None)


def attach(where: Where = HERE, as_json: JsonOption = False) -> None:
    """Find the session's live list, and carry open tasks into it.

    Example: tasksync attach --session 93ddb559-3021-4ef1-8120-72206309f6ef
    """
    tasks = locate(where, writes=True, source="attach")
    if tasks.state.is_bound():
        take_over_orphans(tasks)
    repo, store = tasks.binding.repo.name, tasks.state.store.folder
    result = results.Attachment(list_id=tasks.id, repo=repo, store=store, carried=tasks.carried)
    line = f"List {tasks.id} mirrors {repo}; {counted(tasks.carried, 'task')} carried over."
    emit(result, as_json, lambda _: say(line))
