"""Whose trouble a failed attempt is, and what the user can do about it."""

from tasksync.proof.run_check import as_written
from tasksync.runner import agent
from tasksync.runner.agent_space import Workspace
from tasksync.runner.endings import Ending
from tasksync.runner.model import sentence
from tasksync.runner.run_state import RunState
from tasksync.runner.turns import cut_short
from tasksync.settings import Settings
from tasksync.text.wording import some


def after_trying(
    default: str, failure: Ending, run: RunState, space: Workspace, if_code: int = 0
) -> Ending:
    """It is the project's trouble if the commit `default` fails too. If unknown, the issue's.

    With `if_code`, only a failure with that exit code counts as the same.
    """
    with space.clone.visiting(default):
        checked = space.checker.check(default, is_other_code=True)
    code, output = checked.result.code, checked.ran.output
    if checked.ran.stopped == "stopped":
        return cut_short("stopped", run.settings)
    if checked.ran.stopped or not code or if_code not in (0, code):
        return failure
    if checked.is_setup:
        return setup_fails(code, output)
    if failure.kind != "red_check":
        return failure
    run.failed_tip = default
    words = (
        f"`{as_written(run.settings.verify)}` fails with exit code {code} on the default branch "
        "too. Mend the default branch, correct `verify`, or install what it needs with `setup` "
        "under [run]"
    )
    return Ending("red_default", words, output)


def setup_fails(code: int, output: str) -> Ending:
    words = (
        f"`setup` failed with exit code {code} on the default branch. Mend it, or change `setup` "
        "under [run]"
    )
    return Ending("setup_fails", words, output)


def with_refusals(ending: Ending, space: Workspace, settings: Settings) -> Ending:
    """A failure that follows a refusal names it, and the setting that lifts it."""
    detail = ending.detail
    if refused := ", ".join(sorted(space.agent.refused)):
        remedy = "Allow what the work needs in its settings, or with `--allowedTools` after `--`"
        if settings.run.sandbox:
            remedy = "`allow_write` and `allow_read` under [run] widen the sandbox"
        elif space.agent.edits_are_off:
            remedy = f"To allow edits, run {agent.ALLOW_EDITS}"
        detail = f"{sentence(detail)} Claude Code refused {refused}. {remedy}"
    if hosts := space.denied_hosts():
        detail = (
            f"{sentence(detail)} The sandbox denied the host {some(hosts)}. If the work needs "
            "it, add it to `allow_hosts` under [run]"
        )
    return ending._replace(detail=detail)
