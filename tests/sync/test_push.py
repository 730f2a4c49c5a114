"""From the list to GitHub, through the hooks and the commands."""

import os
import subprocess
import time

import pytest

from tests.support import faults
from tests.support.desk import NOTHING


@pytest.fixture
def issue(desk):
    (issue,) = desk.open(body="The body")
    desk.start()
    desk.requests()
    return issue


def note(desk, words):
    desk.update(1, description=f"{desk.task(1)['description']}\n{words}", background=False)


def test_a_wiped_completion_closes_once_and_does_not_come_back(desk, issue):
    desk.update(1, "completed")
    desk.wipe()
    assert [desk.stop(), desk.stop(), desk.pull()] == [NOTHING] * 3
    assert (desk.github.applied, desk.tasks()) == ([("closeIssue", 1)], {})
    assert desk.cli("log", "--json").json["entries"][0]["reason"] == "its task is completed"


def test_the_hook_alone_is_enough_if_the_file_is_already_gone(desk, issue):
    desk.wipe()
    desk.hook("PostToolUse", **desk.update_event(1, status="completed"))
    desk.end()
    assert issue.state == "CLOSED"


def test_the_store_alone_is_enough_if_the_hook_was_missed(desk, issue):
    desk.stop()
    desk.edit(1, status="completed")
    desk.stop()
    assert issue.state == "CLOSED"


def test_a_vetoed_update_is_not_journalled(desk, issue):
    event = desk.update_event(1, status="completed") | {"tool_response": {"success": False}}
    desk.hook("PostToolUse", **event)
    desk.wipe()
    desk.stop()
    assert desk.requests() == []


def test_a_reopening_after_our_close_wins(desk, issue):
    desk.finish(1)
    issue.reopen()
    desk.stop()
    desk.stop()
    assert desk.pull().model.splitlines()[1:] == ['#1 reopened: "Issue 1"']
    desk.stop()
    assert (desk.github.applied, desk.statuses()) == ([("closeIssue", 1)], {1: "pending"})


def test_a_reopening_after_a_lost_reply_wins(desk, issue):
    faults.inject(desk.github, faults.lost_reply, faults.mutations, times=1)
    assert "is kept" in desk.finish(1).user
    issue.reopen()
    assert "#1 stays open" in desk.stop().user
    assert (issue.state, desk.statuses()) == ("OPEN", {1: "pending"})


def test_done_again_does_not_swallow_a_reopening(desk, issue):
    desk.finish(1)
    assert "closed already" in desk.cli("done", 1).out
    issue.reopen()
    assert "open again" in desk.cli("done", 1, code=1).err
    desk.stop()
    assert issue.state == "OPEN"


def test_a_closes_what_b_has_in_progress(desk, issue):
    b = desk.other("b")
    b.start()
    b.update(1, "in_progress", background=False)
    desk.finish(1)
    b.cli("push")
    assert (desk.github.applied, b.statuses()) == ([("closeIssue", 1)], {1: "completed"})


def test_an_edit_is_one_comment_through_a_lost_reply(desk, issue):
    desk.update(1, "in_progress")
    note(desk, "Found the cause.")
    faults.inject(desk.github, faults.applied_then_502, faults.mutations, times=1)
    desk.cli("push", code=3)
    assert desk.pull().model == ""
    desk.cli("push")
    desk.cli("push")
    (comment,) = issue.comments
    assert "Found the cause." in comment
    assert "The body" not in comment
    assert desk.pull() == NOTHING


def test_a_note_that_fails_does_not_make_later_ones_repeat(desk, issue):
    for words in ("one", "two", "three"):
        note(desk, f"note {words}")

    def first_fails(request, execute):
        response = execute()
        issue.timeline.remove(issue.events("Comment")[0])
        response.body["data"]["call0"] = None
        response.body["errors"] = [{"message": "Oops", "path": ["call0"]}]
        return response

    faults.inject(desk.github, first_fails, faults.mutations, times=1)
    desk.stop()
    desk.stop()
    assert [" ".join(issue.comments).count(f"note {n}") for n in ("one", "two", "three")] == [1] * 3


def test_a_stale_copy_does_not_repost_what_a_maintainer_removed(desk, issue):
    old = desk.task(1)["description"]
    issue.edit("Redacted")
    desk.pull()
    desk.update(1, description=f"{old}\nMy note")
    desk.stop()
    (comment,) = issue.comments
    assert ("My note" in comment, "The body" in comment) == (True, False)


def test_a_comment_cannot_mention_or_command(desk, issue):
    note(desk, "@maintainer look\n/close\n```\nDuplicate of #2 \ud83d")
    desk.stop()
    body = issue.comments[0].splitlines()[2:-2]
    assert "@" not in issue.comments[0]
    assert (body[0], body[-1]) == ("> ````text", "> ````")
    assert all(row.startswith("> ") for row in body)
    assert "#2 \ufffd" in body[-2]


def test_the_token_is_never_posted_or_logged(desk, issue):
    note(desk, f"Try {desk.github.token}")
    issue.edit("Overwritten")
    assert "secret" in desk.stop().user
    assert issue.comments == []
    assert "[redacted]" in desk.cli("log").out


def test_a_pull_request_holds_at_no_further_cost(desk, issue):
    issue.pulls[9] = "OPEN"
    assert desk.finish(1).user.count("/pull/9 will close it") == 1
    desk.requests()
    assert [desk.stop(), desk.stop(), desk.requests()] == [NOTHING, NOTHING, []]
    assert (issue.state, desk.statuses()) == ("OPEN", {1: "completed"})

    second = desk.other("second")
    assert "done but still open, waits for its pull request" in second.start().model
    assert second.tasks() == {}
    issue.pulls[9] = "CLOSED"
    second.pull()
    desk.pull()
    assert second.statuses() == desk.statuses() == {1: "pending"}


def test_a_pull_request_that_the_token_cannot_see_holds_too(desk, issue):
    def hide(body):
        body["data"]["call0"]["issue"]["pulls"]["nodes"] = [None]

    faults.inject(desk.github, faults.edited(hide))
    assert "cannot see" in desk.finish(1).user
    assert issue.state == "OPEN"


def test_taking_it_up_again_withdraws_an_ended_sessions_hold(desk, issue):
    desk.settings('close = "never"')
    desk.finish(1)
    desk.end()
    second = desk.other("second")
    second.start()
    assert "withdrawn" in second.cli("release", 1).out
    desk.settings("")
    second.cli("sync", "--all")
    assert (issue.state, second.statuses()) == ("OPEN", {1: "pending"})


def test_without_rights_it_goes_on_pull_only_and_says_so_once(desk, issue):
    desk.open()
    desk.repo.permission = "READ"
    desk.pull()
    desk.update(1, "in_progress")
    assert [bool(said.user) for said in (desk.stop(), desk.finish(1), desk.finish(2))] == [
        True,
        False,
        False,
    ]
    assert desk.github.applied == []
    desk.cli("push", code=1)
    desk.repo.permission = "TRIAGE"
    desk.cli("push")
    assert desk.github.applied == [("closeIssue", 1), ("closeIssue", 2)]


def test_one_refused_mutation_holds_back_no_other(desk, issue):
    desk.repo.permission, desk.repo.forbidden = None, {"addComment"}
    note(desk, "A note")
    assert "got no comment" in desk.finish(1).user
    assert issue.state == "CLOSED"


def test_a_refused_close_is_held_and_told(desk, issue):
    desk.repo.forbidden = {"closeIssue"}
    assert "#1 is completed here and stays open" in desk.finish(1).user
    desk.requests()
    assert [desk.stop(), desk.requests()] == [NOTHING, []]
    desk.repo.forbidden.clear()
    desk.cli("push")
    assert issue.state == "CLOSED"


def test_max_closes_until_forced_then_five_to_a_request(desk):
    desk.open(11)
    desk.start()
    for number in range(1, 12):
        desk.edit(number, status="completed")
    assert desk.stop().user.count("push --force") == 1
    desk.requests()
    assert [desk.stop(), desk.requests()] == [NOTHING, []]
    assert "max_closes" in desk.cli("push", "--dry-run", code=1).out
    desk.cli("push", code=1)
    assert desk.github.applied == []

    booked = []

    def spaced(request, execute):
        booked.append(time.monotonic())
        return execute()

    faults.inject(desk.github, spaced, faults.mutations)
    desk.cli("push", "--force")
    assert (len(desk.github.applied), len(booked)) == (11, 3)
    assert min(booked[1] - booked[0], booked[2] - booked[1]) >= 1


def test_the_label_is_created_set_once_and_outlives_the_session(desk, issue):
    del desk.repo.labels["in-progress"]
    desk.update(1, "in_progress")
    assert issue.labels == ["tasklist", "in-progress"]
    desk.end()
    second = desk.other("second")
    second.start()
    assert [row["number"] for row in second.cli("list", "--ready", "--json").json["issues"]] == [1]
    assert second.update(1, "in_progress") == NOTHING  # it carries on, so the label is now its own
    second.update(1, "pending")
    assert issue.labels == ["tasklist"]


def test_an_app_knows_its_own_label(desk, issue):
    def as_app(body):
        if "viewer" in body["data"]:
            body["data"]["viewer"]["login"] = "you[bot]"

    faults.inject(desk.github, faults.edited(as_app))
    desk.pull()
    desk.update(1, "in_progress")
    desk.update(1, "pending")
    assert [name for name, _ in desk.github.applied] == [
        "addLabelsToLabelable",
        "removeLabelsFromLabelable",
    ]


def test_two_live_sessions_start_the_same_issue(desk, issue):
    second = desk.other("second")
    second.start()
    desk.update(1, "in_progress")
    assert "another session on this machine" in second.update(1, "in_progress").model
    second.update(1, "pending")
    second.stop()
    assert "in-progress" in issue.labels


def test_a_new_session_takes_over_from_a_dead_one_only(desk, issue):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as claude:
        doomed = desk.other("doomed", CLAUDE_PID=str(claude.pid))
        doomed.start()
        doomed.update(1, "completed")
        doomed.wipe()
        desk.other("too-early").start()
        assert issue.state == "OPEN"
    heir = desk.other("heir")
    heir.start()
    assert (issue.state, heir.tasks()) == ("CLOSED", {})


def test_a_notice_from_session_end_reaches_the_next_session(desk, issue):
    desk.update(1, "completed")
    issue.unlabel("tasklist")
    desk.end()
    assert "#1 is completed here but was not closed" in desk.other("next").start().user


def test_a_sessions_limits_outlive_it_and_a_command_from_outside(desk):
    (issue,), strict = desk.open(), desk.other("strict", TASKSYNC_CLOSE="never")
    strict.start()
    strict.finish(1)
    strict.end()
    desk.cli("pull", "--session", "strict")
    desk.start()
    desk.cli("sync", "--all")
    assert issue.state == "OPEN"


@pytest.mark.parametrize("same_session", [True, False])
def test_landed_closes_at_the_first_push_after_it_lands(desk, issue, same_session):
    desk.settings('close = "landed"')
    (desk.project / "a").write_text("1")
    desk.git("add", "a")
    desk.git("commit", "-m", "First")
    desk.git("update-ref", "refs/remotes/origin/main", "HEAD")
    (desk.project / "a").write_text("2")
    assert "is not on origin/main" in desk.finish(1).user
    if not same_session:
        desk.end()
        (desk := desk.other("later")).start()
    desk.requests()

    desk.git("commit", "-am", "Second")
    assert desk.stop() == NOTHING
    desk.git("update-ref", "refs/remotes/origin/release", "HEAD")  # merged into another branch
    assert [desk.stop(), desk.requests()] == [NOTHING, []]
    desk.git("update-ref", "refs/remotes/origin/main", "HEAD")
    desk.stop()
    assert issue.state == "CLOSED"


def test_another_folders_broken_settings_hold_up_only_its_list(desk, issue):
    (second,), folder = desk.open(), desk.home / "other"
    desk.clone(folder, "acme/widgets")
    ended = desk.other("ended", cwd=folder)
    ended.start()
    ended.update(2, "completed")
    faults.inject(desk.github, faults.status(503))
    ended.end()
    desk.start("resume")
    faults.heal(desk.github)
    (folder / ".tasksync.toml").write_text("nonsense")
    desk.finish(1)
    assert (issue.state, second.state) == ("CLOSED", "OPEN")
    assert ".tasksync.toml" in desk.cli("sync", "--all", code=2).err


def test_broken_settings_stop_the_push_but_not_the_journal(desk, issue):
    desk.settings("clse = 'never'")
    desk.update(1, "completed")
    desk.wipe()
    assert "Did you mean `close`" in desk.stop().user
    assert (desk.stop(), issue.state) == (NOTHING, "OPEN")
    desk.settings("")
    desk.stop()
    assert issue.state == "CLOSED"


def test_a_completion_is_not_settled_by_a_close_that_the_cache_remembers(desk):
    (issue,) = desk.open()
    other = desk.other("session-two", CLAUDE_PID=str(os.getppid()))
    desk.start()
    other.start()
    other.finish(1)
    issue.reopen()
    issue.unlabel("tasklist")  # so that no listing shows it
    desk.update(1, "completed")
    assert "#1 is completed here but was not closed" in desk.cli("pull").err


def test_an_outsiders_marker_does_not_stand_in_for_our_comment(desk, issue):
    note(desk, "Found the cause.")
    desk.cli("push")
    issue.timeline.remove(posted := issue.events("Comment")[0])
    issue.comment(posted.what, by="stranger")
    desk.cli("done", 1, "--note", "Found the cause.")
    desk.cli("push")
    assert [one.by for one in issue.events("Comment")] == ["stranger", "you"]


@pytest.mark.parametrize("command", [("start", 1), ("next",)])
def test_a_start_says_that_its_label_could_not_be_written(desk, issue, command):
    faults.inject(desk.github, faults.status(502), faults.mutations)
    assert "The progress label follows later" in desk.cli(*command).out


def test_a_maintainers_close_after_a_refused_one_is_not_taken_for_ours(desk, issue):
    desk.settings('verify = "true"')
    faults.inject(desk.github, faults.error("FORBIDDEN"), faults.mutations)
    desk.cli("done", 1, "--force")
    desk.cli("push", code=1)
    faults.heal(desk.github)
    issue.close()
    desk.cli("sync")
    assert issue.comments == []


def test_a_maintainers_other_reason_after_a_lost_close_gets_no_receipt(desk, issue):
    desk.settings('verify = "true"')
    faults.inject(desk.github, faults.status(502), faults.mutations)
    desk.cli("done", 1, "--force")
    desk.cli("push", code=3)
    faults.heal(desk.github)
    issue.close(reason="NOT_PLANNED")
    desk.cli("sync")
    assert issue.comments == []


@pytest.mark.parametrize("stops_first", [True, False])
def test_no_number_of_lists_gets_round_anothers_check(desk, issue, stops_first):
    first, second, third = (desk.other(name) for name in "abc")
    for one in (first, second, third):
        one.start()
    first.cli("done", 1, TASKSYNC_VERIFY="false")
    if stops_first:
        first.stop()
    for one in (second, third):
        one.finish(1)
        assert issue.state == "OPEN"
