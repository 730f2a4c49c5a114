"""The benchmarks that feed transcripts to the hooks."""

import subprocess
import sys

from tests.support.desk import ROOT


def bench(name, desk):
    command = [sys.executable, "-m", f"bench.{name}", desk.transcript.parent]
    return subprocess.check_output(command, cwd=ROOT, env=desk.env, text=True)


def session(script, command):
    script.row("user", "Mend the login")
    script.call("TaskCreate", {"subject": "Login"}, {"task": {"id": "1"}})
    script.edit()
    script.bash(command)
    script.call("TaskUpdate", {"taskId": "1", "status": "completed"}, {"success": True})
    script.row("assistant", "Mended.")


def test_the_replay_lists_a_block_with_its_turn_and_runs_no_command(desk, script):
    session(script, f"touch {desk.home}/ran")
    listed = bench("replay", desk)
    assert "- User: Mend the login\n" in listed
    assert "- Model: Mended.\n\n> tasksync: Completed, but no check" in listed
    assert listed.endswith("Sessions: 1, blocks: 1, nudges: 0\n")
    assert not (desk.home / "ran").exists()


def test_a_spoiled_check_is_blocked(desk, script):
    session(script, "pytest")
    assert bench("spoiling", desk).count(": 1 blocked, 0 told, 0 silent") == 3
