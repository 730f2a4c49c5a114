"""The progress file, which the agent writes, and its index, which the hook appends to."""

import fcntl
import os
import time

from tasksync import paths


def path_of(root: str, session_id: str) -> str:
    """The latest that this session wrote, since it may run past midnight; else today's."""
    folder, name = f"{root}/.tasksync/progress", f"{paths.safe_name(session_id)}.md"
    candidates = (f"{folder}/{day}/{name}" for day in paths.names_in(folder))
    today = f"{folder}/{time.strftime('%Y-%m-%d', time.gmtime())}/{name}"
    return max(filter(os.path.isfile, candidates), key=os.path.getmtime, default=today)


def index(progress_file: str) -> None:
    folder, day, name = progress_file.rsplit("/", 2)
    row = f"- [{day} {name.removesuffix('.md')}]({day}/{name})\n".encode()
    flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
    with open(os.open(f"{folder}/INDEX.md", flags, 0o644), "r+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if row.strip() not in (present := file.read()):
            file.write(row if present[-1:] in (b"", b"\n") else b"\n" + row)
