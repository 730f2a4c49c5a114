"""The issue whose lease a job has: reading it afresh, and writing to it through the outbox."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from typing import Any, TypeVar

from tasksync import retry
from tasksync.errors import RateLimited
from tasksync.github import pulls
from tasksync.github.client import Client
from tasksync.github.model import Backlog, Issue
from tasksync.github.reads import Reader
from tasksync.lists import claims
from tasksync.lists.model import Entry, EntryKind
from tasksync.lists.state import RUN_LIST
from tasksync.plan import fields
from tasksync.plan.item import has_waiting_label
from tasksync.plan.model import Item
from tasksync.plan.request import EVERYTHING, PROGRESS, SyncRequest, WriteGroup
from tasksync.plan.runs import RunView
from tasksync.plan.stacks import run_pulls
from tasksync.runner import survey
from tasksync.runner.lease import Lease
from tasksync.runner.lease_refs import HeldLease
from tasksync.runner.pull_request.facts import Proposal
from tasksync.runner.shared import Run
from tasksync.sync import briefing, engine
from tasksync.sync.fetch import Fetcher
from tasksync.sync.list_sync import ListSync

T = TypeVar("T")

_REQUEST = SyncRequest("needed", pull=False, force=True, patience=10**9, in_memory=True)


class JobIssue(ExitStack):
    def __init__(self, run: Run, number: int, held: HeldLease, surveyed: RunView) -> None:
        """Of what was `surveyed`, only the other issues of its stack are taken on trust."""
        super().__init__()
        self.run, self.number, self.held, self.repo = run, number, held, run.place.binding.repo
        self.surveyed = self.view = surveyed
        self.tips: Mapping[str, str] = {}  # of the remote's branches, at the last look
        self.is_started = self.is_closed = False
        self.pull: pulls.Opened | None = None  # the one that this job has opened or updated
        self.notices: list[str] = []
        self._labelled_at = 0.0  # when this job put its label on, at the latest, by GitHub's clock
        stack, backlog = surveyed.stacks.get(number), surveyed.backlog
        numbers = {number, *(stack.issues if stack else ())}
        issues = {n: issue for n, issue in backlog.issues.items() if n in numbers}
        # Whether a parent holds the issue back can depend on any other, so all stay in sight.
        parents = {**backlog.parents, **{f"#{n}": issue for n, issue in backlog.issues.items()}}
        known = backlog._replace(issues=issues, parents=parents, gone={}, read_at={}, unsure=())
        self.fetcher = self.enter_context(Fetcher(run.place.binding, _REQUEST, known))
        self._has_label = held.lease.has_label

    @property
    def lease(self) -> Lease:
        return self.held.lease

    @property
    def item(self) -> Item:
        return self.view.items[self.number]

    @property
    def backlog(self) -> Backlog:
        return self.fetcher.backlog

    @property
    def reader(self) -> Reader:
        return self.fetcher.reader

    @property
    def client(self) -> Client:
        return self.reader.client

    # Reading

    def look(self, others: Mapping[int, Lease] = {}) -> RunView:
        """The issue as GitHub and git have it now. `others` are the other issues' leases."""
        lease = self.lease._replace(holder="", owed_pull=None)

        def read() -> Mapping[int, Item]:
            self.fetcher.look_up([self.number], [lease.pull] if lease.pull else [], open_prs=True)
            # The stack's other issues are worth their cost only if one's pull request has ended.
            stack, still_open = self.view.stacks.get(self.number), run_pulls(self.backlog)
            self.fetcher.look_up(stack.pulls.keys() - {self.number, *still_open} if stack else ())
            return self._sync(_REQUEST).items

        items, run = patiently(read), self.run
        self.is_closed = self.number in items and not items[self.number].issue.open
        self.tips = survey.tips_for(run.store, self.backlog)
        leases = {**others, self.number: lease}
        self.view = survey.view_of(
            items, self.backlog, run.settings, leases, run.options.only, (run.store, self.tips)
        )
        return self.view

    def labelled(self, numbers: Collection[int]) -> dict[int, Issue]:
        """Those of these issues that carry the label, as the agent may see them."""
        reads = patiently(lambda: list(self.reader.look_up(numbers)))
        found = {number: issue for read in reads for number, issue in read.issues.items()}
        return dict(fields.vetted(Backlog("", issues=found), self.run.settings).issues)

    def brief(self) -> briefing.Briefing:
        item, binding = self.item, self.run.place.binding
        return patiently(lambda: briefing.read(item, binding, self.backlog, reader=self.reader))

    def pull_of(self, branch: str) -> pulls.Opened | None:
        return patiently(lambda: pulls.of_branch(self.client, self.repo, branch))

    @property
    def waiting_event(self) -> str:
        """It changes each time that the waiting label is put on the issue."""
        issue, label = self.backlog.issues.get(self.number), self.run.settings.waiting_label
        return (issue or Issue(self.number)).last_added(label).event

    # Writing

    def entry(self, kind: EntryKind, **more: Any) -> Entry:
        issue = self.backlog.issues.get(self.number)
        reopened = issue.reopened if issue else ""
        return Entry(kind, self.repo.key, self.number, time.time(), reopened, **more)

    def notes(self, texts: Iterable[str]) -> tuple[Entry, ...]:
        return tuple(self.entry("edited", text=text) for text in texts)

    def proposing(self, tasks: tuple[Proposal, ...]) -> dict[str, Any]:
        """The change to the lease by which a maintainer's later word can split the issue."""
        at = time.time() + self.backlog.clock_offset if tasks else 0
        return {"proposed": tasks, "proposed_at": at}

    def question(self, text: str, heading: str) -> tuple[Entry, Entry]:
        """The comment and the waiting label.

        They are marked as sent, so a later job does not put back a label that a person took off.
        """
        asked = self.entry("asked", text=text, heading=heading, sent=self.waiting_event)
        return asked, asked._replace(kind="wait", text="")

    def send(self, *entries: Entry, writes: frozenset[WriteGroup] = EVERYTHING) -> Item | None:
        """The outbox reads before it writes, so this is safe to repeat."""
        request = _REQUEST._replace(writes=writes)
        item = patiently(lambda: self._sync(request, entries)).items.get(self.number)
        self.is_closed = item is not None and not item.issue.open
        return item

    def start(self) -> bool:
        """Sessions on this machine go by the claim, and all others by the progress label.

        False if someone else has got there first.
        """
        binding, issue, settings = self.run.place.binding, self.item.issue, self.run.settings
        if claims.take(RUN_LIST, binding, self.number, alone=True):
            return False
        claims.follow(RUN_LIST, binding, {self.number: "in_progress"}, time.time())
        if has_waiting_label(issue, settings):
            self.held.save(attempts=0, repairs=0)  # An answer gives it a fresh count.
        if settings.assign and not issue.assignees:
            self.held.save(has_assigned=True)
        entry = self.entry("started")
        self.is_started = patiently(lambda: self._label(entry)).has_taken(self.number)
        return self.is_started

    def give_label_back(self) -> None:
        if self._has_label:
            self.send(self.entry("unlabel"), writes=PROGRESS)

    def drop_claim(self) -> None:
        claims.follow(RUN_LIST, self.run.place.binding, {self.number: "pending"}, time.time())

    def free(self) -> None:
        self.held.note(has_label=self._has_label)
        self.held.free(forget=self.is_closed and not self.lease.proposed)

    def has_own_label(self) -> bool:
        """Whether the issue has the progress label that this job set, and not a later one."""
        if not self._has_label:
            return False
        patiently(lambda: self.fetcher.look_up([self.number]))
        issue = self.backlog.issues.get(self.number)
        return bool(issue and issue.in_progress and issue.progress_at <= self._labelled_at)

    def _label(self, entry: Entry) -> ListSync:
        self.fetcher.look_up([self.number])
        issue = self.backlog.issues.get(self.number)
        is_on = bool(issue and issue.in_progress)
        if issue and is_on and self._labelled_at:
            # A label that has come since the last try is someone else's.
            self._has_label &= issue.progress_at <= self._labelled_at
        request = _REQUEST._replace(writes=EVERYTHING, just_read=frozenset([self.number]))
        try:
            return self._sync(request, [entry])
        except BaseException:
            self._has_label |= not is_on  # A lost reply must not hide that the label is on.
            raise
        finally:
            # GitHub's clock is read in whole seconds, so the offset may be up to one too small.
            self._labelled_at = time.time() + self.backlog.clock_offset + 1

    def _sync(self, request: SyncRequest, entries: Collection[Entry] = ()) -> ListSync:
        request = request._replace(inherit=frozenset([self.number] if self._has_label else []))
        done = engine.send(self.fetcher, self.run.place.no_tasks, request, entries)
        if entries and (item := done.items.get(self.number)):
            self._has_label = item.labelled
            self.notices += (line.text for line in done.lines_about(self.number) if line.for_user)
        return done


def patiently(step: Callable[[], T]) -> T:
    """A rate limit outlasts any retry, so it is left for the supervisor to wait out."""
    return retry.retried(step, lambda error: error.may_pass and not isinstance(error, RateLimited))
