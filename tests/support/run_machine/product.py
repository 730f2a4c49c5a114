"""The forker of the runner's machine. It changes the pace of `tasksync run`, and no decision."""

import os
import sys
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path
from unittest import mock


class Label(Future):
    """The write of a progress label, on the job's own thread, so that a seed can be played again.

    In some runs it goes out at once, and in the others only when the job waits for it.
    """

    def submit(self, write):
        self._write = write
        if os.environ["LABEL"] == "at once":
            self._send()
        return self

    def result(self):
        if not self.done():
            self._send()
        return super().result()

    def _send(self):
        try:
            self.set_result(self._write())
        except Exception as error:
            self.set_exception(error)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3]))  # A mutant's copy comes before the package.
    from tests.support.forker import serve

    with (
        mock.patch.multiple("tasksync.github.client", WRITE_GAP=0, REQUEST_SECONDS=3600),
        mock.patch("tasksync.retry.PAUSES", (0, 0)),
        # A job would begin while the last one delivers, and then a seed could not be played again.
        mock.patch("tasksync.runner.job.Job.needs_a_worker", True),
        mock.patch("tasksync.runner.tracker.ThreadPoolExecutor", lambda _: nullcontext(Label())),
    ):
        serve()
