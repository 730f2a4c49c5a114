"""Every write to a repository, with its reason, and the local text that a pull displaced."""

import time
from typing import NamedTuple

from tasksync import files, paths
from tasksync.github.repo import Repo
from tasksync.text import screen


class Logged(NamedTuple):
    list_id: str
    issue: int
    action: str
    reason: str
    outcome: str = "done"
    text: str = ""
    at: float = 0


def write(repo: Repo, entry: Logged) -> None:
    safe = screen.screened(entry.text)
    files.append(_path(repo), entry._replace(text=safe, at=time.time()))


def read(repo: Repo) -> list[Logged]:
    return sorted(files.load_lines(_path(repo), Logged), key=lambda entry: entry.at)


def move(old: Repo, new: Repo) -> None:
    for entry in read(old):
        files.append(_path(new), entry)
    files.remove(_path(old))


def _path(repo: Repo) -> str:
    return f"{paths.repo_dir(*repo)}/log.jsonl"
