"""Where the guards meet the sync: record the checks that a session runs, and weigh them at Stop."""

import time
from collections.abc import Collection, Mapping

from tasksync import files, paths
from tasksync.claude.task import Task, prefix
from tasksync.claude.transcript import Call, Result
from tasksync.events.event import Event
from tasksync.guards.scope import Scope
from tasksync.guards.summary import TranscriptSummary
from tasksync.guards.watch import Evidence
from tasksync.lists.model import ANY_SESSION, Entry, Local, Proof
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions, tracked_issues


def note_folder(event: Event) -> None:
    """Before a Bash call that may change folder: the event after it names the one it ended in."""
    files.save(_folder_note(event), {event.text("tool_use_id"): event.text("cwd")})


def _folder_note(event: Event) -> str:
    agent = paths.safe_name(event.text("agent_id"))
    return f"{paths.session_dir(event.session_id)}/bash-folder{agent}.json"


def record_checks(event: Event, tasks: TaskList) -> None:
    """A Bash call has just ended, so the tree is still the one that its checks saw."""
    call_id, asked = event.text("tool_use_id"), event.table("tool_input")
    cwd = (files.load(_folder_note(event), dict[str, str]) or {}).get(call_id, event.text("cwd"))
    failed = event.name != "PostToolUse"
    result = Result(0, call_id, failed, event.table("tool_response"), event.text("error"))
    if event.data.get("is_interrupt"):
        return
    from tasksync.guards.effects import checks_in
    from tasksync.guards.outcome import has_passed

    call = Call(0, call_id, "Bash", asked, cwd)
    scope = Scope(tasks.project.root, tasks.project.settings.guards.verify_commands)
    ran = {
        one: passed
        for one in checks_in(str(asked.get("command")), cwd, scope)
        if (passed := has_passed(one.tool, one.decisive, call, result)) is not None
    }
    if not ran:
        return
    from tasksync.git.tree import fingerprint_of_check
    from tasksync.lists import checks

    trees = {folder: fingerprint_of_check(folder) for folder in {one.folder for one in ran}}
    now, found = time.time(), []
    for one, passed in ran.items():
        tree = None if one.changes_after else trees[one.folder]
        found.append(
            checks.Check(now, one.tool, _shown(one.phrase), passed, one.folder, tree, call_id)
        )
    checks.record(tasks.checkout, found)


def closing(tasks: TaskList, local: Local) -> dict[int, Task]:
    """The completed main tasks that this session's Stop is to judge. Their files may be wiped."""
    tracked = tracked_issues(local, tasks.binding.repo).values() if local.journal else ()
    return {
        one.number: one.task
        or Task(one.record.task, f"{prefix(one.number)} {one.record.title}", status="completed")
        for one in tracked
        if (completion := one.progress().completion) and _is_ours(completion, tasks)
    }


def _is_ours(completion: Entry, tasks: TaskList) -> bool:
    """A `claude` that was started from Bash shares its parent's list, but has seen no check."""
    proof = completion.proof
    ours = ("", ANY_SESSION, tasks.session_id)
    return not proof or proof.session in ours or proof.process.is_gone()


def weigh(
    event: Event, tasks: TaskList, judged: Mapping[int, Task], summary: TranscriptSummary
) -> Evidence:
    """Give the judge the checks that the transcript tells of, and ask about those in `judged`."""
    if not (judged or summary.unproven):
        return Evidence()
    from tasksync.lists import checks
    from tasksync.proof import completion
    from tasksync.proof.checks import was_checked

    # The plugin and older installs have no hook that sees a check end.
    told = (
        checks.Check(ran.at, ran.tool, _shown(ran.phrase), ran.passed, ran.folder, None, ran.id)
        for ran in summary.checks
    )
    checks.record(tasks.checkout, told)
    local = completion.review(tasks, tasks.state.local(tasks.binding)) if judged else Local()
    known, entries = checks.load(tasks.checkout), completions(local.journal).items()
    verdicts = {judged[n].id: was_checked(entry, known) for n, entry in entries if n in judged}
    cwd = event.text("cwd")
    may_pass = bool(summary.unproven) and not summary.failed
    passes = may_pass and completion.passes_here(tasks.checkout, cwd).is_yes
    return Evidence(verdicts, passes)


def settle(tasks: TaskList, local: Local, unverified: Collection[int]) -> None:
    """Store what this Stop has decided about completions that have no check."""
    from tasksync.proof.completion import amend

    def held_once(old: Proof) -> Proof:
        return old._replace(enforce=True, needs_check=True, session=tasks.session_id, excused=False)

    for number in closing(tasks, local):
        completion = completions(local.journal)[number]
        if number in unverified:
            amend(tasks, completion, held_once)
        elif completion.proof and completion.proof.enforce and not completion.proof.excused:
            amend(tasks, completion, lambda old: old._replace(excused=True))


def _shown(phrase: str) -> str:
    from tasksync.text import outgoing

    return outgoing.command_line(phrase.split())
