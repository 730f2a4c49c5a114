"""What the sandbox needs of the machine, and the commands that install or mend it."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping

from tasksync.errors import UsageError
from tasksync.settings import Run

_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}
_INSTALL_SRT = "npm install -g @anthropic-ai/sandbox-runtime"
_ALLOW_NAMESPACES = "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
# Release 2.1.276 follows a CLAUDE.md that links out of the clone, and shows the model that file.
_OLDEST_CLAUDE = (2, 1, 358)
_PATIENCE = 60  # seconds


def check(run: Run) -> None:
    """Raise for what can be seen to be wrong without starting the sandbox."""
    for setting, names in (("allow_read", run.allow_read), ("allow_write", run.allow_write)):
        for name in names:
            if not os.path.isabs(os.path.expanduser(name)):
                raise _unusable(
                    f"{setting} under [run] has the relative path {name!r}",
                    "Write it in full, starting with / or ~/.",
                )
    missing = {} if shutil.which("srt") else {"srt": _INSTALL_SRT}
    if sys.platform == "linux" and (programs := [n for n in _PACKAGES if not shutil.which(n)]):
        packages = " ".join(_PACKAGES[name] for name in programs)
        missing[", ".join(programs)] = f"sudo apt-get install {packages}"
    if missing:
        raise _unusable(f"PATH lacks {', '.join(missing)}", _run(*missing.values()))
    if shutil.which("claude"):
        said = output_of(["claude", "--version"], os.environ, "/")
        release = re.search(r"(\d+)\.(\d+)\.(\d+)", said)
        if not release or tuple(map(int, release.groups())) < _OLDEST_CLAUDE:
            oldest = ".".join(map(str, _OLDEST_CLAUDE))
            cause = f"it needs Claude Code {oldest} or later, and `claude --version` says {said!r}"
            raise _unusable(cause, _run("claude update"))


def output_of(command: list[str], env: Mapping[str, str], cwd: str) -> str:
    try:
        done = subprocess.run(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_PATIENCE,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {_PATIENCE} seconds"
    return " ".join(done.stdout.decode(errors="replace").split())


def cannot_start(said: str) -> UsageError:
    """Explain a failure of srt by what it printed."""
    if "allowedDomains" in said:
        remedy = 'Mend allow_hosts under [run]: a host reads "example.com" or "*.example.com".'
    elif "bwrap" in said or "apply-seccomp" in said:
        remedy = f"bubblewrap needs user namespaces. On Ubuntu, run: {_ALLOW_NAMESPACES}"
    else:
        remedy = f"It needs Node 22.12 or later. {_run(_INSTALL_SRT)}"
    return _unusable(f"srt could not run a command ({said[:500]})", remedy)


def does_not_confine() -> UsageError:
    cause = f"{shutil.which('srt')} let a command reach a file that it was told to hide"
    return _unusable(cause, _run(_INSTALL_SRT))


def _run(*commands: str) -> str:
    return f"Run: {' && '.join(commands)}"


def _unusable(cause: str, remedy: str) -> UsageError:
    return UsageError(
        f"The sandbox is on, but {cause}. No issue is run until it works, or until "
        f"`sandbox = false` lets the agent run code as you. {remedy}"
    )
