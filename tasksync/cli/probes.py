"""Each link of the chain from an issue to a task, as `doctor` tests it."""

import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator

from tasksync import config, paths
from tasksync.claude import wiring
from tasksync.claude.store import TOOLS_VARIABLE, has_store, task_tools_on
from tasksync.cli.guards import figures
from tasksync.cli.results import Probe
from tasksync.errors import UsageError
from tasksync.git import checkout
from tasksync.github.model import Backlog
from tasksync.lists import peers
from tasksync.lists.cache import Cache
from tasksync.lists.model import ListBinding, Proof
from tasksync.lists.project import Project
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions
from tasksync.plan import fields, holds
from tasksync.proof import checks, work
from tasksync.sync import delivery
from tasksync.sync.list_sync import ListSync
from tasksync.text.incoming import line, quoted
from tasksync.text.wording import counted, some
from tasksync.version import VERSION

TESTED_WITH = ("2.1.276", "2.1.358")

_INSTALL = "Run `tasksync install`. Only sessions need that, and `tasksync run` does not."


def passed(name: str, detail: str) -> Probe:
    return Probe(name=name, status="pass", detail=detail)


def noted(name: str, detail: str, remedy: str = "") -> Probe:
    return Probe(name=name, status="note", detail=detail, remedy=remedy)


def failed(name: str, detail: str, remedy: str = "") -> Probe:
    return Probe(name=name, status="fail", detail=detail, remedy=remedy)


def as_note(probe: Probe) -> Probe:
    """For a fault in something that this user may have no use for."""
    return noted(probe.name, probe.detail, probe.remedy) if probe.status == "fail" else probe


NO_HOOKS = failed("hooks", "not installed", _INSTALL)


def command() -> Probe:
    if found := shutil.which("tasksync"):
        return passed("command", f"{VERSION} at {found}")
    return failed("command", "`tasksync` is not on PATH", "Run `uv tool update-shell`.")


def claude_settings(project: Project) -> Iterator[Probe]:
    try:
        scopes = {s: wiring.read(wiring.settings_file(s, project.root)) for s in wiring.SCOPES}
    except UsageError as error:
        yield failed("hooks", str(error))
        return
    yield _hooks(scopes, project)
    env = {name: value for one in scopes.values() for name, value in one.get("env", {}).items()}
    if not has_store() or str(env.get("CLAUDE_CODE_ENABLE_TASKS")).lower() in ("0", "false"):
        yield failed("task tools", "CLAUDE_CODE_ENABLE_TASKS is off: no task store", "Unset it.")
    elif task_tools_on() or str(env.get(TOOLS_VARIABLE)).lower() in ("1", "true"):
        yield passed("task tools", f"{TOOLS_VARIABLE} is set")
    else:
        yield failed("task tools", f"{TOOLS_VARIABLE} is not set", _INSTALL)


def _hooks(scopes: dict[wiring.Scope, wiring.Json], project: Project) -> Probe:
    wired = {scope: found for scope, one in scopes.items() if (found := wiring.commands(one))}
    sources = [f"`install` in {scope} scope" for scope in wired]
    if any(map(wiring.has_plugin, scopes.values())):
        sources.append("the plugin")
    if not sources:
        return NO_HOOKS
    if any(one.get("disableAllHooks") for one in scopes.values()):
        return failed("hooks", "disableAllHooks is set", "Remove it from settings.json.")
    for scope, events in wired.items():
        program = shlex.split(next(iter(events.values()))[0])[1]
        again = f"Run `tasksync install --scope {scope}` again."
        if scope != "project" and not os.access(program, os.X_OK):
            return failed("hooks", f"they run {program}, which is gone", again)
        if missing := wiring.missing(scopes[scope], every_bash_call=False):
            return failed("hooks", f"{', '.join(missing)} not wired", again)
    settings = project.settings
    # One scope with the Bash hooks is enough. The plugin has none, and is fine but for the window.
    lacking = {scope: wiring.missing(scopes[scope], every_bash_call=True) for scope in wired}
    mode = settings.discipline
    if mode != "off" and all(lacking.values()) and (wired or settings.guards.work_window):
        scope = min(lacking, key=lambda one: len(lacking[one]), default="user")
        names = ", ".join(lacking.get(scope, ["its Bash hooks"]))
        remedy = f"Run `tasksync install --scope {scope} --discipline {mode}`."
        return failed("hooks", f"discipline is {mode}, with {names} not wired", remedy)
    if len(sources) > 1:
        remedy = "Each event arrives twice and has one effect. Remove one to save a process."
        return noted("hooks", f"wired twice: {' and '.join(sources)}", remedy)
    return passed("hooks", sources[0])


def release() -> Probe:
    found = re.search(r"\d+\.\d+\.\d+", checkout.ask("claude", "--version") or "")
    if not found:
        return noted("Claude Code", "`claude` is not on PATH")
    if found.group() in TESTED_WITH:
        return passed("Claude Code", found.group())
    tested = f"tasksync was tested with {' and '.join(TESTED_WITH)}."
    return noted("Claude Code", found.group(), tested)


def store(tasks: TaskList) -> Iterator[Probe]:
    config = paths.config_dir()
    if os.path.exists(config) and not os.access(config, os.W_OK):
        yield failed("state", f"{config} is read-only", "Make it writable; only views work now.")
    if tasks.state.name is None:
        yield noted("live list", "no session here", "Run this in Claude Code, or give --session.")
        return
    yield passed("live list", tasks.state.id)
    listing, folder = tasks.state.store.read(), tasks.state.store.folder
    if listing.foreign:
        remedy = "Remove that file, or upgrade tasksync if Claude Code changed."
        yield failed("store", f"{listing.foreign}.json in {folder} has an unknown layout", remedy)
    elif listing.unreadable:
        names = ", ".join(f"{task_id}.json" for task_id in sorted(listing.unreadable))
        yield failed("store", f"cannot read {names} in {folder}", "Repair or delete it.")
    else:
        yield passed("store", counted(len(listing.tasks), "task"))


def settings(project: Project) -> Probe:
    if project.error:
        return failed("settings", project.error)
    if project.ignored:
        detail = f".tasksync.toml may not loosen {', '.join(project.ignored)}"
        return noted("settings", detail, f"If you agree, set that in {config.user_file()}.")
    return passed(
        "settings", f"close is {project.settings.close}, trust is {project.settings.trust}"
    )


def rights(backlog: Backlog, binding: ListBinding, source: str) -> Iterator[Probe]:
    who = f"{backlog.viewer or 'an app'}, from {source}"
    if backlog.read_only:
        yield noted("token", f"{who}; read-only, so pull-only", "Ask for triage rights to close.")
    else:
        yield passed("token", f"{who}; {backlog.permission.lower() or 'rights unknown until used'}")
    if backlog.name.lower() != binding.repo.name.lower():
        yield noted("repository", f"renamed to {backlog.name}", "Update the remote when you like.")
    label = quoted(binding.settings.label)
    issues = [issue for issue in backlog.issues.values() if issue.open]
    if backlog.label is None:
        yield failed("label", f"{label} does not exist", "Run `tasksync init`.")
    else:
        detail = f"{label} is on {counted(len(issues), 'open issue')}"
        if filters := " and ".join(fields.filters(binding.settings)):
            passing = sum(
                fields.passes_filters(i, binding.settings, backlog.viewer) for i in issues
            )
            detail += f", {passing} of them with {filters}"
        yield passed("label", detail)


def history(binding: ListBinding) -> Iterator[Probe]:
    if at := Cache(binding).status().fetched_at:
        yield passed("last sync", time.strftime("%Y-%m-%d %H:%M", time.localtime(at)))
    else:
        yield noted("last sync", "never", "It happens when a Claude Code session starts here.")
    journals = peers.journals(binding.repo).values()
    waiting = [entry for journal in journals for entry in completions(journal).values()]
    if journals:
        names = "; ".join(
            f"#{e.issue} waits for {holds.row(e.held).waits_for}" for e in waiting[:10]
        )
        remedy = "`tasksync status` explains each, and `tasksync sync --all` sends what can go."
        yield noted("unpushed work", names or "labels or notes", remedy)
    else:
        yield passed("unpushed work", "none")


def guards(project: Project) -> Probe:
    mode, r = project.settings.discipline, figures()
    blocks, refusals = counted(sum(r.blocks.values()), "Stop"), counted(r.refusals, "call")
    counts = f"; {blocks} blocked, {refusals} refused: `tasksync report`"
    return passed("discipline", mode + (counts if mode != "off" else ""))


def issue(number: int, backlog: Backlog, run: ListSync) -> Probe:
    """Where the issue stands, and why it is in the list or not. `run` has planned a pull."""
    name = f"issue #{number}"
    if (item := run.items.get(number)) is None:
        remedy = f"Check the number, and give it the label {quoted(run.binding.settings.label)}."
        return failed(name, line(backlog.gone[number]), remedy)
    if item.state == "closed":
        return failed(name, "it is closed", "Reopen it.")
    stands = item.standing
    if item.task and run.state.store.get(item.task.id):
        return passed(name, f"it is task {item.task.id}: {stands}")
    if item.task and not run.state.name:
        return noted(name, f"it is a task in a new session: {stands}")
    if item.task:
        detail = f"it arrives with the next pull: {stands}"
        return noted(name, detail, f"Run `tasksync pull --list {run.state.id}`.")
    why = item.no_task
    detail = why.words if why == item.reason else f"{why.words} ({stands})"
    where = "" if run.state.name else " in a session"
    remedy = f"`{why.remedy}`{where} takes it up anyway." if why.remedy else "See `store` above."
    return (noted if item.state == "done" else failed)(name, detail, remedy)


def completion(number: int, backlog: Backlog, run: ListSync) -> Iterator[Probe]:
    """How this list's completion of the issue is judged, or else another list's."""
    item = run.items.get(number)
    if not item or not (entry := item.completion or next(iter(item.elsewhere), None)):
        return
    proof = entry.proof or Proof()
    if proof.work:
        yield passed("its work", line(work.in_words(proof.work), 500))
    else:
        yield noted("its work", proof.unknown or "none was recorded, so the checkout is judged")
    for earlier in proof.earlier:
        yield passed("earlier work", line(work.in_words(earlier), 500))
    exact = [command for command in proof.passed if command not in proof.before_prose]
    counting = some([f"`{command}`" for command in exact]) or "none has"
    yield passed("its checks", f"{counting} passed on the final tree")
    verdicts = {
        "nothing fails?": checks.nothing_fails(proof),
        "verified?": checks.is_verified(proof),
        "checked?": checks.needs_no_reminder(proof, run.binding),
        "landed?": delivery.has_landed(entry, run.binding, backlog),
    }
    for name, verdict in verdicts.items():
        yield (passed if verdict.is_yes else noted)(name, f"{verdict.answer}: {verdict.because}")
