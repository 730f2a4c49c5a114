"""Where things are on disk, and cheap ways to notice that they changed.

The gate imports this on every hook, so paths are plain strings: `pathlib` costs half a start.
They have forward slashes on Windows too, as git's do, so that one path has one spelling.
"""

import os
import zlib

from tasksync.version import VERSION

JOB_VARIABLE = "TASKSYNC_JOB"  # the folder through which the agent of a run reports
WORKER_VARIABLE = "TASKSYNC_WORKER"


def slashed(path: str) -> str:
    return path.replace(os.sep, "/")


def from_shell(path: str) -> str:
    """Git Bash writes C:/a as /c/a."""
    if os.sep != "/" and path[:1] == "/" and path[1:2].isalpha() and path[2:3] == "/":
        return f"{path[1].upper()}:/{path[3:]}"
    return slashed(path)


def real(path: str) -> str:
    try:
        return slashed(os.path.realpath(path))
    except OSError:  # Windows cannot resolve every device, and a command may name any path.
        return slashed(os.path.abspath(path))


def within(folder: str, path: str) -> str | None:
    """The way from `folder` down to `path`, or None if that is outside it."""
    try:
        way = slashed(os.path.relpath(path, folder))
    except ValueError:  # They are on different drives.
        return None
    return None if way.partition("/")[0] == ".." else way


def config_dir() -> str:
    named = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return slashed(os.path.abspath(os.path.expanduser(named)))


def state_dir() -> str:
    return f"{config_dir()}/tasksync"


def safe_name(name: str) -> str:
    """Claude Code's rule for a list's folder: each UTF-16 unit outside [A-Za-z0-9_-] is a dash."""
    return "".join(
        char if char.isascii() and (char.isalnum() or char in "_-") else "-" * _units(char)
        for char in name
    )


def _units(char: str) -> int:
    return 2 if ord(char) > 0xFFFF else 1


def digest(text: str) -> str:
    """A short name for a text. Not for anything that a stranger could aim at."""
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def session_dir(session_id: str) -> str:
    return f"{state_dir()}/sessions/{safe_name(session_id)}"


def list_dir(list_id: str) -> str:
    return f"{state_dir()}/lists/{list_id}"


def project_file(folder: str) -> str:
    return f"{state_dir()}/places/{digest(repr((folder, project_environment(), VERSION)))}.json"


def project_environment() -> dict[str, str]:
    """The variables that bear on a folder's settings and repository. None holds a token."""
    names = ("GH_REPO", "GH_HOST", "GH_CONFIG_DIR", "GITHUB_REPOSITORY")
    return {
        name: os.environ[name] for name in sorted(os.environ) if name in names or _is_setting(name)
    }


def _is_setting(variable: str) -> bool:
    """A workflow's TASKSYNC_TOKEN is a secret, and `tasksync run` sets two for its own use."""
    may_be_secret = "TOKEN" in variable and variable != "TASKSYNC_TOKEN_COMMAND"
    is_of_a_run = variable in (JOB_VARIABLE, WORKER_VARIABLE)
    return variable.startswith("TASKSYNC_") and not (may_be_secret or is_of_a_run)


def repo_dir(host: str, name: str) -> str:
    return f"{state_dir()}/repos/" + f"{host}+{name.replace('/', '+')}".lower()


def claims_dir(host: str, name: str) -> str:
    return f"{repo_dir(host, name)}/claims"


def shared_stamp(host: str, name: str, revision: str) -> str:
    """Differs whenever the cache or another list's claims do."""
    return f"{revision} {stamp(claims_dir(host, name))}"


def cache_dir(
    host: str, name: str, label: str, progress_label: str, trusted_bots: tuple[str, ...] = ()
) -> str:
    """A cache holds verdicts on whose word counts, so lists that trust other bots have another."""
    choices = (label, progress_label, *sorted(trusted_bots))
    return f"{repo_dir(host, name)}/{digest(repr(tuple(map(str.lower, choices))))}"


def names_in(folder: str) -> list[str]:
    """A folder's entries in order, without dotfiles. A missing folder is empty."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def nearest_root(folder: str) -> str:
    """The closest folder at or above this one that has a `.git`, or ""."""
    while not os.path.exists(f"{folder}/.git"):
        if folder == (folder := os.path.dirname(folder)):
            return ""
    return slashed(folder)


def stamp(path: str) -> str:
    """A text that differs whenever the file does."""
    try:
        info = os.stat(path)
    except OSError:
        return ""
    return f"{info.st_ino}:{info.st_mtime_ns}:{info.st_size}"


def is_current(folder: str, saved_folder: str, environment: object, stamps: object) -> bool:
    """Whether a saved project is this folder's, and nothing that it rests on has changed."""
    return (
        (saved_folder, environment) == (folder, project_environment())
        and isinstance(stamps, dict)
        and all(stamp(path) == saved for path, saved in stamps.items())
    )
