"""`doctor`: why is my issue not in the list?"""

from collections.abc import Iterator
from typing import Annotated

from rich.text import Text
from typer import Argument, Exit

from tasksync.cli import probes, results
from tasksync.cli.context import Context, find_seat
from tasksync.cli.options import (
    HERE,
    JsonOption,
    Where,
)
from tasksync.cli.terminal import draw, emit, grid
from tasksync.errors import Denied, NoToken, TasksyncError
from tasksync.github import hosts
from tasksync.sync.job import Mode
from tasksync.sync.planner.situation import Intent
from tasksync.sync.session.seat import Seat

_LOOKS = {"pass": ("✓", "green"), "fail": ("✗", "bold red"), "note": ("!", "yellow")}


def doctor(
    issue: Annotated[str, Argument(metavar="[ISSUE]", help="Also explain this issue.")] = "",
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Test each link from GitHub to the task list, with remedies.

    Example: tasksync doctor 12
    """
    seat, _ = find_seat(where, writes=False)
    found = [probes.command(), *probes.claude_settings(seat.place), probes.release()]
    found += [*probes.store(seat), probes.settings(seat.place)]
    if not seat.place.error:
        found += [*_github(seat, issue), probes.guards(seat.place)]
    result = results.Diagnosis(ok=all(probe.status != "fail" for probe in found), checks=found)
    emit(result, as_json, _render)
    raise Exit(0 if result.ok else 1)


def _github(seat: Seat, typed: str) -> Iterator[results.Probe]:
    if (home := seat.home) is None:
        detail, _, remedy = seat.place.how.partition(". ")
        yield probes.failed("repository", detail, remedy)
        return
    how = seat.place.how if seat.place.repo == home.repo else "the list's first session"
    yield probes.passed("repository", f"{home.repo.name} on {home.repo.host}, from {how}")
    context = Context(seat.ledger, home)
    number = context.issue_number(typed) if typed else 0
    try:
        _, source = hosts.token(home.repo.host)
        intent = Intent(ask=frozenset({number} - {0}))
        outcome = context.reconcile(intent, Mode(patience=60, dry=True))
    except TasksyncError as failure:
        about_token = isinstance(failure, NoToken | Denied)
        yield probes.failed("token" if about_token else "GitHub", str(failure))
    else:
        yield from probes.rights(outcome.backlog, home, source)
        if number:
            yield probes.issue(number, outcome.backlog, outcome.runs[0])
    yield from probes.history(home)


def _render(result: results.Diagnosis) -> None:
    table = grid("", "", "")
    table.columns[1].no_wrap = True
    for probe in result.checks:
        remedy = f"\n{probe.remedy}" if probe.remedy else ""
        table.add_row(
            Text(*_LOOKS[probe.status]), probe.name, Text.assemble(probe.detail, (remedy, "cyan"))
        )
    draw(table)
