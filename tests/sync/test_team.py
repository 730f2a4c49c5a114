"""A backlog that several people share: whose issue it is, and when it is free."""

import time

import pytest

from tasksync.github.model import Link
from tests.support import faults
from tests.support.agents import denial, ready, take
from tests.support.desk import Desk, a_minute_passes
from tests.support.scene import Scene

pytestmark = pytest.mark.usefixtures("unhurried")


@pytest.fixture
def colleague(tmp_path, github, forker, desk, unhurried):
    """Another person, on another machine."""
    other = Desk(tmp_path / "colleague", github, forker)
    github.accounts["made-up-token-of-a-colleague"] = "colleague"
    other.env |= {"GH_TOKEN": "made-up-token-of-a-colleague", "FORKER_UNHURRIED": "1"}
    return other


def details(desk):
    return {row["number"]: row["note"] for row in desk.cli("list", "--json").json["issues"]}


# Parents


@pytest.mark.parametrize("home", ["labelled", "unlabelled", "elsewhere"])
def test_the_parts_of_an_epic_wait_while_it_does(desk, home):
    part, inner, blocker = desk.open(3)
    repo = desk.github.repository("acme/plans") if home == "elsewhere" else desk.repo
    epic = repo.open("UNVOUCHED" * (home != "labelled"), labels=["tasklist"] * (home == "labelled"))
    part.parent, inner.parent = epic, part
    name = "acme/plans#1" if home == "elsewhere" else "#4"
    epic.label("on hold")
    assert "UNVOUCHED" not in desk.start().model
    assert desk.task(2)["owner"].endswith(f'its parent {name} is labelled "on hold"')
    assert ready(desk) == [3]

    epic.unlabel("on hold")
    epic.blockers.append(blocker)
    desk.cli("pull")
    assert details(desk)[2] == f"its parent {name} waits for #3"
    blocker.close()
    assert "#2 is free to take again" in desk.pull().model
    epic.label("needs-input")
    assert f"its parent {name} waits for a maintainer's answer" in denial(desk, 2)


@pytest.mark.parametrize(
    ("blockers", "parents", "free"),
    [
        ({1: [2]}, {2: 1, 3: 1, 4: 1}, {2}),  # The epic waits for its own part.
        ({1: [4], 4: [2]}, {2: 1, 3: 1}, {2}),
        ({1: [2]}, {2: 1, 3: 2, 4: 1}, {3}),
        ({1: [4], 3: [2]}, {2: 1, 4: 3}, {2, 4}),  # Each epic waits for a part of the other.
    ],
)
def test_a_parent_holds_back_nothing_that_it_waits_for(blockers, parents, free):
    scene = Scene().issue(4)
    for number, others in blockers.items():
        scene.issue(number, blockers=tuple(map(Link, others)))
    for number, parent in parents.items():
        scene.issue(number, parent=Link(parent))
    assert {n for n, item in scene.plan().items.items() if item.state == "ready"} == free


def test_a_parent_that_was_not_read_is_no_yes():
    item = Scene().issue(1, parent=Link(9)).plan().items[1]
    assert (item.state, item.reason.words) == ("blocked", "its parent #9 has not been read yet")


# A start looks first


def test_a_start_is_denied_for_what_happened_since_the_last_sync(desk, colleague):
    _, fixed, held, blocked, free = desk.open(5)
    desk.start()
    colleague.cli("start", 1)
    desk.repo.open_pr("", "Fixes #2", author="colleague", link=False)
    fixed.assign("colleague")
    held.label("on hold")
    blocked.blockers.append(free)
    for number, words in {
        1: "is in progress by colleague",
        2: "is assigned to colleague, and is not free, as colleague's pull request #6 will close",
        3: 'is labelled "on hold"',
        4: "waits for #5",
    }.items():
        said = denial(desk, number)
        assert words in said and f"`tasksync start {number}`" in said
        assert words in desk.cli("start", number).out
        assert denial(desk, number) == ""


def test_a_start_costs_one_point_and_goes_by_what_it_reads(desk):
    blocker, blocked, part = desk.open(3)
    blocked.blockers.append(blocker)
    part.parent = desk.repo.open("Epic", labels=[], age=60)
    desk.start()
    desk.requests()
    before = desk.github.points
    assert denial(desk, 3) == ""
    assert (len(desk.requests()), desk.github.points - before) == (1, 1)
    blocker.close()
    assert denial(desk, 2) == ""


def test_an_issue_that_has_lost_the_label_is_not_started(desk):
    (issue,) = desk.open()
    desk.start()
    issue.unlabel("tasklist")
    assert "#1 is no longer tracked" in denial(desk, 1)


@pytest.mark.parametrize("fault", [faults.status(500), lambda *_: time.sleep(30)])
def test_the_cache_decides_when_github_does_not_answer(desk, fault):
    desk.open(2)[1].label("on hold")
    desk.start()
    faults.inject(desk.github, fault)
    assert denial(desk, 1) == ""
    assert "on hold" in denial(desk, 2)


# Rework


@pytest.mark.parametrize("branch", ["feature", "tasksync/1-issue-1"])
def test_a_rework_is_its_authors_unless_a_run_made_the_pull_request(desk, colleague, branch):
    (issue,) = desk.open()
    pull = desk.repo.open_pr("", "Fixes #1", branch, author="colleague")
    desk.start()
    pull.review("CHANGES_REQUESTED", body="Not so.")
    if branch == "feature":
        assert "colleague's pull request #2" in desk.cli("next", code=1).err
        assert "in-progress" not in issue.labels
    taker = colleague if branch == "feature" else desk
    taker.start()
    assert taker.cli("next", "--json").json["issue"] == 1


def test_a_rework_goes_back_to_the_list_that_delivered_it(desk):
    desk.open()
    desk.start()
    take(desk, 1)
    pull = desk.repo.open_pr("", "Fixes #1", author="an-app[bot]")
    desk.finish(1)
    pull.review("CHANGES_REQUESTED", body="Not so.")
    assert "#1 is pending again" in desk.pull().model
    assert denial(desk, 1) == ""


# `next`


def test_next_goes_on_with_what_an_ended_session_left(desk, colleague, agent):
    issues = desk.open(5)
    issues[0].label("P0")
    evening = agent("evening")
    take(evening, 5)
    evening.end()
    morning = agent("morning")
    assert "owner" not in morning.task(5)
    colleague.start()
    assert "in progress by" in denial(colleague, 5)
    taken = morning.cli("next", "--json").json
    assert taken["issue"] == 5 and "a session that has ended" in taken["notes"][0]
    assert morning.cli("next", "--json").json["issue"] == 1
    morning.cli("release", 5)
    assert "in-progress" not in issues[4].labels


def test_next_works_in_a_plain_shell(desk):
    (issue,) = desk.open()
    ran = desk.run("next", CLAUDE_PID=None)
    assert ran.code == 0 and "`tasksync release 1`" in ran.out and "in-progress" in issue.labels
    assert desk.run("release", 1, CLAUDE_PID=None).code == 0 and "in-progress" not in issue.labels


# The end of a wait


@pytest.mark.parametrize("how", ["start", "task", "offline", "complete", "close"])
def test_resuming_or_closing_ends_the_wait_for_an_answer(desk, how):
    (issue,) = desk.open()
    desk.start()
    desk.cli("ask", 1, "Which format?")
    assert "Only if the user has answered here: `tasksync start 1`" in denial(desk, 1)
    assert "needs-input" in issue.labels
    if how == "start":
        assert "waits for a maintainer's answer" in desk.cli("start", 1).out
    elif how == "task":
        desk.update(1, "in_progress")
    elif how == "offline":
        faults.inject(desk.github, faults.status(500))
        desk.cli("start", 1)
        faults.heal(desk.github)
        desk.cli("pull")
        desk.stop()
    elif how == "complete":
        issue.pulls[9] = "OPEN"
        desk.finish(1)
    else:
        issue.close()
        desk.other("later").start()
    assert "needs-input" not in issue.labels


def test_a_label_whose_reply_was_lost_goes_too(desk):
    (issue,) = desk.open()
    desk.repo.add_label("needs-input")
    desk.start()
    faults.inject(desk.github, faults.lost_reply, faults.mutations)
    desk.cli("ask", 1, "Which format?")
    assert "needs-input" in issue.labels
    faults.inject(desk.github, faults.status(500))
    desk.update(1, "in_progress")
    assert denial(desk, 1) == ""
    faults.heal(desk.github)
    desk.stop()
    assert "needs-input" not in issue.labels


def test_a_wait_that_begins_during_the_work_stands(desk):
    (issue,) = desk.open()
    desk.start()
    desk.update(1, "in_progress", background=False)
    issue.label("needs-input")
    issue.timeline[-1].at += 5
    desk.stop()
    desk.cli("sync")
    assert {"needs-input", "in-progress"} <= set(issue.labels)


# `check` and `publish`


def findings(desk):
    return {
        (x["code"], x["issue"]): x["message"] for x in desk.run("check", "--json").json["findings"]
    }


def test_an_issue_that_waits_for_review_is_not_idle(desk):
    desk.open(3, age=8 * 86_400, labels=["tasklist", "in-progress"])[0].pulls[9] = "OPEN"
    desk.repo.open_pr("", "Fixes #2", base="develop")
    assert list(findings(desk)) == [("stale-progress", 3)]


@pytest.mark.parametrize(
    "body",
    [
        "## Blocked by\n\n- #1 (the schema)\n- #2 (the importer, see #3)\n\nUnlike #3.",
        "**Blocked by:**\r\n1. [ ] #1: the schema, as in #3\r\n2. The importer, #2\r\n\r\n#3",
        "Blocked by #1 (the schema, as in #3) and #2 (the importer). Then #3.",
    ],
)
def test_check_sees_each_blocker_in_a_list(desk, body):
    desk.open(3)
    desk.open(body=body)
    assert "waits for #1, #2, but" in findings(desk)["unlinked-blocker", 4]


def test_a_milestone_that_is_missing_and_issues_that_are_off_are_said(desk):
    desk.open()[0].milestone = "v1"
    desk.settings('milestone = "v2"')
    assert 'no open milestone "v2"' in desk.start().user
    assert ("no-milestone", None) in findings(desk)
    desk.settings('milestone = "V1"')
    assert not findings(desk)
    desk.repo.has_issues = False
    assert ("issues-off", None) in findings(desk)


def test_a_published_step_is_plain_text(desk):
    (issue,) = desk.open(body="- [ ] Read the file")
    a_minute_passes(issue)
    desk.start()
    desk.cli("expand", 1)
    (step,) = set(desk.tasks()) - {"1"}
    desk.cli("publish", step, "--parent", 1)
    assert desk.repo.issues[2].body.startswith("Read the file\n\n<!-- tasksync:")
