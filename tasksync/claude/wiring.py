"""tasksync's entries in Claude Code's settings.json, added and removed like a guest."""

import json
import os
import re
import shlex
import shutil
import sys
from importlib.resources import files as packaged
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tasksync import files, paths, safe_files
from tasksync.claude.store import TOOLS_VARIABLE
from tasksync.errors import UsageError
from tasksync.system import disk
from tasksync.system.surroundings import has_powershell_tool

Scope = Literal["user", "project", "local"]
SCOPES: tuple[Scope, ...] = ("user", "project", "local")
DOCUMENTS = ("skills/issues/SKILL.md", "rules/tasksync.md")
MANAGED = "tasksync:managed"

Json = dict[str, Any]

_MAX_BYTES = 5_000_000
_OURS = r"\btasksync hook --via="
# The hook ignores this flag. It tells `uninstall` that the variable was not the user's own.
_SET_TOOLS = "--set-tools"
_SHELL_TOOLS = ("Bash", "PowerShell")
_EDIT_TOOLS = "Edit|Write|MultiEdit|NotebookEdit"


class Edit(NamedTuple):
    path: Path
    content: str | None  # None removes the file


def folder(scope: Scope, root: str) -> Path:
    return Path(paths.config_dir()) if scope == "user" else Path(root, ".claude")


def settings_file(scope: Scope, root: str) -> Path:
    return folder(scope, root) / ("settings.local.json" if scope == "local" else "settings.json")


def resource(name: str) -> str:
    return (packaged("tasksync") / "hooks" / name).read_text(encoding="utf-8")


def read_text(path: Path) -> str:
    """The file as it is, BOM and line ends included. A missing one is empty."""
    try:
        return safe_files.read_whole(str(path), _MAX_BYTES).decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, so it is left alone. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror or error}. Mend it or move it away."
        ) from None


def read(path: Path) -> Json:
    try:
        settings = json.loads(read_text(path).removeprefix("\ufeff").strip(" \t\r\n") or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid JSON ({error}), so it is left alone. Fix it."
        ) from None
    try:
        commands(settings)
        settings.get("env", {}).keys()
    except (TypeError, AttributeError):
        raise UsageError(
            f"{path} is not laid out as Claude Code's settings are, so it is left alone. Fix its "
            "`hooks` and `env`."
        ) from None
    return dict(settings)


def commands(settings: Json) -> dict[str, list[str]]:
    """Our hooks by event, each as a line of sh."""
    found = {
        event: [_line(h) for group in groups for h in group.get("hooks", []) if _is_ours(h)]
        for event, groups in settings.get("hooks", {}).items()
    }
    return {event: ours for event, ours in found.items() if ours}


def has_plugin(settings: Json) -> bool:
    enabled = settings.get("enabledPlugins") or {}
    return any(on and name.partition("@")[0] == "tasksync" for name, on in enabled.items())


def _is_ours(hook: Json) -> bool:
    return re.search(_OURS, _line(hook)) is not None


def _line(hook: Json) -> str:
    command, arguments = str(hook.get("command")), hook.get("args")
    return f"exec {shlex.join([command, *map(str, arguments)])}" if arguments else command


def _sets_tools(settings: Json) -> bool:
    """Whether the variable is ours: we set it, and the user has not changed it since."""
    flagged = any(_SET_TOOLS in one for one in commands(settings).get("SessionStart", []))
    return flagged and settings.get("env", {}).get(TOOLS_VARIABLE) == "1"


def unwired(settings: Json) -> Json:
    if not (ours := commands(settings)):
        return settings
    hooks = dict(settings["hooks"])
    for event in ours:
        hooks[event] = [
            {**group, "hooks": theirs} if "hooks" in group else group
            for group in hooks[event]
            if (theirs := [h for h in group.get("hooks", []) if not _is_ours(h)])
            or not group.get("hooks")
        ]
    hooks = {event: groups for event, groups in hooks.items() if groups or event not in ours}
    clean = _with(settings, "hooks", hooks)
    return with_variable(clean, TOOLS_VARIABLE, None) if _sets_tools(settings) else clean


def _wanted(*, every_bash_call: bool) -> Json:
    """The plugin's hooks.json is the one list of hooks. The guards add shell calls and edits."""
    hooks: Json = json.loads(resource("hooks.json"))["hooks"]
    for shell in hooks["PostToolUse"]:
        if every_bash_call and shell["matcher"] in _SHELL_TOOLS:
            del shell["hooks"][0]["if"]
            for event in ("PreToolUse", "PostToolUseFailure"):
                hooks.setdefault(event, []).append({**shell, "hooks": [dict(shell["hooks"][0])]})
    if every_bash_call:
        hook = dict(hooks["PostToolUseFailure"][0]["hooks"][0])
        hooks["PostToolUse"].append({"matcher": _EDIT_TOOLS, "hooks": [hook]})
    return hooks


def missing(settings: Json, *, every_bash_call: bool) -> list[str]:
    """The hooks that `install` would wire and these settings lack, as "Event(Matcher)"."""

    def is_wired(event: str, matcher: str | None) -> bool:
        return any(
            _is_ours(hook) and not (every_bash_call and "if" in hook)
            for group in settings.get("hooks", {}).get(event, [])
            if (group.get("matcher") or None) == matcher
            for hook in group.get("hooks", [])
        )

    return [
        f"{event}({group['matcher']})" if "matcher" in group else event
        for event, groups in _wanted(every_bash_call=every_bash_call).items()
        for group in groups
        if not is_wired(event, group.get("matcher"))
        and (group.get("matcher") != "PowerShell" or has_powershell_tool())
    ]


def wired(settings: Json, scope: Scope, *, every_bash_call: bool) -> Json:
    clean = unwired(settings)
    sets_tools = TOOLS_VARIABLE not in clean.get("env", {})
    hooks = dict(clean.get("hooks", {}))
    for event, groups in _wanted(every_bash_call=every_bash_call).items():
        for hook in (hook for group in groups for hook in group["hooks"]):
            flags = ["--async"] if hook.get("async", False) else []
            if sets_tools and event == "SessionStart":
                flags.append(_SET_TOOLS)
            hook |= _start(scope, ["hook", f"--via={scope}", *flags])
        hooks[event] = [*hooks.get(event, []), *groups]
    result = {**clean, "hooks": hooks}
    return with_variable(result, TOOLS_VARIABLE, "1") if sets_tools else result


def with_variable(settings: Json, name: str, value: str | None) -> Json:
    env = {**settings.get("env", {}), name: value}
    if value is None:
        del env[name]
    return _with(settings, "env", env) if env != settings.get("env", {}) else settings


def _with(settings: Json, key: str, table: Json) -> Json:
    """The settings with this table, or without the key if it is empty."""
    return {name: one for name, one in {**settings, key: table}.items() if name != key or table}


def _start(scope: Scope, arguments: list[str]) -> Json:
    if scope != "project":
        # With `args`, no shell is needed. -P and -E keep the checkout off the import path.
        return {"command": sys.executable, "args": ["-P", "-E", "-m", "tasksync", *arguments]}
    # This gets committed, so it has no path of this machine, and is quiet for a teammate without
    # tasksync. That takes a shell, and sh and PowerShell each see the other's half as a comment.
    call = " ".join(["tasksync", *arguments])
    path = "PATH=$PATH:$HOME/.local/bin"  # An app that the Dock starts lacks that folder.
    sh = f"{path}; command -v tasksync >/dev/null || exit 0; unset PYTHONPATH; exec {call}"
    powershell = f"if (Get-Command tasksync -ErrorAction Ignore) {{ $env:PYTHONPATH = ''; {call} }}"
    return {"command": f"echo `# <#` >/dev/null; {sh} #> >$null; {powershell}; exit 0"}


def apply(edit: Edit) -> None:
    if edit.content is None:
        edit.path.unlink()
        return
    target = edit.path.resolve()  # through a link, as a dotfiles setup expects
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = files.stage(str(target), edit.content, durable=True)
    if target.exists():
        shutil.copymode(target, staged)
    else:
        os.chmod(staged, 0o644)
    disk.replace(staged, str(target))
