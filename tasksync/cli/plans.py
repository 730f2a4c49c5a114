"""A run's plans as a result, and that result as a readable diff."""

from collections.abc import Sequence

from rich.text import Text

from tasksync.cli import results
from tasksync.cli.terminal import complain, draw, grid, say
from tasksync.github.model import Backlog, Receipt
from tasksync.sync.list_run import ListRun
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


def list_result(
    run: ListRun, backlog: Backlog, receipts: Sequence[Receipt], dry: bool
) -> results.ListSync:
    fates: dict[tuple[str, int], str] = {
        (r.mutation.kind, r.mutation.issue): r.outcome for r in receipts
    }
    actions = dict.fromkeys(action for plan in run.plans for action in plan.actions())
    lines = dict.fromkeys(line for plan in run.plans for line in plan.all_lines)
    result = results.ListSync(
        list_id=run.ledger.name,
        repo=run.home.repo.name,
        new=run.is_new,
        whispers=[line.text for line in lines if not line.for_user],
        notices=[line.text for line in lines if line.for_user],
    )
    for kind, issue, reason, task in actions:
        usual = "done" if kind in (*_SIGNS, "create_label") else "unknown"  # never sent
        outcome = "planned" if dry else fates.get((kind, issue), usual)
        fields = {"kind": kind, "issue": issue, "task": task or None, "reason": reason}
        result.actions.append(results.Action.model_validate({**fields, "outcome": outcome}))
    if backlog.label is None:
        label = quoted(run.home.settings.label)
        result.notices.append(f"{backlog.name} has no label {label}. Run `tasksync init`.")
    return result


def has_drift(one: results.ListSync) -> bool:
    """With no list, nothing can have drifted. A completion that waits by rule is in order."""
    return one.list_id is not None and any(action.kind != "hold" for action in one.actions)


def is_refused(one: results.ListSync) -> bool:
    return any(action.kind == "refuse" or action.outcome == "refused" for action in one.actions)


def render(result: results.Sync) -> None:
    for one in result.lists:
        if one.actions or len(result.lists) == 1:
            _render_list(one, result.dry_run)
    if len(result.lists) > 1:
        _render_summary(result)
    elif not result.lists:
        say("No list has unpushed work or was used in the last week.")


def _render_list(one: results.ListSync, dry: bool) -> None:
    where = f"{'the new ' * one.new}list {one.list_id}" if one.list_id else "an empty list"
    if not one.error or one.actions:
        say((one.repo, "bold"), (f" and {where}{', dry run' * dry}", "dim"))
    table = grid("", "", "", "")
    for action in one.actions:
        sign, style = _SIGNS.get(action.kind, _TO_GITHUB)
        failed = f" ({action.outcome})" * (action.outcome in ("refused", "unknown"))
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
    for one in result.lists:
        tasks = sum(action.kind.endswith("_task") for action in one.actions)
        held = sum(action.kind in ("hold", "refuse") for action in one.actions)
        counts = map(str, (tasks, len(one.actions) - tasks - held, held))
        bad = "failed" if one.error else "refused" * is_refused(one)
        verdict = Text(bad, "bold red") if bad else Text("ok", "green")
        table.add_row(one.repo, one.list_id, *counts, verdict)
    say()
    draw(table)
    failed = sum(one.error is not None for one in result.lists)
    say(f"{counted(len(result.lists), 'list')}, {failed} failed{', dry run' * result.dry_run}.")
