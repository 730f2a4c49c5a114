"""A throwaway home and checkout, with the fake GitHub as GitHub."""

import os
import subprocess
from pathlib import Path

from tasksync.fake_github.server import FakeGitHub


def checkout(folder: Path, repository: str) -> Path:
    folder.mkdir(parents=True)
    for words in ("init -q", f"remote add origin https://github.com/{repository}.git"):
        env = {"PATH": os.defpath, "HOME": str(folder)}
        subprocess.run(["git", *words.split()], cwd=folder, env=env, check=True)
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
