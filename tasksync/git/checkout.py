"""Questions for git and other programs."""

import os
import shlex
import subprocess
from contextlib import suppress

from tasksync.git.command import GitFailed

_SECONDS = 4
_NO_CHECKOUT = ("not a git repository", "must be run in a work tree")


def ask(*command: str, folder: str | None = None) -> str | None:
    """A program's output, or None if it fails, hangs or is not installed."""
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None


def git(folder: str, *arguments: str) -> str | None:
    return ask("git", "--no-optional-locks", *arguments, folder=folder)


def _answer(folder: str, *arguments: str) -> str:
    """Git's output, which is empty outside a checkout. Raises if git gives no answer."""
    if not (root := nearest_root(folder)):
        return git(folder, *arguments) or ""  # only GIT_DIR could make this a checkout
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailed(f"git gave no answer in {folder}: {error}. Try `git status`.") from None
    said = os.fsdecode(done.stderr).strip()
    if done.returncode in (0, 1) or any(words in said for words in _NO_CHECKOUT):
        return os.fsdecode(done.stdout).strip()
    if "dubious ownership" in said:
        mend = shlex.join(["git", "config", "--global", "--add", "safe.directory", root])
        raise GitFailed(f"git refuses {folder} for dubious ownership. If you trust it: `{mend}`")
    why = said.partition("\n")[0] or f"exit code {done.returncode}"
    raise GitFailed(f"git failed in {folder} ({why}). Try `git status`.")


def nearest_root(folder: str) -> str:
    """The closest folder at or above this one that has a `.git`, or ""."""
    while not os.path.exists(f"{folder}/.git"):
        if folder == (folder := os.path.dirname(folder)):
            return ""
    return folder


def find(folder: str) -> tuple[str, str] | None:
    """The root of the checkout that holds `folder`, and the git folder of all its worktrees."""
    lines = _answer(folder, "rev-parse", "--show-toplevel", "--git-common-dir")
    if not lines:
        return None
    root, _, common = lines.rpartition("\n")
    return root, os.path.realpath(os.path.join(folder, common))


def guess(folder: str) -> tuple[str, str]:
    """What `find` would say, from the files alone."""
    root = nearest_root(folder) or folder
    with suppress(OSError), open(f"{root}/.git", "rb") as file:  # a linked worktree's is a file
        common, _, _ = (
            os.fsdecode(file.read(4096)).removeprefix("gitdir: ").rpartition("/worktrees/")
        )
        if common:
            return root, os.path.realpath(os.path.join(root, common))
    return root, f"{root}/.git"


def remote_urls(folder: str) -> dict[str, str]:
    """Each remote's fetch URL, with `insteadOf` applied."""
    rows = [line.split() for line in _answer(folder, "remote", "-v").splitlines()]
    return {row[0]: row[1] for row in rows if row[2:3] == ["(fetch)"]}


def default_remotes(folder: str) -> dict[str, str]:
    """What `gh repo set-default` recorded, by remote."""
    found = _answer(folder, "config", "--get-regexp", r"^remote\..*\.gh-resolved$")
    rows = [line.partition(" ") for line in found.splitlines()]
    return {key.removeprefix("remote.").removesuffix(".gh-resolved"): to for key, _, to in rows}


def why_not_landed(folder: str, remote: str, branch: str) -> str:
    """What keeps the work in `folder` off the remote's branch, or "" if nothing does."""
    if git(folder, "status", "--porcelain", "--untracked-files=no") != "":
        return "tracked files are modified"
    tip = f"refs/remotes/{remote}/{branch}"
    if git(folder, "merge-base", "--is-ancestor", "HEAD", tip) is None:
        return f"HEAD is not on {remote}/{branch} as last fetched"
    return ""
