"""The ignored files of a checkout that `.worktreeinclude` names, such as `.env`."""

import tempfile
from pathlib import Path

from tasksync.git.command import Git

NAME = ".worktreeinclude"


def included_files(root: str, patterns: bytes | None = None) -> list[str]:
    """Paths within the checkout. `patterns` stand in for the list that the checkout has."""
    git, own = Git(root, seconds=600), Path(root, NAME)
    if patterns is None and own.is_file():
        patterns = own.read_bytes()
    if not patterns:
        return []
    listing = ("ls-files", "-z", "--others", "--ignored")
    with tempfile.TemporaryDirectory(prefix="tasksync-") as scratch:
        (file := Path(scratch, NAME)).write_bytes(b"\n".join(patterns.splitlines()))
        named = git.fields(*listing, f"--exclude-from={file}")
    ignored = set(git.fields(*listing, "--exclude-standard"))
    return [path for path in named if path in ignored and not path.endswith("/")]
