"""What the jobs of one run share."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from tasksync.git.command import Git
from tasksync.git.commits import Committer
from tasksync.runner.attempt.agent import Permissions
from tasksync.runner.endings import Ending
from tasksync.runner.history import History
from tasksync.runner.workspace.store import Store
from tasksync.text import incoming


class Options(NamedTuple):
    workers: int = 1
    max_issues: int | None = None
    budget: float | None = None  # in USD
    claude_args: tuple[str, ...] = ()
    watch: bool = False
    only: tuple[int, ...] = ()  # the issues to work on, if not all


class Budget:
    """Each turn is promised a share of what is left, so the turns at work cannot overspend it."""

    def __init__(self, limit: float | None, workers: int) -> None:
        self.limit, self.spent, self._workers = limit, 0.0, workers
        self._promised: list[float] = []
        self._turn = threading.Lock()

    @property
    def is_spent(self) -> bool:
        return self.limit is not None and self.spent >= self.limit

    @property
    def is_promised(self) -> bool:
        """Whether the turns at work may spend all that is left, so a new job would get nothing."""
        with self._turn:
            return self.limit is not None and self.spent + sum(self._promised) >= self.limit

    @contextmanager
    def share(self, cost: Callable[[], float]) -> Iterator[float | None]:
        """Yields the dollars that one turn may spend. `cost` is its conversation's total."""
        with self._turn:
            left = max(0, (self.limit or 0) - self.spent - sum(self._promised))
            self._promised.append(share := left / max(1, self._workers - len(self._promised)))
        before = cost()
        try:
            yield None if self.limit is None else share
        finally:
            with self._turn:
                self._promised.remove(share)
                self.spent += cost() - before


class Run:
    def __init__(
        self, options: Options, store: Store, history: History, on_notice: Callable[[str], None]
    ) -> None:
        self.place, self.settings, self.options = store.place, store.place.settings, options
        self.store, self.history = store, history
        self.budget = Budget(options.budget, options.workers)
        self.permissions = Permissions.of(self.place.root)
        signs = Git(self.place.root).is_on("commit.gpgsign")
        self.committer = Committer(signs=signs, on_unsigned=self._tell_unsigned)
        self.at_work: Mapping[int, str] = {}  # the holder of each issue that has a job now
        self.failed_tip = ""  # the base branch's commit on which the check last failed
        self.paused_until = 0.0  # when the usage limit ends
        self.met_once: dict[str, int] = {}  # by kind, the issue that last had such an ending
        self._on_notice, self._turn = on_notice, threading.Lock()
        self._told: set[str] = set()
        self._closes = 0

    def tell_once(self, words: str) -> None:
        with self._turn:
            is_new = words not in self._told
            self._told.add(words)
        if is_new:
            self._on_notice(words)

    def pause_until(self, reset: float) -> None:
        """A limit that names no time, or one that has passed, is tried again after a poll."""
        until = reset + 1 if reset > time.time() else time.time() + self.settings.run.poll
        self.paused_until = max(self.paused_until, until)

    def may_close(self) -> bool:
        """Count one close on an agent's word. `max_closes` limits the whole run."""
        with self._turn:
            self._closes += 1
            return self._closes <= self.settings.max_closes

    def in_light_of_others(self, ending: Ending, number: int) -> Ending:
        """The ending as the table has it, given what the run's other jobs have met."""
        if not ending.row.second_time:
            return ending
        with self._turn:
            earlier, self.met_once[ending.kind] = self.met_once.get(ending.kind, 0), number
        # One issue's repeats are limited by its attempts, if they are counted.
        if not earlier or (earlier == number and ending.row.is_counted):
            return ending
        words = f"{ending.detail.rstrip('.')}, as happened with #{earlier}"
        if ending.kind == "push_refused":
            words += (
                ". Allow branches under tasksync/ in the repository's rules, or use a login that "
                "may push"
            )
        return ending._replace(kind=ending.row.second_time, detail=words)

    def _tell_unsigned(self, error: str) -> None:
        self.tell_once(
            "Commits cannot be signed with nobody there, so this run's are unsigned "
            f"({incoming.line(error, 200)}). To sign them, unlock the key before the run."
        )
