"""What the commands do to a list on the model's or the user's word. No network."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from tasksync import files
from tasksync.claude.store import Write
from tasksync.claude.task import Status, Task, without_prefix
from tasksync.errors import Refused, UsageError
from tasksync.github.model import Issue
from tasksync.lists import journal, log
from tasksync.lists.cache import Cache
from tasksync.lists.model import EntryKind, ListBinding, Local, Record
from tasksync.lists.state import ListState
from tasksync.lists.task_list import TaskList, orphaned_lists
from tasksync.lists.tracked import Tracked, completions, tracked_issues
from tasksync.plan import fields
from tasksync.proof import stretches
from tasksync.text import incoming

MAX_STEPS = 100


def workable(tasks: TaskList, number: int) -> Tracked | None:
    """The issue, if the list has it open and can work on it."""
    found = tracked_issues(tasks.state.local(tasks.binding), tasks.binding.repo).get(number)
    mirrored = found and found.record.tracked and found.record.open
    return found if found and mirrored and (found.task or tasks.binding.storeless) else None


def set_status(
    tasks: TaskList, tracked: Tracked, status: Status, folder: str, outcome: Mapping[str, Any] = {}
) -> None:
    """The task file first and then the journal, as with Claude Code's own updates.

    `outcome` is the metadata that says why an issue closes, if its work was not done.
    """
    store = tasks.state.store
    for step in tracked.steps:
        if status == "pending" and step.status == "in_progress":
            store.update(step.id, lambda task: task._replace(status=status))

    def changed(task: Task) -> Task:
        withdraws = task.status == "completed" != status
        task = fields.without_outcome(task) if outcome or withdraws else task
        return task._replace(status=status, metadata={**task.metadata, **outcome})

    if tracked.task:
        store.update(tracked.task.id, changed)
    change = {"status": status, "metadata": outcome}
    journal.record_update(tasks.state, tasks.binding, tracked.record.task, change, folder)
    stretches.follow(tasks, tracked, tracked.record.task, status, folder)


def add_entry(tasks: TaskList, number: int, kind: EntryKind, text: str) -> None:
    """Journal a note or a question that came with a command."""
    tracked = tracked_issues(tasks.state.local(tasks.binding), tasks.binding.repo)[number]
    entry = tracked.entry(kind, tasks.binding.repo, time.time(), text=text)
    tasks.state.record([entry])


def ask(tasks: TaskList, tracked: Tracked, question: str) -> None:
    """The question first, so that the issue never looks free in between."""
    if not any(entry.kind == "asked" and entry.text == question for entry in tracked.entries):
        add_entry(tasks, tracked.number, "asked", question)
    set_status(tasks, tracked, "pending", "")


def withdraw_elsewhere(tasks: TaskList, number: int) -> bool:
    """Taking an issue up again withdraws a completion that an ended session left on hold."""
    withdrawn = False
    for orphan in orphaned_lists(tasks, search=True):
        completion = completions(orphan.state.journal()).get(number)
        if completion and completion.held:
            with files.locked(Cache(tasks.binding).lock, 30):
                theirs = tracked_issues(orphan.state.local(orphan.binding), tasks.binding.repo)
                if theirs[number].record.labelled:  # the label goes with the work
                    _own_label(tasks.state, number, True)
                    _own_label(orphan.state, number, False)
                set_status(orphan, theirs[number], "pending", "")
            why = "it was taken up again"
            log.write(tasks.binding.repo, log.Logged(orphan.id, number, "withdraw", why))
            withdrawn = True
    return withdrawn


def _own_label(state: ListState, number: int, labelled: bool) -> None:
    snapshot = state.snapshot()
    if record := snapshot.records.get(number):
        records = {**snapshot.records, number: record._replace(labelled=labelled)}
        state.save_snapshot(snapshot._replace(records=records))


def _require_store(local: Local, binding: ListBinding) -> None:
    if local.listing.foreign or binding.storeless:
        raise Refused("This session has no task store that tasksync can write: `tasksync doctor`.")


def with_tasks(tasks: TaskList, task_ids: Iterable[str]) -> Local:
    """The list, if it has each of these tasks and they can be written."""
    _require_store(local := tasks.state.local(tasks.binding), tasks.binding)
    for task_id in task_ids:
        if task_id not in local.listing.tasks:
            named = incoming.quoted(task_id)
            raise UsageError(f"There is no task {named} in this list. TaskList has the ids.")
    return local


def local_task(tasks: TaskList, task_id: str, number: int) -> Task:
    """The task, if it is free to be tied to this issue."""
    local = with_tasks(tasks, [task_id])
    for one in tracked_issues(local, tasks.binding.repo).values():
        if one.task and one.task.id == task_id and one.number != number and one.record.tracked:
            raise UsageError(f"Task {task_id} already is issue #{one.number}, so nothing was done.")
    return local.listing.tasks[task_id]


def link(tasks: TaskList, issue: Issue, task_id: str) -> bool:
    """Tie a task to an issue that the list has. Returns whether it is now the main task."""
    state, binding = tasks.state, tasks.binding
    with files.locked(Cache(binding).lock, 30):
        local = journal.record_missed(state, binding)
        local_task(tasks, task_id, issue.number)
        tracked = tracked_issues(local, binding.repo)[issue.number]
        if tracked.record.task == task_id:
            return True
        step = state.store.update(task_id, lambda task: _as_step(task, issue.number, binding))
        everyone = frozenset(local.listing.tasks)
        if tracked.task and not fields.is_untouched(tracked._replace(steps=()), everyone):
            return False

        # In this order, a kill never leaves two tasks that look like the main one.
        if tracked.task:
            _move_edges(state, tracked.task, task_id)
            state.store.apply([Write(state.store.get(tracked.task.id), None)])
        record = tracked.record._replace(task=task_id, description=step.description, touched=True)
        records = {
            number: _with_edges_moved(other, tracked.record.task, task_id)
            for number, other in local.snapshot.records.items()
        }
        records[issue.number] = record
        state.save_snapshot(local.snapshot._replace(records=records))
        state.store.update(
            task_id, lambda one: fields.stamped(one, issue, binding, "pending", False)
        )
        journal.record_missed(state, binding)
    return True


def _as_step(task: Task, number: int, binding: ListBinding) -> Task:
    stale = fields.METADATA_KEYS if task.is_mirror else ()
    theirs = {key: value for key, value in task.metadata.items() if key not in stale}
    metadata = theirs | {"github_issue": number, "github_repo": binding.repo.name}
    subject = fields.subject_of(number, without_prefix(task.subject))
    return task._replace(subject=subject, metadata=metadata)


def _with_edges_moved(record: Record, old_id: str, new_id: str) -> Record:
    """An edge that a pull made must not look like the model's own once its task is replaced."""
    return record._replace(edges=tuple(new_id if id == old_id else id for id in record.edges))


def _move_edges(state: ListState, old: Task, new_id: str) -> None:
    def moved(task: Task) -> Task:
        sides = [task.blocks, task.blocked_by]
        if task.id == new_id:
            sides = [task.blocks + old.blocks, task.blocked_by + old.blocked_by]
            if stand_ins := fields.stand_ins(old):
                task = task._replace(metadata={**task.metadata, fields.STAND_INS: stand_ins})
        renamed = ([new_id if other == old.id else other for other in side] for side in sides)
        blocks, blocked_by = (
            tuple(dict.fromkeys(x for x in one if x != task.id)) for one in renamed
        )
        return task._replace(blocks=blocks, blocked_by=blocked_by)

    for task_id in {new_id, *old.blocks, *old.blocked_by}:
        if state.store.get(task_id):
            state.store.update(task_id, moved)


def expand(tasks: TaskList, issue: Issue) -> list[Task]:
    """Make a step of each unticked item that has none yet."""
    from tasksync.text.checklist import unticked

    if len(items := unticked(issue.body)) > MAX_STEPS:
        raise Refused(f"#{issue.number} has over {MAX_STEPS} unticked items. Split it up.")
    with files.locked(Cache(tasks.binding).lock, 30):
        _require_store(local := tasks.state.local(tasks.binding), tasks.binding)
        present = {task.subject for task in local.listing.tasks.values()}
        made = (
            Task("", one.subject, fields.description_of(issue._replace(body=one.text)))
            for one in items
        )
        steps = [_as_step(task, issue.number, tasks.binding) for task in made]
        return [tasks.state.store.create(step) for step in steps if step.subject not in present]
