"""What runs have tried on an issue, for `show`, and the work that they saved, for `start`.

Anyone who may push can write the remote's reports. So their words are fenced, and a path, a branch
or a command is only ever taken from this machine's own.
"""

import glob
import os
import re
import socket
import time

from tasksync import paths
from tasksync.cli import results
from tasksync.cli.leases import in_a_line, in_range
from tasksync.cli.terminal import iso, local_time, say, verbatim
from tasksync.git.command import GitFailed
from tasksync.github.model import Backlog
from tasksync.lists.task_list import TaskList
from tasksync.plan.item import has_waiting_label
from tasksync.plan.prs import is_of_a_run
from tasksync.runner import overview
from tasksync.runner.overview import AttemptState, Lease
from tasksync.settings import Run
from tasksync.text import incoming, screen
from tasksync.text.wording import counted

_LIMIT, _MOST_ROOM = 39_500, 12_000  # characters for all that `show` prints, and for the attempts
_LENGTHS = (3_000, 1_000, 250)  # of an attempt's failure and last words, as the room runs out


def is_run_used(tasks: TaskList, backlog: Backlog | None, number: int) -> bool:
    """Asking the remote takes a second, which a session pays only if there is a sign of a run."""
    settings = tasks.binding.settings
    if settings.run != Run() or overview.has_runs(tasks.binding.repo):
        return True
    if backlog is None:
        return False
    issue = backlog.issues.get(number)
    is_waiting = issue is not None and has_waiting_label(issue, settings)
    return is_waiting or any(map(is_of_a_run, backlog.prs.values()))


def add_to(detail: results.IssueDetail, tasks: TaskList, *, in_session: bool) -> None:
    """The newest attempts, in the room that the issue has left."""
    number, found = detail.number, overview.attempts_on(tasks, detail.number, in_session=in_session)
    known, own = found.known, found.own
    detail.attempts_error = in_a_line(found.error) if found.error else None
    room = min(_MOST_ROOM, _LIMIT - len(detail.model_dump_json(indent=2)))
    room = _MOST_ROOM if room < 0 else room  # `--all-comments` has no limit.
    for report in reversed(known):
        forms = (_attempt(report, number, most, is_own=report in own) for most in _LENGTHS)
        if (attempt := next((form for form in forms if _size(form) < room), None)) is None:
            break
        room -= _size(attempt)
        detail.attempts.insert(0, attempt)
    detail.attempts_omitted = len(known) - len(detail.attempts)


def _size(attempt: results.Attempt) -> int:
    return len(attempt.model_dump_json(indent=6)) + 100


def _attempt(report: AttemptState, number: int, most: int, *, is_own: bool) -> results.Attempt:
    went_well = report.outcome in ("delivered", "answered", "split", "closed", "asked")
    failure = "" if went_well else f"{report.detail}\n\n{report.output}"
    attempt = results.Attempt(
        at=iso(in_range(report.at)),
        host=re.sub(
            r"[^\w.-]",
            "?",
            (socket.gethostname() if is_own else report.machine)[:64],
            flags=re.ASCII,
        ),
        outcome=report.outcome,
        cost=round(in_range(report.cost), 6),
        seconds=round(in_range(report.seconds), 1),
        failure=_fenced(failure, number, "tasksync run", most),
        last_words=_last_words(report, number, most),
        work=report.work if overview.is_hex(report.work) else None,
    )
    if is_own:
        attempt.branch = report.branch if report.work else None
        attempt.files = report.files if os.path.isdir(report.files) else None
        attempt.log = report.log if os.path.isfile(report.log) else None
        transcripts = f"{glob.escape(paths.config_dir())}/projects/*/{report.session}.jsonl"
        attempt.resume = f"claude --resume {report.session}" if glob.glob(transcripts) else None
    return attempt


def _last_words(report: AttemptState, number: int, most: int) -> str | None:
    claims = report.claims
    parts = (claims.question, claims.description, *claims.notes)
    return _fenced(screen.screened("\n\n".join(filter(None, parts))), number, "an agent", most)


def _fenced(text: str, number: int, author: str, most: int) -> str | None:
    if not (text := incoming.printable(text).strip()):
        return None
    if len(text) > most:  # The cause comes first, and a conclusion last.
        text = f"{text[: most // 2]}\n[Cut.]\n{text[-most // 2 :]}"
    return incoming.fence(text, source=f"an attempt at #{number}", author=author)


def render(issue: results.IssueDetail) -> None:
    if issue.attempts_error:
        say("\n", (f"Attempts on other machines are unknown. {issue.attempts_error}", "dim"))
    if issue.attempts_omitted:
        say("\n", (f"{counted(issue.attempts_omitted, 'older attempt')} left out.", "dim"))
    for attempt in issue.attempts:
        _render_attempt(attempt, issue.number)


@verbatim()
def _render_attempt(attempt: results.Attempt, number: int) -> None:
    about = f"  {local_time(attempt.at)} on {attempt.host}, ${attempt.cost:.2f}"
    say("\n", (f"Attempt: {attempt.outcome}", "bold"), (about, "dim"))
    if attempt.failure:
        say(attempt.failure)
    if attempt.last_words:
        say(("The agent's last words", "bold"), f"\n{attempt.last_words}")
    where = f"on the branch {attempt.branch}" if attempt.branch else "on the remote"
    work = attempt.work and f"{attempt.work[:10]}, {where}. To take over: `tasksync start {number}`"
    facts = {
        "saved work": work,
        "files that no commit holds": attempt.files,
        "log": attempt.log,
        "conversation": attempt.resume
        and f"{attempt.resume}  (not confined, and in your checkout)",
    }
    for name, fact in facts.items():
        if fact:
            say((f"{name}: ", "dim"), fact)


def take_over(result: results.Start, tasks: TaskList) -> None:
    """Put the saved work on a local branch, and say how to go on from it."""
    number = result.issue
    try:
        found = overview.take_over(tasks, number)
    except GitFailed as error:
        result.notes.append(f"No saved work could be fetched. {in_a_line(error)}")
        return
    if found.error:
        result.notes.append(
            f"Work that another machine has saved is unknown ({in_a_line(found.error)}). "
            f"To look again, run `tasksync start {number}`."
        )
    result.notes += _about_lease(found.lease, tasks)
    said = (_last_words(report, number, _LENGTHS[0]) for report in reversed(found.known))
    result.last_words = next(filter(None, said), None)
    if branch := found.branch:
        result.branch = branch
        result.notes.append(
            f"The saved work is on the local branch {branch}. To go on from it, run "
            f"`git switch {branch}`."
        )
    elif found.known:
        result.notes.append(f"No saved work is to be had here. `tasksync show {number}` has more.")


def _about_lease(lease: Lease, tasks: TaskList) -> list[str]:
    """A run goes by its lease, so the progress label alone does not keep these runs away."""
    if lease.is_live(time.time()):
        state = f"A run on {incoming.quoted(lease.holder)} is at work on it. To stop that"
    elif lease.is_abandoned(time.time()):
        state = "A run was cut short on it, and the next one will take it up again. To prevent that"
    else:
        return []
    skip = next(iter(tasks.binding.settings.skip_labels), "")
    how = f"give the issue the label {incoming.quoted(skip)}" if skip else "take its label off"
    return [f"{state}, {how}."]
