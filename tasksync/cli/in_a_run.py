"""`done`, `ask`, `release` and `show` as the agent of a run gets them. They take the same options.

They only use the job's own folder, so they work in the sandbox and never reach GitHub.
"""

from collections.abc import Callable

from tasksync import paths
from tasksync.cli import pictures, results
from tasksync.cli.context import number_named
from tasksync.cli.show import detail_of
from tasksync.cli.terminal import emit, verbatim
from tasksync.cli.working import check_for_secrets, check_one_reason, check_question, render_change
from tasksync.errors import Refused, UsageError
from tasksync.runner.attempt import channel
from tasksync.runner.attempt.channel import Statement
from tasksync.text.incoming import quoted


def done(
    issue: str,
    reason: str | None,
    duplicate_of: str,
    note: str,
    title: str,
    as_json: bool,
    **_: object,
) -> None:
    number = _own(issue)
    check_one_reason(reason, duplicate_of)
    check_for_secrets(f"{title}\n{note}", "note")
    original = _number(duplicate_of) if duplicate_of else 0
    if duplicate_of and original in (0, number):
        raise UsageError(
            f"#{number} cannot be a duplicate of {quoted(duplicate_of)}. Name another."
        )
    why = "duplicate" if original else "not_planned" if reason == "not-planned" else ""
    channel.state(Statement("done", note.strip(), title.strip(), why, original))
    then = "closes the issue" if why else "checks the work and delivers it"
    _tell(number, "completed", f"When you end your turn, `tasksync run` {then}.", as_json)


def ask(issue: str, text: str, as_json: bool, **_: object) -> None:
    check_question(number := _own(issue), text)
    channel.state(Statement("ask", text.strip()))
    _tell(number, "pending", "End your turn, and `tasksync run` posts the question.", as_json)


def release(issue: str, as_json: bool, **_: object) -> None:
    number = _own(issue)
    channel.state(Statement("release"))
    _tell(number, "pending", "Nothing is delivered unless you complete it again.", as_json)


class DetailInAJob(results.IssueDetail):
    description_rest: str | None  # of a text that is too long for `description`
    diff: str | None  # of a run's open pull request for another issue


def show(issue: str, as_json: bool, **_: object) -> None:
    if not (number := _number(issue)):
        raise UsageError(f"{quoted(issue, 200)} is no issue of this repository. Type its number.")
    if isinstance(found := channel.shown(number), str):
        raise Refused(found)
    usual = detail_of(found.item, found.told, seen=found.pictures).model_dump()
    detail = DetailInAJob(**usual, description_rest=found.rest or None, diff=found.diff or None)

    def render(_: object) -> None:
        pictures.issue_detail(detail)
        with verbatim():
            if found.rest:
                print(f"\nThis is the rest of the issue's text:\n{found.rest}")
            if found.diff:
                print(f"\nThis is the diff of pull request #{found.pull}:\n{found.diff}")

    emit(detail, as_json, render)


COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command for command in (done, ask, release, show)
}


def _own(typed: str) -> int:
    if _number(typed) != (number := int(_url().rpartition("/")[2])):
        raise UsageError(f"This job of `tasksync run` is for #{number} alone. Use that number.")
    return number


def _number(typed: str) -> int:
    """0 if it names no issue of the job's repository."""
    repo_key = _url().partition("://")[2].rpartition("/issues/")[0]
    return number_named(typed, repo_key.lower())


def _url() -> str:
    try:
        return channel.own_url()
    except FileNotFoundError:
        raise UsageError(
            f"{paths.JOB_VARIABLE} names a job of `tasksync run` that is over, so nothing was "
            f"done. Outside a run, use `unset {paths.JOB_VARIABLE}`."
        ) from None


def _tell(number: int, status: str, note: str, as_json: bool) -> None:
    change = results.TaskChange(issue=number, task=str(number), status=status, notes=[note])
    emit(change, as_json, render_change)
