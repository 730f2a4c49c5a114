"""What the model is told of its list at a prompt. Pure."""

from collections.abc import Iterator

from tasksync.discipline.facts import Facts, available, in_progress, is_backlog, named
from tasksync.discipline.guards import capture, dispatch
from tasksync.discipline.judge import Memory
from tasksync.discipline.trail import is_machine_prompt
from tasksync.text import counted

_MISSED = "The last request ended with no task. If any of it is left, add it to the task list."


def sweep(facts: Facts, memory: Memory, prompt: str, *, planning: bool) -> tuple[str, Memory]:
    """The text, or "" if it would say nothing new; and what to remember."""
    guards, trail, parts = facts.guards, facts.trail, [memory.nudge] * bool(memory.nudge)
    if guards.capture and not planning and not is_machine_prompt(prompt):
        if memory.uncaptured_at == trail.task_writes:
            parts.append(_MISSED)
        request = capture.check(facts, prompt)
        asked = request is not None and request.cause == "uncaptured"
        memory = memory._replace(uncaptured_at=trail.task_writes if asked else None)
        parts += [request.reason] if request else []
    demand = dispatch.check(facts) if guards.dispatch and not planning else None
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
    return text, memory._replace(demanded_at=trail.launches) if demand else memory


def _summary(facts: Facts, memory: Memory) -> Iterator[str]:
    ours = [t for t in facts.tasks.values() if t.status != "completed" and not is_backlog(t)]
    if ours:
        yield f"{counted(len(ours), 'open task')}."
    if active := in_progress(facts):
        yield f"In progress: {named(active, 2)}."
    if fresh := [task for task in available(facts) if task.id not in memory.available]:
        yield f"Now available: {named(fresh, 2)}."
    marks, limit = facts.trail.marks, facts.guards.idle_turns
    for task in active[:2]:
        if facts.trail.turns - (marks[task.id].turn if task.id in marks else 0) >= limit:
            yield f"#{task.id} has been idle for {limit} turns or more: finish or release it."
