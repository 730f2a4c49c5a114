"""A run's plans as a result, and that result as a readable diff."""

from collections.abc import Iterator

from rich.text import Text

from tasksync.cli import results
from tasksync.cli.terminal import complain, draw, grid, say
from tasksync.sync.engine import Attempt
from tasksync.text.incoming import quoted
from tasksync.text.wording import counted

_SIGNS = {
    "create_task": ("+", "green"),
    "update_task": ("~", "yellow"),
    "remove_task": ("-", "red"),
    "hold": ("=", "dim"),
    "refuse": ("!", "bold red"),
}
_TO_GITHUB = (">", "cyan")


def list_results(attempt: Attempt, dry: bool) -> Iterator[results.ListSync]:
    error = str(attempt.failure) if attempt.failure else None
    if (outcome := attempt.outcome) is None:
        for one in attempt.lists:
            yield results.ListSync(list_id=one.state.name, repo=one.binding.repo.name, error=error)
        return
    fates = {result.mutation.key: result.outcome for result in outcome.results}
    for run in outcome.runs:
        result = results.ListSync(
            list_id=run.state.name,
            repo=run.binding.repo.name,
            new=run.is_new,
            whispers=[
                line.text for line in run.lines if not (line.for_user or run.request.reconcile)
            ],
            notices=[line.text for line in run.lines if line.for_user],
            error=error,
        )
        for kind, issue, reason, task, mutation in run.actions():
            fate = fates.get(mutation.key, "unknown") if mutation else "done"
            fields = {"kind": kind, "issue": issue, "task": task or None, "reason": reason}
            fields["outcome"] = "planned" if dry else fate
            result.actions.append(results.Action.model_validate(fields))
        if outcome.backlog.label is None:
            label = quoted(run.binding.settings.label)
            result.notices.append(
                f"{outcome.backlog.name} has no label {label}. Run `tasksync init`."
            )
        yield result


def has_drift(one: results.ListSync) -> bool:
    """With no list, no task can have drifted. A completion that waits by rule is in order."""
    kinds = (action.kind for action in one.actions if action.kind != "hold")
    return any(one.list_id is not None or not kind.endswith("_task") for kind in kinds)


def is_refused(one: results.ListSync) -> bool:
    return any(action.kind == "refuse" or action.outcome == "refused" for action in one.actions)


def render(result: results.Sync) -> None:
    for one in result.lists:
        if one.actions or len(result.lists) == 1:
            _render_list(one, result.dry_run)
    if len(result.lists) > 1:
        _render_summary(result)
    elif not result.lists:
        say("No list is in use, and none has anything to send to GitHub.")


def _render_list(one: results.ListSync, dry: bool) -> None:
    where = f" and {'the new ' * one.new}list {one.list_id}"
    if not one.list_id:  # A reconcile has no list, and makes none.
        where = " and an empty list" * one.new
    if not one.error or one.actions:
        say((one.repo, "bold"), (f"{where}{', dry run' * dry}", "dim"))
    table = grid("", "", "", "")
    for action in one.actions:
        sign, style = _SIGNS.get(action.kind, _TO_GITHUB)
        failed = f" ({action.outcome})" if action.outcome in ("refused", "unknown") else ""
        what = Text(action.kind.replace("_", " "), style)
        reason = Text.assemble(action.reason, (failed, "bold red"))
        table.add_row(Text(sign, style), f"#{action.issue}", what, reason)
    if one.actions:
        draw(table)
    elif not one.error:
        say("Nothing to do.")
    reasons = [action.reason for action in one.actions if action.kind in ("hold", "refuse")]
    for notice in one.notices:
        if not any(reason in notice for reason in reasons):
            complain(notice)


def _render_summary(result: results.Sync) -> None:
    table = grid("repository", "list", "tasks", "writes", "held", "")
    eventful = [one for one in result.lists if one.actions or one.error]
    for one in eventful:
        tasks = sum(action.kind.endswith("_task") for action in one.actions)
        held = sum(action.kind in ("hold", "refuse") for action in one.actions)
        counts = map(str, (tasks, len(one.actions) - tasks - held, held))
        bad = "failed" if one.error else ("refused" if is_refused(one) else "")
        verdict = Text(bad, "bold red") if bad else Text("ok", "green")
        table.add_row(one.repo, one.list_id or "none", *counts, verdict)
    if eventful:
        say()
        draw(table)
    failed = sum(one.error is not None for one in result.lists)
    named = [one for one in result.lists if one.list_id]
    lists, unchanged = counted(len(named), "list"), sum(one not in eventful for one in named)
    say(f"{lists}, {unchanged} unchanged, {failed} failed{', dry run' * result.dry_run}.")
