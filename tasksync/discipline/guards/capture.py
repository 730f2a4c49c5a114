"""At a prompt: a request of several steps should be in the list, once."""

import re

from tasksync.discipline.facts import Facts, Verdict, verdict
from tasksync.discipline.likeness import VERBS, closest

_LEAD = r"(?:(?:please|first|next|also|finally|lastly|now|after that|can you|could you),? )*"


def steps_in(prompt: str) -> int:
    prose = re.sub(r"(?s)```.*?(?:```|$)", "", prompt[:10_000])
    items = re.findall(r"(?m)^ {0,3}(?:[-*•]|\d+[.)]) +\S", prose)
    clauses = re.split(r"(?i)[.;!?:](?:\s|$)|\n|,| and | then |\b\d\) ", prose)
    orders = [c for c in clauses if re.match(rf"(?i){_LEAD}(?:{VERBS})\b", c.strip())]
    return max(len(items), len(orders))


def check(facts: Facts, prompt: str) -> Verdict | None:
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
    return Verdict("uncaptured", (), words)
