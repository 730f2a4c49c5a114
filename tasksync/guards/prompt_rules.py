"""What the guards tell the model at a prompt. Pure."""

import re
from collections.abc import Iterator

from tasksync.guards.facts import (
    Facts,
    Finding,
    available,
    covered,
    in_progress,
    is_backlog,
    named,
    verdict,
)
from tasksync.guards.likeness import VERBS, closest
from tasksync.guards.stop_rules import Memory
from tasksync.guards.summary import is_machine_prompt
from tasksync.text.wording import counted

_MISSED = "The last request ended with no task. If any of it is left, add it to the task list."


def sweep(facts: Facts, memory: Memory, prompt: str, *, planning: bool) -> tuple[str, Memory]:
    """The text, or "" if it would say nothing new; and what to remember."""
    guards, summary, parts = facts.guards, facts.summary, ([memory.nudge] if memory.nudge else [])
    if guards.capture and not planning and not is_machine_prompt(prompt):
        if memory.uncaptured_at == summary.task_writes:
            parts.append(_MISSED)
        request = capture(facts, prompt)
        asked = request is not None and request.cause == "uncaptured"
        memory = memory._replace(uncaptured_at=summary.task_writes if asked else None)
        parts += [request.reason] if request else []
    demand = dispatch(facts) if guards.dispatch and not planning else None
    parts += [demand.reason] if demand else []
    parts += _summary(facts, memory) if guards.sweep else []

    repeats = set(parts) <= set(memory.sweep)
    ready = tuple(task.id for task in available(facts))
    memory = memory._replace(nudge="", sweep=tuple(parts), available=ready)
    if repeats:
        return "", memory
    text = " ".join(["tasksync:", *parts])
    if len(text) > guards.sweep_chars:
        text = text[: max(0, guards.sweep_chars - 1)] + "…"
    return text, memory._replace(demanded_at=summary.launches) if demand else memory


def _summary(facts: Facts, memory: Memory) -> Iterator[str]:
    ours = [t for t in facts.tasks.values() if t.status != "completed" and not is_backlog(t)]
    if ours:
        yield f"{counted(len(ours), 'open task')}."
    if active := in_progress(facts):
        yield f"In progress: {named(active, 2)}."
    if fresh := [task for task in available(facts) if task.id not in memory.available]:
        yield f"Now available: {named(fresh, 2)}."
    marks, limit = facts.summary.marks, facts.guards.idle_turns
    for task in active[:2]:
        if facts.summary.turns - (marks[task.id].turn if task.id in marks else 0) >= limit:
            yield f"#{task.id} has been idle for {limit} turns or more: finish or release it."


_LEAD = r"(?:(?:please|first|next|also|finally|lastly|now|after that|can you|could you),? )*"


def steps_in(prompt: str) -> int:
    prose = re.sub(r"(?s)```.*?(?:```|$)", "", prompt[:10_000])
    items = re.findall(r"(?m)^ {0,3}(?:[-*•]|\d+[.)]) +\S", prose)
    clauses = re.split(r"(?i)[.;!?:](?:\s|$)|\n|,| and | then |\b\d\) ", prose)
    orders = [c for c in clauses if re.match(rf"(?i){_LEAD}(?:{VERBS})\b", c.strip())]
    return max(len(items), len(orders))


def capture(facts: Facts, prompt: str) -> Finding | None:
    """A request of several steps should be in the list, once."""
    tasks = [task for task in facts.tasks.values() if task.status != "completed"]
    numbers = set(re.findall(r"(?:(?<![\w/])#|\bgh[#-]|\bissue |/issues/)(\d+)\b", prompt))
    matches = [task for task in tasks if {task.id, str(task.issue)} & numbers]
    if not matches and (best := closest(prompt[:500], tasks)):
        matches = [best.task] if best.score >= facts.guards.similar_middle else []
    if matches:
        remedy = "Work through that task instead of adding another."
        return verdict("matched", matches, facts, "This request matches", remedy)
    if not facts.has_task_tools or (steps := steps_in(prompt)) < max(1, facts.guards.request_steps):
        return None
    words = f"This request has {steps} steps that no task covers. Add them to the task list first."
    return Finding("uncaptured", (), words)


def dispatch(facts: Facts) -> Finding | None:
    """Available tasks that no running agent covers should be started."""
    taken = covered(facts)
    if not (tasks := [task for task in available(facts) if task.id not in taken]):
        return None
    return verdict(
        "dispatch",
        tasks,
        facts,
        "Start agents in parallel, each with its task's #id in the description, for",
    )
