"""What the handlers share when they run a discipline guard."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tasksync.events.event import Event
from tasksync.sync.session.seat import Seat

if TYPE_CHECKING:
    from tasksync.guards.watch import Watch


@contextmanager
def guarding() -> Iterator[None]:
    """A guard lets the event pass on any error of its own, and the sync goes on."""
    try:
        yield
    except Exception as error:
        print(f"tasksync: a guard was skipped ({type(error).__name__})", file=sys.stderr)


def watch(event: Event, seat: Seat) -> "Watch":
    from tasksync.guards.watch import Watch

    return Watch(
        event.session_id,
        seat.ledger.id,
        event.text("transcript_path"),
        seat.place.root,
        seat.place.settings,
        planning=event.text("permission_mode") == "plan",
    )
