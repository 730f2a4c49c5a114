"""Every way that a job can end, whose trouble that is, and what follows.

To add an ending, add a row to ENDINGS. The job, the supervisor and the exit code go by it.
"""

from typing import Literal, NamedTuple

from tasksync.errors import TRY_AGAIN, TasksyncError, Unreachable, from_os
from tasksync.git.command import GitFailed, PushRefused
from tasksync.text import screen

Outcome = Literal[
    "delivered",  # Its pull request is opened or updated.
    "closed",
    "asked",  # It waits for a maintainer, and nothing has failed.
    "failed",  # An attempt is counted.
    "parked",  # That was the last attempt.
    "withdrawn",  # It was closed, unlabelled or taken up by someone else meanwhile.
    "lost",  # Another run took its lease over.
    "stopped",  # It is no fault of the issue's.
    "skipped",
    "planned",  # in a dry run
]


class Row(NamedTuple):
    """The issue's trouble counts an attempt, and the run goes on. The project's and nobody's count
    none, and stop the run, or pause it under `--watch`."""

    outcome: Outcome
    whose: Literal["", "issue", "project", "nobody"] = ""
    goes_on: bool = True  # The next agent starts from this work, and not afresh.
    exit_code: int = 0
    # What `--watch` waits for before it starts another issue. For "", it ends as any run does.
    waits_for: Literal["", "time", "reset", "commit"] = "time"

    @property
    def stops_the_run(self) -> bool:
        return self.whose in ("project", "nobody")


_FAILED = Row("failed", "issue", goes_on=False, exit_code=1)
_PROJECT = Row("stopped", "project", exit_code=1)
_NOBODY = Row("stopped", "nobody", exit_code=3)

ENDINGS = {
    "delivered": Row("delivered"),
    "closed": Row("closed", goes_on=False),
    "asked": Row("asked"),
    "withdrawn": Row("withdrawn"),
    "interrupted": Row("stopped"),
    "skipped": Row("skipped"),
    "crowded": Row("skipped"),  # Another run was in the way, and may have given way as well.
    "lost": Row("lost", exit_code=1),
    "parked": Row("parked", goes_on=False, exit_code=1),  # It has no attempt left to start.
    "no_change": _FAILED,
    "unfinished": _FAILED,
    "undeliverable": _FAILED,
    "red_check": _FAILED,
    "broke_setup": _FAILED,
    "timeout": _FAILED,
    "stalled": _FAILED,
    "model_refused": _FAILED,
    "wrecked": _FAILED,
    "push_refused": _FAILED._replace(goes_on=True),  # Checked work is never done again.
    "red_default": _PROJECT._replace(waits_for="commit"),
    "setup_fails": _PROJECT,
    "refused": _PROJECT,
    "edits_refused": _PROJECT._replace(waits_for=""),
    "outage": _NOBODY,
    "usage_limit": _NOBODY._replace(waits_for="reset"),
    "no_agent": _NOBODY._replace(waits_for=""),
}


LOST = "another run has taken its lease over"


class Ending(NamedTuple):
    kind: str  # a key of ENDINGS
    detail: str = ""  # If it is empty, the job has nothing to report.
    output: str = ""  # what a command that failed has printed

    @property
    def row(self) -> Row:
        return ENDINGS[self.kind]


class LeaseLost(TasksyncError):
    """Another run has the issue now, so this one may write nothing more."""


def of_error(error: TasksyncError | OSError) -> Ending:
    failure = from_os(error) if isinstance(error, OSError) else error
    words = screen.without_tokens(str(failure))
    words = words.replace(f" {TRY_AGAIN}", "")  # A sync does not finish a run's work.
    if isinstance(failure, LeaseLost):
        return Ending("lost", words)
    may_pass = isinstance(failure, Unreachable | GitFailed) or failure.exit_code == 3
    return Ending(
        "outage" if may_pass and not isinstance(failure, PushRefused) else "refused", words
    )
