"""One sync: fetch, plan, commit, send, and plan again until nothing is left to send."""

import re
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from tasksync import files, paths
from tasksync.errors import TasksyncError, Unreachable, from_os
from tasksync.github.model import MARKER, Backlog, Mutation, PullRequest, WriteResult, assume
from tasksync.lists import log, peers, renames
from tasksync.lists.cache import Cache
from tasksync.lists.model import Entry
from tasksync.lists.task_list import TaskList
from tasksync.sync.fetch import Fetcher
from tasksync.sync.item import has_waiting_label
from tasksync.sync.list_sync import ListSync
from tasksync.sync.model import Remote
from tasksync.sync.prs import watched
from tasksync.sync.request import SyncRequest

REPOSITORIES_AT_ONCE = 4

_ROUNDS = 8  # a sub-issue's close frees its parent, and each close is followed by its label
_WRITE_LOCKS = 128


class Outcome(NamedTuple):
    backlog: Backlog
    runs: list[ListSync]
    results: list[WriteResult]
    failure: TasksyncError | None = None  # the pull is applied, but a write's fate is unknown


class Attempt(NamedTuple):
    """What became of the lists that share one cache."""

    lists: list[TaskList]
    outcome: Outcome | None
    failure: TasksyncError | None


def sync(lists: Sequence[TaskList], request: SyncRequest) -> Outcome:
    """Sync lists that share a repository and labels. If this raises, no task has changed."""
    with Fetcher(lists[0].checked().binding, request) as fetcher:
        return _Sync(fetcher, lists, request).run()


def sync_all(
    lists: Sequence[TaskList],
    request: SyncRequest,
    on_done: Callable[[Attempt], None] = lambda _: None,
) -> list[Attempt]:
    """One fetch for each repository, side by side. One's failure stops no other."""
    groups: dict[object, list[TaskList]] = {}
    for one in lists:
        groups.setdefault((Cache(one.binding).folder, one.binding.redirected), []).append(one)
    attempts = [Attempt(group, None, None) for group in groups.values()]

    def attempt(index: int) -> None:
        group = attempts[index].lists
        try:
            outcome = sync(group, request)
            attempts[index] = Attempt(group, outcome, outcome.failure)
        except (TasksyncError, OSError) as error:
            failure = from_os(error) if isinstance(error, OSError) else error
            attempts[index] = Attempt(group, None, failure)
        on_done(attempts[index])

    async def side_by_side() -> None:
        limiter = anyio.CapacityLimiter(REPOSITORIES_AT_ONCE)
        async with anyio.create_task_group() as group:
            for index in range(len(attempts)):
                group.start_soon(partial(anyio.to_thread.run_sync, attempt, index, limiter=limiter))

    if len(attempts) == 1:  # so that a hook which ends up asking nothing loads nothing
        attempt(0)
    elif attempts:
        import anyio.to_thread

        anyio.run(side_by_side)
    return attempts


class _Sync:
    def __init__(self, fetcher: Fetcher, lists: Sequence[TaskList], request: SyncRequest) -> None:
        self._fetcher, self._lists, self._request = fetcher, lists, request
        self._repo = lists[0].binding.repo
        self._runs: list[ListSync] = []
        self._results: list[WriteResult] = []
        self._asked: set[int] = set()  # to be written to, whether or not their turn came
        self._writable: set[int] = set()
        self._originals: dict[int, str] = {}
        self._details: set[tuple[str, object]] = set()  # what else has been asked in this run
        self._posted: dict[int, frozenset[str]] = {}
        self._refusals: dict[tuple[str, int], str] = {}

    def run(self) -> Outcome:
        fetcher, request = self._fetcher, self._request
        fetcher.refresh(request.fetch)
        if fetcher.listed and not request.dry:
            renames.follow(self._lists[0].binding, fetcher.backlog)
        self._runs = [ListSync(one, request) for one in self._lists]
        self._read()
        failure = None
        for rounds_left in reversed(range(_ROUNDS)):
            orders = self._plan(may_write=bool(rounds_left) and failure is None)
            if failure or not rounds_left:
                break
            try:
                self._send(orders)
                learned = [self._read_for_writing(), self._read_details()]
                if not (orders or any(learned)):
                    break
            except TasksyncError as error:
                failure = error
        for run in self._runs:
            run.let_git_collect()
        return Outcome(fetcher.backlog, self._runs, self._results, failure)

    def _read(self) -> None:
        """Read what the lists follow and the listing did not bring."""
        fetcher, backlog = self._fetcher, self._fetcher.backlog
        if self._request.fetch == "never":
            return
        followed = set().union(*(run.followed() for run in self._runs))
        entries = [entry for run in self._runs for entry in run.local.journal]
        owed = {entry.issue for entry in entries}
        numbers = followed.difference(backlog.issues, backlog.gone) | owed & set(backlog.gone)
        # No listing shows a closed issue that was reopened and lost the label.
        completed = {entry.issue for entry in entries if entry.kind == "completed"}
        numbers |= {n for n in completed & set(backlog.issues) if not backlog.issues[n].open}
        numbers |= self._request.admit | self._request.look_up
        self._read_for_writing(numbers - fetcher.read_now)

    def _read_for_writing(self, also: Collection[int] = ()) -> bool:
        """Read each issue that is owed a write, once it is this run's turn. False if none is."""
        fetcher = self._fetcher
        entries = [entry for run in self._runs for entry in run.to_push()]
        new = {entry.issue for entry in entries} - self._asked
        self._asked |= new
        ours = self._take_turns(new)
        closing = [entry for entry in entries if entry.kind == "completed" and entry.issue in ours]
        fetcher.look_up({*ours, *also}, open_prs=bool(closing))
        self._writable |= ours
        issues = fetcher.backlog.issues
        entries = [e for e in entries if e.issue in self._writable and e.issue in issues]
        unread = {entry.issue for entry in entries if _may_comment(entry)} - set(self._posted)
        for number in sorted(unread):
            comments = fetcher.reader.comments(number) if issues[number].comments else []
            self._posted[number] = frozenset(key for one in comments for key in one.markers)
        for number in {entry.duplicate_of for entry in entries} - {0, *self._originals}:
            self._originals[number] = fetcher.reader.issue_id(number)
        for run in self._runs:
            owes = any(e.kind in ("asked", "wait", "unwait") for e in run.to_push() if e in entries)
            if owes and self._is_new("label", name := run.binding.settings.waiting_label):
                fetcher.find_label(name)
                unread.add(0)
        return bool(ours or unread)

    def _read_details(self) -> bool:
        """Read what costs too much for a listing: review feedback, and answers to questions."""
        fetcher, fetch, backlog = self._fetcher, self._request.fetch, self._fetcher.backlog
        if fetch == "never":
            return False
        prs, questions = set(), {}
        for run in self._runs:
            settings = run.binding.settings
            wanted = (
                x for x in run.items.values() if fetch != "needed" or x.number in fetcher.read_now
            )
            for item in wanted:
                asks = has_waiting_label(item.issue, settings) or any(
                    e.kind == "wait" for e in item.tracked.entries
                )
                if asks and item.issue.open and item.issue.question is None:
                    questions[item.number] = settings.waiting_label
                for number in watched(item, backlog.viewer):
                    age = time.time() - backlog.prs.get(number, PullRequest(number)).feedback_at
                    if not (fetch == "stale" and 0 <= age < settings.ttl):
                        prs.add(number)
        prs = {number for number in prs if self._is_new("pr", number)}
        fetcher.look_up((), prs)
        asked = [n for n in questions if self._is_new("question", (n, n in self._writable))]
        for number in asked[: 2 if self._request.hurry else None]:  # a request each
            fetcher.read_question(number, questions[number])
        return bool(prs or asked)

    def _is_new(self, kind: str, name: object) -> bool:
        new = (kind, name) not in self._details
        self._details.add((kind, name))
        return new

    def _take_turns(self, numbers: set[int]) -> set[int]:
        """Two runs that read and write one issue at once would both send the same write.

        So an issue is locked from its read until the run ends. That holds up no other issue, and
        one that stays locked is left for the next push.
        """
        if self._request.dry:
            return numbers
        fetcher, taken = self._fetcher, set()
        until = time.monotonic() + min(30, (fetcher.deadline - time.monotonic()) / 2)
        held = {number % _WRITE_LOCKS for number in self._writable}
        for slot in sorted({number % _WRITE_LOCKS for number in numbers} - held):
            path = f"{paths.repo_dir(*self._repo)}/writing/{slot}"
            take = fetcher.enter_context(files.open_lock(path))
            while not take() and time.monotonic() < until:
                time.sleep(0.02)
            taken.update([slot] * take())
        return {number for number in numbers if number % _WRITE_LOCKS in held | taken}

    def _plan(self, *, may_write: bool) -> dict[Mutation, str]:
        """Plan and commit each list. Returns the mutations, each once, with the list that asked.

        Under the lock, the cache is at least as new as anything that a list has seen or done.
        """
        fetcher, dry = self._fetcher, self._request.dry
        for run in self._runs:
            run.ask_git(fetcher.backlog)
        orders: dict[object, tuple[Mutation, str]] = {}
        with nullcontext() if dry else files.locked(fetcher.cache.lock, 30):
            fresh, writable = frozenset(fetcher.read_now), frozenset(self._writable)
            remote = Remote(
                fetcher.backlog, fresh, writable, self._posted, self._refusals, self._originals
            )
            journals = peers.journals(self._repo)
            if dry:
                journals |= {run.state.id: run.local.journal for run in self._runs}
            for run in self._runs:
                for mutation in run.step(remote, journals, may_write=may_write):
                    orders.setdefault(mutation.key, (mutation, run.state.id))
                if not dry and run.request.pull and run.state.is_bound():
                    run.state.note("applied", fetcher.cache.stamp())
        # Closes go last, so that no list labels an issue that another has just closed.
        return dict(sorted(orders.values(), key=lambda order: order[0].kind == "close"))

    def _send(self, orders: dict[Mutation, str]) -> None:
        if not orders or self._request.dry:
            self._apply([WriteResult(mutation, "done") for mutation in orders])
            return
        from tasksync.github import writes

        unknown = []
        for results, failure in writes.send(
            self._fetcher.reader.client, self._fetcher.backlog, list(orders)
        ):
            self._apply(results)
            for mutation, outcome, detail in results:
                words = "" if outcome == "done" else detail
                entry = (mutation.issue, mutation.kind, mutation.reason, outcome, words)
                log.write(self._repo, log.Logged(orders[mutation], *entry))
                unknown += [f"{mutation.kind} #{mutation.issue}: {detail}"] * (outcome == "unknown")
            if failure:
                raise failure
        if unknown:
            again = "Try again later with `tasksync sync --all`."
            raise Unreachable(f"GitHub failed to {unknown[0]}. {again}")

    def _apply(self, results: list[WriteResult]) -> None:
        self._results += results
        for mutation, outcome, detail in results:
            if outcome == "refused":
                self._refusals[mutation.kind, mutation.issue] = detail
            elif outcome == "unknown":  # it has to be read again before anything is concluded
                self._writable.discard(mutation.issue)
                self._fetcher.read_now.discard(mutation.issue)
            elif keys := re.findall(MARKER, mutation.text):
                self._posted[mutation.issue] |= set(keys)

        def fold(backlog: Backlog) -> Backlog:
            for result in results:
                if result.outcome == "done":
                    backlog = assume(backlog, result, time.time())
            return backlog

        if any(result.outcome == "done" for result in results):
            self._fetcher.change(fold)


def _may_comment(entry: Entry) -> bool:
    proof = entry.proof
    has_receipt = proof and (proof.passed or (proof.work and not proof.work.is_empty))
    return bool(entry.text or has_receipt)
