"""Confine a job: `setup` and the check under `srt`, and the agent in Claude Code's own sandbox.

Both take the same rules, which this file writes. The confining itself is theirs.
"""

import hashlib
import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from tasksync import paths
from tasksync.git.folder import remove
from tasksync.runner.workspace import sandbox_needs
from tasksync.runner.workspace.sandbox_claude import (
    check_arguments,
    denied_places,
    users_limits,
    way_to_the_model,
)
from tasksync.runner.workspace.sandbox_tools import is_within, needed, search_path, uvs_pythons
from tasksync.settings import Run
from tasksync.text.wording import some

__all__ = ["Places", "Sandbox", "check_arguments", "placeholders", "require", "short_folder"]

# While a command of the agent's runs, Claude Code covers these names with devices if they do not
# exist, and `git add -A` fails on a device.
_COVERED = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".ripgreprc"),
    *(".gitconfig", ".gitmodules", ".idea", ".vscode", ".mcp.json"),
    *(".claude/agents", ".claude/commands", ".claude/hooks", ".claude/skills"),
    *(".claude/output-styles", ".claude/routines", ".claude/workflows", ".claude/loop.md"),
    *(".claude/launch.json", ".claude/scheduled_tasks.json"),
    *(".claude/settings.json", ".claude/settings.local.json"),
)

_AGENT_TOOLS = (
    *("Bash", "Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskStop"),
)
_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *("CI", "NO_COLOR", "JAVA_HOME", "GOROOT", "PYENV_ROOT", "PYENV_VERSION", "RUSTUP_HOME"),
    *(paths.JOB_VARIABLE, paths.WORKER_VARIABLE, "TASKSYNC_VERIFY"),
    *("CLAUDE_CODE_TASK_LIST_ID", "CLAUDE_CODE_ENABLE_TASKS", "CLAUDE_CODE_ENABLE_TODO_TOOLS"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
# What a tool writes to the hidden home folder is lost, so these share the job's cache instead.
_CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "npm_config_cache": "npm",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go",
    "GRADLE_USER_HOME": "gradle",
    "PNPM_HOME": "pnpm",
    "YARN_GLOBAL_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "bun",
}
# In the cache, what the agent installs would outlast the `setup` before a check.
_VENV_IN_THE_CLONE = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}
_READ_ONLY_IN_GIT = ("config", "hooks", "objects/info/alternates")
_SHARED_TEMP = "/tmp/claude"  # srt opens this to every sandbox unless it is told not to.
_PRIVATE_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "GH_CONFIG_DIR")

# srt names a refused host only in its debug output, so its stderr goes to a log. Its own errors
# are shown from there when it fails.
_OUTSIDE = (
    """"$@" 2>>"$0" || { code=$?; sed '/^\\[SandboxDebug/d; /^[]{} ]/d' "$0"; exit $code; }"""
)
_INSIDE = 'unset SRT_DEBUG; cd "$0" && . "$1" && shift && exec "$@" 2>&1'
_REFUSAL = re.compile(r"(?:rule, denying:|deny network-outbound) ([\w.:\[\]-]{1,255}):\d+")
_NO_SOCKET = re.compile(
    r"(?is)(?:\bsock|\.sock|\bunix\b|\blisten\b|docker).{0,400}?(?:not permitted|EPERM)"
    r"|not permitted \S+\.sock"
)
# Linux gives the sandbox a loopback and certificates of its own, and macOS does not.
_NO_PORT = re.compile(
    r"(?is)\A(?!.*(?:\.sock\b|\bunix\b))"
    r".*?\b(?:bind|listen|connect|SocketException)\b.{0,400}?(?:not permitted|EPERM)"
)
_NO_TRUSTD = re.compile(r"x509: OSStatus|com\.apple\.trustd")
_NOT_THERE = re.compile(r"(?i)no such file|not found|ENOENT|cannot find|does not exist")
_REFUSED = re.compile(r"(?i)not permitted|EPERM")  # This is how macOS hides a file.
_LONGEST_FOLDER = 50  # A socket's path has 104 bytes at most, and tools add to this one.

_TRIAL = 'echo >made; cat "$0"; echo changed >"$0"; exit 0'
_SECRET = "a secret of the trial"


class Places(NamedTuple):
    job: str  # the job's private folder
    clone: str
    report: str  # the folder that `tasksync done`, `ask` and `show` use from the agent's Bash
    readable: tuple[str, ...]  # the objects that the clone borrows, and a check's whole output
    hidden: tuple[str, ...]  # the user's checkout and git folder
    checkout: str = ""  # whose deny rules hold
    for_reading: tuple[str, ...] = ()  # the readable folders that the Read tool reaches too


class Sandbox:
    def __init__(self, run: Run, places: Places) -> None:
        # Links are followed now, before confined code can have changed where one leads.
        self._run = run._replace(
            allow_read=_real(run.allow_read), allow_write=_real(run.allow_write)
        )
        self._clone, self._report = _real([places.clone, places.report])
        self._readable, self._for_reading = _real(places.readable), _real(places.for_reading)
        self._checkout = places.checkout
        private = [os.environ[name] for name in _PRIVATE_FOLDERS if os.environ.get(name)]
        users = ["~", "~/.claude.json", paths.config_dir(), *private, *places.hidden]
        users += denied_places(places.checkout)
        self._hidden = _real([*users, "/tmp", os.path.dirname(places.job)])
        self._own = self._short = os.path.realpath(f"{places.job}/.s")
        if len(os.fsencode(self._own)) > _LONGEST_FOLDER:
            os.mkdir(short := short_folder(places.job), 0o700)
            self._short = short
        self._cache, self._log = f"{self._own}/cache", Path(self._own, "srt.log")
        # Claude Code keeps files of its own in the agent's folder, which only its sandbox guards.
        self._shell_temp, self._agent_temp = f"{self._short}/tmp", f"{self._short}/agent"
        for folder in (self._cache, self._shell_temp, self._agent_temp):
            os.makedirs(folder, exist_ok=True)
        self._log.touch()
        exports = {name: f"{self._cache}/{folder}" for name, folder in _CACHES.items()}
        # A virtual environment only links to the Python that uv has installed.
        pythons = os.path.realpath(uvs_pythons() or f"{self._cache}/uv-python")
        self._readable += (pythons,) if uvs_pythons() else ()
        exports |= {"UV_PYTHON_INSTALL_DIR": pythons, **_VENV_IN_THE_CLONE}
        self._exports = Path(self._own, "caches.sh")
        self._exports.write_text(
            "".join(f"export {name}={shlex.quote(value)}\n" for name, value in exports.items())
        )

    def shell(
        self, command: list[str], env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str], str]:
        """The arguments, variables and folder that start `command` under srt, in the clone.

        The command's stderr joins its stdout. srt itself starts outside the clone, because it
        puts placeholders in the folder that it starts in.
        """
        variables = self._variables(env)
        file = Path(self._own, "srt.json")
        file.write_text(json.dumps(self._rules(variables["PATH"], self._shell_temp)))
        srt = ["srt", "--debug", "--settings", str(file), "--"]
        outside = ["sh", "-c", _OUTSIDE, str(self._log), *srt]
        inside = ["sh", "-c", _INSIDE, self._clone, str(self._exports), *command]
        variables |= {name: env[name] for name in _PROXIES if name in env}
        return outside + inside, variables | self._temp_variables(self._shell_temp), self._own

    def claude(
        self, env: Mapping[str, str], tools: Sequence[str] = ()
    ) -> tuple[list[str], dict[str, Any], dict[str, str]]:
        """The arguments, settings and variables that confine `claude -p`."""
        settings, for_the_model = way_to_the_model()
        inside = self._variables(env)
        outside = {**env, **for_the_model, **inside, **self._temp_variables(self._agent_temp)}
        # Only commands get the caches. A login command, which runs outside, must not use them.
        outside["CLAUDE_ENV_FILE"] = str(self._exports)
        # Under --restricted, CLAUDE.md is read only from a folder that --add-dir names.
        outside["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        # A variable whose name the settings cannot spell could not be withheld.
        outside = {name: outside[name] for name in outside if re.fullmatch(_NAME, name)}
        withheld = sorted(outside.keys() - inside.keys())
        tools, rules = tools or _AGENT_TOOLS, self._rules(inside["PATH"], self._agent_temp)
        permissions = self._for_file_tools(rules["filesystem"]) | {"allow": list(tools)}
        for kind, limits in users_limits(self._checkout, self._clone).items():
            permissions[kind] = [*permissions.get(kind, ()), *limits]
        settings |= {
            "disableAllHooks": True,
            "autoMemoryEnabled": False,
            "includeGitInstructions": False,  # Claude Code would run git outside to write them.
            "permissions": permissions,
            "sandbox": {
                "enabled": True,
                "failIfUnavailable": True,
                "allowUnsandboxedCommands": False,
                "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in withheld]},
                **rules,
            },
        }
        arguments = ["--add-dir", self._clone, "--tools", ",".join(tools)]
        arguments += ["--restricted", "--strict-mcp-config", "--disable-slash-commands"]
        return arguments, settings, outside

    def denied_hosts(self, output: str) -> list[str]:
        """The hosts that srt has refused so far, and those that the agent's results name."""
        text = f"{self._log.read_text(errors='replace')}\n{output}"
        return list(dict.fromkeys(_REFUSAL.findall(text)))

    def cause(self, output: str) -> str:
        """What a failed command's output shows of the sandbox, and the setting that lifts it."""
        causes = []
        if hosts := self.denied_hosts(output):
            causes.append((f"denied the host {some(hosts)}", "add it to `allow_hosts`"))
        if sys.platform == "darwin" and _NO_PORT.search(output) and not self._run.allow_ports:
            remedy = "set `allow_ports = true`, which opens this machine's own ports too,"
            causes.append(("refused a local port", remedy))
        elif _NO_SOCKET.search(output) and not self._run.allow_sockets:
            causes.append(("refused a Unix socket", "set `allow_sockets = true`"))
        if _NO_TRUSTD.search(output) and not self._run.allow_trustd:
            causes.append(("kept Go from checking a certificate", "set `allow_trustd = true`"))
        if re.search(r"(?i)read-only file system|\bEROFS\b", output):
            causes.append(("refused a write outside the clone", "add the folder to `allow_write`"))
        if hidden := self._hidden_in(output):
            causes.append((f"hides {some(hidden)}", "add it to `allow_read`"))
        return " ".join(
            f"The sandbox {what}. If the work needs it, {remedy} under [run]"
            + ("." if "allow_hosts" in remedy else " in your own settings.")
            for what, remedy in causes
        )

    def _hidden_in(self, output: str) -> list[str]:
        """The paths that a command missed, and that are there outside the sandbox."""
        rows = (row for row in output.split("\n") if _NOT_THERE.search(row) or _REFUSED.search(row))
        named = dict.fromkeys(x for row in rows for x in re.findall(r"/[^\s'\"`:,()]+", row))
        shown = [*self._run.allow_read, *self._run.allow_write, self._short]
        shown += [os.path.dirname(self._own), *self._readable]
        return [
            path
            for path in named
            if is_within(path, self._hidden) and not is_within(path, shown) and os.path.exists(path)
        ]

    def _rules(self, path: str, temp: str) -> dict[str, Any]:
        run = self._run
        writable = [self._clone, temp, self._cache, self._report, *run.allow_write]
        readable = [*dict.fromkeys((self._own, self._short)), *self._readable, *run.allow_read]
        readable += needed(path, self._hidden)
        # srt makes all of a readable folder read-only, but for a part with a rule of its own.
        nested = [place for place in writable if is_within(os.path.dirname(place), readable)]
        return {
            "network": {
                "allowedDomains": list(run.allow_hosts),
                "deniedDomains": [],
                "strictAllowlist": True,
                "allowAllUnixSockets": run.allow_sockets,
                "allowLocalBinding": run.allow_ports,
            },
            "enableWeakerNetworkIsolation": run.allow_trustd,
            "filesystem": {
                "denyRead": [*self._hidden, f"{_SHARED_TEMP}/*", *nested],
                "allowRead": readable + writable,
                "allowWrite": writable,
                "denyWrite": [
                    *(f"{self._clone}/.git/{n}" for n in _READ_ONLY_IN_GIT),
                    _SHARED_TEMP,
                ],
            },
        }

    def _for_file_tools(self, files: dict[str, list[str]]) -> dict[str, list[str]]:
        """The folders beside the clone that Read, Edit and Write reach.

        Such a folder is open as a whole. So one that holds a hidden or a writable place, or whose
        name a rule would take for a pattern, is left to Bash.
        """
        exceptions = [*files["denyRead"], *files["allowWrite"]]

        def can_open(folder: str) -> bool:
            is_mixed = any(is_within(os.path.dirname(place), [folder]) for place in exceptions)
            return os.path.isdir(folder) and not is_mixed and not set(folder) & set("*?[]()\\")

        writable = filter(can_open, self._run.allow_write)
        readable = filter(can_open, (*self._for_reading, *self._run.allow_read))
        read_only = [folder for folder in readable if not is_within(folder, files["allowWrite"])]
        return {
            "additionalDirectories": [self._agent_temp, self._cache, *writable, *read_only],
            "deny": [f"Edit(/{folder}/**)" for folder in read_only],
        }

    def _variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables that a confined command sees, beside those that the sandbox sets."""
        patterns = (*_VARIABLES, *self._run.allow_env)
        names = (name for name in env if any(fnmatchcase(name, pattern) for pattern in patterns))
        path = search_path(env.get("PATH", os.defpath))
        return {name: env[name] for name in names} | {"PATH": path}

    def _temp_variables(self, temp: str) -> dict[str, str]:
        """The sandbox keeps its sockets in TMPDIR, and gives the other folder to its commands."""
        return {"TMPDIR": self._short, "CLAUDE_CODE_TMPDIR": temp}


def placeholders(clone: str) -> list[str]:
    """Patterns for info/exclude, which hide neither a tracked file nor a real folder.

    Where a covered name lies behind a link, the device is put where that leads.
    """

    def real(name: str) -> str:
        return os.path.relpath(os.path.realpath(f"{clone}/{name}"), clone)

    names = dict.fromkeys([*_COVERED, *map(real, _COVERED)])
    patterns = [pattern for name in names for pattern in (f"/{name}", f"!/{name}/")]
    return [*patterns, f"/{real('.claude/.cc-writes')}"]


def short_folder(job_folder: str) -> str:
    """Where a job's sockets go if its own folder has too long a path for them."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(job_folder))).hexdigest()[:12]
    return os.path.realpath(f"/tmp/tasksync-{name}")


def _real(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(os.path.realpath(os.path.expanduser(name)) for name in names)


def require(run: Run) -> None:
    """Prove that the sandbox confines, by trying it on a file that is made for the purpose.

    From here on this process's PATH has no relative entry. The run's own git starts in the clone,
    where such an entry would find the agent's programs.
    """
    os.environ["PATH"] = search_path(os.environ.get("PATH", os.defpath))
    sandbox_needs.check(run)
    with tempfile.TemporaryDirectory(prefix="tasksync-") as job, ExitStack() as to_close:
        to_close.callback(remove, short_folder(job))
        secret, clone = Path(job, "secret"), Path(job, "clone")
        secret.write_text(_SECRET)
        clone.mkdir()
        # The user's lists may open the temporary folder, which is no fault of the sandbox.
        bare = run._replace(allow_read=(), allow_write=())
        sandbox = Sandbox(bare, Places(job, str(clone), str(clone), (), ()))
        argv, env, cwd = sandbox.shell(["sh", "-c", _TRIAL, str(secret)], os.environ)
        said = sandbox_needs.output_of(argv, env, cwd)
        if not (clone / "made").exists():
            raise sandbox_needs.cannot_start(said)
        if _SECRET in said or secret.read_text() != _SECRET:
            raise sandbox_needs.does_not_confine()
