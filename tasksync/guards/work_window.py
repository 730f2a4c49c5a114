"""A lead agent that keeps doing the work itself is nudged to delegate, and then refused."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude.transcript import Call, Cursor, Result, TranscriptReader
from tasksync.guards import tally
from tasksync.guards.effects import Effect, effects, is_only_recovery, is_work
from tasksync.guards.scope import Scope
from tasksync.settings import Guards


class Window(NamedTuple):
    times: tuple[float, ...] = ()  # of the recent calls that changed state
    nudged: bool = False
    skipped_at: float = 0

    def at(self, now: float, guards: Guards) -> "Window":
        """The window slid up to `now`. A time in the future is from a clock that was wrong."""
        times = tuple(at for at in self.times if 0 <= now - at < guards.window_minutes * 60)
        skipped = 0 <= now - self.skipped_at < guards.skip_minutes * 60
        nudged = self.nudged and len(times) >= guards.window_nudge - 1
        return Window(times, nudged, self.skipped_at if skipped else 0)

    def is_full(self, guards: Guards) -> bool:
        return len(self.times) + 1 >= guards.window_refuse

    def entered(self, now: float, guards: Guards) -> tuple["Window", bool]:
        """The window with one more call, and whether that one earns the nudge."""
        nudge = not self.nudged and len(self.times) + 1 >= guards.window_nudge
        return self._replace(times=(*self.times, now), nudged=self.nudged or nudge), nudge


def _nudge(window: Window, guards: Guards) -> str:
    return (
        f"You have changed state yourself {len(window.times)} times in {guards.window_minutes} "
        "minutes. Hand the rest to an agent, and keep to planning and review."
    )


def _refusal(window: Window, guards: Guards) -> str:
    return (
        f"You have changed state yourself {len(window.times)} times in {guards.window_minutes} "
        "minutes, so this call is refused. Hand it to an agent. If it has to be you, "
        f"`tasksync skip` lifts this for {guards.skip_minutes} minutes."
    )


def before_call(session_id: str, found: list[Effect], guards: Guards) -> str:
    """Why the call is refused, or ""."""
    if not is_work(found) or is_only_recovery(found):
        return ""
    with _window(session_id, guards) as window:
        if not window.is_full(guards):
            return ""
    tally.count(session_id, "skipped" if window.skipped_at else "refusal")
    return "" if window.skipped_at else _refusal(window, guards)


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
    return _nudge(window, guards) if nudge else ""


def skip(session_id: str, guards: Guards) -> None:
    with _window(session_id, guards) as window:
        files.save(_path(session_id), window._replace(skipped_at=time.time()))


def _path(session_id: str) -> str:
    return f"{paths.session_dir(session_id)}/window.json"


@contextmanager
def _window(session_id: str, guards: Guards) -> Iterator[Window]:
    with files.locked(f"{_path(session_id)}.lock", 1):
        yield (files.load(_path(session_id), Window) or Window()).at(time.time(), guards)


def rehearse(transcript: str, guards: Guards) -> Counter[str]:
    counts: Counter[str] = Counter()
    calls: dict[str, Call] = {}
    window, root = Window(), ""
    for happening in TranscriptReader(transcript, Cursor()).happenings():
        counts.update(row=1)
        if isinstance(happening, Call) and happening.name == "Bash":
            calls[happening.id] = happening
        if not isinstance(happening, Result) or not (call := calls.pop(happening.id, None)):
            continue
        root = root or call.cwd or "."
        found = effects(str(call.input.get("command", "")), call.cwd, Scope(root))
        work, ran = is_work(found), not happening.failed
        counts.update(call=ran, work=ran and work)
        window = window.at(call.at, guards)
        if work and window.is_full(guards) and not is_only_recovery(found):
            counts.update(refusal=1, refused_call=ran)
        elif work and ran:
            window, nudge = window.entered(call.at, guards)
            counts.update(nudge=nudge)
    return counts
