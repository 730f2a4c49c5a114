"""Which of a survey's duties comes next, and when.

Each duty has a time before which it does not start, and so has the run. Trouble that comes again
doubles the wait, so nothing has to be counted.
"""

import math
import random
import time
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

from tasksync.plan import runs
from tasksync.plan.runs import RunView
from tasksync.runner.endings import Row
from tasksync.runner.lease import holder_name
from tasksync.runner.survey import Duty, Survey

_MOST_POLLS = 5  # for one pause of the run
_FIRST_RETRY, _LAST_RETRY = 1, 8  # seconds


class Schedule:
    """Its times are on the monotonic clock."""

    def __init__(self, poll: int, *, watch: bool, go_last: Sequence[int] = ()) -> None:
        self._poll, self._watch = poll, watch
        self.not_before = 0.0
        self.retry_at = math.inf  # when a duty that gave way is worth another look
        self._pause = 0.0
        self._not_before: dict[Hashable, float] = {}
        self._waits: dict[int, float] = {}  # each issue's last one
        self._places = {number: place for place, number in enumerate(go_last, 1)}  # Others have 0.
        self._queue: list[tuple[Duty, RunView]] = []
        self._red_tip, self._before_red = "", frozenset[int]()

    def renew(self, seen: Survey | None) -> None:
        """After a look that failed, nothing is known to be due."""
        now, duties = time.monotonic(), [(duty, seen.view) for duty in seen.duties] if seen else []
        self._queue = sorted(duties, key=lambda pair: self._places.get(pair[0].number, 0))
        self._not_before = {key: at for key, at in self._not_before.items() if at > now}
        self.retry_at = self.retry_at if self.retry_at > now else math.inf

    def take(
        self, at_work: Mapping[int, str], may_start: Callable[[Duty], bool]
    ) -> tuple[Duty, RunView] | None:
        """The survey is older than this run's own jobs, so `at_work` says which those are."""
        for at, (duty, view) in enumerate(
            self._queue if time.monotonic() >= self.not_before else ()
        ):
            is_waiting = _key(duty, view) in self._not_before or duty.number in at_work
            if is_waiting or duty.number in self._before_red or not may_start(duty):
                continue
            now = view._replace(holders={**other_holders(view), **at_work})
            if not (duty.work and runs.why_not(duty.item, now)):
                # An issue gets one attempt in a run, or one in a poll under `--watch`.
                self._wait(duty, view, self._poll if self._watch else math.inf)
                return self._queue.pop(at)
        return None

    def retry(self, duty: Duty, view: RunView) -> bool:
        """Take the duty up again in a moment. False if that has been tried for long enough."""
        if (wait := self._doubled(duty.number, _FIRST_RETRY)) > _LAST_RETRY:
            return False
        # Two runs that gave way to each other must not meet again.
        self._wait(duty, view, wait * random.random())
        others = self.retry_at if self.retry_at < math.inf else 0
        self.retry_at = max(others, self._not_before[_key(duty, view)])
        return True

    def put_last(self, duty: Duty, view: RunView, *, was_paid_for: bool) -> None:
        """Trouble that seems nobody's may come from the issue after all, and counts no attempt."""
        self._places[duty.number] = max(self._places.values(), default=0) + 1
        if was_paid_for and self._watch:
            self._wait(duty, view, self._doubled(duty.number, self._poll))

    def went_well(self, number: int) -> None:
        self._pause = 0
        self._waits.pop(number, None)

    def pause(self, row: Row, issues: Collection[int], red_tip: str, resets_at: float) -> str:
        """Returns what happens next, for the user. `issues` are those that there are now."""
        if row.waits_for == "commit":
            # An issue that is labelled later may be the one that mends the base branch.
            self._red_tip, self._before_red = red_tip, frozenset(issues)
            return "The run waits for a new commit there, and until then takes only new issues."
        if row.waits_for == "reset":
            return f"The run goes on at {time.strftime('%H:%M', time.localtime(resets_at))}."
        now, longest = time.monotonic(), _MOST_POLLS * self._poll
        if now >= self.not_before:  # Workers that meet one outage pause the run once.
            last = self._pause if now <= self.not_before + 2 * self._poll else 0
            self._pause = (
                longest if row.whose == "project" else min(2 * last or self._poll, longest)
            )
            self.not_before = now + self._pause
        return f"The run tries again in {round(self.not_before - now)} s."

    def note_base(self, tip: Callable[[], str]) -> None:
        if self._red_tip and tip() != self._red_tip:
            self._red_tip, self._before_red = "", frozenset()

    def _wait(self, duty: Duty, view: RunView, seconds: float) -> None:
        self._not_before[_key(duty, view)] = time.monotonic() + seconds

    def _doubled(self, number: int, first: float) -> float:
        self._waits[number] = max(first, 2 * self._waits.get(number, 0))
        return self._waits[number]


def other_holders(view: RunView) -> dict[int, str]:
    return {number: name for number, name in view.holders.items() if name != holder_name()}


def _key(duty: Duty, view: RunView) -> Hashable:
    """A pull request is rebased as often as what it stands on changes."""
    if duty.work != "restack":
        return duty.number, bool(duty.work)
    below = tuple(pull.head for pull in view.below(duty.number))
    return duty.number, view.pulls[duty.number].head, below
