"""What a command creates on GitHub at once, outside the journal: the labels, and a new issue."""

import time
import uuid

from tasksync import files, paths
from tasksync.claude.task import without_prefix
from tasksync.errors import Refused, UsageError
from tasksync.github import writes
from tasksync.github.model import Backlog, marker
from tasksync.lists import log
from tasksync.lists.model import ListBinding
from tasksync.lists.task_list import TaskList
from tasksync.sync import edits
from tasksync.sync.fetch import Fetcher
from tasksync.sync.request import SyncRequest
from tasksync.text import incoming, outgoing

_KEY = "tasksync_publish"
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


def publish(tasks: TaskList, task_id: str) -> int:
    """Make an issue of a local task, or find the one that an earlier try made."""
    binding = tasks.binding
    if not binding.settings.push:
        raise Refused("`push` is off, so nothing is written to GitHub. Turn it on to publish.")
    edits.local_task(tasks, task_id)
    # Two tries at once would both find no issue. This holds up nothing else.
    turn = f"{paths.repo_dir(*binding.repo)}/writing/publish-{tasks.id}"
    with files.locked(turn, 60), Fetcher(binding, SyncRequest()) as github:
        task = edits.local_task(tasks, task_id)
        github.refresh("changes")
        backlog = github.backlog
        if key := str(task.metadata.get(_KEY, "")):
            sent_at = key.rpartition("-")[2]
            since = int(sent_at) - _CLOCK_SKEW if sent_at.isdecimal() else 0
            author = backlog.viewer if backlog.permission else ""  # an app's login is no filter
            if number := github.reader.published_as(key, author, since):
                return number
        title, body = _issue_text(task.subject, task.description, task_id)
        _check_rights(backlog, binding)
        # The key is in the task before the request leaves, so that a retry can look for it.
        key = key or f"task-{uuid.uuid4().hex}-{int(time.time() + backlog.clock_offset)}"
        tasks.state.store.update(task_id, lambda t: t._replace(metadata={**t.metadata, _KEY: key}))
        body = f"{body}\n\n{marker(key)}"
        number = writes.create_issue(github.reader.client, backlog, title, body)
        log.write(binding.repo, log.Logged(tasks.id, number, "publish", f"task {task_id}"))
        return number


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
