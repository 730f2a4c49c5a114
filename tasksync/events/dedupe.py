"""With the plugin and `install` both active, each event arrives twice. Only one copy acts."""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from tasksync import files, paths
from tasksync.events.event import Event
from tasksync.system import disk

_MEMORY = 60
_SLOTS, _WIDTH = 1024, 64


@contextmanager
def first_copy(event: Event, raw: bytes) -> Iterator[bool]:
    """False if the same input is being handled now, or just was through another wiring."""
    folder, key = paths.session_dir(event.session_id), zlib.crc32(raw, event.background) >> 1
    files.make_dir(folder)
    file = disk.open_plain(f"{folder}/running.lock", os.O_RDWR | os.O_CREAT)
    try:
        yield disk.try_lock_part(file, key) and (not event.via or _is_first(file, key, event.via))
    finally:
        os.close(file)


def _is_first(file: int, key: int, via: str) -> bool:
    """Recent events are kept in slots of the lock file: replacing a file costs milliseconds."""
    now, slot = int(time.time()), key % _SLOTS * _WIDTH
    event, wiring = b"%d" % key, b"%d" % zlib.crc32(via.encode())
    os.lseek(file, slot, os.SEEK_SET)
    match os.read(file, _WIDTH).split():
        case [seen, other, at] if seen == event and other != wiring and at.isdigit():
            if 0 <= now - int(at) < _MEMORY:
                return False
    os.lseek(file, slot, os.SEEK_SET)
    os.write(file, (b"%s %s %d" % (event, wiring, now)).ljust(_WIDTH))
    return True
