"""What the checkout was like when a stretch of work began, and the work of those that are over."""

import shutil

from tasksync import files, paths
from tasksync.git.model import Start, Work
from tasksync.github.repo import Repo
from tasksync.lists.state import ListState

# Beside a start for each issue, a list has these two.
LIST = "list"  # when it began
LATELY = "any"  # when it last completed a task that was started and had work of its own


def load(state: ListState, name: int | str) -> Start | None:
    return files.load(_path(state, name), Start)


def save(state: ListState, name: int | str, start: Start) -> None:
    files.save(_path(state, name), start)


def forget(state: ListState, number: int) -> None:
    files.remove(_path(state, number))


def copy(old: ListState, new: ListState) -> None:
    for name, start in every(old).items():
        save(new, name, start)


def every(state: ListState) -> dict[str, Start]:
    names = (name.removesuffix(".json") for name in paths.names_in(f"{state.folder}/starts"))
    return {name: start for name in names if (start := load(state, name))}


def set_aside(repo: Repo, number: int, work: Work) -> None:
    """A later record of the same stretch replaces this one."""
    files.save(f"{_aside(repo, number)}/{work.began:.6f}.json", work)


def work_set_aside(repo: Repo, number: int) -> list[Work]:
    folder = _aside(repo, number)
    return [
        work for name in paths.names_in(folder) if (work := files.load(f"{folder}/{name}", Work))
    ]


def issues_with_work(repo: Repo) -> list[int]:
    return sorted(map(int, filter(str.isdigit, paths.names_in(_all_aside(repo)))))


def forget_work(repo: Repo, number: int) -> None:
    if paths.names_in(_aside(repo, number)):
        shutil.rmtree(_aside(repo, number), ignore_errors=True)


def _aside(repo: Repo, number: int) -> str:
    return f"{_all_aside(repo)}/{number}"


def _all_aside(repo: Repo) -> str:
    return f"{paths.repo_dir(*repo)}/work"


def _path(state: ListState, name: int | str) -> str:
    return f"{state.folder}/starts/{name}.json"
