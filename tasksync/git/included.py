"""The ignored files of a checkout that `.worktreeinclude` names, such as `.env`."""

import os
import tempfile
from pathlib import Path

from tasksync.git.command import Git

NAME = ".worktreeinclude"


def included_files(root: str, of_the_base: bytes | None = None) -> list[str]:
    """Paths within the checkout. `of_the_base` is the base branch's list, if that is to count.

    The checkout may be at a contributor's branch, so its own list then counts only where the user
    has not committed it.
    """
    git, own = Git(root, seconds=600), Path(root, NAME)
    patterns = own.read_bytes() if own.is_file() else b""
    if of_the_base is not None and not (os.path.lexists(own) and _is_uncommitted(git)):
        patterns = of_the_base
    if not patterns:
        return []
    listing = ("ls-files", "-z", "--others", "--ignored")
    with tempfile.TemporaryDirectory(prefix="tasksync-") as scratch:
        (file := Path(scratch, NAME)).write_bytes(patterns)
        named = git.fields(*listing, f"--exclude-from={file}")
    ignored = set(git.fields(*listing, "--exclude-standard"))
    return [path for path in named if path in ignored and not path.endswith("/")]


def _is_uncommitted(git: Git) -> bool:
    return bool(git.read("status", "--porcelain", "--ignored", "--untracked-files=all", "--", NAME))
