"""`run`: have agents work through the ready issues, and show how far they are."""

import os
import signal
import sys
from typing import Annotated

from typer import Argument, Exit, Option

from tasksync.cli import results, run_views
from tasksync.cli.context import repository
from tasksync.cli.options import DryRunOption, JsonOption, LabelOption, RepoOption, Where
from tasksync.cli.terminal import complain, emit
from tasksync.errors import UsageError
from tasksync.runner import supervisor, workplace
from tasksync.runner.model import Options
from tasksync.runner.supervisor import Summary, Supervisor
from tasksync.runner.workplace import Workplace
from tasksync.text.incoming import quoted

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(
    claude_args: Annotated[
        list[str] | None,
        Argument(metavar="[-- ARGS FOR CLAUDE]", help="Passed on to each `claude -p`."),
    ] = None,
    workers: Annotated[
        int, Option(metavar="N", min=1, help="How many issues to work on at once.")
    ] = 1,
    max_issues: Annotated[
        int | None, Option(metavar="N", min=0, help="Start no more issues than this.")
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="USD", min=0, help="Start no issue once this is spent.")
    ] = None,
    dry_run: DryRunOption = False,
    repo: RepoOption = "",
    label: LabelOption = "",
    as_json: JsonOption = False,
) -> None:
    """Have Claude Code work through the ready issues, and open a pull request for each.

    Example: tasksync run --workers 3 --budget 20 -- --permission-mode acceptEdits
    """
    _require_dashes(claude_args or [])
    workplace.require_programs(*(["git"] if dry_run else ["git", "claude"]))
    place = workplace.find(repository(Where(repo, label)))
    if not place.settings.verify:
        complain("No `verify` is set, so nothing is checked. Set it in .tasksync.toml.")
    options = Options(workers, max_issues, budget, tuple(claude_args or ()))
    summary = supervisor.dry_run(place, options) if dry_run else _supervise(place, options)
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


def _require_dashes(words: list[str]) -> None:
    """The parser drops `--`, so only the command line shows which words came before it."""
    after = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    if len(words) > len(after):
        raise UsageError(
            f"`tasksync run` has no use for {quoted(words[0])}: it takes the ready issues, best "
            "first. To take only the best, run `tasksync run --max-issues 1`. Arguments for "
            "Claude Code go after `--`."
        )


def _supervise(place: Workplace, options: Options) -> Summary:
    workplace.require_push(place.settings)
    progress = run_views.Progress()
    boss = Supervisor(place, options, progress.step, progress.report)

    def interrupt(*_: object) -> None:
        boss.interrupt()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait

    for number in _SIGNALS:
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # under nohup
            signal.signal(number, interrupt)
    with progress.showing(boss):
        return boss.run()
