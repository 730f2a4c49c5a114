"""The runner's state machine, briefly, and stories that are played on it."""

import os
import time
from collections import Counter

import pytest

from tasksync.fake_github.tracker import VIEWER
from tests.support.machine.promises import PROGRESS
from tests.support.run_machine.promises import visibly_waits
from tests.support.run_machine.run import fresh_world, play

SEEDS = range(1, 1 + int(os.environ.get("RUN_MACHINE_SEEDS", 1)))  # `make mutants` asks for more
# About half of what one seed reaches. Below that, the machine has gone quiet.
AT_LEAST = Counter({"steps": 80, "overlaps": 5, "lost replies": 1, "checked heads": 2})
TRIES = 3  # of a push, and of the fetch after each


def test_the_promises_hold_through_random_moves_and_faults():
    reached = sum(map(play, SEEDS), Counter())
    assert not AT_LEAST - reached, reached


@pytest.fixture
def world():
    with fresh_world() as world:
        world.open_issue()
        yield world


def turns(world, *kinds):
    """The next turns. It fails if there is one more."""
    world.choose_turn = iter(kinds).__next__


def lose_the_reply_to_a_push(world, desk):
    """The push goes through, and the remote is away until the run has given up on it."""
    world.go_on(desk, ["pushed"])
    world.cut(desk, "git", TRIES * (1 + TRIES))
    world.go_on(desk)


def test_a_machine_that_did_not_ask_takes_the_answered_issue_up(world):
    (first, second), (issue,) = world.desks, world.open_issues()
    turns(world, "asks", "works")
    world.go_on(first)
    world.answer(issue)
    world.go_on(second)
    assert world.open_pulls() and issue.labels == ["tasklist"]


def test_a_delivery_whose_reply_was_lost_is_not_forgotten(world):
    first, second = world.desks
    turns(world, "works")
    world.go_on(first, ["checked"])
    lose_the_reply_to_a_push(world, first)
    world.go_on(second)
    assert world.team.branches() == ["main", world.open_pulls()[0].head]


def test_a_question_is_asked_although_the_reply_to_its_note_was_lost(world):
    (first, _), (issue,) = world.desks, world.open_issues()
    turns(world, "asks")
    world.go_on(first, ["worked"])
    lose_the_reply_to_a_push(world, first)
    assert visibly_waits(issue)


def test_an_old_survey_does_not_answer_feedback_again(world):
    first, second = world.desks
    world.go_on(first)
    world.ask_for_change(pull := world.open_pulls()[0], "comment")
    world.go_on(first, ["checked"])
    world.go_on(first, ["pushed"])
    world.kill(first)
    world.leases_run_out(False)
    world.go_on(second, ["read"])
    world.go_on(second, ["fetch"])
    world.go_on(first)
    world.go_on(second)
    assert len(pull.comments) == 2


@pytest.mark.parametrize("is_by_comment", [True, False])
def test_a_person_frees_an_issue_although_the_run_that_gave_up_was_killed(world, is_by_comment):
    (first, second), (issue,) = world.desks, world.open_issues()
    first.env["TASKSYNC_RUN_ATTEMPTS"] = second.env["TASKSYNC_RUN_ATTEMPTS"] = "1"
    turns(world, "gives up", "works")
    world.go_on(first, ["worked"])
    while not visibly_waits(issue):
        world.go_on(first, ["written"])
    world.kill(first)
    (world.answer if is_by_comment else world.take_label_off)(issue)
    world.leases_run_out(False)
    world.go_on(second)
    assert world.open_pulls()


def test_a_question_outlasts_an_outage_of_github(world):
    (first, second), (issue,) = world.desks, world.open_issues()
    turns(world, "asks")
    world.go_on(first, ["worked"])
    world.cut(first, "GitHub", 100)
    world.go_on(first)
    world.go_on(second)
    assert visibly_waits(issue) and issue.labels == ["tasklist", "needs-input"]


def test_feedback_that_comes_as_saved_work_is_taken_up_reaches_an_agent(world):
    first, second = world.desks
    world.go_on(first)
    world.ask_for_change(pull := world.open_pulls()[0], "comment")
    world.go_on(first, ["checked"])
    world.cut(first, "GitHub", TRIES)
    world.go_on(first)
    world.go_on(second, ["written"])
    world.ask_for_change(pull, "comment")
    assert world.go_on(second, ["agent"])


def test_a_second_run_leaves_an_issue_with_an_agent_alone(world):
    first, second = world.desks
    world.go_on(first, ["agent"])
    world.go_on(second)
    world.go_on(first)
    assert len(world.open_pulls()) == 1


def test_work_that_needs_an_ignored_file_is_not_delivered(world):
    world.choose_turn = lambda: "needs an ignored file"
    world.go_on(world.desks[0])
    assert not world.open_pulls()


def test_checked_work_outlasts_an_outage_of_github(world):
    first, second = world.desks
    world.go_on(first, ["checked"])
    world.cut(first, "GitHub", TRIES)
    world.go_on(first)
    assert not world.open_pulls()
    world.go_on(second)
    assert world.open_pulls()


def test_a_run_that_overslept_its_lease_leaves_the_work_on_the_remote_standing(world):
    first, second = world.desks
    turns(world, "adds a test")
    world.go_on(first, ["checked"])
    world.go_on(first, ["pushed"])
    world.leases_run_out(True)
    world.go_on(second, ["pushed"])
    world.kill(second)
    world.go_on(first)
    world.leases_run_out(False)
    world.go_on(first)
    assert world.open_pulls()


def test_a_run_that_overslept_its_lease_does_not_hide_the_next_runs_work(world):
    first, second = world.desks
    turns(world, "works", "works")
    world.go_on(first, ["worked"])
    world.leases_run_out(True)
    world.go_on(second, ["checked"])
    world.cut(second, "GitHub", TRIES)
    world.go_on(second)
    world.go_on(first)
    world.go_on(first)
    assert world.open_pulls()


def test_a_label_that_a_run_sets_after_it_overslept_does_not_strand_the_issue(world):
    (first, second), (issue,) = world.desks, world.open_issues()
    turns(world, "hits an outage", "works", "works")
    world.go_on(first, ["pushed"])
    world.leases_run_out(True)
    world.go_on(second)
    world.go_on(first)
    world.go_on(second)
    assert world.open_pulls() and issue.labels == ["tasklist"]


def test_a_run_that_overslept_leaves_a_later_label_alone(world):
    (first, second), (issue,) = world.desks, world.open_issues()
    turns(world, "works", "hits an outage")
    world.go_on(first, ["worked"])
    world.leases_run_out(True)
    world.go_on(second)
    time.sleep(2)  # GitHub's times have whole seconds, and so has the reading of its clock.
    issue.label(PROGRESS, by=VIEWER)
    world.go_on(first)
    world.go_on(first)
    assert PROGRESS in issue.labels
