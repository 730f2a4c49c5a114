"""What tasksync saw for itself of a run's pull request, warnings first. Pure.

To add a warning, give Facts a field and `warnings` a line. It makes the pull request a draft.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tasksync.text.outgoing import code
from tasksync.text.wording import counted, some

FINDING_LIMIT = 600  # characters

_MOST_ROWS = 20  # of one kind, so that the section stays short whatever the change


class Conflict(NamedTuple):
    pull: int
    files: tuple[str, ...]


class FileWarning(NamedTuple):
    path: str
    what: str


class Proposal(NamedTuple):
    """A task that the agent proposes."""

    subject: str
    description: str = ""
    after: tuple[int, ...] = ()  # the places of those that it waits for, counted from 1


class Facts(NamedTuple):
    """They are stored in the issue's lease, so no field is renamed."""

    head: str
    base: str  # a branch
    fork: str
    at: float
    check: str = ""  # the one that passed on `head`, as anyone may see it
    commits: int = 0
    files: int = 0
    added: int = 0
    removed: int = 0
    attempts: int = 0
    seconds: float = 0
    cost: float = 0
    tests: str = ""  # what the changed tests do on the old code
    weakened: tuple[FileWarning, ...] = ()
    review: str = ""  # "approved", "findings" or "no verdict"; empty if none was asked for
    findings: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    below: tuple[int, ...] = ()  # the pull requests that it stands on, from the bottom
    is_stacked: bool = False
    refused: tuple[str, ...] = ()  # tools
    ignored: tuple[str, ...] = ()  # files that the agent made and git ignores, so they stayed local


def warnings(facts: Facts) -> Iterator[str]:
    if not facts.check:
        yield "No check is set (`verify`), so nothing has shown that this change works."
    for path, what in facts.weakened[:_MOST_ROWS]:
        words, _, tests = what.partition(": ")  # The names of tests are a stranger's text.
        named = f": {code(tests)}" if tests else "."
        yield f"The check may be weaker in {code(path)}: {words}{named}"
    if (more := len(facts.weakened) - _MOST_ROWS) > 0:
        yield f"The check may be weaker in {counted(more, 'more place')}."
    if facts.review == "no verdict":
        yield "A second opinion was asked for, and gave no verdict."
    for finding in facts.findings[:_MOST_ROWS]:
        yield f"A second opinion did not approve: {code(finding, FINDING_LIMIT)}"


def is_warned(facts: Facts) -> bool:
    return any(warnings(facts))


def rows(facts: Facts) -> Iterator[str]:
    yield from (f"**Warning.** {warning}" for warning in warnings(facts))
    for pull, files in facts.conflicts[:_MOST_ROWS]:
        yield f"Conflicts with #{pull} in {some([code(path, 150) for path in files])}."
    if facts.check:
        yield f"The check passed on commit {facts.head[:10]}: {code(facts.check, 2_000)}"
    if facts.ignored:
        paths = some([code(path, 150) for path in facts.ignored], _MOST_ROWS)
        yield (
            f"The agent also made {paths}, which git ignores, so this pull request lacks "
            f"{'it' if len(facts.ignored) == 1 else 'them'}. On the machine of the run, "
            "`tasksync status` says where the copy is kept."
        )
    if facts.tests:
        yield f"{facts.tests}."
    if facts.review == "approved":
        yield "A second opinion, from a fresh conversation, found nothing."
    if facts.refused:
        tools = [code(tool, 100) for tool in facts.refused]
        yield f"Claude Code refused the agent {some(tools, 10)}."
    size = f"{counted(facts.files, 'file')}, +{facts.added:,} -{facts.removed:,}"
    minutes, seconds = divmod(int(facts.seconds), 60)
    took = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
    yield (
        f"{size}, in {counted(facts.commits, 'commit')}. "
        f"{counted(facts.attempts, 'attempt')}, {took}, ${facts.cost:.2f}."
    )
    if facts.is_stacked:
        yield f"{_place(facts.below)} Merge from the bottom."


def _place(below: tuple[int, ...]) -> str:
    if not below:
        return "This is the bottom of a stack."
    order = " → ".join([*(f"#{number}" for number in below), "this one"])
    return f"This is number {len(below) + 1} of a stack, and shows only its own change: {order}."
