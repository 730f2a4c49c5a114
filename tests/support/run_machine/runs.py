"""A `tasksync run` that stands still at each stop until the machine lets it go on."""

import os
import queue
import re
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

GIT_STOPS = ("fetch", "push", "pushed")
GITHUB_STOPS = ("read", "write", "written")
_PATIENCE = 300  # seconds; only a run that hangs takes so long to its next stop


class Stop(NamedTuple):
    """A kind in the past tense is the moment after, when the run has yet to hear the result."""

    kind: str  # of the two lists above, or: agent, worked, check, checked, ended
    detail: str = ""
    order: Callable[[str], None] = lambda _: None  # "drop" cuts a connection
    pid: int = 0
    folder: Path | None = None


class Run:
    def __init__(self, desk, line, began, label):
        """`line` is the start of the names of the files that its stand-ins talk through.

        `label` says when its progress labels go out: "at once" or "late".
        """
        self.desk, self.line, self.began, self._label = desk, line, began, label
        self.stop, self.ran = Stop("started"), None
        self.issue = 0  # whose lease it has last pushed
        self.turn = None  # of its agent, while one is at work
        self.down = {}  # for how many more stops each kind of stop fails
        self.refused = ""  # The remote refuses it the refs that start with this.
        self.is_overdue = False  # It has stood still until its lease ran out.
        self.was_cut_off = False  # from the remote, at some time
        self._stops, self._pid, self._is_killed = queue.SimpleQueue(), 0, False
        self._up, self._down = (self._pipe(f"{line}.{way}") for way in ("up", "down"))
        for target in (self._listen, self._supervise):
            threading.Thread(target=target, daemon=True).start()

    def go_on(self, order="go"):
        self.stop.order(order)
        self.stop = self._stops.get(timeout=_PATIENCE)
        if self.stop.kind == "push" and (found := re.search(r"claims/(\d+)", self.stop.detail)):
            self.is_overdue &= self.issue == int(found[1])
            self.issue = int(found[1])
        if self.stop.kind == "ended":
            os.write(self._up, b"\n")
            os.close(self._down)

    def kill(self):
        """Returns whether the agent or the check that it stood in has ended with it."""
        self._is_killed = self.was_cut_off = True
        stop = self.stop
        os.kill(self._pid, signal.SIGKILL)
        if stop.kind not in (*GIT_STOPS, *GITHUB_STOPS):
            self.stop = Stop("killed")
        while self.stop.kind != "ended":
            self.go_on("drop")
        return not stop.pid or _ends(stop.pid)

    def holds(self, lease):
        return lease.holder.endswith(f":{self._pid}")

    def at_github(self, request, execute):
        """Called on the server's thread."""
        if self._ask("write" if request.is_mutation else "read", request.name) == "drop":
            return None
        response = execute()
        is_lost = request.is_mutation and self._ask("written", request.name) == "drop"
        return None if is_lost else response

    def _ask(self, kind, detail):
        if self._is_killed:
            return "drop"
        orders = queue.SimpleQueue()
        self._stops.put(Stop(kind, detail, orders.put))
        return orders.get()

    def _supervise(self):
        try:
            self.ran = self.desk.run("run", "--json", LINE=str(self.line), LABEL=self._label)
        except AssertionError as failure:  # It has printed a traceback, or the token.
            self.ran = failure
        self._stops.put(Stop("ended"))

    def _listen(self):
        with open(self._up) as told:
            while row := told.readline().rstrip("\n"):
                kind, pid, parent, folder, detail = row.split("|", 4)
                self._pid = self._pid or int(parent)  # Its first stop is a fetch of its own.
                self._stops.put(Stop(kind, detail, self._tell, int(pid), Path(folder)))

    def _tell(self, order):
        os.write(self._down, f"{order}\n".encode())

    @staticmethod
    def _pipe(path):
        os.mkfifo(path)
        return os.open(path, os.O_RDWR)


def _ends(pid):
    deadline = time.monotonic() + 30
    with suppress(OSError):
        while time.monotonic() < deadline:
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return True
            time.sleep(0.01)
        return False
    return True
