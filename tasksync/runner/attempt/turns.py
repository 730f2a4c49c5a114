"""One turn of a conversation in an attempt: take it, and judge how the agent's has ended."""

import time

from tasksync.runner.attempt import prompt, reading
from tasksync.runner.attempt.agent import Conversation, Turn
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.state import Claims
from tasksync.runner.endings import INTERRUPTED, Ending
from tasksync.text import incoming, screen
from tasksync.text.wording import sentence


def take(a: Attempt, conversation: Conversation, text: str) -> Turn:
    """The conversation goes on after its share of the budget, for as long as there is another.

    Under `--watch` it also waits out a usage limit.
    """

    def has_reported() -> bool:
        said = a.channel.read(Claims()) if conversation is a.agent else Claims(completed=True)
        return said.completed or bool(said.question)

    def why_stop() -> str:
        reading.answer_requests(a)
        return a.space.why_stop()

    while True:
        _wait_for_reset(a)
        if a.job.stopping:
            return Turn("stopped", "")
        before = conversation.cost
        with a.run.budget.share(lambda: conversation.cost) as dollars:
            if dollars == 0:
                return Turn("over_budget", "")
            a.space.log(f"Told Claude Code ({conversation.id}):\n{text}")
            turn = conversation.say(text, why_stop, has_reported, dollars)
        a.space.log(f"Claude Code ended ({turn.ended}):\n{turn.words}")
        if turn.api_fault == "limit":
            a.run.pause_until(turn.resets_at)
        may_go_on = turn.api_fault == "limit" and a.run.options.watch
        may_go_on |= turn.ended == "over_budget" and conversation.cost > before
        if not may_go_on or (conversation is a.agent and has_reported()):
            return turn
        text = prompt.GO_ON


def ending_of(a: Attempt, turn: Turn) -> Ending | None:
    """None if the agent has handed in work, whatever became of its last request."""
    if turn.ended == "stopped":
        return INTERRUPTED
    if a.agent.edits_are_off and not a.has_work:
        return Ending("edits_refused", "the agent changed nothing")
    if a.claims.question:
        return asked(a.claims)
    if a.claims.completed:
        return None
    if turn.api_fault == "refusal":
        return Ending("model_refused", f"the model's API refused the work: {_last(turn.words)}")
    if turn.api_fault:
        kind = "usage_limit" if turn.api_fault == "limit" else "outage"
        return Ending(kind, f"Claude Code could not use the model's API: {_last(turn.words)}")
    if turn.ended in ("timeout", "stalled", "over_budget"):
        return cut_short(a, turn.ended)
    if turn.ended == "crashed" and not a.agent.has_used_tools and not a.has_work:
        return Ending(
            "no_agent",
            f"Claude Code did not start: {_last(turn.words)} Check the arguments after `--`, "
            "and that `claude -p hello` works.",
        )
    if turn.ended == "crashed":
        return Ending("crashed", f"Claude Code crashed: {_last(turn.words)}")
    how = "" if turn.ended == "completed" else f" ({turn.ended.replace('_', ' ')})"
    return Ending("unfinished", f"the agent ended{how} without completing its task", turn.words)


def asked(claims: Claims) -> Ending:
    return Ending("asked", claims.question.partition("\n")[0], question=claims.question)


def cut_short(a: Attempt, why: str) -> Ending:
    """For a turn or a command that tasksync has stopped."""
    words = {
        "stalled": f"the agent was silent for {a.settings.run.stall} s (`stall`)",
        "timeout": f"it ran into the timeout of {a.settings.run.timeout} s",
        "over_budget": "it has used up its share of the budget, and the next run goes on with it",
    }
    return Ending(why, words[why]) if why in words else INTERRUPTED


def _wait_for_reset(a: Attempt) -> None:
    if not a.run.options.watch or time.time() >= a.run.paused_until:
        return
    began, step = time.monotonic(), a.job.step
    a.job.set_step("paused")
    while time.time() < a.run.paused_until and not a.job.stopping:
        time.sleep(0.2)
    a.job.set_step(step)
    a.space.deadline += time.monotonic() - began


def _last(output: str) -> str:
    return sentence(incoming.line(screen.screened(output)[-300:]) or "no reason was given")
