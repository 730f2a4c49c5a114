"""Files that a stranger may have made: of any size or kind, or links to anywhere."""

import os
import stat

from tasksync import paths


def read_start(path: str, limit: int) -> bytes:
    """At most `limit` bytes of a regular file. A device or a pipe is never opened."""
    info = os.stat(path)
    if not stat.S_ISREG(info.st_mode):
        raise OSError("it is not a regular file")
    with open(path, "rb") as file:
        return file.read(min(limit, info.st_size))


def read_whole(path: str, limit: int) -> bytes:
    if len(content := read_start(path, limit + 1)) > limit:
        raise OSError(f"it is larger than {limit:,} bytes")
    return content


def link_out_of(root: str, path: str) -> str:
    """The first link on the way to `path` that leads out of the checkout or into .git, or ""."""
    real_root, step = os.path.realpath(root), root
    for name in os.path.relpath(path, root).split(os.sep):
        step = f"{step}/{name}"
        inside = paths.within(real_root, os.path.realpath(step))
        if inside is None or inside.partition("/")[0].lower() == ".git":
            return step
    return ""
