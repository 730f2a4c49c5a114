"""Route an event to its handler, inside the error boundary."""

import time
from contextlib import suppress
from importlib import import_module

from tasksync import files, migrate, paths
from tasksync.claude import places
from tasksync.errors import NewerState, TasksyncError, from_os
from tasksync.events.dedupe import first_copy
from tasksync.events.event import Event, Reply
from tasksync.lists import claims
from tasksync.lists.task_list import TaskList, follow_session, open_list

# Each module has a `handle`. Only the one that is needed gets imported.
_HANDLERS = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse:Bash": "bash",
    "PostToolUse:Bash": "bash",
    "PostToolUseFailure:Bash": "bash",
    **{f"PostToolUse:{tool}": "edit" for tool in ("Edit", "Write", "MultiEdit", "NotebookEdit")},
    "PreToolUse:TaskUpdate": "task_start",
    "PostToolUse:TaskUpdate": "task_update",
    "PostToolUse:TaskCreate": "task_created",
    "TaskCreated": "task_created",
    "Stop": "stop",
    "SessionEnd": "stop",
}


def dispatch(event: Event, raw: bytes) -> Reply:
    reply = Reply(event)
    handler = _HANDLERS.get(event.name) or _HANDLERS.get(f"{event.name}:{event.text('tool_name')}")
    if handler is None or not event.session_id:
        return reply
    try:
        migrate.bring_up_to_date()
        with first_copy(event, raw) as ours:
            if not ours or (tasks := _open(event)) is None:
                return reply
            if not tasks.conflict:
                import_module(f"tasksync.events.{handler}").handle(event, tasks, reply)
                _shelve(event, tasks)
            elif event.name == "SessionStart":
                reply.notices.append(tasks.conflict)
                reply.context.append(f"tasksync: {tasks.conflict} Leave its [gh#N] tasks alone.")
    except NewerState as failure:  # so not even "told once" may be written
        if event.name == "SessionStart":
            reply.notices.append(str(failure))
    except Exception as error:
        if not event.background:  # nobody would see it, and the hook beside it meets the same
            reply.report(_explain(error))
    return reply


def _open(event: Event) -> TaskList | None:
    starting = event.name == "SessionStart"
    source = (event.text("source") or "startup") if starting else ""
    folder = places.start_folder(event.text("cwd"))
    patience = 60 if event.background else 3 if starting else 0.2
    session, _ = follow_session(event.session_id, folder, source, patience)
    if session.carry_from and (starting or event.background):
        return None  # a pull now would fill the list, and then nothing could be carried into it
    tasks = open_list(session.list_id, session=session, recall=True)
    if event.name == "SessionEnd" and event.text("reason") == "clear" and tasks.state.is_bound():
        claims.amend(tasks.id, tasks.binding, lambda claim: claim._replace(cleared_at=time.time()))
    tasks.save(ended=None if event.background else event.name == "SessionEnd")
    return tasks


def _shelve(event: Event, tasks: TaskList) -> None:
    """A session shelves its own list. The refresh that nobody waits for sees to the others."""
    is_refresh = event.background and event.name == "UserPromptSubmit"
    if is_refresh or event.name == "SessionEnd":
        from tasksync.lists import shelving

        if is_refresh:
            shelving.shelve_all()
        else:
            shelving.shelve(tasks.state)


def _explain(error: Exception) -> TasksyncError:
    if isinstance(error, TasksyncError):
        return error
    if isinstance(error, OSError):
        return from_os(error)
    import traceback

    from tasksync.text import screen

    path = f"{paths.state_dir()}/last-error.txt"
    with suppress(OSError):
        trace = "".join(traceback.format_exception(error))
        files.write(path, screen.screened(trace))
    return TasksyncError(f"A bug: {type(error).__name__}. Please report it with {path}.")
