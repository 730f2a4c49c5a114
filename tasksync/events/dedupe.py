"""With the plugin and `install` both active, each event arrives twice. Only one copy acts."""

import fcntl
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tasksync import files, paths
from tasksync.events.event import Event

_MEMORY = 60


class _Seen(NamedTuple):
    via: str
    at: float


@contextmanager
def first_copy(event: Event, raw: bytes) -> Iterator[bool]:
    """False if the same input is being handled now, or just was through another wiring."""
    folder, key = paths.session_dir(event.session_id), zlib.crc32(raw, event.background) >> 1
    files.make_dir(folder)
    with open(f"{folder}/running.lock", "ab") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, key)  # one byte for each event
            ours = True
        except (BlockingIOError, PermissionError):
            ours = False
        yield ours and (not event.via or _is_first(folder, key, event.via))


def _is_first(folder: str, key: int, via: str) -> bool:
    now = time.time()
    with files.locked(f"{folder}/claims.lock", 2):
        saved = files.load(f"{folder}/claims.json", dict[int, _Seen]) or {}
        recent = {other: one for other, one in saved.items() if 0 <= now - one.at < _MEMORY}
        if key in recent and recent[key].via != via:
            return False
        files.save(f"{folder}/claims.json", recent | {key: _Seen(via, now)})
    return True
