"""What `run --watch` waits for after trouble that is no issue's, before it starts another."""

import time
from collections.abc import Callable, Collection

from tasksync.runner.endings import Row

_MOST_POLLS = 5


class Pause:
    def __init__(self, poll: int) -> None:
        self._poll, self._strikes = poll, 0
        self.until = 0.0  # on the monotonic clock
        self._red_tip = ""  # the commit at which the default branch fails its check
        self._known: frozenset[int] = frozenset()

    def begin(self, row: Row, issues: Collection[int], red_tip: str, resets_at: float) -> str:
        """Returns what happens next, for the user. `issues` are those that there are now."""
        if row.waits_for == "commit":
            self._red_tip, self._known = red_tip, frozenset(issues)
            return "The run waits for a new commit there, and until then takes only new issues."
        if row.waits_for == "reset":
            return f"The run goes on at {time.strftime('%H:%M', time.localtime(resets_at))}."
        if time.monotonic() >= self.until:  # Workers that meet one outage count as one strike.
            polls = _MOST_POLLS if row.whose == "project" else min(2**self._strikes, _MOST_POLLS)
            self._strikes = min(self._strikes + 1, _MOST_POLLS)
            self.until = time.monotonic() + polls * self._poll
        return f"The run tries again in {round(self.until - time.monotonic())} s."

    def looked(self, default_tip: Callable[[], str]) -> None:
        if self._red_tip and default_tip() != self._red_tip:
            self._red_tip = ""
        if time.monotonic() > self.until + 2 * self._poll:  # It has been quiet since.
            self._strikes = 0

    def went_well(self) -> None:
        self._strikes = 0

    def lets_start(self, number: int) -> bool:
        """An issue that was labelled since may be the one that mends the default branch."""
        return time.monotonic() >= self.until and not (self._red_tip and number in self._known)
