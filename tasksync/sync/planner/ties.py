"""Which task is which issue, and what the list has done to it since the snapshot. Pure."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from tasksync.claude.task import Status, Task, prefix
from tasksync.github.model import Repo
from tasksync.sync.state.model import Entry, EntryKind, Local, Record

KIND_OF: dict[str, EntryKind] = {
    "pending": "released",
    "in_progress": "started",
    "completed": "completed",
    "deleted": "deleted",
}


class Account(NamedTuple):
    """The snapshot's word on the work, brought up to date by the journal."""

    status: Status
    start: Entry | None = None  # the entry that began the work, if it is that recent
    completion: Entry | None = None
    deleted: bool = False


class Tie(NamedTuple):
    """All that a list has of one issue."""

    number: int
    record: Record
    task: Task | None = None
    steps: tuple[Task, ...] = ()
    entries: tuple[Entry, ...] = ()
    unreadable: bool = False  # its file is there but tells nothing, so it must not be written

    def account(self) -> Account:
        return account(self.record.status, self.entries)

    def described(self) -> Record:
        """The record, with the description as the journal last saw it."""
        record = self.record
        for entry in self.entries:
            if entry.body_sha == record.body_sha != "" and entry.at > record.edited_at:
                record = record._replace(description=entry.description, edited_at=entry.at)
        return record._replace(touched=True) if record is not self.record else record

    def entry(self, kind: EntryKind, repo: Repo, now: float, **fields: Any) -> Entry:
        """A new entry that sorts after the others, even if the clock stepped back."""
        at = round(
            max([now, self.record.edited_at + 0.001, *(e.at + 0.001 for e in self.entries)]), 6
        )
        baseline = self.record.reopened if kind == "completed" else ""
        return Entry(kind, repo.key, self.number, at, reopened=baseline, **fields)


def account(status: Status, entries: Iterable[Entry]) -> Account:
    now = Account(status)
    for entry in entries:
        if entry.kind == "started":
            now = Account("in_progress", now.start if now.status == "in_progress" else entry)
        elif entry.kind == "released":
            now = Account("pending", deleted=now.deleted)
        elif entry.kind == "completed":
            repeat = now.completion and now.completion.reopened == entry.reopened
            now = Account("completed", completion=now.completion if repeat else entry)
        elif entry.kind == "deleted":  # which does not withdraw a completion
            now = (now if now.status == "completed" else Account("pending"))._replace(deleted=True)
    return now


def completions(journal: Iterable[Entry]) -> dict[int, Entry]:
    by_issue = groupby(sorted(journal, key=lambda e: (e.issue, e.at)), key=lambda e: e.issue)
    found = {number: account("pending", entries).completion for number, entries in by_issue}
    return {number: completion for number, completion in found.items() if completion}


def tie_up(local: Local, repo: Repo) -> dict[int, Tie]:
    listing, records = local.listing, local.snapshot.records
    claims: dict[int, list[Task]] = defaultdict(list)
    for task in listing.tasks.values():
        named = str(task.metadata.get("github_repo", repo.name)).lower()
        if (number := task.issue) and named == repo.name.lower():
            claims[number].append(task)
    entries: dict[int, list[Entry]] = defaultdict(list)
    for entry in local.journal:
        if entry.repo == repo.key:
            entries[entry.issue].append(entry)

    ties = {}
    for number in sorted({*records, *claims, *entries}):
        record = records.get(number)
        main = _main_task(number, record, local, claims[number])
        if record is None and main is None and not entries[number]:
            continue
        record = record or _rebuilt(number, main)
        steps = (
            t for t in claims[number] if t is not main and t.subject.startswith(prefix(number))
        )
        ties[number] = Tie(
            number,
            record._replace(task=main.id) if main and main.id != record.task else record,
            main,
            tuple(steps),
            tuple(entries[number]),
            listing.foreign or (main is None and record.task in listing.unreadable),
        )
    return ties


def _main_task(number: int, record: Record | None, local: Local, claims: list[Task]) -> Task | None:
    # The model can overwrite the metadata or the subject. One of the two is proof enough.
    task = local.listing.tasks.get(record.task) if record else None
    if task and (task.issue == number or task.subject.startswith(prefix(number))):
        return task
    return next((task for task in claims if task.id == str(number) and task.is_mirror), None)


def _rebuilt(number: int, task: Task | None) -> Record:
    pushed = task.metadata.get("pushed_state") if task else None
    return Record(str(number), status="in_progress" if pushed == "in_progress" else "pending")


def standing(tie: Tie, accounted: Status) -> Status:
    """The status of the work by the store. A missing file says nothing."""
    if tie.task is None:
        return accounted
    if tie.task.status != "pending":
        return tie.task.status
    steps = {step.status for step in tie.steps}
    between_steps = accounted == "in_progress" and "completed" in steps
    return "in_progress" if "in_progress" in steps or between_steps else "pending"


def says_closed(tie: Tie) -> bool:
    return tie.task is not None and tie.task.metadata.get("pushed_state") == "closed"


def observe(tie: Tie, repo: Repo, now: float, folder: str) -> Tie:
    """The tie with entries for whatever the store shows and the journal has missed."""
    before = tie.account()
    status = standing(tie, before.status)
    if status == "completed":
        missed = before.completion is None and _is_owed(tie, before.status)
    else:
        missed = status != before.status
    if missed:
        entry = tie.entry(KIND_OF[status], repo, now, folder=folder)
        tie = tie._replace(entries=(*tie.entries, entry))
    if edit := _edit(tie, repo, now):
        tie = tie._replace(entries=(*tie.entries, edit))
    return tie


def _is_owed(tie: Tie, accounted: Status) -> bool:
    """Whether a completed task is the list's request, and not what a pull or an old push left."""
    if accounted == "completed":  # while the issue lacks the label, it is not asked for again
        return tie.record.open and tie.record.tracked and not says_closed(tie)
    taken_up_again = bool(tie.entries) or not tie.record.open
    return taken_up_again or not says_closed(tie)


def _edit(tie: Tie, repo: Repo, now: float) -> Entry | None:
    task, sha = tie.task, tie.record.body_sha
    # Another body_sha means that a pull wrote this text and has not saved its snapshot.
    if not task or not sha or task.metadata.get("body_sha", sha) != sha or not tie.record.tracked:
        return None
    base = tie.described().description
    if task.description == base:
        return None
    from tasksync.text.outgoing import (
        added_text,  # rare, and Stop imports this module on most turns
    )

    if not (added := added_text(base, task.description)):
        return None
    return tie.entry("edited", repo, now, text=added, description=task.description, body_sha=sha)
