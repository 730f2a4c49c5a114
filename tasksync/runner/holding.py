"""One issue's lease while a run has it, and what the lease remembers from run to run."""

import os
import socket
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from tasksync.git.command import GitFailed
from tasksync.git.lease import Lease, Record
from tasksync.runner.model import Ended
from tasksync.runner.workplace import Workplace

BRANCH_PREFIX = "tasksync/"  # a run pushes to no other branch


class Notes(NamedTuple):
    """Stored in the lease, so every machine knows them. A field is never renamed."""

    label: str = ""  # not empty if a run could not take its progress label off
    branch: str = ""  # pushed, and its pull request may not exist yet
    body: str = ""  # of that pull request
    pr: str = ""  # the number of the last one, which GitHub may be slow to link to the issue
    handled: str = ""  # the keys of the review feedback that has been worked on
    repairs: str = ""  # how many reworks in a row no reviewer asked for
    saved: str = ""  # the branch with the work of an attempt that ended in a question

    @classmethod
    def of(cls, record: Record) -> "Notes":
        return cls(*(record.notes.get(name, "") for name in cls._fields))

    def stored(self) -> dict[str, str]:
        return {name: value for name, value in self._asdict().items() if value}


def is_abandoned(record: Record, now: float) -> bool:
    """Whether a run left the issue without tidying up. Then its progress label means nothing."""
    return not record.is_live(now) and bool(record.holder or Notes.of(record).label)


class Holding:
    """Renews the lease until it is freed. `on_loss` is called if another run may have it."""

    def __init__(self, place: Workplace, lease: Lease, on_loss: Callable[[], None]) -> None:
        self._leases, self._seconds = place.leases, place.settings.run.lease
        self._lease, self._on_loss = lease, on_loss
        self._turn, self._over = threading.Lock(), threading.Event()
        self.term, self.attempts = lease.record.term, lease.record.attempts
        self.notes = Notes.of(lease.record)
        self._is_pushing = False  # or the reply to a push was lost, so only the remote knows
        threading.Thread(target=self._keep, daemon=True).start()

    @classmethod
    def take(cls, place: Workplace, number: int, on_loss: Callable[[], None]) -> "Holding | None":
        holder, now = f"{socket.gethostname()}:{os.getpid()}", time.time()
        lease = place.leases.take(number, holder, now + place.settings.run.lease, now)
        return cls(place, lease, on_loss) if lease else None

    def confirm(self) -> None:
        """Renew it now, before a write that only its holder may make."""
        with self._turn:
            self._go_on_with(self._leases.renew(self._lease, time.time() + self._seconds))

    def push(self, commit: str, branch: str, notes: Notes, replaces: str | None = None) -> None:
        """The branch and the notes land together, and only if the lease is still this run's."""
        assert branch.startswith(BRANCH_PREFIX)
        with self._turn:
            until, stored = time.time() + self._seconds, notes.stored()
            self._is_pushing = True
            self._go_on_with(
                self._leases.push(
                    self._lease, until, commit, branch, replaces=replaces, notes=stored
                )
            )

    def free(self, *, has_label: bool) -> None:
        self._over.set()
        if self._is_pushing:
            self.confirm()
        with self._turn:
            notes = self.notes._replace(label="on" * has_label)
            self._leases.free(self._lease, attempts=self.attempts, notes=notes.stored())

    def _go_on_with(self, lease: Lease | None) -> None:
        if lease is None:
            raise Ended("lost", "another run has taken its lease over")
        self._lease = lease
        if self._is_pushing:
            self.notes, self._is_pushing = Notes.of(lease.record), False

    def _keep(self) -> None:
        while not self._over.wait(min(self._seconds / 3, 3600)):
            try:
                self.confirm()
            except Ended:
                break
            except GitFailed:
                if not self._lease.record.is_live(time.time()):
                    break
        if not self._over.is_set():
            self._on_loss()
