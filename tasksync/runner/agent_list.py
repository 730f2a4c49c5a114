"""The agent's list, which holds one issue and never reaches GitHub, and its environment."""

import json
import os
import shutil
import sys
from typing import Any, NamedTuple

from tasksync.claude.store import Write
from tasksync.lists import journal
from tasksync.lists.model import Snapshot
from tasksync.lists.state import AGENT_PREFIX, ListState
from tasksync.lists.task_list import TaskList, open_list
from tasksync.lists.tracked import tracked_issues
from tasksync.sync import briefing, edits
from tasksync.text import outgoing

_WITHHELD = (
    *outgoing.TOKEN_VARIABLES,
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
    # Of a session that started the run.
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR"),
)


class Said(NamedTuple):
    """What the agent has told its list."""

    completed: bool
    outcome: dict[str, Any]  # the metadata that says why the issue needs no work, if so
    question: str
    notes: list[str]


class AgentList:
    def __init__(self, own: TaskList, number: int, folder: str, told: briefing.Briefing) -> None:
        """A copy of the supervisor's `own` list, bound to the worktree."""
        self.state, self._number = ListState(AGENT_PREFIX + own.id), number
        self._binding = own.binding._replace(folder=folder, root=folder, supervised=True)
        self.state.bind(self._binding)
        tracked = edits.workable(own, number)
        assert tracked and tracked.task
        self.task = tracked.task._replace(status="pending", blocks=(), blocked_by=(), owner="")
        self.state.store.raise_high_water(own.state.store.read().high_water)
        self.state.store.apply([Write(None, self.task)])
        record = tracked.record._replace(status="pending", edges=(), labelled=False)
        self.state.save_snapshot(Snapshot({number: record}))
        tasks = open_list(self.state.id)
        if copy := edits.workable(tasks, number):
            edits.set_status(tasks, copy, "in_progress", folder)

    def said(self) -> Said:
        """With no hooks installed, only the task file shows it."""
        local = journal.record_missed(self.state, self._binding, dry=True)
        tracked = tracked_issues(local, self._binding.repo).get(self._number)
        entries = tracked.entries if tracked else ()
        completion, outcome = tracked and tracked.progress().completion, dict[str, Any]()
        if completion and completion.reason:
            outcome = {"state_reason": completion.reason, "duplicate_of": completion.duplicate_of}
        question = "\n\n".join(dict.fromkeys(e.text for e in entries if e.kind == "asked"))
        notes = [entry.text for entry in entries if entry.kind == "edited"]
        return Said(bool(completion), outcome, question, notes)

    def arguments(self) -> list[str]:
        """Under `-p` a command that is not allowed is refused, and these are how the agent ends."""
        allowed = (f"Bash(tasksync {name} {self._number}:*)" for name in ("ask", "done", "show"))
        # `env` in the user's settings.json outranks the environment, and may name another list.
        settings = json.dumps({"env": self._variables()})
        return ["--allowedTools", ",".join(allowed), "--settings", settings]

    def environment(self) -> dict[str, str]:
        env = environment() | self._variables()
        if verify := self._binding.settings.verify:
            env["TASKSYNC_VERIFY"] = verify
        if not shutil.which("tasksync"):
            env["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
        return env

    def _variables(self) -> dict[str, str]:
        return {
            "CLAUDE_CODE_TASK_LIST_ID": self.state.id,
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "CLAUDE_CODE_ENABLE_TASKS": "1",
        }


def environment() -> dict[str, str]:
    """Also for `setup` and `verify`, which run code that an agent may have written."""
    tokens = outgoing.tokens_in_environment()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _WITHHELD and outgoing.without_tokens(value, tokens) == value
    }
