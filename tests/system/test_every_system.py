"""These run on Linux, macOS and Windows alike, so they count on no shell."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tasksync import files
from tasksync.claude.process import process_of
from tests.conftest import WINDOWS_CLAUDE
from tests.support import agents, no_shell, system
from tests.support.desk import ROOT, Said

_POWERSHELL = ("-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command")
_FLAGS = (
    dict.fromkeys(("pwsh", "powershell"), _POWERSHELL)
    if sys.platform == "win32"
    else {"sh": ["-c"], "bash": ["-c"], "pwsh": _POWERSHELL}
)
# Those that this machine has. Wine has none: its powershell.exe does nothing.
SHELLS = {
    name: [found, *flags]
    for name, flags in _FLAGS.items()
    if (found := shutil.which(name)) and not WINDOWS_CLAUDE
}

# The demo pushes to a folder, for which git starts a shell. Git for Windows has one, and Wine none.
COMMANDS = ["--help", "status", "list", "check", "doctor", *([] if WINDOWS_CLAUDE else ["demo"])]

WRITER = """
import sys
from tasksync import files
folder, name = sys.argv[1:]
sys.stdin.read()
for turn in range(25):
    files.append(f"{folder}/log", f"{name}-{turn}")
    files.save(f"{folder}/latest.json", name)
    assert files.load(f"{folder}/latest.json", str)
    with files.locked(f"{folder}/lock", 60):
        files.save(f"{folder}/count.json", (files.load(f"{folder}/count.json", int) or 0) + 1)
"""
HOLDER = """
import sys
from tasksync import files
with files.locked(sys.argv[1], 1):
    print("held", flush=True)
    sys.stdin.read()
"""


def python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def opened(desk, count=1, **fields):
    """The issues are fetched already, since on a slow machine a hook would give up on that."""
    issues = desk.open(count, **fields)
    desk.cli("pull")
    return issues


def at_once(step, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(step, items))


def test_eight_writers_lose_nothing(tmp_path):
    files.make_dir(folder := str(tmp_path / "shared"))
    writers = [python(WRITER, folder, name) for name in "abcdefgh"]
    at_once(subprocess.Popen.communicate, writers)
    assert [writer.returncode for writer in writers] == [0] * 8
    assert len(set(files.load_lines(f"{folder}/log", str))) == 200
    assert files.load(f"{folder}/count.json", int) == 200


def test_a_lock_is_its_holders_until_that_ends(tmp_path):
    lock = str(tmp_path / "lock")
    with python(HOLDER, lock) as holder, files.open_lock(lock) as take:
        holder.stdout.readline()
        process = process_of(holder.pid)
        assert (take(), process.is_gone()) == (False, False)
        holder.communicate()
        assert (take(), take(), process.is_gone()) == (True, True, True)


def test_a_reused_pid_is_another_process():
    ours = process_of(os.getpid())
    assert (ours.is_gone(), ours._replace(ticks=ours.ticks - 1).is_gone()) == (False, True)


def test_eight_hooks_write_at_once(desk):
    issues = opened(desk, 8)
    desk.start()
    numbers = [issue.number for issue in issues]
    at_once(lambda number: desk.update(number, "in_progress", background=False), numbers)
    desk.cli("sync")
    assert [issue.labels for issue in issues] == [["tasklist", "in-progress"]] * 8
    assert set(desk.statuses().values()) == {"in_progress"}


def test_one_of_two_sessions_gets_an_issue(desk):
    opened(desk)
    with python("input()") as rival:
        sessions = [desk, desk.other("rival", CLAUDE_PID=str(rival.pid))]
        for session in sessions:
            session.start()
        denials = at_once(lambda session: agents.denial(session, 1), sessions)
        rival.communicate(b"\n")
    assert sorted(map(bool, denials)) == [False, True]


def test_a_check_through_powershell_is_in_the_receipt(desk):
    no_shell.with_remote(desk)
    desk.settings('discipline = "enforce"')
    (issue,) = opened(desk)
    desk.start()
    desk.update(1, "in_progress")
    no_shell.commit(desk, "version = 1")
    line = f'Set-Location "{desk.project}"; & .\\.venv\\Scripts\\python.exe -m pytest'
    call = {"tool_name": "PowerShell", "tool_input": {"command": line}, "tool_use_id": "one"}
    desk.hook("PostToolUse", tool_response={"stdout": ""}, **call)
    desk.update(1, "completed", background=False)
    desk.cli("sync")
    assert issue.state == "OPEN"
    desk.git("push", "-q")
    desk.cli("sync")
    assert issue.state == "CLOSED"
    assert "`pytest`" in issue.comments[0]


def test_verify_tells_a_pass_from_a_failure(desk):
    no_shell.with_remote(desk)
    passing = desk.cli("verify", "--json", "--", "git", "cat-file", "-e", "HEAD:app.py").json
    assert passing["passed"] and passing["tree"]
    desk.cli("verify", "--", "git", "cat-file", "-e", "HEAD:absent.py", code=1)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_starts(desk, command):
    desk.open()
    ran = desk.run(command)
    assert (ran.code, ran.err) == (int(command == "doctor"), "")  # No hooks are installed.


def test_the_installed_hook_needs_no_shell(desk):
    opened(desk, body="Größe: 10 €")
    desk.cli("install")
    (hook,) = json.loads((desk.config / "settings.json").read_bytes())["hooks"]["SessionStart"][0][
        "hooks"
    ]
    event = desk.event("SessionStart")
    said = subprocess.check_output([hook["command"], *hook["args"]], input=event, env=desk.env)
    assert b"Issue 1" in said
    assert "Größe: 10 €" in desk.task(1)["description"]
    desk.cli("uninstall", "--purge")
    assert not desk.state.exists()


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("wired_by", ["project", "plugin"])
def test_a_shared_hook_works_in_each_shell(desk, shell, wired_by):
    opened(desk)
    desk.cli("install", "--scope", "project")
    file = (
        ROOT / "hooks/hooks.json"
        if wired_by == "plugin"
        else desk.project / ".claude/settings.json"
    )
    line = json.loads(file.read_bytes())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    line = line.replace("${CLAUDE_PLUGIN_ROOT}", ROOT.as_posix())

    def said(**env):
        command, event = [*SHELLS[shell], line], desk.event("SessionStart")
        env = desk.env | {"POWERSHELL_TELEMETRY_OPTOUT": "1"} | env
        done = subprocess.run(command, input=event, env=env, cwd=desk.cwd, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return Said.of(done.stdout)

    without = system.environment(desk.home)
    assert ("uv tool install" in said(**without).user) == (wired_by == "plugin")
    assert said(**without) == Said()
    assert "Issue 1" in said().model
