"""All that is known of one job. It is saved after each step, so a later run can go on from it."""

from typing import NamedTuple

from tasksync.runner.endings import Outcome
from tasksync.runner.pull_request.facts import Proposal
from tasksync.runner.workspace.clone import Collected, Private


class Footing(NamedTuple):
    """What a piece of work stands on."""

    branch: str = ""  # The work is pushed to this branch.
    base: str = ""  # the branch that its pull request is on
    fork: str = ""  # the commit of that branch at which its own change begins
    pushed: str = ""  # where its branch is on the remote; empty for a new one
    start: str = ""  # the commit that the agent began at
    pull: int = 0


class Claims(NamedTuple):
    """What the agent says of its work. tasksync has checked none of it."""

    completed: bool = False
    title: str = ""
    description: str = ""  # its closing message
    notes: tuple[str, ...] = ()
    proposed: tuple[Proposal, ...] = ()
    question: str = ""
    reason: str = ""  # "not_planned" or "duplicate", if the issue needs no work
    duplicate_of: int = 0


class AttemptState(NamedTuple):
    """It is stored, here and on the remote, so no field is renamed."""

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
    is_warned: bool = False  # Its pull request has a warning, which the detail gives.
    id: str = ""
    at: float = 0  # when it ended, or last had the lease that it lost
    # Only a job that got as far as a clone has the rest.
    machine: str = ""
    had_agent: bool = False
    footing: Footing = Footing()
    claims: Claims = Claims()
    seen: str = ""  # a digest of what the agent had been told of the issue
    work: str = ""  # a commit that is in no pull request
    goes_on: bool = True
    is_bundled: bool = False  # The remote would take the work only inside a file.
    # These never leave this machine.
    session: str = ""  # of Claude Code
    log: str = ""
    files: str = ""  # a folder with what no commit could hold
    is_collected: bool = True  # If not, the clone's files have more than `work` does.
    collected: Collected = Collected()  # what lay beside the work when it was last collected
    private: Private = Private()
    remote_tips: tuple[str, ...] = ()

    def without_clone(self) -> "AttemptState":
        return self._replace(
            is_collected=True, collected=Collected(), private=Private(), remote_tips=()
        )
