"""Confine a job: `setup` and the check under `srt`, and the agent in Claude Code's own sandbox.

Both take the same rules, which this file writes. The confining itself is theirs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from tasksync import paths
from tasksync.errors import UsageError
from tasksync.runner import sandbox_tools
from tasksync.runner.sandbox_claude import check_arguments, way_to_the_model
from tasksync.settings import Run

__all__ = ["PLACEHOLDERS", "Places", "Sandbox", "check_arguments", "require"]

# While a command of the agent's runs, Claude Code covers these names with devices if they do not
# exist, and `git add -A` fails on a device. A pattern does not hide a file that is tracked.
PLACEHOLDERS: tuple[str, ...] = (
    "/.bash_profile",
    "/.bashrc",
    "/.claude/",
    "/.gitconfig",
    "/.gitmodules",
    "/.idea",
    "/.mcp.json",
    "/.profile",
    "/.ripgreprc",
    "/.vscode",
    "/.zprofile",
    "/.zshrc",
)

_AGENT_TOOLS = (
    *("Bash", "Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskStop"),
)
_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *("CI", "NO_COLOR", "JAVA_HOME", "GOROOT", "PYENV_ROOT", "PYENV_VERSION", "RUSTUP_HOME"),
    *(paths.JOB_VARIABLE, paths.WORKER_VARIABLE, "CLAUDE_CODE_TASK_LIST_ID"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_PRIVATE_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "GH_CONFIG_DIR")

# srt names a refused host only in its debug output, so its stderr goes to a log. Its own errors
# are shown from there when it fails.
_OUTSIDE = '"$@" 2>>"$0" || { code=$?; grep -E "^(Error|bwrap|apply-seccomp)" "$0"; exit $code; }'
_INSIDE = 'unset SRT_DEBUG; cd "$0" && exec "$@" 2>&1'
_REFUSAL = re.compile(r"(?:rule, denying:|deny network-outbound) ([\w.:\[\]-]{1,255}):\d+")


class Places(NamedTuple):
    job: str  # the job's private folder
    clone: str
    report: str  # the folder that `tasksync done`, `ask` and `show` use from the agent's Bash
    readable: tuple[str, ...]  # the objects that the clone borrows, and a check's whole output
    hidden: tuple[str, ...]  # the user's checkout and git folder


class Sandbox:
    def __init__(self, run: Run, places: Places) -> None:
        self._run, self._places = run, places
        self._clone = os.path.realpath(places.clone)
        # Its name is short because sockets go there, and their paths have a limit.
        self._own = os.path.realpath(f"{places.job}/.s")
        self._temp, self._cache = f"{self._own}/tmp", f"{self._own}/cache"
        self._log = Path(self._own, "srt.log")
        for folder in (self._temp, self._cache):
            os.makedirs(folder, exist_ok=True)
        self._log.touch()

    def shell(
        self, command: list[str], env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str], str]:
        """The arguments, variables and folder that start `command` under srt, in the clone.

        The command's stderr joins its stdout. srt itself starts outside the clone, because it
        puts placeholders in the folder that it starts in.
        """
        inside = self._variables(env)
        file = Path(self._own, "srt.json")
        file.write_text(json.dumps(self._rules(inside["PATH"])))
        srt = ["srt", "--debug", "--settings", str(file), "--"]
        argv = ["sh", "-c", _OUTSIDE, str(self._log), *srt, "sh", "-c", _INSIDE, self._clone]
        proxies = {name: env[name] for name in _PROXIES if name in env}
        return [*argv, *command], inside | proxies | self._temp_variables(), self._own

    def claude(
        self, env: Mapping[str, str], tools: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, Any], dict[str, str]]:
        """The arguments, settings and variables that confine `claude -p`."""
        settings, for_the_model = way_to_the_model()
        inside = self._variables(env)
        outside = {**env, **for_the_model, **inside, **self._temp_variables()}
        outside["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        # Claude Code runs git outside the sandbox, and git obeys the config of any repository that
        # the agent nests in the clone. With this, that git finds no repository at all.
        outside["GIT_DIR"] = os.devnull
        # A name that the settings cannot spell could not be withheld.
        outside = {n: v for n, v in outside.items() if n.isascii() and n.isidentifier()}
        withheld = sorted(outside.keys() - inside.keys())
        tools = tools or _AGENT_TOOLS
        settings |= {
            "disableAllHooks": True,
            "autoMemoryEnabled": False,
            # The tools are allowed here and not by a flag, so that a Claude Code which rejects
            # these settings allows no command either.
            "permissions": {"allow": list(tools)},
            "sandbox": {
                "enabled": True,
                "failIfUnavailable": True,
                "allowUnsandboxedCommands": False,
                "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in withheld]},
                **self._rules(inside["PATH"]),
            },
        }
        folders = [self._clone, self._temp, self._cache, *self._named(self._run.allow_write)]
        arguments = ["--add-dir", *folders, "--tools", ",".join(tools)]
        arguments += ["--restricted", "--strict-mcp-config", "--disable-slash-commands"]
        return arguments, settings, outside

    def denied_hosts(self, output: str) -> list[str]:
        """The hosts that srt has refused so far, and those that the agent's results name."""
        text = f"{self._log.read_text(errors='replace')}\n{output}"
        return list(dict.fromkeys(_REFUSAL.findall(text)))

    def _rules(self, path: str) -> dict[str, Any]:
        run, places = self._run, self._places
        private = [os.environ[name] for name in _PRIVATE_FOLDERS if os.environ.get(name)]
        temp = ["/tmp", os.path.dirname(places.job)]
        hidden = self._named(["~", paths.config_dir(), *private, *temp, *places.hidden])
        writable = [self._clone, self._temp, self._cache, places.report, *run.allow_write]
        readable = [*writable, *places.readable, *run.allow_read]
        return {
            "network": {"allowedDomains": list(run.allow_hosts), "deniedDomains": []},
            "filesystem": {
                "denyRead": hidden,
                "allowRead": self._named(readable) + sandbox_tools.needed(path, hidden),
                "allowWrite": self._named(writable),
                "denyWrite": [f"{self._clone}/.git/{name}" for name in ("config", "hooks")],
            },
        }

    def _named(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(os.path.realpath(os.path.expanduser(name)) for name in names))

    def _variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables that a confined command sees, beside those that the sandbox sets."""
        patterns = (*_VARIABLES, *self._run.allow_env)
        passed = {n: v for n, v in env.items() if any(fnmatchcase(n, p) for p in patterns)}
        caches = {"XDG_CACHE_HOME": self._cache, "npm_config_cache": f"{self._cache}/npm"}
        return caches | passed | {"PATH": sandbox_tools.search_path(env.get("PATH", os.defpath))}

    def _temp_variables(self) -> dict[str, str]:
        """The sandbox keeps its sockets in TMPDIR, and gives the other folder to its commands."""
        return {"TMPDIR": self._own, "CLAUDE_CODE_TMPDIR": self._temp}


_TRIAL = 'echo >made; cat "$0"; echo changed >"$0"; exit 0'
_SECRET = "a secret of the trial"
_PACKAGES = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}
_INSTALL_SRT = "npm install -g @anthropic-ai/sandbox-runtime"


def require(run: Run) -> None:
    """Prove that the sandbox confines, by trying it on a file that is made for the purpose."""
    if not shutil.which("srt"):
        raise _unusable("srt is not on PATH", _INSTALL_SRT)
    if sys.platform == "linux" and (missing := [n for n in _PACKAGES if not shutil.which(n)]):
        packages = " ".join(_PACKAGES[name] for name in missing)
        raise _unusable(f"PATH lacks {', '.join(missing)}", f"sudo apt-get install {packages}")
    with tempfile.TemporaryDirectory(prefix="tasksync-") as job:
        secret, clone = Path(job, "secret"), Path(job, "clone")
        secret.write_text(_SECRET)
        clone.mkdir()
        sandbox = Sandbox(run, Places(job, str(clone), str(clone), (), ()))
        argv, env, cwd = sandbox.shell(["sh", "-c", _TRIAL, str(secret)], os.environ)
        said = subprocess.run(
            argv, env=env, cwd=cwd, input="", capture_output=True, text=True, check=False
        ).stdout.strip()
        if not (clone / "made").exists():
            raise _unusable(f"srt could not run a command ({said})", _INSTALL_SRT)
        if _SECRET in said or secret.read_text() != _SECRET:
            raise _unusable("srt let a command reach a file outside it", _INSTALL_SRT)


def _unusable(cause: str, remedy: str) -> UsageError:
    return UsageError(f"The sandbox cannot be used, because {cause}. To mend it, run: {remedy}")
