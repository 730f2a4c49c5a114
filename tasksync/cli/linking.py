"""The commands that tie local tasks to issues."""

from typing import Annotated, Any

from typer import Option

from tasksync.cli import results
from tasksync.cli.context import issue_number, locate
from tasksync.cli.options import HERE, DryRunOption, IssueArgument, JsonOption, TaskArgument, Where
from tasksync.cli.terminal import emit, say
from tasksync.cli.working import mirrored, render_change
from tasksync.lists.task_list import TaskList
from tasksync.sync import edits
from tasksync.text.wording import counted


def link(
    issue: IssueArgument, task: TaskArgument, where: Where = HERE, as_json: JsonOption = False
) -> None:
    """Declare that a task made locally is work on an issue.

    Example: tasksync link 12 1001
    """
    tasks = locate(where, writes=True)
    emit(_link(tasks, issue_number(issue, tasks), task.removeprefix("#")), as_json, render_change)


def _link(tasks: TaskList, number: int, task_id: str) -> results.TaskChange:
    status = edits.local_task(tasks, task_id, number).status
    main = edits.link(tasks, issue := mirrored(tasks, number), task_id)
    role = (
        "its main task: completing it closes the issue" if main else "a step, which closes nothing"
    )
    note = f"Linked to {issue.url} as {role}."
    return results.TaskChange(issue=number, task=task_id, status=status, main=main, notes=[note])


def expand(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Make steps of an issue's unticked checklist items.

    Example: tasksync expand 12
    """
    tasks = locate(where, writes=True)
    found = mirrored(tasks, issue_number(issue, tasks))
    made = edits.expand(tasks, found)
    steps = [results.Step(id=task.id, subject=task.subject, status=task.status) for task in made]

    def render(_: object) -> None:
        say((f"#{found.number}", "bold"), f": {counted(len(steps), 'new step')}.")
        if not steps:
            say("Its body has no unticked checklist item without a step.")
        for step in steps:
            say((f"  {step.id}  ", "dim"), step.subject)

    emit(results.Expansion(issue=found.number, steps=steps), as_json, render)


def _issues(help: str) -> Any:
    return Option(metavar="ISSUE", help=help, show_default=False)


def publish(
    task: TaskArgument,
    parent: Annotated[str, _issues("Make it a sub-issue of this one.")] = "",
    blocks: Annotated[list[str] | None, _issues("This one waits for it. May be repeated.")] = None,
    blocked_by: Annotated[
        list[str] | None, _issues("It waits for this one. May be repeated.")
    ] = None,
    dry_run: DryRunOption = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Make a labelled issue of a local task.

    Example: tasksync publish 1001 --blocked-by 12
    """
    from tasksync.sync import publish as publishing

    tasks, task_id = locate(where, writes=not dry_run), task.removeprefix("#")
    named = ([parent] if parent else [], blocks or [], blocked_by or [])
    edges = publishing.Edges(*(tuple(issue_number(one, tasks) for one in some) for some in named))
    if not dry_run:
        emit(
            _link(tasks, publishing.publish(tasks, task_id, edges), task_id), as_json, render_change
        )
        return
    title, body = publishing.preview(tasks, task_id, edges)
    draft = results.Draft(
        task=task_id,
        title=title,
        body=body,
        parent=next(iter(edges.parent), None),
        blocks=list(edges.blocks),
        blocked_by=list(edges.blocked_by),
    )
    emit(draft, as_json, _render_draft)


def _render_draft(draft: results.Draft) -> None:
    say(f"Task {draft.task} would become the issue ", (draft.title, "bold"))
    if draft.parent:
        say(f"  a sub-issue of #{draft.parent}")
    for words, numbers in (("blocks", draft.blocks), ("waits for", draft.blocked_by)):
        for number in numbers:
            say(f"  {words} #{number}")
    say(f"\n{draft.body}")
