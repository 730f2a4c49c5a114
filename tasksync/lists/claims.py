"""Which list on this machine has which issue. A claim ends with its Claude Code process."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude.process import Process
from tasksync.claude.task import Status
from tasksync.github.repo import Repo
from tasksync.lists.model import ListBinding
from tasksync.lists.state import RUN_LIST, ListState

# A claim comes before its task is set in progress, which another hook or the user may still refuse.
_UNCONFIRMED = 45


class Claim(NamedTuple):
    list_id: str
    process: Process
    at: float
    confirmed: bool = False
    inherited: bool = False  # its taker is gone, and the list still has the issue in progress
    cleared_at: float = 0  # when /clear ended its session, which another is about to follow

    def is_live(self) -> bool:
        if self.process.is_gone() or not (self.confirmed or time.time() - self.at < _UNCONFIRMED):
            return False
        if self.list_id == RUN_LIST or 0 <= time.time() - self.cleared_at < _UNCONFIRMED:
            return True
        binding = ListState(self.list_id).binding()
        return binding is not None and not (binding.ended and binding.process == self.process)

    def is_of(self, list_id: str, binding: ListBinding) -> bool:
        """Sessions that share a named list are rivals. A team's members are not."""
        same = binding.team or self.inherited or not self.process.replaces(binding.process)
        return self.list_id == list_id and same


def live(repo: Repo) -> dict[int, Claim]:
    return {number: claim for number, claim in every(repo).items() if claim.is_live()}


def every(repo: Repo) -> dict[int, Claim]:
    """With those that have ended, which stay until someone else takes the issue."""
    stems = (name.removesuffix(".json") for name in paths.names_in(paths.claims_dir(*repo)))
    found = {int(stem): _load(repo, int(stem)) for stem in stems if stem.isdecimal()}
    return {number: claim for number, claim in found.items() if claim}


def take(list_id: str, binding: ListBinding, number: int, *, alone: bool = False) -> Claim | None:
    """Claim the issue, or return the claim that is in the way.

    With `alone`, this session's own claim is in the way too: its subagents share one process.
    """
    with _turn(binding.repo):
        claim, confirmed = _load(binding.repo, number), False
        # Between two runs the lease decides, and the taker has that.
        if claim and claim.is_live() and not claim.list_id == list_id == RUN_LIST:
            if alone or not claim.is_of(list_id, binding):
                return claim
            if not claim.inherited:
                return None
            confirmed = True
        taken = Claim(list_id, binding.process, time.time(), confirmed)
        files.save(_path(binding.repo, number), taken)
    return None


def follow(
    list_id: str, binding: ListBinding, statuses: Mapping[int, Status], as_of: float
) -> None:
    """Bring the list's claims into line with the statuses that it had at `as_of`."""
    repo, present = binding.repo, set(paths.names_in(paths.claims_dir(*binding.repo)))
    for number, status in statuses.items():
        if status != "in_progress" and f"{number}.json" not in present:
            continue
        with _turn(repo):
            claim = _load(repo, number)
            ours = claim is not None and claim.list_id == list_id
            if status != "in_progress":
                if claim and ((ours and claim.at <= as_of) or not claim.is_live()):
                    files.remove(_path(repo, number))
            elif claim and claim.is_live():
                if ours and not claim.confirmed:
                    files.save(_path(repo, number), claim._replace(confirmed=True))
            elif not binding.is_over():
                taken = Claim(list_id, binding.process, time.time(), True, inherited=ours)
                files.save(_path(repo, number), taken)


def amend(list_id: str, binding: ListBinding, change: Callable[[Claim], Claim]) -> None:
    """Change each claim that this session has."""
    with _turn(binding.repo):
        for number, claim in every(binding.repo).items():
            if (claim.list_id, claim.process) == (list_id, binding.process):
                files.save(_path(binding.repo, number), change(claim))


def _turn(repo: Repo) -> AbstractContextManager[None]:
    return files.locked(f"{paths.claims_dir(*repo)}.lock", 3)


def _load(repo: Repo, number: int) -> Claim | None:
    return files.load(_path(repo, number), Claim)


def _path(repo: Repo, number: int) -> str:
    return f"{paths.claims_dir(*repo)}/{number}.json"
