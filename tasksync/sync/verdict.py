"""What the checks that have run say about one completion's work."""

from collections.abc import Sequence
from typing import NamedTuple

from tasksync.git import work as works
from tasksync.git.checkout import nearest_root
from tasksync.git.model import Tree
from tasksync.git.tree import same_code
from tasksync.lists.checks import Check
from tasksync.lists.model import Proof

_BEFORE_THE_TASK = 3  # of older checks, only the last few can be about the same tree


class Verdict(NamedTuple):
    final: Tree | None  # the tree at completion, or a later one that has a fix
    passed: tuple[str, ...] = ()  # commands, on that tree
    failing: tuple[str, ...] = ()  # tools
    failed_on_final: frozenset[str] = frozenset()  # tools
    is_mended: bool = False  # a later check lifted a failure, and its tree is not known


def replay(proof: Proof, completed_at: float, ran: Sequence[Check], root: str) -> Verdict:
    """Go through the checks in order. `root` is the folder of the list's own session."""
    work = proof.work
    began = proof.start.at if proof.start else completed_at
    ended = work.at if work else completed_at
    roots = (work.tree.root, *work.folders) if work else (root,)
    older = [check for check in ran if check.at < began and check.passed][-_BEFORE_THE_TASK:]
    # The log is short, and a failure that has dropped out of it still stands.
    logged = {check.tool for check in ran}
    unlogged = tuple(tool for tool in proof.failing if tool not in logged)

    verdict = Verdict(work.tree if work else None, failing=unlogged)
    for check in [*older, *(check for check in ran if check.at >= began)]:
        is_here = _ran_in(check, roots)
        if not (is_here or check.passed):
            continue  # another worktree has troubles of its own
        if _ran_on(check, verdict.final):
            verdict = _after(check, verdict, proof, is_final=True)
        elif check.at < began or (check.at > ended and not _awaits_check(proof, verdict)):
            continue  # it belongs to the task before, or to the next
        elif check.at > ended and work and check.tree:
            if (is_here or not work.is_empty) and works.is_in(work, check.tree):
                fixed = verdict._replace(final=check.tree, passed=())
                verdict = _after(check, fixed, proof, is_final=True)
        elif check.tree and check.tool in verdict.failed_on_final:
            continue  # it ran with the work stashed, say
        elif is_here:
            if work and check.at > ended and check.passed and check.tool in verdict.failing:
                verdict = verdict._replace(passed=(), is_mended=True)
            # With no git there are no trees to compare, so `tasksync verify` is taken at its word.
            verdict = _after(check, verdict, proof, is_final=check.recorded and not work)
    return verdict


def _after(check: Check, verdict: Verdict, proof: Proof, *, is_final: bool) -> Verdict:
    """The project's own check outranks every other, whether it passes or fails."""
    passed = tuple(command for command in verdict.passed if command != check.command)
    failing = tuple(tool for tool in verdict.failing if tool != check.tool)
    if not check.passed:
        if is_final:
            verdict = verdict._replace(failed_on_final=verdict.failed_on_final | {check.tool})
        return verdict._replace(
            passed=() if check.verify else passed, failing=(*failing, check.tool)
        )
    verdict = verdict._replace(failed_on_final=verdict.failed_on_final - {check.tool})
    if is_final and proof.verify in ("", check.verify):
        verdict = verdict._replace(passed=(*passed, check.command))
    return verdict._replace(failing=() if check.verify else failing)


def _awaits_check(proof: Proof, verdict: Verdict) -> bool:
    """Only then is what follows the completion a fix to it."""
    if proof.verify and not verdict.passed:
        return True
    unchecked = proof.needs_check and not verdict.passed
    # A failure that was seen before Stop let the completion go is not excused.
    still_held = bool(proof.failing) or not proof.excused
    return proof.enforce and (bool(verdict.failing) or (unchecked and still_held))


def _ran_on(check: Check, tree: Tree | None) -> bool:
    return bool(tree and check.tree and same_code(tree.git_dir, tree.id, check.tree.id))


def _ran_in(check: Check, roots: Sequence[str]) -> bool:
    if check.tree:
        return check.tree.root in roots
    root = max((one for one in roots if f"{check.folder}/".startswith(f"{one}/")), default="")
    # One worktree can lie inside another, and Claude Code's own are often gone by now.
    below = check.folder.removeprefix(root)
    is_nested = "/.claude/worktrees/" in below or len(nearest_root(check.folder)) > len(root)
    return bool(root) and not is_nested
