"""One turn of a conversation in an attempt: take it, and judge how the agent's has ended."""

import time
from collections.abc import Callable

from tasksync.runner import prompt
from tasksync.runner.agent import Conversation, Turn
from tasksync.runner.agent_space import Workspace
from tasksync.runner.endings import Ending
from tasksync.runner.model import sentence
from tasksync.runner.reporting import Claims
from tasksync.runner.run_state import RunState
from tasksync.settings import Settings
from tasksync.text import incoming, screen


def take(
    run: RunState,
    space: Workspace,
    conversation: Conversation,
    text: str,
    has_reported: Callable[[], bool],
    on_pause: Callable[[bool], None],
) -> Turn:
    """Under `--watch`, a usage limit is waited out, and then the same conversation goes on."""
    while True:
        _wait_for_reset(run, space, on_pause)
        if space.why_stop() == "stopped":
            return Turn("stopped", "")
        space.log(f"Told Claude Code ({conversation.id}):\n{text}")
        turn = conversation.say(text, space.why_stop, has_reported)
        space.log(f"Claude Code ended ({turn.ended}):\n{turn.words}")
        if turn.api_fault != "limit":
            return turn
        run.pause_until(turn.resets_at)
        is_done = conversation is space.agent and has_reported()
        if is_done or not run.options.watch:
            return turn
        text = prompt.go_on()


def ending_of(
    turn: Turn, claims: Claims, agent: Conversation, has_work: bool, settings: Settings
) -> Ending | None:
    """None if the agent has handed in work, whatever became of its last request."""
    if turn.ended == "stopped":
        return cut_short(turn.ended, settings)
    if agent.edits_are_off and not has_work:
        return Ending("edits_refused", "the agent changed nothing")
    if claims.question:
        return asked(claims)
    if claims.completed:
        return Ending("closed") if claims.reason else None
    if turn.api_fault == "refusal":
        return Ending("model_refused", f"the model's API refused the work: {_last(turn.words)}")
    if turn.api_fault:
        kind = "usage_limit" if turn.api_fault == "limit" else "outage"
        return Ending(kind, f"Claude Code could not use the model's API: {_last(turn.words)}")
    if turn.ended in ("timeout", "stalled"):
        return cut_short(turn.ended, settings)
    if turn.ended == "crashed" and not agent.has_used_tools and not has_work:
        return Ending(
            "no_agent",
            f"Claude Code did not start: {_last(turn.words)} Check the arguments after `--`, "
            "and that `claude -p hello` works.",
        )
    how = "" if turn.ended == "completed" else f" ({turn.ended.replace('_', ' ')})"
    return Ending("unfinished", f"the agent ended{how} without completing its task", turn.words)


def asked(claims: Claims) -> Ending:
    return Ending("asked", claims.question.partition("\n")[0])


def cut_short(why: str, settings: Settings) -> Ending:
    """For a turn or a command that tasksync has stopped."""
    if why == "stopped":
        return Ending("interrupted", "it was interrupted")
    if why == "stalled":
        return Ending(why, f"the agent was silent for {settings.run.stall} s (`stall`)")
    return Ending("timeout", f"it ran into the timeout of {settings.run.timeout} s")


def _wait_for_reset(run: RunState, space: Workspace, on_pause: Callable[[bool], None]) -> None:
    if not run.options.watch or time.time() >= run.paused_until:
        return
    began = time.monotonic()
    on_pause(True)
    while time.time() < run.paused_until and space.why_stop() != "stopped":
        time.sleep(0.2)
    on_pause(False)
    space.deadline += time.monotonic() - began


def _last(output: str) -> str:
    words = incoming.line(screen.screened(output)[-300:])
    return sentence(words or "no reason was given")
