"""The supervisor's own list for one issue. Every write to the issue goes through its outbox."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tasksync import paths
from tasksync.claude.task import Status
from tasksync.git import worktree
from tasksync.git.command import GitFailed
from tasksync.git.model import Start
from tasksync.github.model import Backlog
from tasksync.lists import claims, starts
from tasksync.lists.model import Entry
from tasksync.lists.state import AGENT_PREFIX, ListState, every_list
from tasksync.lists.task_list import open_list
from tasksync.plan.model import Item
from tasksync.plan.request import ANSWERS, EVERYTHING, PROGRESS, SyncRequest, WriteGroup
from tasksync.proof import completion as proof
from tasksync.runner.workplace import Workplace
from tasksync.sync import edits, engine
from tasksync.sync.list_sync import ListSync

_PATIENCE = 300  # seconds; the workers' writes take turns


class IssueList:
    def __init__(self, place: Workplace, number: int, term: str, *, inherit: bool) -> None:
        self.number, self._inherit = number, frozenset([number] if inherit else [])
        self.tasks = place.task_list(f"{_prefix(place)}{number}-{term[:8]}", max_tasks=0)
        self.backlog = Backlog(place.binding.repo.name)
        self.notices: list[str] = []
        self.has_label = inherit  # as far as is known, a run's progress label is on the issue

    def admit(self) -> Item | None:
        """Read the issue and give it a task. None if it has lost the label or is gone."""
        number = frozenset({self.number})
        return self._sync(SyncRequest("needed", admit=number)).items.get(self.number)

    def read(self) -> Item | None:
        number = frozenset({self.number})
        return self._sync(SyncRequest("needed", pull=False, look_up=number)).items.get(self.number)

    def start(self) -> bool:
        """Claim it on this machine and label it. False if someone else got there first."""
        if claims.take(self.tasks.id, self.tasks.binding, self.number, alone=True):
            return False
        # No work is done in the user's checkout, so it needs no fingerprint.
        starts.save(self.tasks.state, self.number, Start(time.time()))
        self._set("in_progress")
        self.has_label = True  # a lost reply must not hide that it is
        return self._push(PROGRESS | ANSWERS).has_taken(self.number)

    def note(self, text: str) -> None:
        edits.add_entry(self.tasks, self.number, "edited", text)

    def close(self, outcome: Mapping[str, Any]) -> Item | None:
        self._set("completed", outcome)
        return self._push().items.get(self.number)

    def ask(self, question: str, heading: str = "") -> None:
        if tracked := edits.workable(self.tasks, self.number):
            edits.ask(self.tasks, tracked, question, heading)

    def give_back(self) -> Item | None:
        """Stop the work, and send all that is owed."""
        self._set("pending")
        state, repo = self.tasks.state, self.tasks.binding.repo
        if self.has_label and not state.has("journal"):  # a closed issue gets no task to release
            state.record([Entry("unlabel", repo.key, self.number, time.time())])
        item = self._push().items.get(self.number) if state.has("journal") else None
        self.has_label = self.has_label and (item is None or item.labelled)
        return item

    def end(self) -> None:
        """A question or a note that could not be posted stays, for whoever pushes next."""
        state = self.tasks.state
        claims.follow(state.id, self.tasks.binding, {self.number: "pending"}, time.time())
        if _owes_comment(state):
            state.bind(self.tasks.binding._replace(ended=True))
        else:
            discard(state)

    def _set(self, status: Status, outcome: Mapping[str, Any] = {}) -> None:
        tracked = edits.workable(self.tasks, self.number)
        if tracked and tracked.progress().status != status:
            edits.set_status(self.tasks, tracked, status, "", outcome)

    def _push(self, writes: frozenset[WriteGroup] = EVERYTHING) -> ListSync:
        return self._sync(SyncRequest("needed", pull=False, writes=writes))

    def _sync(self, request: SyncRequest) -> ListSync:
        request = request._replace(inherit=self._inherit, patience=_PATIENCE)
        outcome = engine.sync([self.tasks], request)
        if outcome.failure:
            raise outcome.failure
        self.backlog, run = outcome.backlog, outcome.runs[0]
        self.notices += (line.text for line in run.lines_about(self.number) if line.for_user)
        if item := run.items.get(self.number):
            self.has_label = item.labelled
        return run


def discard(state: ListState) -> None:
    for entry in state.journal():
        proof.forget(entry.proof)
    for folder in (state.store.folder, state.folder):
        shutil.rmtree(folder, ignore_errors=True)


def post_left_comments(place: Workplace) -> None:
    for state in _left(place):
        if (binding := state.binding()) and binding.is_over() and _owes_comment(state):
            outcome = engine.sync(
                [open_list(state.id)], SyncRequest("needed", pull=False, writes=EVERYTHING)
            )
            if outcome.failure:
                raise outcome.failure
            if not _owes_comment(state):
                discard(state)


def clear_earlier_runs(place: Workplace, number: int) -> None:
    """With the lease in hand, whatever another run on this machine has of the issue is void."""
    for state in _left(place, f"{number}-"):
        if _owes_comment(state):
            continue
        agent = ListState(AGENT_PREFIX + state.id)
        if (binding := agent.binding()) and binding.process.is_gone():
            with suppress(GitFailed, OSError):  # its work stays on its local branch
                worktree.commit_all(binding.folder, f"Unfinished work on issue {number}")
                worktree.remove(place.git_dir, binding.folder)
                os.rmdir(os.path.dirname(binding.folder))
            discard(agent)
        discard(state)


def _left(place: Workplace, rest: str = "") -> Iterator[ListState]:
    return (state for state in every_list() if state.id.startswith(_prefix(place) + rest))


def _prefix(place: Workplace) -> str:
    return f"run-{paths.digest(place.binding.repo.key)}-"


def _owes_comment(state: ListState) -> bool:
    return any(entry.kind in ("asked", "wait", "edited") for entry in state.journal())
