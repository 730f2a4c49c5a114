"""SessionStart: pull, whisper the open list, and see to what ended sessions left unpushed."""

import time
from typing import TYPE_CHECKING

from tasksync.claude.store import mark_for, task_tools_on
from tasksync.errors import Busy, NoToken, TasksyncError
from tasksync.events import network
from tasksync.events.event import Answer, Event
from tasksync.sync.job import Job
from tasksync.sync.planner.situation import EVERYTHING, Intent
from tasksync.sync.session.seat import Seat
from tasksync.sync.state.cache import Cache
from tasksync.sync.state.model import Home

if TYPE_CHECKING:
    from tasksync.sync.engine import Outcome

_TOOLS_OFF = (
    "The task tools may be off, and a plugin cannot turn them on. Run `tasksync install`, or set "
    "CLAUDE_CODE_ENABLE_TODO_TOOLS=1."
)


def handle(event: Event, seat: Seat, answer: Answer) -> None:
    from tasksync.sync.state.prune import prune_daily

    prune_daily()
    seat.place.checked()
    if (home := seat.home) is None:
        return
    status = Cache(home).status()
    if status.opted_in is False and not seat.ledger.is_bound():
        return
    work = [Job(seat.ledger, home)]
    try:
        _open(event, seat, network.reconcile(work, "always", network.PULL, answer), "", answer)
        online = True
    except TasksyncError as failure:
        opted_in = status.opted_in or seat.place.declared
        if opted_in or not isinstance(failure, NoToken):
            answer.trouble(failure)
        if opted_in and not home.storeless and not seat.ledger.store.read().foreign:
            seat.ledger.store.raise_mark(mark_for(0))
        if status.opted_in and not isinstance(failure, Busy):
            caveat = f" (cached {_age(status.fetched_at)} ago, since GitHub could not be asked)"
            _open(
                event, seat, network.reconcile(work, "never", network.PULL, answer), caveat, answer
            )
        online = False
    if seat.ledger.is_bound():
        if event.via == "plugin" and not task_tools_on():
            answer.notify_once("tools", _TOOLS_OFF)
        _take_over(seat, home, answer, online=online)


def _open(event: Event, seat: Seat, outcome: "Outcome", caveat: str, answer: Answer) -> None:
    from tasksync.sync import whisper

    run = outcome.runs[0]
    lines = [] if event.in_subagent else seat.ledger.take_whispers()
    answer.context.append(whisper.opening(run.home, run.rows(outcome.backlog), lines, caveat))
    answer.deliver_notices(seat.ledger)


def _take_over(seat: Seat, home: Home, answer: Answer, *, online: bool) -> None:
    from tasksync.sync.session.wards import adopt

    wards = adopt(seat.ledger, home)
    intent = Intent(pull=False, writes=EVERYTHING, retry=True)
    try:
        if online and (work := [Job(*ward, intent) for ward in wards if ward[0].has("journal")]):
            network.reconcile(work, "needed", network.PULL, answer)
    finally:
        for ledger, _ in wards:
            answer.deliver_notices(ledger)


def _age(then: float) -> str:
    from tasksync.text.wording import counted

    minutes = max(0, round((time.time() - then) / 60))
    if minutes < 120:
        return counted(minutes, "minute")
    return counted(minutes // 60, "hour") if minutes < 2_880 else counted(minutes // 1_440, "day")
