"""What differs between trees, or what commits changed. This is the one parser of git's diffs."""

from collections.abc import Iterable

from tasksync.git.command import Git, lines
from tasksync.git.model import FileChange as FileChange

SUBMODULE = "160000"  # as a mode

_RAW = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")


def between(git: Git, old: str, new: str) -> list[FileChange]:
    """What differs between two trees or commits."""
    return [] if old == new else _parse(git.fields("diff-tree", *_RAW, old, new, "--"))


def in_log(git: Git, revisions: Iterable[str], *options: str) -> list[FileChange]:
    """What each commit changed that `git log` lists for these revisions and options."""
    if not (asked := lines(revisions)):
        return []
    arguments = ("log", "--format=%H", "--root", *options, *_RAW, "--stdin")
    return _parse(git.fields(*arguments, stdin=asked))


def _parse(output: list[str]) -> list[FileChange]:
    changes, commit, fields = [], "", iter(output)
    for field in fields:
        if not field.lstrip().startswith(":"):
            commit = field.strip()
            continue
        # A merge's combined row has a mode and a blob for each parent. The first parent counts.
        parts = [part if part.strip("0") else "" for part in field.lstrip("\n:").split()[:-1]]
        (old_mode, *_, new_mode), (old, *_, new) = (
            parts[: len(parts) // 2],
            parts[len(parts) // 2 :],
        )
        changes.append(FileChange(next(fields), old, new, old_mode, new_mode, commit))
    return changes
