"""Take the best ready issue, so that no other session on this machine gets it too."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from tasksync.errors import Busy, Refused, Unreachable
from tasksync.lists import claims
from tasksync.lists.cache import Cache
from tasksync.lists.task_list import TaskList
from tasksync.plan.model import Item
from tasksync.plan.request import PROGRESS, Fetch, SyncRequest
from tasksync.sync import edits, engine
from tasksync.sync.list_sync import ListSync
from tasksync.text.wording import fit

_SMALL = 100  # issues; a sweep of so few is one request
_LOOK_SECONDS = 3


def look_first(
    tasks: TaskList, number: int, folder: str, *, may_ask: bool = True
) -> Mapping[int, Item]:
    """The issues, with this one read again for its start. After three seconds the cache decides."""
    request = SyncRequest(admit=frozenset({number}), starting=number, hurry="pull")
    request = request._replace(folder=folder, patience=_LOOK_SECONDS)
    fetches: tuple[Fetch, ...] = ("needed", "never") if may_ask else ("never",)
    for fetch in fetches:
        with suppress(Unreachable, Busy):
            return engine.sync([tasks], request._replace(fetch=fetch)).runs[0].items
    return {}


def take_next(tasks: TaskList, folder: str) -> tuple[Item, list[str]]:
    """Start and label it. Also returns what the caller should be told."""
    fetch, tried = _cheap_fetch(tasks), set()
    while True:
        items = engine.sync([tasks], SyncRequest(fetch, folder=folder)).runs[0].items.values()
        for item in items:
            if item.state == "ready" and item.number not in tried:
                tried.add(item.number)
                if taken := _try(tasks, item.number, folder):
                    return taken
        if fetch == "always":
            cached = SyncRequest("never", folder=folder)
            raise Refused(nothing_ready(engine.sync([tasks], cached).runs[0]))
        fetch = "always"  # only a sweep sees a blocker close in another repository


def _cheap_fetch(tasks: TaskList) -> Fetch:
    cache = Cache(tasks.binding)
    recent = 0 <= time.time() - cache.status().fetched_at < tasks.binding.settings.ttl
    return "changes" if recent and (cached := cache.load()) and cached.total > _SMALL else "always"


def _try(tasks: TaskList, number: int, folder: str) -> tuple[Item, list[str]] | None:
    if claims.take(tasks.id, tasks.binding, number, alone=True):
        return None
    started = False
    try:
        request = SyncRequest("needed", admit=frozenset({number}), folder=folder, patience=30)
        item = engine.sync([tasks], request).runs[0].items.get(number)
        if not item or item.state != "ready" or not (tracked := edits.workable(tasks, number)):
            return None
        edits.set_status(tasks, tracked, "in_progress", folder)
        started = True
    finally:
        if not started:
            claims.follow(tasks.id, tasks.binding, {number: "pending"}, time.time())
    try:
        run = push_progress(tasks)
    except (Unreachable, Busy) as failure:
        return item, [f"The progress label follows later. {failure}"]
    if run.has_taken(number):
        notes = [f"It {item.reason.words}. Look for that work first."] * (
            item.reason.code == "left"
        )
        return run.items[number], [*notes, *(line.text for line in run.lines_about(number))]
    # In the last moment, another machine has labelled it or a maintainer has closed it.
    if tracked := edits.workable(tasks, number):
        edits.set_status(tasks, tracked, "pending", folder)
        with suppress(Unreachable, Busy):
            push_progress(tasks)
    return None


def push_progress(tasks: TaskList) -> ListSync:
    outcome = engine.sync([tasks], SyncRequest("needed", pull=False, writes=PROGRESS, patience=20))
    if outcome.failure:
        raise outcome.failure
    return outcome.runs[0]


def nothing_ready(run: ListSync) -> str:
    rows = list(_standings(run.items.values()))
    if not rows:
        label = run.binding.settings.label
        return f"No issue is ready: {run.binding.repo.name} has no open issue labelled {label!r}."
    return fit(["No issue is ready.", *rows], 2_000, "…and {:,} more: `tasksync list`")


def _standings(items: Iterable[Item]) -> Iterable[str]:
    for item in items:
        if item.is_listed:
            words = item.standing if item.reason.code else "another session has just taken it"
            yield f"#{item.number}: {words}"
