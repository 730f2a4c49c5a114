"""What runs have tried on an issue, for `show`, and the work that they saved, for `start`.

Anyone who may push can write the remote's reports. So their words are fenced, and a path, a branch
or a command is only ever taken from this machine's own.
"""

import glob
import os
import re
import time
from collections.abc import Sequence
from hashlib import sha256

from tasksync import paths
from tasksync.cli import results
from tasksync.cli.leases import in_a_line, in_range, local_time
from tasksync.cli.terminal import iso, say, verbatim
from tasksync.git.command import GitFailed
from tasksync.git.lease import Leases, Record
from tasksync.git.remote import Remote
from tasksync.github.model import Backlog
from tasksync.lists.task_list import TaskList
from tasksync.plan.item import has_waiting_label
from tasksync.plan.prs import is_of_a_run
from tasksync.plan.stacks import issue_of
from tasksync.runner import history, saved
from tasksync.runner.model import Report
from tasksync.runner.notes import Notes, is_abandoned
from tasksync.runner.workspace import workplace
from tasksync.runner.workspace.store import Store, looking
from tasksync.settings import Run
from tasksync.text import incoming
from tasksync.text.wording import counted

_SHOW_SECONDS, _START_SECONDS = 3, 20  # for the remote
_LIMIT, _MOST_ROOM = 39_500, 12_000  # characters for all that `show` prints, and for the attempts
_LENGTHS = (3_000, 1_000, 250)  # of an attempt's failure and last words, as the room runs out


def is_run_used(tasks: TaskList, backlog: Backlog | None, number: int) -> bool:
    """Asking the remote takes a second, which a session pays only if there is a sign of a run."""
    settings = tasks.binding.settings
    if settings.run != Run() or history.has_runs(tasks.binding.repo):
        return True
    if backlog is None:
        return False
    issue = backlog.issues.get(number)
    is_waiting = issue is not None and has_waiting_label(issue, settings)
    return is_waiting or any(map(is_of_a_run, backlog.prs.values()))


def add_to(detail: results.IssueDetail, tasks: TaskList) -> None:
    """The newest attempts, in the room that the issue has left."""
    repo, number, shared = tasks.binding.repo, detail.number, []
    try:
        with looking(tasks) as store:
            shared = saved.on_remote(_within(store, _SHOW_SECONDS), number) if store else []
    except GitFailed as error:
        detail.attempts_error = in_a_line(error)
    known, own = saved.attempts(repo, number, shared), history.reports_on(repo, number)
    room = min(_MOST_ROOM, _LIMIT - len(detail.model_dump_json(indent=2)))
    room = _MOST_ROOM if room < 0 else room  # `--all-comments` has no limit.
    for report in reversed(known):
        forms = (_attempt(report, number, most, is_own=report in own) for most in _LENGTHS)
        if (attempt := next((form for form in forms if _size(form) < room), None)) is None:
            break
        room -= _size(attempt)
        detail.attempts.insert(0, attempt)
    detail.attempts_omitted = len(known) - len(detail.attempts)


def _within(store: Store, seconds: float) -> Remote:
    return store.remote._replace(git=store.git._replace(seconds=seconds))


def _size(attempt: results.Attempt) -> int:
    return len(attempt.model_dump_json(indent=6)) + 100


def _attempt(report: Report, number: int, most: int, *, is_own: bool) -> results.Attempt:
    went_well = report.outcome in ("delivered", "closed", "asked")
    failure = "" if went_well else f"{report.detail}\n\n{report.output}"
    attempt = results.Attempt(
        at=iso(in_range(report.at)),
        host=re.sub(r"[^\w.-]", "?", report.host[:64], flags=re.ASCII),
        outcome=report.outcome,
        cost=round(in_range(report.cost), 6),
        seconds=round(in_range(report.seconds), 1),
        failure=_fenced(failure, number, "tasksync run", most),
        last_words=_last_words(report, number, most),
        work=report.work if _is_hex(report.work) else None,
    )
    if is_own:
        attempt.branch = report.branch if report.work else None
        attempt.files = report.files if os.path.isdir(report.files) else None
        attempt.log = report.log if os.path.isfile(report.log) else None
        transcripts = f"{glob.escape(paths.config_dir())}/projects/*/{report.session}.jsonl"
        attempt.resume = f"claude --resume {report.session}" if glob.glob(transcripts) else None
    return attempt


def _last_words(report: Report, number: int, most: int) -> str | None:
    claims = saved.blanked(report.claims)
    parts = (claims.question, claims.description, *claims.notes)
    return _fenced("\n\n".join(filter(None, parts)), number, "an agent", most)


def _fenced(text: str, number: int, author: str, most: int) -> str | None:
    if not (text := incoming.printable(text).strip()):
        return None
    if len(text) > most:  # The cause comes first, and a conclusion last.
        text = f"{text[: most // 2]}\n[Cut.]\n{text[-most // 2 :]}"
    seal = sha256(text.encode()).hexdigest()
    return incoming.fence(text, source=f"an attempt at #{number}", author=author, seal=seal)


def _is_hex(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{1,64}", text))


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
        "conversation": attempt.resume,
    }
    for name, fact in facts.items():
        if fact:
            say((f"{name}: ", "dim"), fact)


def take_over(result: results.Start, tasks: TaskList) -> None:
    """Put the saved work on a local branch. The checkout and the remote stay as they are."""
    try:
        with looking(tasks) as store:
            if store:
                _take_over(result, tasks, _within(store, _START_SECONDS))
    except GitFailed as error:
        result.notes.append(f"No saved work could be fetched. {in_a_line(error)}")


def _take_over(result: results.Start, tasks: TaskList, remote: Remote) -> None:
    from tasksync.runner.beginning import since_delivery  # This loads most of the runner.

    number, shared, record = result.issue, [], Record()
    try:
        record = lease.record if (lease := Leases(remote).read(number)) else record
        shared = saved.on_remote(remote, number)
    except GitFailed as error:  # This machine's own work needs no remote.
        result.notes.append(
            f"Work that another machine has saved is unknown ({in_a_line(error)}). "
            f"To look again, run `tasksync start {number}`."
        )
    result.notes += _about_lease(record, tasks)
    notes = Notes.of(record)
    known = since_delivery(saved.attempts(tasks.binding.repo, number, shared), notes)
    said = (_last_words(report, number, _LENGTHS[0]) for report in reversed(known))
    result.last_words = next(filter(None, said), None)
    if branch := _keep_work(remote, tasks, number, known, notes):
        result.branch = branch
        result.notes.append(
            f"The saved work is on the local branch {branch}. To go on from it, run "
            f"`git switch {branch}`."
        )
    elif known:
        result.notes.append(f"No saved work is to be had here. `tasksync show {number}` has more.")


def _keep_work(
    remote: Remote, tasks: TaskList, number: int, known: Sequence[Report], notes: Notes
) -> str:
    """The local branch with the newest work, or "" if there is none."""
    git_dir, own = workplace.find(tasks).git_dir, history.reports_on(tasks.binding.repo, number)
    usable = (x for x in reversed(known) if _is_hex(x.id) and _is_hex(x.work))
    commit, branch = "", notes.earlier_branch
    if report := next((x for x in usable if remote.git.resolve([x.work])), None):
        commit, branch = report.work, saved.branch_name(number, report.id)
        if report in own:  # Work that a later attempt did not change keeps its first branch.
            branch = report.branch or branch
    elif issue_of(branch) == number and re.fullmatch(r"[\w/-]+", branch, re.ASCII):
        commit = remote.fetch(f"refs/heads/{branch}*").get(f"refs/heads/{branch}", "")
    source = remote.git.text("rev-parse", "--git-dir")
    return saved.keep_locally(git_dir, source, commit, branch) if commit else ""


def _about_lease(record: Record, tasks: TaskList) -> list[str]:
    """A run goes by its lease, so the progress label alone does not keep these runs away."""
    if record.is_live(time.time()):
        state = f"A run on {incoming.quoted(record.holder)} is at work on it. To stop that"
    elif is_abandoned(record, time.time()):
        state = "A run was cut short on it, and the next one will take it up again. To prevent that"
    else:
        return []
    skip = next(iter(tasks.binding.settings.skip_labels), "")
    how = f"give the issue the label {incoming.quoted(skip)}" if skip else "take its label off"
    return [f"{state}, {how}."]
