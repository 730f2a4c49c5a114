"""A lead agent that keeps doing the work itself is nudged to delegate, and then refused."""

from typing import NamedTuple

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


def nudge(window: Window, guards: Guards) -> str:
    return (
        f"You have changed state yourself {len(window.times)} times in {guards.window_minutes} "
        "minutes. Hand the rest to an agent, and keep to planning and review."
    )


def refusal(window: Window, guards: Guards) -> str:
    return (
        f"You have changed state yourself {len(window.times)} times in {guards.window_minutes} "
        "minutes, so this call is refused. Hand it to an agent. If it has to be you, "
        f"`tasksync skip` lifts this for {guards.skip_minutes} minutes."
    )
