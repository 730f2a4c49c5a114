"""The commands that set tasksync up, and take it away again."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from tasksync import config
from tasksync.claude import wiring
from tasksync.claude.store import TOOLS_VARIABLE
from tasksync.claude.wiring import Edit, Json, Scope
from tasksync.cli import results
from tasksync.cli.context import repository
from tasksync.cli.options import DryRunOption, JsonOption, LabelOption, RepoOption, Where
from tasksync.cli.terminal import emit, say
from tasksync.git import checkout
from tasksync.settings import Discipline
from tasksync.text.incoming import quoted

_DISCIPLINE = config.variable("discipline")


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
    before = settings = wiring.read(wiring.settings_file(scope, root))
    toml = _settings_toml(scope, root)
    saved, edits, notes = config.read_file(str(toml)), [], []
    if discipline and scope == "local":  # the repository's file is everyone's
        settings = wiring.with_variable(settings, _DISCIPLINE, discipline)
    elif discipline:
        edits.append(Edit(toml, config.with_discipline(wiring.read_text(toml), discipline)))
    mode = discipline or settings.get("env", {}).get(_DISCIPLINE) or saved.get("discipline", "off")
    settings = wiring.wired(settings, scope, every_bash_call=mode != "off")
    edits += _settings_edit(scope, root, before, settings)

    for name in wiring.DOCUMENTS:
        path = wiring.folder(scope, root) / name
        if not path.exists() or wiring.MANAGED in wiring.read_text(path):
            edits.append(Edit(path, wiring.resource(name)))
        else:
            notes.append(f"{path} is your own, so it is left alone.")
    if str(settings["env"][TOOLS_VARIABLE]).lower() not in ("1", "true"):
        notes.append(f"Your settings turn {TOOLS_VARIABLE} off. Set it to 1 for the task tools.")
    if (
        scope == "local"
        and checkout.git(root, "check-ignore", ".claude/settings.local.json") is None
    ):
        notes.append(
            "Add .claude/settings.local.json to .gitignore: it has a path of this machine."
        )
    if discipline and scope != "local" and (wins := _overriding(scope, root, discipline)):
        notes.append(f"Here, {wins} sets another discipline, and wins.")
    if not shutil.which("tasksync"):
        notes.append("`tasksync` is not on PATH, where the skill looks: run `pipx ensurepath`.")
    notes.append("Next: `tasksync init` in a repository, label an issue, and start Claude Code.")
    _finish(scope, edits, notes, dry_run, as_json)


def uninstall(
    scope: ScopeOption = "user", dry_run: DryRunOption = False, as_json: JsonOption = False
) -> None:
    """Remove what `install` added. Tasks, settings files and unpushed work stay.

    Example: tasksync uninstall --scope project
    """
    root = _root()
    before = wiring.read(wiring.settings_file(scope, root))
    settings = wiring.unwired(before)
    if scope == "local":
        settings = wiring.with_variable(settings, _DISCIPLINE, None)
    edits = list(_settings_edit(scope, root, before, settings))
    sharing = [s for s in wiring.SCOPES if wiring.folder(s, root) == wiring.folder(scope, root)]
    others = (wiring.read(wiring.settings_file(other, root)) for other in sharing if other != scope)
    if not any(map(wiring.commands, others)):
        paths = (wiring.folder(scope, root) / name for name in wiring.DOCUMENTS)
        edits += [Edit(path, None) for path in paths if wiring.MANAGED in wiring.read_text(path)]
    toml = _settings_toml(scope, root)
    _finish(
        scope, edits, [f"Kept {toml}."] * (scope != "local" and toml.exists()), dry_run, as_json
    )


def _settings_toml(scope: Scope, root: str) -> Path:
    return Path(config.user_file()) if scope == "user" else Path(root, config.REPOSITORY_FILE)


def _overriding(scope: Scope, root: str, mode: Discipline) -> str:
    if os.environ.get(_DISCIPLINE, mode).lower() not in ("", mode):
        return _DISCIPLINE
    theirs = config.read_file(str(_settings_toml("project", root))) if scope == "user" else {}
    return config.REPOSITORY_FILE if theirs.get("discipline", mode) != mode else ""


def _root() -> str:
    return (checkout.find(os.getcwd()) or (os.getcwd(),))[0]


def _settings_edit(scope: Scope, root: str, before: Json, after: Json) -> Iterator[Edit]:
    if after != before:
        path = wiring.settings_file(scope, root)
        yield Edit(path, wiring.rendered(after, wiring.read_text(path)))


def _finish(scope: Scope, edits: list[Edit], notes: list[str], dry: bool, as_json: bool) -> None:
    edits = [edit for edit in edits if edit.content != wiring.read_text(edit.path)]
    for edit in () if dry else edits:
        wiring.apply(edit)
    changes = [
        results.FileChange(path=str(path), action="remove" if content is None else "write")
        for path, content in edits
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


def init(repo: RepoOption = "", label: LabelOption = "", as_json: JsonOption = False) -> None:
    """Create the two labels in the repository, which opts it in.

    Example: tasksync init --repo acme/widgets
    """
    from tasksync.sync import errands

    home = repository(Where(repo, label))
    made = errands.create_labels(home)

    def render(result: results.Labels) -> None:
        names = " and ".join(map(quoted, made))
        say(f"Created {names} in {result.repo}." if made else f"{result.repo} has both labels.")
        say(f"Label an issue {quoted(result.label)}, and it is a task in your next session.")

    emit(
        results.Labels(repo=home.repo.name, label=home.settings.label, created=made),
        as_json,
        render,
    )


def hook() -> None:
    """Handle one Claude Code hook event, read from stdin. Always exits 0.

    Example: tasksync hook < event.json
    """
    raise AssertionError("`hook` is routed before the CLI loads; this entry is for --help")
