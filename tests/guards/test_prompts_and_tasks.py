"""The sweep, duplicates, the work window, and their figures."""

import json
import time

import pytest

from tasksync.claude.task import Task
from tasksync.guards import duplicates, prompt_rules
from tasksync.settings import Guards
from tests.support.desk import NOTHING

REQUEST = "Add a cache, then update the docs and write a migration."


def test_the_sweep_says_what_is_new_and_then_nothing(desk, offline):
    first = offline.create("First", status="in_progress")
    offline.create("Second", blockedBy=[first])
    assert offline.ask("hi") == 'tasksync: 2 open tasks. In progress: #1 "First".'
    told = [offline.ask("hi") for _ in range(11)]
    assert ["idle for 10 turns" in words for words in told if words] == [True]
    offline.update(first, "completed")
    assert [offline.ask("hi") for _ in "12"] == [
        'tasksync: 1 open task. Now available: #2 "Second".',
        "",
    ]


def test_the_sweep_stays_within_600_characters(desk, offline):
    desk.settings("[guards]\ndispatch = true")
    for n in range(20):
        desk.create(f"{n} " + "long " * 40, status="in_progress" if n < 3 else "pending")
    assert 500 < len(offline.ask(REQUEST)) <= 600


@pytest.mark.parametrize(
    ("prompt", "steps"),
    [
        (REQUEST, 3),
        ("1. Add a\n2. Fix b\n3. Rename c\n4. Push it", 3),
        ("Why is it slow, and odd, and red?", 0),
        ("```\n- a\n- b\n- c\n```", 0),
    ],
)
def test_steps_in_a_request(prompt, steps):
    assert prompt_rules.steps_in(prompt) == steps


def test_machine_prompts_plan_mode_and_no_tools_get_no_demand(desk, offline):
    assert offline.ask(f"<task-notification>{REQUEST}") == ""
    assert offline.ask(REQUEST, permission_mode="plan") == ""
    assert desk.other("bare", CLAUDE_CODE_ENABLE_TODO_TOOLS="").prompt(REQUEST) == NOTHING


@pytest.mark.parametrize("prompt", ["Please look at #2", "the login page crashes in Safari"])
def test_a_request_that_matches_an_issue_names_it(desk, script, prompt):
    desk.repo.open("Write the changelog")
    desk.repo.open("Login page crashes on Safari")
    desk.start()
    assert 'matches: #2 "[gh#2] Login page' in script.ask(prompt)


def test_dispatch_demands_what_no_agent_covers_and_is_counted(desk, offline):
    desk.settings("[guards]\ndispatch = true\nsweep = false")
    for subject in ("One", "Two"):
        offline.create(subject)
    assert offline.ask("go").endswith('for: #1 "One", #2 "Two".')
    offline.launch("a1", "Do #1")
    assert offline.ask("go").endswith('for: #2 "Two".')
    assert '#1 "One"' in offline.ask("<task-notification>\n<task-id>a1</task-id>")
    offline.create("Three")
    assert desk.stop().refusal
    report = desk.cli("report", "--json").json
    assert [report[key] for key in ("demands", "followed", "follow_rate", "neglect_blocks")] == [
        3,
        1,
        0.333,
        1,
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Fix the login bug", "Fix the login bug", "refused"),
        ("Fix the login bug", "fix login bug!", "refused"),
        ("[gh#1] Fix login bug", "Fix the login bug", "refused"),
        ("Speed up src/parse.py", "Document errors raised in src/parse.py", "same file"),
        ("Rate-limit POST /api/users", "Validate the body sent to /api/users", "same file"),
        (
            "Add retry logic to the uploader",
            "Implement uploader retries logic",
            "probably the same",
        ),
        (
            "Cache the avatar thumbnails on disk",
            "Avatar thumbnails look blurry on phones",
            "addBlockedBy",
        ),
        ("Run tests", "Write tests", "addBlockedBy"),
        ("Upgrade to Python 3.12", "Upgrade to Python 3.13", ""),
        ("Migrate the auth module", "Migrate the billing module", ""),
        ("Turn caching on", "Turn caching off", ""),
        ("Port it to C++", "Port it to C#", ""),
        ("Write the changelog", "Fix the login bug", ""),
    ],
)
def test_duplicates(old, new, expected):
    tasks = [Task("1", old)]
    assert bool(duplicates.refusal(Task("2", new), tasks)) == (expected == "refused")
    if expected != "refused":
        advice = duplicates.advice(Task("2", new), tasks, Guards())
        assert bool(advice) == bool(expected)
        assert expected in (advice.reason if advice else "")


def test_a_like_description_makes_unlike_subjects_similar():
    details = "The nightly export to the warehouse times out on large tenants"
    tasks = [Task("1", "Look into the nightly job", details)]
    assert duplicates.advice(Task("2", "Export timeouts", details), tasks, Guards())
    assert not duplicates.advice(Task("2", "Export timeouts"), tasks, Guards())


@pytest.mark.parametrize("mode", ["enforce", "nudge"])
def test_duplicates_through_the_hooks(desk, offline, mode):
    desk.env["TASKSYNC_DISCIPLINE"] = mode
    done, first, second = (desk.create("Fix login") for _ in range(3))
    desk.edit(done, status="completed")
    assert desk.hook("TaskCreated", task_id=first) == NOTHING
    assert (f"#{first}" in desk.hook("TaskCreated", task_id=second).refusal) == (mode == "enforce")
    after = desk.hook("PostToolUse", tool_name="TaskCreate", tool_response={"task": {"id": second}})
    assert (f"#{first}" in after.model, len(desk.tasks())) == (True, 3)


def attempt(desk, command="git commit -m x", **fields):
    if desk.bash(command, "PreToolUse", **fields).refusal:
        return "refused"
    return "nudged" if desk.bash(command, **fields).model else "ok"


def test_the_work_window(desk, offline):
    desk.settings("[guards]\nwork_window = true")
    assert [attempt(desk) for _ in range(8)] == [
        *["ok"] * 3,
        "nudged",
        "ok",
        "ok",
        *["refused"] * 2,
    ]
    others = [
        attempt(desk, "git status"),
        attempt(desk, agent_id="a"),
        attempt(desk, "git stash pop"),
    ]
    assert (others, attempt(desk, "git apply p")) == (["ok"] * 3, "refused")
    desk.cli("skip")
    assert attempt(desk) == "ok"

    report = desk.cli("report", "--json").json
    figures = [report[key] for key in ("nudges", "refusals", "refusals_worst", "refusals_skipped")]
    (release,) = report["releases"]
    assert (figures, release["share"], release["attempted_share"]) == ([1, 3, 3, 1], 0.889, 0.917)
    assert "cannot see" in desk.cli("report").out


@pytest.mark.parametrize(
    "saved",
    [time.time() - 601, time.time() + 9_999, "soon", float("nan")],
    ids=["old", "future", "text", "nan"],
)
def test_old_future_and_senseless_times_are_reset(desk, offline, saved):
    desk.settings("[guards]\nwork_window = true")
    attempt(desk)
    path = desk.state / "sessions" / desk.session / "window.json"
    path.write_text(json.dumps({"times": [saved] * 9}))
    assert attempt(desk) == "ok"


def test_in_nudge_mode_the_window_refuses_nothing(desk, offline):
    desk.env |= {"TASKSYNC_DISCIPLINE": "nudge", "TASKSYNC_GUARDS_WORK_WINDOW": "true"}
    assert {attempt(desk) for _ in range(8)} == {"ok", "nudged"}


def test_baseline_of_ten_commits(desk, offline):
    for second in range(10):
        offline.bash("git commit -m x", at=1_000_000 + second)
    figures = desk.cli("baseline", desk.transcript, "--json").json
    assert figures == {
        "calls": 10,
        "work": 10,
        "share": 1.0,
        "attemptedShare": 1.0,
        "wouldNudge": 1,
        "wouldBlock": 4,
    }
    assert "no messages" in desk.cli("baseline", desk.project / ".git/HEAD", code=2).err
