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
    summary = facts.summary
    remedy = "Run the tests, build or linter now."
    if summary.failed:
        remedy = f"`{summary.failed}` failed. Mend that, and run it again."
    elif summary.masked:
        remedy = (
            f"`{summary.masked}` ran, but its exit code was hidden and it showed no summary. Run "
            "it again on its own, or after `set -o pipefail`."
        )
    elif summary.code:
        remedy = f"That change was to {list(summary.code)[-1]}. {remedy}"
    return verdict(
        "evidence",
        facts.unproven,
        facts,
        "Completed, but no check has passed since the last change",
        f"{remedy} If it fails, set the task back to in_progress. If you verified it another way, "
        'say how in metadata {"evidence": "..."}; the user can add commands to `verify_commands`.',
    )


def _is_about_the_list(facts: Facts) -> bool:
    """A turn that left the list alone was about something else, and one that waits is not over."""
    return facts.summary.listed_turn == facts.summary.turns and not facts.paused


def several(facts: Facts) -> Finding | None:
    """One owner has several tasks in progress, and no running agents account for them."""
    taken = covered(facts)
    active = [task for task in in_progress(facts) if task.id not in taken and not is_put_off(task)]
    load = Counter(task.owner for task in active)
    tasks = [task for task in active if load[task.owner] > 1]
    if not (tasks and _is_about_the_list(facts)):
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
    if in_progress(facts) and not facts.guards.dispatch:  # The rest waits its turn.
        return None
    taken = covered(facts)
    tasks = [task for task in available(facts) if task.id not in taken]
    if not (tasks and _is_about_the_list(facts)):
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
_WAITS = (
    r"(?i)\b(a?wait(ing)? (for|on|your)|still (waiting|running)|in (the )?background)\b"
    r"|\b(ready|paus\w+|stopp\w+)\b[^.\n]{0,30}\b(you|your|feedback|approval)\b|\bsay the word\b"
    r"|\b(let me know|tell me) (?!if)|\bplease (review|confirm|approve|choose|test|try|run)\b"
)


def hands_over(message: str) -> bool:
    """Whether it closes by asking, or by waiting. A paragraph and options may still follow that."""
    prose = re.sub(r"(?s)```.*?(?:```|$)", "", message[-10_000:])
    prose = re.sub(r"`[^`\n]*`(?!\s*$)", "code", prose)
    paragraphs = [one for one in re.split(r"\n\s*\n", prose.rstrip()) if one.strip()]
    statements = 0
    for paragraph in reversed(paragraphs):
        if re.search(_QUESTION, paragraph.rstrip("`")) or re.search(_WAITS, paragraph):
            return True
        introduces_options = paragraph.rstrip("*_ ").endswith(":")
        statements += not (introduces_options or re.match(_OPTION, paragraph))
        if statements > 1:
            break
    return False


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
        (state,),
        f"The progress file {state}.",
        f"Write what is done and what is next to {facts.progress_file}.",
    )


# By the name of its switch in [guards]. To add a guard, copy one and list it here.
STOP_GUARDS: dict[str, Callable[[Facts], Finding | None]] = {
    "evidence": evidence,
    "several": several,
    "neglect": neglect,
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
    listed: tuple[str, ...] | None = None  # the open tasks at the user's last prompt
    edited: tuple[str, ...] = ()  # the files edited since that prompt
    demanded_at: int | None = None  # the summary's launches when a dispatch was demanded


def admissible(facts: Facts, memory: Memory) -> Finding | None:
    """The one verdict to act on: the first that is new, while the session may still be blocked."""
    found = (check(facts) for name, check in STOP_GUARDS.items() if getattr(facts.guards, name))
    new = (verdict for verdict in found if verdict and verdict.key not in memory.causes)
    return next(new, None) if memory.blocks < facts.guards.max_blocks else None
