"""What this machine keeps of its runs, for `status` and `show` and for the next attempt.

Each run has a folder: its record, and each job's last state and log. The run holds a lock there
for as long as it lives, so a killed one can be told from one that is at work.
"""

import glob
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from typing import NamedTuple

from tasksync import files, paths
from tasksync.git.folder import remove
from tasksync.github.repo import Repo
from tasksync.lists.prune import KEPT_SUFFIX
from tasksync.runner.attempt.state import AttemptState
from tasksync.runner.workspace.space import remove_job_folder
from tasksync.system import disk
from tasksync.text import screen

KILLED, WAS_INTERRUPTED = "The run was killed.", "It was interrupted."


class RunRecord(NamedTuple):
    repo: Repo
    began: float
    git_dir: str  # of the user's checkout
    store: str  # its temporary folder
    ended: float = 0  # It stays 0 after a kill.
    stopped: str = ""


class PastRun(NamedTuple):
    folder: str
    record: RunRecord

    def reports(self) -> list[AttemptState]:
        return _load(f"{glob.escape(self.folder)}/[0-9]*.json")

    def save(self, state: AttemptState) -> None:
        name = f"{self.folder}/{state.number}-{state.id}"
        if state.files:  # No folder with such a marker is pruned.
            files.write(f"{name}{KEPT_SUFFIX}", "")
        files.save(f"{name}.json", state.without_clone())

    def job_folders(self) -> dict[str, str]:
        """The temporary folders that have not been removed, by the file that names each."""
        names = (f"{self.folder}/jobs/{name}" for name in paths.names_in(f"{self.folder}/jobs"))
        return {name: files.load(name, str) or "" for name in names}

    def is_live(self) -> bool:
        """This makes no file, and shares the lock, so two who ask do not see each other."""
        with suppress(FileNotFoundError), open(self.lock, "rb") as file:
            return not disk.try_lock(file.fileno(), shared=True)
        return False

    @property
    def lock(self) -> str:
        return f"{self.folder}/.alive"


class History(ExitStack):
    """The folder of the run that is at work."""

    def __init__(self, repo: Repo, git_dir: str, store: str) -> None:
        super().__init__()
        folder = f"{_prefix(repo)}{time.time_ns()}-{os.getpid()}"
        self.run = PastRun(folder, RunRecord(repo, time.time(), git_dir, store))
        self.left_behind: set[str] = set()  # the folders of finished jobs whose work is unsaved
        self.enter_context(files.locked(self.run.lock, 5))
        files.save(f"{folder}/run.json", self.run.record)

    def end(self, stopped: str) -> None:
        """A run that started nothing and met no trouble leaves no record."""
        if stopped or len(paths.names_in(self.run.folder)) > 1:
            record = self.run.record._replace(ended=time.time(), stopped=stopped)
            files.save(f"{self.run.folder}/run.json", record)
        else:
            remove(self.run.folder)

    def path_for(self, number: int, job_id: str, suffix: str) -> str:
        return f"{self.run.folder}/{number}-{job_id}{suffix}"

    @contextmanager
    def job_folder(self, number: int, state: Callable[[], AttemptState]) -> Iterator[str]:
        """A temporary folder, which stays if the job's last `state` names files in it."""
        folder = paths.real(tempfile.mkdtemp(prefix=f"tasksync-{number}-"))
        naming = f"{self.run.folder}/jobs/{os.path.basename(folder)}"
        try:
            files.save(naming, folder)
            yield folder
        finally:
            if state().files.startswith(f"{folder}/"):
                self.left_behind.add(folder)
            else:
                remove_job_folder(folder)
                files.remove(naming)


def note_failure(repo: Repo, why: str) -> None:
    """For a run that could not begin, which nobody may have been there to see."""
    with suppress(OSError), History(repo, "", "") as history:
        history.end(screen.screened(why))


def past_runs(repo: Repo | None = None) -> Iterator[PastRun]:
    """Newest first."""
    folders = glob.glob(f"{glob.escape(_prefix(repo))}*")
    for folder in sorted(folders, key=lambda name: name.split("-")[-2:], reverse=True):
        if record := files.load(f"{folder}/run.json", RunRecord):
            yield PastRun(folder, record)


def last_stoppers(repo: Repo) -> list[int]:
    """The issues that were under way when trouble ended the latest runs. The last comes last."""
    in_a_row = takewhile(
        lambda past: past.record.stopped not in ("", KILLED, WAS_INTERRUPTED), past_runs(repo)
    )
    reports = (report for past in reversed(list(in_a_row)) for report in past.reports())
    return [report.number for report in reports if report.outcome == "stopped"]


def has_runs(repo: Repo) -> bool:
    return next(past_runs(repo), None) is not None


def reports_on(repo: Repo, number: int) -> list[AttemptState]:
    return _load(f"{glob.escape(_prefix(repo))}*/{number}-*.json")


def kept_files(repo: Repo | None = None) -> list[AttemptState]:
    """The jobs that have left files which no commit holds, for issues not known to be closed."""
    markers = glob.glob(f"{glob.escape(_prefix(repo))}*/*{KEPT_SUFFIX}")
    found = (files.load(f"{path.removesuffix(KEPT_SUFFIX)}.json", AttemptState) for path in markers)
    kept = (state for state in found if state and os.path.exists(state.files))
    return sorted(kept, key=lambda state: state.at)


def release_files(repo: Repo, closed: Collection[int]) -> None:
    """From now on, the files of these issues are pruned like anything else that is idle."""
    for number in closed:
        for path in glob.glob(f"{glob.escape(_prefix(repo))}*/{number}-*{KEPT_SUFFIX}"):
            files.remove(path)


def _load(pattern: str) -> list[AttemptState]:
    found = (files.load(path, AttemptState) for path in glob.glob(pattern))
    return sorted(filter(None, found), key=lambda report: report.at)


def _prefix(repo: Repo | None) -> str:
    return f"{paths.state_dir()}/runs/" + (f"{paths.digest(repo.key)}-" if repo else "")
