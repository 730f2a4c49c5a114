"""A `tasksync run` that stands still at each stop until the machine lets it go on.

With two workers it can stand at two stops, which the machine takes in the order of their coming.
"""

import os
import queue
import re
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

GIT_STOPS = ("fetch", "push", "pushed")
GITHUB_STOPS = ("read", "write", "written")
_PATIENCE = 300  # seconds; only a run that hangs takes so long to its next stop
_QUIET = 2  # seconds after which the other worker is taken to have nothing to do


class Stop(NamedTuple):
    """A kind in the past tense is the moment after, when the run has yet to hear the result."""

    kind: str  # of the two lists above, or: setup, agent, worked, check, checked, ended
    detail: str = ""
    order: Callable[[str], None] = lambda _: None  # "drop" cuts a connection
    pid: int = 0
    folder: Path | None = None

    @property
    def is_in_a_clone(self):
        return bool(self.pid) and self.kind not in GIT_STOPS

    @property
    def issue(self):
        """Only a stop in a clone has one."""
        return int(self.folder.parent.name.split("-")[1])


class Run:
    def __init__(self, desk, line, began, arguments):
        """`line` is the start of the names of the files that its stand-ins talk through."""
        self.desk, self.line, self.began, self._arguments = desk, line, began, arguments
        self.stop, self.ran = Stop("started"), None
        self.issues = set()  # whose leases it has pushed
        self.turns = {}  # of the agents that are at work, by process
        self.down = {}  # for how many more stops each kind of stop fails
        self.refused = ""  # The remote refuses it the refs that start with this.
        self.overdue = set()  # the issues whose lease ran out while it stood still
        self.was_cut_off = False  # from the remote, at some time
        self.full_for = 0  # how many more stops its disk stays full
        self.had_full_disk = False
        self._stops, self._early = queue.SimpleQueue(), deque()
        self._slow, self._slow_for = None, 0  # a stop, its order, and how many may overtake it
        self._pid, self._is_killed = 0, False
        os.mkfifo(f"{line}.up")
        self._up = os.open(f"{line}.up", os.O_RDWR)
        for target in (self._listen, self._supervise):
            threading.Thread(target=target, daemon=True).start()

    def go_on(self, order="go", overtaken_by=0):
        """So many stops of the other worker's may come before this one is obeyed."""
        stop = self.stop
        if overtaken_by and not self._slow:
            self._slow, self._slow_for = (stop, order), overtaken_by
        else:
            stop.order(order)
        # Nothing else happens while a push is under way, so the machine knows what the remote has.
        is_pushing = stop.kind == "push" and order != "drop"
        while is_pushing and not any(other.pid == stop.pid for other in self._early):
            self._early.append(self._stops.get(timeout=_PATIENCE))
        self.stop = self._next()
        while self.stop.is_in_a_clone and not is_alive(self.stop.pid):  # The run has stopped it.
            self.stop = self._next()
        if self.stop.kind == "push":
            self.issues.update(map(int, re.findall(r"claims/(\d+)", self.stop.detail)))

    def kill(self):
        """Returns whether the agents and the checks that it stood in have ended with it."""
        self._is_killed = self.was_cut_off = True
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)
        stops, self._slow = [self.stop, *(self._slow or ())[:1]], None
        while self.stop.kind != "ended":
            stops.append(stop := self._next())
            self.stop = stop
        while not self._stops.empty():
            stops.append(self._stops.get())
        for stop in stops:
            if not stop.is_in_a_clone:
                stop.order("drop")
        return all(_ends(stop.pid) for stop in stops if stop.is_in_a_clone)

    def close(self):
        if self.stop.kind != "ended":
            self.kill()
        os.write(self._up, b"\n")

    def holds(self, lease):
        return lease.holder.endswith(f":{self._pid}")

    def at_github(self, request, execute):
        """Called on the server's thread. The request is carried out on the machine's own."""
        responses = queue.SimpleQueue()

        def carry_out(order):
            response = None if order == "drop" else execute()
            if response is None or not request.is_mutation:
                return responses.put(response)
            return self._early.append(
                Stop("written", request.name, lambda x: responses.put(x != "drop" and response))
            )

        if self._is_killed:
            return None
        self._stops.put(Stop("write" if request.is_mutation else "read", request.name, carry_out))
        return responses.get() or None

    def _next(self):
        if self._early:
            return self._early.popleft()
        if self._slow and self._slow_for:
            self._slow_for -= 1
            with suppress(queue.Empty):
                return self._stops.get(timeout=_QUIET)
        if self._slow:
            (stop, order), self._slow = self._slow, None
            stop.order(order)
        return self._stops.get(timeout=_PATIENCE)

    def _supervise(self):
        try:
            self.ran = self.desk.run("run", "--json", *self._arguments, LINE=str(self.line))
        except AssertionError as failure:  # It has printed a traceback, or the token.
            self.ran = failure
        self._stops.put(Stop("ended"))

    def _listen(self):
        with open(self._up) as told:
            while row := told.readline().rstrip("\n"):
                kind, pid, parent, folder, detail = row.split("|", 4)
                self._pid = self._pid or int(parent)  # Its first stop is a fetch of its own.
                order = lambda order, pid=pid: _tell(f"{self.line}.{pid}", order)  # noqa: E731
                if self._is_killed and kind in GIT_STOPS:
                    order("drop")
                else:
                    self._stops.put(Stop(kind, detail, order, int(pid), Path(folder)))


def _tell(pipe, order):
    """Opened both ways, a pipe does not wait for a reader that may have been killed."""
    with suppress(FileNotFoundError), open(pipe, "r+b", buffering=0) as file:
        file.write(f"{order}\n".encode())


def is_alive(pid):
    with suppress(OSError):
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    return False


def _ends(pid):
    deadline = time.monotonic() + 30
    while is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not is_alive(pid)
