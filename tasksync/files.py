"""The state folder's files: whole-file writes, and locks that die with their holder."""

import json
import os
import time
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from tasksync import paths
from tasksync.codec import decode, encode
from tasksync.errors import Busy
from tasksync.system import disk

FORMAT = 4  # of the state; `migrate` converts the earlier ones

T = TypeVar("T")


def make_dir(folder: str) -> None:
    """Make a folder inside the state folder, which is private and stamped with its format."""
    if not os.path.isdir(folder):
        if not paths.names_in(paths.state_dir()):
            os.makedirs(paths.state_dir(), mode=0o700, exist_ok=True)
            write(f"{paths.state_dir()}/format", str(FORMAT))
        os.makedirs(folder, mode=0o700, exist_ok=True)


def stage(path: str, text: str, *, durable: bool = False) -> str:
    """Write a dotfile beside `path`, ready to be renamed onto it."""
    folder, name = os.path.split(path)
    staged = f"{folder}/.{name}.{os.getpid()}-{get_ident()}.tasksync.tmp"
    try:
        with open(staged, "wb", opener=disk.open_plain) as file:
            # In JSON, the backslash form of half a surrogate pair is also its escape.
            file.write(text.encode(errors="backslashreplace"))
            if durable:
                file.flush()
                os.fsync(file.fileno())
    except OSError:
        remove(staged)
        raise
    return staged


def write(path: str, text: str, *, durable: bool = False) -> None:
    disk.replace(stage(path, text, durable=durable), path)


def append(path: str, value: object) -> None:
    """Add one line of JSON in a single write, so that writers need no lock."""
    make_dir(os.path.dirname(path))
    # The line break comes first: a line torn by a full disk then spoils no other.
    with open(path, "ab", buffering=0, opener=disk.open_plain) as file:
        disk.append(file.fileno(), b"\n" + json.dumps(encode(value)).encode())


def load_lines(path: str, kind: type[T]) -> Iterator[T]:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for line in file:
            with suppress(ValueError):
                yield decode(kind, json.loads(line))


def remove(path: str) -> bool:
    """Whether this call removed the file. Of several callers, exactly one gets True."""
    try:
        disk.when_free(lambda: os.unlink(path))
    except FileNotFoundError:
        return False
    return True


def save(path: str, value: object, *, durable: bool = False) -> None:
    make_dir(os.path.dirname(path))
    write(path, json.dumps(encode(value)), durable=durable)


def load(path: str, kind: type[T]) -> T | None:
    """None if the file is missing or damaged."""
    try:
        with disk.open_to_read(path) as file:
            return decode(kind, json.load(file))
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
        return None


def set_aside(path: str) -> str:
    """Move a damaged file out of the way and return its new path."""
    folder, name = os.path.split(path)
    disk.replace(path, moved := f"{folder}/.{name}.damaged")
    return moved


@contextmanager
def open_lock(path: str) -> Iterator[Callable[[], bool]]:
    """Yield a function that tries to take the lock. It is held until the block ends."""
    make_dir(os.path.dirname(path))
    with open(path, "ab", opener=disk.open_plain) as file:
        is_held = False

        def take() -> bool:
            nonlocal is_held
            is_held = is_held or disk.try_lock(file.fileno())  # Windows refuses even its holder.
            return is_held

        yield take


@contextmanager
def locked(path: str, patience: float) -> Iterator[None]:
    deadline = time.monotonic() + patience
    with open_lock(path) as take:
        while not take():
            if time.monotonic() > deadline:
                raise Busy("Another tasksync is at work here. Try again in a moment.")
            time.sleep(0.01)
        yield
