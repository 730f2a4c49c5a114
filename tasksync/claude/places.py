"""Where Claude Code keeps things. Apart from the rest so that the gate can import it."""

import os

from tasksync import paths


def store_dir(list_id: str) -> str:
    return f"{paths.config_dir()}/tasks/{list_id}"


def teams_dir() -> str:
    return f"{paths.config_dir()}/teams"


def store_stamp(list_id: str) -> str:
    """Differs whenever any task of the list does."""
    folder = store_dir(list_id)
    return paths.digest(repr([paths.stamp(f"{folder}/{name}") for name in paths.names_in(folder)]))


def attachment_stamp() -> str:
    """Differs whenever a session's live list may have."""
    variables = [os.environ.get(name) for name in ("CLAUDE_PID", "CLAUDE_CODE_TASK_LIST_ID")]
    return repr([*variables, paths.names_in(teams_dir())])


def start_folder(cwd: str) -> str:
    """Where the session began, which a `cd` does not move."""
    return os.environ.get("CLAUDE_PROJECT_DIR") or cwd or os.getcwd()
