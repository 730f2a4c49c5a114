"""Fetch, plan, apply. Importing this loads the network stack, which hooks avoid if they can."""

import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import anyio

from tasksync import files
from tasksync.errors import Busy, Misuse, Trouble, Unreachable
from tasksync.github import hosts, writes
from tasksync.github.client import Client
from tasksync.github.model import MARKER, Backlog, Mutation, Receipt, assume
from tasksync.github.reads import Reader
from tasksync.sync import peers
from tasksync.sync.feed import Feed, Logged
from tasksync.sync.mirror import Job, Mirror, Mode
from tasksync.sync.situation import Sight
from tasksync.sync.state import Home

_ROUNDS = 2


class Outcome(NamedTuple):
    backlog: Backlog
    mirrors: list[Mirror]
    receipts: list[Receipt]
    trouble: Trouble | None = None  # the pull is applied, but a write's fate is unknown


def run(job: Job, mode: Mode) -> Outcome:
    return anyio.run(reconcile, [job], mode)


async def reconcile(jobs: Sequence[Job], mode: Mode) -> Outcome:
    """Reconcile lists that share a repository and labels. If this raises, no task has changed."""
    asked_at, feed = time.time(), Feed(jobs[0].home)
    async with visit(jobs[0].home, mode) as (client, reader):
        mirrors = [Mirror(job, dry=mode.dry) for job in jobs]
        sight = await _look(reader, feed, mirrors, mode, asked_at)

        receipts: list[Receipt] = []
        trouble = None
        # Writes change what there is to plan, so plan again until nothing is left to send.
        for round in range(_ROUNDS + 1):
            orders = _step(mirrors, sight, may_write=round < _ROUNDS and trouble is None)
            if not orders:
                break
            if mode.dry:
                new = [Receipt(mutation, "done") for mutation in orders]
            else:
                new, trouble = await _send(client, feed, sight.backlog, orders)
            receipts += new
            sight = _after(sight, new)
            if not mode.dry:
                feed.save(sight.backlog)

        for mirror in mirrors:
            if not mode.dry and mirror.intent.pull and mirror.ledger.is_bound():
                mirror.ledger.note("applied", feed.status().revision)
    return Outcome(sight.backlog, mirrors, receipts, trouble)


@asynccontextmanager
async def visit(home: Home, mode: Mode) -> AsyncIterator[tuple[Client, Reader]]:
    """A connection and, unless the run is dry, this repository's turn.

    Every fetch and write happens inside a turn and updates the cache before any list. So no list
    is ever planned against a read that is older than what it has seen or done.
    """
    if home.redirected and not hosts.override():
        raise Misuse(
            f"This list reached {home.repo.name} through GITHUB_GRAPHQL_URL, which is not set "
            "now. Set it again."
        )
    client = Client(
        home.repo.host, patience=mode.patience, in_a_hurry=mode.in_a_hurry, remember=not mode.dry
    )
    reader = Reader(client, home.repo, home.settings.label, home.settings.progress_label)
    async with client:
        if mode.dry:
            yield client, reader
            return
        with files.open_lock(Feed(home).lock) as take:
            while not take():
                if time.monotonic() > client.deadline - mode.patience / 4:
                    raise Busy(f"Another run is still syncing {home.repo.name}. Try again soon.")
                await anyio.sleep(0.02)
            yield client, reader


async def _look(
    reader: Reader, feed: Feed, mirrors: list[Mirror], mode: Mode, asked_at: float
) -> Sight:
    began, status = time.time(), feed.status()
    # A fetch that began while this run waited for its turn is as good as its own.
    good_since = {"always": asked_at, "stale": began - mirrors[0].home.settings.ttl}
    current = good_since.get(mode.fetch, 0) < status.fetched_at <= began
    cached = feed.load() if current or mode.fetch not in good_since else None
    if mode.fetch == "never":
        if cached is None:
            raise Unreachable("There is no cache to fall back on. Run `tasksync pull`.")
        return Sight(cached)
    backlog = cached or await reader.backlog()

    entries = [entry for mirror in mirrors for entry in mirror.to_push()]
    followed = set().union(*(mirror.followed() for mirror in mirrors))
    unknown = followed.difference(backlog.issues, backlog.gone)
    if numbers := unknown | {entry.issue for entry in entries}:
        backlog = await reader.look_up(backlog, numbers)
    posted = {}
    for number in sorted({e.issue for e in entries if e.kind == "edited"} & set(backlog.issues)):
        comments = await reader.comments(number) if backlog.issues[number].comments else []
        posted[number] = frozenset(key for comment in comments for key in comment.markers)

    if not mode.dry and backlog != cached:
        feed.save(backlog, fetched_at=None if cached else began)
    return Sight(backlog, frozenset(numbers if cached else {*numbers, *backlog.issues}), posted)


def _step(mirrors: list[Mirror], sight: Sight, *, may_write: bool) -> dict[Mutation, str]:
    """Plan and commit each list. Returns the mutations, each once, with the list that asked."""
    here = {mirror.ledger.id: mirror.world.journal for mirror in mirrors}
    journals = peers.journals(mirrors[0].home.repo) | here
    orders: dict[object, tuple[Mutation, str]] = {}
    for mirror in mirrors:
        for mutation in mirror.step(sight, journals, may_write=may_write):
            orders.setdefault(mutation.key, (mutation, mirror.ledger.id))
    # Closes go last, so that no list labels an issue that another has just closed.
    return dict(sorted(orders.values(), key=lambda order: order[0].kind in ("close", "unlabel")))


async def _send(
    client: Client, feed: Feed, backlog: Backlog, orders: dict[Mutation, str]
) -> tuple[list[Receipt], Trouble | None]:
    receipts: list[Receipt] = []

    def record(batch: list[Receipt]) -> None:
        receipts.extend(batch)
        for mutation, outcome, detail in batch:
            kind, number, reason, _ = mutation
            words = "" if outcome == "done" else detail
            feed.log(Logged(time.time(), orders[mutation], number, kind, reason, outcome, words))

    try:
        async for batch in writes.send(client, backlog, list(orders)):
            record(batch)
    except writes.Interrupted as stop:
        record(stop.receipts)
        return receipts, stop.trouble
    for mutation, outcome, detail in receipts:
        if outcome == "unknown":
            what = f"GitHub failed to {mutation.kind} #{mutation.issue}: {detail}."
            return receipts, Unreachable(f"{what} Try again later with `tasksync push`.")
    return receipts, None


def _after(sight: Sight, receipts: list[Receipt]) -> Sight:
    """GitHub's side after the writes. An issue with a write of unknown fate must be reread."""
    backlog, fresh, refusals = sight.backlog, set(sight.fresh), dict(sight.refusals)
    posted = dict(sight.posted)
    for receipt in receipts:
        kind, number, _, body = receipt.mutation
        if receipt.outcome == "refused":
            refusals[str(kind), number] = receipt.detail
        elif receipt.outcome == "unknown":
            fresh.discard(number)
        else:
            backlog = assume(backlog, receipt)
            if kind == "comment":
                posted[number] |= set(re.findall(MARKER, body))
    return Sight(backlog, frozenset(fresh), posted, refusals)
