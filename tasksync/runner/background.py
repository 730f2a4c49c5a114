"""A write that a job does not wait for, and that is tried again until it goes through."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tasksync.errors import TasksyncError
from tasksync.runner import endings


class Background:
    def __init__(
        self, write: Callable[[], object], may_repeat: Callable[[], None], pause: float
    ) -> None:
        """`may_repeat` is called before each further try, and raises to put that off."""
        self._write, self._may_repeat, self._pause = write, may_repeat, pause
        self._is_waited_for, self._thread = threading.Event(), ThreadPoolExecutor(1)
        self._failure = self._thread.submit(self._keep_trying)

    def finish(self) -> str:
        """Wait for one more try, if one is needed. Returns why that failed too, or ""."""
        self._is_waited_for.set()
        self._thread.shutdown()
        return self._failure.result()

    def _keep_trying(self) -> str:
        failure, is_last = _tried(self._write), False
        while failure and not is_last:
            is_last = self._is_waited_for.wait(self._pause)
            failure = _tried(self._may_repeat) or _tried(self._write)
        return failure


def _tried(step: Callable[[], object]) -> str:
    try:
        step()
    except (TasksyncError, OSError) as error:
        return endings.of_error(error).detail
    return ""
