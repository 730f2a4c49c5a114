"""How `run` shows its progress and its summary."""

import re
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from rich.live import Live
from rich.table import Table
from rich.text import Text

from tasksync.cli import results
from tasksync.cli.terminal import console, grid, say, verbatim
from tasksync.runner.overview import AttemptState
from tasksync.text import incoming, outgoing, screen
from tasksync.text.wording import capital, sentence

if TYPE_CHECKING:  # `status` loads this file, and must not load the supervisor.
    from tasksync.runner.job import Job
    from tasksync.runner.supervisor import Supervisor

_STYLES = {
    "delivered": "green",
    "answered": "green",
    "split": "green",
    "closed": "green",
    "asked": "cyan",
    "skipped": "dim",
}
_STYLES |= dict.fromkeys(("failed", "parked", "lost"), "red")


class Progress:
    """On stderr: a live table in a terminal, and a line for each step in a log."""

    def __init__(self) -> None:
        self._screen = console(stderr=True)

    def showing(self, supervisor: "Supervisor") -> AbstractContextManager[object]:
        if not self._screen.is_terminal:
            return nullcontext()
        return Live(console=self._screen, transient=True, get_renderable=lambda: _table(supervisor))

    def step(self, job: "Job") -> None:
        if not self._screen.is_terminal and job.step != "finish":
            self._line(f"#{job.number} {job.step} ({_clock(job.seconds)}, ${job.cost:.2f})")

    def report(self, report: AttemptState) -> None:
        self._line(f"#{report.number} {report.outcome}: {incoming.line(report.detail, 500)}")
        for line in incoming.printable(report.output).splitlines()[-10:]:
            self._line(f"#{report.number} | {line}")

    def notice(self, words: str) -> None:
        self._line(f"tasksync: {screen.line(words, 1000)}")

    def _line(self, words: str) -> None:
        # An Actions runner obeys "::" only at the start of a line, and "##[" anywhere.
        self._screen.print(words.replace("##[", "## ["), soft_wrap=True)


def _table(supervisor: "Supervisor") -> Table:
    table = grid("Issue", "Step", "Doing", "Time", "Cost")
    for job in supervisor.running:
        issue = Text.assemble((f"#{job.number} ", "bold"), incoming.line(job.state.title, 50))
        doing = Text(screen.line(job.activity, 60), "dim")
        table.add_row(issue, Text(job.step, "cyan"), doing, _clock(job.seconds), f"${job.cost:.2f}")
    return table


def _clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


def row(report: AttemptState) -> results.RunIssue:
    return results.RunIssue(
        issue=report.number,
        title=report.title,
        url=report.url,
        outcome=report.outcome,
        detail=incoming.line(report.detail, 500),
        pull_request=report.pr or None,
        branch=report.branch or None,
        cost=round(report.cost, 6),
        seconds=round(report.seconds, 1),
    )


@verbatim()
def summary(result: results.Run) -> None:
    for one in result.issues:
        outcome = (f"{one.outcome:<10}", _STYLES.get(one.outcome, "yellow"))
        say(
            outcome,
            (f"#{one.issue} ", "bold"),
            one.title,
            "  ",
            (one.pull_request or one.url, "dim"),
        )
        is_kept = one.branch and not one.pull_request
        kept = f" The work is on the branch {one.branch}." if is_kept else ""
        if one.detail:
            say(" " * 10, sentence(capital(one.detail)), kept)
    say(_total(result))


def why_stopped(result: results.Run) -> str:
    """Empty if a row says it already."""
    words = incoming.line(result.stopped or "", 500).removesuffix(".")
    return "" if any(words in one.detail for one in result.issues) else result.stopped or ""


def _total(result: results.Run) -> str:
    counts = Counter(one.outcome for one in result.issues)
    words = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    if not words:
        return "No issue was started." if result.stopped else "No issue is ready: `tasksync list`."
    return f"{words}. " + (
        "Nothing was written." if result.dry_run else f"${result.cost:.2f} spent."
    )


def markdown(result: results.Run) -> str:
    lines = [f"### tasksync run in {result.repo}", "", _total(result), ""]
    lines += [_plain(why), ""] if (why := why_stopped(result)) else []
    if result.issues:
        lines += ["| Issue | Outcome | Pull request | Time | Cost |", "|---|---|---|---|---|"]
    for one in result.issues:
        issue = f"[#{one.issue}]({one.url}) {_plain(one.title)}"
        cells = (issue, f"{one.outcome}: {_plain(one.detail)}", one.pull_request or "")
        lines.append(f"| {' | '.join(cells)} | {_clock(one.seconds)} | ${one.cost:.2f} |")
    return "\n".join([*lines, ""])


def _plain(text: str) -> str:
    words = screen.line(text, 500)
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", outgoing.unmentioned(words))
