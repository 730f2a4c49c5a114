"""The commands that set tasksync up, and take it away again."""

import os
import shutil
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from tasksync import config, paths
from tasksync.claude import installer
from tasksync.claude.wiring import Scope
from tasksync.cli import results
from tasksync.cli.options import DryRunOption, JsonOption
from tasksync.cli.terminal import emit, say
from tasksync.git import checkout
from tasksync.lists.project import work_out
from tasksync.settings import Discipline
from tasksync.system import disk

ScopeOption = Annotated[
    Scope,
    Option(
        "--scope",
        case_sensitive=False,
        help="All your projects; this one, for everyone; or this one, for you.",
    ),
]


def install(
    scope: ScopeOption = "user",
    discipline: Annotated[
        Discipline | None,
        Option(case_sensitive=False, help="Also set this mode, and wire its hooks."),
    ] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Wire tasksync into Claude Code. Adds the hooks, the skill, the rule and the task tools.

    Example: tasksync install --scope project --discipline enforce
    """
    root = _root()
    plan = installer.install(scope, root, discipline)
    notes = list(plan.notes)
    if scope == "local" and not checkout.is_ignored(root, ".claude/settings.local.json"):
        notes.append(
            "Add .claude/settings.local.json to .gitignore: it has a path of this machine."
        )
    if discipline and scope != "local" and (wins := _overriding(scope, root, discipline)):
        notes.append(f"Here, {wins} sets another discipline, and wins.")
    if not shutil.which("tasksync"):
        notes.append("`tasksync` is not on PATH, which the skill needs: `uv tool update-shell`.")
    notes.append("Next: `tasksync init` in a repository, label an issue, and start Claude Code.")
    _finish(scope, plan, notes, dry_run, as_json)


def uninstall(
    scope: ScopeOption = "user",
    purge: Annotated[
        bool, Option("--purge", help="Also remove tasksync's state, if no work would be lost.")
    ] = False,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Remove what `install` added, and say what stays.

    Example: tasksync uninstall --scope project
    """
    from tasksync.cli import leaving

    root, state = _root(), paths.state_dir()
    plan = installer.uninstall(scope, root)
    purged = [state] if purge and os.path.isdir(state) else []
    if purged:
        leaving.refuse_to_lose_work()
    notes = [*plan.notes, *leaving.what_stays(scope, root, keeps_state=not purge)]
    _finish(scope, plan, notes, dry_run, as_json, purged)


def _overriding(scope: Scope, root: str, mode: Discipline) -> str:
    if os.environ.get(installer.DISCIPLINE, mode).lower() not in ("", mode):
        return installer.DISCIPLINE
    users, theirs = config.user_file(), config.repository_file(root)
    if scope == "project":
        return users if config.loosens("discipline", mode, config.read_file(users)) else ""
    other = config.read_file(theirs).get("discipline", mode)
    wins = other != mode and not config.loosens("discipline", other, {"discipline": mode})
    return config.REPOSITORY_FILE if wins else ""


def _root() -> str:
    return work_out(os.getcwd()).root


def _finish(
    scope: Scope,
    plan: installer.Plan,
    notes: list[str],
    dry: bool,
    as_json: bool,
    purged: Sequence[str] = (),
) -> None:
    if not dry:
        installer.carry_out(plan)
        for folder in purged:
            disk.remove_folder(folder)
    changes = [
        results.FileChange(path=str(path), action="remove" if content is None else "write")
        for path, content in (*plan.edits, *((folder, None) for folder in purged))
    ]
    emit(results.Setup(scope=scope, dry_run=dry, changes=changes, notes=notes), as_json, _render)


def _render(result: results.Setup) -> None:
    past = {"write": "Wrote", "remove": "Removed"}
    for change in result.changes:
        verb = f"Would {change.action}" if result.dry_run else past[change.action]
        say((verb, "green"), f" {change.path}")
    if not result.changes:
        say(f"Nothing to change in {result.scope} scope.")
    for note in result.notes:
        say(note)


def hook() -> None:
    """Handle one Claude Code hook event, read from stdin. Always exits 0.

    Example: tasksync hook < event.json
    """
    raise AssertionError("`hook` is routed before the CLI loads; this entry is for --help")
