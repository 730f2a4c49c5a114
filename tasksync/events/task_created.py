"""A new task: refuse it at TaskCreated, or advise at PostToolUse, where the model can hear."""

from tasksync.claude.task import Task
from tasksync.events.event import Event, Reply, guarding, watch
from tasksync.lists.task_list import TaskList
from tasksync.plan import mentions


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    made = event.table("tool_response").get("task") or {}
    # The event has no metadata. With no file to read it from, nothing can be judged.
    if (task := tasks.state.store.get(event.text("task_id") or str(made.get("id")))) is None:
        return
    if event.name == "TaskCreated" and tasks.has_repo:
        reply.refusal = mentions.objection(task, tasks.binding.repo, tasks.state.snapshot().records)
    settings = tasks.project.settings
    if not reply.refusal and settings.discipline != "off" and settings.guards.duplicates:
        with guarding():
            _duplicates(event, tasks, task, reply)


def _duplicates(event: Event, tasks: TaskList, task: Task, reply: Reply) -> None:
    from tasksync.guards import duplicates

    settings, others = tasks.project.settings, tasks.state.store.read().tasks.values()
    if event.name != "TaskCreated":
        older = watch(event, tasks).memory().listed
        if advice := duplicates.advice(task, others, settings.guards, older):
            reply.context.append(f"tasksync: {advice.reason}")
    elif settings.discipline == "enforce" and (same := duplicates.refusal(task, others)):
        reply.refusal = f"tasksync: {same.reason}"
