"""The work window of one session: count the main thread's Bash calls, and save the count."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from tasksync import files, paths
from tasksync.discipline import tally
from tasksync.discipline.effects import Effect, is_only_recovery, is_work
from tasksync.discipline.guards import work_window
from tasksync.discipline.guards.work_window import Window
from tasksync.settings import Guards


def before_call(session_id: str, found: list[Effect], guards: Guards) -> str:
    """Why the call is refused, or ""."""
    if not is_work(found) or is_only_recovery(found):
        return ""
    with _window(session_id, guards) as window:
        if not window.is_full(guards):
            return ""
    tally.count(session_id, "skipped" if window.skipped_at else "refusal")
    return "" if window.skipped_at else work_window.refusal(window, guards)


def after_call(session_id: str, found: list[Effect], guards: Guards) -> str:
    """The nudge that this call earns, or ""."""
    tally.count(session_id, "call")
    if not is_work(found):
        return ""
    with _window(session_id, guards) as window:
        window, nudge = window.entered(time.time(), guards)
        files.save(_path(session_id), window)
    tally.count(session_id, "work")
    if nudge:
        tally.count(session_id, "nudge")
    return work_window.nudge(window, guards) if nudge else ""


def skip(session_id: str, guards: Guards) -> None:
    with _window(session_id, guards) as window:
        files.save(_path(session_id), window._replace(skipped_at=time.time()))


def _path(session_id: str) -> str:
    return f"{paths.session_dir(session_id)}/window.json"


@contextmanager
def _window(session_id: str, guards: Guards) -> Iterator[Window]:
    with files.locked(f"{_path(session_id)}.lock", 1):
        yield (files.load(_path(session_id), Window) or Window()).at(time.time(), guards)
