"""UserPromptSubmit: whisper what is waiting. Its async twin refreshes a stale cache."""

from tasksync.errors import TasksyncError
from tasksync.events.event import Answer, Event
from tasksync.events.guarding import guarding, watch
from tasksync.sync.session.seat import Seat
from tasksync.sync.state.cache import Cache
from tasksync.sync.state.model import Home, Line


def handle(event: Event, seat: Seat, answer: Answer) -> None:
    seat.place.checked()
    if seat.home:
        if event.background:
            _refresh(seat, seat.home, answer)
        answer.deliver(seat.ledger, seat.home)
    if seat.place.settings.discipline != "off" and not (event.background or event.in_subagent):
        with guarding():
            answer.context.append(watch(event, seat).at_prompt(event.text("prompt")))


def _refresh(seat: Seat, home: Home, answer: Answer) -> None:
    from tasksync.events import network
    from tasksync.github import backoff
    from tasksync.sync.job import Job

    cache, ledger = Cache(home), seat.ledger
    if backoff.load(home.repo.host).is_limited():
        return  # whichever list met the limit has told the user
    try:
        network.reconcile([Job(ledger, home)], "stale", network.BACKGROUND, answer)
    except TasksyncError as failure:
        cache.postpone()
        if ledger.is_bound():
            ledger.note("applied", cache.status().revision)
            ledger.queue([Line(failure.topic, str(failure), for_user=True)])
