"""What of the user's Claude Code settings and arguments may go with it into the sandbox."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tasksync import paths
from tasksync.claude import wiring
from tasksync.errors import UsageError

_MODEL_SETTINGS = (
    "model",
    "fallbackModel",
    "modelOverrides",
    "effortLevel",
    "alwaysThinkingEnabled",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "attribution",
    "includeCoAuthoredBy",
)
_LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_MODEL_VARIABLES = (
    "ANTHROPIC_*",
    "AWS_*",
    "AZURE_*",
    "GOOGLE_*",
    "VERTEX_*",
    "CLOUD_ML_REGION",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_SKIP_*_AUTH",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_CLIENT_*",
    "CLAUDE_CODE_EFFORT_LEVEL",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "NODE_EXTRA_CA_CERTS",
    "DISABLE_*",
    "*_PROXY",
    "*_TIMEOUT_MS",
    "*_TOKENS",
)

# Each of these gives the agent more tools or folders, or runs something outside the sandbox.
_WIDENING = (
    "--add-dir",
    "--agent",
    "--agents",
    "--allow-dangerously-skip-permissions",
    "--allowed-tools",
    "--allowedTools",
    "--chrome",
    "--cloud",
    "--dangerously-skip-permissions",
    "--environment",
    "--ide",
    "--managed-settings",
    "--mcp-config",
    "--permission-mode",
    "--permission-prompt-tool",
    "--plugin-dir",
    "--plugin-url",
    "--remote-control",
    "--setting-sources",
    "--settings",
    "--tools",
    "--worktree",
    "-w",
)


def check_arguments(claude_args: Sequence[str]) -> None:
    """Refuse the words after `--` that would undo the sandbox."""
    for word in claude_args:
        if (option := word.partition("=")[0]) in _WIDENING:
            raise UsageError(
                f"{option} cannot be given to Claude Code in the sandbox, so nothing was started. "
                "Leave it out: there the agent may edit files and run any command. To let it "
                "reach more, set allow_read, allow_write, allow_hosts or allow_env under [run]."
            )


def users_limits(checkout: str, clone: str) -> dict[str, list[str]]:
    """The `deny` and `ask` rules of the user and the checkout, which `--restricted` would drop.

    A rule that names the checkout by its whole path holds for the clone too.
    """
    files = [Path(paths.config_dir(), "settings.json")]
    files += (wiring.settings_file(x, checkout) for x in ("project", "local") if checkout)
    spellings = (f"(/{checkout}/", f"({checkout.replace(os.path.expanduser('~'), '~', 1)}/")
    found: dict[str, list[str]] = {"deny": [], "ask": []}
    for file in files:
        if not isinstance(rules := wiring.read(file).get("permissions") or {}, dict):
            raise UsageError(f"`permissions` in {file} is not an object. Fix it.")
        for kind, listed in found.items():
            for rule in map(str, rules[kind] if isinstance(rules.get(kind), list) else ()):
                moved = (rule.replace(x, f"(/{clone}/") for x in spellings if checkout)
                listed += dict.fromkeys([rule, *moved])
    return found


def denied_files(checkout: str, clone: str) -> list[str]:
    """The files that those rules keep from the agent, as patterns for git in the clone."""
    rules = (
        re.fullmatch(r"(?:Read|Edit)\((.+)\)", x) for x in users_limits(checkout, clone)["deny"]
    )
    named = (re.sub(rf"^(?:/{re.escape(clone)}|\.)/", "/", rule[1]) for rule in rules if rule)
    return [name for name in named if not name.startswith(("//", "~", "!"))]


def denied_places(checkout: str) -> list[str]:
    """What those rules hide by its whole path. A test of the agent's must not read it either."""
    rules = users_limits(checkout, checkout)["deny"]
    named = (re.fullmatch(r"Read\(/(/[^*?\[]+?)(?:/\*\*)?\)", rule) for rule in rules)
    return [rule[1] for rule in named if rule and os.path.exists(rule[1])]


def way_to_the_model() -> tuple[dict[str, Any], dict[str, str]]:
    """The user's settings and variables that choose and reach the model.

    `--restricted` drops all of the user's settings, so these are handed on.
    """
    users = wiring.read(Path(paths.config_dir(), "settings.json"))
    settings = {name: users[name] for name in _MODEL_SETTINGS if name in users}
    # A login command runs outside. In the clone, `python -m login` would run the agent's file.
    for name in users.keys() & _LOGIN_COMMANDS:
        settings[name] = f"cd || exit; {users[name]}"
    variables = {
        name: str(value)
        for name, value in users.get("env", {}).items()
        if any(fnmatchcase(name.upper(), pattern) for pattern in _MODEL_VARIABLES)
    }
    return settings, variables
