"""The part of `status` that shows the leases and open pull requests of every machine's runs."""

import time
from typing import TYPE_CHECKING

from tasksync.cli import results
from tasksync.cli.terminal import iso, local_time, say
from tasksync.errors import TasksyncError
from tasksync.runner.overview import Overview, machine_name
from tasksync.text import incoming, screen
from tasksync.text.wording import counted, numbers

if TYPE_CHECKING:
    from tasksync.plan.runs import RunView

_LATEST = 2**33
_MOST_PULLS, _MOST_REASONS = 20, 5  # that are printed
_PULL_STYLES = {"answer": "magenta", "review": "cyan", "work": "yellow"}  # in the order shown


def add_to(status: results.Status, found: Overview) -> None:
    status.leases = [
        results.Lease(
            issue=number,
            holder=incoming.line(lease.holder) or None,
            live=lease.is_live(time.time()),
            expires=iso(in_range(lease.expires)) if lease.holder else None,
            attempts=lease.attempts,
        )
        for number, lease in sorted(found.leases.items())
        if lease.holder or lease.attempts
    ]
    status.leases_error = in_a_line(found.leases_error) if found.leases_error else None
    status.pull_requests_error = in_a_line(found.view_error) if found.view_error else None
    if found.view:
        _add_pulls(status, found.view)
        status.pull_requests_at = iso(found.view_at)


def in_range(number: float) -> float:
    """Anyone who may push can write a run's refs, with any time or cost in them."""
    return min(number, _LATEST) if number > 0 else 0


def in_a_line(error: TasksyncError) -> str:
    return screen.line(str(error))


def _add_pulls(status: results.Status, view: "RunView") -> None:
    from tasksync.plan.runs import left_alone, pull_state

    for number, pull in sorted(view.pulls.items()):
        if item := view.items.get(number):
            state, title = pull_state(item, view), item.issue.title
            status.pull_requests.append(
                results.RunPull(
                    issue=number, title=title, url=pull.url, state=state.code, detail=state.words
                )
            )
    status.pull_requests.sort(key=lambda pull: list(_PULL_STYLES).index(pull.state))
    own = (row.issue for run in status.runs for row in run.issues if row.needs_person)
    shown = {*view.pulls, *view.holders, *own}
    for number, item in view.items.items():
        why = left_alone(item, view)
        if item.reason.code == "waiting":  # Another machine's run may have asked.
            why = item.reason._replace(words=f"it {item.reason.words}")
        if why and item.is_listed and number not in shown:
            note = incoming.line(why.words)
            status.left_alone.append(results.LeftAlone(issue=number, reason=why.code, note=note))


def render(status: results.Status) -> None:
    if status.pull_requests and status.pull_requests_at:
        seen = f"  as of {local_time(status.pull_requests_at)}; `tasksync sync --all` reads anew"
        say(("Open pull requests of runs", "bold"), (seen, "dim"))
    for pull in status.pull_requests[:_MOST_PULLS]:
        say(f"  #{pull.issue} {pull.title}  ", (pull.url, "dim"))
        say("    ", (f"It {pull.detail}.", _PULL_STYLES[pull.state]))
    if others := status.pull_requests[_MOST_PULLS:]:
        say((f"  and {len(others):,} more: `tasksync status --json`", "dim"))
    for note in list(dict.fromkeys(row.note for row in status.left_alone))[:_MOST_REASONS]:
        issues = numbers([row.issue for row in status.left_alone if row.note == note])
        say((f"A run leaves {issues} alone: ", "yellow"), f"{note}.")
    if status.pull_requests_error:
        say((f"The pull requests of runs are unknown. {status.pull_requests_error}", "dim"))
    for lease in status.leases:
        words = "free"
        if lease.expires:
            holder = (lease.holder or "").replace(f"{machine_name()}:", "this machine's process ")
            words = f"held by {holder} until {local_time(lease.expires)}"
            words += "" if lease.live else ", so it has expired"
        failed = f", after {counted(lease.attempts, 'failed attempt')}" if lease.attempts else ""
        say(("lease ", "yellow"), f"#{lease.issue} is {words}{failed}.")
    if status.leases_error:
        say((f"The leases are unknown. {status.leases_error}", "dim"))
