"""Stop and SessionEnd: the guards, then a push if something can be done now. No context."""

from tasksync.claude.places import settled_stamp
from tasksync.claude.task import Task, prefix
from tasksync.errors import TasksyncError
from tasksync.events.event import Event, Reply, guarding, watch
from tasksync.lists import journal
from tasksync.lists.model import Local
from tasksync.lists.task_list import TaskList, orphaned_lists, with_unpushed_work
from tasksync.lists.tracked import tracked_issues
from tasksync.sync.due import due

_AGENTS = ("subagent", "teammate", "workflow", "cloud session")  # not shells or monitors


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    local = _catch_up(event, tasks) if tasks.has_repo else Local()
    settings = tasks.checked().project.settings
    unverified: frozenset[int] = frozenset()
    if event.name == "Stop" and settings.discipline != "off" and not event.in_subagent:
        with guarding():
            unverified = _guard(event, tasks, local, reply)
    if not tasks.has_repo:
        return
    orphans = orphaned_lists(tasks)
    if not orphans and tasks.state.taken_over():
        tasks.state.take_over([])
    owing = [
        one for one in with_unpushed_work(orphans) if due(one.binding, one.state.local(one.binding))
    ]
    if owing or any(entry.issue not in unverified for entry in due(tasks.binding, local)):
        _push(event, [tasks, *owing], unverified, reply)
    if event.name == "Stop":  # at SessionEnd nobody is looking, so they wait for the next session
        for one in (tasks, *orphans):
            reply.deliver_notices(one.state)


def _catch_up(event: Event, tasks: TaskList) -> Local:
    """Journal what the task files show. Returns nothing if there is nothing to push."""
    state, settled = tasks.state, tasks.state.is_settled()
    if settled and not state.has("journal"):
        return Local()
    stamp = "" if settled else settled_stamp(tasks.id)
    local = journal.record_missed(state, tasks.binding, event.text("cwd"))
    if state.is_bound():
        state.mend(local)
        if stamp:
            state.note("settled", stamp)
    elif local.journal:
        state.bind(tasks.binding)
    return local


def _push(event: Event, lists: list[TaskList], unverified: frozenset[int], reply: Reply) -> None:
    from tasksync.events.syncing import sync
    from tasksync.sync.request import EVERYTHING, SyncRequest

    pull = event.name == "Stop"
    try:
        request = SyncRequest("needed", pull, EVERYTHING, unverified=unverified, hurry="push")
        sync(lists, request, reply)
    except TasksyncError as failure:
        reply.report(failure, "What is unpushed is kept, and goes out later.")


def _guard(event: Event, tasks: TaskList, local: Local, reply: Reply) -> frozenset[int]:
    from tasksync.guards.watch import Stopping

    running = [
        one for one in event.data.get("background_tasks") or () if one["status"] == "running"
    ]
    agents = {one["id"]: one.get("description", "") for one in running if one["type"] in _AGENTS}
    stop = Stopping(
        last_message=event.text("last_assistant_message"),
        continuing=bool(event.data.get("stop_hook_active")),
        agents=agents,
        pending=len(agents) < len(running) or bool(event.data.get("session_crons")),
    )
    ruling = watch(event, tasks).at_stop(stop, _closing(tasks, local))
    reply.refusal = ruling.block and f"tasksync: {ruling.block}"
    reply.notices += ruling.notices
    return ruling.spare


def _closing(tasks: TaskList, local: Local) -> dict[int, Task]:
    """The completed main tasks of open issues. The store may have been wiped of them."""
    tracked = tracked_issues(local, tasks.binding.repo).values() if local.journal else ()
    return {
        one.number: one.task
        or Task(one.record.task, f"{prefix(one.number)} {one.record.title}", status="completed")
        for one in tracked
        if one.progress().completion
    }
