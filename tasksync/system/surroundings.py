"""What a process of tasksync's needs from the environment that it was started in."""

import os
import sys

_HOMEBREW = ("/opt/homebrew/bin", "/usr/local/bin")


def settle_program_search() -> None:
    """Call this before any program is started."""
    if sys.platform == "win32":
        # Windows would otherwise prefer a git.exe that a stranger has put in the checkout.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    elif sys.platform == "darwin":
        # An app that the Dock starts has only the system's folders on its PATH.
        os.environ["PATH"] = os.pathsep.join(dict.fromkeys([*os.get_exec_path(), *_HOMEBREW]))


def bare_environment(home: str) -> dict[str, str]:
    """The least that a program needs, with another home folder and nothing of the user's."""
    if sys.platform != "win32":
        return {"HOME": home, "PATH": os.defpath}
    windows = os.environ["SYSTEMROOT"]  # Without it there are no sockets.
    own = dict.fromkeys(("HOME", "USERPROFILE", "TEMP"), home)
    return {**own, "SYSTEMROOT": windows, "PATH": f"{windows}\\System32"}


def gh_config_dir() -> str:
    """Where gh keeps its settings, by gh's own order."""
    if named := os.environ.get("GH_CONFIG_DIR"):
        return named
    if base := os.environ.get("XDG_CONFIG_HOME"):
        return f"{base}/gh"
    if sys.platform == "win32" and (base := os.environ.get("APPDATA")):
        return f"{base}/GitHub CLI"
    return os.path.expanduser("~/.config/gh")


def has_powershell_tool() -> bool:
    """Whether Claude Code may give the model a PowerShell tool beside Bash, or in its place."""
    return sys.platform == "win32" or bool(os.environ.get("CLAUDE_CODE_USE_POWERSHELL_TOOL"))


def why_no_run() -> str:
    """Why `tasksync run` cannot work on this system, or ""."""
    if sys.platform == "win32":
        return "`tasksync run` needs Linux or macOS, so on Windows use it in WSL (`wsl --install`)."
    return ""


def why_no_graphql() -> str:
    """What a refusal with 403 means here, if this place is known to give one to every query."""
    if os.environ.get("CLAUDE_CODE_REMOTE") != "true":
        return ""
    return (
        "Claude Code on the web closes GitHub's GraphQL API, which tasksync needs, so use tasksync "
        "from Claude Code on your own machine."
    )
