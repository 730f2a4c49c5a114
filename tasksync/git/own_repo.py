"""Repositories of tasksync's own, which borrow objects and share nothing else with the user's."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tasksync.git.command import STAND_IN_AUTHOR, Git, lines

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

Config = list[tuple[str, str]]

# These describe the layout of the user's repository, or would change what a push or a commit does.
_NOT_CARRIED = (
    r"core\.(bare|worktree|repositoryformatversion|sparse.*|sharedrepository)|lfs\.storage"
    r"|(extensions|include|includeif|branch|push|index|i18n|trailer)\..*"
    r"|remote\..*\.(promisor|partialclonefilter|fetch|push|mirror)"
)


def create(git_dir: str, borrows: Sequence[str], config: Config) -> None:
    """What `git init` would make, with no process started and no template's hooks."""
    folder = Path(git_dir)
    for name in ("objects/info", "refs/heads", "info", "hooks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").write_bytes(b"ref: refs/heads/unborn\n")
    (folder / "config").write_bytes(os.fsencode(config_text(config)))
    (folder / "objects/info/alternates").write_bytes(os.fsencode(lines(borrows)))


def config_of(checkout: str) -> Config:
    """All that git's config files say in that checkout, with their includes worked out."""
    fields = Git(checkout).fields("config", "--list", "--show-scope", "-z")
    rows = (row for scope, row in zip(fields[::2], fields[1::2], strict=True) if scope != "command")
    parts = (row.partition("\n") for row in rows)
    return [(key, value if has_value else "true") for key, has_value, value in parts]


def portable(config: Config) -> Config:
    """The settings that mean the same in another repository: identity, logins, filters."""
    return [(key, value) for key, value in config if not re.fullmatch(_NOT_CARRIED, key)]


def config_text(config: Config) -> str:
    rows = []
    for key, value in config:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        header = f"{section} {_quoted(subsection)}" if subsection else section
        rows.append(f"[{header}]\n\t{name} = {_quoted(value)}")
    return lines(rows)


def note(git: Git, message: str, tree: str = EMPTY_TREE, parents: Iterable[str] = ()) -> str:
    """A commit that carries data of tasksync's own in its message."""
    git = git._replace(options=(*git.options, *STAND_IN_AUTHOR))
    options = [word for parent in parents for word in ("-p", parent)]
    return git.text("commit-tree", "--no-gpg-sign", *options, tree, stdin=f"{message}\n")


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'
