"""What one attempt works with: a clone, its shell, the agent's channel, and a log."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude.store import Store as TaskStore
from tasksync.claude.task import Task
from tasksync.git.folder import borrowed_by, remove
from tasksync.github.model import Issue
from tasksync.lists.state import AGENT_PREFIX
from tasksync.plan import fields
from tasksync.runner import agent, prompt
from tasksync.runner.checking import Checker
from tasksync.runner.clone import Clone, Private
from tasksync.runner.model import Report
from tasksync.runner.reporting import Channel
from tasksync.runner.run_state import RunState
from tasksync.runner.sandbox import Places, Sandbox
from tasksync.text import outgoing
from tasksync.text.excerpt import failing_part

_WITHHELD = (
    *outgoing.TOKEN_VARIABLES,
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "TASKSYNC_TOKEN_COMMAND"),
    # These are of a session or a git hook that started the run.
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"),
)


class Unfinished(NamedTuple):
    """What a later run needs to save the work in a job's folder, should this one be killed."""

    report: Report
    private: Private
    is_agents_turn: bool  # If not, the report names all of the work.
    published: tuple[str, ...]

    @staticmethod
    def path(job_folder: str) -> str:
        return f"{job_folder}/.job.json"


class Workspace(ExitStack):
    def __init__(
        self,
        run: RunState,
        folder: str,
        issue: Issue,
        job_id: str,
        worker: int,
        branch: str,
        is_stopped: Callable[[], bool],
        on_activity: Callable[[str], None],
    ) -> None:
        super().__init__()
        place, settings = run.place, run.settings
        self._folder, self._is_stopped, self._on_activity = folder, is_stopped, on_activity
        self.deadline = time.monotonic() + settings.run.timeout
        self.log_path = run.history.path_for(issue.number, job_id, ".log")
        self.output_file, report = f"{folder}/.output/check.txt", f"{folder}/.report"
        self.clone = Clone(folder, place, run.store, run.committer, branch)
        for made in (self.clone.path, report, output := os.path.dirname(self.output_file)):
            os.makedirs(made)
        self.sandbox = None
        if settings.run.sandbox:
            readable = (*borrowed_by(self.clone.git_dir), output)
            hidden = (place.root, place.git_dir)
            self.sandbox = Sandbox(
                settings.run, Places(folder, self.clone.path, report, readable, hidden)
            )

        env = _environment() | {paths.WORKER_VARIABLE: str(worker)}
        self.checker = Checker(run, self.clone, env, self.sandbox, self.why_stop, self.log)
        self.callback(self.checker.close)
        list_id = agents_list(issue.number, job_id)
        self.callback(remove, TaskStore(list_id).folder)
        self.channel = channel_of(folder, list_id, issue)
        self._around = agent.Surroundings(
            self.clone.path,
            env | _for_tasksync(report, settings.verify),
            run.options.claude_args,
            run.permissions,
            self.sandbox,
            settings.run.stall,
        )
        self.agent = agent.worker(self._around, issue.number, list_id, output, self._saw)
        self._conversations = [self.agent]

    @property
    def cost(self) -> float:
        return sum(conversation.cost for conversation in self._conversations)

    def new_reader(self, schema: dict[str, object]) -> agent.Conversation:
        self._conversations.append(reader := agent.reader(self._around, schema, self._saw))
        return reader

    def why_stop(self) -> str:
        if self._is_stopped():
            return "stopped"
        return "timeout" if time.monotonic() > self.deadline else ""

    def remember(self, report: Report, is_agents_turn: bool, published: tuple[str, ...]) -> None:
        left = Unfinished(report, self.clone.private, is_agents_turn, published)
        files.save(Unfinished.path(self._folder), left)

    def log(self, text: str) -> None:
        """The log stays on this machine, and has each command's whole output."""
        with open(self.log_path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"[{time.strftime('%H:%M:%S')}] {text}\n")

    def show_output(self, output: str) -> str:
        """Put it where the agent can read it, and return that path."""
        files.write(self.output_file, output)
        return self.output_file

    def excerpt(self, output: str) -> str:
        return failing_part(outgoing.without_private(output), prompt.OUTPUT_LIMIT)

    def denied_hosts(self) -> Sequence[str]:
        return self.sandbox.denied_hosts(self.agent.network_refusals) if self.sandbox else ()

    def _saw(self, activity: str) -> None:
        self.log(activity)
        self._on_activity(activity.replace(f"{self.clone.path}/", ""))


def agents_list(number: int, job_id: str) -> str:
    return f"{AGENT_PREFIX}{number}-{job_id}"


def channel_of(job_folder: str, list_id: str, issue: Issue) -> Channel:
    task = Task(
        str(issue.number),
        fields.subject_of(issue.number, issue.title),
        fields.description_of(issue),
        "in_progress",
    )
    return Channel(f"{job_folder}/.report", list_id, task)


def _environment() -> dict[str, str]:
    """Also for `setup` and `verify`, which run code that an agent may have written."""
    tokens = outgoing.tokens_in_environment()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _WITHHELD and outgoing.without_tokens(value, tokens) == value
    }


def _for_tasksync(report: str, verify: str) -> dict[str, str]:
    """What the agent's own `tasksync` commands need."""
    env = {paths.JOB_VARIABLE: report} | ({"TASKSYNC_VERIFY": verify} if verify else {})
    if not shutil.which("tasksync"):
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    return env
