"""Start and end other programs."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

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


def in_bash(line: str) -> list[str] | None:
    """The command that runs a line of Bash, in which a pipe cannot hide a failure.

    Without Git Bash, Windows can run only a line that is one program and its arguments.
    """
    if bash := _git_bash() if sys.platform == "win32" else "bash":
        return [bash, "-o", "pipefail", "-c", line]
    with suppress(ValueError):
        words = [] if re.search(r"[|&;<>$`()\n]|^\w+=", line) else shlex.split(line)
        if words:
            return [shutil.which(words[0]) or words[0], *words[1:]]
    return None


def _git_bash() -> str:
    """The `bash` on a Windows PATH is WSL's, which would run the check on another system."""
    above = list(Path(git).parents)[:3] if (git := shutil.which("git")) else []
    beside_git = (str(folder / "bin/bash.exe") for folder in above)
    named = os.environ.get("CLAUDE_CODE_GIT_BASH_PATH", "")
    return next(filter(os.path.isfile, (named, *beside_git)), "")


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
