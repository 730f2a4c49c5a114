"""What one job works in: a clone, the shell for its checks, the sandbox round both, and a log."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from tasksync import files, paths
from tasksync.git.commits import Committer
from tasksync.git.folder import borrowed_by
from tasksync.runner.workspace.check import Checker
from tasksync.runner.workspace.clone import Clone
from tasksync.runner.workspace.sandbox import Places, Sandbox
from tasksync.runner.workspace.store import Store
from tasksync.text import screen

_WITHHELD = (
    *screen.TOKEN_VARIABLES,
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "TASKSYNC_TOKEN_COMMAND"),
    # These are of a session or a git hook that started the run.
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"),
)


class Workspace(ExitStack):
    def __init__(
        self,
        store: Store,
        committer: Committer,
        folder: str,
        branch: str,
        *,
        log_path: str,
        worker: int = 1,
        is_stopped: Callable[[], bool] = lambda: False,
        has_company: Callable[[], bool] = lambda: False,
    ) -> None:
        """`folder` is the job's own, and has its bare repository at `clone.git_dir_in` already.

        `has_company` says whether other jobs are at work, whose checks may want the same ports.
        """
        super().__init__()
        place, settings = store.place, store.place.settings
        self.folder, self.log_path, self._is_stopped = folder, log_path, is_stopped
        self.deadline = time.monotonic() + settings.run.timeout
        self.output_folder, self.report_folder = f"{folder}/.output", report_folder_in(folder)
        self.clone = Clone(folder, place, store, committer, branch)
        for made in (self.clone.path, self.report_folder, self.output_folder):
            os.makedirs(made)
        self.sandbox = None
        if settings.run.sandbox:
            readable = (*borrowed_by(self.clone.git_dir), self.output_folder)
            hidden = (place.root, place.git_dir)
            self.sandbox = Sandbox(
                settings.run, Places(folder, self.clone.path, self.report_folder, readable, hidden)
            )
        env = _environment() | {paths.WORKER_VARIABLE: str(worker)}
        self.agents_env = env | _for_tasksync(self.report_folder, settings.verify)
        self.checker = Checker(
            store, self.clone, env, self.sandbox, self.why_stop, self.log, has_company
        )
        self.callback(self.checker.close)

    def why_stop(self) -> str:
        if self._is_stopped():
            return "stopped"
        return "timeout" if time.monotonic() > self.deadline else ""

    def log(self, text: str) -> None:
        """The log stays on this machine, and has each command's whole output."""
        with open(self.log_path, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"[{time.strftime('%H:%M:%S')}] {text}\n")

    def show_output(self, output: str) -> str:
        """Put it where the agent can read it, and return that path."""
        files.write(path := f"{self.output_folder}/check.txt", output)
        return path

    def refused_hosts(self, told_the_agent: str = "") -> Sequence[str]:
        """Those of `setup` and the checks, and those that the agent's tool results name."""
        return self.sandbox.denied_hosts(told_the_agent) if self.sandbox else ()


def report_folder_in(job_folder: str) -> str:
    """The one folder beside the clone that the agent's `tasksync` commands write to."""
    return f"{job_folder}/.report"


def _environment() -> dict[str, str]:
    """Also for `setup` and `verify`, which run code that an agent may have written."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _WITHHELD and screen.without_tokens(value) == value
    }


def _for_tasksync(report: str, verify: str) -> dict[str, str]:
    """What the agent's own `tasksync` commands need."""
    env = {paths.JOB_VARIABLE: report} | ({"TASKSYNC_VERIFY": verify} if verify else {})
    if not shutil.which("tasksync"):
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    return env
