"""What the jobs of one run share."""

import threading
import time
from collections.abc import Callable, Mapping

from tasksync.git.commits import Committer
from tasksync.runner.agent import Permissions
from tasksync.runner.history import History
from tasksync.runner.model import Options
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace
from tasksync.text import incoming

_YES = ("true", "yes", "on", "1")


class RunState:
    def __init__(
        self,
        place: Workplace,
        options: Options,
        store: Store,
        history: History,
        on_notice: Callable[[str], None],
    ) -> None:
        self.place, self.settings, self.options = place, place.settings, options
        self.store, self.history = store, history
        self.permissions = Permissions.of(place.root)
        signs = store.setting("commit.gpgsign").lower() in _YES
        self.committer = Committer(signs=signs, on_unsigned=self._tell_unsigned)
        self.at_work: Mapping[int, str] = {}  # the holder of each issue that has a job now
        self.failed_tip = ""  # the default branch's commit on which the check last failed
        self.paused_until = 0.0  # when the usage limit ends
        self.refused_push = 0  # the issue whose push was refused, if none has gone through since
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

    def _tell_unsigned(self, error: str) -> None:
        self.tell_once(
            "Commits cannot be signed with nobody there, so this run's are unsigned "
            f"({incoming.line(error, 200)}). To sign them, unlock the key before the run."
        )
