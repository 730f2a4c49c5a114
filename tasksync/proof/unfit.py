"""What a change adds that must not be pushed: conflict markers, secrets and very large files."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tasksync.git import blobs
from tasksync.git.command import Git
from tasksync.git.diff import SUBMODULE, FileChange, between, in_log
from tasksync.text import outgoing

MAX_BYTES = 10 * 2**20

# A row of equals signs is also an underline, so only the outer markers count.
_MARKER = r"(?m)^(?:<{7}|>{7}) \S.*"
_PLACEHOLDER = r"(?i)example|placeholder|your|dummy|fake|sample|redacted|changeme|xxxx|(.)\1{7}"
# GIT_AUTHOR_NAME and SSH_AUTH_SOCK only sound secret, and their values may well be in a file.
_NAME_OF_A_SECRET = r"(?i)(?:token|key|secret|pass(?:word|wd|phrase)?|auth|credential)s?(?:_|$)"
_NAME_OF_NO_SECRET = r"(?i)public|publishable|^git_config_key|_(?:file|path|dir|url|name|id|type)$"
_ORDINARY_VALUE = r"[/~].*|[a-z]{1,12}|\d{1,12}"  # such as a test database's "postgres"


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
    secrets = _secrets_of_this_machine()
    known: set[str] = set()  # what the changed files held already
    finds: dict[str, list[tuple[_Find, int]]] = {}
    for blob, text in blobs.texts(git, {b: size for b, size in sizes.items() if size <= MAX_BYTES}):
        found = [*_markers(text), *_secrets(text, secrets)]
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


def secret_in_text(text: str) -> bool:
    """Whether a text, such as a commit's message, holds what `unfit` calls a secret."""
    return any(_secrets(text, _secrets_of_this_machine()))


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


def _secrets(text: str, secrets: dict[str, str]) -> Iterator[_Find]:
    for value, what in secrets.items():
        if (offset := text.find(value)) >= 0:
            yield _Find("secret", value, what, offset)
    for found in re.finditer(outgoing.TOKEN_SHAPES, text):
        # Words with dashes, such as the style sheet's class sk-folding-cube-grid, are no token.
        if not re.search(_PLACEHOLDER, found[0]) and not re.fullmatch(r"[a-z_-]+\d?", found[0]):
            yield _Find("secret", found[0], "what looks like an access token", found.start())
    for found in re.finditer(outgoing.PRIVATE_KEY, text):
        key = re.sub(r"\\[rn]|[^A-Za-z0-9]", "", found["key"])
        if len(set(key)) > 20:  # a header alone, or one with filler below it, is no key
            yield _Find("secret", key, "a private key", found.start())


def _secrets_of_this_machine() -> dict[str, str]:
    """Each value, and how to speak of it."""
    secrets = {
        value.strip(): f"the value of the variable {name}"
        for name, value in outgoing.secrets_in_environment().items()
        if re.search(_NAME_OF_A_SECRET, name) and not re.search(_NAME_OF_NO_SECRET, name)
        if not re.fullmatch(_ORDINARY_VALUE, value) and not re.search(_PLACEHOLDER, value)
    }
    secrets |= dict.fromkeys(outgoing.tokens_in_environment(), "this machine's GitHub token")
    return {
        value: what for value, what in secrets.items() if len(value) >= outgoing.SHORTEST_SECRET
    }
