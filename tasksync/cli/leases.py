"""The part of `status` that shows the leases of `tasksync run`, on every machine."""

import os
import time
from datetime import datetime

from tasksync.cli import results
from tasksync.cli.terminal import iso, say
from tasksync.git import checkout
from tasksync.git.lease import Leases
from tasksync.github import discovery, hosts
from tasksync.lists.project import work_out
from tasksync.text import incoming
from tasksync.text.wording import counted

_SECONDS = 5
_LATEST = 2**33  # anyone who may push can write a lease, with any time in it


def here(named: str) -> list[results.Lease]:
    """Those of this checkout's repository that are held, expired, or count an attempt."""
    folder = os.getcwd()
    repo, found = work_out(folder, named).repo, checkout.find(folder)
    if not (repo and found and (remote := discovery.remote_for(repo, folder))):
        return []
    if hosts.is_redirected(repo.host) and remote in discovery.remotes(folder):
        return []  # the issues are on another server than this remote
    leases = sorted(Leases(found[1], remote, _SECONDS).list().values())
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
