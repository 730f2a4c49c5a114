"""Where the guards meet the sync: record the checks that a session runs, and weigh them at Stop."""

import os
import time
from collections.abc import Collection, Mapping

from tasksync.claude.task import Task, prefix
from tasksync.claude.transcript import Call, Result
from tasksync.events.event import Event
from tasksync.guards.scope import Scope
from tasksync.guards.summary import TranscriptSummary, outcome
from tasksync.guards.watch import Evidence
from tasksync.lists import checks
from tasksync.lists.checks import Check
from tasksync.lists.model import Entry, Local, Proof
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions, tracked_issues


def record_checks(event: Event, tasks: TaskList) -> None:
    """A Bash call has just ended, so the tree is still the one that its checks saw."""
    asked, cwd, failed = event.table("tool_input"), event.text("cwd"), event.name != "PostToolUse"
    call = Call(0, event.text("tool_use_id"), "Bash", asked, cwd)
    ended, passed = outcome(
        call, Result(0, call.id, failed, event.table("tool_response"), event.text("error"))
    )
    if not ended or event.data.get("is_interrupt"):
        return
    from tasksync.guards.effects import checks_in

    scope = Scope(tasks.project.root, tasks.project.settings.guards.verify_commands)
    if ran := [one for one in checks_in(str(asked.get("command")), cwd, scope) if one.decisive]:
        from tasksync.git.tree import fingerprint

        # The event's folder is where the call ended, so a relative `cd` has been followed twice.
        folders = {one.folder: one.folder if os.path.isdir(one.folder) else cwd for one in ran}
        trees = {folder: fingerprint(real) for folder, real in folders.items()}
        found = (
            Check(
                time.time(),
                one.tool,
                _shown(one.phrase),
                passed,
                folders[one.folder],
                tree,
                call.id,
            )
            for one in ran
            for tree in [None if one.changes_after else trees[one.folder]]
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
    return not proof or proof.session in ("", tasks.session_id) or proof.process.is_gone()


def weigh(
    event: Event, tasks: TaskList, judged: Mapping[int, Task], summary: TranscriptSummary
) -> Evidence:
    if not (judged or summary.unproven):
        return Evidence()
    from tasksync.sync import holds, proof

    # The plugin and older installs have no hook that sees a check end.
    seen = (
        Check(c.at, c.tool, _shown(c.phrase), c.passed, c.folder, None, c.id)
        for c in summary.checks
    )
    checks.record(tasks.checkout, seen)
    local = proof.review(tasks, tasks.state.local(tasks.binding)) if judged else Local()
    ran = checks.load(tasks.checkout)
    proven, objections = {}, {}
    for number, completion in completions(local.journal).items():
        if number not in judged or (found := completion.proof) is None:
            continue
        task_id, since = judged[number].id, found.start.at if found.start else 0
        last_pass = next((c for c in reversed(ran) if c.passed and c.at >= since), None)
        if completion.reason or found.forced:
            proven[task_id] = True
        elif objection := holds.failing(found) or holds.unverified(found):
            objections[task_id] = objection
        elif found.passed or (found.work and not (last_pass and last_pass.tree is None)):
            proven[task_id] = bool(found.passed) or not found.needs_check
        elif found.work and not found.needs_check:
            proven[task_id] = True
    passes = bool(summary.unproven) and proof.passes_here(tasks.checkout, event.text("cwd"))
    return Evidence(proven, objections, passes)


def settle(tasks: TaskList, local: Local, unverified: Collection[int]) -> None:
    """Store what this Stop has decided about completions that have no check."""
    from tasksync.sync import proof

    def held_once(old: Proof) -> Proof:
        return old._replace(enforce=True, needs_check=True, session=tasks.session_id, excused=False)

    for number in closing(tasks, local):
        completion = completions(local.journal)[number]
        if number in unverified:
            proof.amend(tasks, completion, held_once)
        elif completion.proof and completion.proof.enforce and not completion.proof.excused:
            proof.amend(tasks, completion, lambda old: old._replace(excused=True))


def _shown(phrase: str) -> str:
    from tasksync.text import outgoing

    return outgoing.command_line(phrase.split())
