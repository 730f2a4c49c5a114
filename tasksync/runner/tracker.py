"""A job's way to GitHub. It reads only its own issue and those around it, and keeps no list.

Labels, notes, questions and closes go through the same outbox as a session's.
"""

import itertools
import time
from collections.abc import Callable, Collection, Mapping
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
from tasksync.runner.background import Background
from tasksync.runner.workspace.workplace import Workplace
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
        self._labelling: Background | None = None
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

    def start(self) -> bool:
        """Set the progress label. False if someone else has set it first."""
        return self._label(self._fetcher, self.entry("started"), is_read=False)

    def start_in_background(self, renew_lease: Callable[[], None]) -> None:
        """For an issue that `read` has just found with no progress label.

        The lease keeps other runs off, so the job goes on while the label waits for its turn among
        the run's writes, or for an outage to end.
        """
        # The job reads its briefing meanwhile, and a reader serves one thread.
        fetcher = self.enter_context(Fetcher(self._place.binding, _REQUEST, self.backlog))
        fetcher.read_now |= self._fetcher.read_now
        entry, tries = self.entry("started"), itertools.count()

        def write() -> None:
            self._label(fetcher, entry, is_read=not next(tries))
            self._fetcher.change(lambda _: fetcher.backlog)

        self._labelling = Background(write, renew_lease, self._place.settings.run.poll)
        self.callback(self.wait_for_label)

    def wait_for_label(self) -> None:
        labelling, self._labelling = self._labelling, None
        if labelling and (failure := labelling.finish()):
            self.notices.append(f"Its progress label could not be set: {failure}")

    def is_own_label_on(self) -> bool:
        """Whether the issue has the progress label that this job set, and not a later one."""
        item = self.read().get(self.number) if self.has_label else None
        return bool(item and item.issue.in_progress and item.issue.progress_at <= self._labelled_at)

    def _label(self, fetcher: Fetcher, entry: Entry, *, is_read: bool) -> bool:
        request = _REQUEST._replace(writes=EVERYTHING, just_read=frozenset([self.number]))

        def once() -> ListSync:
            nonlocal is_read
            if not is_read:
                fetcher.look_up([self.number])
            issue, is_read = fetcher.backlog.issues.get(self.number), False
            if issue and issue.in_progress and self._labelled_at:
                # A label that has come since the last try is someone else's.
                self.has_label &= issue.progress_at <= self._labelled_at
            is_ours = self.has_label
            # A lost reply must not hide that the label is on.
            self.has_label |= not (issue and issue.in_progress)
            try:
                return self._sync(fetcher, request, (entry,), is_ours=is_ours)
            finally:
                # GitHub's clock is read in whole seconds, so the offset may be up to one too small.
                self._labelled_at = time.time() + fetcher.backlog.clock_offset + 1

        done = patiently(once)
        self.notices += (line.text for line in done.lines_about(self.number) if line.for_user)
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
