"""What GitHub does in the git repository behind a pull request. Here that is a bare one on disk."""

import os
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Sandbox",
    "GIT_AUTHOR_EMAIL": "sandbox@example.invalid",
    "GIT_COMMITTER_NAME": "Sandbox",
    "GIT_COMMITTER_EMAIL": "sandbox@example.invalid",
    "IS_GITHUB": "1",
}
_RULES = """#!/bin/sh
[ -n "$IS_GITHUB" ] && exit 0
if [ -f "rules/queued/$1" ]; then
  echo "error: GH006: Protected branch update failed for $1."
  echo "- A pull request for this branch has been added to a merge queue. Branches that"
  echo "are queued for merging cannot be updated."
  exit 1
fi
[ -f rules/workflows ] || exit 0
file=$(git log --format= --name-only "$3" --not --all -- .github/workflows 2>/dev/null | head -1)
[ -z "$file" ] && exit 0
echo "refusing to allow an OAuth App to create or update workflow \\`$file\\` without scope"
exit 1
"""


class Commit(NamedTuple):
    oid: str
    at: float


def tip(bare: str | Path, branch: str) -> Commit | None:
    ref = f"refs/heads/{branch}"
    with suppress(OSError):  # a listing asks for many tips, and a file is quicker than git
        return _commit(str(bare), Path(bare, ref).read_text(encoding="ascii").strip())
    listed = _git(bare, "for-each-ref", "--format=%(refname) %(objectname)", ref)
    rows = (line.split(" ") for line in listed.split("\n") if line)
    return next((_commit(str(bare), oid) for name, oid in rows if name == ref), None)


@lru_cache(maxsize=1024)
def _commit(bare: str, oid: str) -> Commit:
    return Commit(oid, float(_git(bare, "log", "-1", "--format=%ct", oid)))


@lru_cache(maxsize=1024)
def conflicts(bare: str | Path, ours: Commit, theirs: Commit) -> bool:
    try:
        _git(bare, "merge-tree", "--write-tree", ours.oid, theirs.oid)
    except RuntimeError:
        return True
    return False


def set_rule(bare: str | Path, name: str, is_on: bool) -> None:
    """Turn on or off one of the rules by which a push is refused."""
    hook, flag = Path(bare, "hooks/update"), Path(bare, "rules", name)
    for path in (hook, flag):
        path.parent.mkdir(parents=True, exist_ok=True)
    hook.write_text(_RULES, newline="\n")
    hook.chmod(0o755)
    flag.touch()
    if not is_on:
        flag.unlink()


def is_ahead(bare: str | Path, head: str, base: str) -> bool:
    return bool(_git(bare, "rev-list", "-1", f"refs/heads/{base}..refs/heads/{head}"))


def add_empty_commit(bare: str | Path, branch: str) -> None:
    ref = f"refs/heads/{branch}"
    _git(bare, "update-ref", ref, _git(bare, "commit-tree", f"{ref}^{{tree}}", "-p", ref, "-mMore"))


def delete(bare: str | Path, branch: str) -> None:
    _git(bare, "update-ref", "-d", f"refs/heads/{branch}")


def keep_head(bare: str | Path, number: int, head: Commit) -> None:
    """A pull request's last head can be fetched, whatever becomes of its branch."""
    _git(bare, "update-ref", f"refs/pull/{number}/head", head.oid)


def merge(bare: str | Path, head: str, base: str, how: str, message: str) -> None:
    """A conflict raises, and leaves the repository as it was."""
    theirs, ours = f"origin/{head}", f"origin/{base}"
    steps: dict[str, list[tuple[str, ...]]] = {
        "merge": [("merge", "--no-ff", "-m", message, theirs)],
        "squash": [("merge", "--squash", theirs), ("commit", "--allow-empty", "-m", message)],
        # GitHub's rebase makes new commits even where it could fast-forward.
        "rebase": [("checkout", "--detach", theirs), ("rebase", "--force-rebase", ours)],
    }
    _change(bare, base, steps[how])


def rebase(bare: str | Path, branch: str, since: Commit, onto: str) -> None:
    """Move the branch's commits after `since`. A conflict raises, and changes nothing."""
    _change(bare, branch, [("rebase", "--onto", f"origin/{onto}", since.oid)])


def _change(bare: str | Path, branch: str, steps: list[tuple[str, ...]]) -> None:
    with TemporaryDirectory() as clone:
        _git(clone, "clone", "--shared", f"--branch={branch}", os.path.abspath(bare), ".")
        for step in steps:
            _git(clone, *step)
        _git(clone, "push", "--force-with-lease", "origin", f"HEAD:refs/heads/{branch}")


def _git(folder: str | Path, *arguments: str) -> str:
    ran = subprocess.run(
        ["git", "-C", str(folder), *arguments],
        env={"PATH": os.environ.get("PATH", os.defpath), **_SETTINGS},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if ran.returncode:
        raise RuntimeError(f"git {' '.join(arguments)} failed: {ran.stdout}{ran.stderr}")
    return ran.stdout.strip()
