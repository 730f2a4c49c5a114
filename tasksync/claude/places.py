"""Where Claude Code keeps things. Apart from the rest so that the gate can import it."""

import os
import zlib

from tasksync import paths


def store_dir(list_id: str) -> str:
    return f"{paths.config_dir()}/tasks/{list_id}"


def teams_dir() -> str:
    return f"{paths.config_dir()}/teams"


def store_stamp(list_id: str) -> str:
    """Differs whenever any task of the list does. `status` takes it of each list, so it is lean."""
    folder, stamp = store_dir(list_id), 0
    for name in paths.names_in(folder):
        try:
            info = os.stat(f"{folder}/{name}")
        except OSError:  # a lock, or a task that has just been deleted
            continue
        # Numbers hash alike in every process, as texts do not.
        stamp += hash((info.st_ino, info.st_mtime_ns, info.st_size))
    return f"{stamp % 2**64:016x}"


def settled_stamp(list_id: str) -> str:
    """What `is_settled` compares with. Take it before reading the tasks."""
    return f"{store_stamp(list_id)} {_issue_tasks_stamp(list_id)}"


def is_settled(list_id: str, saved: str | None) -> bool:
    """Whether no task that belongs to an issue has changed since `saved` was taken."""
    files, _, contents = (saved or "").partition(" ")
    return files == store_stamp(list_id) or contents == _issue_tasks_stamp(list_id)


def _issue_tasks_stamp(list_id: str) -> str:
    # The same tasks mean something new once the snapshot has moved on.
    snapshot = paths.stamp(f"{paths.list_dir(list_id)}/snapshot.json")
    folder, checksum = store_dir(list_id), zlib.crc32(snapshot.encode())
    for name in paths.names_in(folder):
        try:
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                content = file.read(2**22)
        except OSError:  # a lock, or a task that has just been deleted
            continue
        if b"gh#" in content or b"github_issue" in content:
            checksum = zlib.crc32(content, checksum)
    return f"{checksum:08x}"


def attachment_stamp() -> str:
    """Differs whenever a session's live list may have."""
    variables = [os.environ.get(name) for name in ("CLAUDE_PID", "CLAUDE_CODE_TASK_LIST_ID")]
    return repr([*variables, paths.names_in(teams_dir())])


def start_folder(cwd: str) -> str:
    """Where the session began, which a `cd` does not move."""
    return paths.slashed(os.environ.get("CLAUDE_PROJECT_DIR") or cwd or os.getcwd())


def is_attended() -> bool:
    return os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"
