"""Where an issue stands, and why: the first row of RULES that applies. Pure.

To add a reason why an issue is not ready, add a row. Every view shows it.
"""

import time
from collections.abc import Callable, Collection, Mapping

from tasksync.github.model import Link
from tasksync.lists.model import Entry
from tasksync.sync import fields, holds
from tasksync.sync.item import why_overruled
from tasksync.sync.model import Item, Reason, State, SyncInput
from tasksync.text.wording import some

_DAY = 86_400


def explained(item: Item, given: SyncInput) -> Item:
    for state, rule in RULES:
        if reason := rule(item, given):
            return item._replace(state=state, reason=reason)
    return item


def waits_for(item: Item, among: Collection[int], items: Mapping[int, Item]) -> tuple[Link, ...]:
    """What blocks the item. `among` has the open labelled issues that it depends on."""
    # One that this list has completed closes at the next Stop, so the model may build on it.
    inside = [Link(n) for n in sorted(among) if not items[n].completion or items[n].hold]
    outside = [
        link
        for link in dict.fromkeys((*item.issue.blockers, *item.issue.children))
        if link.open and (link.elsewhere or link.number not in items)
    ]
    return (*inside, *outside)


def completed_elsewhere(item: Item, given: SyncInput) -> Entry | None:
    completion = given.peers.completions.get(item.number)
    return completion if completion and not why_overruled(completion, item.issue) else None


def _closed(item: Item, given: SyncInput) -> Reason | None:
    return None if item.issue.open else Reason("closed", item.issue.state_reason.replace("_", " "))


def _started_here(item: Item, given: SyncInput) -> Reason | None:
    return Reason("started", "in this list") if item.status == "in_progress" else None


def _completed_here(item: Item, given: SyncInput) -> Reason | None:
    if not item.completion:
        return None
    return holds.in_short(item.hold.code if item.hold else "", item.number, given.list_id)


def _completed_elsewhere(item: Item, given: SyncInput) -> Reason | None:
    if not (completion := completed_elsewhere(item, given)):
        return None
    return Reason("completed_elsewhere", holds.in_short(completion.held, item.number, "").words)


def _filtered(item: Item, given: SyncInput) -> Reason | None:
    if item.task or fields.passes_filters(item.issue, given.settings, given.backlog.viewer):
        return None
    words = f"open, and left out by the filter: {' and '.join(fields.filters(given.settings))}"
    return Reason("filtered", words, f"tasksync start {item.number}")


def _progress_label(item: Item, given: SyncInput) -> Reason | None:
    issue = item.issue
    if not issue.in_progress or item.labelled:  # a pending issue's own label is on its way out
        return None
    who = "you" if issue.progress_by == given.backlog.viewer != "" else issue.progress_by
    since = f", since {_when(issue.progress_at, given.now)}" if issue.progress_at else ""
    return Reason("labelled", f"by {who or 'someone'}{since}", f"tasksync start {item.number}")


def _blocked(item: Item, given: SyncInput) -> Reason | None:
    names = [link.name for link in item.waits_for]
    return Reason("blocked", f"waits for {some(names)}") if names else None


RULES: tuple[tuple[State, Callable[[Item, SyncInput], Reason | None]], ...] = (
    ("closed", _closed),
    ("in_progress", _started_here),
    ("done", _completed_here),
    ("done", _completed_elsewhere),
    ("left_out", _filtered),
    ("in_progress", _progress_label),
    ("blocked", _blocked),
)


def _when(at: float, now: float) -> str:
    then = time.localtime(at)
    if then[:3] == time.localtime(now)[:3]:
        return time.strftime("%H:%M", then)
    return time.strftime("%A" if now - at < 6 * _DAY else "%Y-%m-%d", then)
