"""A Bash call: pull after a `gh` command that can change issues, and keep the work window."""

import re

from tasksync.events.event import Answer, Event
from tasksync.events.guarding import guarding
from tasksync.sync.session.seat import Seat

_REPO_FLAG = r"(?:\s+(?:-R|--repo)[\s=]*\S+)?"
_CHANGES_ISSUES = (
    rf"(?<![\w.-])gh{_REPO_FLAG}\s+(?:"
    rf"(?:issue|pr|label){_REPO_FLAG}\s+"
    r"(?:create|new|edit|close|reopen|merge|comment|delete|transfer|clone)\b"
    r"|api\s.{0,500}?(?:-X|--method|-[fF]\s|--field|--raw-field|--input))"
)


def handle(event: Event, seat: Seat, answer: Answer) -> None:
    command, settings = str(event.table("tool_input").get("command")), seat.place.settings
    if settings.discipline != "off" and settings.guards.work_window and not event.in_subagent:
        with guarding():
            _work_window(event, seat, command, answer)
    if event.name != "PostToolUse" or not re.search(_CHANGES_ISSUES, command):
        return
    if seat.home and seat.ledger.is_bound():
        from tasksync.events import network
        from tasksync.sync.job import Job

        seat.place.checked()
        network.reconcile([Job(seat.ledger, seat.home)], "always", network.PULL, answer)
        answer.deliver(seat.ledger, seat.home)


def _work_window(event: Event, seat: Seat, command: str, answer: Answer) -> None:
    from tasksync.guards import work_window
    from tasksync.guards.effects import effects
    from tasksync.guards.scope import Scope

    settings = seat.place.settings
    found = effects(command, event.text("cwd"), Scope(seat.place.root))
    if event.name == "PostToolUse":
        if nudge := work_window.after_call(event.session_id, found, settings.guards):
            answer.context.append(f"tasksync: {nudge}")
    elif settings.discipline == "enforce":
        refusal = work_window.before_call(event.session_id, found, settings.guards)
        answer.refusal = refusal and f"tasksync: {refusal}"
