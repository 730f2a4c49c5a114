"""What the real Claude Code spends under `--budget`, and what it says when an account is empty."""

import pytest

from tests.real_claude.test_run import bash, complete, lane, raising, team, with_claude
from tests.support.claude_rig import ApiError, Text

__all__ = ["team"]

USAGE = {"input_tokens": 10, "output_tokens": 6_000}  # of each request
SPENT = "You have reached your specified API usage limits. You will regain access on 2099-01-01."


@pytest.fixture
def costly(team, model, monkeypatch):
    answer = model._answer
    monkeypatch.setattr(model, "_answer", lambda body: answer(body) | {"usage": USAGE})
    with_claude(team.first, model)
    return model


def costs(team, model):
    """What the run has spent, and what one request costs."""
    spent = sum(row["cost"] for row in team.last.json["issues"])
    return spent, spent / len(model.requests)


def test_two_workers_overspend_the_budget_by_one_request_each_at_most(team, costly):
    team.first.open(3)
    for number in (1, 2, 3):
        costly.script(*[bash("echo more >> half")] * 40, lane=lane(number))
    outcomes = team.run("--budget", 1, "--workers", 2)
    spent, of_one = costs(team, costly)
    assert outcomes == {1: "stopped", 2: "stopped"} and 1 <= spent <= 1 + 2 * of_one < 1.5
    assert team.saved() == [1, 2] and not any(x.attempts for x in team.leases().values())


def test_a_resumed_conversation_gets_only_what_is_left(team, costly):
    """Claude Code reports the conversation's total, but holds its limit against the new turn."""
    team.first.open()
    first_turn = [*[bash("echo more >> half")] * 2, complete(1), Text("Done.")]
    costly.script(*first_turn, *[bash("echo more >> half")] * 40, lane=lane(1))
    assert team.run("--budget", 1, TASKSYNC_VERIFY="test ! -e half") == {1: "stopped"}
    spent, of_one = costs(team, costly)
    assert "exit code 1" in costly.requests[-1].text and 1 <= spent <= 1 + of_one < 1.25


def test_an_accounts_spend_limit_is_nobodys_trouble(team, model):
    team.first.open(2)
    with_claude(team.first, model)
    refusal = raising(ApiError(400, "invalid_request_error", SPENT))
    model.script(bash("touch half"), *[refusal] * 9, lane=lane(1))
    assert team.run(code=3) == {1: "stopped"} and "usage limits" in team.detail(1)
    assert team.saved() == [1] and not any(x.attempts for x in team.leases().values())
