"""Start and end other programs."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

if sys.platform == "win32":
    STOP_SIGNALS: tuple[signal.Signals, ...] = (signal.SIGINT, signal.SIGTERM)
else:
    STOP_SIGNALS: tuple[signal.Signals, ...] = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def end(process: "subprocess.Popen[bytes]") -> None:
    """End a process that was started in a session of its own, and all that it started."""
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
    else:
        # SIGTERM comes first, so that git removes its lock files.
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(1)
                return


@contextmanager
def awake() -> Iterator[None]:
    """Keep the machine from going to sleep when idle. One that has no means for it is left be."""
    # `cat` ends when its input closes, so even a kill of this process lets the machine sleep.
    if sys.platform == "darwin":
        command = ["caffeinate", "-i", "cat"]
    else:
        why = ("--who=tasksync", "--why=tasksync run is at work")
        command = ["systemd-inhibit", "--what=idle", *why, "cat"]
    with ExitStack() as stack:
        with suppress(OSError):
            holder = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.enter_context(holder)
            stack.callback(end, holder)
        yield
