"""Which issues come first, and which get a task. Pure."""

import math
import re
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple, get_args

from tasksync.claude.store import high_water_for
from tasksync.github.model import Issue
from tasksync.plan import graph
from tasksync.plan.model import Item, Reason, State, SyncInput
from tasksync.plan.states import anyway
from tasksync.settings import Settings

_WORST, _MIDDLE = 4, 2
_LEVELS = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2}
_LEVELS |= {"low": 3, "lowest": 4, **{f"p{rank}": rank for rank in range(_WORST + 1)}}
_LEVEL = "|".join(_LEVELS)
# P1, P1-high, priority: high, priority/high, prio-high, high priority
_USUAL = (
    rf"\W*(?:(p[0-4])(?:[\W_]+(?:{_LEVEL}))?|(?:priority|prio|p)[\W_]+({_LEVEL})"
    rf"|({_LEVEL})[\W_]+priority|(?:priority|prio)[\W_]+([0-4]))\W*"
)
_LEAVES = {"filtered": "it no longer passes the filters", "deleted": "it was deleted"}


class Admission(NamedTuple):
    new_ids: Mapping[int, str] = {}
    leaving: Mapping[int, str] = {}  # why each untouched task goes
    no_task: Mapping[int, Reason] = {}  # why each other open issue has none


def ranked(items: dict[int, Item], waits: graph.Graph, settings: Settings) -> dict[int, Item]:
    own = {number: _priority(item.issue, settings) for number, item in items.items()}
    ranks = {number: rank for number, (rank, _) in own.items()}
    for number in reversed(graph.in_order(waits)):
        for blocker in waits[number]:
            ranks[blocker] = min(ranks[blocker], ranks[number])
    return {n: item._replace(rank=ranks[n], priority=own[n][1]) for n, item in items.items()}


def _priority(issue: Issue, settings: Settings) -> tuple[float, str]:
    """The rank, and the field's value or the label that gave it."""
    own = [name.lower() for name in settings.priority]

    def by_setting(name: str) -> float | None:
        return _WORST * own.index(name) / max(1, len(own) - 1) if name in own else None

    def by_spelling(name: str) -> float | None:
        found = re.fullmatch(_USUAL, name)
        level = found[found.lastindex or 0] if found else ""
        return int(level) if level.isdigit() else _LEVELS.get(level)

    field = issue.priority.lower()
    for rank in (by_setting(field), _LEVELS.get(field)):
        if rank is not None:
            return rank, issue.priority
    rank_of = by_setting if own else by_spelling
    labels = ((rank_of(name.lower()), name) for name in issue.labels)
    return min(((rank, name) for rank, name in labels if rank is not None), default=(_MIDDLE, ""))


def _merit(item: Item) -> tuple[float, ...]:
    """Lower is better. A milestone with no date comes after those that have one."""
    issue, is_new = item.issue, item.reason.code != "left"  # What was begun is finished first.
    return is_new, item.rank, issue.milestone_due or math.inf, issue.milestone_number or math.inf


def for_views(items: Mapping[int, Item]) -> dict[int, Item]:
    states = get_args(State)
    ordered = sorted(items.values(), key=lambda x: (states.index(x.state), _merit(x), x.number))
    return {item.number: item for item in ordered}


def admit(items: Mapping[int, Item], waits: graph.Graph, given: SyncInput) -> Admission:
    sure, no_task, contenders, places = [], {}, [], given.settings.max_tasks
    workable: dict[int, bool] = {}
    leaving, inside = {}, set()
    for number in graph.in_order(waits):  # blockers first, and otherwise oldest first
        item = items[number]
        workable[number] = _is_workable(item, workable)
        # What the list already holds stays, over the limit if need be.
        kept = item.tracked.record.tracked or number in given.request.admit
        may_go = item.untouched and number not in given.request.admit
        reason = _why_no_task(item, given)
        if reason and item.task is None:
            no_task[number] = reason
        elif reason and reason.code in _LEAVES and may_go:
            no_task[number], leaving[number] = reason, _LEAVES[reason.code]
        elif item.task is None and not kept:
            contenders.append(number)
        elif item.state != "done":
            places -= 1
            if _may_make_room(item, given):
                contenders.append(number)
                inside.add(number)
            elif item.task is None:
                sure.append(number)
        elif item.task is None:
            sure.append(number)

    contenders.sort(key=lambda n: (not workable[n], _merit(items[n]), n not in inside))
    winners = set(contenders[: max(0, places) + len(inside)])
    full = f"the list is full (max_tasks is {given.settings.max_tasks})"
    losers = [number for number in contenders if number not in winners]
    no_task |= {number: Reason("full", full, anyway(items[number], given)) for number in losers}
    new = sorted([*sure, *(number for number in winners if items[number].task is None)])
    leaving |= dict.fromkeys(inside - winners, "it made room for a better issue")
    return Admission(_ids(new, items, given), leaving, no_task)


def _is_workable(item: Item, workable: Mapping[int, bool]) -> bool:
    """Whether this list can get to it by its own work. The others must not crowd those out."""
    if item.reason.code == "blocked":
        return all(not x.elsewhere and workable.get(x.number, False) for x in item.waits_for)
    return item.state == "ready" or item.status == "in_progress"


def _may_make_room(item: Item, given: SyncInput) -> bool:
    tracked = item.tracked
    if item.number in given.request.admit or item.reset_reason or tracked.record.came_back:
        return False
    return item.untouched if item.task else item.status == "pending" and not tracked.steps


def _why_no_task(item: Item, given: SyncInput) -> Reason | None:
    listing = given.local.listing
    if item.tracked.unreadable or listing.foreign or str(item.number) in listing.unreadable:
        return Reason("unwritable", "its task file cannot be written")
    if item.number in given.request.admit or item.status == "in_progress":
        return None
    if item.state == "done":
        return Reason("done", "it was completed, and waits to be closed", anyway(item, given))
    if item.state == "left_out":
        return item.reason
    if item.dismissed:
        words = "its task was deleted, and it has not changed since"
        return Reason("deleted", words, anyway(item, given))
    return None


def _ids(numbers: list[int], items: Mapping[int, Item], given: SyncInput) -> dict[int, str]:
    """The issue's number, else the id that it had before, else one above all the others."""
    listing, ids = given.local.listing, {}
    unused = count(max(listing.high_water, high_water_for(given.backlog.highest)) + 1)
    for number in numbers:
        earlier = items[number].tracked.record.task
        usable = [str(number)] + ([earlier] if int(earlier) not in items else [])
        ids[number] = next((id for id in usable if not listing.holds(id)), "") or str(next(unused))
    return ids
