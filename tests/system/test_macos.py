"""What differs on macOS, brought about on Linux: its name, no /proc of ours, and its programs."""

import os
import subprocess
import sys

import psutil
import pytest

from tasksync.claude.process import Process, process_of
from tasksync.runner.workspace import keeper
from tasksync.system import identity, programs, surroundings
from tests.support.machines import Machines, wait_for

# psutil is imported first, so that it still knows how to ask this system.
AS_A_MAC = "import sys, runpy, psutil; sys.platform = 'darwin'; del sys.argv[0]\n"
# As under Seatbelt, the keeper may start no program but its command.
ONE_PROGRAM = """
started = []
def refuse(event, _):
    if event == "subprocess.Popen" and (started.append(1) or len(started) > 1):
        raise PermissionError("Operation not permitted")
sys.addaudithook(refuse)
"""
NO_ENVIRONMENTS = """
def refused(self): raise psutil.AccessDenied(self.pid)
psutil.Process.environ = refused
"""
DAEMON = """
import os, time
if not os.fork():
    os.setsid()
    if not os.fork():
        print(os.getpid(), flush=True)
        os.close(1)
        time.sleep(600)
    os._exit(0)
os.wait()
time.sleep(0.2)
"""


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    identity.pid_space.cache_clear()
    yield
    identity.pid_space.cache_clear()


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def keep(*command, limits=""):
    script = f"{AS_A_MAC}{ONE_PROGRAM}{limits}runpy.run_path(sys.argv[0], run_name='__main__')"
    arguments = [sys.executable, "-I", "-c", script, keeper.__file__, "-", *command]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)


def survives(pid):
    """It ends the process, which is this test's own."""
    if identity.start_ticks(pid) is None:
        return False
    psutil.Process(pid).kill()
    return True


def test_a_confined_check_keeps_its_exit_code_and_leaves_nothing():
    with keep("sh", "-c", "sleep 600 >&- & echo $!; exit 7", limits=NO_ENVIRONMENTS) as kept:
        pid = int(kept.stdout.readline())
    assert kept.returncode == 7
    wait_for(lambda: identity.start_ticks(pid) is None)


def test_a_daemon_ends_with_the_check_that_started_it():
    with keep(sys.executable, "-c", DAEMON) as kept:
        pid = int(kept.stdout.readline())
    assert (survives(pid), kept.returncode) == (False, 0)


def test_a_reused_pid_is_told_apart(mac):
    ours = process_of(os.getpid())
    assert not ours.is_gone()
    assert ours._replace(ticks=ours.ticks - 1).is_gone()
    assert ours.began() == pytest.approx(psutil.Process().create_time(), abs=0.02)


def test_a_process_that_has_ended_is_gone(mac):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        known = process_of(child.pid)
    assert known.is_gone()


def test_a_process_that_cannot_be_asked_counts_as_alive(mac, monkeypatch):
    def refused(self):
        raise psutil.AccessDenied(self.pid)

    monkeypatch.setattr(psutil.Process, "status", refused)
    assert not Process(os.getpid(), 1, "darwin").is_gone()


def test_homebrews_programs_are_found_from_the_dock(mac, monkeypatch, tmp_path):
    monkeypatch.setattr(surroundings, "_HOMEBREW", (str(tmp_path),))
    program(tmp_path, "only-in-homebrew", "echo found")
    program(tmp_path, "echo", "exit 1")
    surroundings.settle_program_search()
    assert subprocess.check_output(["only-in-homebrew"]) == b"found\n"
    assert subprocess.check_output(["echo", "the PATH wins"]) == b"the PATH wins\n"


@pytest.mark.parametrize(
    ("system", "name", "flag"),
    [("darwin", "caffeinate", "-i"), ("linux", "systemd-inhibit", "--what=idle")],
)
def test_the_machine_is_kept_awake_for_just_as_long(monkeypatch, tmp_path, system, name, flag):
    said = tmp_path / "said"
    program(tmp_path, name, f'echo $$ "$1" > {said}.new; mv {said}.new {said}; exec cat')
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(sys, "platform", system)
    with programs.awake():
        wait_for(said.exists)
        pid, first = said.read_text().split()
        assert (psutil.pid_exists(int(pid)), first) == (True, flag)
    assert not psutil.pid_exists(int(pid))


def test_work_goes_on_where_nothing_can_keep_the_machine_awake(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="the work's own"), programs.awake():
        raise FileNotFoundError("the work's own")


def test_a_run_keeps_the_machine_awake(tmp_path, github, forker):
    team = Machines(tmp_path, github, forker)
    team.first.open()
    program(team.shared, "systemd-inhibit", 'echo $$ > "$SHARED/awake"; exec cat')
    team.script(1, "pause")
    with team.running():
        wait_for(lambda: team.read("awake"))
        holder = process_of(int(team.read("awake")))
        assert not holder.is_gone()
    wait_for(holder.is_gone)  # also after a kill
