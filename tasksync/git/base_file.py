"""A file of the repository that steers a run, such as .tasksync.toml, as the run may believe it.

The branch that is checked out may be a stranger's. So the base branch's version counts, unless the
user has an uncommitted one.
"""

import os
from typing import NamedTuple

from tasksync import safe_files
from tasksync.errors import UsageError
from tasksync.git.command import Git

MAX_BYTES = 100_000


class BaseFile(NamedTuple):
    content: bytes | None  # None if there is no such file
    is_uncommitted: bool = False  # It is the user's own, from the checkout.
    differs: bool = False  # The checkout has committed another version, which does not count.


def read(root: str, name: str, git: Git, base: str) -> BaseFile:
    """`name` is at the top of the checkout `root`, and `git` has the commit `base`."""
    path = f"{root}/{name}"
    try:
        here = safe_files.read_whole(path, MAX_BYTES) if os.path.exists(path) else None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error}. Mend or remove it.") from None
    if here is not None and not _is_committed(root, name, here):
        return BaseFile(here, is_uncommitted=True)
    there = _content(git, base, name)
    return BaseFile(there, differs=_plain(here or b"") != _plain(there or b""))


def _content(git: Git, commit: str, name: str) -> bytes | None:
    found = git.read("cat-file", "--batch", "--follow-symlinks", stdin=f"{commit}:{name}\n")
    head, _, content = found.partition(b"\n")
    if head.endswith(b" missing"):
        return None
    if b" blob " not in head or len(content) > MAX_BYTES + 1:
        raise UsageError(
            f"{name} on the base branch is too large, or is no file of the repository. Commit a "
            f"plain file of at most {MAX_BYTES:,} bytes there."
        )
    return content[:-1]


def _is_committed(root: str, name: str, content: bytes) -> bool:
    """`git status` cannot say, since a stranger's attributes can make their file look edited."""
    git = Git(root)
    if not git.resolve(["HEAD"]):
        return False
    for entry in git.fields("ls-tree", "-z", "HEAD"):
        about, _, path = entry.partition("\t")
        # Where letter case does not matter, a file of another spelling can take this one's place.
        if path.casefold() != name.casefold():
            continue
        if about.startswith("120000") and os.path.islink(f"{root}/{name}"):
            return True
        for form in ("blob", "--filters"):  # as it is stored, and as a checkout writes it
            if _plain(git.read("cat-file", form, f"HEAD:{path}")) == _plain(content):
                return True
    return False


def _plain(content: bytes) -> bytes:
    return content.replace(b"\r", b"")
