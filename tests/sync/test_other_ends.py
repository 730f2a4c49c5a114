"""Closing an issue as not planned, or as a duplicate."""

import pytest

from tests.support import faults
from tests.support.views import PUSHY, held, is_harmless, logged, planned, unpushed

pytestmark = pytest.mark.usefixtures("unhurried")

NOT_PLANNED = ("--reason", "not-planned")
ENDS = [
    (NOT_PLANNED, "NOT_PLANNED", "it is not planned"),
    (("--duplicate-of", "#2"), "DUPLICATE", "it duplicates #2"),
]


@pytest.fixture
def issue(desk):
    first, _ = desk.open(2)
    desk.start()
    return first


@pytest.mark.parametrize(("flags", "reason", "words"), ENDS)
def test_it_closes_with_githubs_reason_and_shows_in_every_view(desk, issue, flags, reason, words):
    work = desk.cli("done", 1, *flags, "--note", "Fixed upstream.", "--json").json
    assert (work["issue"], work["status"]) == (1, "completed")
    writes = [("comment", 1, "a note came with `done`"), ("close", 1, words)]
    assert planned(desk) == writes
    assert unpushed(desk) == {("comment", 1), ("close", 1)}

    desk.stop()
    assert (issue.state, issue.reason) == ("CLOSED", reason)
    assert issue.duplicate_of is (desk.repo.issues[2] if reason == "DUPLICATE" else None)
    assert ["Fixed upstream." in one for one in issue.comments] == [True]
    assert (logged(desk), unpushed(desk), planned(desk)) == (writes, set(), [])
    assert desk.task(1)["metadata"]["state_reason"] == reason.lower()


@pytest.mark.parametrize(("flags", "reason", "words"), ENDS)
def test_a_lost_reply_and_a_repeat_post_the_note_once(desk, issue, flags, reason, words):
    desk.update(1, "in_progress")
    for _ in range(2):
        desk.cli("done", 1, *flags, "--note", "Fixed upstream.")
    faults.inject(desk.github, faults.lost_reply, faults.mutations, times=1)
    assert "is kept, and tried again" in desk.stop().user
    desk.cli("push")
    assert (issue.reason, len(issue.comments), issue.labels) == (reason, 1, ["tasklist"])
    assert desk.github.applied.count(("closeIssue", 1)) == 1
    assert unpushed(desk) == set()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((1, "--duplicate-of", 1), "its own duplicate"),
        ((1, "--duplicate-of", 99), "no issue #99"),
        ((1, "--duplicate-of", 3), "no issue #3"),  # a pull request
        ((99, "--duplicate-of", 1), "#99 is not an issue"),
        ((1, "--duplicate-of", 2, *NOT_PLANNED), "one reason"),
    ],
)
def test_a_wrong_duplicate_is_exit_2_and_changes_nothing(desk, issue, arguments, words):
    desk.repo.open_pr()
    assert words in desk.cli("done", *arguments, "--note", "Same.", code=2).err
    assert (desk.task(1)["status"], unpushed(desk)) == ("pending", set())


def test_the_original_may_be_closed_and_unlabelled(desk, issue):
    original = desk.repo.open("Old", labels=())
    original.close()
    desk.cli("done", 1, "--duplicate-of", 3)
    desk.stop()
    assert issue.duplicate_of is original


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        ({"state_reason": "not_planned"}, "NOT_PLANNED"),
        ({"state_reason": "Not planned"}, "NOT_PLANNED"),
        ({"duplicate_of": 2}, "DUPLICATE"),
        ({"duplicate_of": "#2"}, "DUPLICATE"),
    ],
)
def test_task_tools_alone_can_say_why_even_if_the_list_is_wiped(desk, issue, metadata, reason):
    desk.update(1, "completed", metadata=metadata, background=False)
    desk.wipe()
    desk.stop()
    assert (issue.state, issue.reason) == ("CLOSED", reason)


@pytest.mark.parametrize("first", ["metadata", "status"])
def test_the_reason_may_come_in_an_update_of_its_own(desk, issue, first):
    updates = {"metadata": {"state_reason": "not_planned"}, "status": "completed"}
    desk.update(1, **{first: updates.pop(first)})
    desk.pull()
    desk.update(1, **updates)
    desk.stop()
    assert issue.reason == "NOT_PLANNED"


@pytest.mark.parametrize("original", [1, 99, "the other one"])
def test_a_wrong_duplicate_in_the_metadata_is_held_until_it_is_mended(desk, issue, original):
    desk.update(1, "completed", metadata={"duplicate_of": original})
    assert "names no other issue" in desk.stop().user
    assert (issue.state, held(desk)) == ("OPEN", {1: "duplicate"})
    desk.update(1, metadata={"duplicate_of": 2})
    desk.stop()
    assert issue.reason == "DUPLICATE"


def test_they_need_no_evidence_and_no_landing(desk):
    desk.settings('close = "landed"\nverify = "false"')
    issues = desk.open(3)
    desk.git("commit", "--allow-empty", "-m", "First")
    desk.start()
    for number, flags in enumerate([NOT_PLANNED, ("--duplicate-of", 3), ()], 1):
        desk.cli("start", number)
        (desk.project / f"try{number}.py").write_text("pass")
        desk.cli("done", number, *flags)
    desk.cli("push")
    assert [one.reason for one in issues] == ["NOT_PLANNED", "DUPLICATE", None]
    assert [one.comments for one in issues] == [[], [], []]


@pytest.mark.parametrize("who", ["the same session", "another session"])
def test_giving_up_ends_the_wait_for_a_check(desk, who):
    desk.settings('verify = "false"\ndiscipline = "enforce"')
    (issue,) = desk.open()
    desk.git("commit", "--allow-empty", "-m", "First")
    quitter = desk if who == "the same session" else desk.other("second")
    desk.start()
    quitter.start()
    desk.cli("start", 1)
    (desk.project / "try.py").write_text("pass")
    desk.cli("done", 1)
    desk.cli("push")
    assert held(desk) == {1: "unverified"}

    quitter.cli("done", 1, *NOT_PLANNED)
    assert not quitter.stop().refusal
    assert (issue.state, issue.reason) == ("CLOSED", "NOT_PLANNED")


@pytest.mark.parametrize("code", ["pull", "sub_issues", "never"])
def test_every_other_hold_still_applies(desk, issue, code):
    if code == "pull":
        desk.repo.open_pr(body="Fixes #1")
    elif code == "sub_issues":
        desk.repo.issues[2].parent = issue
    else:
        desk.settings('close = "never"')
    desk.cli("done", 1, *NOT_PLANNED)
    desk.stop()
    assert (issue.state, held(desk)) == ("OPEN", {1: code})


@pytest.mark.parametrize("pushed", [False, True])
@pytest.mark.parametrize("flags", [NOT_PLANNED, ("--duplicate-of", 2)])
def test_a_reopening_wins_and_leaves_no_reason_behind(desk, issue, flags, pushed):
    desk.cli("done", 1, *flags)
    desk.stop() if pushed else issue.close()
    issue.reopen()
    desk.pull() if pushed else desk.stop()
    assert (issue.state, desk.task(1)["status"]) == ("OPEN", "pending")
    assert not {"state_reason", "duplicate_of"} & set(desk.task(1)["metadata"])
    desk.finish(1)
    assert (issue.state, issue.reason) == ("CLOSED", "COMPLETED")


@pytest.mark.parametrize("then", [["start"], ["release"], []])
def test_a_change_of_mind_by_command_leaves_no_reason_behind(desk, issue, then):
    desk.cli("done", 1, *NOT_PLANNED)
    for command in then:
        desk.cli(command, 1)
    desk.finish(1) if then else desk.cli("done", 1, "--reason", "completed")
    desk.stop()
    assert issue.reason == "COMPLETED"


def test_a_change_of_mind_with_task_tools_leaves_no_reason_behind(desk, issue):
    desk.update(1, "completed", metadata={"state_reason": "not_planned"})
    desk.update(1, "in_progress")
    desk.finish(1)
    assert issue.reason == "COMPLETED"


def test_a_note_mentions_nobody_and_commands_no_bot(desk, issue):
    desk.cli("done", 1, *NOT_PLANNED, "--note", f"```\n{PUSHY}")
    desk.stop()
    assert [is_harmless(one) and "assign me" in one for one in issue.comments] == [True]
