"""Questions for git and other programs."""

import os
import subprocess


def ask(*command: str, folder: str | None = None) -> str | None:
    """A program's output, or None if it fails, hangs or is not installed."""
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=4
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout).strip() if done.returncode == 0 else None


def git(folder: str, *arguments: str) -> str | None:
    return ask("git", "--no-optional-locks", *arguments, folder=folder)


def find(folder: str) -> tuple[str, str] | None:
    """The root of the checkout that holds `folder`, and the git folder of all its worktrees."""
    lines = git(folder, "rev-parse", "--show-toplevel", "--git-common-dir")
    if not lines:
        return None
    root, _, common = lines.rpartition("\n")
    return root, os.path.realpath(os.path.join(folder, common))


def remote_urls(folder: str) -> dict[str, str]:
    """Each remote's fetch URL, with `insteadOf` applied."""
    rows = [line.split() for line in (git(folder, "remote", "-v") or "").splitlines()]
    return {row[0]: row[1] for row in rows if row[2:3] == ["(fetch)"]}


def default_remotes(folder: str) -> dict[str, str]:
    """What `gh repo set-default` recorded, by remote."""
    found = git(folder, "config", "--get-regexp", r"^remote\..*\.gh-resolved$") or ""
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
