"""Plan the file changes of `install` and `uninstall`, and carry them out."""

import json
import os
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from tasksync import config, safe_files
from tasksync.claude import install_record, json_text, wiring
from tasksync.claude.install_record import Found, Record
from tasksync.claude.store import TOOLS_VARIABLE
from tasksync.claude.wiring import Edit, Json, Scope
from tasksync.errors import UsageError
from tasksync.settings import Discipline

DISCIPLINE = config.variable("discipline")


class Plan(NamedTuple):
    folder: Path
    edits: list[Edit]
    notes: list[str]
    record: Record  # as it is after the edits
    installs: bool
    empties_folder: bool = False  # nothing of ours is left in it


def install(scope: Scope, root: str, discipline: Discipline | None) -> Plan:
    _refuse_a_cached_python()
    folder, path = wiring.folder(scope, root), wiring.settings_file(scope, root)
    settings = wiring.read(path)
    text, record = wiring.read_text(path), _record(scope, root, settings)
    found = record.settings.get(path.name, Found(existed=path.exists()))
    found = found._replace(empties={**found.empties, **json_text.empties(text)})
    toml = _toml(scope, root)
    saved, edits, notes = config.read_file(str(toml)), [], []
    if discipline and scope == "local":  # the repository's file is everyone's
        earlier = settings.get("env", {}).get(DISCIPLINE)
        found = found._replace(replaced={DISCIPLINE: earlier, **found.replaced})
        settings = wiring.with_variable(settings, DISCIPLINE, discipline)
    elif discipline:
        edits.append(Edit(toml, config.with_discipline(wiring.read_text(toml), discipline)))
    mode = discipline or settings.get("env", {}).get(DISCIPLINE) or saved.get("discipline", "off")
    settings = wiring.wired(settings, scope, every_bash_call=str(mode).lower() != "off")
    edits.append(Edit(path, json_text.edited(text, settings, found.empties)))

    for name in wiring.DOCUMENTS:
        document = folder / name
        if not document.exists() or wiring.MANAGED in wiring.read_text(document):
            edits.append(Edit(document, wiring.resource(name)))
        else:
            notes.append(f"{document} is your own, so it is left alone.")
    if str(settings["env"][TOOLS_VARIABLE]).lower() not in ("1", "true"):
        notes.append(f"Your settings turn {TOOLS_VARIABLE} off. Set it to 1 for the task tools.")
    record = record._replace(settings={**record.settings, path.name: found})
    return Plan(folder, _checked(scope, root, edits), notes, record, installs=True)


def uninstall(scope: Scope, root: str) -> Plan:
    folder, path = wiring.folder(scope, root), wiring.settings_file(scope, root)
    before = wiring.read(path)
    record, edits = _record(scope, root, before), []
    if found := record.settings.get(path.name):
        settings = wiring.unwired(before)
        for name, value in found.replaced.items():
            settings = wiring.with_variable(settings, name, value)
        text = json_text.edited(wiring.read_text(path), settings, found.empties)
        edits.append(Edit(path, text if settings or found.existed or path.is_symlink() else None))

    others = {wiring.settings_file(other, root) for other in wiring.SCOPES} - {path}
    shared = any(wiring.commands(wiring.read(one)) for one in others if one.parent == folder)
    if not shared:
        documents = (folder / name for name in wiring.DOCUMENTS)
        edits += [Edit(one, None) for one in documents if wiring.MANAGED in wiring.read_text(one)]
    toml = _toml(scope, root)
    notes = [f"Kept {toml}."] if scope != "local" and toml.exists() else []
    record = record._replace(settings={k: v for k, v in record.settings.items() if k != path.name})
    edits = _checked(scope, root, edits)
    return Plan(folder, edits, notes, record, installs=False, empties_folder=not shared)


def carry_out(plan: Plan) -> None:
    # The record is written first and removed last, so a run that is cut short can be repeated.
    if plan.installs:
        install_record.save(plan.folder, plan.record, (edit.path for edit in plan.edits))
    for edit in plan.edits:
        wiring.apply(edit)
    if plan.empties_folder:
        install_record.forget(plan.folder, plan.record.made)
    elif not plan.installs:
        install_record.save(plan.folder, plan.record)


def _refuse_a_cached_python() -> None:
    """`uvx` and `pipx run` work from a folder that is tagged as a cache, and may be pruned."""
    if cache := next((x for x in Path(sys.prefix).parents if (x / "CACHEDIR.TAG").exists()), None):
        raise UsageError(
            f"This tasksync runs from the cache {cache}, so its hooks would fail once that is "
            f'pruned. Run `uv tool install "{_origin()}"`, and then `tasksync install`.'
        )


def _origin() -> str:
    """Where this copy came from, as the installer noted it. Failing that, a clone to stand in."""
    noted = (one.read_text("direct_url.json") for one in distributions(name="tasksync"))
    origin = json.loads(next(noted, None) or '{"url": "."}')
    return f"git+{origin['url']}" if "vcs_info" in origin else str(origin["url"])


def _record(scope: Scope, root: str, settings: Json) -> Record:
    """The record, with an entry for this scope's settings file only if that is wired."""
    folder, name = wiring.folder(scope, root), wiring.settings_file(scope, root).name
    record = install_record.load(folder)
    if not wiring.commands(settings):
        return record._replace(settings={k: v for k, v in record.settings.items() if k != name})
    if name in record.settings:
        return record
    # An earlier release or a teammate wired it, so take all that `install` can make to be ours.
    parents = (folder / one for name in wiring.DOCUMENTS for one in Path(name).parents[:-1])
    made = (os.path.realpath(one) for one in parents if not _leads_elsewhere(scope, root, one))
    found = Found(replaced={DISCIPLINE: None} if scope == "local" else {})
    return Record({**record.settings, name: found}, (*record.made, *made))


def _leads_elsewhere(scope: Scope, root: str, path: Path) -> bool:
    return path.is_symlink() or bool(_link_out(scope, root, path))


def _link_out(scope: Scope, root: str, path: Path) -> str:
    """The user's own config directory may have links to anywhere, as dotfiles do."""
    return "" if scope == "user" else safe_files.link_out_of(root, str(path))


def _toml(scope: Scope, root: str) -> Path:
    return Path(config.user_file() if scope == "user" else config.repository_file(root))


def _checked(scope: Scope, root: str, edits: list[Edit]) -> list[Edit]:
    """The edits that change something. If one would leave the checkout, none is made."""
    edits = [edit for edit in edits if edit.content != wiring.read_text(edit.path)]
    for edit in edits:
        if link := _link_out(scope, root, edit.path):
            raise UsageError(
                f"{link} is a link that leads out of the checkout's files, so nothing was "
                "changed. Remove the link, or put a copy in its place."
            )
    return edits
