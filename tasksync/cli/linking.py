"""The commands that tie local tasks to issues."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tasksync.cli import results
from tasksync.cli.context import issue_number, locate
from tasksync.cli.options import HERE, DryRunOption, IssueArgument, JsonOption, TaskArgument, Where
from tasksync.cli.terminal import emit, say
from tasksync.cli.working import mirrored, render_change
from tasksync.github.model import Issue
from tasksync.lists.task_list import TaskList
from tasksync.plan.publication import Edges, Publication
from tasksync.plan.request import SyncRequest
from tasksync.sync import edits
from tasksync.sync.fetch import Fetcher
from tasksync.text.incoming import MAX_BODY
from tasksync.text.wording import counted, some

if TYPE_CHECKING:
    from tasksync.sync.publish import Published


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
    notes = [_linked(issue, main)]
    return results.TaskChange(issue=number, task=task_id, status=status, main=main, notes=notes)


def _linked(issue: Issue, main: bool) -> str:
    role = (
        "its main task: completing it closes the issue" if main else "a step, which closes nothing"
    )
    return f"Linked to {issue.url} as {role}."


def expand(issue: IssueArgument, where: Where = HERE, as_json: JsonOption = False) -> None:
    """Make steps of an issue's unticked checklist items.

    Example: tasksync expand 12
    """
    tasks = locate(where, writes=True)
    found = mirrored(tasks, issue_number(issue, tasks))
    with Fetcher(tasks.binding, SyncRequest(dry=True, patience=30)) as github:
        body = github.reader.whole_body(found) if len(found.body) > MAX_BODY else found.body
    made = edits.expand(tasks, found._replace(body=body))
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
    typed: Annotated[list[str], Argument(metavar="TASK...", help="The tasks' ids in the list.")],
    parent: Annotated[str, _issues("Make each a sub-issue of this one.")] = "",
    blocks: Annotated[
        list[str] | None, _issues("This one waits for each. May be repeated.")
    ] = None,
    blocked_by: Annotated[
        list[str] | None, _issues("Each waits for this one. May be repeated.")
    ] = None,
    dry_run: DryRunOption = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Make labelled issues of local tasks, with the dependencies that the tasks have.

    Example: tasksync publish 1001 1002 1003 --parent 12
    """
    from tasksync.sync import publish as publishing

    tasks, ids = locate(where, writes=not dry_run), [task.removeprefix("#") for task in typed]
    named = ([parent] if parent else [], blocks or [], blocked_by or [])
    edges = Edges(*(tuple(issue_number(issue, tasks) for issue in issues) for issues in named))
    if dry_run:
        plan = publishing.preview(tasks, ids, edges)
        texts = {task.id: publishing.issue_text(task) for task in plan.new_tasks}
        drafts = [_draft(plan, id, *texts.get(id, ("", ""))) for id in plan.nodes]
        emit(results.Drafts(**dict(drafts[0]), tasks=drafts), as_json, _render_drafts)
    else:
        published = publishing.publish(tasks, ids, edges)
        changes = [_published(tasks, published, id) for id in published.issues]
        emit(results.Publication(**dict(changes[0]), tasks=changes), as_json, _render_published)


def _published(tasks: TaskList, published: "Published", task_id: str) -> results.TaskChange:
    issue, plan = published.issues[task_id], published.plan
    main = task_id not in published.steps
    notes = [f"It is {issue.url}." if task_id in plan.old_tasks else _linked(issue, main)]
    if issue.parent:
        notes.append(f"It is a sub-issue of {issue.parent.name}.")
    if blockers := [link.name for link in issue.blockers if link.open]:
        notes.append(f"It waits for {some(blockers, 10)}.")
    waiting = [node for node in plan.waiting_for(task_id) if node not in plan.nodes.values()]
    notes += (f"#{number} waits for it." for number in waiting)
    notes += (
        f"GitHub does not know that it waits for task {blocker} until you publish that too."
        for blocker in plan.local_blockers[task_id]
    )
    status = edits.local_task(tasks, task_id, issue.number).status
    return results.TaskChange(
        issue=issue.number, task=task_id, status=status, main=main, notes=notes
    )


def _render_published(result: results.Publication) -> None:
    for change in result.tasks:
        render_change(change)


def _draft(plan: Publication, task_id: str, title: str, body: str) -> results.Draft:
    blockers = plan.blockers_of(task_id)
    return results.Draft(
        task=task_id,
        title=title,
        body=body,
        parent=plan.parent or None,
        blocks=[node for node in plan.waiting_for(task_id) if isinstance(node, int)],
        blocked_by=[node for node in blockers if isinstance(node, int)],
        issue=plan.old_tasks.get(task_id),
        blocked_by_tasks=[node for node in blockers if isinstance(node, str)],
    )


def _render_drafts(result: results.Drafts) -> None:
    for draft in result.tasks:
        if draft is not result.tasks[0]:
            say()
        if draft.issue:
            say(f"Task {draft.task} already is the issue ", (f"#{draft.issue}", "bold"))
        else:
            say(f"Task {draft.task} would become the issue ", (draft.title, "bold"))
        if draft.parent:
            say(f"  a sub-issue of #{draft.parent}")
        for words, others in (
            ("blocks #", draft.blocks),
            ("waits for #", draft.blocked_by),
            ("waits for the issue of task ", draft.blocked_by_tasks),
        ):
            for other in others:
                say(f"  {words}{other}")
        if draft.body:
            say(f"\n{draft.body}")
