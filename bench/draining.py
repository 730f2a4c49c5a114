"""How long `tasksync run` takes over a backlog, and what it costs in points."""

import os
import subprocess
import time
from collections.abc import Callable

from bench.rig import BODY, Bench, Row

COLUMNS = ("Result",)
ISSUES, WORKERS, SECONDS = 12, 4, 20

_AGENT = f"""#!/bin/sh
sleep {SECONDS}
echo made > "$CLAUDE_CODE_TASK_LIST_ID"
for task in "$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID"/*.json; do
  sed 's/"status": *"in_progress"/"status": "completed"/' "$task" > "$task.new"
  mv "$task.new" "$task"
done
echo '{{"type": "result", "terminal_reason": "completed"}}'
"""


def drain(b: Bench) -> Row:
    b.move_in(0, 'verify = "true"', name="drained")
    for number in range(ISSUES):
        b.repo.open(f"Issue {number + 1}", BODY, age=3_600)
    b.repo.add_label("in-progress")
    b.repo.remote = bare = b.cwd.parent / "remote.git"
    who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
    for words in (
        ("init", "-q", "--bare", "-b", "main", str(bare)),
        ("remote", "set-url", "origin", str(bare)),
        (*who, "commit", "-q", "--allow-empty", "-m", "First"),
        ("push", "-q", "origin", "HEAD:refs/heads/main"),
    ):
        subprocess.run(["git", *words], cwd=b.cwd, env=b.env, check=True)
    (agent := b.cwd.parent / "claude").write_text(_AGENT)
    agent.chmod(0o755)
    env = b.env | {"GH_REPO": b.repo.name, "PATH": f"{agent.parent}{os.pathsep}{b.env['PATH']}"}

    b.github.delay, began = True, time.monotonic()
    command = [b.python, "-P", "-m", "tasksync", "run", "--workers", str(WORKERS)]
    subprocess.run(command, cwd=b.cwd, env=env, check=True, capture_output=True)
    took, points, opened = time.monotonic() - began, b.github.points / ISSUES, len(b.repo.pulls)
    limit = 1.5 * SECONDS * ISSUES / WORKERS
    found = f"{took:.0f} s, {points:.1f} points an issue, {opened} pull requests"
    met = took <= limit and points <= 15 and opened == ISSUES
    return Row((found,), f"{limit:.0f} s, 15 points an issue", met)


CASES: dict[str, Callable[[Bench], Row]] = {
    f"run: {ISSUES} issues on {WORKERS} workers, with an agent that takes {SECONDS} s": drain
}
