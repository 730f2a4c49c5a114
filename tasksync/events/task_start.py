"""PreToolUse(TaskUpdate): claim an issue before its task starts, or deny the start."""

import time

from tasksync import paths
from tasksync.claude.process import Process
from tasksync.events.event import Event, Reply, guarding
from tasksync.lists import claims
from tasksync.lists.cache import Cache
from tasksync.lists.state import unshelved_lists
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions, tracked_issues

_TAKEN, _COMPLETED = "is being worked on by another session", "was completed by another session"


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    asked = event.table("tool_input")
    if asked.get("status") != "in_progress" or not tasks.has_repo:
        return
    with guarding():
        task = tasks.state.store.get(str(asked.get("taskId")))
        if task is None or (number := task.named_issue) is None:
            return
        rival = claims.take(tasks.id, tasks.binding, number)
        if rival and rival.list_id != tasks.id and _is_started_here(tasks, number):
            return  # `tasksync start` has overridden that claim
        by_neighbour = task.status == "completed" and _completed_by_neighbour(tasks, number)
        if rival or by_neighbour or _may_be_finished(tasks, number):
            why = _TAKEN if rival else (_COMPLETED if by_neighbour else "")
            reply.refusal = _objection(tasks, number, why)
            if reply.refusal and not rival:
                claims.follow(tasks.id, tasks.binding, {number: "pending"}, time.time())


def _is_started_here(tasks: TaskList, number: int) -> bool:
    tracked = tracked_issues(tasks.state.local(tasks.binding), tasks.binding.repo).get(number)
    return tracked is not None and tracked.progress().status == "in_progress"


def _completed_by_neighbour(tasks: TaskList, number: int) -> bool:
    """By another running session that shares this list."""
    completion = completions(tasks.state.journal()).get(number)
    by = completion.proof.process if completion and completion.proof else Process()
    return by.pid not in (0, tasks.binding.process.pid) and not by.is_gone()


def _may_be_finished(tasks: TaskList, number: int) -> bool:
    """A quick look at file names and the cache's summary. The planner has the last word."""
    ending, others = f"-{number}-completed.json", (x for x in unshelved_lists() if x.id != tasks.id)
    names = (name for state in others for name in paths.names_in(f"{state.folder}/journal"))
    completed = any(name.endswith(ending) for name in names)
    # In this order, because a completion leaves the journal only after the cache has its close.
    return completed or number in Cache(tasks.binding).status().closed


def _objection(tasks: TaskList, number: int, why: str) -> str:
    from tasksync.plan.request import SyncRequest
    from tasksync.sync import engine
    from tasksync.text.incoming import quoted

    # From the cache alone. This also marks the task, so the next TaskList shows that it is taken.
    items = engine.sync([tasks], SyncRequest("never")).runs[0].items
    finished = {"closed": "is closed", "completed_elsewhere": _COMPLETED}
    if not (why := finished.get(items[number].reason.code, why) if number in items else why):
        return ""
    taken = {number, *claims.live(tasks.binding.repo)}
    ready = (item for item in items.values() if item.state == "ready" and item.number not in taken)
    instead = "No other issue is ready."
    if item := next(ready, None):
        how = f"task {item.task.id}" if item.task else "`tasksync next` takes it"
        instead = f"The next ready issue is #{item.number} {quoted(item.issue.title)} ({how})."
    override = f"Only if the user wants this one anyway: `tasksync start {number}`."
    return f"tasksync: issue #{number} {why}, so leave it. {instead} {override}"
