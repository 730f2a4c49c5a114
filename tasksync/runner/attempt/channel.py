"""How the agent reports: through a task list and a folder that are the job's own.

So it needs no right to the user's state, and nothing that it says reaches GitHub by itself.
"""

import json
import os
import pickle
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from tasksync import paths, safe_files
from tasksync.claude.store import Store, Write, high_water_for
from tasksync.claude.task import Task, number_in
from tasksync.codec import decode, encode
from tasksync.git.folder import remove
from tasksync.github.model import Issue
from tasksync.lists.state import AGENT_PREFIX
from tasksync.lists.tracked import outcome_of
from tasksync.plan import fields
from tasksync.runner.attempt.state import Claims
from tasksync.runner.pull_request.facts import Proposal
from tasksync.runner.workspace.space import report_folder_in
from tasksync.text import outgoing

if TYPE_CHECKING:
    from tasksync.plan.model import Item
    from tasksync.sync.briefing import Briefing
    from tasksync.sync.pictures import Pictures

_STATEMENTS, _URL, _WANTED, _SHOWN = "statements.jsonl", "url", "wanted-", "shown-"
_MOST_BYTES = 2**20
_PATIENCE = 100  # seconds; Claude Code gives a command 120


class Statement(NamedTuple):
    """One `tasksync done` or `tasksync ask` of the agent's."""

    kind: Literal["done", "ask", "release"]
    text: str = ""  # the question, or a note
    title: str = ""
    reason: str = ""  # "not_planned" or "duplicate", if the issue needs no work
    duplicate_of: int = 0


class Shown(NamedTuple):
    """One issue, as the job has read it for its agent."""

    item: "Item"
    told: "Briefing"
    rest: str  # of a text that is too long for its description, fenced
    pictures: "Pictures"
    pull: int = 0  # a run's open pull request for it
    diff: str = ""  # fenced


def agents_list(number: int, job_id: str) -> str:
    return f"{AGENT_PREFIX}{number}-{job_id}"


class Channel:
    """The supervisor's end."""

    def __init__(self, job_folder: str, list_id: str, issue: Issue) -> None:
        self._folder, self._store = report_folder_in(job_folder), Store(list_id)
        self._url = issue.url
        subject = fields.subject_of(issue.number, issue.title)
        self._task = Task(str(issue.number), subject, fields.description_of(issue), "in_progress")

    def open(self, highest: int) -> None:
        """Before each turn: the task is in progress, so a completion is known to be a new one."""
        os.makedirs(self._folder, exist_ok=True)
        remove(f"{self._folder}/{_STATEMENTS}")
        self._put(_URL, self._url.encode())
        self._store.raise_high_water(high_water_for(highest))
        self._store.apply([Write(self._store.get(self._task.id), self._task)])

    def wanted(self) -> list[int]:
        """The issues that a `tasksync show` of the agent's is waiting for."""
        names = paths.names_in(self._folder)
        return [n for x in names if x.startswith(_WANTED) and (n := number_in(x[len(_WANTED) :]))]

    def hand_over(self, number: int, found: Shown | str) -> None:
        """A string says why there is nothing to show."""
        if isinstance(found, Shown) and str(number) == self._task.id:
            found = found._replace(item=found.item._replace(task=self._task))
        self._put(f"{_SHOWN}{number}", pickle.dumps(found))
        remove(f"{self._folder}/{_WANTED}{number}")

    def read(self, earlier: Claims) -> Claims:
        """What it has said since `open`, on top of what it said before."""
        tasks = dict(self._store.read().tasks)
        task = tasks.pop(self._task.id, self._task)
        claims = earlier._replace(completed=task.status == "completed")
        if claims.completed:
            reason, original = outcome_of(task)
            claims = claims._replace(reason=reason, duplicate_of=original)
        notes = [*earlier.notes, outgoing.added_text(self._task.description, task.description)]
        questions: list[str] = []
        for said in self._statements():
            (questions if said.kind == "ask" else notes).append(said.text)
            claims = claims._replace(
                completed=said.kind == "done",
                title=said.title or claims.title,
                reason=said.reason,
                duplicate_of=said.duplicate_of,
            )
        pending = [other for other in tasks.values() if other.status == "pending"]
        pending.sort(key=lambda other: (len(other.id), other.id))
        places = {other.id: place for place, other in enumerate(pending, 1)}
        proposed = [
            Proposal(
                x.subject, x.description, tuple(places[n] for n in x.blocked_by if n in places)
            )
            for x in pending
        ]
        return claims._replace(
            notes=tuple(filter(None, dict.fromkeys(notes))),
            question="\n\n".join(dict.fromkeys(questions)),
            proposed=tuple(proposed) if tasks else earlier.proposed,
        )

    def _put(self, name: str, content: bytes) -> None:
        """Whatever the agent has left in its place goes first, since that may be a link."""
        remove(f"{self._folder}/{name}")
        with open(f"{self._folder}/{name}", "xb") as file:
            file.write(content)

    def _statements(self) -> list[Statement]:
        found, path = [], f"{self._folder}/{_STATEMENTS}"
        if os.path.realpath(path) == path and os.path.isfile(path):  # The agent could make a link.
            for row in safe_files.read_start(path, _MOST_BYTES).splitlines():
                with suppress(ValueError):
                    found.append(decode(Statement, json.loads(row)))
        return found


def job_folder() -> str:
    """Not empty in a command that the agent of a run has started."""
    return os.environ.get(paths.JOB_VARIABLE, "")


def state(statement: Statement) -> None:
    with open(f"{job_folder()}/{_STATEMENTS}", "a", encoding="utf-8") as file:
        file.write(f"{json.dumps(encode(statement))}\n")


def own_url() -> str:
    """The address of the job's issue."""
    return Path(job_folder(), _URL).read_text(encoding="utf-8")


def shown(number: int) -> Shown | str:
    """Have the job read an issue. A string says why there is nothing to show."""
    (wanted := Path(job_folder(), f"{_WANTED}{number}")).touch()
    deadline = time.monotonic() + _PATIENCE
    while wanted.exists():
        if time.monotonic() > deadline:
            return f"The run has not read #{number} within {_PATIENCE} s. Go on without it."
        time.sleep(0.05)
    # Only the agent's own commands load this file, so it may be one that the agent can write.
    found: Shown | str = pickle.loads(Path(job_folder(), f"{_SHOWN}{number}").read_bytes())
    return found
