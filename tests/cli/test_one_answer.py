"""Cases in which two parts of tasksync could each have an answer of their own."""

import json
import shutil

import pytest

from tests.support.desk import NOTHING

pytestmark = pytest.mark.usefixtures("unhurried")


@pytest.fixture
def issue(desk):
    (issue,) = desk.open(body="The body")
    desk.start()
    return issue


def note(desk, number, words):
    description = f"{desk.task(number)['description']}\n{words}"
    desk.update(number, description=description, background=False)


def worktree(desk):
    desk.git("commit", "--allow-empty", "-m", "First")
    desk.git("worktree", "add", "-b", "side", str(folder := desk.home / "side"))
    return folder


def test_an_open_issue_of_another_milestone_is_open_and_left_out(desk):
    desk.settings('milestone = "Now"')
    desk.open()[0].milestone = "Later"
    desk.start()
    shown = desk.cli("show", 1, "--json").json
    assert (shown["state"], shown["task"]) == ("left_out", None)
    assert "open, and left out by the filter" in desk.cli("show", 1).out


def test_a_dry_run_lists_each_of_three_notes(desk, issue):
    for words in ("One", "Two", "Three"):
        note(desk, 1, words)
    planned = desk.cli("push", "--dry-run", "--json").json["lists"][0]["actions"]
    desk.cli("push")
    assert [one["kind"] for one in planned].count("comment") == len(issue.comments) == 3


def test_the_same_words_after_a_reopening_are_a_new_note(desk, issue):
    note(desk, 1, "Fixed the typo")
    desk.finish(1)
    issue.reopen()
    desk.pull()
    note(desk, 1, "Fixed the typo")
    desk.stop()
    desk.stop()
    assert ["Fixed the typo" in comment for comment in issue.comments] == [True, True]


def test_the_progress_label_stays_when_a_close_is_refused(desk, issue):
    desk.update(1, "in_progress")
    desk.repo.forbidden.add("closeIssue")
    assert "refused" in desk.finish(1).user
    desk.cli("push", code=1)
    assert (issue.state, issue.labels) == ("OPEN", ["tasklist", "in-progress"])


def test_todays_settings_hold_for_a_list_whose_folder_is_gone(desk):
    (issue,) = desk.open()
    ended = desk.other("ended", worktree(desk))
    ended.start()
    ended.end()
    ended.update(1, "completed", background=False)
    shutil.rmtree(ended.cwd)
    desk.settings("push = false")
    assert (desk.run("sync", "--all").code, issue.state) == (0, "OPEN")
    desk.settings("")
    assert (desk.run("sync", "--all").code, issue.state) == (0, "CLOSED")


@pytest.mark.parametrize(("own", "tasks"), [(None, 1), ("max_tasks = 2", 2)])
def test_the_main_checkouts_settings_apply_in_a_worktree_without_its_own(desk, own, tasks):
    desk.open(3)
    side = desk.other("side", worktree(desk))
    (desk.project / ".tasksync.toml").write_text("max_tasks = 1")
    if own:
        (side.cwd / ".tasksync.toml").write_text(own)
    side.start()
    assert len(side.tasks()) == tasks


def test_a_list_named_for_all_never_writes_from_a_second_repository(desk):
    desk.env["CLAUDE_CODE_TASK_LIST_ID"] = "everywhere"
    desk.open()
    desk.start()
    desk.clone(folder := desk.home / "second", "acme/gadgets").open("Another")
    second = desk.other("second", folder)
    opening = second.start()
    for words in ("acme/widgets", "acme/gadgets", "Unset CLAUDE_CODE_TASK_LIST_ID"):
        assert words in opening.model and words in opening.user
    assert "acme/gadgets" in second.cli("done", 1, code=2).err
    second.stop()
    desk.stop()
    assert (desk.github.applied, desk.statuses()) == ([], {1: "pending"})


def test_the_label_stays_when_a_new_session_starts_what_waits_for_a_pull_request(desk, issue):
    desk.update(1, "in_progress")
    desk.repo.open_pr("Fix", "Fixes #1")
    desk.finish(1)
    desk.end()
    new = desk.other("new")
    new.start()
    new.cli("start", 1)
    new.stop()
    new.cli("sync", "--all")
    assert (issue.labels, new.statuses()) == (["tasklist", "in-progress"], {1: "in_progress"})
    assert desk.github.applied == [("addLabelsToLabelable", 1)]


def test_each_locked_issue_gets_a_notice_of_its_own(desk):
    desk.repo.permission = "TRIAGE"
    issues = desk.open(2)
    desk.start()
    for issue in issues:
        issue.locked = True
        note(desk, issue.number, "A note")
        told = desk.stop().user
        assert f"#{issue.number} got no comment" in told and "locked" in told
        assert "pull-only" not in told.lower()
    assert desk.stop() == NOTHING


def test_a_reader_with_a_held_completion_may_pull_but_not_push(desk, issue):
    desk.repo.permission = "READ"
    desk.finish(1)
    desk.cli("pull", code=0)
    desk.cli("push", code=1)
    desk.cli("pull", code=0)
    assert (issue.state, desk.statuses()) == ("OPEN", {1: "completed"})


def test_the_text_of_closed_and_wiped_issues_leaves_the_snapshot(desk):
    desk.settings("max_tasks = 120")
    issues = desk.open(120, body="Some long text")
    desk.start()
    snapshot = desk.state / "lists" / desk.session / "snapshot.json"
    assert "Some long text" in snapshot.read_text()
    for issue in issues:
        issue.close()
    desk.cli("pull")
    desk.wipe()
    desk.cli("pull")
    assert json.loads(snapshot.read_text())["records"] == {}


def test_a_completion_is_held_while_the_token_may_not_read_pull_requests(desk, issue):
    desk.repo.hidden.add("pulls")
    assert "Give it read access to pull requests" in desk.finish(1).user
    assert issue.state == "OPEN"
    desk.repo.hidden.clear()
    desk.cli("sync", "--all")
    assert issue.state == "CLOSED"


@pytest.mark.parametrize("setting", ['assignee = "you"', 'milestone = "Now"'])
def test_a_blocker_that_a_filter_leaves_out_still_blocks(desk, setting):
    desk.settings(setting)
    blocker, blocked = desk.open(2)
    blocked.assign("you")
    blocked.milestone, blocked.blockers = "Now", [blocker]
    assert "blocked, waits for #1" in desk.start().model
    assert (list(desk.tasks()), desk.task(2)["blockedBy"]) == (["2"], ["1"])
    blocker.close()
    desk.cli("pull")
    assert desk.task(2)["blockedBy"] == []
