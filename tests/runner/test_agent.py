import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path
from threading import Event

import pytest

from tasksync.runner import agent
from tasksync.runner.agent import run_agent, run_shell
from tests.conftest import ISOLATED
from tests.real_claude.conftest import NEW, binary
from tests.support.claude_rig import MockModel, Rig, Text, ToolUse

# One child stays, and one goes off into a session of its own and loses its parent.
LINGER = "(setsid sleep 300 & echo $! > pids); sleep 300 & echo $! $$ $PPID >> pids; touch up; wait"


@pytest.fixture
def scripted():
    with MockModel() as model:
        yield model


@pytest.fixture
def where(tmp_path, scripted):
    if not ISOLATED:
        pytest.skip("needs a loopback-only network namespace: Linux with unshare and ip")
    rig = Rig(binary(NEW), tmp_path, scripted)
    env = rig.env | {"PATH": f"{rig.binary.parent}:/usr/bin:/bin"}
    return {"cwd": str(rig.project), "env": env, "session_id": str(uuid.uuid4())}


class WhenUp:
    """A stop event that is set once LINGER has started its children."""

    def __init__(self, folder):
        self.is_set = (Path(folder) / "up").exists


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(folder):
    pids = (Path(folder) / "pids").read_text().split()
    assert len(pids) == 4
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True)
    return [state for state in states.stdout.split() if not state.startswith(b"Z")]


def test_a_conversation_and_its_sequel(where, scripted):
    scripted.script(ToolUse("Bash", {"command": "touch made"}), Text("All done."), Text("Fixed."))
    tools = []
    first = run_agent("--first " + "é" * 70_000, progress=tools.append, **where)
    assert (first.ended, first.last_words, tools) == ("completed", "All done.", ["Bash"])
    assert Path(where["cwd"], "made").exists()
    second = run_agent("the check failed", resume=True, **where)
    assert second.last_words == "Fixed." and "--first" in scripted.turns()[-1].text
    assert second.cost == pytest.approx(first.cost * 1.5)  # the conversation's total so far


def test_an_unreachable_model(where):
    with MockModel() as gone:
        where["env"] |= {"ANTHROPIC_BASE_URL": gone.url, "CLAUDE_CODE_MAX_RETRIES": "1"}
    result = run_agent("hello", timeout=60, **where)
    assert (result.ended, result.api_failing) == ("api_error", True)


def test_a_wrong_argument_or_no_claude(where, tmp_path):
    result = run_agent("hello", args=["--no-such-flag"], **where)
    assert result.ended == "crashed" and "--no-such-flag" in result.last_words
    result = run_agent("hello", **where | {"env": {"PATH": str(tmp_path)}})
    assert result.ended == "crashed" and "Cannot run claude" in result.last_words


def test_a_stopped_agent_still_tells_its_cost(where, scripted):
    scripted.script(ToolUse("Bash", {"command": LINGER}))
    result = run_agent("go", stop=WhenUp(where["cwd"]), **where)
    assert result.ended == "stopped" and result.cost > 0 and result.last_words == ""
    assert not running(where["cwd"])


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_everything_dies_with_the_supervisor(where, scripted, kill):
    scripted.script(ToolUse("Bash", {"command": LINGER}))
    code = (
        "import json, sys, tasksync.runner.agent as a; a.run_agent('go', **json.loads(sys.argv[1]))"
    )
    command = [sys.executable, "-c", code, json.dumps(where)]
    with subprocess.Popen(command, start_new_session=True) as supervisor:
        try:
            wait_for(WhenUp(where["cwd"]).is_set)
            assert len(running(where["cwd"])) == 4
        finally:
            kill(supervisor.pid, signal.SIGKILL)
    wait_for(lambda: not running(where["cwd"]))


def test_a_command_gives_its_code_and_the_end_of_its_output(tmp_path):
    where = {"cwd": str(tmp_path), "env": os.environ, "stop": Event()}
    result = run_shell("seq 99999; printf 'bad \\377' >&2; exit 3", **where)
    assert result[:2] == ("exited", 3) and not result.passed
    assert result.tail.endswith("99999\nbad \ufffd") and len(result.tail) <= 8000
    assert run_shell("cat; sleep 300 &", **where).passed


def test_a_command_that_ignores_sigint_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(agent, "_GRACE", 0.2)
    where = {"cwd": str(tmp_path), "env": os.environ}
    assert run_shell(f"trap '' INT; {LINGER}", stop=WhenUp(tmp_path), **where).ended == "stopped"
    assert not running(tmp_path)
    assert run_shell("sleep 300", timeout=0.1, **where).ended == "timeout"
