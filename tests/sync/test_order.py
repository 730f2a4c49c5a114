"""Best first: in `list`, in the opening list, for `next`, and for a place in the list."""

import re

import pytest

from tests.support import faults
from tests.support.agents import listed
from tests.support.desk import NOTHING

pytestmark = pytest.mark.usefixtures("unhurried")


def ranked(desk, *labels):
    return [desk.open(labels=["tasklist", *filter(None, [name])])[0] for name in labels]


@pytest.mark.parametrize(
    "worst_first",
    [
        ("P4", "p3", "", "P1", "p0"),
        ("priority: low", "", "Priority: High", "PRIORITY: CRITICAL"),
        ("priority/low", "priority/medium", "priority/high", "priority/urgent"),
        ("low priority", "high-hopes", "prio-high", "P0-critical"),
    ],
)
def test_the_usual_spellings(desk, worst_first):
    best_first = [issue.number for issue in reversed(ranked(desk, *worst_first))]
    assert listed(desk) == best_first


def test_the_opening_list_and_next_have_the_same_order(desk):
    ranked(desk, "P3", "", "P0")
    opening = desk.start().model
    assert re.findall(r"(?m)^#(\d)", opening) == ["3", "2", "1"]
    assert "The best come first" in opening
    assert [desk.cli("next", "--json").json["issue"] for _ in range(3)] == [3, 2, 1]


def test_the_field_beats_the_label_and_a_change_to_it_is_seen(desk):
    first, second, _ = ranked(desk, "P0", "P4", "")
    first.fields["Priority"], second.fields["Priority"] = "Low", "Urgent"
    desk.start()
    assert listed(desk) == [2, 3, 1]
    second.fields = {"Effort": "High"}  # with no move of updatedAt
    assert listed(desk) == [3, 1, 2]


@pytest.mark.parametrize(
    ("names", "order"),
    [('"fire", "smoke"', [4, 2, 3, 1]), ('"fire"', [4, 1, 2, 3])],
)
def test_a_projects_own_labels(desk, names, order):
    desk.settings(f"priority = [{names}]")
    ranked(desk, "smoke", "", "P0", "FIRE")
    assert listed(desk) == order


def test_a_blocker_takes_the_best_rank_of_what_waits_for_it(desk):
    _, root, middle, top, child = ranked(desk, "P1", "P4", "P4", "P0", "P3")
    top.blockers.append(middle)
    middle.blockers.append(root)
    child.parent = top
    assert listed(desk) == [2, 1, 3, 4, 5]  # The last three wait, and all have the best rank.


def test_ties_go_to_the_earlier_milestone_then_the_older_issue(desk):
    issues = desk.open(5)
    desk.repo.due = {"soon": 2e9, "late": 2.1e9}
    for issue, milestone in zip(issues, (None, "undated", "late", "soon", "soon"), strict=True):
        issue.milestone = milestone
    assert listed(desk) == [4, 5, 3, 2, 1]


def test_a_better_issue_takes_the_place_of_an_untouched_one(desk):
    desk.settings("max_tasks = 3")
    desk.open(3)
    desk.start()
    desk.update(3, description=desk.task(3)["description"] + "\nA note")
    ranked(desk, "P0", "")
    told = desk.pull().model
    assert list(desk.tasks()) == ["1", "3", "4"]
    assert "#4 opened" in told and "#2 is no longer tracked (it made room" in told
    assert desk.pull() == NOTHING


def test_next_reaches_past_a_list_that_is_full_of_touched_tasks(desk):
    desk.settings("max_tasks = 1")
    desk.open()
    desk.start()
    desk.update(1, owner="me")
    ranked(desk, "P0")
    assert desk.cli("next", "--json").json["task"] == "2"
    assert desk.statuses() == {1: "pending", 2: "in_progress"}


def test_an_issue_that_is_not_free_does_not_crowd_out_one_that_is(desk):
    desk.settings("max_tasks = 1")
    ranked(desk, "P0", "P4")[0].assign("colleague")
    desk.start()
    assert list(desk.tasks()) == ["2"]


def test_a_completion_on_hold_takes_no_place(desk):
    desk.settings('max_tasks = 1\nclose = "never"')
    desk.open(2)
    desk.start()
    desk.finish(1)
    desk.cli("pull")
    assert desk.statuses() == {1: "completed", 2: "pending"}


@pytest.mark.parametrize("key", ["priority", "skip_labels"])
@pytest.mark.parametrize("value", ["3", "[1]", '[""]'])
def test_a_wrong_setting_is_named(desk, key, value):
    desk.settings(f"{key} = {value}")
    assert key in desk.cli("list", code=2).err


def test_a_server_without_issue_fields_ranks_by_label_and_says_nothing(desk):
    _, best = ranked(desk, "", "P0")
    errors = [
        {"message": "Field 'issueFieldValues' doesn't exist on type 'Issue'"},
        {"message": "No such type IssueFieldSingleSelectValue"},
    ]
    old = faults.status(200, {"errors": errors})
    faults.inject(desk.github, old, lambda request: "IssueFieldSingle" in request.query)
    assert desk.start().user == ""
    assert desk.cli("next", "--json").json["issue"] == 2
    assert (desk.finish(2), best.state) == (NOTHING, "CLOSED")
