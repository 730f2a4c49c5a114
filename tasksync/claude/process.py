"""The Claude Code process that a hook or command runs under."""

import os
import time
from contextlib import suppress
from typing import NamedTuple


class Process(NamedTuple):
    pid: int = 0  # 0 if unknown
    ticks: int = 0  # its start, in clock ticks since boot; tells a reused pid apart

    def is_gone(self) -> bool:
        """False if it runs, and if nobody can tell."""
        if not self.pid:
            return False
        try:
            os.getpgid(self.pid)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        return _start_ticks(self.pid) != self.ticks

    def began(self) -> float | None:
        if not self.ticks:
            return None
        with open("/proc/uptime") as file:
            booted = time.time() - float(file.read().split()[0])
        return booted + self.ticks / os.sysconf("SC_CLK_TCK")


def current_process() -> Process:
    text = os.environ.get("CLAUDE_PID", "")
    pid = int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0
    return process_of(pid)


def process_of(pid: int) -> Process:
    return Process(pid, _start_ticks(pid))


def _start_ticks(pid: int) -> int:
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
        return 0 if fields[0] == b"Z" else int(fields[19])  # a zombie has ended
    return 0
