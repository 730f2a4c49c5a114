"""PostToolUse(TaskUpdate): journal it before a wipe can. Its async twin sets the label."""

from contextlib import suppress

from tasksync.errors import TasksyncError
from tasksync.events.event import Answer, Event
from tasksync.sync import recorder
from tasksync.sync.session.seat import Seat
from tasksync.sync.state.model import Home


def handle(event: Event, seat: Seat, answer: Answer) -> None:
    if seat.home is None or event.table("tool_response").get("success") is not True:
        return
    if event.background:
        _label(seat, seat.home, answer)
    else:
        _journal(event, seat, seat.home, answer)


def _journal(event: Event, seat: Seat, home: Home, answer: Answer) -> None:
    asked, done = event.table("tool_input"), event.table("tool_response")
    status = str((done.get("statusChange") or {}).get("to") or asked.get("status") or "")
    if "status" not in done.get("updatedFields", ["status"]) and status != "deleted":
        status = ""  # it had that status already
    description = asked.get("description") if isinstance(asked.get("description"), str) else None
    task_id = str(done.get("taskId") or asked.get("taskId"))
    tie = recorder.note_update(seat.ledger, home, task_id, status, description, event.text("cwd"))
    if tie and status == "in_progress" and tie.record.comments and tie.record.tracked:
        from tasksync.sync.planner.news import comments_hint

        if task_id == tie.record.task or tie.account().status == "pending":
            answer.context.append(f"tasksync: {comments_hint(tie.number, tie.record.comments)}")
    answer.deliver_notices(seat.ledger)


def _label(seat: Seat, home: Home, answer: Answer) -> None:
    """The sibling may not have journalled yet, but the store already has the new status."""
    seat.place.checked()
    entries = recorder.harvest(seat.ledger, home).journal
    if home.settings.push and any(entry.kind in recorder.PROGRESS_KINDS for entry in entries):
        from tasksync.events import network
        from tasksync.sync.job import Job
        from tasksync.sync.planner.situation import PROGRESS, Intent

        work = [Job(seat.ledger, home, Intent(pull=False, writes=PROGRESS))]
        with suppress(TasksyncError):  # Stop tries again, and can tell the user
            network.reconcile(work, "needed", network.BACKGROUND, answer)
        answer.deliver(seat.ledger, home)
