"""PostToolUse(TaskUpdate): journal it before a wipe can. Its async twin sets the label."""

from contextlib import suppress

from tasksync.errors import TasksyncError
from tasksync.events.event import Event, Reply
from tasksync.lists import journal, starts
from tasksync.lists.task_list import TaskList
from tasksync.sync.due import OWED


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    if not tasks.has_repo or event.table("tool_response").get("success") is not True:
        return
    if event.background:
        _label(tasks.checked(), reply)
    else:
        _journal(event, tasks, reply)


def _journal(event: Event, tasks: TaskList, reply: Reply) -> None:
    asked, done = event.table("tool_input"), event.table("tool_response")
    status = str((done.get("statusChange") or {}).get("to") or asked.get("status") or "")
    if "status" not in done.get("updatedFields", ["status"]) and status != "deleted":
        status = ""  # it had that status already
    task_id, folder = str(done.get("taskId") or asked.get("taskId")), event.text("cwd")
    change = {**asked, "status": status}
    before = journal.record_update(tasks.state, tasks.binding, task_id, change, folder)
    if before and status == "completed" and task_id == before.record.task:
        from tasksync.proof import completion

        if objection := completion.capture(tasks, before.number):
            reply.context.append(f"tasksync: {objection}")
    elif before and status and (status == "in_progress" or starts.load(tasks.state, before.number)):
        from tasksync.proof import stretches

        stretches.follow(tasks, before, task_id, status, folder)
    withdrawn = before and status in ("pending", "in_progress") and before.progress().completion
    if before and withdrawn and withdrawn.reason and before.task and before.task.id == task_id:
        from tasksync.plan.fields import without_outcome

        tasks.state.store.update(task_id, without_outcome)
    if before and status == "in_progress" and before.record.comments and before.record.tracked:
        from tasksync.plan.news import comments_hint

        if task_id == before.record.task or before.progress().status == "pending":
            reply.context.append(
                f"tasksync: {comments_hint(before.number, before.record.comments)}"
            )
    reply.deliver_notices(tasks.state)


def _label(tasks: TaskList, reply: Reply) -> None:
    """The other hook may not have journalled yet, but the task file has the new status."""
    entries = journal.record_missed(tasks.state, tasks.binding).journal
    if tasks.binding.settings.push and any(
        OWED[entry.kind].group == "progress" for entry in entries
    ):
        from tasksync.events.syncing import sync
        from tasksync.plan.request import PROGRESS, SyncRequest

        with suppress(TasksyncError):  # Stop tries again, and can tell the user
            sync([tasks], SyncRequest("needed", pull=False, writes=PROGRESS), reply)
        reply.deliver(tasks)
