"""Ready means free to take: in `list --ready`, for `next`, and in the task file."""

import pytest

from tests.support import faults
from tests.support.agents import ready, take
from tests.support.desk import NOTHING

pytestmark = pytest.mark.usefixtures("unhurried")

SECRET = "Words of an issue that nobody labelled"


# Each holds an issue back, and returns what frees it.


def unlabelled_blocker(desk, issue):
    issue.blockers.append(blocker := desk.repo.open(SECRET, SECRET, labels=()))
    return blocker.close


def unlabelled_sub_issue(desk, issue):
    child = desk.repo.open(SECRET, SECRET, labels=())
    child.parent = issue
    return child.close


def filtered_blocker(desk, issue):
    desk.settings('milestone = "v1"')
    issue.milestone = "v1"
    issue.blockers.append(blocker := desk.repo.open(SECRET, SECRET))
    return blocker.close


def blocker_elsewhere(desk, issue):
    issue.blockers.append(blocker := desk.github.repository("other/lib").open(SECRET, SECRET))
    return blocker.close


def sub_issue_elsewhere(desk, issue):
    child = desk.github.repository("other/lib").open(SECRET, SECRET)
    child.parent = issue
    return child.close


def unreadable_blocker(desk, issue):
    blocker_elsewhere(desk, issue)
    desk.github.repository("other/lib").readable = False
    return issue.blockers.clear


def assigned(desk, issue):
    issue.assign("colleague")
    return lambda: issue.assign("YOU")


def in_review(desk, issue):
    issue.pulls[9] = "OPEN"
    return lambda: issue.pulls.update({9: "CLOSED"})


def labelled(name, setting=""):
    def hold(desk, issue):
        desk.settings(setting)
        issue.label(name)
        return lambda: issue.unlabel(name)

    return hold


def looks_free(task):
    return task["status"] == "pending" and not task.get("owner") and not task["blockedBy"]


def assert_held_back(session, words, blocker=None):
    assert ready(session) == []
    refusal = session.cli("next", code=1).err
    assert "No issue is ready" in refusal and words in refusal
    task = session.task(1)
    assert task["blockedBy"] == [blocker] if blocker else words in task["owner"]
    assert SECRET not in f"{refusal}{session.tasks()}{session.cli('list').out}"


def assert_freed(session):
    _, line = session.pull().model.splitlines()
    assert line.startswith(("#1 unblocked", "#1 is free to take again"))
    assert looks_free(session.task(1)) and "unseen_blockers" not in session.task(1)["metadata"]
    assert session.cli("next", "--json").json["issue"] == 1


@pytest.mark.parametrize(
    ("hold", "words", "blocker"),
    [
        (unlabelled_blocker, "waits for #2", "2"),
        (unlabelled_sub_issue, "waits for #2", "2"),
        (filtered_blocker, "waits for #2", "2"),
        (blocker_elsewhere, "waits for other/lib#1", "other/lib#1"),
        (sub_issue_elsewhere, "waits for other/lib#1", "other/lib#1"),
        (unreadable_blocker, "an unreadable issue", "unreadable-issue"),
        (assigned, "assigned to colleague", None),
        (in_review, "#9 will close it", None),
        (labelled("Blocked"), 'labelled "Blocked"', None),
        (labelled("ON HOLD"), 'labelled "ON HOLD"', None),
        (labelled("later", 'skip_labels = ["Later"]'), 'labelled "later"', None),
    ],
)
def test_an_issue_that_is_not_free_says_why_until_it_is(desk, hold, words, blocker):
    (issue,) = desk.open()
    free = hold(desk, issue)
    opening = desk.start().model
    assert words in opening and SECRET not in opening
    assert_held_back(desk, words, blocker)
    free()
    assert_freed(desk)


@pytest.mark.parametrize("labelled", [False, True])
def test_another_session_has_it(desk, agent, labelled):
    desk.open()
    first, second = agent("first"), agent("second")
    take(first, 1, background=labelled)
    assert_held_back(second, "by another session")
    second.prompt()
    first.update(1, "pending")
    assert_freed(second)


def test_another_session_has_completed_it(desk, agent):
    desk.open()
    first, second = agent("first"), agent("second")
    first.update(1, "completed", background=False)
    assert_held_back(second, "completed by another session")
    first.update(1, "pending")
    assert_freed(second)


def test_between_machines_the_label_is_the_signal(desk):
    (issue,) = desk.open()
    issue.label("in-progress", by="you")
    desk.start()
    assert_held_back(desk, "by you")
    issue.unlabel("in-progress")
    assert_freed(desk)


def test_the_setting_replaces_the_usual_skip_labels(desk):
    desk.open(labels=["tasklist", "blocked"])
    desk.settings("skip_labels = []")
    assert ready(desk) == [1]


def test_nothing_is_whispered_as_free_while_a_second_reason_holds(desk):
    (issue,) = desk.open()
    unblock, hand_over = unlabelled_blocker(desk, issue), assigned(desk, issue)
    desk.start()
    unblock()
    assert desk.pull() == NOTHING
    hand_over()
    assert_freed(desk)


def test_the_lists_own_owner_and_edges_stay(desk):
    (issue,) = desk.open()
    desk.start()
    own = desk.create("My own", blocks=["1"])
    desk.update(1, owner="reviewer", blockedBy=[own])
    frees = blocker_elsewhere(desk, issue), assigned(desk, issue)
    desk.cli("pull")
    assert (desk.task(1)["owner"], desk.task(1)["blockedBy"]) == ("reviewer", [own, "other/lib#1"])
    for free in frees:
        free()
    desk.cli("pull")
    assert (desk.task(1)["owner"], desk.task(1)["blockedBy"]) == ("reviewer", [own])
    assert desk.task(own)["blocks"] == ["1"]


def test_a_stand_in_never_names_a_task_of_the_lists_own(desk):
    (issue,) = desk.open()
    unlabelled_blocker(desk, issue)
    desk.create("Done long ago", 2, status="completed")
    desk.start()
    assert desk.task(1)["blockedBy"] == ["gh-2"]


def test_a_task_that_starts_anyway_loses_the_mark(desk):
    assigned(desk, *desk.open())
    desk.start()
    desk.cli("start", 1)
    assert "owner" not in desk.task(1)


def test_next_reads_the_issue_again_then_starts_labels_and_shows_it(desk):
    first, second, _ = desk.open(3, body="What is to be done")
    desk.start()

    def assign_after_the_listing(request, execute):
        response = execute()
        first.assign("colleague")
        return response

    faults.inject(desk.github, assign_after_the_listing, times=1)
    taken = desk.cli("next").out
    assert (first.labels, second.labels) == (["tasklist"], ["tasklist", "in-progress"])
    assert desk.statuses() == {1: "pending", 2: "in_progress", 3: "pending"}
    assert "What is to be done" in taken and taken.endswith(desk.cli("show", 2).out)
    assert desk.cli("next", "--json").json.items() <= desk.cli("start", 3, "--json").json.items()


def test_next_takes_nothing_that_it_cannot_read_again(desk, agent):
    desk.open()
    first, second = agent("first"), agent("second")
    faults.inject(desk.github, faults.status(401))
    assert first.run("next", CLAUDE_CODE_SESSION_ID="first").code > 1
    faults.heal(desk.github)
    assert first.statuses() == {1: "pending"}
    assert second.cli("next", "--json").json["issue"] == 1


def test_the_skill_and_the_rule_say_what_comes_first(desk):
    desk.cli("install")
    rule = (desk.config / "rules/tasksync.md").read_text()
    assert "`tasksync next`" in rule and "lowest id" in rule
    skill = (desk.config / "skills/issues/SKILL.md").read_text()
    assert "`tasksync next`" in skill and "Bash(tasksync next)" in skill
