"""The one place that decides whether a verdict may block a Stop. Pure."""

from collections.abc import Callable
from typing import NamedTuple

from tasksync.discipline.facts import Facts, Verdict
from tasksync.discipline.guards import evidence, neglect, progress, several, untracked

# By the name of its switch in [guards]. To add a guard, copy one and list it here.
STOP_GUARDS: dict[str, Callable[[Facts], Verdict | None]] = {
    "evidence": evidence.check,
    "several": several.check,
    "neglect": neglect.check,
    "untracked": untracked.check,
    "progress": progress.check,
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
    uncaptured_at: int | None = None  # the trail's task_writes when a request went uncaptured
    demanded_at: int | None = None  # the trail's launches when a dispatch was demanded


def verdicts(facts: Facts) -> list[Verdict]:
    found = (check(facts) for name, check in STOP_GUARDS.items() if getattr(facts.guards, name))
    return [verdict for verdict in found if verdict]


def admissible(facts: Facts, memory: Memory, *, continuing: bool) -> tuple[Verdict | None, Memory]:
    """The one verdict to act on, and the memory that must be saved before acting on it."""
    if continuing or memory.blocks >= facts.guards.max_blocks:
        return None, memory
    for verdict in verdicts(facts):
        if verdict.key not in memory.causes:
            causes = (*memory.causes, verdict.key)
            return verdict, memory._replace(blocks=memory.blocks + 1, causes=causes)
    return None, memory
