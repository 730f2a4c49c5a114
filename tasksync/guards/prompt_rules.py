"""What the guards tell the model while it can still act on it: at a prompt, or an edit. Pure."""

import re
from collections.abc import Iterator

from tasksync.git.model import is_prose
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
from tasksync.guards.likeness import VERBS, closest, is_same
from tasksync.guards.stop_rules import Memory
from tasksync.guards.summary import is_machine_prompt
from tasksync.text.wording import counted

_FILES_AHEAD = 4


def sweep(facts: Facts, memory: Memory, prompt: str, *, planning: bool) -> tuple[str, Memory]:
    """The text, or "" if it would say nothing new; and what to remember."""
    guards, is_users = facts.guards, not is_machine_prompt(prompt)
    request = capture(facts, prompt) if guards.capture and is_users and not planning else None
    demand = dispatch(facts) if guards.dispatch and not planning else None
    parts = [memory.nudge, *(found.reason for found in (request, demand) if found)]
    if guards.sweep and is_users:
        state = tuple(_summary(facts, memory))
        parts += [] if set(state) <= set(memory.sweep) else state
        memory = memory._replace(sweep=state, available=tuple(t.id for t in available(facts)))
    if not prompt.lstrip().startswith("<"):  # A notification does not end the user's request.
        listed = (task.id for task in facts.tasks.values() if task.status != "completed")
        memory = memory._replace(listed=tuple(listed), edited=())
    memory = memory._replace(nudge="", demanded_at=facts.summary.launches if demand else None)
    text = " ".join(["tasksync:", *filter(None, parts)]) if any(parts) else ""
    if len(text) > guards.sweep_chars:
        text = text[: max(0, guards.sweep_chars - 1)] + "…"
    return text, memory


def untracked(facts: Facts, memory: Memory, path: str) -> tuple[str, Memory]:
    """One request has come to several files, besides its tests and prose, and has no task."""
    if is_prose(path) or re.search(r"(\b|_)(test|spec)(\b|_)", path.rpartition("/")[2]):
        return "", memory
    tracked = facts.summary.task_writes or not all(map(is_backlog, facts.tasks.values()))
    if tracked or not facts.has_task_tools or "untracked" in memory.causes or path in memory.edited:
        return "", memory
    memory = memory._replace(edited=(*memory.edited, path))
    # The model reads a file before it edits it. If few are left, the work is nearly over.
    ahead = facts.summary.unedited
    is_nearly_over = ahead is not None and len({*ahead} - {*memory.edited}) < _FILES_AHEAD
    if is_nearly_over or len(memory.edited) < facts.guards.untracked_files:
        return "", memory
    words = (
        f"tasksync: {counted(len(memory.edited), 'file')} changed and no task tracks the work. "
        "If several steps are left, add them to the task list now."
    )
    return words, memory._replace(causes=(*memory.causes, "untracked"))


def _summary(facts: Facts, memory: Memory) -> Iterator[str]:
    ours = [t for t in facts.tasks.values() if t.status != "completed" and not is_backlog(t)]
    if ours:
        yield f"{counted(len(ours), 'open task')}."
    if active := in_progress(facts):
        yield f"In progress: {named(active, 2)}."
    if fresh := [task for task in available(facts) if task.id not in memory.available]:
        yield f"Now available: {named(fresh, 2)}."
    limit = facts.guards.idle_turns
    if facts.summary.turns - facts.summary.worked_turn >= limit:
        for task in active[:2]:
            yield f"#{task.id} has been idle for {limit} turns or more: finish or release it."


_LEAD = r"(?:(?:please|first|next|also|finally|lastly|now|ok|after that|can you|could you),? )*"
# These are done in a command or two, so they are not worth a task.
_ROUTINE = "commit|push|open|merge|run|check|verify|test|review|find|set|release|deploy"
_ORDER = rf"(?i)[\W\d]*{_LEAD}(?!(?:{_ROUTINE})\b|make sure|create an? \w* ?PR)(?:{VERBS}) "


def steps_in(prompt: str) -> int:
    """The orders in a prompt that opens with one. A question or a pasted log does not."""
    prose = re.sub(r"(?s)```.*?(?:```|$)", "", prompt[:10_000]).strip()
    clauses = re.split(r"(?i)[.;!?:](?:\s|$)|\n|,| and | then |\b\d\) ", prose)
    orders = [bool(re.match(_ORDER, one)) for one in clauses if re.search(r"[^\W\d]", one)]
    return sum(orders) if any(orders[:1]) else 0


def capture(facts: Facts, prompt: str) -> Finding | None:
    """A request of several steps should be in the list, once."""
    tasks = [task for task in facts.tasks.values() if task.status != "completed"]
    numbers = set(re.findall(r"(?:(?<![\w/])(?<!PR )#|\bgh[#-]|\bissue |/issues/)(\d+)\b", prompt))
    same = [task for task in tasks if str(task.issue) in numbers]
    best, steps = closest(prompt[:500], tasks), steps_in(prompt)
    if same := same or ([best.task] if best and is_same(prompt, best.task.subject) else []):
        remedy = "Work through that task instead of adding another."
        return verdict("matched", same, facts, "This request matches", remedy)
    if not facts.has_task_tools:
        return None
    if steps and best and best.score >= facts.guards.similar_middle:
        remedy = "If it is other work, add a task for it, and link the two with addBlockedBy."
        return verdict("related", [best.task], facts, "This request is related to", remedy)
    # A plan, which has headings, spells each step out in several orders.
    if steps < max(1, facts.guards.request_steps) * (3 if "\n## " in prompt else 1):
        return None
    words = "This request has several steps that no task covers. Add them to the task list first."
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
