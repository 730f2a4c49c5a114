"""The forker of the runner's machine. It changes the pace of `tasksync run`, and no decision."""

import os
import sys
from functools import partial
from pathlib import Path
from unittest import mock


class Foreground:
    """Writes the progress label on the job's own thread, so that a seed can be played again.

    In some runs the first try is made at once, and in the others only when the job waits for it.
    """

    def __init__(self, write, may_repeat, _):
        from tasksync.runner.background import _tried

        self._write, self._may_repeat = partial(_tried, write), partial(_tried, may_repeat)
        self._failure = self._write() if os.environ["LABEL"] == "at once" else None

    def finish(self):
        failure = self._write() if self._failure is None else self._failure
        return failure and (self._may_repeat() or self._write())


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3]))  # A mutant's copy comes before the package.
    from tests.support.forker import serve

    with (
        mock.patch.multiple("tasksync.github.client", WRITE_GAP=0, REQUEST_SECONDS=3600),
        mock.patch("tasksync.retry.PAUSES", (0, 0)),
        # A job would begin while the last one delivers, and then a seed could not be played again.
        mock.patch("tasksync.runner.job.Job.needs_a_worker", True),
        mock.patch("tasksync.runner.tracker.Background", Foreground),
    ):
        serve()
