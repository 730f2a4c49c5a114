"""The task list as the transcript tells it, for when there is no store. Pure."""

from collections.abc import Mapping
from typing import Any

from tasksync.claude.task import STATUSES, Task
from tasksync.claude.transcript import Call, Result

TOOLS = ("TaskCreate", "TaskUpdate", "TaskList", "TodoWrite")

Tasks = dict[str, Task]


def replay(tasks: Tasks, call: Call, result: Result) -> Tasks:
    """The list after one successful call. Ids come from results, never from counting."""
    if call.name == "TodoWrite":
        return _todos(tasks, result.data.get("newTodos", call.input.get("todos")) or [])
    if call.name == "TaskList" and "tasks" in result.data:
        rows = {str(row["id"]): row for row in result.data["tasks"]}
        return {id: _listed(tasks.get(id, Task(id, "")), row) for id, row in rows.items()}
    if call.name == "TaskCreate" and "task" in result.data:
        id = str(result.data["task"]["id"])
        return tasks | {id: _changed(Task(id, ""), call.input)}
    if call.name == "TaskUpdate" and result.data.get("success"):
        return _update(tasks, str(result.data.get("taskId", call.input.get("taskId"))), call.input)
    return tasks


def _todos(tasks: Tasks, todos: list[Mapping[str, Any]]) -> Tasks:
    """Todos have no ids, so each wording gets the next number and keeps it."""
    ids = {task.subject: id for id, task in tasks.items()}
    last = max((int(id) for id in tasks if id.isdecimal()), default=0)
    listed = {}
    for todo in todos:
        if not (id := ids.pop(str(todo["content"]), "")):
            id = str(last := last + 1)
        listed[id] = _changed(Task(id, str(todo["content"])), todo)
    return listed


def _listed(task: Task, row: Mapping[str, Any]) -> Task:
    return _changed(task, row)._replace(blocked_by=tuple(map(str, row.get("blockedBy", ()))))


def _update(tasks: Tasks, id: str, change: Mapping[str, Any]) -> Tasks:
    if change.get("status") == "deleted":
        return {other: task for other, task in tasks.items() if other != id}
    tasks = tasks | {id: _changed(tasks.get(id, Task(id, "")), change)}
    for other in map(str, change.get("addBlocks", ())):
        if other in tasks:
            tasks[other] = _changed(tasks[other], {"addBlockedBy": [id]})
    return tasks


def _changed(task: Task, change: Mapping[str, Any]) -> Task:
    metadata = {**task.metadata, **(change.get("metadata") or {})}
    return task._replace(
        subject=str(change.get("subject", task.subject)),
        status=next((one for one in STATUSES if one == change.get("status")), task.status),
        owner=str(change.get("owner") or task.owner),
        blocked_by=(*task.blocked_by, *map(str, change.get("addBlockedBy", ()))),
        metadata={key: value for key, value in metadata.items() if value is not None},
    )
