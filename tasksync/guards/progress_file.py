"""The progress file, which the agent writes, and its index, which the hook appends to."""

import os
import time

from tasksync import paths, safe_files
from tasksync.system import disk

_MAX_INDEX_BYTES = 5_000_000


def path_of(root: str, session_id: str) -> str:
    """The latest that this session wrote, since it may run past midnight; else today's.

    It is "" if a link leads out of the checkout: neither the agent nor the hook may write there.
    """
    folder, name = f"{root}/.tasksync/progress", f"{paths.safe_name(session_id)}.md"
    candidates = (f"{folder}/{day}/{name}" for day in paths.names_in(folder))
    today = f"{folder}/{time.strftime('%Y-%m-%d', time.gmtime())}/{name}"
    path = max(filter(os.path.isfile, candidates), key=os.path.getmtime, default=today)
    return "" if safe_files.link_out_of(root, path) else path


def index(progress_file: str) -> None:
    folder, day, name = progress_file.rsplit("/", 2)
    row = f"- [{day} {name.removesuffix('.md')}]({day}/{name})\n".encode()
    path = f"{folder}/INDEX.md"
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    with open(disk.open_plain(path, flags, 0o644), "ab", buffering=0) as file:
        disk.wait_for_lock(file.fileno())
        if row.strip() not in (present := safe_files.read_whole(path, _MAX_INDEX_BYTES)):
            file.write(row if present[-1:] in (b"", b"\n") else b"\n" + row)
