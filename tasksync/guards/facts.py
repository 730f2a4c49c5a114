"""What a guard is given and what it returns, and the terms that the guards share. Pure."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tasksync.claude.task import NOT_FREE, Task, prefix
from tasksync.guards.summary import Agent, TaskHistory, TranscriptSummary
from tasksync.settings import Guards


class Facts(NamedTuple):
    guards: Guards
    tasks: Mapping[str, Task]
    summary: TranscriptSummary = TranscriptSummary()
    agents: tuple[Agent, ...] = ()  # those that run now
    now: float = 0
    has_task_tools: bool = True
    paused: bool = False  # a background shell or a wake-up is pending
    unproven: tuple[Task, ...] = ()  # completed without evidence, and not yet told
    objection: str = ""  # why one of those stays open however often the model stops
    progress_file: str = ""
    progress_at: float | None = None


class Finding(NamedTuple):
    cause: str
    about: tuple[str, ...]  # the ids of tasks, or whatever else makes it a new finding
    finding: str
    remedy: str = ""  # for the model

    @property
    def reason(self) -> str:
        return f"{self.finding} {self.remedy}".strip()

    @property
    def key(self) -> str:
        return f"{self.cause}:{','.join(sorted(self.about))}"


def waits_on_person(task: Task) -> bool:
    on = str(task.metadata.get("blockedOn")).lower()
    asks = task.subject.lstrip().upper().startswith(("OWNER:", "OWNER DECISION"))
    return asks or on in ("owner", "user", "human", "external")


def is_put_off(task: Task) -> bool:
    return str(task.metadata.get("priority")).lower() in ("low", "p2", "deferred")


def is_backlog(task: Task) -> bool:
    """A stranger's issue must never keep an agent from stopping."""
    mirrored = task.is_mirror or task.subject.startswith(prefix(task.id))
    return mirrored and task.status == "pending"


def is_waiting(task: Task, facts: Facts) -> bool:
    """Pending, and nothing but a lack of hands keeps it so."""
    blockers = (facts.tasks.get(id) for id in task.blocked_by)
    return (
        task.status == "pending"
        and all(blocker is None or blocker.status == "completed" for blocker in blockers)
        and not (waits_on_person(task) or is_backlog(task) or is_put_off(task))
        # A step of an issue that waits for an answer, say, waits with it.
        and not facts.tasks.get(str(task.issue), task).owner.startswith(NOT_FREE)
    )


def available(facts: Facts) -> list[Task]:
    return [task for task in facts.tasks.values() if not task.owner and is_waiting(task, facts)]


def in_progress(facts: Facts) -> list[Task]:
    """An issue and the step of it that is being worked on are one piece of work."""
    active = [
        t for t in facts.tasks.values() if t.status == "in_progress" and not waits_on_person(t)
    ]
    stepping = {task.issue for task in active if not task.is_mirror}
    return [task for task in active if not (task.is_mirror and task.issue in stepping)]


def covered(facts: Facts) -> set[str]:
    """The ids of the tasks that a running agent accounts for."""
    ids, unmatched = set(), []
    for agent in facts.agents:
        named = set(re.findall(r"#(\d+)\b", agent.description)) & set(facts.tasks)
        ids |= named
        if not named and facts.now - agent.heard_at < facts.guards.agent_minutes * 60:
            unmatched.append(agent)
    waiting = [task for task in facts.tasks.values() if is_waiting(task, facts)]
    for agent in sorted(unmatched, key=lambda agent: agent.launched_at):
        for task in (*in_progress(facts), *waiting):
            born_at = facts.summary.marks.get(task.id, TaskHistory()).born_at
            if task.id not in ids and born_at <= agent.launched_at:
                ids.add(task.id)
                break
    return ids


def named(tasks: Iterable[Task], most: int) -> str:
    from tasksync.text.incoming import quoted  # only a guard with something to say pays for this
    from tasksync.text.wording import some

    return some([f"#{task.id} {quoted(task.subject, 60)}" for task in tasks], most)


def verdict(
    cause: str, tasks: Iterable[Task], facts: Facts, finding: str, remedy: str = ""
) -> Finding:
    """A verdict whose finding ends by naming the tasks."""
    listed = list(tasks)
    finding = f"{finding}: {named(listed, facts.guards.max_named)}."
    return Finding(cause, tuple(task.id for task in listed), finding, remedy)
