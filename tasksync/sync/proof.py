"""Keep each completion's proof up to date: what work it was, and which checks passed on it."""

import glob
import os
from collections.abc import Callable, Sequence
from functools import partial

from tasksync import files, paths
from tasksync.git import work as works
from tasksync.git.model import Start
from tasksync.git.tree import fingerprint, same_code
from tasksync.lists import checks, log, starts
from tasksync.lists.cache import Cache
from tasksync.lists.checks import Check
from tasksync.lists.model import Entry, Line, Local, Proof
from tasksync.lists.session import load_session
from tasksync.lists.state import every_list
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions
from tasksync.sync import holds


def review(tasks: TaskList, local: Local, *, dry: bool = False) -> Local:
    """The list with every proof current. Git is asked only about what is new."""
    ran, journal = checks.load(tasks.checkout), list(local.journal)
    for entry in completions(journal).values():
        if (old := entry.proof) is None or entry.reason:
            continue
        proof = old if old.captured else _captured(tasks, entry, old, dry)
        proof = _judged(tasks, _with_settings(tasks, proof), entry, ran)
        if proof == old:
            continue
        saved = None if dry else amend(tasks, entry, partial(_updated, proof))
        journal[journal.index(entry)] = saved or entry._replace(proof=proof)
        if proof.work != old.work:  # only what a stored entry names is kept from git's collector
            forget(old if saved else proof)
    return local._replace(journal=tuple(journal))


def capture(tasks: TaskList, number: int) -> str:
    """Record a new completion's work before anything else changes. Returns any objection to it."""
    completion = completions(review(tasks, tasks.state.local(tasks.binding)).journal).get(number)
    if not completion or completion.reason or not completion.proof or completion.proof.forced:
        return ""
    why = holds.failing(completion.proof) or holds.unverified(completion.proof)
    return f"#{number} stays open for now: {why}." if why else ""


def force(tasks: TaskList, number: int) -> str:
    """Override the holds on the work. The model can ask for this, so the user is always told."""
    if completion := completions(tasks.state.journal()).get(number):
        words = (
            f"#{number} was completed with `done --force`, so it waits for no check and no landing."
        )
        tasks.state.queue([Line(f"forced-{completion.name}", words, number, for_user=True)])
        why = "`done --force` overrides the holds on evidence and landing"
        log.write(tasks.binding.repo, log.Logged(tasks.id, number, "force", why))
        amend(tasks, completion, lambda proof: proof._replace(forced=True))
    return "It waits for no check and no landing. The user is told of that."


def amend(tasks: TaskList, entry: Entry, change: Callable[[Proof], Proof]) -> Entry | None:
    """Change a stored completion's proof, unless a push has settled the completion meanwhile."""
    with files.locked(Cache(tasks.binding).lock, 5):
        for stored in tasks.state.journal():
            if stored.name == entry.name:
                changed = stored._replace(proof=change(stored.proof or Proof(captured=True)))
                tasks.state.record([changed] * (changed != stored))
                return changed
    return None


def forget(proof: Proof | None) -> None:
    if proof and proof.work:
        works.forget(proof.work)


def passes_here(root: str, folder: str) -> bool:
    """Whether some check has passed on the folder's tree as it is now."""
    passed = [check.tree for check in checks.load(root) if check.passed and check.tree]
    tree = fingerprint(folder) if passed else None
    return tree is not None and same_code(tree.git_dir, tree.id, passed[-1].id)


def _updated(proof: Proof, stored: Proof) -> Proof:
    return proof._replace(forced=stored.forced, excused=stored.excused)


def _with_settings(tasks: TaskList, proof: Proof) -> Proof:
    """Today's settings can tighten a completion's terms, and never loosen them."""
    settings = tasks.binding.settings
    enforce = settings.discipline == "enforce" and settings.guards.evidence
    if settings.verify not in ("", proof.verify):
        proof = proof._replace(verify=settings.verify, checks_seen=-1)
    return proof._replace(enforce=proof.enforce or enforce)


def _captured(tasks: TaskList, entry: Entry, proof: Proof, dry: bool) -> Proof:
    own = starts.load(tasks.state, entry.issue)
    start = own or starts.fallback(tasks.state)
    if start and not dry:
        if own and own.tree:
            starts.move_fallback(tasks.state)
        starts.save(tasks.state, entry.issue, start)
    proof = proof._replace(captured=True, start=start, session=tasks.session_id)
    return _with_work(tasks, proof._replace(process=tasks.binding.process), entry.folder)


def _with_work(tasks: TaskList, proof: Proof, folder: str) -> Proof:
    if (start := proof.start) is None:
        return proof
    here = folder if os.path.isdir(folder) else tasks.binding.folder
    work = works.since(start, here, lambda root: _is_another_sessions(root, tasks, start))
    return proof._replace(work=work, needs_check=works.changes_code(work)) if work else proof


def _is_another_sessions(root: str, tasks: TaskList, start: Start) -> bool:
    if root == tasks.binding.root or (start.tree and root == start.tree.root):
        return False
    # A subagent's worktree is named like its transcript, which lies under its session's.
    agent = glob.escape(f"{os.path.basename(root)}.jsonl")
    for path in glob.glob(f"{glob.escape(paths.config_dir())}/projects/*/*/subagents/{agent}"):
        session = load_session(path.split("/")[-3])
        return session is None or session.list_id != tasks.id
    for state in every_list():
        if state.id != tasks.id and (binding := state.binding()):
            theirs = {one.tree.root for one in starts.every(state).values() if one.tree}
            active = not binding.is_over() or state.used_at() > start.at
            if active and root in {binding.root, *theirs}:
                return True
    return False


def _judged(tasks: TaskList, proof: Proof, entry: Entry, ran: Sequence[Check]) -> Proof:
    """Replay the checks since the task started. A later one counts if it ran on this work."""
    latest = sum(check.at for check in ran[-20:])  # the transcript adds checks out of order
    if latest == proof.checks_seen:
        return proof
    began = proof.start.at if proof.start else entry.at
    work, final = proof.work, proof.work and proof.work.tree
    ended = work.at if work else entry.at
    tools = {check.tool for check in ran}
    failing = [tool for tool in proof.failing if tool not in tools]  # the log has lost them
    passed: list[str] = []
    # Of those from before the task, only the last few can be about the same tree.
    for check in [*[c for c in ran if c.at < began][-3:], *(c for c in ran if c.at >= began)]:
        is_proof = check.passed and proof.verify in ("", check.verify)
        on_final = bool(final and check.tree and same_code(final.git_dir, final.id, check.tree.id))
        if not on_final and check.at > ended:
            if passed and not failing:
                continue  # it was done, so this belongs to the next task
            if work and check.tree:  # a fix, unless something else is checked out
                if not works.is_in(work, check.tree):
                    continue
                final, passed, on_final = check.tree, [], True
        elif not on_final and (check.at < began or not _ran_on(check, proof, tasks)):
            continue
        if check.passed:  # the project's own check outranks every other
            failing = [] if check.verify else [tool for tool in failing if tool != check.tool]
        elif check.at >= began:
            failing.append(check.tool)
            passed = [] if check.verify else [one for one in passed if one != check.command]
        if is_proof and (on_final or (work is None and check.recorded)):
            passed.append(check.command)
    if work and final and final != work.tree:  # the fix is part of the work
        now = fingerprint(final.root)
        if now and now.id == final.id:
            proof = _with_work(tasks, proof, final.root)
    once = (tuple(dict.fromkeys(names)) for names in (passed, failing))
    return proof._replace(passed=next(once), failing=next(once), checks_seen=latest)


def _ran_on(check: Check, proof: Proof, tasks: TaskList) -> bool:
    """Whether the check ran where the work was done, and not in another session's worktree."""
    work = proof.work
    roots = (work.tree.root, *work.folders) if work else (tasks.binding.root,)
    if check.tree:
        return check.tree.root in roots
    return any(f"{check.folder}/".startswith(f"{root}/") for root in roots)
