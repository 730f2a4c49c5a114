"""Stop and SessionEnd: the guards, then sending what can be sent now. No context."""

from functools import partial

from tasksync.claude.places import is_attended, settled_stamp
from tasksync.errors import TasksyncError
from tasksync.events.event import Event, Reply, guarding, watch
from tasksync.lists import journal
from tasksync.lists.model import Line, Local
from tasksync.lists.task_list import TaskList, orphaned_lists, with_unpushed_work

_AGENTS = ("subagent", "teammate", "workflow", "cloud session")  # not shells or monitors


def handle(event: Event, tasks: TaskList, reply: Reply) -> None:
    local = _catch_up(event, tasks) if tasks.has_repo else Local()
    settings = tasks.checked().project.settings
    local = _reviewed(tasks, local)
    if event.name == "Stop" and not event.in_subagent:
        unverified: frozenset[int] = frozenset()
        if settings.discipline != "off":
            with guarding():
                unverified = _guard(event, tasks, local, reply)
        if unverified or any(entry.proof and entry.proof.enforce for entry in local.journal):
            from tasksync.events import evidence

            evidence.settle(tasks, local, unverified)
            local = tasks.state.local(tasks.binding)
    if not tasks.has_repo:
        return
    orphans = orphaned_lists(tasks)
    if not orphans and tasks.state.taken_over():
        tasks.state.take_over([])
    owing = [one for one in with_unpushed_work(orphans) if _owes(one)]
    if owing or _is_due(tasks, local):
        _push(event, [tasks, *owing], reply)
    if event.name == "Stop":  # at SessionEnd nobody is looking, so they wait for the next session
        for one in (tasks, *orphans):
            reply.deliver_notices(one.state)
    else:
        _end_stretches(event, tasks)


def _end_stretches(event: Event, tasks: TaskList) -> None:
    from tasksync.lists import starts

    if any(start.tree for start in starts.every(tasks.state).values()):
        from tasksync.proof import stretches

        stretches.end_session(tasks, event.text("cwd"))


def _catch_up(event: Event, tasks: TaskList) -> Local:
    """Journal what the task files show. Returns nothing if there is nothing to send."""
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


def _reviewed(tasks: TaskList, local: Local) -> Local:
    if not any(entry.proof for entry in local.journal):
        return local
    from tasksync.proof import completion

    return completion.review(tasks, local)


def _owes(orphan: TaskList) -> bool:
    return _is_due(orphan, _reviewed(orphan, orphan.state.local(orphan.binding)))


def _is_due(tasks: TaskList, local: Local) -> bool:
    if not local.journal:
        return False
    from tasksync.sync.due import due

    return bool(due(tasks.binding, local))


def _push(event: Event, lists: list[TaskList], reply: Reply) -> None:
    from tasksync.events.syncing import sync
    from tasksync.plan.request import EVERYTHING, SyncRequest

    pull = event.name == "Stop"
    try:
        request = SyncRequest("needed", pull, EVERYTHING, hurry="push")
        sync(lists, request, reply)
    except TasksyncError as failure:
        reply.report(
            failure, "What GitHub has not got is kept, and tried again after the next turn."
        )


def _guard(event: Event, tasks: TaskList, local: Local, reply: Reply) -> frozenset[int]:
    from tasksync.events import evidence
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
    closing = evidence.closing(tasks, local)
    weigh = partial(evidence.weigh, event, tasks, closing)
    ruling = watch(event, tasks).at_stop(stop, closing, weigh)
    reply.refusal = ruling.block and f"tasksync: {ruling.block}"
    if closing and not is_attended():  # kept for the next session that someone attends
        tasks.state.queue(Line(f"guard-{words}", words, for_user=True) for words in ruling.notices)
    else:
        reply.notices += ruling.notices
    return ruling.unverified
