"""An issue whose lease a job has: what the job may write about it, and giving it back.

A write is noted in the lease before it goes out. So whenever a job is cut short, the next one on
any machine finishes it.
"""

import time
from collections.abc import Collection, Mapping, Sequence

from tasksync.git.lease import Record
from tasksync.github.model import Issue
from tasksync.github.pulls import Opened, Unprocessable
from tasksync.lists import claims
from tasksync.lists.model import Entry
from tasksync.lists.state import RUN_LIST
from tasksync.plan.item import has_waiting_label
from tasksync.plan.model import Item
from tasksync.plan.request import PROGRESS
from tasksync.plan.runs import RunView
from tasksync.runner import settling
from tasksync.runner.endings import Ending
from tasksync.runner.holding import Holding
from tasksync.runner.model import joined
from tasksync.runner.notes import Notes, Owed
from tasksync.runner.pull_request.facts import warnings
from tasksync.runner.run_state import RunState
from tasksync.runner.survey import handled_before, view_of
from tasksync.runner.tracker import Tracker

GIVEN_UP = "`tasksync run` has given up on this"


class TakenIssue:
    def __init__(
        self, run: RunState, lease: Holding, tracker: Tracker, conflicting: Collection[str]
    ) -> None:
        self.lease, self.tracker, self.number = lease, tracker, tracker.number
        self.pull: Opened | None = None  # the one that this job has opened or brought up to date
        self.unmarked: list[str] = []  # the feedback that was worked on, and lacks its answer
        self.warning = ""  # the first that its pull request has
        self._run, self._conflicting = run, conflicting
        self._is_closed = self._is_parked = self._is_pull_settled = self._is_rest_settled = False
        tracker.has_label = lease.notes.has_label

    def look(self, others: Mapping[int, Record] = {}) -> RunView:
        """The issue and its stack as they are now. `others` are the other issues' leases."""
        notes = self.lease.notes._replace(owed=Owed())
        items = self.tracker.read(notes.pr)
        record = Record(attempts=self.lease.attempts, notes=notes.stored())
        if item := items.get(self.number):
            self._is_closed, self.unmarked = not item.issue.open, handled_before(item, record)
        records = {**others, self.number: record}
        return view_of(items, self.tracker.backlog, self._run.settings, records, self._conflicting)

    def start(self, item: Item) -> bool:
        """Sessions on this machine go by the claim, and all others by the label."""
        binding = self._run.place.binding
        if claims.take(RUN_LIST, binding, self.number, alone=True):
            return False
        claims.follow(RUN_LIST, binding, {self.number: "in_progress"}, time.time())
        issue, notes = item.issue, self.lease.notes
        if is_answered := has_waiting_label(issue, self._run.settings):
            self.lease.update(notes._replace(repairs=0), attempts=0)  # It gets a fresh count.
        has_pulls = issue.open_pulls or issue.closed_pulls or issue.merged_pulls
        # In these cases other requests have followed the read, or the label may be someone else's.
        if is_answered or has_pulls or issue.in_progress:
            return self.tracker.start()
        self.tracker.start_in_background(self.lease.update)
        return True

    def ask(self, words: str, heading: str = "", *, at: float = 0, rejected: int = 0) -> Ending:
        """Have the issue wait for a maintainer."""
        notes, owed = self.lease.notes, Owed(entries=self.tracker.question(words, heading, at))
        self.lease.update(notes._replace(owed=owed, rejected=rejected or notes.rejected))
        return Ending("asked", words)

    def close(self, why: str, completion: Entry | None, notes: Sequence[Entry] = ()) -> Ending:
        """If it cannot be closed it has to wait, or every run would come to the same verdict.

        There is no `completion` once the run has made all the closes that it may.
        """
        self.lease.update()
        held = f"this run has reached max_closes ({self._run.settings.max_closes})"
        if entries := [*notes, *filter(None, [completion])]:
            item = self.tracker.send(*entries).items.get(self.number)
            if item is None or not item.issue.open:
                self._is_closed = item is not None
                return Ending("closed", why)
            held = item.hold.words if item.hold else held
        words = f"{why[0].upper()}{why[1:]}. It was not closed: {held}."
        return self.ask(words, "`tasksync run` could not close this", rejected=self.lease.notes.pr)

    def settle_pull(self, issue: Issue, *, is_new: bool) -> Ending:
        """Open the pull request of the branch that was pushed, or bring it up to date."""
        notes, settings = self.lease.notes, self._run.settings
        owed = notes.owed.pull
        assert owed
        try:
            self.pull, trouble = settling.settle_pull(
                self.tracker, issue, owed, notes.facts, settings, is_new=is_new
            )
        except Unprocessable as refusal:
            self.lease.update(notes._replace(owed=Owed(), facts=None))
            return Ending("push_refused", str(refusal))
        self._is_pull_settled = True
        if self.pull is None:
            return Ending("withdrawn", "it has got another pull request meanwhile")
        state = self.pull.state.lower() if owed.body else "updated"
        draft = " as a draft" if self.pull.draft and owed.draft else ""
        self.warning = next(warnings(notes.facts), "") if notes.facts else ""
        words = f"pull request #{self.pull.number} is {state}{draft}"
        return Ending("delivered", joined(words, self.warning, trouble))

    def settle_comments(self) -> None:
        """They speak of the pull request, so they wait for it."""
        owed, settings = self.lease.notes.owed, self._run.settings
        if self._is_closed or (owed.pull and not self._is_pull_settled):
            return
        if owed.answer and settings.comment:
            settling.post_answer(self.tracker, owed.answer)
        if owed.entries:
            self.tracker.send(*owed.entries)
            # The label has been put on, although a person may have freed the issue since.
            waits = (entry for entry in owed.entries if entry.kind == "wait")
            self._is_parked = any(entry.sent != self.tracker.waiting_event for entry in waits)
        self._is_rest_settled = True

    def give_label_back(self) -> None:
        if self.tracker.has_label:
            self.tracker.send(self.tracker.entry("unlabel"), writes=PROGRESS)

    def drop_claim(self) -> None:
        claims.follow(RUN_LIST, self._run.place.binding, {self.number: "pending"}, time.time())

    def free(self) -> None:
        """The count starts anew after a delivery, and after parking, which only a person ends."""

        def final(notes: Notes) -> Notes:
            if self._is_pull_settled:
                last = self.pull.number if self.pull else notes.pr
                notes = notes._replace(pr=last, owed=notes.owed._replace(pull=None))
            notes = notes._replace(owed=Owed()) if self._is_rest_settled else notes
            return (Notes() if self._is_closed else notes)._replace(
                has_label=self.tracker.has_label
            )

        self.lease.free(final, 0 if self.pull or self._is_parked or self._is_closed else None)
