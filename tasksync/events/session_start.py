"""SessionStart: pull, tell the model the open list, and push what ended sessions left."""

import time

from tasksync.claude.store import high_water_for, task_tools_on
from tasksync.errors import Busy, Denied, NoToken, TasksyncError
from tasksync.events.event import Event, Reply
from tasksync.events.syncing import sync
from tasksync.lists.cache import Cache
from tasksync.lists.prune import prune_daily
from tasksync.lists.task_list import TaskList, take_over_orphans, with_unpushed_work
from tasksync.plan import news
from tasksync.plan.request import ANSWERS, EVERYTHING, Fetch, SyncRequest
from tasksync.text.wording import counted

_NOTHING_CARRIED = "There is no record of an earlier task list, so no task was carried over."
_TOOLS_OFF = (
    "The task tools may be off, and a plugin cannot turn them on. Run `tasksync install`, or set "
    "CLAUDE_CODE_ENABLE_TODO_TOOLS=1."
)


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    prune_daily()
    if not tasks.checked().has_repo:
        if tasks.project.is_guess:  # git failed, so there may well be a repository
            reply.notify_once("git", tasks.project.how)
        return
    cache = Cache(tasks.binding)
    if cache.status().opted_in is False and not tasks.state.is_bound():
        return
    is_new = not (tasks.state.is_bound() or tasks.state.store.read().tasks)
    try:
        _open(event, tasks, "start", reply)
        online = True
    except TasksyncError as failure:
        _fall_back(event, tasks, failure, reply)
        online = False
    if tasks.state.is_bound():
        if is_new and event.text("source") == "resume":
            reply.context.append(f"tasksync: {_NOTHING_CARRIED}")
        if event.via == "plugin" and not task_tools_on():
            reply.notify_once("tools", _TOOLS_OFF)
        for notice in tasks.project.notices:
            reply.notify_once(notice, notice)
        _push_for_orphans(tasks, reply, online=online)


def _open(event: Event, tasks: TaskList, fetch: Fetch, reply: Reply) -> None:
    writes = frozenset() if fetch == "never" else ANSWERS
    outcome = sync([tasks], SyncRequest(fetch, writes=writes, hurry="pull"), reply)
    caveat = ""
    if fetch == "never":
        status = Cache(tasks.binding).status()
        age = _age(status.listed_at or status.fetched_at)
        caveat = f" (cached {age} ago, since GitHub could not be asked)"
    elif outcome.backlog.filling:
        caveat = f" (read so far, of {outcome.backlog.total:,}; the rest follows)"
    lines = [] if event.in_subagent else tasks.state.take_whispers()
    reply.context.append(news.opening(tasks.binding, outcome.runs[0].items.values(), lines, caveat))
    reply.deliver_notices(tasks.state)


def _fall_back(event: Event, tasks: TaskList, failure: TasksyncError, reply: Reply) -> None:
    cache, store = Cache(tasks.binding), tasks.state.store
    status = cache.status()
    if status.opted_in or tasks.project.declared:
        reply.report(failure)
        if not tasks.binding.storeless and not store.read().foreign:
            store.raise_high_water(high_water_for(0))
    elif not isinstance(failure, NoToken) and not status.told_denied:
        # This checkout may never have meant to use tasksync, so a lasting "no" is told only once.
        reply.report(failure)
        cache.note(told_denied=isinstance(failure, Denied))
    if status.opted_in and not isinstance(failure, Busy):
        _open(event, tasks, "never", reply)


def _push_for_orphans(tasks: TaskList, reply: Reply, *, online: bool) -> None:
    orphans = take_over_orphans(tasks)
    request = SyncRequest("needed", writes=EVERYTHING, retry=True, hurry="pull")
    try:
        if online and (owing := with_unpushed_work(orphans)):
            sync(owing, request, reply)
    finally:
        for orphan in orphans:
            reply.deliver_notices(orphan.state)


def _age(then: float) -> str:
    minutes = max(0, round((time.time() - then) / 60))
    if minutes < 120:
        return counted(minutes, "minute")
    return counted(minutes // 60, "hour") if minutes < 2_880 else counted(minutes // 1_440, "day")
