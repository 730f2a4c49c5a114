"""What the commits that a run pushes may not hold, even where a later commit takes it out."""

from collections.abc import Callable, Sequence

from tasksync.git import commits, diff
from tasksync.git.command import Git
from tasksync.git.commits import Commit
from tasksync.git.diff import FileChange
from tasksync.proof.unfit import Unfit, unfit
from tasksync.runner.pull_request.body import skipping_no_ci
from tasksync.runner.workspace.filters import unfiltered
from tasksync.text import outgoing, screen


def must_be_squashed(
    git: Git, new: Sequence[Commit], is_private: Callable[[FileChange], bool]
) -> bool:
    """Whether only the final files can be pushed. What is wrong with those goes to the agent."""
    made = [commit for commit in new if commit.oid]
    changes = diff.in_log(git, [commit.oid for commit in made], "--no-walk", "--diff-merges=off")
    return any(map(is_private, changes)) or any(
        _unfit(git, commit.parents[0], commit.oid) for commit in new[:-1] if commit.parents
    )


def fit_message(message: str, number: int) -> str:
    """A commit's message has no secret, skips no CI, and closes no issue that nobody worked on."""
    return skipping_no_ci(outgoing.closing_nothing(screen.screened(message), but=number))


def unfit_in(git: Git, start: str, head: str, published: Sequence[str]) -> list[Unfit]:
    """What the work adds that must not be pushed. What a merge brings in is not the work's."""
    found = _unfit(git, start, head)
    new = commits.listed(git, head, [start, *published]) if found else []
    for other in {parent for commit in new for parent in commit.parents[1:]} - {c.oid for c in new}:
        also = {(problem.path, problem.kind) for problem in _unfit(git, other, head)}
        found = [problem for problem in found if (problem.path, problem.kind) in also]
    return found


def _unfit(git: Git, old: str, new: str) -> list[Unfit]:
    return unfit(git, old, new) + unfiltered(git, old, new)
