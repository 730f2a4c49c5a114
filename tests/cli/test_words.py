"""Each message says what happened and what happens next, and "push" is git's word."""

import pytest

from tests.support import faults
from tests.support.views import held, standing
from tests.support.workshop import Workshop

pytestmark = pytest.mark.usefixtures("unhurried")


def test_after_git_push_the_views_say_when_the_issue_closes(desk):
    desk.settings('close = "landed"')
    project = Workshop(desk).furnish()
    issue = project.begin()
    assert "its work has landed on the default branch" in desk.cli("whisper", "--full").out
    project.commit()
    assert "its work has landed on the default branch" in desk.cli("done", 1).out
    desk.stop()
    assert held(desk) == {1: "landed"}
    project.sh("git push -q")
    for view in ("list", "status"):
        said = desk.cli(view).out
        assert "closes when this turn ends" in said and "push" not in said.replace(
            str(desk.cwd), ""
        )
    assert standing(desk) == ("done", "unpushed")
    desk.stop()
    assert issue.state == "CLOSED"


def test_a_close_says_as_what(desk):
    desk.open(3)
    assert "closes as a duplicate of #3 when" in desk.cli("done", 1, "--duplicate-of", 3).out
    desk.cli("done", 2, "--reason", "not-planned")
    said = desk.cli("status").out
    assert "#1 closes as a duplicate of #3 when" in said and "#2 closes as not planned" in said


def test_ask_says_whether_the_question_is_posted_and_start_that_it_has_no_answer(desk):
    first, second = desk.open(2)
    desk.start()
    assert "The question is posted" in desk.cli("ask", 1, "Why?").out
    said = desk.cli("start", 1).out + desk.prompt().model
    assert "waits for a maintainer's answer" in said and "free to take" not in said
    faults.inject(desk.github, faults.status(502))
    assert "is queued, and is posted when this turn ends" in desk.cli("ask", 2, "How?").out
    faults.heal(desk.github)
    assert (len(first.comments), len(second.comments)) == (1, 0)
    desk.stop()
    assert len(second.comments) == 1


def test_list_calls_only_what_has_a_blocker_blocked(desk):
    reviewed, assigned, waiting, blocked = desk.open(4)
    reviewed.pulls[9] = "OPEN"
    assigned.assign("someone")
    waiting.label("needs-input")
    blocked.blockers.append(reviewed)
    rows = [row.split("Issue")[0][6:].strip() for row in desk.cli("list").out.splitlines()[1:]]
    assert rows == ["in review", "assigned", "needs input", "blocked"]
    assert {row["state"] for row in desk.cli("list", "--json").json["issues"]} == {"blocked"}
    assert desk.start().model.count("blocked") == 1
