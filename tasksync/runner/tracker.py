"""A job's way to GitHub. It reads only its own issue and those around it, and keeps no list.

Labels, notes, questions and closes go through the same outbox as a session's.
"""

import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from tasksync import retry
from tasksync.errors import Denied, NoToken, RateLimited, TasksyncError, Unreachable
from tasksync.github import pulls
from tasksync.github.client import Client
from tasksync.github.model import Added, Backlog, Issue
from tasksync.github.reads import Reader
from tasksync.lists.model import Entry, EntryKind, Local, Record, Snapshot
from tasksync.plan import fields
from tasksync.plan.model import Item
from tasksync.plan.request import EVERYTHING, SyncRequest, WriteGroup
from tasksync.runner.workplace import Workplace
from tasksync.sync import briefing, engine
from tasksync.sync.fetch import Fetcher
from tasksync.sync.list_sync import ListSync

T = TypeVar("T")

_REQUEST = SyncRequest("needed", pull=False, dry=True, force=True, patience=10**9)


class Tracker(ExitStack):
    def __init__(self, place: Workplace, backlog: Backlog, number: int, around: Collection[int]):
        """`around` are the other issues of its stack."""
        super().__init__()
        self.number, self.repo, self._place = number, place.binding.repo, place
        self._numbers = {number, *around}
        issues = {n: backlog.issues[n] for n in self._numbers if n in backlog.issues}
        known = backlog._replace(issues=issues, gone={}, read_at={}, unsure=())
        self._fetcher = self.enter_context(Fetcher(place.binding, _REQUEST, known))
        self.has_label = False  # As far as is known, a run's progress label is on the issue.
        self._labelled_at = 0.0  # when this job put it on, at the latest, by GitHub's clock
        self._labelling: Future[None] | None = None
        self.notices: list[str] = []

    @property
    def backlog(self) -> Backlog:
        return self._fetcher.backlog

    @property
    def reader(self) -> Reader:
        return self._fetcher.reader

    @property
    def client(self) -> Client:
        return self.reader.client

    def read(self, last_pull: int = 0) -> Mapping[int, Item]:
        """The issues as they are now. GitHub may be slow to link `last_pull`, so it is named."""

        def once() -> Mapping[int, Item]:
            self._fetcher.look_up(self._numbers, [last_pull] if last_pull else [], open_prs=True)
            return self._sync(self._fetcher, _REQUEST, (), is_ours=self.has_label).items

        self.wait_for_label()
        return patiently(once)

    def labelled(self, numbers: Collection[int]) -> dict[int, Issue]:
        """Those of these issues that carry the label, as the agent may see them."""
        reads = patiently(lambda: list(self.reader.look_up(numbers)))
        found = {number: issue for read in reads for number, issue in read.issues.items()}
        return dict(fields.vetted(Backlog("", issues=found), self._place.settings).issues)

    def brief(self, item: Item) -> briefing.Briefing:
        binding = self._place.binding
        return patiently(lambda: briefing.read(item, binding, self.backlog, reader=self.reader))

    def pull_of(self, branch: str) -> pulls.Opened | None:
        return patiently(lambda: pulls.of_branch(self.client, self.repo, branch))

    def entry(self, kind: EntryKind, **more: Any) -> Entry:
        issue = self.backlog.issues.get(self.number)
        reopened = issue.reopened if issue else ""
        return Entry(kind, self.repo.key, self.number, time.time(), reopened, **more)

    def question(self, text: str, heading: str, at: float = 0) -> tuple[Entry, Entry]:
        """The comment and the waiting label. With `at`, every machine asks the same question.

        They are marked as sent, so a later job does not put back a label that a person took off.
        """
        asked = self.entry("asked", text=text, heading=heading, sent=self.waiting_event)
        asked = asked._replace(at=at or asked.at)
        return asked, asked._replace(kind="wait", text="")

    @property
    def waiting_event(self) -> str:
        """It changes each time that the waiting label is put on the issue."""
        issue, label = self.backlog.issues.get(self.number), self._place.settings.waiting_label
        return (issue.added if issue else {}).get(label.lower(), Added()).event

    def send(self, *entries: Entry, writes: frozenset[WriteGroup] = EVERYTHING) -> ListSync:
        """The outbox reads before it writes, so this is safe to repeat."""
        self.wait_for_label()
        request = _REQUEST._replace(writes=writes)
        done = patiently(
            lambda: self._sync(self._fetcher, request, entries, is_ours=self.has_label)
        )
        self.notices += (line.text for line in done.lines_about(self.number) if line.for_user)
        return done

    def start(self, on_failure: Callable[[TasksyncError | OSError], None]) -> bool:
        """Set the progress label, straight after a `read`. False if someone else has set it.

        The lease keeps other runs off, so the job goes on while the label waits for its turn among
        the run's writes.
        """
        # A lost reply must not hide that the label is on.
        inherited, self.has_label = self.has_label, True
        if self.backlog.issues[self.number].in_progress:
            return self._label(self._fetcher, inherited)

        def aside() -> None:
            # The job reads its briefing meanwhile, and a connection serves one thread.
            with Fetcher(self._place.binding, _REQUEST, self.backlog) as fetcher:
                fetcher.read_now |= self._fetcher.read_now
                try:
                    self._label(fetcher, inherited)
                except (TasksyncError, OSError) as error:
                    on_failure(error)
                    raise
                finally:
                    self._fetcher.change(lambda _: fetcher.backlog)

        self._labelling = self.enter_context(ThreadPoolExecutor(1)).submit(aside)
        return True

    def wait_for_label(self) -> None:
        """Raises, once, what kept `start` from setting it."""
        labelling, self._labelling = self._labelling, None
        if labelling:
            labelling.result()

    def is_own_label_on(self) -> bool:
        """Whether the issue has the progress label that this job set, and not a later one."""
        item = self.read().get(self.number) if self.has_label else None
        return bool(item and item.issue.in_progress and item.issue.progress_at <= self._labelled_at)

    def _label(self, fetcher: Fetcher, inherited: bool) -> bool:
        entry = self.entry("started")
        request = _REQUEST._replace(writes=EVERYTHING, just_read=frozenset([self.number]))

        def once() -> ListSync:
            nonlocal inherited, request
            try:
                return self._sync(fetcher, request, (entry,), is_ours=inherited)
            except TasksyncError:
                inherited = self.has_label = True
                request = request._replace(just_read=frozenset())
                raise

        done = patiently(once)
        self.notices += (line.text for line in done.lines_about(self.number) if line.for_user)
        # GitHub's clock is read in whole seconds, so the offset may be up to one too small.
        self._labelled_at = time.time() + fetcher.backlog.clock_offset + 1
        return done.has_taken(self.number)

    def _sync(
        self, fetcher: Fetcher, request: SyncRequest, entries: Collection[Entry], *, is_ours: bool
    ) -> ListSync:
        number, issue = self.number, fetcher.backlog.issues.get(self.number)
        request = request._replace(inherit=frozenset([number] if is_ours else []))
        record = Record(str(number), known=True, reopened=issue.reopened if issue else "")
        local = Local(Snapshot({number: record} if entries else {}), journal=tuple(entries))
        outcome = engine.sync_in_memory(fetcher, self._place.no_tasks, request, local)
        if outcome.failure:
            raise outcome.failure
        done = outcome.runs[0]
        if entries and (item := done.items.get(number)):
            self.has_label = item.labelled
        return done


def patiently(step: Callable[[], T]) -> T:
    return retry.retried(step, _may_pass)


def _may_pass(error: TasksyncError) -> bool:
    return isinstance(error, Unreachable) and not isinstance(error, Denied | NoToken | RateLimited)
