"""A throwaway home and checkout, with the fake GitHub as GitHub."""

import os
import subprocess
import time
from pathlib import Path

from tests.support.github.server import FakeGitHub


def git(folder: Path, *words: str) -> str:
    settings = ("user.name=Bench", "user.email=bench@example.invalid", "gc.auto=0")
    command = ["git", *(word for one in settings for word in ("-c", one)), *words]
    env = {"PATH": os.defpath, "HOME": str(folder)}
    return subprocess.check_output(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True)


def add_files(folder: Path, count: int) -> None:
    """Commit that many small files, a hundred to a folder."""
    for package in range(count // 100):
        (folder / f"p{package}").mkdir()
        for module in range(100):
            (folder / f"p{package}/m{module}.py").write_text(f"x = {module}\n")
    time.sleep(1)  # Git reads every file again that is as new as the index.
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Add files")


def checkout(folder: Path, repository: str) -> Path:
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    git(folder, "remote", "add", "origin", f"https://github.com/{repository}.git")
    return folder


def environment(home: Path, github: FakeGitHub) -> dict[str, str]:
    return {
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CLAUDE_PID": str(os.getpid()),
        "GITHUB_GRAPHQL_URL": github.url,
        "GH_TOKEN": github.token,
    }
