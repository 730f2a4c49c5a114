"""Was a completion's work checked? Pure: `replay` is handed the two questions that need git."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from tasksync.git.model import Tree, Work
from tasksync.lists.checks import Check
from tasksync.lists.model import Entry, ListBinding, Proof
from tasksync.paths import nearest_root
from tasksync.proof.verdict import Verdict, no, unknown, yes
from tasksync.text.wording import some

UNCHECKED = no("no check has passed since the last change")

_BEFORE_THE_TASK = 3  # of older checks, only the last few can be about the same tree


def is_exempt(completion: Entry) -> bool:
    """Work that was not done, or was forced through, waits for no check and no landing."""
    return bool(completion.reason or (completion.proof and completion.proof.forced))


def nothing_fails(proof: Proof | None) -> Verdict:
    if not (proof and proof.enforce and proof.failing):
        return yes("no check that failed holds it")
    return no(f"{some([f'`{tool}`' for tool in proof.failing])} failed, and has not passed since")


def is_verified(proof: Proof | None) -> Verdict:
    if not (proof and proof.verify):
        return yes("`verify` is not set")
    if proof.unknown:
        return unknown(proof.unknown)
    if proof.passed:
        return yes("`tasksync verify` has passed on the final tree")
    return no("`tasksync verify` has not passed on the final tree")


def allow_close(proof: Proof | None) -> Verdict:
    """The verdicts that stand however often the model stops."""
    failure = nothing_fails(proof)
    return is_verified(proof) if failure.is_yes else failure


def needs_no_reminder(proof: Proof | None, binding: ListBinding) -> Verdict:
    """An unchecked completion waits until its own session's Stop has asked for a check."""
    if not (proof and proof.enforce and proof.needs_check) or proof.excused:
        return yes("no check is asked for")
    if proof.passed and proof.work:  # with no trees to compare, a pass may be stale
        return yes("a check has passed on the final tree")
    # A `claude` that was started from Bash shares the list, and its end is not its parent's.
    is_over = proof.process.is_gone() or (binding.ended and binding.process == proof.process)
    return UNCHECKED if proof.session and not is_over else yes("no Stop is left to ask for a check")


def was_checked(completion: Entry, ran: Sequence[Check]) -> Verdict:
    """What the Stop guard goes by. Where the trees cannot tell, the transcript's facts decide."""
    proof = completion.proof or Proof()
    if is_exempt(completion):
        return yes("it waits for no check")
    if not (standing := allow_close(proof)).is_yes:
        return no(standing.because)
    if not (proof.work and proof.start):
        return unknown("there are no trees to compare")
    if proof.passed or not proof.needs_check:
        return yes("a check has passed on the final tree" if proof.passed else "no code changed")
    passes = [check for check in ran if check.passed and check.at >= proof.start.at]
    # Only a completion that is held is compared with the trees that come after it.
    if not passes or (passes[-1].tree and (proof.enforce or passes[-1].at <= proof.work.at)):
        return UNCHECKED
    return unknown("the last check's tree is not known")


def unchecked_tasks(
    verdicts: Mapping[str, Verdict], by_transcript: Iterable[str], waived: Collection[str]
) -> list[str]:
    """The ids of the tasks that lack a check. A task's own word waives only a missing one."""
    found = dict.fromkeys(by_transcript, UNCHECKED)
    found |= {id: verdict for id, verdict in verdicts.items() if verdict.answer != "unknown"}
    lacking = (id for id, verdict in found.items() if not verdict.is_yes)
    return [id for id in lacking if id not in waived or found[id] != UNCHECKED]


class Tally(NamedTuple):
    """Where the checks stand, after some of them."""

    final: Tree | None  # the tree at completion, or a later one that has a fix
    passed: tuple[str, ...] = ()  # commands, on that tree
    failing: tuple[str, ...] = ()  # tools
    failed_on_final: frozenset[str] = frozenset()  # tools
    is_mended: bool = False  # a later check lifted a failure, and its tree is not known


def replay(
    proof: Proof,
    completed_at: float,
    ran: Sequence[Check],
    root: str,
    is_same_code: Callable[[Tree, Tree], Verdict],
    is_in: Callable[[Work, Tree], Verdict],
) -> Tally:
    """Go through the checks in order. `root` is the folder of the list's own session."""
    work = proof.work
    began = min(
        [proof.start.at if proof.start else completed_at, *(w.began for w in proof.earlier)]
    )
    ended = work.at if work else completed_at
    roots = (work.tree.root, *work.folders) if work else (root,)
    older = [check for check in ran if check.at < began and check.passed][-_BEFORE_THE_TASK:]
    # The log is short, and a failure that has dropped out of it still stands.
    logged = {check.tool for check in ran}
    unlogged = tuple(tool for tool in proof.failing if tool not in logged)

    tally = Tally(work.tree if work else None, failing=unlogged)
    for check in [*older, *(check for check in ran if check.at >= began)]:
        is_here, is_later = _ran_in(check, roots), check.at > ended
        if not (is_here or check.passed):
            continue  # another worktree has troubles of its own
        if tally.final and check.tree and is_same_code(tally.final, check.tree).is_yes:
            tally = _after(check, tally, proof, is_final=True)
        elif check.at < began or (is_later and not _awaits_check(proof, tally)):
            continue  # it belongs to the task before, or to the next
        elif is_later and work and check.tree:
            # A later tree that still has the work is its fix, and the final tree from here on.
            if (is_here or not work.is_empty) and is_in(work, check.tree).is_yes:
                fixed = tally._replace(final=check.tree, passed=())
                tally = _after(check, fixed, proof, is_final=True)
        elif check.tree and check.tool in tally.failed_on_final:
            continue  # it ran with the work stashed, say
        elif is_here:
            # A check on another tree, or on no known one, can still set or lift a failure.
            if work and is_later and check.passed and check.tool in tally.failing:
                tally = tally._replace(passed=(), is_mended=True)
            # Outside a repository there are no trees, so `tasksync verify` is taken at its word.
            at_its_word = check.recorded and not (work or proof.unknown)
            tally = _after(check, tally, proof, is_final=at_its_word)
    return tally


def _after(check: Check, tally: Tally, proof: Proof, *, is_final: bool) -> Tally:
    """The project's own check outranks every other, whether it passes or fails."""
    passed = tuple(command for command in tally.passed if command != check.command)
    failing = tuple(tool for tool in tally.failing if tool != check.tool)
    if not check.passed:
        if is_final:
            tally = tally._replace(failed_on_final=tally.failed_on_final | {check.tool})
        return tally._replace(passed=() if check.verify else passed, failing=(*failing, check.tool))
    tally = tally._replace(failed_on_final=tally.failed_on_final - {check.tool})
    if is_final and proof.verify in ("", check.verify):
        tally = tally._replace(passed=(*passed, check.command))
    return tally._replace(failing=() if check.verify else failing)


def _awaits_check(proof: Proof, tally: Tally) -> bool:
    """Only then is what follows the completion a fix to it."""
    if proof.verify and not tally.passed:
        return True
    unchecked = proof.needs_check and not tally.passed
    # A failure that was seen before Stop let the completion go is not excused.
    still_held = bool(proof.failing) or not proof.excused
    return proof.enforce and (bool(tally.failing) or (unchecked and still_held))


def _ran_in(check: Check, roots: Sequence[str]) -> bool:
    if check.tree:
        return check.tree.root in roots
    root = max((root for root in roots if f"{check.folder}/".startswith(f"{root}/")), default="")
    # One worktree can lie inside another, and Claude Code's own are often gone by now.
    below = check.folder.removeprefix(root)
    is_nested = "/.claude/worktrees/" in below or len(nearest_root(check.folder)) > len(root)
    return bool(root) and not is_nested
