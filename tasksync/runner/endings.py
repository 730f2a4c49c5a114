"""Every way that a job can end, whose trouble that is, and what follows.

To add an ending, add a row to ENDINGS. The job, the supervisor and the exit code go by it.
"""

from typing import Literal, NamedTuple

from tasksync.errors import TRY_AGAIN, TasksyncError, from_os
from tasksync.runner.lease_refs import LeaseLost
from tasksync.text import screen

Outcome = Literal[
    "delivered",  # Its pull request is opened or updated.
    "answered",  # A person's words on its pull request got an answer, and needed no change.
    "split",  # The tasks that its agent proposed have become sub-issues.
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
    """An attempt is counted only for what the agent did, which is the issue's trouble. The
    project's and nobody's count none, and stop the run, or pause it under `--watch`."""

    outcome: Outcome
    whose: Literal["", "issue", "project", "nobody"] = ""
    exit_code: int = 0
    goes_on: bool = True  # The next agent starts from this work, and not afresh.
    shares_work: bool = True  # The work is saved on the remote, and not only on this machine.
    asks: str = ""  # With this heading, the issue gets a question and waits for a maintainer.
    is_retried: bool = False  # The run takes the issue up again in a moment.
    second_time: str = ""  # the ending that it becomes if it comes again before any delivery
    # What `--watch` waits for before it starts another issue. For "", it ends as any run does.
    waits_for: Literal["", "time", "reset", "commit"] = "time"

    @property
    def is_counted(self) -> bool:
        return self.whose == "issue"

    @property
    def stops_the_run(self) -> bool:
        return self.whose in ("project", "nobody")


_FAILED = Row("failed", "issue", exit_code=1, goes_on=False)
_PROJECT = Row("stopped", "project", exit_code=1)
_NOBODY = Row("stopped", "nobody", exit_code=3)
_GIVEN_UP = "`tasksync run` has given up on this"

ENDINGS = {
    "delivered": Row("delivered"),
    "answered": Row("answered"),
    "split": Row("split"),
    "closed": Row("closed", goes_on=False, shares_work=False),
    "skipped": Row("skipped"),
    "crowded": Row("skipped", is_retried=True),  # Another run may have given way as well.
    "settled": Row("skipped", is_retried=True),  # What was owed has changed the issue.
    "base_gone": Row("skipped", is_retried=True),
    "restless": Row("skipped"),  # Its issue or its branch keeps changing.
    "withdrawn": Row("withdrawn", shares_work=False),
    "lost": Row("lost", exit_code=1, shares_work=False),
    "interrupted": Row("stopped"),
    "over_budget": Row("stopped"),
    # The issue waits for a person.
    "asked": Row("asked", asks="A question from the agent that worked on this"),
    "rejected": Row("asked", asks="`tasksync run` will not do this again unasked"),
    "not_closed": Row("asked", asks="`tasksync run` could not close this"),
    "not_split": Row("asked", asks="`tasksync run` could not split this"),
    "workflow_refused": Row("asked", asks="`tasksync run` may not push this work"),
    "stuck": Row(
        "asked", exit_code=1, asks="`tasksync run` cannot bring its pull request up to date"
    ),
    "spent": Row("parked", exit_code=1, goes_on=False, asks=_GIVEN_UP),
    # The agent has failed. On the last attempt, the issue is parked.
    "no_change": _FAILED,
    "unfinished": _FAILED,
    "undeliverable": _FAILED,
    "hook_refused": _FAILED._replace(shares_work=False),
    "red_check": _FAILED,
    "broke_setup": _FAILED,
    "timeout": _FAILED,
    "stalled": _FAILED,
    "model_refused": _FAILED,
    "wrecked": _FAILED,
    # Checked work is never done again. Two issues' refusals are about the remote, not the work.
    "push_refused": _FAILED._replace(goes_on=True, second_time="pushes_refused"),
    # It is no fault of the issue's.
    "red_default": _PROJECT._replace(waits_for="commit"),
    "setup_fails": _PROJECT,
    "refused": _PROJECT,
    "pushes_refused": _PROJECT,
    "edits_refused": _PROJECT._replace(waits_for=""),
    "outage": _NOBODY,
    "usage_limit": _NOBODY._replace(waits_for="reset"),
    "no_agent": _NOBODY._replace(waits_for=""),
    # One issue's crash must not end the night, and a crash in every job must not be paid for.
    "crashed": Row("stopped", exit_code=3, second_time="keeps_crashing"),
    "keeps_crashing": _NOBODY._replace(waits_for=""),
}


class Ending(NamedTuple):
    kind: str  # a key of ENDINGS
    detail: str = ""  # If it is empty, the job has nothing to report.
    output: str = ""  # what a command that failed has printed
    question: str = ""  # for a row that asks, if there is more to say than the detail
    is_last: bool = False  # It has used up the last attempt.

    @property
    def row(self) -> Row:
        row = ENDINGS[self.kind]
        return row._replace(outcome="parked", asks=_GIVEN_UP) if self.is_last else row


INTERRUPTED = Ending("interrupted", "it was interrupted")


def of_error(error: TasksyncError | OSError) -> Ending:
    failure = from_os(error) if isinstance(error, OSError) else error
    # A sync does not finish a run's work, so that advice goes.
    words = screen.without_tokens(str(failure)).replace(f" {TRY_AGAIN}", "")
    if isinstance(failure, LeaseLost):
        return Ending("lost", words)
    return Ending("outage" if failure.may_pass or failure.exit_code == 3 else "refused", words)
