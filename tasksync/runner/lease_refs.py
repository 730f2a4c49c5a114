"""Leases on issues, kept as refs on the remote and changed only by compare-and-swap.

A lost race gives None or False. A remote that cannot be reached raises `RemoteUnreachable`, and
one that answers and refuses raises `PushRefused`.
"""

import json
import re
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tasksync import retry
from tasksync.errors import TasksyncError
from tasksync.git import own_repo
from tasksync.git.command import GitFailed, RemoteUnreachable, lines
from tasksync.git.remote import Outdated, Remote, is_outage
from tasksync.runner.lease import Lease, holder_name, parse, stored

PREFIX = "refs/tasksync/claims/"
LOST = "another run has taken its lease over"
_TRIES = 4


class LeaseLost(TasksyncError):
    """Another run has the issue now, so this one may write nothing more."""


class LeaseRef(NamedTuple):
    number: int
    oid: str
    record: Lease


class RefUpdate(NamedTuple):
    """A ref that moves together with a lease, or not at all."""

    ref: str
    commit: str
    replaces: str | None = None  # the commit that it must be at; "" for none, None for any


class Leases(NamedTuple):
    remote: Remote

    def every(self) -> dict[int, LeaseRef]:
        """Live, expired and freed ones, by issue number."""
        return self._read(f"{PREFIX}*")

    def read(self, number: int) -> LeaseRef | None:
        return self._read(f"{PREFIX}{number}*").get(number)  # without `*`, a missing ref fails

    def take(
        self,
        number: int,
        holder: str,
        expires: float,
        now: float,
        change: Callable[[Lease], Lease] = lambda old: old,
    ) -> LeaseRef | None:
        """Take a free or expired lease, with all that it remembers."""
        old = self.read(number) or LeaseRef(number, "", Lease())
        if old.record.is_live(now) or old.record.is_unreadable:
            return None
        record = change(old.record)._replace(holder=holder, expires=expires, term=uuid.uuid4().hex)
        done, current = self._swap(old, record)
        return current if done else None

    def change(
        self, lease: LeaseRef, change: Callable[[Lease], Lease], along: Sequence[RefUpdate] = ()
    ) -> LeaseRef | None:
        """None if it was taken over, and then no ref has moved."""
        return self._change(lease, change, along)[1]

    def free(self, lease: LeaseRef, change: Callable[[Lease], Lease] = lambda old: old) -> bool:
        """False if it was taken over. The ref stays only if there is something to remember."""

        def freed(old: Lease) -> Lease | None:
            record = change(old)._replace(holder="", expires=0, term="")
            return record if record != Lease() else None

        return self._change(lease, freed)[0]

    def drop(self, leases: Sequence[LeaseRef], other_refs: Sequence[str]) -> None:
        """Delete many in one push. A lease that has changed since it was read stays."""
        expected = {f"{PREFIX}{lease.number}": lease.oid for lease in leases}
        options = [f"--force-with-lease={ref}:{oid}" for ref, oid in expected.items()]
        self.remote.push([f":{ref}" for ref in (*expected, *other_refs)], options)

    def _change(
        self,
        lease: LeaseRef,
        change: Callable[[Lease], Lease | None],
        along: Sequence[RefUpdate] = (),
    ) -> tuple[bool, LeaseRef | None]:
        for _ in range(_TRIES):
            done, current = self._swap(lease, change(lease.record), along)
            if done:
                return True, current
            if not current or current.record.term != lease.record.term:
                return False, None
            lease = current  # It is still ours: the reply to an earlier change was lost.
        raise RemoteUnreachable(f"The lease on #{lease.number} keeps changing. Try again.")

    def _swap(
        self, old: LeaseRef, record: Lease | None, along: Sequence[RefUpdate] = ()
    ) -> tuple[bool, LeaseRef | None]:
        """Whether the swap happened, and the lease as it is now. No record deletes the ref."""
        new = None if record is None else self._commit(old.number, record)
        own = RefUpdate(f"{PREFIX}{old.number}", new.oid if new else "", old.oid)
        options, refspecs = ["--atomic"] if along else [], []
        for ref, commit, replaces in (*along, own):
            options += [] if replaces is None else [f"--force-with-lease={ref}:{replaces}"]
            refspecs.append(f"{'+' if replaces is None else ''}{commit}:{ref}")

        def once() -> tuple[bool, LeaseRef | None]:
            try:
                self.remote.push(refspecs, options)
            except GitFailed as error:
                current = self.read(old.number)
                has_moved = current == new or (current.oid if current else "") != old.oid
                # A lease can be outdated and yet look the same: taken and freed in between.
                if has_moved or (isinstance(error, Outdated) and not along):
                    return current == new, current
                raise
            return True, new

        return retry.retried(once, is_outage)

    def _commit(self, number: int, record: Lease) -> LeaseRef:
        """The record is read back, so that this machine goes by the same words as any other."""
        # A push of the commit that a ref already has always succeeds, so no two may be the same.
        message = json.dumps(stored(record) | {"nonce": uuid.uuid4().hex})
        return LeaseRef(number, own_repo.note(self.remote.git, message), parse(message))

    def _read(self, pattern: str) -> dict[int, LeaseRef]:
        oids = by_number(self.remote.fetch(pattern))
        if not oids:
            return {}
        listing = ("log", "-z", "--no-walk", "--format=%H %B", "--stdin")
        rows = self.remote.git.fields(*listing, stdin=lines(oids.values()))
        records = {oid: parse(text) for oid, _, text in (row.partition(" ") for row in rows)}
        return {n: LeaseRef(n, oid, records.get(oid, parse(""))) for n, oid in oids.items()}


class HeldLease:
    """One issue's lease while a job has it. It is renewed until it is freed."""

    def __init__(
        self, leases: Leases, ref: LeaseRef, seconds: int, on_loss: Callable[[], None]
    ) -> None:
        self._leases, self._ref, self._seconds, self._on_loss = leases, ref, seconds, on_loss
        self._turn, self._over = threading.Lock(), threading.Event()
        self._noted: dict[str, Any] = {}
        self._is_unsure = False
        self.id = ref.record.term[:6]
        threading.Thread(target=self._keep, daemon=True).start()

    @classmethod
    def take(
        cls, leases: Leases, number: int, seconds: int, on_loss: Callable[[], None]
    ) -> "HeldLease | None":
        """`on_loss` is called if another run may have taken it over."""

        def taken_over(old: Lease) -> Lease:
            """A holder that never freed the lease has not taken its label off either."""
            return old._replace(has_label=True) if old.holder else old

        now = time.time()
        ref = leases.take(number, holder_name(), now + seconds, now, taken_over)
        return cls(leases, ref, seconds, on_loss) if ref else None

    @property
    def lease(self) -> Lease:
        """After a change that got no reply this asks the remote, so nothing goes by a guess."""
        if self._is_unsure:
            self.save()
        return self._ref.record._replace(**self._noted)

    @property
    def renewed_at(self) -> float:
        """When the lease was last known to be this job's."""
        return self._ref.record.expires - self._seconds

    def note(self, **changes: Any) -> None:
        """A change that can wait for the next push, because a kill would only repeat a read."""
        with self._turn:
            self._noted |= changes

    def save(self, along: Sequence[RefUpdate] = (), **changes: Any) -> None:
        """Renew it with these changes. It raises LeaseLost, so it comes before a write."""

        def changed(old: Lease) -> Lease:
            return old._replace(**self._noted | changes, expires=time.time() + self._seconds)

        with self._turn:
            # Whether or not this push arrives, an older note must not undo it later.
            self._noted = {key: new for key, new in self._noted.items() if key not in changes}
            try:
                ref = self._leases.change(self._ref, changed, along)
            except RemoteUnreachable:
                self._is_unsure |= bool(changes)
                raise
            if ref is None:
                raise LeaseLost(LOST)
            self._ref, self._noted, self._is_unsure = ref, {}, False

    def others(self) -> dict[int, Lease]:
        with self._turn:  # Two fetches into one repository can fail on a lock.
            every = self._leases.every()
        return {number: ref.record for number, ref in every.items() if number != self._ref.number}

    def free(self, *, forget: bool = False) -> None:
        """With `forget`, the issue has closed, and only a label that is still on matters."""

        def final(old: Lease) -> Lease:
            lease = old._replace(**self._noted)
            return Lease(has_label=lease.has_label) if forget else lease

        self.stop_renewing()
        with self._turn:
            self._leases.free(self._ref, final)

    def stop_renewing(self) -> None:
        self._over.set()

    def _keep(self) -> None:
        while not self._over.wait(min(self._seconds / 3, 3600)):
            try:
                self.save()
            except LeaseLost:
                break
            except GitFailed:
                continue  # The work goes on through an outage, since no push passes a lost lease.
        if not self._over.is_set():
            self._on_loss()


def by_number(refs: Mapping[str, str]) -> dict[int, str]:
    """Of refs that are named after an issue, the commit of each."""
    names = {ref.rpartition("/")[2]: oid for ref, oid in refs.items()}
    return {int(name): oid for name, oid in names.items() if re.fullmatch(r"[1-9][0-9]{0,8}", name)}
