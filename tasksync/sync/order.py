"""Which issues come first, and which get a task. Pure."""

from collections.abc import Mapping
from itertools import count
from typing import get_args

from tasksync.claude.store import high_water_for
from tasksync.sync import graph
from tasksync.sync.model import Item, Reason, State, SyncInput


def for_views(items: Mapping[int, Item]) -> dict[int, Item]:
    states = get_args(State)
    return dict(sorted(items.items(), key=lambda pair: (states.index(pair[1].state), pair[0])))


def admit(
    items: Mapping[int, Item], waits: graph.Graph, given: SyncInput
) -> tuple[dict[int, str], dict[int, Reason]]:
    """The ids for new tasks, and why each other open issue that has no task gets none."""
    lacking, no_task = [], {}
    for number in graph.in_order(waits):
        if items[number].task is None:
            if reason := why_no_task(items[number], given):
                no_task[number] = reason
            else:
                lacking.append(number)
    # What the list already holds stays, over the limit if need be.
    sure = {n for n in lacking if items[n].tracked.record.tracked or n in given.request.admit}
    present = sum(item.issue.open and item.task is not None for item in items.values())
    room = max(0, given.settings.max_tasks - present - len(sure))
    others = [number for number in lacking if number not in sure]
    full = f"the list is full (max_tasks is {given.settings.max_tasks})"
    no_task |= {n: Reason("full", full, f"tasksync start {n}") for n in others[room:]}
    return _ids(sorted([*sure, *others[:room]]), items, given), no_task


def why_no_task(item: Item, given: SyncInput) -> Reason | None:
    listing, anyway = given.local.listing, f"tasksync start {item.number}"
    if item.tracked.unreadable or listing.foreign or str(item.number) in listing.unreadable:
        return Reason("unwritable", "its task file cannot be written")
    if item.number in given.request.admit or item.status == "in_progress":
        return None
    if item.state == "done":
        return Reason("done", "it was completed, and waits to be closed", anyway)
    if item.state == "left_out":
        return item.reason
    if item.dismissed:
        return Reason("deleted", "its task was deleted, and it has not changed since", anyway)
    return None


def _ids(numbers: list[int], items: Mapping[int, Item], given: SyncInput) -> dict[int, str]:
    """The issue's number, else the id that it had before, else one above all the others."""
    listing, ids = given.local.listing, {}
    unused = count(max(listing.high_water, high_water_for(given.backlog.highest)) + 1)
    for number in numbers:
        earlier = items[number].tracked.record.task
        usable = [str(number)] + [earlier] * (int(earlier) not in items)
        ids[number] = next((id for id in usable if not listing.holds(id)), "") or str(next(unused))
    return ids
