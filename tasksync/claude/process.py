"""The Claude Code process that a hook or command runs under."""

import os
from typing import NamedTuple

from tasksync.system import identity


class Process(NamedTuple):
    pid: int = 0  # 0 if unknown
    ticks: int = 0  # its start, which tells a reused pid apart; 0 if unknown
    space: str = ""  # the machine or container in which it has this pid; "" if unknown

    def is_gone(self) -> bool:
        """False if it runs, and if nobody can tell."""
        if not self.pid or self.space not in ("", identity.pid_space()):
            return False
        ticks = identity.start_ticks(self.pid)
        return ticks is None or (bool(ticks and self.ticks) and ticks != self.ticks)

    def replaces(self, earlier: "Process") -> bool:
        """A restarted container hands out the same pids again, so the start counts too."""
        is_later = bool(self.ticks and earlier.ticks) and self.ticks != earlier.ticks
        return bool(self.pid) and (self.pid != earlier.pid or is_later)

    def began(self) -> float | None:
        return identity.as_time(self.ticks) if self.ticks else None


def current_process() -> Process:
    text = os.environ.get("CLAUDE_PID", "")
    pid = int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0
    return process_of(pid) if pid else Process()


def process_of(pid: int) -> Process:
    ticks = identity.start_ticks(pid)
    # A command in Claude Code's sandbox is given a pid from outside, where its own space is wrong.
    return Process(pid) if ticks is None else Process(pid, ticks, identity.pid_space())
