"""The Stop guards, and the close that waits for evidence."""

import json
import os
import shutil
import time
import tracemalloc

import pytest

from tasksync.codec import decode, encode
from tasksync.guards.scope import Scope
from tasksync.guards.stop_rules import hands_over
from tasksync.guards.summary import TranscriptSummary, advance
from tests.guards.conftest import RECORDED
from tests.support.desk import NOTHING

DOING = {"status": "in_progress"}
MIRROR = {"metadata": {"github_issue": 1, "body_sha": "x"}}


def running(*descriptions, kind="subagent"):
    tasks = [
        {"id": f"a{n}", "type": kind, "status": "running", "description": d}
        for n, d in enumerate(descriptions)
    ]
    return {"background_tasks": tasks}


# The tasks, the Stop event, and a part of the reason if it blocks.
STOPS = {
    "one in progress": ([DOING], {}, ""),
    "two in progress": ([DOING, DOING], {}, 'at once: #1 "Task", #2 "Task".'),
    "of two owners": ([DOING, DOING | {"owner": "b"}], {}, ""),
    "an issue and its step": ([DOING | MIRROR, DOING | {"metadata": {"github_issue": 1}}], {}, ""),
    "any, while an agent runs": ([DOING, DOING, DOING, {}], running("x"), ""),
    "dispatch: three agents": ([DOING] * 3, running("x", "y", "z"), ""),
    "dispatch: one named agent": ([DOING] * 3, running("Do #2"), '#1 "Task", #3 "Task".'),
    "an available task": ([{}], {}, 'nobody is on them: #1 "Task"'),
    "one that waits its turn": ([DOING, {}], {}, ""),
    "dispatch: the one in progress first": ([{}, DOING], running("x"), 'on them: #1 "Task"'),
    "a task that another agent owns": ([{"owner": "other"}], {}, ""),
    "two in progress, both put off": ([DOING | {"metadata": {"priority": "low"}}] * 2, {}, ""),
    "at most five are named": ([{}] * 7, {}, '#5 "Task" and 2 more'),
    "backlog": ([MIRROR] * 10, {}, ""),
    "blocked, or waiting on a person": (
        [
            {"subject": "owner decision: x"},
            {"blockedBy": ["1"]},
            {"metadata": {"blockedOn": "User"}},
            {"subject": "OWNER: y"},
        ],
        {},
        "",
    ),
    "put off": ([{"metadata": {"priority": p}} for p in ("low", "P2", "deferred")], {}, ""),
    "a question": ([{}], {"last_assistant_message": "Which one?**\n"}, ""),
    "a question and more": ([{}], {"last_assistant_message": "Which? I can do either."}, ""),
    "a background shell": ([{}, {}], running("x", kind="shell"), ""),
    "a monitor": ([{}, {}], running("x", kind="monitor"), ""),
    "a wake-up": ([{}], {"session_crons": [{}]}, ""),
    "after a block": ([DOING, DOING], {"stop_hook_active": True}, ""),
    "plan mode": ([DOING, DOING], {"permission_mode": "plan"}, ""),
}


@pytest.mark.parametrize("name", STOPS)
def test_stop(desk, offline, name):
    tasks, event, reason = STOPS[name]
    desk.settings("[guards]\ndispatch = true" * name.startswith("dispatch"))
    for fields in tasks:
        desk.create(**{"subject": "Task"} | fields)
    said = desk.stop(**event)
    assert (bool(said.refusal), said.model) == (bool(reason), "")
    assert reason in said.refusal


@pytest.mark.parametrize(
    ("message", "asks"),
    [
        ("Shall I go on?\n\nI will wait for your word.", True),
        ("Which one?\n1. Redis\n2. Postgres", True),
        ("**Which one?**\n\nThe options:\n\n- Redis\n\n  Fast.\n\n- Postgres\n\nTell me.", True),
        ("Which?\r\n\r\n**Option A** is fast.\r\n\r\nB) is safe.\r\n\r\n| a | b |", True),
        ("Should I run `make`?\n\n```\nmake\n```", True),
        ("どちらですか？お知らせください。", True),
        ("Why did it fail? A typo.\n\nI mended it.\n\nThe tests pass.", False),
        ("See https://a.test/?b=1, `a? b` and a ? b : c.\n\n```\nwhy?\n```", False),
        ("", False),
    ],
)
def test_a_question_may_be_followed_by_a_sentence_or_options(message, asks):
    assert hands_over(message) == asks


def test_mirrored_backlog_gets_no_block_and_no_demand(desk, script):
    desk.open(10)
    desk.settings("[guards]\ndispatch = true")
    desk.start()
    assert (desk.stop(), script.ask("hello")) == (NOTHING, "")


@pytest.mark.parametrize("why", ["silent", "older"])
def test_an_agent_that_is_silent_or_older_than_the_task_covers_nothing(desk, offline, why):
    desk.settings("[guards]\ndispatch = true")
    if why == "silent":
        desk.create("Task")
    offline.launch("a0", "Something", at=time.time() - (1_900 if why == "silent" else 5))
    if why == "older":
        offline.create("Task")
    assert desk.stop(**running("Something")).refusal


def test_a_task_that_cannot_be_finished_blocks_once(desk, offline):
    desk.create("Impossible")
    assert [bool(desk.stop().refusal) for _ in range(20)] == [True] + [False] * 19


def test_the_cap_ends_the_blocks(desk, offline):
    assert [bool(desk.create("Next") and desk.stop().refusal) for _ in range(7)] == [True] * 5 + [
        False
    ] * 2


def test_no_block_if_it_cannot_be_saved(desk, offline):
    desk.create("Task")
    (desk.state / "sessions" / desk.session / "memory.json").mkdir(parents=True)
    assert desk.run("hook", stdin=desk.event("Stop"))[:2] == (0, "")


@pytest.mark.parametrize(
    "env", [{"TASKSYNC_GUARDS_NEGLECT": "false"}, {"TASKSYNC_DISCIPLINE": "off"}]
)
def test_switched_off(desk, offline, env):
    desk.create("Task")
    assert desk.other(desk.session, **env).stop() == NOTHING


def test_nudge_tells_the_user_now_and_the_model_next(desk, script):
    (issue,) = desk.open()
    desk.env["TASKSYNC_DISCIPLINE"] = "nudge"
    desk.start()
    script.edit()
    script.update(1, "completed")
    said = desk.stop()
    assert (said.refusal, "no check has passed" in said.user, issue.state) == ("", True, "CLOSED")
    assert "Run the tests" in script.ask("next")


# What happens around the completion, and whether that leaves it without evidence.
EVIDENCE = {
    "nothing changed": ("done", False),
    "an edit": ("edit done", True),
    "a change by Bash": ("sed done", True),
    "a change in a call that then failed": ("sed-fails done", True),
    "tested before": ("edit test done", False),
    "tested after": ("edit done test", False),
    "tested too early": ("test edit done", True),
    "the test failed": ("edit fail done", True),
    "the test ran in the background": ("edit background done", True),
    "committed after the test": ("edit test commit done", False),
    "changed after completion": ("edit test done edit", False),
    "a failure behind grep": ("edit grep done", True),
    "only prose": ("prose done", False),
    "prose and a folder after the test": ("edit test prose mkdir changelog done", False),
    "prose after an edit": ("edit prose done", True),
    "stashed after the test": ("edit test stash done", True),
    "verified": ("edit verify done", False),
    "verified, with the result hidden": ("edit verify-piped done", True),
    "verify failed": ("edit verify-fails done", True),
    "a scratch file": ("scratch done", False),
    "waived": ("edit done waive", False),
    "wiped": ("edit done wipe", True),
    "by the command": ("edit command", True),
    "taken back": ("edit done undo", False),
}


@pytest.mark.parametrize("name", EVIDENCE)
def test_evidence_gates_the_close(desk, script, name):
    (issue,), (story, lacking) = desk.open(), EVIDENCE[name]
    desk.start()
    moves = {
        "edit": script.edit,
        "sed": lambda: script.bash("sed -i s/a/b/ app.py"),
        "sed-fails": lambda: script.bash("sed -i s/a/b/ app.py && pytest", fails=True),
        "scratch": lambda: script.call("Write", {"file_path": "/tmp/notes"}),
        "test": lambda: script.bash("pytest"),
        "fail": lambda: script.bash("pytest", fails=True),
        "background": lambda: script.bash("pytest", run_in_background=True),
        "commit": lambda: script.bash("git commit -am x && git push"),
        "grep": lambda: script.call(
            "Bash",
            {"command": "set -o pipefail; pytest | grep FAILED"},
            {"returnCodeInterpretation": "No matches found"},
        ),
        "prose": lambda: script.edit("README.md"),
        "mkdir": lambda: script.bash("mkdir -p docs"),
        "changelog": lambda: script.bash("echo x >> CHANGELOG"),
        "stash": lambda: script.bash("git stash"),
        "verify": lambda: script.bash("tasksync verify"),
        "verify-piped": lambda: script.bash("tasksync verify | tail"),
        "verify-fails": lambda: script.bash("tasksync verify", fails=True),
        "done": lambda: script.update(1, "completed"),
        "undo": lambda: script.update(1, "in_progress"),
        "command": lambda: (desk.cli("done", 1), script.bash("tasksync done 1")),
        "waive": lambda: desk.edit(1, metadata={"evidence": "Read it"}),
        "wipe": desk.wipe,
    }
    for move in story.split():
        moves[move]()
    said = desk.stop()
    failed = "fail" in name and "verify" not in name
    assert ('#1 "[gh#1] Issue 1"' in said.refusal, bool(said.user)) == (lacking, failed)
    assert (issue.state == "OPEN") == (lacking or name == "taken back")
    if failed:
        assert [desk.stop(), desk.stop(), issue.state] == [NOTHING, NOTHING, "OPEN"]
    elif lacking:
        again = desk.stop(stop_hook_active=True)
        assert (again.refusal, issue.state) == ("", "CLOSED")
        assert "no passing check" in again.user


@pytest.mark.parametrize("command", ["pytest | tail", "pytest || true"])
def test_a_masked_test_is_told_how_to_rerun(desk, offline, command):
    id = offline.create("Task")
    offline.edit()
    offline.bash(command)
    offline.update(id, "completed")
    assert "set -o pipefail" in desk.stop().refusal


def test_the_summary_keeps_the_checks_that_ran_to_their_end(desk, offline):
    def summary():
        return advance(TranscriptSummary(), str(desk.transcript), Scope(str(desk.project)))

    offline.bash("cd sub && A=1 uv run pytest -x", fails=True, at=1_000)
    offline.bash("ruff check", at=2_000)
    offline.bash("pytest | tail; tasksync verify")
    offline.bash("pytest", run_in_background=True)
    offline.call("Bash", {"command": "pytest"}, {"interrupted": True})
    offline.call("Bash", {"command": "pytest"}, text="Command running in background with ID: b1")
    for text in ("Exit code 126", "Exit code 127\nnot found", "Exit code 143", "Permission denied"):
        offline.call("Bash", {"command": "pytest"}, f"Error: {text}", text)
    checks = summary().checks
    assert [check[1:] for check in checks] == [
        (1_000, "pytest", "pytest -x", f"{desk.project}/sub", False),
        (2_000, "ruff", "ruff check", str(desk.project), True),
    ]
    assert f'"tool_use_id": "{checks[0].id}"' in desk.transcript.read_text().splitlines()[1]
    assert decode(TranscriptSummary, encode(summary())).checks == checks

    for n in range(60):
        offline.bash(f"pytest {n}")
    assert [check.phrase for check in summary().checks] == [f"pytest {n}" for n in range(10, 60)]


def test_a_change_from_before_the_task_is_not_its_own(desk, offline):
    offline.edit()
    offline.update(offline.create("Task"), "completed")
    assert desk.stop() == NOTHING


def test_the_close_waits_once_even_when_no_block_is_allowed(desk, script):
    (issue,) = desk.open()
    desk.start()
    script.edit()
    script.update(1, "completed")
    said = desk.stop(stop_hook_active=True)
    assert (said.refusal, "next stop" in said.user, issue.state) == ("", True, "OPEN")


def test_the_progress_file_and_its_index(desk, offline):
    desk.settings("[guards]\nprogress = true")
    day = time.strftime("%Y-%m-%d", time.gmtime())
    path = desk.project / ".tasksync/progress" / day / f"{desk.session}.md"
    assert desk.stop() == NOTHING
    an_hour_ago = int(time.time()) - 3_600
    offline.edit(at=an_hour_ago + 0.9)
    assert desk.stop(permission_mode="plan") == NOTHING
    assert str(path) in desk.stop().refusal

    path.parent.mkdir(parents=True)
    path.write_text("Done.")
    os.utime(path, (an_hour_ago, an_hour_ago))  # rounded down to the second
    assert [desk.stop(), desk.stop()] == [NOTHING] * 2
    assert (path.parents[1] / "INDEX.md").read_text().count(f"({day}/{desk.session}.md)") == 1
    offline.edit()
    assert "older than the last change" in desk.stop().refusal
    assert desk.stop() == NOTHING


def test_a_recorded_session_is_replayed_with_its_subagent():
    summary = advance(
        TranscriptSummary(), str(RECORDED / "tasks.jsonl"), Scope("/home/dev/project")
    )
    tasks = {id: (task.subject, task.status) for id, task in summary.tasks.items()}
    assert tasks == {"1": ("Fix login", "completed"), "2": ("Write docs", "pending")}
    assert (list(summary.code), summary.changes) == (["/home/dev/project/app.py"], 2)
    assert (summary.unproven, summary.launches, summary.agents, summary.turns) == (["1"], 1, {}, 1)


def test_recorded_todos_block_without_a_store(desk, offline):
    shutil.copy(RECORDED / "todos.jsonl", desk.transcript)
    assert '#1 "Fix login", #2 "Write docs"' in desk.stop().refusal


def test_a_task_list_result_replaces_what_came_before(desk, offline):
    offline.call("TaskCreate", {"subject": "Old"}, {"task": {"id": "1"}})
    offline.call("TaskList", {}, {"tasks": [{"id": "7", "subject": "Listed", "status": "pending"}]})
    offline.call("TaskUpdate", {"taskId": "7", "status": "completed"}, {"success": False})
    assert 'on them: #7 "Listed".' in desk.stop().refusal


@pytest.mark.parametrize("damage", ["missing", "torn", "lagging", "odd rows", "replaced"])
def test_a_bad_transcript_never_blocks(desk, offline, damage):
    id = offline.create("Task")
    offline.edit()
    if damage == "replaced":
        desk.stop(stop_hook_active=True)
        desk.transcript.write_text('{"type": "new"}\n' * 1_000)
    offline.update(id, "completed")
    if damage == "missing":
        desk.transcript.unlink()
    elif damage == "torn":
        desk.transcript.write_text(desk.transcript.read_text() + '{"type": "assistant", "mess')
    elif damage == "lagging":
        offline.row("assistant", [{"type": "tool_use", "id": "x", "name": "Bash", "input": {}}])
    elif damage == "odd rows":
        odd = [
            '{"type": "user"}',
            '["user"]',
            '"user',
            '{"type": "user", "message": {"content": [1]}}',
        ]
        desk.transcript.write_bytes(
            desk.transcript.read_bytes() + "\n".join([*odd, ""]).encode() + b'\xff"user"\n'
        )
        offline.bash("pytest # \ud83d")
    assert desk.stop(last_assistant_message="Done.") == NOTHING


def bytes_read():
    with open("/proc/self/io") as file:
        return int(file.read().split()[1])


def test_50_mb_are_read_once_and_never_held(desk, offline):
    if not os.path.exists("/proc/self/io"):
        pytest.skip("needs /proc to count the bytes read")
    offline.call("TaskCreate", {"subject": "Early"}, {"task": {"id": "1"}})
    for _ in range(500):
        offline.call("Read", {}, text="x" * 100_000)
    tracemalloc.start()
    summary = advance(TranscriptSummary(), str(desk.transcript), Scope("/"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000

    assert '"Early"' in desk.stop().refusal
    saved = json.loads((desk.state / "sessions" / desk.session / "summary.json").read_text())
    assert saved["cursors"][str(desk.transcript)]["offset"] == desk.transcript.stat().st_size
    offline.edit("/app.py")
    before = bytes_read()
    assert advance(summary, str(desk.transcript), Scope("/")).changes == 1
    assert bytes_read() - before < 10_000


def test_a_line_past_the_limit_is_skipped(desk, offline):
    offline.call("Read", {}, text="x" * (17 * 2**20))
    offline.call("TaskCreate", {"subject": "After"}, {"task": {"id": "1"}})
    assert '"After"' in desk.stop().refusal
