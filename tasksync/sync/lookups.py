"""What one sync reads from GitHub beyond the listing, and what it has learned by doing so."""

import time
from collections.abc import Collection, Mapping, Sequence

from tasksync import files, paths
from tasksync.github.model import Backlog, Comment, Issue, Mutation, WriteResult, assume, pr_number
from tasksync.github.repo import Repo
from tasksync.lists.model import Entry
from tasksync.lists.tracked import completions
from tasksync.plan.item import has_waiting_label, knowledge_to_check
from tasksync.plan.model import Remote
from tasksync.plan.prs import open_here, watched
from tasksync.plan.request import PROGRESS, SyncRequest
from tasksync.proof.checks import is_exempt
from tasksync.sync.fetch import Fetcher
from tasksync.sync.list_sync import ListSync

_WRITE_LOCKS = 128
_MOST_BRANCHES = 10  # each costs a request


class Lookups:
    def __init__(self, fetcher: Fetcher, runs: Sequence[ListSync], request: SyncRequest) -> None:
        self._fetcher, self._runs, self._request = fetcher, runs, request
        self._repo: Repo = runs[0].binding.repo
        self._asked: set[int] = set()  # to be written to, whether or not their turn came
        self._writable: set[int] = set()
        self._originals: dict[int, str] = {}
        self._details: set[tuple[str, object]] = set()  # what else has been asked in this run
        self._posted: dict[int, frozenset[str]] = {}
        self._comments: dict[int, list[Comment]] = {}
        self._refusals: dict[tuple[str, int], str] = {}

    def remote(self) -> Remote:
        fresh, writable = dict(self._fetcher.read_now), frozenset(self._writable)
        return Remote(
            self._fetcher.backlog,
            fresh,
            writable,
            self._posted,
            self._refusals,
            self._originals,
            self._comments,
        )

    def before_planning(self) -> None:
        """Read what the lists follow and the listing did not bring."""
        fetcher, backlog = self._fetcher, self._fetcher.backlog
        if self._request.fetch == "never":
            return
        followed = set().union(*(run.followed() for run in self._runs))
        entries = [entry for run in self._runs for entry in run.local.journal]
        owed = {entry.issue for entry in entries}
        numbers = followed.difference(backlog.issues, backlog.gone) | owed & set(backlog.gone)
        # No listing shows a closed issue that was reopened and lost the label.
        completed = {entry.issue for entry in entries if entry.kind == "completed"}
        numbers |= {n for n in completed & set(backlog.issues) if not backlog.issues[n].open}
        numbers |= self._request.admit | self._request.look_up
        self._for_writing(numbers.difference(fetcher.read_now))
        self._merged_pulls()

    def after_planning(self) -> bool:
        """Read what the plan has shown to be needed. False if there was nothing."""
        return any([self._for_writing(), self._feedback_and_answers()])

    def learn(self, results: Sequence[WriteResult], before: Backlog) -> None:
        """`before` is the backlog as it was when the writes went out."""
        for mutation, outcome, detail in results:
            if outcome == "refused":
                self._refusals[mutation.kind, mutation.issue] = detail
            elif outcome == "unknown":  # it has to be read again before anything is concluded
                self._writable.discard(mutation.issue)
                self._fetcher.read_now.pop(mutation.issue, None)
            elif (keys := mutation.markers) and mutation.issue in self._posted:
                self._posted[mutation.issue] |= set(keys)

        def fold(backlog: Backlog) -> Backlog:
            for result in results:
                if result.outcome == "done" and not _is_overtaken(result.mutation, before, backlog):
                    backlog = assume(backlog, result, time.time())
            return backlog

        if any(result.outcome == "done" for result in results):
            self._fetcher.change(fold)

    def _for_writing(self, also: Collection[int] = ()) -> bool:
        """Read each issue that is owed a write, once it is this run's turn. False if none is."""
        fetcher = self._fetcher
        entries = [entry for run in self._runs for entry in run.to_push()]
        new = {entry.issue for entry in entries} - self._asked
        self._asked |= new
        ours = self._take_turns(new)
        closing = [entry for entry in entries if entry.kind == "completed" and entry.issue in ours]
        fetcher.look_up({*ours, *also} - self._request.just_read, open_prs=bool(closing))
        fetcher.confirm(ours, open_prs=bool(closing))
        self._writable |= ours
        issues = fetcher.backlog.issues  # Another process may drop one from the cache meanwhile.
        entries = [e for e in entries if e.issue in self._writable and e.issue in issues]
        for number in {entry.duplicate_of for entry in entries} - {0, *self._originals}:
            self._originals[number] = fetcher.reader.issue_id(number)
        for entry in entries:
            knew = knowledge_to_check(entry) if entry.issue in ours else None
            if knew and issues[entry.issue].open and issues[entry.issue].comments > knew.comments:
                self._comments[entry.issue] = fetcher.reader.comments(entry.issue)
        return any([ours, self._markers(entries, issues), self._waiting_labels(entries, issues)])

    def _merged_pulls(self) -> None:
        """Listings show only open pull requests, and the head of a merged one counts as landed."""
        fetcher, backlog = self._fetcher, self._fetcher.backlog
        judged = [
            (entry, run.binding)
            for run in self._runs
            for number, entry in completions(run.local.journal).items()
            if run.binding.settings.close == "landed" and not is_exempt(entry)
            if (fetcher.listed or number in self._writable) and number in backlog.issues
            if backlog.issues[number].open and not backlog.issues[number].prs_hidden
        ]
        if not judged:
            return
        from tasksync.github.pulls import of_branch
        from tasksync.sync.delivery import unmerged_branches

        numbers = {pr_number(entry.pull) for entry, _ in judged} - {0, *backlog.prs}
        # One can be opened and merged between two listings, and then only its branch finds it.
        still_open = {pr.branch for pr in backlog.prs.values() if pr.state == "OPEN"}
        branches = dict.fromkeys(
            branch
            for entry, binding in judged
            for branch in (() if entry.pull else unmerged_branches(entry, binding, backlog))
            if branch not in still_open
        )
        for branch in list(branches)[: 1 if self._request.hurry else _MOST_BRANCHES]:
            pr = of_branch(fetcher.reader.client, self._repo, branch)
            numbers |= {pr.number} if pr and pr.state == "MERGED" else set()
        fetcher.look_up((), numbers)

    def _markers(self, entries: Sequence[Entry], issues: Mapping[int, Issue]) -> bool:
        unread = {entry.issue for entry in entries if _may_comment(entry)} - set(self._posted)
        for number in sorted(unread):
            self._posted[number] = self._fetcher.reader.markers(issues[number])
            answers = (e for e in entries if e.issue == number and e.kind == "answered")
            for pull in {pr_number(entry.pull) for entry in answers}:
                self._posted[number] |= self._fetcher.reader.markers_on_pr(pull)
        return bool(unread)

    def _waiting_labels(self, entries: Sequence[Entry], issues: Mapping[int, Issue]) -> bool:
        """The next plan can take an answered issue's label off before that has an entry."""
        names = {
            run.binding.settings.waiting_label
            for run in self._runs
            for entry in entries
            if entry in run.local.journal
            if entry.kind in ("asked", "wait", "unwait")
            or has_waiting_label(issues[entry.issue], run.binding.settings)
        }
        unread = [name for name in sorted(names) if self._is_new("label", name)]
        for name in unread:
            self._fetcher.find_label(name)
        return bool(unread)

    def _feedback_and_answers(self) -> bool:
        """These cost too much for a listing. A sync of progress labels leaves them for later."""
        fetcher, fetch, backlog = self._fetcher, self._request.fetch, self._fetcher.backlog
        if fetch == "never" or self._request.writes == PROGRESS:
            return False
        questions = {}
        for run in self._runs:
            settings = run.binding.settings
            wanted = (
                x for x in run.items.values() if fetch != "needed" or x.number in fetcher.read_now
            )
            for item in wanted:
                asks = has_waiting_label(item.issue, settings) or any(
                    e.kind == "wait" for e in item.tracked.entries
                )
                now = backlog.issues.get(item.number)  # this run may have asked since the plan
                if asks and now and now.open and now.question is None:
                    questions[item.number] = settings.waiting_label
        read_prs = self._feedback()
        asked = [n for n in questions if self._is_new("question", (n, n in self._writable))]
        for number in asked[: 2 if self._request.hurry else None]:  # a request each
            fetcher.read_question(number, questions[number])
        return bool(read_prs or asked)

    def _feedback(self) -> bool:
        fetcher, request, backlog = self._fetcher, self._request, self._fetcher.backlog
        items = [item for run in self._runs for item in run.items.values()]

        def prs_of(issues: Collection[int]) -> set[int]:
            return {n for item in items if item.number in issues for n in open_here(item.issue)}

        due = watched(items, backlog)
        if request.fetch == "needed":
            due &= prs_of(fetcher.read_now)
        # A write needs a read that was made after its issue was locked.
        locked = prs_of(self._writable)
        if request.fetch == "stale":
            ttl = min(run.binding.settings.ttl for run in self._runs)
            known = (pr for pr in backlog.prs.values() if pr.signs and pr.number not in locked)
            due -= {pr.number for pr in known if 0 <= time.time() - pr.feedback_at < ttl}
        due = {number for number in due if self._is_new("pr", (number, number in locked))}
        fetcher.read_feedback(due, in_full=prs_of(request.look_up))
        return bool(due)

    def _is_new(self, kind: str, name: object) -> bool:
        new = (kind, name) not in self._details
        self._details.add((kind, name))
        return new

    def _take_turns(self, numbers: set[int]) -> set[int]:
        """Two runs that read and write one issue at once would both send the same write.

        So an issue is locked from its read until the run ends. That holds up no other issue, and
        one that stays locked is left for the next push.
        """
        if self._request.saves_nothing:
            return numbers
        fetcher, taken = self._fetcher, set()
        until = time.monotonic() + min(30, (fetcher.deadline - time.monotonic()) / 2)
        held = {number % _WRITE_LOCKS for number in self._writable}
        for slot in sorted({number % _WRITE_LOCKS for number in numbers} - held):
            path = f"{paths.repo_dir(*self._repo)}/writing/{slot}"
            take = fetcher.enter_context(files.open_lock(path))
            while not take() and time.monotonic() < until:
                time.sleep(0.02)
            if take():
                taken.add(slot)
        return {number for number in numbers if number % _WRITE_LOCKS in held | taken}


def _may_comment(entry: Entry) -> bool:
    """A guess that saves a round. A comment that it misses has its turn in the next."""
    proof = entry.proof
    has_receipt = proof and (proof.passed or (proof.work and not proof.work.is_empty))
    return bool(entry.text or has_receipt)


def _is_overtaken(mutation: Mutation, before: Backlog, now: Backlog) -> bool:
    """A close whose reply comes after another run has read a reopening."""
    old, new = before.issues.get(mutation.issue), now.issues.get(mutation.issue)
    return bool(mutation.kind == "close" and old and new and old.reopened != new.reopened)
