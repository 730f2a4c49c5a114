"""The part of `status` that shows the leases and open pull requests of every machine's runs."""

import os
import time
from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from tasksync.cli import results
from tasksync.cli.terminal import iso, say
from tasksync.errors import TasksyncError, UsageError
from tasksync.git.command import GitFailed
from tasksync.git.lease import Record
from tasksync.github.model import Backlog
from tasksync.lists.cache import Cache
from tasksync.lists.model import Local
from tasksync.lists.state import NO_LIST
from tasksync.lists.task_list import TaskList, open_list
from tasksync.runner import history
from tasksync.runner.workspace import workplace
from tasksync.runner.workspace.store import looking
from tasksync.text import incoming, screen
from tasksync.text.wording import counted, numbers

if TYPE_CHECKING:
    from tasksync.plan.runs import RunView

_LATEST = 2**33
_MOST_PULLS, _MOST_REASONS = 20, 5  # that are printed
_PULL_STYLES = {"answer": "magenta", "review": "cyan", "work": "yellow"}  # in the order shown


def add_to(status: results.Status, named: str) -> "RunView | None":
    """For this checkout's repository. The view is from the cache, if runs are used there."""
    tasks, records = open_list(NO_LIST, folder=os.getcwd(), repo=named), {}
    try:
        with looking(tasks) as store:
            records = {n: x.record for n, x in store.leases().every().items()} if store else {}
    except GitFailed as error:
        status.leases_error = in_a_line(error)
    status.leases = [
        results.Lease(
            issue=number,
            holder=incoming.line(record.holder) or None,
            live=record.is_live(time.time()),
            expires=iso(in_range(record.expires)) if record.holder else None,
            attempts=record.attempts,
        )
        for number, record in sorted(records.items())
        if record.holder or record.attempts
    ]
    if not (records or (tasks.has_repo and history.has_runs(tasks.binding.repo))):
        return None
    try:
        return _add_pulls(status, tasks, records)
    except (UsageError, GitFailed) as error:
        status.pull_requests_error = in_a_line(error)
        return None


def view_from(
    place: workplace.Workplace, backlog: Backlog, records: Mapping[int, Record]
) -> "RunView":
    """What a run would make of this backlog and these leases. Nothing is asked or written."""
    # These take longer to load than all the rest of `status`.
    from tasksync.plan.request import SyncRequest
    from tasksync.runner.notes import is_abandoned
    from tasksync.runner.survey import view_of
    from tasksync.sync import engine
    from tasksync.sync.fetch import Fetcher

    abandoned = frozenset(n for n, record in records.items() if is_abandoned(record, time.time()))
    request = SyncRequest("never", pull=False, inherit=abandoned, dry=True)
    with Fetcher(place.binding, request, backlog) as fetcher:
        outcome = engine.sync_in_memory(fetcher, place.no_tasks, request, Local())
    return view_of(outcome.runs[0].items, outcome.backlog, place.settings, records)


def in_range(number: float) -> float:
    """Anyone who may push can write a run's refs, with any time or cost in them."""
    return min(number, _LATEST) if number > 0 else 0


def in_a_line(error: TasksyncError) -> str:
    return incoming.line(screen.screened(str(error)))


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"


def _add_pulls(status: results.Status, tasks: TaskList, records: Mapping[int, Record]) -> "RunView":
    from tasksync.plan.runs import left_alone, pull_state

    cache = Cache((place := workplace.find(tasks.checked())).binding)
    if (backlog := cache.load()) is None:
        raise UsageError("This machine has not read the issues yet. `tasksync list` asks GitHub.")
    view = view_from(place, backlog, records)
    for number, pull in sorted(view.pulls.items()):
        if item := view.items.get(number):
            state, title = pull_state(item, view), item.issue.title
            status.pull_requests.append(
                results.RunPull(
                    issue=number, title=title, url=pull.url, state=state.code, detail=state.words
                )
            )
    status.pull_requests.sort(key=lambda pull: list(_PULL_STYLES).index(pull.state))
    for number, item in view.items.items():
        is_shown = number in view.pulls or number in view.holders
        if item.is_listed and not is_shown and (why := left_alone(item, view)):
            note = incoming.line(why.words)
            status.left_alone.append(results.LeftAlone(issue=number, reason=why.code, note=note))
    feedback_read = (pull.feedback_at for pull in view.pulls.values() if pull.feedback_at)
    status.pull_requests_at = iso(min([cache.status().listed_at, *feedback_read]))
    return view


def render(status: results.Status) -> None:
    if status.pull_requests and status.pull_requests_at:
        seen = f"  as of {local_time(status.pull_requests_at)}; `tasksync list` asks GitHub now"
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
            words = f"held by {lease.holder} until {local_time(lease.expires)}"
            words += "" if lease.live else ", so it has expired"
        failed = f", after {counted(lease.attempts, 'failed attempt')}" if lease.attempts else ""
        say(("lease ", "yellow"), f"#{lease.issue} is {words}{failed}.")
    if status.leases_error:
        say((f"The leases are unknown. {status.leases_error}", "dim"))
