"""PreToolUse(TaskUpdate): look at an issue and claim it before its task starts, or deny that."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tasksync.claude.process import Process
from tasksync.events.event import Event, Reply, guarding
from tasksync.lists import claims
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import Tracked, tracked_issues

if TYPE_CHECKING:
    from tasksync.plan.model import Item


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    asked = event.table("tool_input")
    if asked.get("status") != "in_progress" or not tasks.has_repo:
        return
    with guarding():
        task = tasks.state.store.get(str(asked.get("taskId")))
        if task is None or (number := task.named_issue) is None:
            return
        tracked = tracked_issues(tasks.state.local(tasks.binding), tasks.binding.repo).get(number)
        rival = claims.take(tasks.id, tasks.binding, number)
        if tracked and tracked.progress().status == "in_progress":
            # A rival in another list has been overridden by `tasksync start`.
            if not rival or rival.list_id != tasks.id:
                return
        elif (
            tracked and not tracked.record.tracked and task.id == tracked.record.task and not rival
        ):
            return  # The issue has left the mirror, so this is a local task.
        reply.refusal = _objection(tasks, number, tracked, event.text("cwd"), is_taken=bool(rival))
        if reply.refusal and not rival:
            claims.follow(tasks.id, tasks.binding, {number: "pending"}, time.time())


def _objection(
    tasks: TaskList, number: int, tracked: Tracked | None, folder: str, *, is_taken: bool
) -> str:
    from tasksync.plan import states
    from tasksync.sync import taking

    # This also marks the task, so the next TaskList shows that it is not free.
    items = taking.look_first(tasks.checked(), number, folder, may_ask=not is_taken)
    item = items.get(number)
    why = states.why_not_to_start(item) if item else ""
    if is_taken:
        why = why or states.TAKEN
    elif item and item.completion and _is_by_neighbour(tasks, item):
        why = states.COMPLETED
    elif not item and tracked and tracked.record.tracked and _has_left(tasks, number):
        return (
            f"tasksync: issue #{number} is no longer tracked, so leave it. {_instead(tasks, items)}"
        )
    if not why:
        return ""
    has_asked = item and [reason.code for reason in item.obstacles] == ["waiting"]
    when = "has answered here" if has_asked else "wants this one anyway"
    override = f"Only if the user {when}: `tasksync start {number}`."
    others = {n: other for n, other in items.items() if n != number}
    return f"tasksync: issue #{number} {why}, so leave it. {_instead(tasks, others)} {override}"


def _has_left(tasks: TaskList, number: int) -> bool:
    record = tasks.state.snapshot().records.get(number)
    return record is not None and not record.tracked


def _is_by_neighbour(tasks: TaskList, item: "Item") -> bool:
    """Whether the completion is that of another running session that shares this list."""
    by = item.completion.proof.process if item.completion and item.completion.proof else Process()
    return by.pid not in (0, tasks.binding.process.pid) and not by.is_gone()


def _instead(tasks: TaskList, items: Mapping[int, "Item"]) -> str:
    from tasksync.text.incoming import quoted

    taken = claims.live(tasks.binding.repo)
    for item in items.values():
        if item.state == "ready" and item.number not in taken:
            how = f"task {item.task.id}" if item.task else "`tasksync next` takes it"
            return f"The next ready issue is #{item.number} {quoted(item.issue.title)} ({how})."
    return "No other issue is ready."
