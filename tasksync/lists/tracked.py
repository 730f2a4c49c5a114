"""Which task is which issue, and what the list has done to it since the snapshot. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any, NamedTuple

from tasksync.claude.task import Status, Task, number_in, prefix
from tasksync.github.repo import Repo
from tasksync.lists.model import Entry, EntryKind, Local, Proof, Record

KIND_OF: dict[str, EntryKind] = {
    "pending": "released",
    "in_progress": "started",
    "completed": "completed",
    "deleted": "deleted",
}


class Progress(NamedTuple):
    """Where the work stands: the snapshot's status, with the journal replayed on top."""

    status: Status
    start: Entry | None = None  # the entry that began the work, if it is that recent
    completion: Entry | None = None
    deleted: bool = False


class Tracked(NamedTuple):
    """One issue's local half: its record in the snapshot, its tasks and its journal entries."""

    number: int
    record: Record
    task: Task | None = None
    steps: tuple[Task, ...] = ()
    entries: tuple[Entry, ...] = ()
    unreadable: bool = False  # its file is there but tells nothing, so it must not be written

    def progress(self) -> Progress:
        return progress(self.record.status, self.entries)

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
        entry = Entry(kind, repo.key, self.number, at, **fields)
        if kind != "completed":
            return entry
        known = self.record
        entry = entry._replace(reopened=known.reopened, feedback=known.feedback, pull=known.pr)
        reason, original = outcome_of(self.task) if self.task else ("", 0)
        return entry._replace(proof=Proof(), reason=reason, duplicate_of=original)


def progress(status: Status, entries: Iterable[Entry]) -> Progress:
    now = Progress(status)
    for entry in entries:
        if entry.kind == "started":
            now = Progress("in_progress", now.start if now.status == "in_progress" else entry)
        elif entry.kind == "released":
            now = Progress("pending", deleted=now.deleted)
        elif entry.kind == "completed":
            repeat = now.completion and _says(now.completion) == _says(entry)
            now = Progress("completed", completion=now.completion if repeat else entry)
        elif entry.kind == "deleted":  # which does not withdraw a completion
            now = (now if now.status == "completed" else Progress("pending"))._replace(deleted=True)
    return now


def _says(completion: Entry) -> object:
    return completion.reopened, completion.reason, completion.duplicate_of


def outcome_of(task: Task) -> tuple[str, int]:
    """The reason for closing that the model has put in the metadata, and a duplicate's original."""
    if task.metadata.get("pushed_state") == "closed":  # then a pull wrote it
        return "", 0
    reason = re.sub(r"[ -]", "_", str(task.metadata.get("state_reason")).strip().lower())
    if (original := task.metadata.get("duplicate_of")) or reason == "duplicate":
        return "duplicate", number_in(str(original))
    return (reason if reason == "not_planned" else ""), 0


def completions(journal: Iterable[Entry]) -> dict[int, Entry]:
    by_issue = groupby(sorted(journal, key=lambda e: (e.issue, e.at)), key=lambda e: e.issue)
    found = {number: progress("pending", entries).completion for number, entries in by_issue}
    return {number: completion for number, completion in found.items() if completion}


def tracked_issues(local: Local, repo: Repo) -> dict[int, Tracked]:
    listing, records = local.listing, local.snapshot.records
    naming: dict[int, list[Task]] = defaultdict(list)
    for task in listing.tasks.values():
        named = str(task.metadata.get("github_repo", repo.name)).lower()
        if (number := task.issue) and named == repo.name.lower():
            naming[number].append(task)
    entries: dict[int, list[Entry]] = defaultdict(list)
    for entry in local.journal:
        entries[entry.issue].append(entry)

    found = {}
    for number in sorted({*records, *naming, *entries}):
        record = records.get(number)
        main = _main_task(number, record, local, naming[number])
        if record is None and main is None and not entries[number]:
            continue
        record = record or _rebuilt(number, main)
        steps = (
            t for t in naming[number] if t is not main and t.subject.startswith(prefix(number))
        )
        found[number] = Tracked(
            number,
            record._replace(task=main.id) if main and main.id != record.task else record,
            main,
            tuple(steps),
            tuple(entries[number]),
            bool(listing.foreign) or (main is None and record.task in listing.unreadable),
        )
    return found


def _main_task(number: int, record: Record | None, local: Local, naming: list[Task]) -> Task | None:
    # The model may reword the subject. A task whose `github_issue` it has removed is a local one.
    task = local.listing.tasks.get(record.task) if record else None
    has_subject = (
        task and "github_issue" in task.metadata and task.subject.startswith(prefix(number))
    )
    if task and (task.issue == number or has_subject):
        return task
    return next((task for task in naming if task.id == str(number) and task.is_mirror), None)


def _rebuilt(number: int, task: Task | None) -> Record:
    pushed = task.metadata.get("pushed_state") if task else None
    return Record(str(number), status="in_progress" if pushed == "in_progress" else "pending")


def status_in_store(tracked: Tracked, journalled: Status) -> Status:
    """The status of the work by the task files. If the file is missing, it is `journalled`."""
    if tracked.task is None:
        return journalled
    if tracked.task.status != "pending":
        return tracked.task.status
    steps = {step.status for step in tracked.steps}
    between_steps = journalled == "in_progress" and "completed" in steps
    return "in_progress" if "in_progress" in steps or between_steps else "pending"


def says_closed(tracked: Tracked) -> bool:
    return tracked.task is not None and tracked.task.metadata.get("pushed_state") == "closed"


def observe(tracked: Tracked, repo: Repo, now: float, folder: str) -> Tracked:
    """Add entries for whatever the task files show and the journal has missed."""
    before = tracked.progress()
    status = status_in_store(tracked, before.status)
    if status == "completed":
        missed = before.completion is None and _is_owed(tracked, before.status)
        if (earlier := before.completion) and tracked.task and not says_closed(tracked):
            missed = outcome_of(tracked.task) != (earlier.reason, earlier.duplicate_of)
    else:
        missed = status != before.status
    if missed:
        entry = tracked.entry(KIND_OF[status], repo, now, folder=folder)
        tracked = tracked._replace(entries=(*tracked.entries, entry))
    if edit := _edit(tracked, repo, now):
        tracked = tracked._replace(entries=(*tracked.entries, edit))
    return tracked


def _is_owed(tracked: Tracked, journalled: Status) -> bool:
    """Whether the model completed this task, as opposed to a pull or an earlier push."""
    if journalled == "completed":  # while the issue lacks the label, it is not asked for again
        return tracked.record.open and tracked.record.tracked and not says_closed(tracked)
    taken_up_again = bool(tracked.entries) or not tracked.record.open
    return taken_up_again or not says_closed(tracked)


def _edit(tracked: Tracked, repo: Repo, now: float) -> Entry | None:
    task, sha = tracked.task, tracked.record.body_sha
    # Another body_sha means that a pull wrote this text and has not saved its snapshot.
    if not task or not sha or task.metadata.get("body_sha", sha) != sha:
        return None
    if not tracked.record.tracked:
        return None
    base = tracked.described().description
    if task.description == base:
        return None
    from tasksync.text.outgoing import (
        added_text,  # rare, and Stop imports this module on most turns
    )

    if not (added := added_text(base, task.description)):
        return None
    return tracked.entry(
        "edited", repo, now, text=added, description=task.description, body_sha=sha
    )
