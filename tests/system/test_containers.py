"""Sessions that share the state and not their pids, and places that tasksync cannot work from."""

import json
import subprocess
import sys

import pytest

from tasksync.claude.process import Process
from tasksync.github import hosts
from tests.conftest import ISOLATED
from tests.support import faults
from tests.support.agents import denial, starting, take
from tests.support.desk import COMMAND, ROOT, Said


def in_container(desk, *events):
    """Run hooks under pids of their own, where the first process stands for Claude Code."""
    if not ISOLATED:
        pytest.skip("needs namespaces: run `make test` on Linux with unshare and ip")
    script = 'for event; do echo "$event" | CLAUDE_PID=1 "$0" hook; done'
    command = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, COMMAND, *events]
    out = subprocess.check_output(command, env=desk.env, cwd=desk.cwd, text=True)
    return [Said.of(line) for line in out.splitlines()]


def beginning(desk):
    return desk.event("SessionStart", source="startup"), desk.event("PreToolUse", **starting(1))


def test_a_container_leaves_the_hosts_issue_alone(desk, agent):
    desk.open()
    take(agent("host"), 1, background=False)
    inside = desk.other("inside")
    assert "another session" in in_container(inside, *beginning(inside))[-1].refusal


def test_the_host_leaves_a_containers_issue_alone_until_it_is_told(desk, agent):
    desk.open()
    inside = desk.other("inside")
    assert not in_container(inside, *beginning(inside))[-1].refusal
    host = agent("host")
    assert "tasksync start 1" in denial(host, 1)
    host.cli("start", 1)
    assert denial(host, 1) == ""


def test_the_same_pid_after_a_restart_is_a_new_process():
    before = Process(7, 100, "linux a")
    assert Process(7, 200, "linux b").replaces(before)
    assert not any(same.replaces(before) for same in (before, Process(7), Process()))


@pytest.mark.parametrize(
    ("origin", "remedy"),
    [
        ({"url": "file:///src/tasksync", "dir_info": {}}, '"file:///src/tasksync"'),
        ({"url": "https://example.com/t.git", "vcs_info": {}}, '"git+https://example.com/t.git"'),
    ],
)
def test_install_refuses_a_python_in_a_cache(desk, tmp_path, origin, remedy):
    (record := tmp_path / "cache/archive/one/tasksync-1.dist-info").mkdir(parents=True)
    (record / "direct_url.json").write_text(json.dumps(origin))
    script = (
        "import sys, tasksync.cli.setup, tasksync.__main__ as start\n"
        "sys.prefix = sys.argv.pop(); sys.path.insert(0, sys.prefix); start.main()"
    )

    def install():
        command = [sys.executable, "-c", script, "install", record.parent]
        return subprocess.run(command, env=desk.env, cwd=desk.cwd, capture_output=True, text=True)

    (tag := tmp_path / "cache/CACHEDIR.TAG").touch()
    assert f"`uv tool install {remedy}`" in install().stderr
    assert list(desk.config.iterdir()) == []
    tag.rename(record.parent / tag.name)  # uv tags each of its environments, also a lasting one
    assert install().returncode == 0


def test_the_plugin_finds_the_command_from_the_dock(desk):
    desk.open()
    (link := desk.home / ".local/bin/tasksync").parent.mkdir(parents=True)
    link.symlink_to(COMMAND)
    env, event = desk.env | {"PATH": "/usr/bin:/bin"}, desk.event("SessionStart")
    assert b"Issue 1" in subprocess.check_output([ROOT / "hooks/run"], input=event, env=env)


def test_gh_may_wait_for_the_keychain(tmp_path, monkeypatch):
    (gh := tmp_path / "gh").write_text("#!/bin/sh\nsleep 4.5; echo made-up\n")
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    assert hosts.token("slow.ghe.com") == ("made-up", "gh auth token")


def test_the_web_is_told_of_in_one_sentence(desk):
    faults.inject(desk.github, faults.status(403))
    ran = desk.cli("list", code=3, CLAUDE_CODE_REMOTE="true")
    assert "on the web closes GitHub's GraphQL" in ran.err and "token" not in ran.err
