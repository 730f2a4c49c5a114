"""Was a completion's work checked? Pure: `Replay` is handed the two questions that need git."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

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
    """A failure that `tasksync verify` recorded always holds. One that was seen needs `enforce`."""
    if proof and proof.enforce and proof.failing:
        return no(f"{_named(proof.failing)} failed, and has not passed since")
    if proof and proof.failed_verify and not proof.verify:  # otherwise `is_verified` tells of it
        again = "Run it again with `tasksync verify`"
        return no(f"{_named(proof.failed_verify)} failed, and has not passed since. {again}")
    return yes("no check that failed holds it")


def _named(tools: Iterable[str]) -> str:
    return some([f"`{tool}`" for tool in tools])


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


class Replay:
    """Goes through the checks in order, and keeps each pass and failure with its tree."""

    def __init__(
        self,
        proof: Proof,
        is_same_code: Callable[[Tree, Tree], Verdict],
        is_in: Callable[[Work, Tree], Verdict],
    ) -> None:
        self._proof, self._is_same_code, self._is_in = proof, cache(is_same_code), is_in
        self._passes: list[Check] = []
        self._failures: list[Check] = []
        self.final = proof.work.tree if proof.work else None  # or a later tree that has a fix
        self.is_mended = False  # a later check lifted a failure, and its tree is not known

    def run(self, ran: Sequence[Check], completed_at: float, root: str) -> None:
        """`root` is the folder of the list's own session."""
        proof, work = self._proof, self._proof.work
        starts = [proof.start.at if proof.start else completed_at]
        began = min(starts + [earlier.began for earlier in proof.earlier])
        ended = work.at if work else completed_at
        roots = (work.tree.root, *work.folders) if work else (root,)
        # The log is short, and a failure that has dropped out of it still stands.
        logged = {check.tool for check in ran}
        self._failures = [
            Check(began, tool, tool, False, root, recorded=tool in proof.failed_verify)
            for tool in proof.failing
            if tool not in logged
        ]
        older = [check for check in ran if check.at < began and check.passed]
        self._passes = older[-_BEFORE_THE_TASK:]
        for check in (check for check in ran if check.at >= began):
            is_here = _ran_in(check, roots)
            if not (is_here or check.passed):
                continue  # another worktree has troubles of its own
            if self._is_final(check.tree):
                self._count(check)
            elif check.at > ended:
                self._after_completion(check, is_here)
            elif is_here and not (check.tree and self._failed_on_final(check.tool)):
                self._count(check)  # unless it ran with the work stashed, say
        if not work:
            self._passes = [check for check in self._passes if check.at >= began]

    def judged(self, proof: Proof) -> Proof:
        """The proof with what the checks have come to."""
        passes = self._final_passes()
        exact = {c.command for c in passes if not c.tree or self._is_exactly_final(c.tree)}
        passed = tuple(dict.fromkeys(check.command for check in passes))
        return proof._replace(
            passed=passed,
            before_prose=tuple(command for command in passed if command not in exact),
            failing=tuple(dict.fromkeys(check.tool for check in self._failures)),
            failed_verify=tuple(dict.fromkeys(c.tool for c in self._failures if c.recorded)),
        )

    def _after_completion(self, check: Check, is_here: bool) -> None:
        """A later check is the next task's, unless this one waits for a check."""
        work = self._proof.work
        if not self._awaits_check():
            return
        if work and check.tree:
            # A later tree that still has the work is its fix, and the final tree from here on.
            if (is_here or not work.is_empty) and self._is_in(work, check.tree).is_yes:
                self.final = check.tree
                self._count(check)
        elif is_here:
            if work and check.passed and any(c.tool == check.tool for c in self._failures):
                self._passes, self.is_mended = [], True
            self._count(check)

    def _count(self, check: Check) -> None:
        """The project's own check outranks every other, whether it passes or fails."""
        if check.passed:
            failures = [] if check.verify else self._failures
            self._failures = [one for one in failures if one.tool != check.tool]
            self._passes.append(check)
        else:
            passes = [] if check.verify else self._passes
            self._passes = [one for one in passes if one.command != check.command]
            self._failures.append(check)

    def _final_passes(self) -> list[Check]:
        proof = self._proof
        counting = [check for check in self._passes if proof.verify in ("", check.verify)]
        if proof.work or proof.unknown:
            return [check for check in counting if self._is_final(check.tree)]
        # Outside a repository there are no trees, so `tasksync verify` is taken at its word.
        return [check for check in counting if check.recorded]

    def _failed_on_final(self, tool: str) -> bool:
        return any(check.tool == tool and self._is_final(check.tree) for check in self._failures)

    def _is_final(self, tree: Tree | None) -> bool:
        """The project's own check may read any file, so with `verify` set even prose counts."""
        if not (tree and self.final):
            return False
        if self._is_exactly_final(tree):
            return True
        return not self._proof.verify and self._is_same_code(self.final, tree).is_yes

    def _is_exactly_final(self, tree: Tree) -> bool:
        return not self.final or tree.id == self.final.id

    def _awaits_check(self) -> bool:
        proof, passes = self._proof, self._final_passes()
        if (proof.verify and not passes) or any(check.recorded for check in self._failures):
            return True
        # A failure that was seen before Stop let the completion go is not excused.
        is_unchecked = proof.needs_check and not passes and (proof.failing or not proof.excused)
        return proof.enforce and bool(self._failures or is_unchecked)


def _ran_in(check: Check, roots: Sequence[str]) -> bool:
    if check.tree:
        return check.tree.root in roots
    root = max((root for root in roots if f"{check.folder}/".startswith(f"{root}/")), default="")
    # One worktree can lie inside another, and Claude Code's own are often gone by now.
    below = check.folder.removeprefix(root)
    is_nested = "/.claude/worktrees/" in below or len(nearest_root(check.folder)) > len(root)
    return bool(root) and not is_nested
