"""The forker of the runner's machine. It changes the pace of `tasksync run`, and no decision."""

import sys
from pathlib import Path
from unittest import mock

HOST = "desk-4711.corp.invalid"  # Nothing else has this name, so it can be looked for.

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3]))  # A mutant's copy comes before the package.
    from tests.support.forker import serve

    with (
        mock.patch("socket.gethostname", lambda: HOST),
        mock.patch.multiple("tasksync.github.client", WRITE_GAP=0, REQUEST_SECONDS=3600),
        mock.patch("tasksync.retry.PAUSES", (0, 0)),
        mock.patch.multiple("tasksync.runner.schedule", _FIRST_RETRY=1 / 64, _LAST_RETRY=8 / 64),
        # A job would begin while the last one delivers, and then a seed could not be played again.
        mock.patch("tasksync.runner.job.Job.needs_a_worker", True),
    ):
        serve()
