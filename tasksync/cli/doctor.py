"""`doctor`: why is my issue not in the list?"""

from collections.abc import Iterator
from typing import Annotated

from rich.text import Text
from typer import Argument, Exit, Option

from tasksync.cli import probes, results, run_probes
from tasksync.cli.context import find_list, is_plain_shell, issue_number, repository, sync_one
from tasksync.cli.options import HERE, JsonOption, Where
from tasksync.cli.terminal import draw, emit, grid
from tasksync.errors import Denied, NoToken, TasksyncError
from tasksync.github import hosts
from tasksync.lists.task_list import TaskList
from tasksync.plan.request import SyncRequest
from tasksync.system.surroundings import why_no_run

_LOOKS = {"pass": ("✓", "green"), "fail": ("✗", "bold red"), "note": ("!", "yellow")}


def doctor(
    issue: Annotated[str, Argument(metavar="[ISSUE]", help="Also explain this issue.")] = "",
    rehearse: Annotated[
        bool,
        Option("--rehearse", help="Also run `setup`, the git hooks and `verify` as a job would."),
    ] = False,
    where: Where = HERE,
    as_json: JsonOption = False,
) -> None:
    """Test each link from GitHub to the task list, and what `run` needs, with remedies.

    Example: tasksync doctor 12
    """
    tasks = find_list(where, writes=False)
    for_sessions = list(probes.claude_settings(tasks.project))
    has_hooks = probes.NO_HOOKS not in for_sessions
    wants_run = rehearse or run_probes.is_wanted(tasks, has_hooks=has_hooks)
    if wants_run and not has_hooks and is_plain_shell(where):
        for_sessions = list(map(probes.as_note, for_sessions))
    found = [probes.command(), *for_sessions, probes.release()]
    found += [*probes.store(tasks), probes.settings(tasks.project)]
    if not tasks.project.error:
        found += [*_github(tasks, issue, wants_run=wants_run), probes.guards(tasks.project)]
    if rehearse and tasks.has_repo and not (tasks.project.error or why_no_run()):
        from tasksync.cli.rehearsing import rehearsed

        found.append(rehearsed(repository(where)).probe)
    found.sort(key=lambda probe: probe.name.startswith(run_probes.PREFIX))
    result = results.Diagnosis(ok=all(probe.status != "fail" for probe in found), checks=found)
    emit(result, as_json, _render)
    raise Exit(0 if result.ok else 1)


def _github(tasks: TaskList, typed: str, *, wants_run: bool) -> Iterator[results.Probe]:
    if not tasks.has_repo:
        detail, _, remedy = tasks.project.how.partition(". ")
        yield probes.failed("repository", detail, remedy)
        return
    binding = tasks.binding
    how = tasks.project.how if tasks.project.repo == binding.repo else "the list's first session"
    yield probes.passed("repository", f"{binding.repo.name} on {binding.repo.host}, from {how}")
    number = issue_number(typed, tasks) if typed else 0
    backlog = None
    try:
        _, source = hosts.token(binding.repo.host)
        request = SyncRequest(look_up=frozenset({number} - {0}), patience=60, dry=True)
        outcome = sync_one(tasks, request)
    except TasksyncError as failure:
        about_token = isinstance(failure, NoToken | Denied)
        yield probes.failed("token" if about_token else "GitHub", str(failure))
    else:
        backlog = outcome.backlog
        yield from probes.rights(backlog, binding, source)
        if number:
            yield probes.issue(number, outcome.backlog, outcome.runs[0])
            yield from probes.completion(number, outcome.backlog, outcome.runs[0])
    yield from probes.history(binding)
    for_run = run_probes.every(tasks, backlog, number, is_wanted=wants_run)
    yield from for_run if wants_run else map(probes.as_note, for_run)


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
