"""Whose trouble a failure is. An attempt is counted only for what the agent did."""

from tasksync.plan import runs
from tasksync.proof.run_check import as_written
from tasksync.runner.attempt import agent
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.endings import INTERRUPTED, Ending
from tasksync.runner.workspace.check import Checked
from tasksync.text.excerpt import failing_part
from tasksync.text.screen import screened
from tasksync.text.wording import joined, sentence


def fairly(a: Attempt, ending: Ending) -> Ending:
    """The ending, unless the machine or a change of mind is behind it."""
    if ending.row.whose not in ("issue", "project"):
        return ending
    if trouble := a.space.machine_trouble():
        return Ending("outage", trouble)
    if ending.row.is_counted:
        if why := runs.why_withdrawn(a.number, a.issue.look(), a.footing.pull):
            return Ending("withdrawn", why)
        if not (a.agent.has_begun or a.is_resumed):  # No agent's work is in question.
            question = (
                f"{sentence(ending.detail)}\n\n{failing_part(screened(ending.output), 2_000)}"
            )
            kind = "stuck" if a.footing.pushed else "setup_fails"
            ending = ending._replace(kind=kind, question=question)
    return ending._replace(detail=_with_refusals(a, ending))


def after_trying_base(a: Attempt, failure: Ending, if_code: int = 0) -> Ending:
    """It is the project's trouble if the base branch fails too.

    With `if_code`, only a failure with that exit code counts as the same.
    """
    checked = a.checker.on_base(tip := a.tips[a.issue.view.base])
    code = checked.result.code
    if checked.ran.stopped == "stopped":
        return INTERRUPTED
    if checked.ran.stopped or not code or if_code not in (0, code):
        return failure
    if checked.step == "verify":
        if failure.kind != "red_check":
            return failure
        a.run.failed_tip = tip
    return base_fails(a, checked)


def base_fails(a: Attempt, checked: Checked) -> Ending:
    code, output = checked.result.code, checked.ran.output
    base = f"the branch {a.settings.base}" if a.settings.base else "the default branch"
    if checked.is_setup:
        what, remedy = "`setup` failed", "Mend it, or change `setup` under [run]"
    elif checked.step != "verify":
        what = f"the {checked.step} hook fails"
        remedy = "Mend it, or set `git_hooks = false` under [run] in your own settings"
    else:
        what, too = f"`{as_written(a.settings.verify)}` fails", f"{base} too"
        remedy = f"Mend {base}, correct `verify`, or install what it needs with `setup` under [run]"
        if not checked.cause:
            return Ending("red_default", f"{what} with exit code {code} on {too}. {remedy}", output)
    words = joined(f"{what} with exit code {code} on {base}", checked.cause or remedy)
    return Ending("setup_fails", words, output)


def _with_refusals(a: Attempt, ending: Ending) -> str:
    """A failure that follows a refusal names it, and the setting that lifts it."""
    refusals = ""
    if refused := ", ".join(sorted(a.agent.refused)):
        remedy = "Allow what the work needs in its settings, or with `--allowedTools` after `--`"
        if a.settings.run.sandbox:
            remedy = "`allow_write` and `allow_read` under [run] widen the sandbox"
        elif a.agent.edits_are_off:
            remedy = f"To allow edits, run {agent.ALLOW_EDITS}"
        refusals = f"Claude Code refused {refused}. {remedy}"
    cause = a.space.cause(ending.output, a.agent.network_refusals)
    return joined(ending.detail, refusals, "" if cause in ending.detail else cause)
