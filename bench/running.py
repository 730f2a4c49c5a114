"""A project with a real remote and a stand-in agent, for the cases about `tasksync run`."""

import os
import subprocess

from bench.rig import BODY, Bench
from bench.workplace import git

_AGENT = """#!/bin/sh
sleep {seconds}
echo made > "$CLAUDE_CODE_TASK_LIST_ID"
for task in "$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID"/*.json; do
  sed 's/"status": *"in_progress"/"status": "completed"/' "$task" > "$task.new"
  mv "$task.new" "$task"
done
echo '{{"type": "result", "terminal_reason": "completed"}}'
"""

# Writes go out a second apart, which only a case that is timed by the clock should wait for.
_WITHOUT_GAPS = """
import tasksync.__main__ as start, tasksync.github.client as client
client.WRITE_GAP = 0
start.main()
"""


def prepare(b: Bench, name: str, issues: int, seconds: int = 0, settings: str = "") -> None:
    """The agent takes that many seconds, and adds one file."""
    b.move_in(0, f'verify = "true"\n{settings}', name=name)
    for number in range(issues):
        b.repo.open(f"Issue {number + 1}", BODY, age=3_600)
    b.repo.add_label("tasklist")
    b.repo.add_label("in-progress")
    b.repo.remote = bare = b.cwd.parent / "remote.git"
    git(b.cwd, "init", "-q", "--bare", "-b", "main", str(bare))
    git(b.cwd, "remote", "set-url", "origin", str(bare))
    git(b.cwd, "commit", "-q", "--allow-empty", "-m", "First")
    git(b.cwd, "push", "-q", "origin", "HEAD:refs/heads/main")
    (agent := b.cwd.parent / "claude").write_text(_AGENT.format(seconds=seconds))
    agent.chmod(0o755)
    (temporary := b.cwd.parent / "tmp").mkdir()
    path = f"{agent.parent}{os.pathsep}{b.env['PATH']}"
    b.env = b.env | {"GH_REPO": b.repo.name, "PATH": path, "TMPDIR": str(temporary)}
    b.env["TASKSYNC_RUN_SANDBOX"] = "false"  # bench/confining.py measures the sandbox by itself.


def start(
    b: Bench, *flags: str, gaps: bool = False, progress: int = subprocess.DEVNULL
) -> "subprocess.Popen[str]":
    program = ("-m", "tasksync") if gaps else ("-c", _WITHOUT_GAPS)
    command = [b.python, "-P", *program, "run", *flags]
    return subprocess.Popen(
        command, cwd=b.cwd, env=b.env, stdout=subprocess.DEVNULL, stderr=progress, text=True
    )


def finish(b: Bench, *flags: str, gaps: bool = False) -> None:
    with start(b, *flags, gaps=gaps, progress=subprocess.PIPE) as process:
        if (said := process.communicate()[1]) and process.returncode:
            raise RuntimeError(said)
