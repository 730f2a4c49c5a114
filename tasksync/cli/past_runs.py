"""The part of `status` that shows what this machine's recent runs have done."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tasksync.cli import results
from tasksync.cli.terminal import iso, local_time, say
from tasksync.github.repo import Repo
from tasksync.runner.overview import KILLED, AttemptState, Overview, PastRun
from tasksync.text import incoming
from tasksync.text.wording import capital, counted, sentence

if TYPE_CHECKING:
    from tasksync.plan.runs import RunView

_PRINTED_RUNS, _PRINTED_ISSUES = 3, 15  # for each repository
_WAITING = ("asked", "parked")
_WENT_WRONG = ("failed", "lost", "stopped")


def add_to(status: results.Status, found: Overview) -> None:
    status.runs = _recent(found.runs, found.view)
    status.kept_files = [results.KeptFiles(issue=x.number, folder=x.files) for x in found.kept]


def _recent(runs: Sequence[PastRun], view: "RunView | None") -> list[results.PastRun]:
    """`view` may know that an issue has been answered or closed since."""
    found, had = [], set()
    for past in runs:
        run, repo = _run(past), past.record.repo
        for report in reversed(past.reports()):
            is_latest = (repo.key, report.number) not in had
            had.add((repo.key, report.number))
            run.issues.append(_row(report, is_latest and _still_waits(report, repo, view)))
        run.issues.sort(key=_urgency)
        run.cost = round(sum(row.cost for row in run.issues), 6)
        found.append(run)
    return found


def _run(past: PastRun) -> results.PastRun:
    record = past.record
    run = results.PastRun(
        repo=record.repo.name,
        state="stopped" if record.stopped else "ended",
        began=iso(record.began),
        ended=iso(record.ended) if record.ended else None,
        stopped=incoming.line(record.stopped, 500) or None,
        cost=0,
        issues=[],
    )
    if record.stopped == KILLED:
        run.state, run.ended = "killed", None  # The record has the time when that was noticed.
    elif not record.ended and past.is_live():
        run.state = "running"
    elif not record.ended:
        run.state = "killed"
        run.stopped = f"{KILLED} The next `tasksync run` in its checkout saves its work."
    return run


def _row(report: AttemptState, needs_person: bool) -> results.PastIssue:
    from tasksync.cli.run_views import row  # This loads rich's live table.

    return results.PastIssue(
        **dict(row(report)), at=iso(report.at), needs_person=needs_person, warned=report.is_warned
    )


def _still_waits(report: AttemptState, repo: Repo, view: "RunView | None") -> bool:
    """The cache has the last word only if it has read the issue since."""
    is_its_own = view and view.backlog.name.lower() == repo.name.lower()
    if view and is_its_own and view.backlog.read_at.get(report.number, 0) > report.at:
        item = view.items.get(report.number)
        return item is not None and item.reason.code == "waiting"
    return report.outcome in _WAITING


def _urgency(row: results.PastIssue) -> tuple[bool, ...]:
    return not row.needs_person, row.outcome not in _WENT_WRONG, not row.warned


def render(status: results.Status) -> None:
    for repo in dict.fromkeys(run.repo for run in status.runs):
        _render_repository([run for run in status.runs if run.repo == repo])
    for kept in status.kept_files:
        say(("kept ", "yellow"), f"Files of #{kept.issue} that no commit holds: {kept.folder}")


def _render_repository(runs: Sequence[results.PastRun]) -> None:
    """Each issue is printed once, with its latest ending."""
    total = f"  {counted(len(runs), 'recent run')}, ${sum(run.cost for run in runs):.2f} spent"
    say((runs[0].repo, "bold"), (total, "dim"))
    latest: dict[int, results.PastIssue] = {}
    for row in sorted(
        (row for run in runs for row in run.issues), key=lambda x: x.at, reverse=True
    ):
        latest.setdefault(row.issue, row)
    rows = sorted(latest.values(), key=_urgency)
    for row in rows[:_PRINTED_ISSUES]:
        _render_issue(row)
    if others := rows[_PRINTED_ISSUES:]:
        say((f"  and {counted(len(others), 'more issue')}: `tasksync status --json`", "dim"))
    # A timer's runs can all stop for one cause, which must not crowd another out.
    causes: dict[object, results.PastRun] = {}
    for run in runs:
        causes.setdefault((run.state, run.stopped), run)
    for run in list(causes.values())[:_PRINTED_RUNS]:
        until = f" to {local_time(run.ended)}" if run.ended else ""
        style = "red" if run.stopped else "dim"
        say((f"  run {run.state:<8}", style), f"from {local_time(run.began)}{until}")
        if run.stopped:
            say(" " * 14, capital(run.stopped))


def _render_issue(row: results.PastIssue) -> None:
    is_wrong = row.outcome in _WENT_WRONG or row.warned
    style = "magenta" if row.needs_person else "red" if is_wrong else "green"
    took = f"{int(row.seconds // 60)} min {int(row.seconds % 60)} s, ${row.cost:.2f}"
    about = f"  {row.pull_request or row.url}  {took}"
    say((f"  {row.outcome:<12}", style), f"#{row.issue} {row.title}", (about, "dim"))
    if (row.outcome != "delivered" or row.warned) and row.detail:
        say(" " * 14, sentence(capital(row.detail)))
    if row.outcome == "withdrawn" and row.branch:
        say(" " * 14, f"Its work is on the local branch {row.branch}.")
    if row.needs_person:
        more = f" `tasksync show {row.issue}` has more."
        say(" " * 14, ("It waits for a maintainer's answer.", "bold"), more)
