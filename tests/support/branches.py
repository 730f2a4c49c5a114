"""Many remote branches at once, for the tests and the benchmark."""

import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path


def add_remote_branches(checkout: Path, count: int, env: Mapping[str, str]) -> None:
    """As after a fetch: that many branches of a colleague's, each with a change to app.py."""
    stream = "".join(
        f"commit refs/remotes/origin/theirs-{uuid.uuid4().hex}\n"
        "committer Colleague <colleague@example.invalid> 1700000000 +0000\ndata 0\n"
        f"from refs/remotes/origin/main^0\nM 100644 inline app.py\ndata <<.\n{number}\n.\n"
        for number in range(count)
    )
    command = ["git", "fast-import", "--quiet"]
    subprocess.run(command, input=stream.encode(), cwd=checkout, env=env, check=True)
