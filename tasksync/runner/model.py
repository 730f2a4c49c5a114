"""What a run is asked to do, and what becomes of each issue."""

from typing import Literal, NamedTuple

from tasksync.errors import Refused

Ending = Literal[
    "delivered",  # its pull request is opened or updated
    "closed",  # the agent found that it needs no work
    "asked",
    "failed",  # an attempt is counted
    "parked",  # that was the last attempt
    "withdrawn",  # it was closed or unlabelled meanwhile
    "lost",  # another run took its lease over
    "stopped",  # by Ctrl-C, or by a failure that is not the issue's
    "skipped",
    "planned",  # in a dry run
]


class Options(NamedTuple):
    workers: int = 1
    max_issues: int | None = None
    budget: float | None = None  # in USD
    claude_args: tuple[str, ...] = ()


class Report(NamedTuple):
    number: int
    title: str
    url: str
    ending: Ending
    detail: str = ""
    pr: str = ""  # its URL
    branch: str = ""  # where the work is
    cost: float = 0
    seconds: float = 0
    output: str = ""  # the end of what a failed check or agent said


class Broken(Refused):
    """A command in the settings fails with no work done, so it would fail for every issue."""

    def __init__(self, words: str, output: str) -> None:
        super().__init__(words)
        self.output = output


def sentence(words: str) -> str:
    return words if words.endswith((".", "?", "!", "…")) else f"{words}."


class Ended(Exception):
    """The work on an issue is over, with no pull request."""

    def __init__(self, ending: Ending, detail: str, output: str = "") -> None:
        super().__init__(detail)
        self.ending, self.detail, self.output = ending, detail, output
