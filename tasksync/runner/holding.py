"""One issue's lease while a job has it."""

import os
import socket
import threading
import time
from collections.abc import Callable, Sequence

from tasksync.git.command import GitFailed, RemoteUnreachable
from tasksync.git.lease import Lease, Leases, Record, RefUpdate
from tasksync.runner.endings import LOST, LeaseLost
from tasksync.runner.notes import Notes


def holder_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


class Holding:
    """Renews the lease until it is freed. `on_loss` is called if another run may have it.

    `notes` and `attempts` are what the remote has. After a change that got no reply they ask it
    first, so nothing is decided or overwritten on a guess. They can then raise as `update` does.
    """

    def __init__(
        self, leases: Leases, lease: Lease, seconds: int, on_loss: Callable[[], None]
    ) -> None:
        self._leases, self._lease, self._seconds, self._on_loss = leases, lease, seconds, on_loss
        self._turn, self._over = threading.Lock(), threading.Event()
        self._is_unsure = False
        self.id = lease.record.term[:6]
        threading.Thread(target=self._keep, daemon=True).start()

    @classmethod
    def take(
        cls, leases: Leases, number: int, seconds: int, on_loss: Callable[[], None]
    ) -> "Holding | None":
        def taken_over(old: Record) -> Record:
            """A holder that never freed the lease has not taken its label off either."""
            return _with(old, Notes.of(old)._replace(has_label=True), None) if old.holder else old

        now = time.time()
        lease = leases.take(number, holder_name(), now + seconds, now, taken_over)
        return cls(leases, lease, seconds, on_loss) if lease else None

    @property
    def notes(self) -> Notes:
        return Notes.of(self._confirmed())

    @property
    def attempts(self) -> int:
        return self._confirmed().attempts

    @property
    def renewed_at(self) -> float:
        """When the lease was last known to be this job's."""
        return self._lease.record.expires - self._seconds

    def update(
        self,
        notes: Notes | None = None,
        attempts: int | None = None,
        along: Sequence[RefUpdate] = (),
    ) -> None:
        """Renew it with these changes. It raises LeaseLost, so it comes before a write."""

        def changed(old: Record) -> Record:
            return _with(old, notes, attempts)._replace(expires=time.time() + self._seconds)

        with self._turn:
            try:
                lease = self._leases.change(self._lease, changed, along)
            except RemoteUnreachable:
                self._is_unsure |= notes is not None or attempts is not None
                raise
            if lease is None:
                raise LeaseLost(LOST)
            self._lease, self._is_unsure = lease, False

    def others(self) -> dict[int, Record]:
        with self._turn:  # Two fetches into one repository can fail on a lock.
            every = self._leases.every()
        return {n: lease.record for n, lease in every.items() if n != self._lease.number}

    def free(self, change: Callable[[Notes], Notes], attempts: int | None) -> None:
        self.stop_renewing()
        with self._turn:
            self._leases.free(self._lease, lambda old: _with(old, change(Notes.of(old)), attempts))

    def stop_renewing(self) -> None:
        self._over.set()

    def _confirmed(self) -> Record:
        if self._is_unsure:
            self.update()
        return self._lease.record

    def _keep(self) -> None:
        while not self._over.wait(min(self._seconds / 3, 3600)):
            try:
                self.update()
            except LeaseLost:
                break
            except GitFailed:
                continue  # The work goes on through an outage, since no push passes a lost lease.
        if not self._over.is_set():
            self._on_loss()


def _with(old: Record, notes: Notes | None, attempts: int | None) -> Record:
    return old._replace(
        notes=old.notes if notes is None else notes.stored(),
        attempts=old.attempts if attempts is None else attempts,
    )
