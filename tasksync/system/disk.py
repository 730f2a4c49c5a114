"""Locks, and the ways to open, replace and remove a file that other processes use too."""

import errno
import os
import sys
import time
from collections.abc import Callable
from typing import BinaryIO, TypeVar

T = TypeVar("T")

# On Windows a locked byte cannot be read or written, so locks lie beyond any file's content.
_LOCKS_BEGIN = 2**30
_PATIENCE = 2.0  # seconds


def try_lock(file: int, *, shared: bool = False) -> bool:
    """Lock an open file until it is closed, or its process dies. Windows has no shared lock."""
    if sys.platform == "win32":
        return try_lock_part(file, 0)
    import fcntl

    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def try_lock_part(file: int, part: int) -> bool:
    """One of the many locks that a file has between processes. This moves the file's position."""
    os.lseek(file, _LOCKS_BEGIN + part % _LOCKS_BEGIN, os.SEEK_SET)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        else:
            os.lockf(file, os.F_TLOCK, 1)
    except OSError:  # Each system has its own number for a lock that is taken, and Wine has none.
        return False
    return True


def wait_for_lock(file: int) -> None:
    """For a lock that is held for one write. After a while, the write goes ahead without it."""
    deadline = time.monotonic() + _PATIENCE
    while not try_lock(file) and time.monotonic() < deadline:
        time.sleep(0.005)


def append(file: int, content: bytes) -> None:
    """Windows appends by a seek and a write, and another writer could come between the two."""
    if sys.platform == "win32":
        wait_for_lock(file)
    os.write(file, content)


def open_plain(path: str, flags: int, mode: int = 0o600) -> int:
    """An opener for `open` that follows no link, and does not wait at a pipe."""
    if sys.platform == "win32":
        if os.path.islink(path):
            raise OSError(errno.ELOOP, "It is a link", path)
        return when_free(lambda: os.open(path, flags | os.O_BINARY, mode))
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode)


def open_to_read(path: str) -> BinaryIO:
    """For a file that another process may be replacing."""
    return when_free(lambda: open(path, "rb"))


def replace(source: str, target: str) -> None:
    when_free(lambda: os.replace(source, target))


def remove_folder(folder: str) -> None:
    """With all that is in it. If it is a link to a folder, both go."""
    import shutil

    when_free(lambda: shutil.rmtree(os.path.realpath(folder)))
    if os.path.islink(folder):
        os.unlink(folder)


def when_free(step: Callable[[], T]) -> T:
    """Windows refuses to replace or remove an open file, and to open one that is being removed."""
    deadline = time.monotonic() + _PATIENCE
    while sys.platform.startswith("win") and time.monotonic() < deadline:
        try:
            return step()
        except PermissionError:
            time.sleep(0.005)
    return step()
