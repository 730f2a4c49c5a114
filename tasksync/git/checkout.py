"""Questions for git and other programs."""

import os
import re
import shlex
import subprocess
from contextlib import suppress

from tasksync.git.command import Git, GitFailed
from tasksync.paths import nearest_root, real, slashed

_SECONDS = 4
_NO_CHECKOUT = ("not a git repository", "must be run in a work tree")


def ask(*command: str, seconds: float = _SECONDS) -> str | None:
    """Another program's output, or None if it fails, hangs or is not installed."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else None


def is_ignored(folder: str, *paths: str) -> bool:
    """Whether git is known to ignore one of the paths."""
    git = Git(folder, ("--no-literal-pathspecs",), seconds=_SECONDS)
    with suppress(GitFailed):
        return git.run("check-ignore", "--", *paths).code == 0
    return False


def _answer(folder: str, *arguments: str) -> str:
    """Git's output, which is empty outside a checkout. Raises if git gives no answer."""
    root = nearest_root(folder)  # with none, only GIT_DIR or a bare repository can answer
    named = {name: os.environ[name] for name in ("GIT_DIR", "GIT_WORK_TREE") if name in os.environ}
    try:
        reply = Git(folder, env=named, seconds=_SECONDS).run(*arguments)
    except GitFailed as error:
        if not root:
            return ""
        raise GitFailed(f"git gave no answer in {folder}: {error} Try `git status`.") from None
    code, _, said = reply
    if code in (0, 1) or not root or any(words in said for words in _NO_CHECKOUT):
        return reply.text.strip()
    if "dubious ownership" in said:
        mend = shlex.join(["git", "config", "--global", "--add", "safe.directory", root])
        raise GitFailed(f"git refuses {folder} for dubious ownership. If you trust it: `{mend}`")
    why = said.partition("\n")[0] or f"exit code {code}"
    raise GitFailed(f"git failed in {folder} ({why}). Try `git status`.")


def find(folder: str) -> tuple[str, str] | None:
    """The root of the checkout that holds `folder`, and the git folder of all its worktrees."""
    lines = _answer(folder, "rev-parse", "--show-toplevel", "--git-common-dir")
    if not lines:
        return None
    root, _, common = lines.rpartition("\n")
    return root, real(os.path.join(folder, common))


def guess(folder: str) -> tuple[str, str]:
    """What `find` would say, from the files alone."""
    root = nearest_root(folder) or slashed(folder)
    with suppress(OSError), open(f"{root}/.git", "rb") as file:  # a linked worktree's is a file
        common, _, _ = (
            os.fsdecode(file.read(4096)).removeprefix("gitdir: ").rpartition("/worktrees/")
        )
        if common:
            return root, real(os.path.join(root, common))
    return root, f"{root}/.git"


def remote_urls(folder: str) -> dict[str, str]:
    """Each remote's fetch URL, with `insteadOf` applied."""
    return dict(re.findall(r"(?m)^(\S+)\t(.+) \(fetch\)", _answer(folder, "remote", "-v")))


def default_remotes(folder: str) -> dict[str, str]:
    """What `gh repo set-default` recorded, by remote."""
    found = _answer(folder, "config", "--get-regexp", r"^remote\..*\.gh-resolved$")
    rows = [line.partition(" ") for line in found.splitlines()]
    return {key.removeprefix("remote.").removesuffix(".gh-resolved"): to for key, _, to in rows}
