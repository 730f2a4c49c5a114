"""Leases on issues, kept as refs on the remote and changed only by compare-and-swap.

A lost race gives None or False. A remote that cannot be reached raises `RemoteUnreachable`, and
one that answers and refuses raises `PushRefused`.
"""

import json
import uuid
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tasksync.codec import decode, encode
from tasksync.git.command import (
    FETCH,
    STAND_IN_AUTHOR,
    Git,
    GitFailed,
    PushRefused,
    RemoteUnreachable,
    lines,
)

PREFIX = "refs/tasksync/claims/"
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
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


class Leases:
    """It writes no local ref for a lease and has no state, so threads can share it."""

    def __init__(self, git_dir: str, remote: str, seconds: float = 120) -> None:
        self._git, self._remote = Git.of(git_dir, seconds), remote

    def list(self) -> dict[int, Lease]:
        """Live, expired and freed ones, by issue number."""
        return self._read(f"{PREFIX}*")

    def read(self, number: int) -> Lease | None:
        return self._read(f"{PREFIX}{number}").get(number)

    def take(self, number: int, holder: str, expires: float, now: float) -> Lease | None:
        """Take a free or expired lease, with its attempts and notes."""
        old = self.read(number) or Lease(number, "", Record())
        if old.record.is_live(now):
            return None
        record = old.record._replace(holder=holder, expires=expires, term=uuid.uuid4().hex)
        done, current = self._swap(old, record)
        return current if done else None

    def renew(
        self,
        lease: Lease,
        expires: float,
        *,
        attempts: int | None = None,
        notes: Mapping[str, str] | None = None,
    ) -> Lease | None:
        """None if it was taken over. `attempts` and `notes` replace the old ones if given."""
        return self._change(lease, lambda old: _with(old, expires, attempts, notes))[1]

    def free(
        self, lease: Lease, *, attempts: int | None = None, notes: Mapping[str, str] | None = None
    ) -> bool:
        """False if it was taken over. The ref stays only to keep attempts or notes."""

        def freed(old: Record) -> Record | None:
            record = _with(old, 0, attempts, notes)._replace(holder="", term="")
            return record if record.attempts or record.notes else None

        return self._change(lease, freed)[0]

    def push(
        self,
        lease: Lease,
        expires: float,
        commit: str,
        branch: str,
        *,
        replaces: str | None = None,
        notes: Mapping[str, str] | None = None,
    ) -> Lease | None:
        """Move a branch and renew the lease, both or neither. None if it was taken over.

        The branch must fast-forward, unless `replaces` names the commit that it is at.
        """
        ref = f"refs/heads/{branch}"
        force = () if replaces is None else (f"--force-with-lease={ref}:{replaces}",)
        options, refspecs = ("--atomic", *force), (f"{commit}:{ref}",)
        return self._change(lease, lambda old: _with(old, expires, None, notes), options, refspecs)[
            1
        ]

    def _change(
        self,
        lease: Lease,
        change: Callable[[Record], Record | None],
        options: tuple[str, ...] = (),
        refspecs: tuple[str, ...] = (),
    ) -> tuple[bool, Lease | None]:
        for _ in range(_TRIES):
            done, current = self._swap(lease, change(lease.record), options, refspecs)
            if done:
                return True, current
            if not current or current.record.term != lease.record.term:
                return False, None
            lease = current  # still ours: another thread renewed it, or a reply was lost
        raise RemoteUnreachable(f"The lease on #{lease.number} keeps changing. Try again.")

    def _swap(
        self,
        old: Lease,
        record: Record | None,
        options: tuple[str, ...] = (),
        refspecs: tuple[str, ...] = (),
    ) -> tuple[bool, Lease | None]:
        """Whether the swap happened, and the lease as it is now. No record deletes the ref."""
        new = None if record is None else Lease(old.number, self._commit(record), record)
        ref = f"{PREFIX}{old.number}"
        options += (f"--force-with-lease={ref}:{old.oid}",)
        refspecs += (f"{new.oid if new else ''}:{ref}",)
        try:
            reply = self._git.run(*_PUSH, *options, "--", self._remote, *refspecs)
            if not reply.code:
                return True, new
            rows = reply.out.decode(errors="replace").split("\n")
            refusals = [row[2:].partition(":")[2] for row in rows if row.startswith("!")]
            reason = reply.err
        except GitFailed as error:
            refusals, reason = [], str(error)
        current = self.read(old.number)
        if current == new or (current.oid if current else "") != old.oid:
            return current == new, current
        if any("(stale info)" in one for one in refusals if one.startswith(f"{ref}\t")):
            return False, current  # somebody took it and freed it in between
        if any("[remote failure]" not in one for one in refusals):
            said = "; ".join(refusals).replace("\t", " ")
            raise PushRefused(f"{self._remote} refused the push: {said}\n{reason}")
        raise RemoteUnreachable(f"Cannot push to {self._remote}: {reason}")

    def _commit(self, record: Record) -> str:
        # A push of the commit that a ref already has always succeeds, so no two may be the same.
        message = json.dumps(encode(record) | {"nonce": uuid.uuid4().hex})
        git = self._git._replace(options=self._git.options + STAND_IN_AUTHOR)
        return git.text("commit-tree", "--no-gpg-sign", git.text("mktree"), stdin=f"{message}\n")

    def _read(self, pattern: str) -> dict[int, Lease]:
        failure = "they keep changing"
        for _ in range(_TRIES):
            oids = self._listed(pattern)
            records = self._records(set(oids.values()))
            if unknown := [f"{PREFIX}{n}" for n, oid in oids.items() if oid not in records]:
                # This fails if one was freed just now, and brings another commit if one moved.
                failure = self._git.run(*FETCH, "--refmap=", "--", self._remote, *unknown).err
                records = self._records(set(oids.values()))
            if all(oid in records for oid in oids.values()):
                return {number: Lease(number, oid, records[oid]) for number, oid in oids.items()}
        raise RemoteUnreachable(f"Cannot fetch the leases from {self._remote}: {failure}")

    def _listed(self, pattern: str) -> dict[int, str]:
        try:
            listed = self._git.text("ls-remote", "--", self._remote, pattern)
        except GitFailed as error:
            raise RemoteUnreachable(f"Cannot reach {self._remote}: {error}") from error
        rows = (row.partition(f"\t{PREFIX}") for row in listed.split("\n"))
        return {int(name): oid for oid, _, name in rows if name.isascii() and name.isdigit()}

    def _records(self, oids: set[str]) -> dict[str, Record]:
        """The records of those commits that are here."""
        if not (here := self._git.resolve(oids) if oids else {}):
            return {}
        rows = self._git.fields(
            "log", "-z", "--no-walk", "--format=%H %B", "--stdin", stdin=lines(here)
        )
        return {oid: _parse(text) for oid, _, text in (row.partition(" ") for row in rows)}


def _parse(message: str) -> Record:
    try:
        return decode(Record, json.loads(message))
    except ValueError:
        return Record()  # not a lease, so it holds nothing


def _with(
    old: Record, expires: float, attempts: int | None, notes: Mapping[str, str] | None
) -> Record:
    return old._replace(
        expires=expires,
        attempts=old.attempts if attempts is None else attempts,
        notes=dict(old.notes if notes is None else notes),
    )
