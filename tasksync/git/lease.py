"""Leases on issues, kept as refs on the remote and changed only by compare-and-swap.

A lost race gives None or False. A remote that cannot be reached raises `RemoteUnreachable`, and
one that answers and refuses raises `PushRefused`.
"""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tasksync import retry
from tasksync.codec import decode, encode
from tasksync.git import own_repo
from tasksync.git.command import GitFailed, RemoteUnreachable, lines
from tasksync.git.remote import Outdated, Remote, is_outage

PREFIX = "refs/tasksync/claims/"
_TRIES = 4


class Record(NamedTuple):
    """The message of a lease's commit."""

    holder: str = ""  # "" once it is freed
    expires: float = 0.0
    attempts: int = 0
    notes: Mapping[str, str] = {}
    term: str = ""  # new each time the lease is taken, and kept by renewals

    def is_live(self, now: float) -> bool:
        return bool(self.holder) and now < self.expires


class Lease(NamedTuple):
    number: int
    oid: str
    record: Record


class RefUpdate(NamedTuple):
    """A ref that moves together with a lease, or not at all."""

    ref: str
    commit: str
    replaces: str | None = None  # the commit that it must be at; "" for none, None for any


class Leases(NamedTuple):
    remote: Remote

    def every(self) -> dict[int, Lease]:
        """Live, expired and freed ones, by issue number."""
        return self._read(f"{PREFIX}*")

    def read(self, number: int) -> Lease | None:
        return self._read(f"{PREFIX}{number}*").get(number)  # without `*`, a missing ref fails

    def take(
        self,
        number: int,
        holder: str,
        expires: float,
        now: float,
        change: Callable[[Record], Record] = lambda old: old,
    ) -> Lease | None:
        """Take a free or expired lease, with its attempts and notes."""
        old = self.read(number) or Lease(number, "", Record())
        if old.record.is_live(now):
            return None
        record = change(old.record)._replace(holder=holder, expires=expires, term=uuid.uuid4().hex)
        done, current = self._swap(old, record)
        return current if done else None

    def change(
        self, lease: Lease, change: Callable[[Record], Record], along: Sequence[RefUpdate] = ()
    ) -> Lease | None:
        """None if it was taken over, and then no ref has moved."""
        return self._change(lease, change, along)[1]

    def free(self, lease: Lease, change: Callable[[Record], Record] = lambda old: old) -> bool:
        """False if it was taken over. The ref stays only to keep attempts or notes."""

        def freed(old: Record) -> Record | None:
            record = change(old)._replace(holder="", expires=0, term="")
            return record if record.attempts or record.notes else None

        return self._change(lease, freed)[0]

    def drop(self, leases: Sequence[Lease], other_refs: Sequence[str]) -> None:
        """Delete many in one push. A lease that has changed since it was read stays."""
        expected = {f"{PREFIX}{lease.number}": lease.oid for lease in leases}
        options = [f"--force-with-lease={ref}:{oid}" for ref, oid in expected.items()]
        self.remote.push([f":{ref}" for ref in (*expected, *other_refs)], options)

    def _change(
        self,
        lease: Lease,
        change: Callable[[Record], Record | None],
        along: Sequence[RefUpdate] = (),
    ) -> tuple[bool, Lease | None]:
        for _ in range(_TRIES):
            done, current = self._swap(lease, change(lease.record), along)
            if done:
                return True, current
            if not current or current.record.term != lease.record.term:
                return False, None
            lease = current  # It is still ours: the reply to an earlier change was lost.
        raise RemoteUnreachable(f"The lease on #{lease.number} keeps changing. Try again.")

    def _swap(
        self, old: Lease, record: Record | None, along: Sequence[RefUpdate] = ()
    ) -> tuple[bool, Lease | None]:
        """Whether the swap happened, and the lease as it is now. No record deletes the ref."""
        new = None if record is None else Lease(old.number, self._commit(record), record)
        own = RefUpdate(f"{PREFIX}{old.number}", new.oid if new else "", old.oid)
        options, refspecs = ["--atomic"] if along else [], []
        for ref, commit, replaces in (*along, own):
            options += [] if replaces is None else [f"--force-with-lease={ref}:{replaces}"]
            refspecs.append(f"{'+' if replaces is None else ''}{commit}:{ref}")

        def once() -> tuple[bool, Lease | None]:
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

    def _commit(self, record: Record) -> str:
        # A push of the commit that a ref already has always succeeds, so no two may be the same.
        message = json.dumps(encode(record) | {"nonce": uuid.uuid4().hex})
        return own_repo.note(self.remote.git, message)

    def _read(self, pattern: str) -> dict[int, Lease]:
        oids = by_number(self.remote.fetch(pattern))
        if not oids:
            return {}
        listing = ("log", "-z", "--no-walk", "--format=%H %B", "--stdin")
        rows = self.remote.git.fields(*listing, stdin=lines(oids.values()))
        records = {oid: _parse(text) for oid, _, text in (row.partition(" ") for row in rows)}
        return {n: Lease(n, oid, records.get(oid, Record())) for n, oid in oids.items()}


def by_number(refs: Mapping[str, str]) -> dict[int, str]:
    """Of refs that are named after an issue, the commit of each."""
    names = {ref.rpartition("/")[2]: oid for ref, oid in refs.items()}
    return {int(name): oid for name, oid in names.items() if name.isascii() and name.isdigit()}


def _parse(message: str) -> Record:
    try:
        return decode(Record, json.loads(message))
    except ValueError:
        return Record()  # It is not a lease, so it holds nothing.
