"""What tasksync assumes of Claude Code's undocumented store."""

import json
import subprocess
import threading

import pytest

from tests.real_claude.conftest import NEW, OLD
from tests.real_claude.test_round_trip import create, update
from tests.support.claude_rig import Text, ToolUse
from tests.support.desk import COMMAND
from tests.support.machines import wait_for

LIST = {"CLAUDE_CODE_TASK_LIST_ID": "shared-list"}


@pytest.mark.parametrize("release", [NEW, OLD])
def test_ids_locks_and_metadata(claude, desk, model, release):
    rig = claude(release, install=(), CLAUDE_CODE_ENABLE_TODO_TOOLS="1", **LIST)
    desk.env |= LIST
    desk.create("Mirrored", 12, metadata={"body_sha": "abc"})
    desk.create("Locked", 13)
    (desk.store / ".highwatermark").write_text("1000")
    (desk.store / "13.json.lock").mkdir()
    (desk.store / ".14.json.1.tasksync.tmp").write_text("{")

    def locked_now(_):
        (desk.store / "13.json.lock").touch()
        return update(13, "completed")

    merge = ToolUse("TaskUpdate", {"taskId": "12", "metadata": {"mine": 1}})
    model.script(create("Own"), merge, locked_now, ToolUse("TaskList"))
    rig.run_print("work")
    assert desk.statuses() == {12: "pending", 13: "pending", 1001: "pending"}
    assert desk.task(12)["metadata"] == {"body_sha": "abc", "mine": 1}
    assert len(model.tool_results()[-1].text.strip().splitlines()) == 3


def test_a_named_list_is_sanitised_as_claude_code_does(claude, desk, model):
    desk.open()
    model.script(ToolUse("TaskList"))
    claude(CLAUDE_CODE_TASK_LIST_ID="a/b é😀").run_print("work")
    assert "[gh#1] Issue 1" in model.tool_results()[0].text


def test_eight_hooks_at_once_lose_no_update(claude, desk, model):
    issues, rig, done = desk.open(8), claude(**LIST), threading.Event()
    desk.env |= LIST
    rounds, outputs = [0] * 8, []

    def keep_pulling(index):
        gh = {"tool_name": "Bash", "tool_input": {"command": "gh issue edit 1"}}
        while not done.is_set():
            rounds[index] += 1
            for issue in issues:  # so that every pull rewrites every task
                issue.retitle(f"Round {index}.{rounds[index]}")
            event = desk.other(f"hook-{index}").event("PostToolUse", **gh)
            ran = subprocess.run([COMMAND, "hook"], input=event, env=desk.env, capture_output=True)
            outputs.append((ran.returncode, ran.stderr))

    threads = [threading.Thread(target=keep_pulling, args=(index,)) for index in range(8)]

    def note(count):
        def step(_):
            if count == 0:
                for thread in threads:
                    thread.start()
            if count == 12:  # so that each hook has had a whole round among the updates
                wait_for(lambda: min(rounds) > 1)
            return ToolUse(
                "TaskUpdate", {"taskId": str(count % 8 + 1), "metadata": {f"k{count}": 1}}
            )

        return step

    model.script(*map(note, range(24)), update(1, "completed"), lambda _: done.set() or Text("ok"))
    try:
        rig.run_print("work", timeout=240)
    finally:
        done.set()
        for thread in threads:
            thread.join()
    desk.cli("sync")

    assert min(rounds) > 1
    assert set(outputs) == {(0, b"")}
    assert not any(result.is_error for result in model.tool_results())
    for count in range(24):
        assert f"k{count}" in desk.task(count % 8 + 1)["metadata"]
    assert [task["subject"] for task in desk.tasks().values()] == [
        f"[gh#{issue.number}] {issue.title}" for issue in issues
    ]
    assert desk.github.applied == [("closeIssue", 1)]
    assert not list(desk.store.glob("*.lock.lock")) + list(desk.store.glob("*.json.lock"))
    assert json.loads(desk.cli("sync", "--dry-run", "--json").out)["drift"] is False
