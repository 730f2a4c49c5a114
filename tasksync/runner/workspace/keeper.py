"""Run a command so that nothing it starts outlives it, or the supervisor.

Usage: python keeper.py FD COMMAND... The supervisor holds the other end of the pipe FD. A byte on
it interrupts the command. When it closes, as the kernel sees to even after SIGKILL, the command
and all its descendants are killed. FD is `-` for a keeper that runs under another. This file runs
as a script, on the standard library alone.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_ADOPTS_ORPHANS = sys.platform == "linux"


def main(lifeline: int, command: list[str]) -> int:
    if _ADOPTS_ORPHANS:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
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
    family: set[int] = set()
    try:
        while child.poll() is None:
            # Where orphans go to init, only those that were seen in time can be found again.
            ready = select.select([lifeline, signals], [], [], None if _ADOPTS_ORPHANS else 0.5)[0]
            if not _ADOPTS_ORPHANS:
                family = _descendants(family)
            if signals in ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                break
            if lifeline in ready:
                if not os.read(lifeline, 1):
                    break
                with suppress(OSError):
                    os.killpg(child.pid, signal.SIGINT)
    finally:
        _kill(family)
        if not _ADOPTS_ORPHANS:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
    code = child.wait()
    return code if code >= 0 else 128 - code


def _kill(family: set[int]) -> None:
    """Go on until none is left, since one may fork while the others die."""
    for _ in range(200):
        if not (family := _descendants(family)):
            return
        for pid in family:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _descendants(known: set[int]) -> set[int]:
    parents = _parents()
    family = known & parents.keys() | {os.getpid()}
    while more := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= more
    return family - {os.getpid()}


def _parents() -> dict[int, int]:
    """The parent of each process that still runs."""
    rows = []
    if _ADOPTS_ORPHANS:
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
                rows.append([pid.encode(), *file.read().rpartition(b")")[2].split()[:2]])
    else:
        listing = ["/bin/ps", "-A", "-o", "pid=", "-o", "stat=", "-o", "ppid="]
        with subprocess.Popen(listing, stdout=subprocess.PIPE) as ps:
            rows = [row.split() for row in ps.communicate()[0].splitlines()]
        rows = [row for row in rows if int(row[0]) != ps.pid]
    return {int(r[0]): int(r[2]) for r in rows if len(r) == 3 and not r[1].startswith(b"Z")}


if __name__ == "__main__":
    sys.exit(main(os.pipe()[0] if sys.argv[1] == "-" else int(sys.argv[1]), sys.argv[2:]))
