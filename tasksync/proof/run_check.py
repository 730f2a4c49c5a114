"""Run the project's check, for `tasksync verify` and for `tasksync run`, and judge the result."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tasksync.errors import UsageError
from tasksync.git.command import GitFailed
from tasksync.proof.verdict import Verdict, no, unknown, yes
from tasksync.system.programs import in_bash
from tasksync.text import screen
from tasksync.text.wording import some


class CheckResult(NamedTuple):
    code: int
    edited: tuple[str, ...]  # the tracked files that changed while it ran
    verdict: Verdict  # whether it passed on the files as they were when it began


def in_shell(line: str) -> list[str]:
    """With `pipefail`, a pipe into `tail` or `tee` cannot hide a failure."""
    if command := in_bash(line):
        return command
    raise UsageError(
        f"The check `{as_written(line)}` needs Git Bash, which was not found. Install it with "
        "`winget install Git.Git`, or make the check one program with its arguments."
    )


def as_written(line: str) -> str:
    """The project's own check as anyone may see it."""
    return screen.screened(line)


def run_check(
    line: str, execute: Callable[[list[str]], int], edited_since: Callable[[], Sequence[str]]
) -> CheckResult:
    """`execute` runs a command where the work is. `edited_since` is asked once that has ended."""
    code, shown = execute(in_shell(line)), f"`{as_written(line)}`"
    if code:
        return CheckResult(code, (), no(f"{shown} failed with exit code {code}"))
    try:
        edited = tuple(edited_since())
    except GitFailed as error:
        return CheckResult(code, (), unknown(f"{shown} passed, but on which files? {error}"))
    if edited:
        words = f"{shown} passed, but {some(edited)} changed while it ran"
        return CheckResult(code, edited, unknown(words))
    return CheckResult(code, (), yes(f"{shown} passed"))
