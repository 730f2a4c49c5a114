"""The one place where a job starts a process. Each has a keeper, so none outlives the job."""

import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

_KEEPER = (sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "keeper.py"))
_GRACE = 5.0  # seconds between SIGINT and SIGKILL
_TICK = 0.1
MOST_OUTPUT = 2**20  # bytes of one command: half from its start, and half from its end
_CUT = b"\n[... tasksync has cut the output here, since it is over 1 MB ...]\n"

WhyStop = Callable[[], str]  # says why the process has to stop now, or ""


class Launch(NamedTuple):
    command: Sequence[str]
    env: Mapping[str, str]
    cwd: str


class Process:
    """`on_output` gets stdout and stderr together, on a thread of its own."""

    def __init__(self, launch: Launch, on_output: Callable[[bytes], None], text: str = "") -> None:
        """`text` is all of its input. With none, `type` gives it input as it runs."""
        theirs, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb", buffering=0)
        with open(theirs, "rb"), tempfile.TemporaryFile() as given:
            given.write(text.encode(errors="replace"))
            given.seek(0)
            # In a session of its own, the keeper survives a kill of the supervisor's whole group.
            self._keeper = subprocess.Popen(
                [*_KEEPER, str(theirs), *launch.command],
                cwd=launch.cwd,
                env=launch.env,
                stdin=given if text else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs],
                start_new_session=True,
                bufsize=0,
            )
        self._reader = threading.Thread(target=_pass_on, args=(self._keeper.stdout, on_output))
        self._reader.daemon = True  # A process that got away may hold the pipe open for ever.
        self._reader.start()

    def type(self, text: str) -> None:
        assert self._keeper.stdin
        with suppress(BrokenPipeError):
            self._keeper.stdin.write(os.fsencode(text))

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive() and self._keeper.poll() is None

    def wait(self, why_stop: WhyStop) -> str:
        """Returns why it was stopped, or "" if it ended by itself."""
        while self.is_running:
            if why := why_stop():
                self._interrupt()
                return why
            self._reader.join(_TICK)
        return ""

    def close(self) -> int:
        """Kill whatever is left of it, and return its exit code."""
        self._lifeline.close()
        code = self._keeper.wait()
        if self._keeper.stdin:
            self._keeper.stdin.close()
        self._reader.join(_GRACE)
        return code

    def _interrupt(self) -> None:
        """After SIGINT, Claude Code still says what the conversation has cost."""
        with suppress(BrokenPipeError):
            self._lifeline.write(b"!")
        deadline = time.monotonic() + _GRACE
        while self.is_running and time.monotonic() < deadline:
            self._reader.join(_TICK)


def _pass_on(pipe: IO[bytes], on_output: Callable[[bytes], None]) -> None:
    with pipe:
        while data := pipe.read(2**16):
            on_output(data)


class Ran(NamedTuple):
    code: int
    output: str
    stopped: str = ""  # why it did not run to its end


class Shell:
    """The one shell of a job. What `setup` starts is there for the check, also in a sandbox."""

    COMMAND = ("bash", "--noprofile", "--norc", "-s")

    def __init__(self, launch: Launch) -> None:
        self._mark = secrets.token_hex(16).encode()  # Each command's exit code follows this.
        self._output, self._turn, self._ended = bytearray(), threading.Lock(), threading.Event()
        self._is_cut = False
        self._process = Process(launch, self._take)

    def run(self, command: Sequence[str], why_stop: WhyStop, *, may_linger: bool = False) -> Ran:
        """Unless it `may_linger`, what the command leaves in the background ends with it."""
        line = shlex.join(command if may_linger else [*_KEEPER, "-", *command])
        self._ended.clear()
        self._process.type(f"{line} </dev/null; printf '%s %03d' {self._mark.decode()} $?\n")
        stopped = ""
        while not self._ended.wait(_TICK) and self.is_running:
            if stopped := why_stop():
                break
        if not self._ended.is_set():
            self.close()
        with self._turn:
            output, _, rest = bytes(self._output).partition(self._mark)
            self._output.clear()
            output, self._is_cut = _with_cut(output) if self._is_cut else output, False
        code = int(rest[:4]) if rest and not stopped else 1
        return Ran(code, output.decode(errors="replace").strip(), stopped)

    @property
    def is_running(self) -> bool:
        return self._process.is_running

    def close(self) -> None:
        self._process.close()

    def _take(self, data: bytes) -> None:
        with self._turn:
            recent = bytes(self._output[-50:]) + data
            self._output += data
            if len(self._output) > MOST_OUTPUT:
                del self._output[MOST_OUTPUT // 2 : -MOST_OUTPUT // 2]
                self._is_cut = True
            if len(recent.partition(self._mark)[2]) >= 4 and self._mark in recent:
                self._ended.set()


def _with_cut(output: bytes) -> bytes:
    """The two lines that the cut has halved go too, because half a secret is not recognised."""
    start, end = output[: MOST_OUTPUT // 2], output[MOST_OUTPUT // 2 :]
    return start.rpartition(b"\n")[0] + _CUT + end.partition(b"\n")[2]
