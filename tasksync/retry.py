"""Try a step again after a fault that may pass, unless the user has asked to stop."""

import threading
from collections.abc import Callable
from typing import TypeVar

from tasksync.errors import TasksyncError

T = TypeVar("T")

PAUSES = (0.5, 2.0)  # seconds before each further try
interrupted = threading.Event()  # Ctrl-C sets this, and from then on nothing is waited for long


def retried(step: Callable[[], T], may_pass: Callable[[TasksyncError], bool]) -> T:
    """The step must be safe to repeat, since one that failed may have taken effect."""
    for pause in PAUSES:
        try:
            return step()
        except TasksyncError as error:
            if not may_pass(error) or interrupted.wait(pause):
                raise
    return step()
