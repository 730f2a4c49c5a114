"""What the command line may know of runs. Nothing here starts a job or writes to GitHub.

`overview` is for `status`, `attempts_on` for `show`, and `take_over` for `start`.
"""

import time
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from tasksync.errors import TasksyncError
from tasksync.git.command import GitFailed
from tasksync.git.remote import Remote
from tasksync.git.run_branches import branch_name, issue_of
from tasksync.github.model import Backlog
from tasksync.lists.cache import Cache
from tasksync.lists.task_list import TaskList
from tasksync.runner import history, saved
from tasksync.runner.attempt.state import AttemptState as AttemptState
from tasksync.runner.history import KILLED as KILLED
from tasksync.runner.history import PastRun as PastRun
from tasksync.runner.history import has_runs as has_runs
from tasksync.runner.lease import Lease as Lease
from tasksync.runner.lease import machine_name as machine_name
from tasksync.runner.lease_refs import Leases
from tasksync.runner.saved import is_hex as is_hex
from tasksync.runner.workspace import workplace
from tasksync.runner.workspace.store import Store, looking

if TYPE_CHECKING:
    from tasksync.plan.runs import RunView

_MOST_RUNS, _WEEK = 50, 7 * 86_400  # A timer can start dozens in a night.
_HURRIED, _PATIENT = 3, 20  # seconds for the remote


class Overview(NamedTuple):
    runs: list[PastRun]  # this machine's, newest first
    kept: list[AttemptState]  # the jobs that have left files which no commit holds
    leases: Mapping[int, Lease] = {}
    leases_error: TasksyncError | None = None
    view: "RunView | None" = None  # from the cache, if runs are used in this repository
    view_error: TasksyncError | None = None
    view_at: float = 0


class Attempts(NamedTuple):
    """On one issue, oldest first."""

    known: list[AttemptState]
    own: list[AttemptState]  # Only these can be trusted with a path, a branch or a command.
    error: GitFailed | None = None  # why those of other machines are unknown
    lease: Lease = Lease()
    branch: str = ""  # the local one that has been given the newest work


def overview(tasks: TaskList, named: str) -> Overview:
    """`tasks` is for this checkout's repository, and `named` may narrow the past runs to one."""
    runs = list(islice(_of_the_last_week(named), _MOST_RUNS))
    kept = history.kept_files(tasks.binding.repo if named and tasks.has_repo else None)
    found = Overview(runs, kept)
    try:
        with looking(tasks) as store:
            refs = Leases(store.remote).every() if store else {}
        found = found._replace(leases={number: ref.record for number, ref in refs.items()})
    except GitFailed as error:
        found = found._replace(leases_error=error)
    if not (found.leases or (tasks.has_repo and has_runs(tasks.binding.repo))):
        return found
    try:
        cache = Cache((place := workplace.find(tasks.checked())).binding)
        backlog = cache.load()
        listed_at = cache.status().listed_at if backlog else time.time()
        view = view_from(place, backlog, found.leases)
    except TasksyncError as error:
        return found._replace(view_error=error)
    feedback_read = (pull.feedback_at for pull in view.pulls.values() if pull.feedback_at)
    return found._replace(view=view, view_at=min([listed_at, *feedback_read]))


def view_from(
    place: workplace.Workplace, backlog: Backlog | None, leases: Mapping[int, Lease]
) -> "RunView":
    """What a run would make of this backlog and these leases. Nothing is written.

    GitHub is asked only if there is no backlog, as on a machine that has never synced.
    """
    # These take longer to load than all the rest of `status`.
    from tasksync.plan.request import SyncRequest
    from tasksync.runner import survey
    from tasksync.sync.fetch import Fetcher

    request = SyncRequest("never" if backlog else "always", dry=True, patience=20)
    with Fetcher(place.binding, request, backlog) as fetcher:
        if backlog is None:
            fetcher.refresh("always")
        items = survey.items_of(fetcher, place, leases, "never")
        return survey.view_of(items, fetcher.backlog, place.settings, leases)


def attempts_on(tasks: TaskList, number: int, *, in_session: bool) -> Attempts:
    seconds = _HURRIED if in_session else _PATIENT
    repo, shared, failure = tasks.binding.repo, [], None
    try:
        with looking(tasks) as store:
            shared = saved.on_remote(_within(store, seconds), number) if store else []
    except GitFailed as error:
        failure = error
    return Attempts(saved.attempts(repo, number, shared), history.reports_on(repo, number), failure)


def take_over(tasks: TaskList, number: int) -> Attempts:
    """Put the saved work on a local branch. The checkout and the remote stay as they are."""
    repo = tasks.binding.repo
    found, shared = Attempts([], history.reports_on(repo, number)), []
    with looking(tasks) as store:
        if store is None:
            return found
        remote = _within(store, _PATIENT)
        try:
            found = found._replace(
                lease=ref.record if (ref := Leases(remote).read(number)) else Lease()
            )
            shared = saved.on_remote(remote, number)
        except GitFailed as error:  # This machine's own work needs no remote.
            found = found._replace(error=error)
        known = saved.since_delivery(saved.attempts(repo, number, shared), found.lease)
        found = found._replace(known=known)
        return found._replace(branch=_keep_newest(store, remote, number, found))


def _keep_newest(store: Store, remote: Remote, number: int, found: Attempts) -> str:
    usable = (x for x in reversed(found.known) if is_hex(x.id) and is_hex(x.work))
    commit, branch = "", found.lease.earlier_branch
    if state := next((x for x in usable if remote.git.resolve([x.work])), None):
        commit, branch = state.work, branch_name(number, state.id)
        if state in found.own:  # Work that a later attempt did not change keeps its first branch.
            branch = state.branch or branch
    elif issue_of(branch) == number and is_hex(branch.partition("-")[2]):
        commit = remote.fetch(f"refs/heads/{branch}*").get(f"refs/heads/{branch}", "")
    return saved.keep_locally(store.place, store.git_dir, commit, branch) if commit else ""


def _within(store: Store, seconds: float) -> Remote:
    return store.remote._replace(git=store.git._replace(seconds=seconds))


def _of_the_last_week(named: str) -> Iterator[PastRun]:
    """The week ends with the newest run, so a failed night is still there after a holiday."""
    newest = 0.0
    for past in history.past_runs():
        if past.record.repo.is_named(named):
            newest = newest or past.record.began
            if (past.record.ended or time.time()) < newest - _WEEK:
                return
            yield past
