"""PostToolUse of an edit: ask for a task while the work is still under way."""

from tasksync.events.event import Event, Reply, guarding, watch
from tasksync.lists.task_list import TaskList


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    settings, asked = tasks.project.settings, event.table("tool_input")
    if settings.discipline != "off" and settings.guards.untracked and not event.in_subagent:
        with guarding():
            path = str(asked.get("file_path") or asked.get("notebook_path") or "")
            reply.context.append(watch(event, tasks).at_edit(path))
