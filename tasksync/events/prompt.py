"""UserPromptSubmit: whisper what is waiting. Its async twin refreshes a stale cache."""

import time

from tasksync.errors import RateLimited, TasksyncError
from tasksync.events.event import Event, Reply, guarding, watch
from tasksync.events.gate import awaits_a_person
from tasksync.lists.cache import Cache
from tasksync.lists.model import Line
from tasksync.lists.task_list import TaskList, orphaned_lists, with_unpushed_work


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    if tasks.checked().has_repo:
        if event.background:
            _refresh(tasks, reply)
        reply.deliver(tasks)
    if tasks.project.settings.discipline != "off" and not (event.background or event.in_subagent):
        with guarding():
            reply.context.append(watch(event, tasks).at_prompt(event.text("prompt")))


def _refresh(tasks: TaskList, reply: Reply) -> None:
    from tasksync.events.syncing import sync
    from tasksync.plan.request import ANSWERS, SyncRequest

    cache, state = Cache(tasks.binding), tasks.state
    status = cache.status()
    is_fresh = 0 <= time.time() - status.fetched_at < tasks.binding.settings.ttl
    early = is_fresh and awaits_a_person(state.folder, max(status.checked_at, status.listed_at))
    try:
        # Orphaned lists come along, so that a merge lifts their holds too.
        sync(
            [tasks, *with_unpushed_work(orphaned_lists(tasks))],
            SyncRequest("changes" if early else "stale", writes=ANSWERS),
            reply,
        )
    except TasksyncError as failure:
        if isinstance(failure, RateLimited) and failure.was_known:
            return  # whichever list met the limit has told the user
        cache.note(checked_at=time.time())  # let a whole `ttl` pass before the next try
        if state.is_bound():
            state.note("applied", cache.stamp())
            state.queue([Line(failure.topic, str(failure), for_user=True)])
