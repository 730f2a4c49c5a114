"""One sync: fetch, plan, commit, send, and plan again until nothing is left to send."""

from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from tasksync import files
from tasksync.errors import TRY_AGAIN, TasksyncError, Unreachable, from_os
from tasksync.github.model import Backlog, Mutation, WriteResult
from tasksync.lists import claims, log, peers, renames
from tasksync.lists.cache import Cache
from tasksync.lists.model import Entry, Local, Record, Snapshot
from tasksync.lists.task_list import TaskList
from tasksync.plan.request import SyncRequest
from tasksync.sync import reconcile
from tasksync.sync.fetch import Fetcher
from tasksync.sync.list_sync import ListSync
from tasksync.sync.lookups import Lookups
from tasksync.sync.surroundings import Surroundings

REPOSITORIES_AT_ONCE = 4

_ROUNDS = 8  # a sub-issue's close frees its parent, and each close is followed by its label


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
    """Sync lists that share a repository and labels."""
    with Fetcher(lists[0].checked().binding, request) as fetcher:
        name_is_new = not fetcher.cache.status().repo_id
        fetcher.refresh(request.fetch)
        if fetcher.listed and not request.saves_nothing:
            renames.follow(lists[0].binding, fetcher.backlog, name_is_new=name_is_new)
        return _Sync(fetcher, lists, request).run()


def send(
    fetcher: Fetcher, tasks: TaskList, request: SyncRequest, entries: Collection[Entry] = ()
) -> ListSync:
    """Plan for a run, whose lease stands in for a list, and send what these entries ask for."""
    issues, records = fetcher.backlog.issues, {}
    for number in {entry.issue for entry in entries}:
        reopened = issues[number].reopened if number in issues else ""
        records[number] = Record(str(number), known=True, reopened=reopened)
    local = Local(Snapshot(records), journal=tuple(entries))
    outcome = _Sync(fetcher, [tasks], request._replace(in_memory=True), local).run()
    if outcome.failure:
        raise outcome.failure
    return outcome.runs[0]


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
    def __init__(
        self,
        fetcher: Fetcher,
        lists: Sequence[TaskList],
        request: SyncRequest,
        local: Local | None = None,
    ) -> None:
        self._fetcher, self._request = fetcher, request
        self._repo = lists[0].binding.repo
        self._results: list[WriteResult] = []
        self._runs = [ListSync(one, request, local) for one in lists]
        self._assumed = {
            run.state.id: run.assume_missed() for run in self._runs if request.saves_nothing
        }
        self._lookups = Lookups(fetcher, self._runs, request)
        self._surroundings = Surroundings(fetcher, request)

    def run(self) -> Outcome:
        orphaned = [n for n, claim in claims.every(self._repo).items() if not claim.is_live()]
        for run in self._runs:
            run.note_orphans(orphaned)
            if run.request.reconcile:
                run.owe(*reconcile.drift(self._fetcher, run.binding))
        self._surroundings.read_for_start()
        self._lookups.before_planning()
        self._surroundings.read_parents()
        failure = None
        for rounds_left in reversed(range(_ROUNDS)):
            before = [run.local for run in self._runs]
            orders = self._plan(may_write=bool(rounds_left) and failure is None)
            if failure or not rounds_left:
                break
            try:
                self._send(orders)
                # What one list has given up or finished changes what is free for the others.
                moved = len(before) > 1 and before != [run.local for run in self._runs]
                learned = [self._lookups.after_planning(), self._surroundings.read_parents()]
                if not (any(learned) or orders or moved):
                    break
            except TasksyncError as error:
                failure = error
        for run in self._runs:
            run.let_git_collect()
        return Outcome(self._fetcher.backlog, self._runs, self._results, failure)

    def _plan(self, *, may_write: bool) -> dict[Mutation, str]:
        """Plan and commit each list. Returns the mutations, each once, with the list that asked.

        Under the lock, the cache is at least as new as anything that a list has seen or done.
        """
        fetcher, unsaved = self._fetcher, self._request.saves_nothing
        for run in self._runs:
            run.ask_git(fetcher.backlog)
        own = {run.state.id: run.local.journal for run in self._runs if not run.request.reconcile}
        journals = peers.journals(self._repo) | own
        for run in self._runs:
            run.look_for_blockers_work(journals, fetcher.backlog)
        orders: dict[object, tuple[Mutation, str]] = {}
        with nullcontext() if unsaved else files.locked(fetcher.cache.lock, 30):
            remote = self._lookups.remote()
            journals = journals if unsaved else peers.journals(self._repo)
            for run in self._runs:
                for mutation in run.step(remote, journals, self._assumed, may_write=may_write):
                    orders.setdefault(mutation.key, (mutation, run.state.name or ""))
                if not unsaved and run.request.pull and run.state.is_bound():
                    run.state.note("applied", fetcher.cache.stamp())
        # Closes go last, so that no list labels an issue that another has just closed.
        return dict(sorted(orders.values(), key=lambda order: order[0].kind == "close"))

    def _send(self, orders: dict[Mutation, str]) -> None:
        if not orders:
            return
        before = self._fetcher.backlog
        if self._request.dry:
            self._apply([WriteResult(mutation, "done") for mutation in orders], before)
            return
        from tasksync.github import writes

        if any(mutation.body for mutation in orders):
            self._fetcher.before_writing()
        unknown = []
        # Another process may have found since the plan that an issue has lost the label.
        wanted = [mutation for mutation in orders if mutation.issue in before.issues]
        for results, failure in writes.send(self._fetcher.reader, before, wanted):
            self._apply(results, before)
            for mutation, outcome, detail in results:
                words = "" if outcome == "done" else detail
                entry = (mutation.issue, mutation.kind, mutation.reason, outcome, words)
                log.write(self._repo, log.Logged(orders[mutation], *entry))
                if outcome == "unknown":
                    unknown.append(f"{mutation.kind} #{mutation.issue}: {detail}")
            if failure:
                raise failure
        if unknown:
            raise Unreachable(f"GitHub failed to {unknown[0]}. {TRY_AGAIN}")

    def _apply(self, results: list[WriteResult], before: Backlog) -> None:
        self._results += results
        self._lookups.learn(results, before)
