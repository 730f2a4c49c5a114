"""Speed, guarded without a clock: what a hook imports, opens, starts and asks."""

import ast
import fcntl
import subprocess
import sys

import pytest

from tests.support.desk import contents

STACK = {"gql", "aiohttp", "anyio", "pydantic", "typer", "rich", "yaml", "markdown_it"}
COSTLY = {"dataclasses", "pathlib", "subprocess", "inspect", "tree_sitter"}

# Says on stderr what the real entry point does, just before it leaves.
SPY = """
import os, sys
before, opened, leave = set(sys.modules), [], os._exit
sys.addaudithook(lambda name, args: name == "open" and opened.append(str(args[0])))
def report(code):
    files = [path for path in opened if not path.endswith(".py") and "pycache" not in path]
    files = [path for path in files if not os.path.isdir(path)]
    print(repr([sorted(set(sys.modules) - before), files]), file=sys.stderr)
    leave(code)
os._exit, sys.argv[0] = report, "tasksync"
from tasksync.__main__ import main
main()
"""


def spy(desk, name, *flags, says="", **fields):
    desk.requests()
    command, event = [sys.executable, "-P", "-c", SPY, "hook", *flags], desk.event(name, **fields)
    done = subprocess.run(command, input=event, env=desk.env, cwd=desk.cwd, capture_output=True)
    assert says in done.stdout.decode() if says else not done.stdout
    assert desk.requests() == []
    modules, files = ast.literal_eval(done.stderr.decode())
    return {module.partition(".")[0] for module in modules}, modules, files


def assert_stopped_at_the_gate(desk, *arguments, **fields):
    packages, modules, files = spy(desk, *arguments, **fields)
    assert not packages & {*STACK, *COSTLY, "typing", "json", "re"}
    ours = {
        module.removeprefix("tasksync.") for module in modules if module.startswith("tasksync.")
    }
    assert ours == {
        "__main__",
        "events",
        "events.entry",
        "events.gate",
        "paths",
        "quick_json",
        "version",
        "claude",
        "claude.places",
    }
    assert len(files) <= 5


@pytest.fixture
def settled(desk):
    desk.open(50)
    (desk.project / ".tasksync.toml").write_text("ttl = 600")
    desk.start()
    return desk


def test_quiet_events_stop_at_the_gate(settled):
    settled.stop()
    before = contents(settled.config)
    assert_stopped_at_the_gate(settled, "UserPromptSubmit")
    assert_stopped_at_the_gate(settled, "UserPromptSubmit", "--async")
    assert_stopped_at_the_gate(settled, "Stop")
    assert_stopped_at_the_gate(
        settled, "PostToolUse", tool_name="Bash", tool_input={"command": "ls"}
    )
    assert contents(settled.config) == before


@pytest.mark.parametrize("why", ["no label", "no remote"])
def test_every_event_stops_at_the_gate_where_nobody_opted_in(desk, why):
    desk.repo.labels.clear() if why == "no label" else desk.git("remote", "remove", "origin")
    desk.start()
    for name in (
        "SessionStart",
        "UserPromptSubmit",
        "PostToolUse",
        "TaskCreated",
        "Stop",
        "SessionEnd",
    ):
        assert_stopped_at_the_gate(desk.other("new"), name)


@pytest.mark.parametrize("discipline", ["off", "enforce"])
def test_hooks_that_never_wait_use_only_the_cheap_standard_library(settled, discipline):
    settled.settings(f'discipline = "{discipline}"')
    settled.repo.issues[2].pulls[9] = "OPEN"
    for name, fields in (("Stop", {}), ("PostToolUse", settled.update_event(1, status="pending"))):
        settled.prompt()
        packages, _, files = spy(settled, name, **fields)
        assert not packages & {*STACK, *COSTLY}
        assert len(files) <= 180
    settled.finish(2)
    assert not spy(settled, "Stop")[0] & STACK  # with a held completion


def test_requests_per_case(desk):
    desk.open(1_000)
    desk.settings("max_tasks = 1000")
    desk.cli("pull")
    assert (desk.requests(), len(desk.tasks())) == (["Backlog"] * 10, 1_000)
    before = contents(desk.store)
    desk.cli("pull")
    assert (desk.requests(), contents(desk.store)) == (["Sweep"] * 10, before)
    desk.update(1, "in_progress")
    assert desk.requests() == ["Lookup", "Label"]
    desk.finish(1)
    assert desk.requests() == ["Lookup", "Close", "Unlabel"]


def test_a_hook_that_applies_the_cache_loads_no_client(settled):
    settled.repo.issues[1].retitle("New")
    settled.other("session-two", CLAUDE_PID="1").cli("pull")
    packages, *_ = spy(settled, "UserPromptSubmit", "--async", says="retitled")
    assert not packages & STACK


def test_a_start_that_waits_for_another_fetch_loads_no_client(settled):
    (cache,) = settled.state.glob("repos/*/*/cache.json")
    with cache.with_name("fetch.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        later = settled.other("session-two", CLAUDE_PID="1")
        packages, *_ = spy(later, "SessionStart", says="50 open issues")
    assert not packages & STACK
