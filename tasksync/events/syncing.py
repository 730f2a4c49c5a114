"""A sync from inside a hook, which has only so much time."""

import time
from collections.abc import Sequence

from tasksync.events.event import Reply
from tasksync.lists.task_list import TaskList
from tasksync.plan.request import SyncRequest
from tasksync.sync import engine

# Seconds, with room left under the 5 and 10 that a session may be kept waiting.
_SECONDS = {"pull": 4.4, "push": 9.2, "": 280.0}


def sync(lists: Sequence[TaskList], request: SyncRequest, reply: Reply) -> engine.Outcome:
    """Return the first list's outcome, or raise the first failure."""
    patience = max(0.2, reply.began + _SECONDS[request.hurry] - time.monotonic())
    attempts = engine.sync_all(lists, request._replace(patience=patience))
    for attempt in attempts:
        if attempt.failure:
            raise attempt.failure
    if request.fetch != "never":
        reply.recovered()
    return next(attempt.outcome for attempt in attempts if attempt.outcome)
