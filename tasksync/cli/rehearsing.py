"""A rehearsal of a job, as `doctor --rehearse` and `init --write` report it."""

from typing import NamedTuple

from tasksync.cli import base_settings
from tasksync.cli.probes import failed, noted, passed
from tasksync.cli.results import Probe
from tasksync.errors import TasksyncError
from tasksync.lists.task_list import TaskList
from tasksync.runner.workspace import workplace
from tasksync.runner.workspace.rehearsal import rehearse
from tasksync.runner.workspace.store import looking
from tasksync.text import excerpt, incoming, screen
from tasksync.text.wording import some

NAME = "run: rehearsal"

_MOST_OUTPUT = 2_000  # characters


class Rehearsed(NamedTuple):
    probe: Probe
    hosts: tuple[str, ...] = ()  # those that the sandbox refused to the step that failed


def rehearsed(tasks: TaskList) -> Rehearsed:
    try:
        workplace.find(tasks)  # This says why, if there is no checkout or no remote.
        with looking(tasks) as store:
            if store is None:
                why = "not tried, since GITHUB_GRAPHQL_URL names another server than git does"
                return Rehearsed(noted(NAME, why))
        place = base_settings.place_for_run(tasks)
        found = rehearse(place)
    except TasksyncError as error:
        return Rehearsed(failed(NAME, f"it could not be tried. {_shown(str(error))}"))
    notices = _shown(" ".join(place.project.notices))
    settings, where = place.settings, f"on {incoming.line(found.base)} at {found.commit[:10]}"
    if found.failed:
        output = excerpt.failing_part(screen.screened(found.output), _MOST_OUTPUT)
        rows = [f"| {incoming.line(row, 500)}" for row in output.split("\n") if row.strip()]
        detail = "\n".join([f"{_shown(found.because)}, {where}", *rows])
        remedy = _shown(found.cause) or _remedy(found.failed)
        return Rehearsed(failed(NAME, detail, f"{notices} {remedy}".lstrip()), found.hosts)
    how = "in the sandbox" if settings.run.sandbox else "with no sandbox"
    if not settings.verify:
        detail = f"nothing failed {where}, {how}, but no `verify` is set"
        return Rehearsed(noted(NAME, detail, notices))
    refused = f". It did without {_shown(some(found.hosts))}" if found.hosts else ""
    return Rehearsed(passed(NAME, f"`{_shown(settings.verify)}` passed {where}, {how}{refused}"))


def _remedy(step: str) -> str:
    if step in ("setup", "verify"):
        return f"Correct `{step}` in .tasksync.toml, or mend the branch and push it."
    return "Mend the hook, or set `git_hooks = false` under [run] in your own settings."


def _shown(words: str) -> str:
    return incoming.line(screen.without_tokens(words), 2_000)
