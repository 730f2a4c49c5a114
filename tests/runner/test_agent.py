"""One conversation with the real Claude Code, and the shell that runs `setup` and the check."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tasksync.runner.attempt import agent
from tasksync.runner.workspace import process
from tasksync.runner.workspace.process import Launch, Shell
from tests.conftest import ISOLATED
from tests.real_claude.conftest import NEW, binary
from tests.support.claude_rig import MockModel, Rig, Text, ToolUse
from tests.support.machines import is_running, wait_for

# One child stays, and one goes off into a session of its own and loses its parent.
LINGER = "(setsid sleep 300 & echo $! > pids); sleep 300 & echo $! $$ $PPID >> pids; touch up; wait"
SUPERVISOR = """
import json, sys
from tasksync.runner.attempt import agent
around = agent.Surroundings(*json.loads(sys.argv[1]), ())
agent.worker(around, 1, "list", around.cwd, print).say("go", lambda: "", lambda: False)
"""


@pytest.fixture
def scripted():
    with MockModel() as model:
        yield model


@pytest.fixture
def around(tmp_path, scripted):
    if not ISOLATED:
        pytest.skip("needs a loopback-only network namespace: Linux with unshare and ip")
    rig = Rig(binary(NEW), tmp_path, scripted)
    env = rig.env | {"PATH": f"{rig.binary.parent}:/usr/bin:/bin"}
    return agent.Surroundings(str(rig.project), env, ())


def worker(around, on_activity=print):
    return agent.worker(around, 1, "list", around.cwd, on_activity)


def never():
    return ""


def say(conversation, prompt="go", why_stop=never):
    return conversation.say(prompt, why_stop, lambda: False)


def when_up(folder):
    """Asks for a stop once LINGER has started its children."""
    return lambda: "stopped" if Path(folder, "up").exists() else ""


def running(folder):
    pids = Path(folder, "pids").read_text().split()
    assert len(pids) == 4
    return list(filter(is_running, pids))


def test_a_conversation_its_sequel_and_a_stop_that_still_tells_the_cost(around, scripted):
    scripted.script(ToolUse("Bash", {"command": "touch made"}), Text("All done."))
    seen = []
    first = say(conversation := worker(around, seen.append), "--first " + "é" * 70_000)
    assert (first.ended, first.words, seen) == ("completed", "All done.", ["Bash touch made"])
    assert Path(around.cwd, "made").exists()
    of_two_requests = conversation.cost
    scripted.script(ToolUse("Bash", {"command": LINGER}))
    second = say(conversation, "the check failed", when_up(around.cwd))
    assert (second.ended, second.words) == ("stopped", "") and not running(around.cwd)
    assert "--first" in scripted.turns()[-1].text
    assert conversation.cost == pytest.approx(of_two_requests * 1.5) != 0


def test_a_wrong_argument_or_no_claude(around, tmp_path):
    turn = say(worker(around._replace(users_arguments=["--no-such-flag"])))
    assert turn.ended == "crashed" and "--no-such-flag" in turn.words
    turn = say(worker(around._replace(env={"PATH": str(tmp_path)})))
    assert turn.ended == "crashed" and "Cannot run claude" in turn.words


def test_everything_dies_with_the_supervisors_whole_group(around, scripted):
    scripted.script(ToolUse("Bash", {"command": LINGER}))
    command = [sys.executable, "-c", SUPERVISOR, json.dumps(around[:2])]
    with subprocess.Popen(command, start_new_session=True) as supervisor:
        try:
            wait_for(when_up(around.cwd))
            assert len(running(around.cwd)) == 4
        finally:
            os.killpg(supervisor.pid, signal.SIGKILL)
    wait_for(lambda: not running(around.cwd))


def test_a_line_of_10_mb_is_parsed_once_although_it_comes_in_many_pieces(tmp_path, monkeypatch):
    words, parsed, loads = "é" * 5 * 2**20, [], json.loads
    result = json.dumps({"type": "result", "result": words}, ensure_ascii=False)
    (tmp_path / "stream").write_text(f" no event\n{result}")
    (tmp_path / "claude").write_text("#!/bin/sh\ncat stream\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setattr(json, "loads", lambda row: parsed.append(len(row)) or loads(row))
    around = agent.Surroundings(str(tmp_path), {"PATH": f"{tmp_path}:/usr/bin:/bin"}, ())
    turn = say(worker(around))
    assert turn.ended == "completed" and len(turn.words) == len(words) == turn.words.count("é")
    assert parsed == [len(" no event"), len(result.encode())]


@pytest.fixture
def shell(tmp_path):
    shell = Shell(Launch(Shell.COMMAND, os.environ, str(tmp_path)))
    yield lambda line, why_stop=never, **how: shell.run(["bash", "-c", line], why_stop, **how)
    shell.close()


def test_a_command_gives_its_code_and_all_of_its_output_and_leaves_nothing(shell):
    ran = shell("seq 99999; printf 'bad \\377' >&2; exit 3")
    assert ran.code == 3 and ran.output.startswith("1\n2\n")
    assert ran.output.endswith("99999\nbad \ufffd")
    ran = shell("cat; sleep 300 & echo $!")
    assert ran.code == 0 and not is_running(ran.output)
    assert is_running(shell("sleep 300 & echo $!", may_linger=True).output)


def test_a_command_that_ignores_sigint_is_killed(shell, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_GRACE", 0.2)
    assert shell(f"trap '' INT; {LINGER}", when_up(tmp_path)).stopped == "stopped"
    assert not running(tmp_path)
