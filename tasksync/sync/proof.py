"""Keep each completion's proof up to date: what work it was, and which checks passed on it."""

import os
from collections.abc import Callable, Sequence

from tasksync import files
from tasksync.git import landing
from tasksync.git import work as works
from tasksync.git.model import Work
from tasksync.git.tree import fingerprint, same_code
from tasksync.lists import checks, log, starts
from tasksync.lists.cache import Cache
from tasksync.lists.checks import Check
from tasksync.lists.model import ANY_SESSION, Entry, Line, Local, Proof
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions
from tasksync.lists.worktrees import is_another_sessions
from tasksync.plan import holds
from tasksync.sync import verdict


def review(tasks: TaskList, local: Local, *, dry: bool = False, told_of: int = 0) -> Local:
    """The list with every proof current. Git is asked only about what is new.

    `told_of` is the issue that this process has just completed.
    """
    ran, journal = checks.load(tasks.checkout), list(local.journal)
    for entry in completions(journal).values():
        if (old := entry.proof) is None or entry.reason:
            continue
        first = old if old.captured else _captured(tasks, entry, old, dry)
        if entry.issue == told_of and first.session == ANY_SESSION:
            first = first._replace(session=tasks.session_id)
        proof = _judged(tasks, _with_settings(tasks, first), entry, ran)
        if proof == old:
            continue
        saved = None if dry else _save(tasks, entry, proof)
        journal[journal.index(entry)] = saved or entry._replace(proof=proof)
        # Only the work that a stored entry names is kept from git's collector.
        kept = saved.proof if saved else old
        for one in (old, first, proof):
            if kept and one.work != kept.work:
                forget(one)
    return local._replace(journal=tuple(journal))


def capture(tasks: TaskList, number: int) -> str:
    """Record a new completion's work before anything else changes. Returns any objection to it."""
    local = review(tasks, tasks.state.local(tasks.binding), told_of=number)
    completion = completions(local.journal).get(number)
    if not completion or holds.is_exempt(completion):
        return ""
    if why := holds.objection(completion.proof):
        return f"#{number} stays open for now: {why}."
    work = completion.proof and completion.proof.work
    if completion.pull and work and not landing.is_pushed(work):
        return f"#{number}'s pull request lacks some of this work. Commit and push it."
    return ""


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
                if changed != stored:
                    tasks.state.record([changed])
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


def _save(tasks: TaskList, entry: Entry, proof: Proof) -> Entry | None:
    """Another process may have reviewed the entry meanwhile. Then its view of the work stands."""

    def merged(stored: Proof) -> Proof:
        if entry.proof and stored.work != entry.proof.work:
            return stored
        return proof._replace(forced=stored.forced, excused=stored.excused)

    return amend(tasks, entry, merged)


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
    # A run from outside can find the completion in its task file before the session's hook does.
    process = tasks.binding.process
    session = tasks.session_id or (ANY_SESSION if process.pid else "")
    proof = proof._replace(captured=True, start=start, session=session, process=process)
    return _with_work(tasks, proof, entry.folder)


def _with_work(tasks: TaskList, proof: Proof, folder: str) -> Proof:
    if (start := proof.start) is None:
        return proof
    here = folder if os.path.isdir(folder) else tasks.binding.folder
    work = works.since(start, here, lambda root: is_another_sessions(root, tasks, start))
    return proof._replace(work=work, needs_check=works.changes_code(work)) if work else proof


def _judged(tasks: TaskList, proof: Proof, entry: Entry, ran: Sequence[Check]) -> Proof:
    seen = sum(check.at for check in ran[-20:])  # the transcript adds checks out of order
    if seen == proof.checks_seen:
        return proof
    found = verdict.replay(proof, entry.at, ran, tasks.binding.root)
    if proof.work and (folder := _folder_with_fix(proof.work, found)):
        proof = _with_work(tasks, proof, folder)
    return proof._replace(passed=found.passed, failing=found.failing, checks_seen=seen)


def _folder_with_fix(work: Work, found: verdict.Verdict) -> str:
    """A fix that followed the completion is part of the work, if it still lies there as checked."""
    final = found.final or work.tree
    if not (found.is_mended or final != work.tree) or not (now := fingerprint(final.root)):
        return ""
    is_there = (
        works.is_in(work, now) if found.is_mended else same_code(now.git_dir, now.id, final.id)
    )
    return now.root if is_there else ""
