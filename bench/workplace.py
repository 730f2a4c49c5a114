"""A throwaway home and checkout, with the sandbox as GitHub."""

import os
import subprocess
from pathlib import Path

from tasksync.sandbox.server import Sandbox


def checkout(folder: Path, repository: str) -> Path:
    folder.mkdir(parents=True)
    for words in ("init -q", f"remote add origin https://github.com/{repository}.git"):
        env = {"PATH": os.defpath, "HOME": str(folder)}
        subprocess.run(["git", *words.split()], cwd=folder, env=env, check=True)
    return folder


def environment(home: Path, sandbox: Sandbox) -> dict[str, str]:
    return {
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CLAUDE_PID": str(os.getpid()),
        "GITHUB_GRAPHQL_URL": sandbox.url,
        "GH_TOKEN": sandbox.token,
    }
