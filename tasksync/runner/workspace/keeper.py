"""Run a command so that nothing it starts outlives it, or the supervisor.

Usage: python keeper.py FD COMMAND... The supervisor holds the other end of the pipe FD. A byte on
it interrupts the command. When it closes, as the kernel sees to even after SIGKILL, the command
and all its descendants are killed. FD is `-` for a keeper that runs under another. This file runs
as a script, and on Linux on the standard library alone.
"""

import ctypes
import os
import select
import signal
import site
import subprocess
import sys
import time
from contextlib import suppress

assert sys.platform != "win32"  # No run starts there.

_PR_SET_CHILD_SUBREAPER = 36
_ADOPTS_ORPHANS = sys.platform == "linux"
# Where orphans go to init, a daemon is known by this variable, which it has inherited.
_MARK = f"KEPT_BY_TASKSYNC_{os.urandom(8).hex()}"


def main(lifeline: int, command: list[str]) -> int:
    if _ADOPTS_ORPHANS:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    else:
        os.environ[_MARK] = "1"
        site.main()  # This script is started without the installed packages, such as psutil.
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        child = subprocess.Popen(command, process_group=0)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 127
    try:
        while child.poll() is None:
            ready = select.select([lifeline, signals], [], [])[0]
            if signals in ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                break
            if lifeline in ready:
                if not os.read(lifeline, 1):
                    break
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGINT)
    finally:
        _kill()
        if not _ADOPTS_ORPHANS:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
    code = child.wait()
    return code if code >= 0 else 128 - code


def _kill() -> None:
    """Go on until none is left, since one may fork while the others die."""
    for _ in range(200):
        if not (family := _descendants()):
            return
        for pid in family:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _descendants() -> set[int]:
    parents = _parents_by_proc() if _ADOPTS_ORPHANS else _parents_by_psutil()
    family = {os.getpid()}
    while more := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= more
    return family - {os.getpid()}


def _parents_by_proc() -> dict[int, int]:
    """The parent of each process that still runs."""
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(pid)] = int(parent)
    return parents


def _parents_by_psutil() -> dict[int, int]:
    """The same, with the marked ones as our children. macOS's sandbox would not start `ps`."""
    import psutil

    parents = {}
    for process in psutil.process_iter():
        # The sandbox refuses some questions, and the keeper outside it asks them again.
        with suppress(psutil.Error, OSError):
            if process.status() != psutil.STATUS_ZOMBIE:
                parents[process.pid] = process.ppid()
                if _MARK in process.environ():
                    parents[process.pid] = os.getpid()
    return parents


if __name__ == "__main__":
    sys.exit(main(os.pipe()[0] if sys.argv[1] == "-" else int(sys.argv[1]), sys.argv[2:]))
