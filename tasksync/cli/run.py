"""`run`: have agents work through the ready issues, and show how far they are."""

import os
import signal
import sys
from typing import Annotated

from typer import Argument, Exit, Option

from tasksync.cli import base_settings, results, run_views
from tasksync.cli.context import issue_number, repository
from tasksync.cli.options import DryRunOption, JsonOption, LabelOption, RepoOption, Where
from tasksync.cli.terminal import complain, emit
from tasksync.errors import TasksyncError, UsageError
from tasksync.runner import history, preflight
from tasksync.runner.notify import Notifier
from tasksync.runner.shared import Options
from tasksync.runner.supervisor import Listener, Summary, Supervisor
from tasksync.runner.workspace import workplace
from tasksync.runner.workspace.workplace import Workplace
from tasksync.system import programs, surroundings


def run(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[ISSUE]... [-- ARGS FOR CLAUDE]",
            help="Work on just these issues. What follows `--` is passed on to each `claude -p`.",
        ),
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="How many issues to work on at once.")
    ] = None,
    max_issues: Annotated[
        int | None, Option(metavar="N", min=0, help="Start no more issues than this.")
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="USD", min=0, help="Spend no more than this.")
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Stay, and look for new issues, answers, reviews and merges.")
    ] = False,
    stack: Annotated[
        bool, Option("--stack", help="Build an issue on the open pull requests of its blockers.")
    ] = False,
    dry_run: DryRunOption = False,
    repo: RepoOption = "",
    label: LabelOption = "",
    as_json: JsonOption = False,
) -> None:
    """Have Claude Code work through the ready issues, and open a pull request for each.

    Example: tasksync run --watch --workers 3 --budget 20
    """
    if why := surroundings.why_no_run():
        raise UsageError(why)
    typed, claude_args = _split(words or [])
    workplace.require_programs("git")
    tasks = repository(Where(repo, label))
    try:
        only = tuple(dict.fromkeys(issue_number(word, tasks) for word in typed))
    except UsageError as error:
        raise UsageError(f"{error} Arguments for Claude Code go after `--`.") from None
    place = base_settings.place_for_run(tasks, stack=stack)
    for notice in place.project.notices:
        complain(notice)
    settings = place.settings.run
    if not place.settings.verify:
        complain("No `verify` is set, so each pull request is a draft. Set it in .tasksync.toml.")
    if settings.sandbox:
        claude_args = preflight.without_accepting_edits(claude_args)
    budget = settings.budget or None if budget is None else budget
    options = Options(workers or settings.workers, max_issues, budget, (*claude_args,), watch, only)
    try:
        summary = preflight.dry_run(place, options) if dry_run else _supervise(place, options)
    except TasksyncError as error:
        if not dry_run:
            history.note_failure(place.binding.repo, str(error))
            Notifier(place, complain).stopped(str(error))
        raise
    result = results.Run(
        repo=place.binding.repo.name,
        dry_run=dry_run,
        issues=[run_views.row(report) for report in summary.reports],
        cost=round(sum(report.cost for report in summary.reports), 6),
        stopped=summary.stopped or None,
    )
    emit(result, as_json, run_views.summary)
    if why := run_views.why_stopped(result):
        complain(why)
    if not dry_run and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        with open(path, "a", encoding="utf-8") as file:
            file.write(run_views.markdown(result))
    raise Exit(summary.exit_code)


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """The parser drops `--`, so only the command line shows which words came before it."""
    after = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    return words[: len(words) - len(after)], after


def _supervise(place: Workplace, options: Options) -> Summary:
    preflight.check(place, options, complain)
    progress = run_views.Progress()
    supervisor = Supervisor(
        place, options, Listener(progress.step, progress.report, progress.notice)
    )

    def interrupt(*_: object) -> None:
        supervisor.interrupt()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.

    for number in programs.STOP_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    with programs.awake(), progress.showing(supervisor):
        return supervisor.run()
