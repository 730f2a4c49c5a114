"""A new task: refuse it at TaskCreated, or advise at PostToolUse, where the model can hear."""

from tasksync.claude.task import Task
from tasksync.events.event import Answer, Event
from tasksync.events.guarding import guarding
from tasksync.sync import mentions
from tasksync.sync.session.seat import Seat


def handle(event: Event, seat: Seat, answer: Answer) -> None:
    made = event.table("tool_response").get("task") or {}
    # The event has no metadata. With no file to read it from, nothing can be judged.
    if (task := seat.ledger.store.get(event.text("task_id") or str(made.get("id")))) is None:
        return
    if event.name == "TaskCreated" and seat.home:
        answer.refusal = mentions.objection(task, seat.home.repo, seat.ledger.snapshot().records)
    settings = seat.place.settings
    if not answer.refusal and settings.discipline != "off" and settings.guards.duplicates:
        with guarding():
            _duplicates(event, seat, task, answer)


def _duplicates(event: Event, seat: Seat, task: Task, answer: Answer) -> None:
    from tasksync.guards import duplicates

    settings, tasks = seat.place.settings, seat.ledger.store.read().tasks.values()
    if event.name != "TaskCreated":
        if advice := duplicates.advice(task, tasks, settings.guards):
            answer.context.append(f"tasksync: {advice.reason}")
    elif settings.discipline == "enforce" and (same := duplicates.refusal(task, tasks)):
        answer.refusal = f"tasksync: {same.reason}"
