"""The part of `status` that shows the leases of `tasksync run`, on every machine."""

import os
import time
from datetime import datetime

from tasksync.cli import results
from tasksync.cli.terminal import iso, say
from tasksync.lists.state import NO_LIST
from tasksync.lists.task_list import open_list
from tasksync.runner.store import looking
from tasksync.text import incoming
from tasksync.text.wording import counted

_LATEST = 2**33  # anyone who may push can write a lease, with any time in it


def here(named: str) -> list[results.Lease]:
    """Those of this checkout's repository that are held, expired, or count an attempt."""
    with looking(open_list(NO_LIST, folder=os.getcwd(), repo=named)) as store:
        leases = sorted(store.leases().every().values()) if store else []
    return [
        results.Lease(
            issue=number,
            holder=incoming.line(record.holder) or None,
            live=record.is_live(time.time()),
            expires=iso(min(_LATEST, max(0, record.expires))) if record.holder else None,
            attempts=record.attempts,
        )
        for number, _, record in leases
        if record.holder or record.attempts
    ]


def render(status: results.Status) -> None:
    for one in status.leases:
        words = "free"
        if one.expires:
            at = f"{datetime.fromisoformat(one.expires).astimezone():%Y-%m-%d %H:%M}"
            words = f"held by {one.holder} until {at}" + ", so it has expired" * (not one.live)
        failed = f", after {counted(one.attempts, 'failed attempt')}" * bool(one.attempts)
        say(("lease ", "yellow"), f"#{one.issue} is {words}{failed}.")
    if status.leases_error:
        say((f"The leases are unknown. {status.leases_error}", "dim"))
