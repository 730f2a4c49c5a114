"""Tell one process from all others, including a later one that is given its pid."""

import os
import sys
import time
from contextlib import suppress
from functools import cache

_TICKS = 100  # in a second, on every system


@cache
def pid_space() -> str:
    """Where this process's pids mean something. A container has its own, and may share files."""
    if sys.platform != "linux":
        return sys.platform
    machine = namespace = ""
    with suppress(OSError), open("/etc/machine-id", "rb") as file:
        machine = file.read(8).hex()
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return f"linux {machine} {namespace}"


def start_ticks(pid: int) -> int | None:
    """When the process began. It is None if there is no such process, and 0 if nobody can tell."""
    if sys.platform == "linux":  # Importing psutil would make a hook half as slow again.
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            return None if fields[0] == b"Z" else int(fields[19])  # A zombie has ended.
        try:
            os.getpgid(pid)
        except ProcessLookupError:
            return None
        except PermissionError:
            pass
        return 0
    import psutil

    try:
        process = psutil.Process(pid)
        # On Windows, asking for the status reads every process, and there are no zombies.
        is_zombie = sys.platform != "win32" and process.status() == psutil.STATUS_ZOMBIE
        return None if is_zombie else round(process.create_time() * _TICKS)
    except psutil.NoSuchProcess:
        return None
    except (psutil.AccessDenied, OSError):
        return 0


def as_time(ticks: int) -> float:
    """Linux counts ticks from its boot, and the others from 1970."""
    if sys.platform == "linux":
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / _TICKS
    return ticks / _TICKS
