"""What this machine keeps of its runs, for `status` and `show` and for the next attempt.

Each run has a folder: its record, and a report and a log for each job. The run holds a lock there
for as long as it lives, so a killed one can be told from one that is at work.
"""

import fcntl
import glob
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import takewhile
from typing import NamedTuple

from tasksync import files, paths
from tasksync.git.folder import remove
from tasksync.github.repo import Repo
from tasksync.runner.model import Report
from tasksync.text import screen

KILLED, INTERRUPTED = "The run was killed.", "It was interrupted."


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

    def reports(self) -> list[Report]:
        return _load(f"{glob.escape(self.folder)}/[0-9]*.json")

    def save(self, report: Report) -> None:
        files.save(f"{self.folder}/{report.number}-{report.id}.json", report)

    def job_folders(self) -> dict[str, str]:
        """The temporary folders that have not been removed, by the file that names each."""
        names = (f"{self.folder}/jobs/{name}" for name in paths.names_in(f"{self.folder}/jobs"))
        return {name: files.load(name, str) or "" for name in names}

    def is_live(self) -> bool:
        """This makes no file, and shares the lock, so two who ask do not see each other."""
        try:
            with suppress(FileNotFoundError), open(self.lock, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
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

    def note_folder(self, job_folder: str) -> None:
        files.save(self._naming(job_folder), job_folder)

    def forget_folder(self, job_folder: str) -> None:
        files.remove(self._naming(job_folder))

    def _naming(self, job_folder: str) -> str:
        return f"{self.run.folder}/jobs/{os.path.basename(job_folder)}"


def note_failure(repo: Repo, why: str) -> None:
    """For a run that could not begin, which nobody may have been there to see."""
    with suppress(OSError), History(repo, "", "") as history:
        history.end(screen.screened(why))


def past_runs(repo: Repo | None = None) -> Iterator[PastRun]:
    """Newest first."""
    start = _prefix(repo) if repo else f"{paths.state_dir()}/runs/"
    folders = glob.glob(f"{glob.escape(start)}*")
    for folder in sorted(folders, key=lambda name: name.split("-")[-2:], reverse=True):
        if record := files.load(f"{folder}/run.json", RunRecord):
            yield PastRun(folder, record)


def last_stoppers(repo: Repo) -> list[int]:
    """The issues that were under way when trouble ended the latest runs. The last comes last."""
    in_a_row = takewhile(
        lambda past: past.record.stopped not in ("", KILLED, INTERRUPTED), past_runs(repo)
    )
    reports = (report for past in reversed(list(in_a_row)) for report in past.reports())
    return [report.number for report in reports if report.outcome == "stopped"]


def has_runs(repo: Repo) -> bool:
    return next(past_runs(repo), None) is not None


def reports_on(repo: Repo, number: int) -> list[Report]:
    return _load(f"{glob.escape(_prefix(repo))}*/{number}-*.json")


def _load(pattern: str) -> list[Report]:
    found = (files.load(path, Report) for path in glob.glob(pattern))
    return sorted(filter(None, found), key=lambda report: report.at)


def _prefix(repo: Repo) -> str:
    return f"{paths.state_dir()}/runs/{paths.digest(repo.key)}-"
