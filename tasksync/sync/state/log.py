"""Every write to a repository, with its reason, and the local text that a pull displaced."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from tasksync import files, paths
from tasksync.github.model import Repo
from tasksync.text import outgoing


class Logged(NamedTuple):
    list_id: str
    issue: int
    action: str
    reason: str
    outcome: str = "done"
    text: str = ""
    at: float = 0


def write(repo: Repo, entry: Logged) -> None:
    safe = outgoing.redact(entry.text, outgoing.tokens_in_environment())
    files.append(_path(repo), entry._replace(text=safe, at=time.time()))


def read(repo: Repo) -> Iterator[Logged]:
    return files.load_lines(_path(repo), Logged)


def _path(repo: Repo) -> str:
    return f"{paths.repo_dir(*repo)}/log.jsonl"
