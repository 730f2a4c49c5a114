"""Fetch, plan, apply. Importing this loads the network stack, which hooks avoid if they can."""

import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import anyio

from tasksync import files
from tasksync.errors import Busy, TasksyncError, Unreachable, UsageError
from tasksync.github import hosts, writes
from tasksync.github.client import Client
from tasksync.github.model import MARKER, Backlog, Mutation, Receipt, Repo, assume
from tasksync.github.reads import Reader
from tasksync.sync.job import Job, Mode
from tasksync.sync.list_run import ListRun
from tasksync.sync.planner.situation import Remote
from tasksync.sync.session import peers
from tasksync.sync.state import log
from tasksync.sync.state.cache import Cache
from tasksync.sync.state.log import Logged
from tasksync.sync.state.model import Home

_ROUNDS = 2


class Outcome(NamedTuple):
    backlog: Backlog
    runs: list[ListRun]
    receipts: list[Receipt]
    failure: TasksyncError | None = None  # the pull is applied, but a write's fate is unknown


def run_one(job: Job, mode: Mode) -> Outcome:
    return anyio.run(reconcile, [job], mode)


async def reconcile(jobs: Sequence[Job], mode: Mode) -> Outcome:
    """Reconcile lists that share a repository and labels. If this raises, no task has changed."""
    asked_at, cache = time.time(), Cache(jobs[0].home)
    async with visit(jobs[0].home, mode) as (client, reader):
        runs = [ListRun(job, dry=mode.dry) for job in jobs]
        remote = await _look(reader, cache, runs, mode, asked_at)

        receipts: list[Receipt] = []
        failure = None
        # Writes change what there is to plan, so plan again until nothing is left to send.
        for round in range(_ROUNDS + 1):
            orders = _step(runs, remote, may_write=round < _ROUNDS and failure is None)
            if not orders:
                break
            if mode.dry:
                new = [Receipt(mutation, "done") for mutation in orders]
            else:
                new, failure = await _send(client, jobs[0].home.repo, remote.backlog, orders)
            receipts += new
            remote = _after(remote, new)
            if not mode.dry:
                cache.save(remote.backlog)

        for run in runs:
            if not mode.dry and run.intent.pull and run.ledger.is_bound():
                run.ledger.note("applied", cache.status().revision)
    return Outcome(remote.backlog, runs, receipts, failure)


@asynccontextmanager
async def visit(home: Home, mode: Mode) -> AsyncIterator[tuple[Client, Reader]]:
    """A connection and, unless the run is dry, this repository's turn.

    Every fetch and write happens inside a turn and updates the cache before any list. So no list
    is ever planned against a read that is older than what it has seen or done.
    """
    if home.redirected and not hosts.override():
        raise UsageError(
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
        with files.open_lock(Cache(home).lock) as take:
            while not take():
                if time.monotonic() > client.deadline - mode.patience / 4:
                    raise Busy(f"Another run is still syncing {home.repo.name}. Try again soon.")
                await anyio.sleep(0.02)
            yield client, reader


async def _look(
    reader: Reader, cache: Cache, runs: list[ListRun], mode: Mode, asked_at: float
) -> Remote:
    began, status = time.time(), cache.status()
    # A fetch that began while this run waited for its turn is as good as its own.
    good_since = {"always": asked_at, "stale": began - runs[0].home.settings.ttl}
    current = good_since.get(mode.fetch, 0) < status.fetched_at <= began
    cached = cache.load() if current or mode.fetch not in good_since else None
    if mode.fetch == "never":
        if cached is None:
            raise Unreachable("There is no cache to fall back on. Run `tasksync pull`.")
        return Remote(cached)
    backlog = cached or await reader.backlog()

    entries = [entry for run in runs for entry in run.to_push()]
    followed = set().union(*(run.followed() for run in runs))
    unknown = followed.difference(backlog.issues, backlog.gone)
    if numbers := unknown | {entry.issue for entry in entries}:
        backlog = await reader.look_up(backlog, numbers)
    posted = {}
    for number in sorted({e.issue for e in entries if e.kind == "edited"} & set(backlog.issues)):
        comments = await reader.comments(number) if backlog.issues[number].comments else []
        posted[number] = frozenset(key for comment in comments for key in comment.markers)

    if not mode.dry and backlog != cached:
        cache.save(backlog, fetched_at=None if cached else began)
    return Remote(backlog, frozenset(numbers if cached else {*numbers, *backlog.issues}), posted)


def _step(runs: list[ListRun], remote: Remote, *, may_write: bool) -> dict[Mutation, str]:
    """Plan and commit each list. Returns the mutations, each once, with the list that asked."""
    here = {run.ledger.id: run.local.journal for run in runs}
    journals = peers.journals(runs[0].home.repo) | here
    orders: dict[object, tuple[Mutation, str]] = {}
    for run in runs:
        for mutation in run.step(remote, journals, may_write=may_write):
            orders.setdefault(mutation.key, (mutation, run.ledger.id))
    # Closes go last, so that no list labels an issue that another has just closed.
    return dict(sorted(orders.values(), key=lambda order: order[0].kind in ("close", "unlabel")))


async def _send(
    client: Client, repo: Repo, backlog: Backlog, orders: dict[Mutation, str]
) -> tuple[list[Receipt], TasksyncError | None]:
    receipts: list[Receipt] = []

    def record(batch: list[Receipt]) -> None:
        receipts.extend(batch)
        for mutation, outcome, detail in batch:
            kind, number, reason, _ = mutation
            words = "" if outcome == "done" else detail
            log.write(repo, Logged(orders[mutation], number, kind, reason, outcome, words))

    try:
        async for batch in writes.send(client, backlog, list(orders)):
            record(batch)
    except writes.Interrupted as stop:
        record(stop.receipts)
        return receipts, stop.failure
    for mutation, outcome, detail in receipts:
        if outcome == "unknown":
            what = f"GitHub failed to {mutation.kind} #{mutation.issue}: {detail}."
            return receipts, Unreachable(f"{what} Try again later with `tasksync push`.")
    return receipts, None


def _after(remote: Remote, receipts: list[Receipt]) -> Remote:
    """GitHub's side after the writes. An issue with a write of unknown fate must be reread."""
    backlog, fresh, refusals = remote.backlog, set(remote.fresh), dict(remote.refusals)
    posted = dict(remote.posted)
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
    return Remote(backlog, frozenset(fresh), posted, refusals)
