"""Keep each completion's proof up to date: what work it was, and which checks passed on it."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from tasksync import files
from tasksync.codec import decode, encode
from tasksync.git import checkout
from tasksync.git.command import Git, GitFailed
from tasksync.git.model import Start, Work
from tasksync.git.tree import fingerprint_of_check
from tasksync.lists import log, starts
from tasksync.lists.cache import Cache
from tasksync.lists.checks import Check
from tasksync.lists.checks import load as checks_run_in
from tasksync.lists.model import ANY_SESSION, Entry, Known, Line, Local, Proof, Record
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import completions
from tasksync.proof import checks, stretches
from tasksync.proof import work as works
from tasksync.proof.verdict import Verdict, no


def review(tasks: TaskList, local: Local, *, dry: bool = False, told_of: int = 0) -> Local:
    """The list with every proof current. Git is asked only about what is new.

    `told_of` is the issue that this process has just completed.
    """
    ran, journal = checks_run_in(tasks.checkout), list(local.journal)
    for entry in completions(journal).values():
        if (old := entry.proof) is None or entry.reason:
            continue
        first = _after_a_move(old) if old.captured else _begun(tasks, old, local, entry.issue)
        if old.unknown or not old.captured:
            first = _with_work(tasks, first, entry, entry.folder, dry)
        if entry.issue == told_of and first.session == ANY_SESSION:
            first = first._replace(session=tasks.session_id)
        proof = _judged(tasks, _with_settings(tasks, first), entry, ran, dry)
        if proof == old:
            continue
        saved = None if dry else _save(tasks, entry, proof)
        journal[journal.index(entry)] = saved or entry._replace(proof=proof)
        # Only the work that a stored entry names is kept from git's collector.
        kept = saved.proof if saved else old
        for version in (old, first, proof):
            if kept and _ref_of(version) != _ref_of(kept):
                forget(version)
    return local._replace(journal=tuple(journal))


def capture(tasks: TaskList, number: int) -> str:
    """Record a new completion's work before anything else changes. Returns any objection to it."""
    local = review(tasks, tasks.state.local(tasks.binding), told_of=number)
    completion = completions(local.journal).get(number)
    if not completion or checks.is_exempt(completion):
        return ""
    if not (verdict := checks.allow_close(completion.proof)).is_yes:
        return f"#{number} stays open for now: {verdict.because}."
    from tasksync.proof.landing import is_pushed  # few completions need it, and it loads slowly

    work = completion.proof and completion.proof.work
    if completion.pull and work and not is_pushed(work).is_yes:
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
    """Change a stored completion's proof, unless a sync has settled the completion meanwhile."""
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


def passes_here(root: str, folder: str) -> Verdict:
    """Whether some check has passed on the folder's tree as it is now."""
    passed = [check.tree for check in checks_run_in(root) if check.passed and check.tree]
    tree = fingerprint_of_check(folder) if passed else None
    return works.is_same_code(tree, passed[-1]) if tree else no("no check has passed on this tree")


def _ref_of(proof: Proof) -> str:
    return proof.work.ref if proof.work else ""


def _after_a_move(proof: Proof) -> Proof:
    """A checkout that is gone has been moved here if this one has the refs that keep its work."""
    if not (work := proof.work) or not work.ref or os.path.isdir(work.git_dir):
        return proof
    try:
        found = checkout.find(os.getcwd())
        if not (found and Git.of(found[1]).refs(work.ref)):
            return proof
    except (GitFailed, OSError):
        return proof
    old, new = (git_dir.removesuffix("/.git") for git_dir in (work.git_dir, found[1]))

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {moved(key): moved(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(moved, value))
        is_inside = isinstance(value, str) and f"{value}/".startswith(f"{old}/")
        return new + value.removeprefix(old) if is_inside else value

    return decode(Proof, moved(encode(proof)))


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


def _begun(tasks: TaskList, proof: Proof, local: Local, number: int) -> Proof:
    own, record = starts.load(tasks.state, number), local.snapshot.records.get(number)
    lately = starts.load(tasks.state, starts.LATELY)
    # A task that was never started has a copy of the list's start, once any process has judged it.
    was_started = own and not (lately and lately.at == own.at)
    # A run from outside can find the completion in its task file before the session's hook does.
    process = tasks.binding.process
    return proof._replace(
        captured=True,
        start=own or lately,
        session=tasks.session_id or (ANY_SESSION if process.pid else ""),
        process=process,
        knew=_knew(tasks, number, record) if was_started and record and record.known else None,
    )


def _knew(tasks: TaskList, number: int, record: Record) -> Known:
    """The record is ahead of the model by the news that is still waiting to be told."""
    batches = tasks.state.waiting("whispers").values()
    untold = {line.topic for batch in batches for line in batch if line.issue == number}
    if "reopened" in untold:  # the task was set back since, and that only happens once
        untold.clear()
    return Known(
        comments=0 if "commented" in untold else record.comments,
        title="" if "retitled" in untold else record.title,
        body_sha="" if "edited" in untold else record.body_sha,
    )


def _with_work(tasks: TaskList, proof: Proof, entry: Entry, folder: str, dry: bool) -> Proof:
    start = proof.start or Start(entry.at)
    try:
        earlier = stretches.earlier(tasks, entry.issue, start, dry=dry)
        if not (work := stretches.end(tasks, entry.issue, start, folder, dry=dry)):
            return proof._replace(unknown="")
        seems_empty = work.is_empty and not earlier and tasks.binding.settings.close == "landed"
        nearby = stretches.nearby(tasks, folder) if seems_empty else None
        proof = proof._replace(work=works.keep(work), earlier=earlier, nearby=nearby, unknown="")
    except GitFailed as error:
        why = " ".join(str(error).split())[:300].removesuffix(".")
        return proof._replace(unknown=f"the task's work could not be read ({why})")
    is_prose = all(works.is_only_prose(piece).is_yes for piece in proof.works)
    return proof._replace(needs_check=not is_prose, checks_seen=-1)


def _judged(tasks: TaskList, proof: Proof, entry: Entry, ran: Sequence[Check], dry: bool) -> Proof:
    seen = sum(check.at for check in ran[-20:])  # the transcript adds checks out of order
    if seen == proof.checks_seen:
        return proof
    replay = checks.Replay(proof, works.is_same_code, works.is_in)
    replay.run(ran, entry.at, tasks.binding.root)
    if proof.work and (folder := _folder_with_fix(proof.work, replay)):
        proof = _with_work(tasks, proof, entry, folder, dry)
        # Prose may have changed since the check, so the passes are looked up for the new tree.
        replay.final = proof.work.tree if proof.work else None
    return replay.judged(proof)._replace(checks_seen=seen)


def _folder_with_fix(work: Work, replay: checks.Replay) -> str:
    """A fix that followed the completion is part of the work, if it still lies there as checked."""
    final = replay.final or work.tree
    if not (replay.is_mended or final != work.tree):
        return ""
    if not (now := fingerprint_of_check(final.root)):
        return ""
    is_there = works.is_in(work, now) if replay.is_mended else works.is_same_code(now, final)
    return now.root if is_there.is_yes else ""
