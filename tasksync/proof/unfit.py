"""What a change adds that must not be pushed: conflict markers, secrets and very large files."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tasksync.git import blobs
from tasksync.git.command import Git
from tasksync.git.diff import SUBMODULE, FileChange, between, in_log
from tasksync.text import screen

MAX_BYTES = 10 * 2**20

# A row of equals signs is also an underline, so only the outer markers count.
_MARKER = r"(?m)^(?:<{7}|>{7}) \S.*"


class Unfit(NamedTuple):
    path: str
    kind: Literal["conflict", "secret", "size"]
    because: str  # for the agent, and never with the secret itself


class _Find(NamedTuple):
    kind: Literal["conflict", "secret"]
    text: str
    what: str
    offset: int


def unfit(git: Git, old: str, new: str) -> list[Unfit]:
    """Between two commits, at most one of each kind for a file.

    A push sends every commit, so a secret or a large file counts even if a later one removes it.
    """
    final = between(git, old, new)
    changes = final + in_log(git, [new, f"^{old}"])
    before = {change.old for change in final if change.old_mode != SUBMODULE}
    added = [c for c in changes if c.new and c.new not in before and c.new_mode != SUBMODULE]
    sizes = blobs.sizes(git, before | {change.new for change in added})
    known: set[str] = set()  # what the changed files held already
    finds: dict[str, list[tuple[_Find, int]]] = {}
    for blob, text in blobs.texts(git, {b: size for b, size in sizes.items() if size <= MAX_BYTES}):
        found = [*_markers(text), *_secrets(text)]
        if blob in before:
            known.update(find.text for find in found)
        else:
            finds[blob] = list(_with_line_numbers(found, text))
    problems: dict[tuple[str, str], Unfit] = {}
    for change in added:
        new_finds = [(find, n) for find, n in finds.get(change.new, []) if find.text not in known]
        for problem in _problems(change, sizes[change.new], new_finds):
            problems.setdefault((problem.path, problem.kind), problem)
    return list(problems.values())


def _problems(change: FileChange, size: int, finds: list[tuple[_Find, int]]) -> Iterator[Unfit]:
    path = change.path
    place = f"{path} in commit {change.commit[:10]}" if change.commit else path
    remedy = "Take it out of every commit that has it, since a push sends them all."
    if size > MAX_BYTES:
        yield Unfit(path, "size", f"{place} has {size:,} bytes, which is over 10 MB. {remedy}")
    for find, line in finds:
        seen = f"Line {line} of {place} has {find.what}."
        if find.kind == "secret":
            yield Unfit(path, "secret", f"{seen} {remedy}")
        elif not change.commit:
            yield Unfit(path, "conflict", f"{seen} Resolve the conflict, or indent an example.")


def _with_line_numbers(finds: list[_Find], text: str) -> Iterator[tuple[_Find, int]]:
    line, offset = 1, 0
    for find in sorted(finds, key=lambda find: find.offset):
        line, offset = line + text.count("\n", offset, find.offset), find.offset
        yield find, line


def _markers(text: str) -> Iterator[_Find]:
    if "\0" not in text:
        for found in re.finditer(_MARKER, text):
            yield _Find("conflict", found[0], "a conflict marker", found.start())


def _secrets(text: str) -> Iterator[_Find]:
    return (_Find("secret", *secret) for secret in screen.secrets_in(text))
