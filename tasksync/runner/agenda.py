"""Which of a survey's duties comes next. It remembers what this run has tried already."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence

from tasksync.plan import runs
from tasksync.runner.holding import holder_name
from tasksync.runner.survey import Duty, Survey

_CROWDED_TRIES = _WASTED_TRIES = 3


class Agenda:
    def __init__(self, go_last: Sequence[int]) -> None:
        self._places = {number: place for place, number in enumerate(go_last, 1)}  # Others have 0.
        self._wasted: Counter[int] = Counter()
        self._queue: list[tuple[Duty, Survey]] = []
        self._tried: dict[Hashable, Duty] = {}
        self._crowded: Counter[int] = Counter()

    def renew(self, seen: Survey | None) -> None:
        """After a look that failed, nothing is known to be due."""
        duties = [(duty, seen) for duty in seen.duties] if seen else []
        duties = [pair for pair in duties if self._wasted[pair[0].number] < _WASTED_TRIES]
        self._queue = sorted(duties, key=lambda pair: self._places.get(pair[0].number, 0))

    def forget_tries(self) -> None:
        self._tried.clear()
        self._crowded.clear()

    def take(
        self, at_work: Mapping[int, str], may_start: Callable[[Duty], bool]
    ) -> tuple[Duty, Survey] | None:
        """The survey is older than this run's own jobs, so `at_work` says which those are."""
        for at, (duty, seen) in enumerate(self._queue):
            if duty.number in at_work or _key(duty, seen) in self._tried or not may_start(duty):
                continue
            view = seen.view._replace(holders={**other_holders(seen), **at_work})
            if not (duty.work and runs.why_not(duty.item, view)):
                self._tried[_key(duty, seen)] = duty
                return self._queue.pop(at)
        return None

    def put_last(self, number: int, *, is_wasted: bool) -> bool:
        """Trouble that seems nobody's may come from the issue after all, and counts no attempt.

        False once it has cost money so often that this run leaves the issue alone.
        """
        self._places[number] = max(self._places.values(), default=0) + 1
        self._wasted[number] += is_wasted
        return self._wasted[number] < _WASTED_TRIES

    def try_again(self, duty: Duty) -> bool:
        """For a duty that gave way to another run. False once that has happened too often."""
        self._crowded[duty.number] += 1
        if self._crowded[duty.number] >= _CROWDED_TRIES:
            return False
        self._tried = {key: other for key, other in self._tried.items() if other is not duty}
        return True


def other_holders(seen: Survey) -> dict[int, str]:
    return {n: name for n, name in seen.view.holders.items() if name != holder_name()}


def _key(duty: Duty, seen: Survey) -> Hashable:
    """An issue gets one attempt in a run. Its pull request is rebased as often as need be."""
    if duty.work != "restack":
        return duty.number, bool(duty.work)
    below = tuple(pull.head for pull in seen.view.below(duty.number))
    return duty.number, seen.view.pulls[duty.number].head, below
