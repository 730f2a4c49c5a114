"""The runner's state machine, briefly, and stories that are played on it."""

import os
import time
from collections import Counter

import pytest

from tasksync.fake_github.tracker import VIEWER
from tests.support.machine.promises import PROGRESS
from tests.support.run_machine import disks
from tests.support.run_machine.promises import said_by, visibly_waits
from tests.support.run_machine.run import fresh_world, play

# The first has `setup`, and the second two workers, stacks and lag. `make mutants` asks for more.
SEEDS = [1, 14, *range(2, int(os.environ.get("RUN_MACHINE_SEEDS", 0)))]
MOVES = 36 if SEEDS[2:] else 12
# About half of what the two reach. Below that, the machine has gone quiet.
AT_LEAST = Counter({"steps": 60, "overlaps": 3, "checked heads": 2})
TRIES = 3  # of a push, and of the fetch after each


def test_the_promises_hold_through_random_moves_and_faults():
    reached = sum((play(seed, MOVES) for seed in SEEDS), Counter())
    assert not AT_LEAST - reached, reached


@pytest.fixture
def world():
    with fresh_world() as world:
        world.open_issue()
        yield world


def turns(world, *kinds):
    """The next turns. It fails if there is one more."""
    left = iter(kinds)
    world.choose_turn = lambda prompt: next(left)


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
    turns(world, "forgets to finish", "forgets to finish", "works")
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
    world.choose_turn = lambda prompt: "needs an ignored file"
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
    world.go_on(first, ["write"])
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


def test_a_reviewers_question_is_answered_once_although_the_reply_was_lost(world):
    (first, second), (issue,) = world.desks, world.open_issues()
    turns(world, "works", "changes nothing")
    world.go_on(first)
    world.ask_why(pull := world.open_pulls()[0], "inline")
    world.go_on(first, ["worked"])
    world.go_on(first, ["written"])
    world.kill(first)
    world.leases_run_out(False)
    world.go_on(second)
    assert len(said_by(VIEWER, pull)) == 1 and issue.labels == ["tasklist"]


def test_work_that_is_in_no_pull_request_outlasts_its_clone(world):
    turns(world, "writes an ignored file", "hits an outage")
    world.open_issue()
    world.go_on(world.desks[0], ["agent"])
    world.refuse(world.desks[0], "refs/tasksync/saved/")
    world.go_on(world.desks[0])
    assert world.promises.reached["files that were found again"] == 3


def test_an_earlier_turns_work_is_kept_although_the_agent_has_left_its_branch(world):
    turns(world, "forgets to finish", "plays with git, and breaks the check", "works")
    world.go_on(world.desks[0])
    assert world.open_pulls() and world.promises.reached["files that were found again"] == 3


@pytest.mark.skipif(not disks.CAN_BE_MOUNTED, reason="needs a mount namespace")
@pytest.mark.parametrize("place", ["worked", "checked"])
def test_work_goes_on_after_a_disk_has_been_full(world, place):
    first, _ = world.desks
    world.go_on(first, [place])
    world.fill_disk(first, 1000)
    world.go_on(first)
    assert not any(lease.attempts for lease in world.team.leases().values())
    world.leases_run_out(False)
    world.go_on(first)
    (pull,) = world.open_pulls()
    assert "work-1-2" in world.team.changed(pull.head)
