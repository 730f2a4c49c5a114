"""Find out for a pull request what tasksync can see for itself of a change."""

from tasksync.git import commits, diff, own_repo
from tasksync.git.command import Git
from tasksync.git.model import is_prose
from tasksync.runner.agent_space import Workspace
from tasksync.runner.pull_request.facts import Facts
from tasksync.runner.pull_request.layouts import is_test
from tasksync.runner.pull_request.weakening import weakenings
from tasksync.settings import Settings


def old_code_with_new_tests(git: Git, fork: str, head: str) -> str:
    """A commit to try the check on, or "" unless the work changes both tests and other code."""
    changes = diff.between(git, fork, head)
    tests = [change for change in changes if is_test(change.path)]  # Their data may be prose.
    code = [change for change in changes if not is_prose(change.path)]
    has_new_tests = any(change.new and is_test(change.path) for change in code)
    if not has_new_tests or all(is_test(change.path) for change in code):
        return ""
    tree = commits.with_files(git, fork, {x.path: (x.new_mode, x.new) for x in tests})
    return own_repo.note(git, "The new tests on the old code", tree, [fork])


def try_tests(space: Workspace, trial: str, fork: str) -> str:
    """Say whether the new tests test anything. This only informs, so no result fails an issue."""
    with space.clone.visiting(trial):
        checked = space.checker.check(fork)
    if checked.ran.stopped or checked.is_setup:
        return "Whether the changed tests fail without the change could not be found out"
    return f"The changed tests {'fail' if checked.result.code else 'pass'} without the change"


def of_change(git: Git, facts: Facts, settings: Settings) -> Facts:
    """The facts, with the size of the change and with whatever may have weakened the check."""
    fork, head = facts.fork, facts.head
    rows = git.text("diff-tree", "-r", "-M", "--numstat", fork, head).split("\n")
    counts = [[int(n) if n.isdigit() else 0 for n in row.split("\t")[:2]] for row in rows if row]
    weakened = weakenings(git, fork, head, verify=settings.verify, protected=settings.run.protected)
    return facts._replace(
        commits=len(git.commits([head], [fork])),
        files=len(counts),
        added=sum(added for added, _ in counts),
        removed=sum(removed for _, removed in counts),
        weakened=tuple(weakened),
    )
