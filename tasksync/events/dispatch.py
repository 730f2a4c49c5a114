"""Route an event to its handler, inside the error boundary."""

from contextlib import suppress
from importlib import import_module

from tasksync import files, paths
from tasksync.claude import places
from tasksync.errors import NewerState, TasksyncError, from_os
from tasksync.events.claim import claim
from tasksync.events.event import Answer, Event
from tasksync.sync.session import place, seat
from tasksync.sync.state.ledger import Ledger

# Each module has a `handle`. Only the one that is needed gets imported.
_HANDLERS = {
    "SessionStart": "session_start",
    "UserPromptSubmit": "prompt",
    "PreToolUse:Bash": "bash",
    "PostToolUse:Bash": "bash",
    "PostToolUse:TaskUpdate": "task_update",
    "PostToolUse:TaskCreate": "task_created",
    "TaskCreated": "task_created",
    "Stop": "stop",
    "SessionEnd": "stop",
}


def dispatch(event: Event, raw: bytes) -> Answer:
    answer = Answer(event)
    handler = _HANDLERS.get(event.name) or _HANDLERS.get(f"{event.name}:{event.text('tool_name')}")
    if handler is None or not event.session_id:
        return answer
    try:
        files.check_format()
        with claim(event, raw) as ours:
            if ours and (taken := _seat(event)):
                import_module(f"tasksync.events.{handler}").handle(event, taken, answer)
    except NewerState as failure:  # so not even "told once" may be written
        answer.notices += [str(failure)] * (event.name == "SessionStart")
    except Exception as error:
        if not event.background:  # nobody would see it, and the hook beside it meets the same
            answer.trouble(_explain(error))
    return answer


def _seat(event: Event) -> seat.Seat | None:
    starting = event.name == "SessionStart"
    source = (event.text("source") or "startup") if starting else ""
    folder = places.start_folder(event.text("cwd"))
    patience = 60 if event.background else 3 if starting else 0.2
    session, _ = seat.follow(event.session_id, folder, source, patience)
    if session.carry_from and (starting or event.background):
        return None  # a pull now would fill the list, and then nothing could be carried into it
    ledger = Ledger(session.list_id)
    taken = seat.seat_at(ledger, place.recall(seat.folder_of(ledger, session.folder)), session)
    if taken.home and not event.background:
        taken = taken._replace(home=taken.home._replace(ended=event.name == "SessionEnd"))
    if taken.home and (saved := ledger.home()):
        if saved != taken.home or not ledger.is_bound():
            ledger.bind(taken.home)
        ledger.touch()
    return taken


def _explain(error: Exception) -> TasksyncError:
    if isinstance(error, TasksyncError):
        return error
    if isinstance(error, OSError):
        return from_os(error)
    import traceback

    from tasksync.text import outgoing

    path = f"{paths.state_dir()}/last-error.txt"
    with suppress(OSError):
        trace = "".join(traceback.format_exception(error))
        files.write(path, outgoing.redact(trace, outgoing.tokens_in_environment()))
    return TasksyncError(f"A bug: {type(error).__name__}. Please report it with {path}.")
