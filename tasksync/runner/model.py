"""What a run is asked to do, and what becomes of each issue."""

from typing import NamedTuple

from tasksync.runner.endings import Outcome
from tasksync.runner.reporting import Claims


class Options(NamedTuple):
    workers: int = 1
    max_issues: int | None = None
    budget: float | None = None  # in USD
    claude_args: tuple[str, ...] = ()
    watch: bool = False
    only: tuple[int, ...] = ()  # the issues to work on, if not all


class Footing(NamedTuple):
    """What a piece of work stands on. It is stored with saved work, so no field is renamed."""

    branch: str = ""  # The work is pushed to this branch.
    base: str = ""  # the branch that its pull request is on
    fork: str = ""  # the commit of that branch at which its own change begins
    pushed: str = ""  # where its branch is on the remote; empty for a new one
    start: str = ""  # the commit that the agent began at
    pull: int = 0


class Report(NamedTuple):
    """One job. It is stored, here and on the remote, so no field is renamed."""

    number: int
    title: str
    url: str
    outcome: Outcome
    detail: str = ""
    pr: str = ""  # its URL
    branch: str = ""  # where the work is
    cost: float = 0
    seconds: float = 0
    output: str = ""  # the failing part of what a check or an agent said
    id: str = ""  # Only a job that made an attempt has the rest.
    at: float = 0  # when it ended, or last had the lease that it lost
    host: str = ""
    session: str = ""  # of Claude Code
    log: str = ""
    work: str = ""  # a commit
    footing: Footing = Footing()
    claims: Claims = Claims()
    goes_on: bool = False
    files: str = ""  # a folder on this machine, with what no commit could hold
    seen: str = ""  # a digest of what the agent had been told of the issue
    is_warned: bool = False  # Its pull request has a warning, which the detail gives.


def sentence(words: str) -> str:
    return words if words.endswith((".", "?", "!", "…")) else f"{words}."


def joined(*parts: str) -> str:
    """The parts that are not empty, as sentences. The last is left open, as any detail is."""
    said = [part for part in parts if part]
    return " ".join([*map(sentence, said[:-1]), *said[-1:]])
