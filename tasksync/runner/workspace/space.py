"""What one job works in: a clone, the shell for its checks, the sandbox round both, and a log."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from tasksync import files, paths
from tasksync.git.commits import Committer
from tasksync.git.folder import borrowed_by, remove
from tasksync.runner.workspace import users_files
from tasksync.runner.workspace.check import Checker
from tasksync.runner.workspace.clone import Clone
from tasksync.runner.workspace.sandbox import Places, Sandbox, short_folder
from tasksync.runner.workspace.store import Store
from tasksync.text import screen

_WITHHELD = (
    *screen.TOKEN_VARIABLES,
    *("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "TASKSYNC_TOKEN_COMMAND"),
    # These are of a session or a git hook that started the run.
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"),
)
_ROOM = 2**22  # A disk with fewer free bytes is full, even if a failed write has given some back.
_REMOVED = "something has removed the run's temporary folder"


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
        self._store, self._losses = store, store.losses
        self.deadline = time.monotonic() + settings.run.timeout
        self.output_folder, self.report_folder = f"{folder}/.output", report_folder_in(folder)
        self.clone = Clone(folder, place, store, committer, branch)
        for made in (self.clone.path, self.report_folder, self.output_folder):
            os.makedirs(made)
        self.sandbox = None
        if settings.run.sandbox:
            readable = (*borrowed_by(self.clone.git_dir), self.output_folder)
            hidden = (place.root, place.git_dir)
            places = Places(folder, self.clone.path, self.report_folder, readable, hidden)
            places = places._replace(checkout=place.root, for_reading=(self.output_folder,))
            self.callback(remove, short_folder(folder))
            self.sandbox = Sandbox(settings.run, places)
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
        """The log stays on this machine, and is not worth failing for."""
        with suppress(OSError), open(self.log_path, "ab") as file:
            file.write(f"[{time.strftime('%H:%M:%S')}] {text}\n".encode(errors="replace"))

    def show_output(self, output: str) -> str:
        """Put it where the agent can read it, and return that path."""
        files.write(path := f"{self.output_folder}/check.txt", output)
        return path

    def cause(self, output: str, told_the_agent: str = "") -> str:
        """How the sandbox may have made something fail, and the setting that lifts that."""
        return self.sandbox.cause(f"{output}\n{told_the_agent}") if self.sandbox else ""

    def machine_trouble(self, error: Exception | None = None) -> str:
        """What is wrong with this machine, so that a failure is no fault of the work."""
        full = f"the disk that holds {os.path.dirname(self.folder)} is full. Free some space"
        if re.search(r"No space left|quota exceeded|[Oo]ut of diskspace", str(error)):
            return full
        try:
            with tempfile.TemporaryFile(dir=self.clone.git_dir) as trial:
                trial.write(bytes(_ROOM))
            self._store.restore()
        except FileNotFoundError:
            return _REMOVED
        except OSError:
            return full
        return _REMOVED if self._store.losses != self._losses else ""

    def skills(self) -> str:
        """For the agent's prompt, since Claude Code loads no skill in the sandbox."""
        rows = users_files.skills_in(self.clone.path) if self.sandbox else []
        advice = "The project has these skills. Where one fits, read its file and follow it."
        return "\n".join([advice, *rows]) if rows else ""


def remove_job_folder(folder: str) -> None:
    remove(short_folder(folder))
    remove(folder)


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
