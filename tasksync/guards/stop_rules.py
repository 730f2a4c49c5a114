"""The rules that can block a Stop, and the limits on blocking. Pure."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from tasksync.guards.facts import (
    Facts,
    Finding,
    available,
    covered,
    in_progress,
    is_backlog,
    is_put_off,
    verdict,
)


def evidence(facts: Facts) -> Finding | None:
    """A task was completed after a change that no test, build or lint has passed since."""
    if not facts.unproven:
        return None
    if facts.objection:
        remedy = "Put that right and run it again, or set the task back to in_progress."
        finding = f"Completed, but {facts.objection}, so the issue stays open"
        return verdict("evidence", facts.unproven, facts, finding, remedy)
    changed = facts.summary.last_changed
    remedy = (
        f"That change was to {changed}. " if changed else ""
    ) + "Run the tests, build or linter now."
    if facts.summary.masked:
        remedy = (
            f"`{facts.summary.masked}` ran, but a pipe, `;` or `||` hid whether it passed. Run it "
            "again on its own, or after `set -o pipefail`."
        )
    return verdict(
        "evidence",
        facts.unproven,
        facts,
        "Completed, but no check has passed since the last change",
        f"{remedy} If it fails, set the task back to in_progress. If you verified it another way, "
        'say how in metadata {"evidence": "..."}; the user can add commands to `verify_commands`.',
    )


def several(facts: Facts) -> Finding | None:
    """One owner has several tasks in progress, and no running agents account for them."""
    taken = covered(facts)
    active = [task for task in in_progress(facts) if task.id not in taken and not is_put_off(task)]
    load = Counter(task.owner for task in active)
    if not (tasks := [task for task in active if load[task.owner] > 1]):
        return None
    return verdict(
        "several",
        tasks,
        facts,
        "Several tasks are in progress at once",
        "Complete those that are done, and set all but one of the rest back to pending.",
    )


def neglect(facts: Facts) -> Finding | None:
    """Work is ready, and nobody is on it or owns it."""
    taken = covered(facts)
    tasks = [task for task in available(facts) if task.id not in taken]
    if facts.paused or not tasks:
        return None
    return verdict(
        "neglect",
        tasks,
        facts,
        "These tasks are ready and nobody is on them",
        'Do them, or say why not: set metadata {"blockedOn": "user"} or {"priority": "deferred"}, '
        "or delete what is obsolete.",
    )


_OPTION = r"(?i)\s|[-*+•] |\||\W*(\d+|[a-z])[.):]|\W*option\b"
_QUESTION = r"""(?<=\S)\?[*_)"'\u201d]*(\s|$)| \?$|[\uff1f\u061f]"""


def asks_a_question(message: str) -> bool:
    """Whether it closes on a question. A paragraph and a list of options may still follow it."""
    prose = re.sub(r"(?s)```.*?(?:```|$)", "", message[-10_000:])
    prose = re.sub(r"`[^`\n]*`(?!\s*$)", "code", prose)
    paragraphs = [one for one in re.split(r"\n\s*\n", prose.rstrip()) if one.strip()]
    statements = 0
    for paragraph in reversed(paragraphs):
        if re.search(_QUESTION, paragraph.rstrip("`")):
            return True
        introduces_options = paragraph.rstrip("*_ ").endswith(":")
        statements += not (introduces_options or re.match(_OPTION, paragraph))
        if statements > 1:
            break
    return False


def untracked(facts: Facts) -> Finding | None:
    """Several files changed, and no task was ever tracked."""
    changed = len(facts.summary.files)
    tracked = facts.summary.task_writes or not all(map(is_backlog, facts.tasks.values()))
    if tracked or not facts.has_task_tools or changed < max(1, facts.guards.untracked_files):
        return None
    return Finding(
        "untracked",
        (),
        f"{changed} files changed and no task tracks the work.",
        "Record it in the task list, with a task for whatever is left to do.",
    )


_ROUNDING = 1  # some file systems keep whole seconds


def progress(facts: Facts) -> Finding | None:
    """The progress file is missing, or older than the last change."""
    if not facts.progress_file:
        return None
    written = facts.progress_at
    if not facts.summary.changes or (written and written + _ROUNDING >= facts.summary.changed_at):
        return None
    state = "is older than the last change" if written else "is missing"
    return Finding(
        "progress",
        (),
        f"The progress file {state}.",
        f"Write what is done and what is next to {facts.progress_file}.",
    )


# By the name of its switch in [guards]. To add a guard, copy one and list it here.
STOP_GUARDS: dict[str, Callable[[Facts], Finding | None]] = {
    "evidence": evidence,
    "several": several,
    "neglect": neglect,
    "untracked": untracked,
    "progress": progress,
}


class Memory(NamedTuple):
    """What the guards have already said in this session."""

    blocks: int = 0
    causes: tuple[str, ...] = ()
    deferred: tuple[str, ...] = ()  # tasks whose close has been put off once
    warned: tuple[str, ...] = ()  # of those, the ones that the user was told about
    nudge: str = ""  # a Stop's verdict that the model hears at the next prompt
    sweep: tuple[str, ...] = ()
    available: tuple[str, ...] = ()
    uncaptured_at: int | None = None  # the summary's task_writes when a request went uncaptured
    demanded_at: int | None = None  # the summary's launches when a dispatch was demanded


def verdicts(facts: Facts) -> list[Finding]:
    found = (check(facts) for name, check in STOP_GUARDS.items() if getattr(facts.guards, name))
    return [verdict for verdict in found if verdict]


def admissible(facts: Facts, memory: Memory, *, continuing: bool) -> tuple[Finding | None, Memory]:
    """The one verdict to act on, and the memory that must be saved before acting on it."""
    if continuing or memory.blocks >= facts.guards.max_blocks:
        return None, memory
    for found in verdicts(facts):
        if found.key not in memory.causes:
            causes = (*memory.causes, found.key)
            return found, memory._replace(blocks=memory.blocks + 1, causes=causes)
    return None, memory
