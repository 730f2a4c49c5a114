"""Where the guards meet the sync: record the checks that a session runs, and weigh them at Stop."""

import time
from collections.abc import Collection, Mapping, Sequence

from tasksync import files, paths
from tasksync.claude.task import Task, prefix
from tasksync.claude.transcript import Call, Result
from tasksync.events.event import Event
from tasksync.guards.scope import Scope
from tasksync.guards.summary import TranscriptSummary, outcome
from tasksync.guards.watch import Evidence
from tasksync.lists import checks
from tasksync.lists.checks import Check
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
    ended, passed = outcome(Call(0, call_id, "Bash", asked, cwd), result)
    if not ended or event.data.get("is_interrupt"):
        return
    from tasksync.guards.effects import checks_in

    scope = Scope(tasks.project.root, tasks.project.settings.guards.verify_commands)
    ran = [one for one in checks_in(str(asked.get("command")), cwd, scope) if one.decisive]
    if not ran:
        return
    from tasksync.git.tree import fingerprint

    trees = {folder: fingerprint(folder) for folder in {one.folder for one in ran}}
    now, found = time.time(), []
    for one in ran:
        tree = None if one.changes_after else trees[one.folder]
        found.append(Check(now, one.tool, _shown(one.phrase), passed, one.folder, tree, call_id))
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
    """What git and the record of checks say of the completions in `judged`."""
    if not (judged or summary.unproven):
        return Evidence()
    from tasksync.plan import holds
    from tasksync.sync import proof

    # The plugin and older installs have no hook that sees a check end.
    told = (
        Check(one.at, one.tool, _shown(one.phrase), one.passed, one.folder, None, one.id)
        for one in summary.checks
    )
    checks.record(tasks.checkout, told)
    local = proof.review(tasks, tasks.state.local(tasks.binding)) if judged else Local()
    ran = checks.load(tasks.checkout)
    proven, objections = {}, {}
    for number, completion in completions(local.journal).items():
        if number not in judged or (found := completion.proof) is None:
            continue
        task_id = judged[number].id
        if holds.is_exempt(completion):
            proven[task_id] = True
        elif objection := holds.objection(found):
            objections[task_id] = objection
        elif found.work and (found.passed or not found.needs_check):
            proven[task_id] = True
        elif _is_known_unchecked(found, ran):
            proven[task_id] = False
    passes = bool(summary.unproven) and proof.passes_here(tasks.checkout, event.text("cwd"))
    return Evidence(proven, objections, passes)


def _is_known_unchecked(proof: Proof, ran: Sequence[Check]) -> bool:
    """Whether the trees show that the last pass is stale. If they cannot, the transcript may."""
    if not (proof.work and proof.start):
        return False
    last = next((one for one in reversed(ran) if one.passed and one.at >= proof.start.at), None)
    if last is None:
        return True
    # Only a completion that is held is compared with the trees that come after it.
    return last.tree is not None and (proof.enforce or last.at <= proof.work.at)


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
