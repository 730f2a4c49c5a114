"""The commands that move things between GitHub and the lists."""

import time
from typing import Annotated

from rich.progress import Progress
from typer import Exit, Option

from tasksync import files
from tasksync.cli import plans, results
from tasksync.cli.context import locate
from tasksync.cli.options import (
    HERE,
    DryRunOption,
    JsonOption,
    Where,
)
from tasksync.cli.terminal import complain, console, emit, say
from tasksync.errors import Refused, TasksyncError, UsageError
from tasksync.sync import whisper as words
from tasksync.sync.job import Job, Mode
from tasksync.sync.planner.situation import EVERYTHING, Intent
from tasksync.sync.session import wards
from tasksync.sync.session.seat import from_elsewhere
from tasksync.sync.state.ledger import every_ledger
from tasksync.text.wording import counted

_WEEK = 7 * 86_400


def pull(dry_run: DryRunOption = False, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Bring the task list up to date with GitHub.

    Example: tasksync pull --dry-run
    """
    jobs = _jobs(where, Intent(), dry_run)
    _run(jobs, [], dry_run, as_json)


def push(
    force: Annotated[bool, Option("--force", help="Close more issues than max_closes.")] = False,
    dry_run: DryRunOption = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Send completions, progress and notes to GitHub.

    Example: tasksync push --force
    """
    intent = Intent(pull=False, writes=EVERYTHING, retry=True, force=force)
    _run(_jobs(where, intent, dry_run), [], dry_run, as_json)


def sync(
    every: Annotated[
        bool, Option("--all", help="Every list that has unpushed work or was used this week.")
    ] = False,
    exit_code: Annotated[bool, Option("--exit-code", help="Exit 1 if there is drift.")] = False,
    dry_run: DryRunOption = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Pull and push in one run.

    Example: tasksync sync --all --dry-run --exit-code
    """
    intent = Intent(writes=EVERYTHING, retry=True)
    jobs, broken = _all_jobs(where, intent) if every else (_jobs(where, intent, dry_run), [])
    _run(jobs, broken, dry_run, as_json, drift_fails=exit_code)


def _jobs(where: Where, intent: Intent, dry: bool) -> list[Job]:
    """The named list and, for a push, what ended sessions left to it."""
    context = locate(where, writes=not dry)
    ledger, home = context.ledger, context.home
    owing = [
        ward for ward in wards.adopted(ledger, home) if ward[0].has("journal") and intent.writes
    ]
    others = (Job(*ward, intent._replace(pull=False)) for ward in wards.up_to_date(owing))
    return [Job(ledger, home, intent), *others]


def _all_jobs(where: Where, intent: Intent) -> tuple[list[Job], list[tuple[Job, TasksyncError]]]:
    if where.label or where.session or where.list_id:
        raise UsageError("--all takes every list as it is. Drop --label, --session and --list.")
    files.check_format()
    jobs = []
    broken: list[tuple[Job, TasksyncError]] = []
    for ledger in every_ledger():
        wanted = ledger.has("journal") or time.time() - ledger.used_at() < _WEEK
        if (
            wanted
            and (home := ledger.home())
            and where.repo.lower() in ("", home.repo.name.lower())
        ):
            try:
                jobs.append(Job(ledger, from_elsewhere(home), intent))
            except UsageError as failure:
                broken.append((Job(ledger, home), failure))
    return jobs, broken


def _run(
    jobs: list[Job],
    broken: list[tuple[Job, TasksyncError]],
    dry: bool,
    as_json: bool,
    *,
    drift_fails: bool = False,
) -> None:
    from tasksync.sync import batch

    screen = console(stderr=True)
    with Progress(
        console=screen, transient=True, disable=len(jobs) < 2 or not screen.is_terminal
    ) as bar:
        counter = bar.add_task("Syncing", total=len(jobs))
        done = batch.run_all(jobs, Mode(dry=dry), lambda one: bar.advance(counter, len(one.jobs)))

    lists, failures = [], list(broken)
    for group, outcome, failure in done:
        if outcome is None:
            failures += [(job, failure) for job in group if failure]
            continue
        for run in outcome.runs:
            lists.append(plans.list_result(run, outcome.backlog, outcome.receipts, dry))
            lists[-1].error = str(failure) if failure else None
    lists += [
        results.ListSync(list_id=job.ledger.name, repo=job.home.repo.name, error=str(failure))
        for job, failure in failures
    ]
    result = results.Sync(dry_run=dry, drift=any(map(plans.has_drift, lists)), lists=lists)
    emit(result, as_json, plans.render)
    for repo, error in dict.fromkeys((one.repo, one.error) for one in lists if one.error):
        complain(f"{repo}: {error}" if len(lists) > 1 else str(error))

    troubles = [one.failure for one in done if one.failure] + [failure for _, failure in broken]
    objects = any(map(plans.is_refused, lists)) or (drift_fails and result.drift)
    raise Exit(max([Refused.exit_code * objects, *(failure.exit_code for failure in troubles)]))


def whisper(
    full: Annotated[bool, Option("--full", help="Print the open list instead.")] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Print the changes that the model has not been told yet, once.

    Example: tasksync whisper --full
    """
    context = locate(where, writes=not full)
    if full:
        outcome = context.reconcile(Intent(), Mode(dry=True))
        told = words.opening(context.home, outcome.runs[0].rows(outcome.backlog), [])
    else:
        told = words.changes(context.home, context.ledger.take_whispers())
    emit(results.Whisper(text=told), as_json, lambda _: say(told) if told else None)


def attach(where: Where = HERE, as_json: JsonOption = False) -> None:
    """Find the session's live list, and carry open tasks into it.

    Example: tasksync attach --session 93ddb559-3021-4ef1-8120-72206309f6ef
    """
    ledger, home, carried = locate(where, writes=True, source="attach")
    if ledger.is_bound():
        wards.adopt(ledger, home)
    result = results.Attachment(
        list_id=ledger.id, repo=home.repo.name, store=ledger.store.folder, carried=carried
    )
    line = f"List {ledger.id} mirrors {home.repo.name}; {counted(carried, 'task')} carried over."
    emit(result, as_json, lambda _: say(line))
