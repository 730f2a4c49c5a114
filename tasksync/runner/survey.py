"""One look at the backlog and the leases: what there is for a run to do, best first."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from tasksync.git.command import GitFailed
from tasksync.git.lease import Record, by_number
from tasksync.github.model import Backlog, Feedback, pr_number
from tasksync.lists.model import Local
from tasksync.plan import runs, stacks
from tasksync.plan.item import has_waiting_label, is_answered
from tasksync.plan.model import Item
from tasksync.plan.request import Fetch, SyncRequest
from tasksync.plan.runs import Delivered, RunView
from tasksync.plan.states import put_on_hold
from tasksync.runner import saved
from tasksync.runner.notes import Notes, is_abandoned
from tasksync.runner.pull_request.facts import is_warned
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace, require_label, require_rights
from tasksync.settings import Settings
from tasksync.sync import engine
from tasksync.sync.fetch import Fetcher

_REFS_A_PUSH = 200
_ORDER = ("restack", "rework", "new")


class Duty(NamedTuple):
    item: Item
    work: runs.Work | None  # None if there is only something to finish or tidy, with no agent

    @property
    def number(self) -> int:
        return self.item.number


class Survey(NamedTuple):
    view: RunView
    duties: list[Duty]  # A rule may still keep one from starting.
    conflicting: frozenset[str]  # the heads that git finds a conflict for, before GitHub does


def survey(
    place: Workplace, store: Store, fetch: Fetch, *, dry: bool, only: Collection[int] = ()
) -> Survey:
    # The leases come first: a pull request is made before its lease is freed, so none is missed.
    leases, now = store.leases().every(), time.time()
    records = {number: lease.record for number, lease in leases.items()}
    kept = {} if dry else by_number(store.remote.fetch(f"{saved.PREFIX}*"))
    abandoned = frozenset(n for n, record in records.items() if is_abandoned(record, now))
    request = SyncRequest(fetch, pull=False, inherit=abandoned, dry=True)
    with Fetcher(place.binding, request._replace(dry=dry)) as fetcher:
        fetcher.refresh(fetch)
        require_label(backlog := fetcher.backlog, place.settings)
        require_rights(backlog)
        fetcher.look_up({*records, *kept, *only}.difference(backlog.issues, backlog.gone))
        outcome = engine.sync_in_memory(fetcher, place.no_tasks, request, Local())
    if outcome.failure:
        raise outcome.failure
    items, backlog = outcome.runs[0].items, outcome.backlog
    conflicting = _conflicting(store, backlog)
    view = view_of(items, backlog, place.settings, records, conflicting)

    duties, over = [], []
    for number, item in view.items.items():
        record = records.get(number, Record())
        if record.is_live(now) or (only and number not in only):
            continue
        work = runs.work_for(item, view)
        if has_errand(items[number], record, view) and (item.is_listed or not item.issue.open):
            duties.append(Duty(item, None))
        elif not item.issue.open and (number in leases or number in kept):
            over.append(number)
        if work:
            duties.append(Duty(item, work))
    for at in range(0, 0 if dry else len(over), _REFS_A_PUSH):
        some = over[at : at + _REFS_A_PUSH]
        refs = [f"{saved.PREFIX}{number}" for number in some if number in kept]
        with suppress(GitFailed):  # Another run was quicker, or the next look tries again.
            store.leases().drop([leases[number] for number in some if number in leases], refs)
    duties.sort(key=lambda duty: (_urgency(duty), duty.item.rank))
    return Survey(view, duties, conflicting)


def view_of(
    items: Mapping[int, Item],
    backlog: Backlog,
    settings: Settings,
    records: Mapping[int, Record],
    conflicting: Collection[str] = (),
) -> RunView:
    """The planner's view, with what the leases and git add to it."""
    view, now = RunView.of(items, backlog, settings), time.time()
    changed, holders, delivered = dict(items), {}, {}
    for number, record in records.items():
        if record.is_live(now):
            holders[number] = record.holder
        if (pull := view.pulls.get(number)) is None:
            # A stack cannot be built on until the pull request of its top branch has been opened.
            if "owed" in record.notes and number in view.stacks and Notes.of(record).owed.pull:
                holders.setdefault(number, "a run that was cut short")
            continue
        if facts := Notes.of(record).facts:
            has_warning = pull.draft and is_warned(facts)
            delivered[number] = Delivered(facts.base, facts.fork, has_warning, facts.below)
        if (item := items.get(number)) and (old := handled_before(item, record)):
            standing = tuple(pair for pair in item.feedback if pair[1].key not in old)
            changed[number] = item._replace(feedback=standing)
    for number, pull in view.pulls.items():
        if pull.head in conflicting and (item := changed.get(number)):
            conflict = Feedback(f"conflict-{pull.head}", "there is a merge conflict", 0)
            changed[number] = item._replace(feedback=(*item.feedback, (pull, conflict)))
    return view._replace(items=changed, holders=holders, delivered=delivered)


def handled_before(item: Item, record: Record) -> list[str]:
    """The feedback that was worked on, although no comment on GitHub says so.

    Release 0.2 posted none, and it noted feedback as handled even when the attempt failed.
    """
    if not item.feedback or (record.attempts and "facts" not in record.notes):
        return []
    handled = Notes.of(record).handled
    return [asked.key for _, asked in item.feedback if asked.is_review and asked.key in handled]


def has_errand(item: Item, record: Record, view: RunView) -> bool:
    """Whether there is something to finish or tidy that needs no agent."""
    issue, settings = item.issue, view.settings
    if is_abandoned(record, time.time()):
        return issue.open or issue.in_progress
    if not issue.open or not record.notes or put_on_hold(issue, settings):
        return False
    notes = Notes.of(record)
    was_answered = has_waiting_label(issue, settings) and is_answered(issue, settings.waiting_label)
    return (
        any(notes.owed)
        or has_ended_pull(item, notes)
        or (was_answered and not runs.work_for(item, view))
        or (settings.comment and bool(handled_before(item, record)))
    )


def has_ended_pull(item: Item, notes: Notes) -> bool:
    """Whether its last pull request may have been closed or merged, and nothing has followed."""
    is_known = notes.pr in (0, notes.rejected, *map(pr_number, item.issue.open_pulls))
    return not is_known and not item.issue.open_pulls and item.reason.code != "waiting"


def _urgency(duty: Duty) -> int:
    """What is begun is finished first, since a reviewer or a stack waits for it."""
    return _ORDER.index(duty.work) if duty.work else -1


def _conflicting(store: Store, backlog: Backlog) -> frozenset[str]:
    """After a push to a base, GitHub takes its time to say whether a pull request conflicts."""
    pulls = [pr for pr in stacks.run_pulls(backlog).values() if pr.mergeable == "UNKNOWN"]
    if not pulls:
        return frozenset()
    tips = store.branches(backlog.default_branch)
    return frozenset(
        pr.head
        for pr in pulls
        if tips.get(pr.branch) == pr.head and pr.base in tips
        if store.has_conflict(pr.head, tips[pr.base])
    )
