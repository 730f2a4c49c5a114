"""PostToolUse of an edit: ask for a task while the work is still under way."""

from tasksync.events.event import Event, Reply, guarding, watch
from tasksync.guards.summary import path_in
from tasksync.lists.task_list import TaskList


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    settings = tasks.project.settings
    if settings.discipline != "off" and settings.guards.untracked and not event.in_subagent:
        with guarding():
            path = path_in(event.table("tool_input"))
            reply.context.append(watch(event, tasks).at_edit(path))
