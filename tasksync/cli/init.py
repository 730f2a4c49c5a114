"""`init`: opt a repository in, and give it settings that have been tried."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from tasksync import config
from tasksync.cli import results
from tasksync.cli.context import repository
from tasksync.cli.options import JsonOption, LabelOption, RepoOption, Where
from tasksync.cli.terminal import console, emit, say
from tasksync.errors import UsageError
from tasksync.system import surroundings
from tasksync.text.incoming import line, quoted

_MOST_TRIALS = 8  # A host may be asked for only once another has answered.


def init(
    repo: RepoOption = "",
    label: LabelOption = "",
    write: Annotated[
        bool, Option("--write", help="Save the settings and try them, unless the project has some.")
    ] = False,
    yes: Annotated[
        bool, Option("--yes", help="With --write, allow each host that the trial needs, unasked.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Create the two labels, which opts the repository in, and print settings that fit it.

    Example: tasksync init --repo acme/widgets --write
    """
    from tasksync.cli import starter
    from tasksync.sync.publish import create_labels

    if yes and not write:
        raise UsageError("`--yes` answers the questions of `--write`. Add `--write`.")
    where = Where(repo, label)
    tasks = repository(where)
    binding, root = tasks.binding, tasks.project.root
    made = create_labels(binding)
    path = config.repository_file(root, tasks.project.main_root)
    hosts: list[str] = list(config.read_file(path).get("run.allow_hosts", ()))
    settings = starter.settings_for(root, label, hosts)
    written = write and starter.save_new(path, settings)
    rehearsal = None
    # A file that is still as `init` wrote it is tried again, as after installing the sandbox.
    if write and not surroundings.why_no_run() and _is_unedited(path, settings):
        from tasksync.cli.rehearsing import rehearsed

        declined: set[str] = set()
        for trials_left in reversed(range(_MOST_TRIALS)):
            console(stderr=True).print("Trying the settings as a run would, with no agent.")
            rehearsal, refused = rehearsed(repository(where))
            new = [host for host in refused if host not in (*hosts, *declined)]
            if not trials_left or not (allowed := _allowed(new, unasked=yes)):
                break
            hosts, declined = hosts + allowed, declined | set(new)
            settings, written = starter.settings_for(root, label, hosts), True
            Path(path).write_text(settings, encoding="utf-8")

    result = results.Labels(
        repo=binding.repo.name,
        label=binding.settings.label,
        created=made,
        settings=settings,
        written=written,
        rehearsal=rehearsal,
    )
    emit(result, as_json, lambda result: _render(result, path))


def _is_unedited(path: str, settings: str) -> bool:
    return not os.path.islink(path) and Path(path).read_text(encoding="utf-8") == settings


def _allowed(hosts: Sequence[str], *, unasked: bool) -> list[str]:
    """With no answer, as when nobody is there, a host is not allowed."""
    allowed = []
    for host in hosts:
        ending = "It is added to `allow_hosts`.\n" if unasked else "Add it to `allow_hosts`? [y/N] "
        print(f"The sandbox refused the host {line(host)}. {ending}", end="", file=sys.stderr)
        sys.stderr.flush()
        if unasked or sys.stdin.readline().strip().lower() in ("y", "yes"):
            allowed.append(host)
        if not (unasked or sys.stdin.isatty()):
            print(file=sys.stderr)  # No terminal has echoed the end of the answer's line.
    return allowed


def _render(result: results.Labels, path: str) -> None:
    names, file = " and ".join(map(quoted, result.created)), config.REPOSITORY_FILE
    say(f"Created {names} in {result.repo}." if names else f"{result.repo} has both labels.")
    say(f"Label an issue {quoted(result.label)}, and it is a task in your next session.")
    if result.written:
        say(f"Wrote these settings to {file}. Look them over, then commit and push it:")
    elif result.rehearsal:
        say(f"Your {file} has these settings already:")
    elif os.path.lexists(path):
        say(f"Your {file} stays as it is. A new one would have been:")
    else:
        say(f"With `--write`, these settings are saved as {file}:")
    say("\n", result.settings.rstrip())
    if (trial := result.rehearsal) is None:
        return
    if trial.status == "fail":
        say("\n", ("These settings do not pass yet:", "bold red"), f" {trial.detail}")
        say(f"{trial.remedy} Then try them again: `tasksync doctor --rehearse`.".lstrip())
    else:
        verdict = ("They work:", "green") if trial.status == "pass" else ("Note:", "yellow")
        say("\n", verdict, f" {trial.detail}. {trial.remedy}".rstrip())
