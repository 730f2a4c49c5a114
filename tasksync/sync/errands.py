"""Trips to GitHub that are not a reconcile: `init`, `publish`, and the reads of the views."""

import time
import uuid
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from tasksync.claude.task import without_prefix
from tasksync.errors import Refused, UsageError
from tasksync.github import writes
from tasksync.github.client import Client
from tasksync.github.model import Backlog, marker
from tasksync.github.reads import Reader
from tasksync.sync import edits
from tasksync.sync.engine import visit
from tasksync.sync.job import Mode
from tasksync.sync.state import log
from tasksync.sync.state.cache import Cache
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.log import Logged
from tasksync.sync.state.model import Home
from tasksync.text import incoming, outgoing

T = TypeVar("T")

_KEY = "tasksync_publish"
_CLOCK_SKEW = 86_400


def read(home: Home, question: Callable[[Reader], Awaitable[T]]) -> T:
    return _go(home, lambda _, reader: question(reader), dry=True)


def _go(home: Home, errand: Callable[[Client, Reader], Awaitable[T]], *, dry: bool = False) -> T:
    async def go() -> T:
        async with visit(home, Mode(dry=dry)) as (client, reader):
            return await errand(client, reader)

    return anyio.run(go)


def create_labels(home: Home) -> list[str]:
    """Returns the names of those that were missing."""
    cache, settings = Cache(home), home.settings

    async def errand(client: Client, reader: Reader) -> list[str]:
        backlog = await reader.backlog()
        wanted = (
            (backlog.label, settings.label, writes.LABEL_LOOK),
            (backlog.progress_label, settings.progress_label, writes.PROGRESS_LOOK),
        )
        missing = {name: look for present, name, look in wanted if not present}
        for name, look in missing.items():
            await writes.create_label(client, backlog, name, look)
            log.write(home.repo, Logged("", 0, "create_label", f"`init` made {name}"))
        began = time.time()  # so that hooks learn at once that the repository has opted in
        cache.save(await reader.backlog() if missing else backlog, fetched_at=began)
        return list(missing)

    return _go(home, errand)


def publish(ledger: Ledger, home: Home, task_id: str) -> int:
    """Make an issue of a local task, or find the one that an earlier try made."""
    if not home.settings.push:
        raise Refused("`push` is off, so nothing is written to GitHub. Turn it on to publish.")

    async def errand(client: Client, reader: Reader) -> int:
        task = edits.local_task(ledger.local(home), home, task_id)
        backlog = await reader.backlog()
        if key := str(task.metadata.get(_KEY, "")):
            sent_at = key.rpartition("-")[2]
            since = int(sent_at) - _CLOCK_SKEW if sent_at.isdecimal() else 0
            author = backlog.viewer if backlog.permission else ""  # an app's login is no filter
            if number := await reader.published_as(key, author, since):
                return number
        title, body = _issue_text(task.subject, task.description, task_id)
        _check_rights(backlog, home)
        assert backlog.label
        # The key is in the task before the request leaves, so that a retry can look for it.
        key = key or f"task-{uuid.uuid4().hex}-{int(time.time())}"
        ledger.store.update(task_id, lambda t: t._replace(metadata={**t.metadata, _KEY: key}))
        body = f"{body}\n\n{marker(key)}"
        number = await writes.create_issue(client, backlog, backlog.label, title, body)
        log.write(home.repo, Logged(ledger.id, number, "publish", f"task {task_id}"))
        return number

    return _go(home, errand)


def _issue_text(subject: str, description: str, task_id: str) -> tuple[str, str]:
    if outgoing.holds_secret(f"{subject}\n{description}", outgoing.tokens_in_environment()):
        raise Refused(f"Task {task_id} seems to hold a secret. Remove that, then publish it.")
    title = incoming.line(without_prefix(subject), 256)
    if not title:
        raise UsageError(f"Task {task_id} has no subject. Give it one.")
    return outgoing.unmentioned(title), outgoing.harmless(description)


def _check_rights(backlog: Backlog, home: Home) -> None:
    if backlog.label is None:
        raise Refused(
            f"There is no label {incoming.quoted(home.settings.label)}. Run `tasksync init`."
        )
    if backlog.read_only:  # GitHub would make the issue and drop the label without a word
        raise Refused(f"You may not label issues in {backlog.name}. Ask for triage rights.")
