"""An issue's lease: who is at work on it, and all that has to outlive a job.

It is the message of a commit on the remote, so every machine knows it. A write to GitHub is noted
here before it goes out, and whichever job comes next sends what is still owed.
"""

import json
import math
import os
import socket
from collections.abc import Iterable
from typing import NamedTuple

from tasksync import migrate, paths
from tasksync.codec import decode, encode
from tasksync.lists.model import Entry
from tasksync.runner.pull_request.facts import Facts, Proposal
from tasksync.text import screen

# These fields name things, and would be useless with a part blanked out.
IDS = (
    *("holder", "term", "base", "branch", "earlier_branch", "head", "fork", "repo", "pull"),
    *("kind", "reopened", "handled", "sent", "key", "thread"),
)

_MOST_HANDLED = 1_000
_LARGEST = 2**31 - 1  # GitHub refuses a whole query that has a larger number


class OwedPull(NamedTuple):
    """A pushed branch whose pull request has yet to be opened, or brought up to date."""

    branch: str
    title: str = ""
    body: str = ""  # empty if the pull request exists
    base: str = ""
    draft: bool = False


class Lease(NamedTuple):
    """Every release reads the first four fields, so those keep their names and their meaning."""

    holder: str = ""  # "" once it is freed
    expires: float = 0.0
    term: str = ""  # new each time the lease is taken, and kept by renewals
    attempts: int = 0
    # What runs have done to the issue.
    has_label: bool = False  # A run could not take its progress label off.
    has_assigned: bool = False  # A run has assigned it, so it is no person's.
    earlier_branch: str = ""  # a branch of the remote that has an earlier try
    proposed: tuple[Proposal, ...] = ()  # the tasks of its last question or pull request
    proposed_at: float = 0  # on GitHub's clock
    talk_seen: str = ""  # a digest of what had been said when a job last found no word to split
    split_into: tuple[int, ...] = ()  # the issues that a split has made so far
    # Its last pull request, which GitHub may be slow to link to it.
    pull: int = 0
    facts: Facts | None = None
    reopened: str = ""  # the last reopening when its work was delivered
    rejected: int = 0  # the ended pull request that a person has been asked about
    handled: tuple[str, ...] = ()  # the keys of the feedback that has been worked on
    repairs: int = 0  # how many reworks in a row no person asked for
    has_tried_base: bool = False  # Its base was brought in for a red check, with no agent since.
    # What is owed to GitHub.
    owed_pull: OwedPull | None = None
    owes_auto_merge: bool = False
    entries: tuple[Entry, ...] = ()  # for the outbox: notes, answers and a question
    is_unreadable: bool = False  # Then nobody can tell who has it, so nobody takes it.

    def is_live(self, now: float) -> bool:
        return bool(self.holder) and now < self.expires

    def is_abandoned(self, now: float) -> bool:
        """Whether a run left without tidying up. Then its progress label means nothing."""
        return not self.is_live(now) and bool(self.holder or self.has_label)

    def handled_with(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.handled, *keys]))[-_MOST_HANDLED:]

    @property
    def owes(self) -> bool:
        return bool(self.owed_pull or self.owes_auto_merge or self.entries)


def parse(message: str) -> Lease:
    try:
        lease = decode(Lease, migrate.lease(json.loads(message)))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return Lease(is_unreadable=True)
    pulls = (lease.pull, *lease.split_into, *(lease.facts.below if lease.facts else ()))
    is_sane = math.isfinite(lease.expires) and all(0 <= number <= _LARGEST for number in pulls)
    return lease if is_sane else Lease(is_unreadable=True)


def stored(lease: Lease) -> dict[str, object]:
    return dict(screen.screened_record(encode(lease), IDS))


def machine_name() -> str:
    """Tells this machine from others, and gives its name away to nobody."""
    return f"machine-{paths.digest(f'{socket.gethostname()} {paths.state_dir()}')}"


def holder_name() -> str:
    return f"{machine_name()}:{os.getpid()}"
