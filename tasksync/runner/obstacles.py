"""What keeps an agent's work from being pushed, in words that tell the agent what to do."""

from collections.abc import Sequence

from tasksync.runner.workspace import history_rules
from tasksync.runner.workspace.clone import Clone, Collected
from tasksync.text.wording import some


def to_pushing(
    clone: Clone, found: Collected, start: str, published: Sequence[str], *, has_work: bool
) -> list[str]:
    """`start` is the commit that the agent began at, and `published` are the remote's tips."""
    if not clone.git.reaches(clone.head, start):
        return [
            f"Its history no longer has commit {start[:10]}, which must stay. If the files are "
            f"as they should be, run `git reset --soft {start[:10]}`."
        ]
    reasons = [
        f"{path} is a git repository of its own, so no commit holds its files. Remove "
        f"{path}/.git, or all of {path} if the work does not need it."
        for path in found.nested
    ]
    reasons += (
        f"{path} is a submodule with work that is on no remote of its own, and only this "
        "repository is pushed. Undo that, or ask a maintainer."
        for path in found.submodules
    )
    if found.strays and not has_work:
        reasons.append(f"The only work is in {some(list(found.strays))}. Check it out.")
    unfit = history_rules.unfit_in(clone.git, start, clone.head, published)
    return reasons + [problem.because for problem in unfit]
