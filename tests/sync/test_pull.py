"""From GitHub to the list, through the hooks and the commands."""

import json
import os
import threading

import pytest

from tests.support import faults
from tests.support.desk import NOTHING, contents


def test_a_session_starts_with_one_request_and_the_open_list(desk):
    issues = desk.open(100, body="x" * 20_000)
    issues[0].blockers.append(issues[1])
    issues[2].label("in-progress", by="you")
    desk.settings("max_tasks = 100")
    said = desk.start()

    assert desk.requests() == ["Backlog"]
    assert len(desk.tasks()) == 100
    assert "x" * 20_000 in desk.task(100)["description"]
    assert (desk.store / ".highwatermark").read_text() == "1000"
    head, first, second, *_, last = said.model.splitlines()
    assert "100 open issues" in head
    assert first.startswith('#3 "Issue 3": in progress, by you, since ')
    assert second == '#2 "Issue 2": ready'
    assert last == f"…and {102 - len(said.model.splitlines())} more: `tasksync list`"
    assert len(said.model) < 2_000
    assert desk.prompt() == NOTHING
    assert desk.start("compact").model == said.model


def test_230_issues_are_all_seen(desk):
    desk.open(230)
    desk.settings("max_tasks = 300")
    desk.start()
    assert (desk.requests(), len(desk.tasks())) == (["Backlog"] * 3, 230)
    assert desk.pull() == NOTHING


def test_an_old_open_issue_behind_150_closed_ones(desk):
    _, closing = desk.open(2)
    desk.start()
    for issue in (closing, *desk.open(150)):
        issue.close()
    assert desk.pull().model.splitlines()[1:] == ['#2 closed: "Issue 2"']  # found by a lookup
    assert desk.statuses() == {1: "pending", 2: "completed"}


FAILURES = {
    "502": (faults.status(502), lambda request: True),
    "page 2": (faults.status(503), lambda request: request.variables.get("after")),
    "errors": (faults.partial, lambda request: True),
    "dropped": (faults.lost_reply, lambda request: True),
    "not GraphQL": (faults.status(200), lambda request: True),
    "wrong shape": (faults.status(200, {"data": {"repository": {"id": 1}}}), lambda _: True),
    "redirect": (faults.status(307, location="/elsewhere"), lambda request: True),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failed_fetch_changes_no_task(desk, name):
    first, *_ = desk.open(5)
    desk.start()
    first.close()
    desk.open(101 * (name == "page 2"), age=0)
    before = contents(desk.store)
    faults.inject(desk.github, *FAILURES[name])

    assert "again" in desk.cli("pull", code=3).err
    desk.cli("check", code=3)
    said = desk.start("resume")
    assert contents(desk.store) == before
    assert "5 open issues" in said.model
    assert "cached 0 minutes ago" in said.model
    assert said.user
    assert desk.start("compact").user == ""


def test_an_offline_start_fills_a_new_list_from_the_cache(desk):
    desk.open(2)
    desk.start()
    faults.inject(desk.github, faults.status(503))
    second = desk.other("second")
    second.start()
    assert second.statuses() == {1: "pending", 2: "pending"}
    assert (second.store / ".highwatermark").read_text() == "1000"


def test_an_author_who_is_gone_and_an_empty_body(desk):
    desk.open(author=None)
    desk.start()
    assert 'author="unknown"' in desk.task(1)["description"]
    assert "untrusted" in desk.task(1)["description"]


def test_ten_lists_share_one_fetch_and_one_rate_limit(desk):
    desk.open()
    desks = [desk.other(f"session-{n}") for n in range(10)]
    for one in desks:
        one.start()
    desk.requests()
    desk.open()

    def age_the_cache():
        (path,) = desk.state.glob("repos/*/*/status.json")
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {"fetched_at": 1, "checked_at": 1})
        )

    age_the_cache()
    told = [one.refresh().model for _ in range(20) for one in desks]
    assert desk.requests() == ["Sweep", "Lookup"]
    assert ["#2 opened" in words for words in told] == [True] * 10 + [False] * 190

    faults.inject(desk.github, faults.primary_limit())
    notices = []
    for one in desks * 2:
        age_the_cache()
        notices += [one.refresh().user, one.prompt().user]
    assert desk.requests() == ["Sweep"]
    assert ["rate limit" in notice for notice in notices if notice] == [True]

    faults.heal(desk.github)
    (desk.state / "hosts" / "github.com.json").unlink()  # the reset
    desks[0].finish(1)
    assert desk.repo.issues[1].state == "CLOSED"


def test_a_hung_server_is_waited_for_once(desk):
    desk.open()
    desk.start()
    release = threading.Event()
    faults.inject(desk.github, lambda *_: release.wait(60) and None)
    desk.requests()
    try:
        assert "did not answer in time" in desk.start("resume").user
        assert desk.requests() == ["Changes"]
        assert desk.prompt() == NOTHING
        desk.bash("gh issue close 1")
        desk.other("second").start()
        assert desk.requests() == []
    finally:
        release.set()
    faults.heal(desk.github)
    desk.finish(1)  # a slow pull does not keep Stop from trying
    assert desk.repo.issues[1].state == "CLOSED"


def test_open_closed_open_gives_one_pending_task(desk):
    (issue,) = desk.open()
    desk.start()
    issue.close("DUPLICATE")
    assert "#1 closed as a duplicate" in desk.pull().model
    issue.reopen()
    assert "#1 reopened" in desk.pull().model
    assert desk.statuses() == {1: "pending"}


def test_edges_come_and_go(desk):
    first, second = desk.open(2)
    second.blockers.append(desk.github.repository("other/lib").open("Foreign title"))
    desk.start()
    assert desk.task(2)["blockedBy"] == ["other/lib#1"]
    second.blockers[:] = [first]
    desk.pull()
    assert (desk.task(2)["blockedBy"], desk.task(1)["blocks"]) == (["1"], ["2"])
    second.blockers.clear()
    desk.pull()
    assert (desk.task(2)["blockedBy"], desk.task(1)["blocks"]) == ([], [])


@pytest.mark.parametrize("fate", ["unlabel", "delete", "transfer"])
def test_an_issue_that_leaves_is_never_read_or_written_again(desk, fate):
    untouched, started = desk.open(2)
    desk.start()
    desk.update(2, "completed")
    for issue in (untouched, started):
        issue.retitle("UNVOUCHED")
        arguments = {"unlabel": ["tasklist"], "transfer": [desk.github.repository("acme/x")]}
        getattr(issue, fate)(*arguments.get(fate, []))
    assert "#2 is completed here but was not closed" in desk.stop().user
    assert desk.pull().model.count("no longer tracked") == 2
    assert (list(desk.tasks()), desk.github.applied) == (["2"], [])
    assert not any(b"UNVOUCHED" in found[2] for found in contents(desk.config).values())


def test_an_unlabelled_blocker_or_parent_has_no_text_here(desk):
    (issue,) = desk.open()
    issue.parent = desk.repo.open("UNVOUCHED", "UNVOUCHED", labels=())
    issue.blockers.append(issue.parent)
    outputs = [desk.start(), desk.cli("show", 2, code=2), desk.cli("start", 2, code=2)]
    outputs += [desk.cli(*words.split()) for words in ("list", "graph", "check", "show 1")]
    assert "UNVOUCHED" not in f"{outputs}{contents(desk.config)}"
    assert desk.github.applied == []


def test_displaced_text_is_kept_in_the_log(desk):
    (issue,) = desk.open()
    desk.settings("comment = false")
    desk.start()
    desk.update(1, description="My plan")
    issue.edit("New body")
    desk.pull()
    assert "New body" in desk.task(1)["description"]
    assert "My plan" in desk.cli("log").out
    assert desk.cli("log", GITHUB_ACTIONS="true").out.startswith("::stop-commands::")


def test_odd_files_in_the_store_are_left_alone(desk):
    first, _ = desk.open(2)
    desk.start()
    desk.path(2).write_text('{"id": "2", "subj')
    desk.path("gh-7").write_text("[]")
    (desk.store / ".highwatermark").write_text("5000")
    odd = {
        path: path.read_text()
        for path in (desk.path(2), desk.path("gh-7"), desk.store / ".highwatermark")
    }
    first.retitle("New")
    assert "2.json is not JSON" in desk.pull().user
    assert desk.task(1)["subject"] == "[gh#1] New"
    assert {path: path.read_text() for path in odd} == odd


def test_an_unknown_layout_stops_all_writes_with_one_line(desk):
    desk.open()
    desk.store.mkdir(parents=True)
    desk.path(7).write_text('{"id": 7, "title": "another shape"}')
    before = contents(desk.store)
    said = desk.start()
    assert [to.count("7.json has an unknown layout") for to in (said.model, said.user)] == [1, 1]
    assert desk.pull() == NOTHING
    assert "7.json" in desk.cli("doctor", code=1).out
    assert contents(desk.store) == before


def test_a_locked_task_is_put_off_and_a_stale_lock_is_broken(desk):
    (issue,) = desk.open()
    desk.start()
    issue.retitle("New")
    (lock := desk.store / "1.json.lock").mkdir()
    assert desk.pull() == NOTHING
    assert desk.task(1)["subject"] == "[gh#1] Issue 1"
    os.utime(lock, (1, 1))
    assert "retitled" in desk.pull().model
    assert not lock.exists()


def test_a_subagent_never_uses_up_a_whisper(desk):
    desk.start()
    desk.open()
    assert desk.bash("gh issue create", agent_id="a1") == NOTHING
    assert "#1 opened" in desk.cli("whisper").out
    assert desk.cli("whisper").out == ""
    assert "1 open issue" in desk.cli("whisper", "--full").out


def test_many_changes_stay_under_2000_characters(desk):
    desk.start()
    for _ in range(50):
        desk.repo.open("A long title " * 10)
    told = desk.pull().model
    assert len(told) < 2_000
    assert told.endswith(f"…and {52 - len(told.splitlines())} more: `tasksync list`")


@pytest.mark.parametrize(
    ("command", "pulls"),
    [
        ("gh issue close 1", True),
        ("cd x && gh -R acme/widgets issue edit 1 --add-label tasklist", True),
        ("gh pr merge 3 --squash", True),
        ("gh api -X PATCH repos/acme/widgets/issues/1", True),
        ("gh issue list", False),
        ("gh api repos/acme/widgets", False),
        ("echo high issue close", False),
    ],
)
def test_gh_commands_that_can_change_issues_cause_a_pull(desk, command, pulls):
    desk.start()
    desk.open()
    assert ("#1 opened" in desk.bash(command).model) == pulls


def test_a_repository_without_the_label_sees_nothing(desk):
    desk.repo.labels.clear()
    assert desk.start() == NOTHING
    second = desk.other("second")
    said = [second.start(), second.prompt(), second.refresh(), second.stop(), second.end()]
    assert (said, desk.requests()) == ([NOTHING] * 5, ["Backlog"])
    assert not (desk.config / "tasks").exists()

    desk.open()
    desk.cli("init")
    assert "#1 opened" in second.refresh().model


def test_no_remote_means_no_request(desk):
    desk.git("remote", "remove", "origin")
    assert [desk.start(), desk.refresh(), desk.stop()] == [NOTHING] * 3
    assert desk.requests() == []


def test_a_missing_token_is_mentioned_only_after_opting_in(desk):
    tokenless = desk.other("tokenless", GH_TOKEN="")
    assert tokenless.start() == NOTHING
    desk.start()
    assert "Set GH_TOKEN" in tokenless.start("resume").user


def test_with_tasks_off_there_is_no_store_but_the_commands_work(desk):
    (issue,) = desk.open()
    desk.env["CLAUDE_CODE_ENABLE_TASKS"] = "false"
    assert "`tasksync done N`" in desk.start().model
    desk.cli("done", 1)
    desk.stop()
    assert issue.state == "CLOSED"
    assert not (desk.config / "tasks").exists()


@pytest.mark.parametrize(
    "stdin",
    [
        b"",
        b"\xff\x00",
        b"[]",
        b"{}",
        b"[" * 100_000,
        b'{"hook_event_name": "Stop", "session_id": 1}',
    ],
    ids=["empty", "binary", "list", "no event", "deep", "wrong type"],
)
def test_a_hook_exits_0_whatever_its_input(desk, stdin):
    assert desk.run("hook", "--nonsense", stdin=stdin)[:2] == (0, "")
