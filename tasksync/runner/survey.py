"""One look at the backlog, the leases and the branches: what a run has to do, best first."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from tasksync import paths
from tasksync.errors import Refused
from tasksync.git.command import GitFailed
from tasksync.git.run_branches import issue_of
from tasksync.github.model import Backlog, pr_number
from tasksync.plan import prs, runs, stacks
from tasksync.plan.item import has_waiting_label, is_answered
from tasksync.plan.model import Item
from tasksync.plan.request import Fetch, SyncRequest
from tasksync.plan.runs import Delivered, RunView
from tasksync.plan.states import awaits_answer, put_on_hold
from tasksync.runner import history, saved
from tasksync.runner.attempt.state import AttemptState
from tasksync.runner.endings import Outcome
from tasksync.runner.lease import Lease
from tasksync.runner.lease_refs import LeaseRef, Leases, by_number
from tasksync.runner.pull_request.facts import Facts, is_warned
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace, require_label, require_rights
from tasksync.settings import Settings
from tasksync.sync import engine
from tasksync.sync.fetch import Fetcher

_REFS_A_PUSH = 200
# What is begun is finished first, since a reviewer or a stack waits for it.
_ORDER = (None, "restack", "rework", "new")


class Duty(NamedTuple):
    item: Item
    work: runs.Work | None  # None if there is only something to finish or tidy

    @property
    def number(self) -> int:
        return self.item.number

    @property
    def needs_agent(self) -> bool:
        return self.work in ("new", "rework")


class Survey(NamedTuple):
    view: RunView
    duties: list[Duty]  # A rule may still keep one from starting.


def survey(store: Store, fetch: Fetch, *, dry: bool, only: Collection[int] = ()) -> Survey:
    place, repo = store.place, store.place.binding.repo
    store.restore()
    # The leases come first: a pull request is made before its lease is freed, so none is missed.
    refs, now = Leases(store.remote).every(), time.time()
    leases = {number: ref.record for number, ref in refs.items()}
    shared = {} if dry else by_number(store.remote.fetch(f"{saved.PREFIX}*"))
    kept = {state.number for state in history.kept_files(repo)}
    with Fetcher(place.binding, SyncRequest(fetch, dry=dry)) as fetcher:
        fetcher.refresh(fetch)
        require_label(backlog := fetcher.backlog, place.settings)
        require_rights(backlog)
        fetcher.look_up({*leases, *shared, *kept, *only}.difference(backlog.issues, backlog.gone))
        items, backlog = items_of(fetcher, place, leases, fetch), fetcher.backlog
    in_git = (store, tips_for(store, backlog)) if stacks.run_pulls(backlog) else None
    view = view_of(items, backlog, place.settings, leases, only, in_git)

    duties, closed = [], []
    for number, item in view.items.items():
        lease = leases.get(number, Lease())
        if lease.is_live(now) or (only and number not in only):
            continue
        if _has_errand(item, lease, view):
            duties.append(Duty(item, None))
        elif not item.issue.open:
            closed.append(number)
        if work := runs.work_for(item, view):
            duties.append(Duty(item, work))
    if not dry:
        _forget(store, closed, refs, shared)
        history.release_files(repo, kept.intersection(closed))
    duties.sort(key=lambda duty: (_ORDER.index(duty.work), duty.item.rank))
    return Survey(view, duties)


def items_of(
    fetcher: Fetcher, place: Workplace, leases: Mapping[int, Lease], fetch: Fetch
) -> Mapping[int, Item]:
    """The issues as the planner sees them, where an abandoned progress label is nobody's."""
    abandoned = frozenset(n for n, lease in leases.items() if lease.is_abandoned(time.time()))
    request = SyncRequest(fetch, pull=False, inherit=abandoned, in_memory=True)
    return engine.send(fetcher, place.no_tasks, request).items


def tips_for(store: Store, backlog: Backlog) -> Mapping[str, str]:
    """Of the base branch, of runs' branches, and of any that a person has moved one of them to."""
    base = store.place.settings.base or backlog.default_branch
    chosen = {pull.base for pull in stacks.run_pulls(backlog).values()}
    with suppress(Refused):  # GitHub may not know yet that one of them was deleted.
        return store.branches(base, *sorted(chosen))
    return store.branches(base)


def view_of(
    items: Mapping[int, Item],
    backlog: Backlog,
    settings: Settings,
    leases: Mapping[int, Lease],
    named: Collection[int] = (),
    in_git: tuple[Store, Mapping[str, str]] | None = None,
) -> RunView:
    """The planner's view, with what the leases add. Given its tips, git has the last word."""
    if in_git:
        items, backlog = prs.as_in_git(items, backlog, in_git[1], in_git[0].has_conflict)
    view, now = RunView.of(items, backlog, settings), time.time()
    changed, holders, delivered = dict(items), {}, {}
    for number, lease in leases.items():
        pull, facts = view.pulls.get(number), lease.facts
        if lease.is_live(now):
            holders[number] = lease.holder
        elif lease.owed_pull and not pull and number in view.stacks:
            # A stack cannot be built on until the pull request of its top branch has been opened.
            holders[number] = "a run that was cut short"
        if pull and facts:
            is_purged = in_git is not None and stands_on_purged(facts, pull.head, *in_git)
            has_warning = pull.draft and is_warned(facts)
            delivered[number] = Delivered(
                facts.base, facts.fork, has_warning, facts.below, is_purged
            )
        if pull and (item := items.get(number)):
            # With `comment` off, no answer on GitHub says that this has been worked on.
            standing = (
                p for p in item.feedback if not (p[1].is_review and p[1].key in lease.handled)
            )
            changed[number] = item._replace(feedback=tuple(standing))
    return view._replace(
        items=changed,
        holders=holders,
        delivered=delivered,
        named=frozenset(named),
        assigned_by_runs=frozenset(n for n, lease in leases.items() if lease.has_assigned),
        unreadable=frozenset(n for n, lease in leases.items() if lease.is_unreadable),
    )


def stands_on_purged(facts: Facts, head: str, store: Store, tips: Mapping[str, str]) -> bool:
    """Whether a delivered branch would publish a commit again that its base has been rid of."""
    is_gone = not issue_of(facts.base) and store.is_purged(facts.fork, tips.get(facts.base))
    return is_gone and store.git.reaches(head, facts.fork)


def has_ended_pull(item: Item, lease: Lease) -> bool:
    """Whether its last pull request may have been closed or merged, and nothing has followed."""
    is_known = lease.pull in (0, lease.rejected, *map(pr_number, item.issue.open_pulls))
    return not is_known and not item.issue.open_pulls and item.reason.code != "waiting"


def is_only_answered(item: Item, view: RunView) -> bool:
    """Whether a maintainer has answered, and no work follows that would take the label off."""
    issue, settings = item.issue, view.settings
    was_answered = has_waiting_label(issue, settings) and is_answered(issue, settings.waiting_label)
    return was_answered and not runs.work_for(item, view)


def talk_on(item: Item, lease: Lease, settings: Settings) -> str:
    """It differs whenever a maintainer may have said something, and is "" if none can have."""
    comments = 0 if awaits_answer(item.issue, settings) else item.issue.comments
    keys = sorted({*lease.handled, *(one.key for _, one in item.feedback if one.is_review)})
    is_silent = item.issue.open and not (comments or keys)
    return "" if is_silent else paths.digest(repr((comments, keys, item.issue.open)))


def skipped(view: RunView) -> dict[int, AttemptState]:
    """An issue that is simply not ready gets a row only if it was asked for by number."""
    found = {}
    for number in sorted(view.named) or view.items:
        if (item := view.items.get(number)) is None:
            why = view.backlog.gone.get(number, "it is gone")
            found[number] = AttemptState(number, "", "", "skipped", why)
        elif reason := runs.why_not(item, view):
            is_wanted = runs.work_for(item, view) or item.state == "in_progress"
            is_news = reason.code not in ("no_work", "not_queued")
            if view.named or (
                item.is_listed and is_news and (reason.code != "leased" or is_wanted)
            ):
                found[number] = _row(item, "skipped", reason.words)
    return found


def planned(seen: Survey) -> Iterator[AttemptState]:
    """In order. A stack shows all the issues that it would grow by, if each were delivered."""
    view, had = seen.view, set[int]()
    room = view.settings.run.max_open - len(view.pulls.keys() | view.holders.keys())
    for duty in seen.duties:
        if not duty.work or duty.number in had or runs.why_not(duty.item, view):
            continue
        if duty.work != "new":
            words = duty.item.reason.words if duty.work == "rework" else "it has to be rebased"
            yield _row(duty.item, "planned", words)
            continue
        for item, lower in runs.growth(duty.item, view):
            if view.settings.run.max_open and len(had) >= room:
                break
            had.add(item.number)
            place = f"on top of #{lower}" if lower else "at the bottom of a stack"
            yield _row(item, "planned", place if item.number in view.stacks else item.reason.words)


def _row(item: Item, outcome: Outcome, detail: str) -> AttemptState:
    return AttemptState(item.number, item.issue.title, item.issue.url, outcome, detail)


def _has_errand(item: Item, lease: Lease, view: RunView) -> bool:
    """Whether there is something to finish or tidy that needs no agent."""
    issue = item.issue
    if issue.open and not item.is_listed:
        return False
    is_news = lease.proposed and talk_on(item, lease, view.settings) != lease.talk_seen
    may_be_split = bool(is_news or lease.split_into)
    if not issue.open:
        has_our_label = issue.in_progress and lease.is_abandoned(time.time())
        is_waiting = lease != Lease() and has_waiting_label(issue, view.settings)
        return has_our_label or is_waiting or may_be_split
    if lease.is_abandoned(time.time()):
        return True
    if lease.is_unreadable or lease == Lease() or put_on_hold(issue, view.settings):
        return False
    return lease.owes or may_be_split or has_ended_pull(item, lease) or is_only_answered(item, view)


def _forget(
    store: Store, closed: Collection[int], refs: Mapping[int, LeaseRef], shared: Collection[int]
) -> None:
    """Delete the leases and the saved work of issues that have closed."""
    over = [number for number in closed if number in refs or number in shared]
    for at in range(0, len(over), _REFS_A_PUSH):
        some = over[at : at + _REFS_A_PUSH]
        others = [f"{saved.PREFIX}{number}" for number in some if number in shared]
        with suppress(GitFailed):  # Another run was quicker, or the next look tries again.
            Leases(store.remote).drop([refs[number] for number in some if number in refs], others)
