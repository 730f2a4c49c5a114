"""What the checkout was like when work on an issue began, so that its work can be told apart."""

import os
import time

from tasksync import files, paths
from tasksync.git.model import Start
from tasksync.lists.state import ListState

_ANY = "any"  # stands in for a task that is completed without having been started


def begin(state: ListState, number: int, folder: str) -> None:
    """The first start counts: work from before a pause is still the issue's."""
    if not os.path.exists(_path(state, number)):
        from tasksync.git import work

        save(state, number, work.begin(folder) or Start(time.time()))


def load(state: ListState, number: int) -> Start | None:
    return files.load(_path(state, number), Start)


def fallback(state: ListState) -> Start | None:
    return files.load(_path(state, _ANY), Start)


def move_fallback(state: ListState) -> None:
    """What has been done until now belongs to no task that comes later."""
    files.save(_path(state, _ANY), Start(time.time()))


def save(state: ListState, number: int, start: Start) -> None:
    files.save(_path(state, number), start)


def forget(state: ListState, number: int) -> None:
    files.remove(_path(state, number))


def copy(old: ListState, new: ListState) -> None:
    for name, start in every(old).items():
        files.save(_path(new, name), start)


def every(state: ListState) -> dict[str, Start]:
    names = (name.removesuffix(".json") for name in paths.names_in(f"{state.folder}/starts"))
    return {name: start for name in names if (start := files.load(_path(state, name), Start))}


def _path(state: ListState, name: int | str) -> str:
    return f"{state.folder}/starts/{name}.json"
