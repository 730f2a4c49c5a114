"""`doctor`: why is my issue not in the list?"""

from collections.abc import Iterator
from typing import Annotated

from rich.text import Text
from typer import Argument, Exit

from tasksync.cli import probes, results
from tasksync.cli.context import find_list, issue_number, sync_one
from tasksync.cli.options import HERE, JsonOption, Where
from tasksync.cli.terminal import draw, emit, grid
from tasksync.errors import Denied, NoToken, TasksyncError
from tasksync.github import hosts
from tasksync.lists.task_list import TaskList
from tasksync.plan.request import SyncRequest

_LOOKS = {"pass": ("✓", "green"), "fail": ("✗", "bold red"), "note": ("!", "yellow")}


def doctor(
    issue: Annotated[str, Argument(metavar="[ISSUE]", help="Also explain this issue.")] = "",
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Test each link from GitHub to the task list, with remedies.

    Example: tasksync doctor 12
    """
    tasks = find_list(where, writes=False)
    found = [probes.command(), *probes.claude_settings(tasks.project), probes.release()]
    found += [*probes.store(tasks), probes.settings(tasks.project)]
    if not tasks.project.error:
        found += [*_github(tasks, issue), probes.guards(tasks.project)]
    result = results.Diagnosis(ok=all(probe.status != "fail" for probe in found), checks=found)
    emit(result, as_json, _render)
    raise Exit(0 if result.ok else 1)


def _github(tasks: TaskList, typed: str) -> Iterator[results.Probe]:
    if not tasks.has_repo:
        detail, _, remedy = tasks.project.how.partition(". ")
        yield probes.failed("repository", detail, remedy)
        return
    binding = tasks.binding
    how = tasks.project.how if tasks.project.repo == binding.repo else "the list's first session"
    yield probes.passed("repository", f"{binding.repo.name} on {binding.repo.host}, from {how}")
    number = issue_number(typed, tasks) if typed else 0
    try:
        _, source = hosts.token(binding.repo.host)
        request = SyncRequest(look_up=frozenset({number} - {0}), patience=60, dry=True)
        outcome = sync_one(tasks, request)
    except TasksyncError as failure:
        about_token = isinstance(failure, NoToken | Denied)
        yield probes.failed("token" if about_token else "GitHub", str(failure))
    else:
        yield from probes.rights(outcome.backlog, binding, source)
        if number:
            yield probes.issue(number, outcome.backlog, outcome.runs[0])
            yield from probes.completion(number, outcome.backlog, outcome.runs[0])
    yield from probes.history(binding)


def _render(result: results.Diagnosis) -> None:
    table = grid("", "", "")
    table.columns[1].no_wrap = True
    for probe in result.checks:
        name = probe.name.replace("unpushed", "unsent")  # JSON keeps the name that scripts know
        remedy = f"\n{probe.remedy}" if probe.remedy else ""
        table.add_row(
            Text(*_LOOKS[probe.status]), name, Text.assemble(probe.detail, (remedy, "cyan"))
        )
    draw(table)
