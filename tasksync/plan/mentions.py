"""Tasks that name a mirrored issue without being tied to it. Pure."""

import re
from collections.abc import Mapping

from tasksync.claude.task import Task, prefix
from tasksync.github.repo import Repo
from tasksync.lists.model import Record

_NUMBER = r"([1-9][0-9]{0,8})(?!\w)"
_SOMETHING_ELSE = r"\b(?:task|step|item|pr|pull request|option|attempt|colou?r):? ?#\d+"
_FOLLOW_UP = (
    r"\bfollow[- ]?up\b|\b(?:split(?: off| out)?|spun off|left over|carried over|deferred) from\b"
    r"|\b(?:found|noticed|discovered|seen) (?:in|while|during)\b"
    r"|\b(?:after|related to) (?:#|gh|issue)"
)


def named_issues(task: Task, repo: Repo) -> list[int]:
    subject = re.sub(_SOMETHING_ELSE, "", task.subject, flags=re.IGNORECASE)
    short = rf"(?<![\w/&#-])(?:#|gh[#-]|issue |{re.escape(repo.name)}#){_NUMBER}"
    url = rf"{re.escape(repo.key)}/issues/{_NUMBER}"
    found = re.findall(short, subject, re.IGNORECASE)
    found += re.findall(url, f"{task.subject}\n{task.description}", re.IGNORECASE)
    return [int(number) for number in found]


def objection(task: Task, repo: Repo, records: Mapping[int, Record]) -> str:
    """Why the task should be made differently, or "" if it is fine."""
    if task.issue and task.subject.startswith(prefix(task.issue)):
        return ""
    if re.search(_FOLLOW_UP, task.subject, re.IGNORECASE):  # new work that names its origin
        return ""
    for number in named_issues(task, repo):
        if (record := records.get(number)) and record.tracked and record.open:
            return (
                f"tasksync: issue #{number} is already task {record.task} in this list. To work "
                f"on it, update that task (TaskUpdate, taskId {record.task}). To add a step, call "
                f'TaskCreate again with a subject that starts with "{prefix(number)} " and with '
                f'metadata {{"github_issue": {number}}}. If you meant something else, reword it '
                "without the number."
            )
    return ""
