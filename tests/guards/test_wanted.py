"""The guards speak when the user would want it, and only then."""

import json

import pytest

from tasksync.guards.stop_rules import hands_over
from tests.support.desk import NOTHING
from tests.support.workshop import Workshop

UNCHECKED, UNTRACKED = "no check has passed", "3 files changed"


@pytest.fixture
def shop(desk, script, unhurried):
    return Workshop(desk, script).furnish()


def edit(script, name, **fields):
    """An edit with its hook. Returns what the model is told."""
    script.edit(name)
    asked = {"file_path": str(script.desk.project / name)}
    return script.desk.hook("PostToolUse", tool_name="Edit", tool_input=asked, **fields).model


def test_untracked_work_is_named_once_at_the_third_file_and_never_blocks(desk, offline):
    told = [edit(offline, name) for name in ("a.py", "b.py", "b.py", "c.py", "d.py")]
    assert [UNTRACKED in words for words in told if words] == [True]
    assert told[3]
    offline.bash("pytest && git commit -am Work")
    assert desk.stop(last_assistant_message="Committed. Shall I push?") == NOTHING
    assert desk.stop(last_assistant_message="Committed.") == NOTHING


@pytest.mark.parametrize(("read", "speaks"), [(6, False), (7, True)])
def test_work_that_is_nearly_over_needs_no_task(desk, offline, read, speaks):
    for n in range(read):
        offline.call("Read", {"file_path": str(desk.project / f"{n}.py")})
    assert (UNTRACKED in "".join(edit(offline, f"{n}.py") for n in range(3))) == speaks


def test_a_pull_and_a_folder_are_no_files(desk, offline):
    offline.bash("git pull")
    offline.bash("mkdir notes")
    assert [edit(offline, "a.py"), desk.stop(), edit(offline, "b.py")] == ["", NOTHING, ""]
    assert UNTRACKED in edit(offline, "c.py")


@pytest.mark.parametrize("why", ["task", "prompt", "prose", "test", "subagent", "plan", "no tools"])
def test_a_third_file_that_needs_no_task(desk, offline, why):
    assert edit(offline, "a.py") + edit(offline, "b.py") == ""
    if why == "task":
        offline.create("Work")
    elif why == "prompt":
        offline.ask("thanks, and one more thing")
    elif why == "no tools":
        desk.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = ""
    name = {"prose": "README.md", "test": "test_a.py"}.get(why, "c.py")
    fields = {"subagent": {"agent_id": "a"}, "plan": {"permission_mode": "plan"}}.get(why, {})
    assert edit(offline, name, **fields) == ""


@pytest.mark.parametrize("seen_by", ["hook", "transcript"])
@pytest.mark.parametrize(
    ("printed", "refusal"),
    [
        ("12 passed in 0.10s", ""),
        ("1 failed, 11 passed in 0.10s", "`pytest` failed"),
        ("collected 12 items", UNCHECKED),
    ],
)
def test_a_piped_check_counts_by_its_summary(shop, desk, seen_by, printed, refusal):
    issue, line = shop.begin(), "pytest 2>&1 | tail -5"
    shop.commit(push=True)
    if seen_by == "hook":
        desk.bash(line, tool_response={"stdout": printed}, tool_use_id="call")
    else:
        shop.script.call("Bash", {"command": line}, {"stdout": printed})
    said = shop.finish().refusal
    assert (refusal in said, bool(said), issue.state == "OPEN") == (True, *[bool(refusal)] * 2)


@pytest.mark.parametrize("why", ["no summary", "explained"])
def test_a_check_that_settles_nothing_is_told_to_the_user_and_holds_an_issue(desk, script, why):
    (issue,), own = desk.open(), script.create("Work", task_id=2000)
    desk.start()
    script.edit()
    script.bash("tsc 2>&1 | head" if why == "no summary" else "pytest", fails=why == "explained")
    script.row("assistant", "These failures are pre-existing.")
    script.update(own, "completed")
    said = desk.stop()
    assert (said.refusal, "no passing check" in said.user) == ("", True)
    script.update(1, "completed")
    assert ("[gh#1]" in desk.stop().refusal, issue.state) == (True, "OPEN")


def test_evidence_waits_for_running_agents(desk, offline):
    task, agent = offline.create("Work"), {"id": "a", "type": "subagent", "status": "running"}
    offline.edit()
    offline.update(task, "completed")
    assert desk.stop(background_tasks=[agent]) == NOTHING
    assert UNCHECKED in desk.stop().refusal


def test_a_summary_does_not_stand_in_for_verify(shop, desk):
    desk.settings('verify = "make test"')
    issue = shop.begin()
    shop.commit(push=True)
    desk.bash("pytest | tail", tool_response={"stdout": "12 passed in 0.10s"}, tool_use_id="call")
    assert ("`tasksync verify` has not passed" in shop.finish().refusal, issue.state) == (
        True,
        "OPEN",
    )


@pytest.mark.parametrize("bash_hooks", [True, False])
@pytest.mark.parametrize(
    ("line", "blocks"),
    [
        ("echo '*.log' >> .gitignore", False),
        ("echo KEY= > .env.example", False),
        ("mkdir scratch && echo x > scratch/try.py && rm -r scratch", False),
        ("git pull -q", False),
        ("mkdir scratch && echo x > scratch/try.py", True),
        ("mkdir scratch && mv app.py scratch && rm -r scratch", True),
    ],
)
def test_what_may_follow_the_tests(shop, bash_hooks, line, blocks):
    shop.bash_hooks, task = bash_hooks, shop.script.create("Work")
    shop.write()
    shop.bash("make test")
    shop.bash(line)
    assert (UNCHECKED in shop.finish(task).refusal) == blocks


@pytest.mark.parametrize("completed_at", range(3))
def test_a_failure_outweighs_an_earlier_pass_of_the_same_code(shop, desk, completed_at):
    task = shop.script.create("Work")
    shop.write("broken")
    steps = [lambda: shop.bash("make lint"), lambda: shop.bash("make test")]
    steps.insert(completed_at, lambda: shop.update(task, "completed"))
    for step in steps:
        step()
    assert "`make test` failed" in desk.stop().refusal


@pytest.mark.parametrize(
    ("message", "waits"),
    [
        ("I will wait for your review before stage two.", True),
        ("Batch 1 is done.\n\nReady for feedback.", True),
        ("Let me know when the key is set.", True),
        ("Still waiting on the Windows job.", True),
        ("The server waits for the lock now.", False),
        ("Done. Let me know if anything is odd.", False),
    ],
)
def test_words_that_hand_over(message, waits):
    assert hands_over(message) == waits


@pytest.mark.parametrize("status", ["pending", "in_progress"])
def test_a_turn_that_hands_over_is_not_blocked(desk, offline, status):
    desk.create("Stage one", status=status)
    desk.create("Stage two", status=status)
    waiting = "I will wait for your review before stage two."
    assert desk.stop(last_assistant_message=waiting) == NOTHING
    assert "Stage two" in desk.stop().refusal


def test_missing_evidence_waits_for_a_turn_that_does_not_hand_over(shop, desk):
    issue = shop.begin()
    shop.commit(push=True)
    shop.update(1, "completed")
    first, second = (desk.stop(last_assistant_message="Shall I go on?") for _ in "12")
    assert (first.refusal, UNCHECKED in first.user, second) == ("", True, NOTHING)
    assert (UNCHECKED in desk.stop().refusal, issue.state) == (True, "OPEN")


def test_a_turn_that_leaves_the_list_alone_is_not_blocked(desk, offline):
    offline.create("Stage two")
    offline.ask("what does this flag do?")
    offline.edit()
    assert desk.stop() == NOTHING
    offline.create("Stage three")
    assert "Stage two" in desk.stop().refusal


@pytest.mark.parametrize(
    "prompt",
    [
        "commit, push and open a PR",
        "Which is best?\n- add a cache\n- move the query\n- drop the index",
        "It fails:\n1. Build started\n2. Install failed\n3. Remove the lock file\n- Update skipped",
    ],
)
def test_a_prompt_that_is_no_list_of_work(offline, prompt):
    assert [offline.ask(prompt), offline.ask("thanks")] == ["", ""]


def test_a_plan_gets_no_count_and_no_second_reminder(offline):
    bullets = "".join(f"- Add part {n}\n" if n < 4 else f"- Fact {n}\n" for n in range(86))
    told = offline.ask(f"Implement the following plan:\n\n{bullets}")
    assert ("several steps" in told, any(map(str.isdigit, told))) == (True, False)
    assert offline.ask("thanks") == ""


def test_a_small_plan_needs_no_list(offline):
    plan = (
        "Implement the following plan:\n\n## Steps\n- Add a flag\n- Update its help\n- Fix a typo"
    )
    assert offline.ask(plan) == ""


def advice(desk, subject):
    made = {"task": {"id": desk.create(subject)}}
    return desk.hook("PostToolUse", tool_name="TaskCreate", tool_response=made).model


def test_a_longer_name_is_at_most_related_and_a_plans_own_steps_are_not_even_that(desk, offline):
    desk.create("Create OrderListRow component")
    offline.ask("go on")
    assert "resembles #1" in advice(desk, "Create OrderList component")
    assert advice(desk, "Write the invoice exporter") + advice(desk, "Test invoice exporter") == ""


def test_a_related_request_is_told_to_add_a_task_and_link_it(desk, offline):
    desk.create("Write the migration")
    told = offline.ask("Write docs for the migration")
    assert ("add a task for it, and link" in told, "Work through" in told) == (True, False)


def test_a_task_whose_file_is_edited_is_not_idle(offline):
    offline.create("Work", status="in_progress")
    for _ in range(12):
        assert "idle" not in offline.ask("more")
        offline.edit()


def test_an_ignored_demand_is_repeated_and_counted(desk, offline):
    desk.settings("[guards]\ndispatch = true")
    offline.create("One")
    for _ in range(3):
        assert "Start agents" in offline.ask("go")
        desk.stop()
    report = desk.cli("report", "--json").json
    assert [report[key] for key in ("demands", "followed", "ignored")] == [3, 0, 2]


@pytest.mark.parametrize("started", [True, False])
def test_a_task_without_github_issue_is_a_local_one(desk, started):
    (issue,) = desk.open()
    desk.start()
    if started:
        desk.update(1, "in_progress")
    task = desk.task(1) | {"status": "completed"}
    del task["metadata"]["github_issue"]
    desk.path(1).write_text(json.dumps(task))
    change = desk.update_event(1, status="completed", metadata={"github_issue": None})
    desk.requests()
    desk.hook("PostToolUse", **change)
    desk.stop()
    assert desk.requests() == []
    desk.cli("sync")
    assert (issue.state, issue.comments, desk.task(1)) == ("OPEN", [], task)


def test_a_resume_with_no_record_says_that_nothing_was_carried(desk):
    desk.open()
    assert desk.start("resume").model.count("no task was carried") == 1
    assert "carried" not in desk.start("resume").model + desk.other("new").start().model
