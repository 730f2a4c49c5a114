"""All reads and writes of Claude Code's task files, under Claude Code's own locks."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude import places
from tasksync.claude.task import Task, from_json, to_json
from tasksync.errors import Busy, UsageError
from tasksync.system import disk

MAX_TASK_FILE = 4 * 2**20
TOOLS_VARIABLE = "CLAUDE_CODE_ENABLE_TODO_TOOLS"
STALE_LOCK = 10
LOCK_PATIENCE = 2.0


class Listing(NamedTuple):
    tasks: Mapping[str, Task] = {}
    unreadable: frozenset[str] = frozenset()  # ids of files that are torn or too large
    foreign: str = ""  # the id of a file that parses, but is not a task as we know them
    high_water: int = 0  # Claude Code's next id is above this

    def holds(self, task_id: str) -> bool:
        return task_id in self.tasks or task_id in self.unreadable


class Write(NamedTuple):
    """Replace `before` with `after`, if the file still is `before`. None means no file."""

    before: Task | None
    after: Task | None

    @property
    def id(self) -> str:
        task = self.after or self.before
        return task.id if task else ""


class _Foreign(Exception):
    pass


def has_store() -> bool:
    return os.environ.get("CLAUDE_CODE_ENABLE_TASKS", "").strip().lower() not in ("0", "false")


def task_tools_on() -> bool:
    """Current models have no task tools without this."""
    return os.environ.get(TOOLS_VARIABLE, "").strip().lower() in ("1", "true")


def high_water_for(highest_issue: int) -> int:
    """A round number far enough above the issues that Claude's own ids stay clear of them."""
    mark = 1_000
    while mark < 2 * highest_issue:
        mark *= 10
    return mark


class Store:
    def __init__(self, list_id: str) -> None:
        self.folder = places.store_dir(list_id)

    def exists(self) -> bool:
        return os.path.isdir(self.folder)

    def read(self) -> Listing:
        ids = self._ids()
        tasks: dict[str, Task] = {}
        waiting, foreign = sorted(ids, key=int), ""
        for pause in (0, 0.05):  # Claude Code creates a file in place, so it may be half written
            if waiting:
                time.sleep(pause)
            torn = []
            for task_id in waiting:
                try:
                    if task := self._read(task_id):
                        tasks[task_id] = task
                except _Foreign:
                    foreign = task_id
                except ValueError:
                    torn.append(task_id)
            waiting = torn
        mark = max([self._high_water(), *map(int, ids)])
        return Listing(tasks, frozenset(waiting), foreign, mark)

    def get(self, task_id: str) -> Task | None:
        with suppress(_Foreign, ValueError):
            return self._read(task_id) if _is_task_file(f"{task_id}.json") else None
        return None

    def raise_high_water(self, mark: int) -> None:
        if self._high_water() >= mark:
            return
        os.makedirs(self.folder, exist_ok=True)
        open(f"{self.folder}/.lock", "a").close()
        with _locked(f"{self.folder}/.lock.lock"):
            if self._high_water() < mark:
                files.write(f"{self.folder}/.highwatermark", str(mark))

    def apply(self, writes: Sequence[Write]) -> set[str]:
        """Make the writes, and return the ids of those where the session got there first."""
        if not writes:
            return set()
        os.makedirs(self.folder, exist_ok=True)
        staged: dict[str, str] = {}
        try:
            for write in writes:  # all first, so that a full disk changes no task
                if write.after:
                    content = json.dumps(to_json(write.after), ensure_ascii=False)
                    staged[write.id] = files.stage(self._path(write.id), content)
            return {write.id for write in writes if not self._swap(write, staged)}
        finally:
            for path in staged.values():
                files.remove(path)

    def create(self, task: Task) -> Task:
        """Add a task under the next id, as Claude Code would."""
        self.raise_high_water(1)
        with _locked(f"{self.folder}/.lock.lock"):
            task = task._replace(id=str(max([self._high_water(), *map(int, self._ids())]) + 1))
            if self.apply([Write(None, task)]):
                raise Busy(f"Task {task.id} is locked. Try again in a moment.")
        return task

    def update(self, task_id: str, change: Callable[[Task], Task]) -> Task:
        for _ in range(5):
            if (task := self.get(task_id)) is None:
                raise UsageError(
                    f"There is no task {task_id!r} in this list. TaskList has the ids."
                )
            if (changed := change(task)) == task or not self.apply([Write(task, changed)]):
                return changed
        raise Busy(f"Task {task_id} is locked or keeps changing. Try again in a moment.")

    def sweep(self) -> None:
        """Remove the staged files and the locks that a killed run left behind."""
        with suppress(FileNotFoundError):
            for name in os.listdir(self.folder):
                path = f"{self.folder}/{name}"
                if name.endswith(".tasksync.tmp") and _is_stale(path):
                    files.remove(path)
                elif name.endswith((".json.lock", ".lock.lock")):
                    _break_if_stale(path)

    def _swap(self, write: Write, staged: dict[str, str]) -> bool:
        path = self._path(write.id)
        # Claude Code cannot update a file that is not there, nor create one under the mark. So a
        # new file needs no lock of its own, which would be a third of the cost of a large pull.
        uncontested = write.before is None and not os.path.exists(f"{path}.lock")
        try:
            with nullcontext() if uncontested else _locked(f"{path}.lock"):
                if self._read(write.id) != write.before:
                    return False
                if write.after:
                    disk.replace(staged[write.id], path)
                    del staged[write.id]
                else:
                    files.remove(path)
        except (Busy, _Foreign, ValueError):
            return False
        return True

    def _ids(self) -> list[str]:
        return [name[:-5] for name in paths.names_in(self.folder) if _is_task_file(name)]

    def _path(self, task_id: str) -> str:
        return f"{self.folder}/{task_id}.json"

    def _read(self, task_id: str) -> Task | None:
        try:
            with disk.open_to_read(self._path(task_id)) as file:
                if os.fstat(file.fileno()).st_size > MAX_TASK_FILE:
                    raise ValueError("too large")
                task = from_json(json.load(file))
        except FileNotFoundError:
            return None
        except (IsADirectoryError, RecursionError) as error:
            raise ValueError("not a task file") from error
        if task is None or task.id != task_id:
            raise _Foreign
        return task

    def _high_water(self) -> int:
        return files.load(f"{self.folder}/.highwatermark", int) or 0


def _is_task_file(name: str) -> bool:
    stem = name.removesuffix(".json")
    return stem != name and stem.isascii() and stem.isdigit() and stem[0] != "0"


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """Claude Code's lock: a directory, which is stale after ten seconds."""
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        try:
            disk.when_free(lambda: os.mkdir(path))
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise Busy("Claude Code's task list is locked. Try again in a moment.") from None
            _break_if_stale(path)
            time.sleep(0.01)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            os.rmdir(path)


def _is_stale(path: str) -> bool:
    try:
        return abs(time.time() - os.stat(path).st_mtime) > STALE_LOCK
    except FileNotFoundError:
        return False


def _break_if_stale(lock: str) -> None:
    if _is_stale(lock):
        with suppress(OSError):
            os.rmdir(lock)
