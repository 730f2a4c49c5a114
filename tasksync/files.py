"""The state folder's files: whole-file writes, and locks that die with their holder."""

import fcntl
import json
import os
import time
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from tasksync import paths
from tasksync.codec import decode, encode
from tasksync.errors import Busy, NewerState

FORMAT = 3

T = TypeVar("T")


def check_format() -> None:
    """Refuse to touch state that a later release wrote."""
    if (found := _stamped()) > FORMAT:
        raise NewerState(
            f"The state in {paths.state_dir()} has format {found} and this tasksync knows "
            f"format {FORMAT}, so it is left alone. Upgrade tasksync."
        )


def stamp_format() -> None:
    """From here on, an earlier release leaves the state alone."""
    if _stamped() < FORMAT:
        os.makedirs(paths.state_dir(), mode=0o700, exist_ok=True)
        write(f"{paths.state_dir()}/format", str(FORMAT))


def _stamped() -> int:
    return load(f"{paths.state_dir()}/format", int) or 0


def make_dir(folder: str) -> None:
    """Make a folder inside the state folder, which is private and stamped with its format."""
    if not os.path.isdir(folder):
        if not _stamped():
            stamp_format()
        os.makedirs(folder, mode=0o700, exist_ok=True)


def stage(path: str, text: str, *, durable: bool = False) -> str:
    """Write a dotfile beside `path`, ready to be renamed onto it."""
    folder, name = os.path.split(path)
    staged = f"{folder}/.{name}.{os.getpid()}-{get_ident()}.tasksync.tmp"
    try:
        with open(staged, "wb", opener=_private) as file:
            # In JSON, the backslash form of half a surrogate pair is also its escape.
            file.write(text.encode(errors="backslashreplace"))
            if durable:
                file.flush()
                os.fsync(file.fileno())
    except OSError:
        remove(staged)
        raise
    return staged


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def write(path: str, text: str, *, durable: bool = False) -> None:
    os.replace(stage(path, text, durable=durable), path)


def append(path: str, value: object) -> None:
    """Add one line of JSON in a single write, so that writers need no lock."""
    make_dir(os.path.dirname(path))
    # The line break comes first: a line torn by a full disk then spoils no other.
    with open(path, "ab", buffering=0, opener=_private) as file:
        file.write(b"\n" + json.dumps(encode(value)).encode())


def load_lines(path: str, kind: type[T]) -> Iterator[T]:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for line in file:
            with suppress(ValueError):
                yield decode(kind, json.loads(line))


def remove(path: str) -> bool:
    """Whether this call removed the file. Of several callers, exactly one gets True."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        return False
    return True


def save(path: str, value: object, *, durable: bool = False) -> None:
    make_dir(os.path.dirname(path))
    write(path, json.dumps(encode(value)), durable=durable)


def load(path: str, kind: type[T]) -> T | None:
    """None if the file is missing or damaged."""
    try:
        with open(path, "rb") as file:
            return decode(kind, json.load(file))
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
        return None


def set_aside(path: str) -> str:
    """Move a damaged file out of the way and return its new path."""
    folder, name = os.path.split(path)
    os.replace(path, moved := f"{folder}/.{name}.damaged")
    return moved


@contextmanager
def open_lock(path: str) -> Iterator[Callable[[], bool]]:
    """Yield a function that tries to take the lock. It is held until the block ends."""
    make_dir(os.path.dirname(path))
    with open(path, "ab", opener=_private) as file:

        def take() -> bool:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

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
