"""What a command creates on GitHub at once, outside the journal: the labels, and a new issue."""

import time
import uuid
from typing import NamedTuple

from tasksync import files, paths
from tasksync.claude.task import PUBLISH_KEY, Task, without_prefix
from tasksync.errors import Refused, UsageError
from tasksync.github import writes
from tasksync.github.model import Backlog, Link, marker
from tasksync.lists import log
from tasksync.lists.model import ListBinding
from tasksync.lists.task_list import TaskList
from tasksync.plan.request import SyncRequest
from tasksync.sync import edits
from tasksync.sync.fetch import Fetcher
from tasksync.text import incoming, outgoing

_CLOCK_SKEW = 86_400


def create_labels(binding: ListBinding) -> list[str]:
    """Returns the names of those that were missing."""
    settings = binding.settings
    with Fetcher(binding, SyncRequest()) as github:
        github.refresh("changes")
        backlog = github.backlog
        wanted = (
            (backlog.label, settings.label, writes.LABEL_LOOK),
            (backlog.progress_label, settings.progress_label, writes.PROGRESS_LOOK),
        )
        missing = {name: look for present, name, look in wanted if not present}
        for name, look in missing.items():
            writes.create_label(github.reader.client, backlog, name, look)
            log.write(binding.repo, log.Logged("", 0, "create_label", f"`init` made {name}"))
        if missing:
            github.refresh("changes")  # so that hooks learn at once that the repository opted in
    return list(missing)


class Edges(NamedTuple):
    """The issues that a new one is tied to."""

    parent: tuple[int, ...] = ()  # one at most
    blocks: tuple[int, ...] = ()
    blocked_by: tuple[int, ...] = ()


def publish(tasks: TaskList, task_id: str, edges: Edges) -> int:
    """Make an issue of a local task, or find the one that an earlier try made, and tie it in."""
    # Two tries at once would both find no issue. This holds up nothing else.
    turn = f"{paths.repo_dir(*tasks.binding.repo)}/writing/publish-{tasks.id}"
    with files.locked(turn, 60), Fetcher(tasks.binding, SyncRequest()) as github:
        _check(tasks, task_id, edges, github)
        number = _find_or_create(tasks, task_id, github)
        if any(edges):
            _add_edges(tasks, number, edges, github)
    return number


def preview(tasks: TaskList, task_id: str, edges: Edges) -> tuple[str, str]:
    """The title and the body that `publish` would post."""
    with Fetcher(tasks.binding, SyncRequest(dry=True)) as github:
        task = _check(tasks, task_id, edges, github)
        _check_rights(github.backlog, tasks.binding)
    return _issue_text(task.subject, task.description, task_id)


def _check(tasks: TaskList, task_id: str, edges: Edges, github: Fetcher) -> Task:
    binding = tasks.binding
    if not binding.settings.push:
        raise Refused("`push` is off, so nothing is written to GitHub. Turn it on to publish.")
    if both := set(edges.blocks) & set(edges.blocked_by):
        raise UsageError(f"#{min(both)} cannot both block the new issue and wait for it. Drop one.")
    task = edits.local_task(tasks, task_id)
    github.refresh("changes")
    github.look_up(others := {number for some in edges for number in some})
    for other in sorted(others - set(github.backlog.issues)):
        label = incoming.quoted(binding.settings.label)
        raise UsageError(
            f"#{other} is not an issue of {binding.repo.name} with the label {label}, so "
            "nothing was published. Check the number, or label it on GitHub."
        )
    return task


def _find_or_create(tasks: TaskList, task_id: str, github: Fetcher) -> int:
    task, backlog = edits.local_task(tasks, task_id), github.backlog
    if key := str(task.metadata.get(PUBLISH_KEY, "")):
        sent_at = key.rpartition("-")[2]
        since = int(sent_at) - _CLOCK_SKEW if sent_at.isdecimal() else 0
        author = backlog.viewer if backlog.permission else ""  # an app's login is no filter
        if number := github.reader.published_as(key, author, since):
            return _logged(tasks, task_id, number)
    title, body = _issue_text(task.subject, task.description, task_id)
    _check_rights(backlog, tasks.binding)
    # The key is in the task before the request leaves, so that a retry can look for it.
    key = key or f"task-{uuid.uuid4().hex}-{int(time.time() + backlog.clock_offset)}"
    tasks.state.store.update(
        task_id, lambda t: t._replace(metadata={**t.metadata, PUBLISH_KEY: key})
    )
    number = writes.create_issue(github.reader.client, backlog, title, f"{body}\n\n{marker(key)}")
    return _logged(tasks, task_id, number)


def _logged(tasks: TaskList, task_id: str, number: int) -> int:
    """Once, by whichever try learns the number."""
    repo = tasks.binding.repo
    if not any((entry.action, entry.issue) == ("publish", number) for entry in log.read(repo)):
        log.write(repo, log.Logged(tasks.id, number, "publish", f"task {task_id}"))
    return number


def _add_edges(tasks: TaskList, number: int, edges: Edges, github: Fetcher) -> None:
    """Only those that a read shows to be missing, so that a retry finishes the job."""
    github.look_up({number})
    issues = github.backlog.issues
    if number not in issues:
        raise Refused(f"#{number} has lost its label, so it gets no edges. Label it on GitHub.")
    blocking = [*((n, number) for n in edges.blocks), *((number, n) for n in edges.blocked_by)]
    missing = [
        ("add_blocker", waiting, blocker, f"make #{waiting} wait for #{blocker}")
        for waiting, blocker in dict.fromkeys(blocking)
        if f"#{blocker}" not in (link.name for link in issues[waiting].blockers)
    ]
    for parent in edges.parent:
        if (issues[number].parent or Link(0)).name != f"#{parent}":
            missing.append(
                ("add_sub_issue", parent, number, f"make #{number} a sub-issue of #{parent}")
            )
    for kind, one, other, what in missing:
        writes.add_edge(github.reader.client, kind, issues[one], issues[other], what)
        log.write(tasks.binding.repo, log.Logged(tasks.id, one, kind, f"to {what}"))
    github.look_up({number, *edges.parent, *edges.blocks})  # edges do not move `updatedAt`


def _issue_text(subject: str, description: str, task_id: str) -> tuple[str, str]:
    if outgoing.holds_secret(f"{subject}\n{description}", outgoing.tokens_in_environment()):
        raise Refused(f"Task {task_id} seems to hold a secret. Remove that, then publish it.")
    title = incoming.line(without_prefix(subject), 256)
    if not title:
        raise UsageError(f"Task {task_id} has no subject. Give it one.")
    return outgoing.unmentioned(title), outgoing.harmless(description)


def _check_rights(backlog: Backlog, binding: ListBinding) -> None:
    if backlog.label is None:
        label = incoming.quoted(binding.settings.label)
        raise Refused(f"There is no label {label}. Run `tasksync init`.")
    if backlog.read_only:  # GitHub would make the issue and drop the label without a word
        raise Refused(f"You may not label issues in {backlog.name}. Ask for triage rights.")
