"""Where the work on one issue stands, once both sides have had their say. Pure."""

from typing import NamedTuple

from tasksync.claude.task import Status
from tasksync.github.model import Issue
from tasksync.sync.planner import closing, fields
from tasksync.sync.planner.situation import Situation
from tasksync.sync.planner.ties import Tie, observe


class Case(NamedTuple):
    """An issue that GitHub has told us about, and where its work stands."""

    tie: Tie
    issue: Issue
    status: Status
    setback: str = ""  # why finished or started work is pending again
    dismissed: str = ""


def assess(tie: Tie, issue: Issue, s: Situation) -> Case:
    tie = observe(fields.caught_up(tie, issue), s.home.repo, s.now, s.home.folder)
    account = tie.account()
    status, setback = account.status, ""
    if not issue.open:
        status = "completed"
    elif closing.is_reopened(tie, issue):
        status, setback = "pending", "reopened"
    elif account.completion and closing.is_abandoned(account.completion, issue):
        status, setback = "pending", "is pending again, as its pull request was closed unmerged"
    elif status == "completed" and not account.completion:
        status, setback = "pending", "has the label again, and is pending"

    dismissed = ""
    if account.deleted or tie.record.dismissed:
        dismissed = fields.look_of(issue) if account.deleted else tie.record.dismissed
        called_back = issue.number in s.intent.want or status == "in_progress"
        if setback or called_back or dismissed != fields.look_of(issue):
            dismissed = ""
    return Case(tie, issue, status, setback, dismissed)
