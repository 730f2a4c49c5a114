"""What the commands do to a list on the model's or the user's word. No network."""

from markdown_it import MarkdownIt

from tasksync import files
from tasksync.claude.store import Write
from tasksync.claude.task import Status, Task, without_prefix
from tasksync.errors import Refused, UsageError
from tasksync.github.model import Issue
from tasksync.sync import recorder
from tasksync.sync.planner import fields
from tasksync.sync.planner.ties import Tie, completions, tie_up
from tasksync.sync.session import wards
from tasksync.sync.state import log
from tasksync.sync.state.cache import Cache
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.model import Home, Local
from tasksync.text import incoming

MAX_STEPS = 100


def tie_of(ledger: Ledger, home: Home, number: int) -> Tie | None:
    """The issue's tie, if the list has it open and can work on it."""
    tie = tie_up(ledger.local(home), home.repo).get(number)
    usable = tie and tie.record.tracked and tie.record.open and (tie.task or home.storeless)
    return tie if usable else None


def set_status(ledger: Ledger, home: Home, tie: Tie, status: Status, folder: str) -> None:
    """The store first and then the journal, in the order that Claude Code's own updates take."""
    stopping = [step for step in tie.steps if status == "pending" and step.status == "in_progress"]
    for task in filter(None, (*stopping, tie.task)):
        ledger.store.update(task.id, lambda task: task._replace(status=status))
    recorder.note_update(ledger, home, tie.record.task, status, None, folder)


def withdraw_elsewhere(ledger: Ledger, home: Home, number: int) -> bool:
    """Taking an issue up again withdraws a completion that an ended session left on hold."""
    withdrawn = False
    for ward, theirs in wards.orphans(ledger, home):
        if (completion := completions(ward.journal()).get(number)) and completion.held:
            set_status(ward, theirs, tie_up(ward.local(theirs), theirs.repo)[number], "pending", "")
            log.write(home.repo, log.Logged(ward.id, number, "withdraw", "it was taken up again"))
            withdrawn = True
    return withdrawn


def _require_store(local: Local, home: Home) -> None:
    if local.listing.foreign or home.storeless:
        raise Refused("This session has no task store that tasksync can write: `tasksync doctor`.")


def local_task(local: Local, home: Home, task_id: str, number: int | None = None) -> Task:
    """The task, if it is free to be tied to this issue."""
    _require_store(local, home)
    if (task := local.listing.tasks.get(task_id)) is None:
        raise UsageError(
            f"There is no task {incoming.quoted(task_id)} in this list. TaskList has the ids."
        )
    for tie in tie_up(local, home.repo).values():
        if tie.task and tie.task.id == task_id and tie.number != number and tie.record.tracked:
            raise UsageError(f"Task {task_id} already is issue #{tie.number}, so nothing was done.")
    return task


def link(ledger: Ledger, home: Home, issue: Issue, task_id: str) -> bool:
    """Tie a task to an issue that the list has. Returns whether it is now the main task."""
    with files.locked(Cache(home).lock, 30):
        local = recorder.harvest(ledger, home)
        local_task(local, home, task_id, issue.number)
        tie = tie_up(local, home.repo)[issue.number]
        if tie.record.task == task_id:
            return True
        everyone = frozenset(local.listing.tasks)
        if tie.task and not fields.is_untouched(tie._replace(steps=()), everyone):
            ledger.store.update(task_id, lambda task: _as_step(task, issue.number, home))
            return False

        def promote(task: Task) -> Task:
            return fields.stamped(_as_step(task, issue.number, home), issue, home, "pending", False)

        # A kill between these writes leaves a step beside the main task, which is harmless.
        main = ledger.store.update(task_id, promote)
        record = tie.record._replace(task=task_id, description=main.description, touched=True)
        records = {**local.snapshot.records, issue.number: record}
        ledger.save_snapshot(local.snapshot._replace(records=records))
        if tie.task:
            _move_edges(ledger, tie.task, task_id)
            ledger.store.apply([Write(ledger.store.get(tie.task.id), None)])
        recorder.harvest(ledger, home)
    return True


def _as_step(task: Task, number: int, home: Home) -> Task:
    stale = fields.METADATA_KEYS if task.is_mirror else ()
    theirs = {key: value for key, value in task.metadata.items() if key not in stale}
    metadata = theirs | {"github_issue": number, "github_repo": home.repo.name}
    subject = fields.subject_of(number, without_prefix(task.subject))
    return task._replace(subject=subject, metadata=metadata)


def _move_edges(ledger: Ledger, old: Task, new_id: str) -> None:
    def moved(task: Task) -> Task:
        sides = [task.blocks, task.blocked_by]
        if task.id == new_id:
            sides = [task.blocks + old.blocks, task.blocked_by + old.blocked_by]
        renamed = ([new_id if other == old.id else other for other in side] for side in sides)
        blocks, blocked_by = (
            tuple(dict.fromkeys(x for x in one if x != task.id)) for one in renamed
        )
        return task._replace(blocks=blocks, blocked_by=blocked_by)

    for task_id in {new_id, *old.blocks, *old.blocked_by}:
        if ledger.store.get(task_id):
            ledger.store.update(task_id, moved)


def checklist(body: str) -> list[str]:
    """The unticked items, wherever Markdown shows a box."""
    tokens = MarkdownIt().disable("inline").parse(body)
    items = (
        tokens[at + 2].content
        for at, token in enumerate(tokens[:-2])
        if token.type == "list_item_open" and tokens[at + 2].type == "inline"
    )
    lines = (incoming.line(item[4:], 200) for item in items if item[:4] in ("[ ] ", "[ ]\t"))
    return list(dict.fromkeys(filter(None, lines)))


def expand(ledger: Ledger, home: Home, issue: Issue) -> list[Task]:
    """Make a step of each unticked item that has none yet."""
    if len(items := checklist(issue.body)) > MAX_STEPS:
        raise Refused(f"#{issue.number} has over {MAX_STEPS} unticked items. Split it up.")
    with files.locked(Cache(home).lock, 30):
        _require_store(local := ledger.local(home), home)
        present = {task.subject for task in local.listing.tasks.values()}
        steps = [
            _as_step(
                Task("", item, fields.description_of(issue._replace(body=item))), issue.number, home
            )
            for item in items
        ]
        return [ledger.store.create(step) for step in steps if step.subject not in present]
