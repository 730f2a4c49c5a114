"""The one seam at which a hook loads gql, aiohttp, anyio and pydantic."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from tasksync.events.event import Answer
from tasksync.github import backoff, hosts
from tasksync.sync.ledger import Ledger
from tasksync.sync.situation import Intent
from tasksync.sync.state import Home

if TYPE_CHECKING:
    from tasksync.sync.engine import Outcome

# Seconds, with room left under the 5 and 10 that a session may be kept waiting.
PULL, PUSH, BACKGROUND = 4.4, 9.2, 280.0


def reconcile(
    work: Sequence[tuple[Ledger, Home, Intent]],
    fetch: Literal["always", "stale", "needed", "never"],
    seconds: float,
    answer: Answer,
) -> "Outcome":
    """Return the first list's outcome, or raise the first trouble."""
    in_a_hurry = seconds < BACKGROUND
    if fetch != "never":  # both may raise, and then the stack need not be loaded at all
        backoff.load(work[0][1].repo.host).check(in_a_hurry=in_a_hurry)
        hosts.token(work[0][1].repo.host)

    from tasksync.sync import batch, mirror

    patience = max(0.2, answer.began + seconds - time.monotonic())
    jobs = [mirror.Job(*one) for one in work]
    results = batch.run_all(jobs, mirror.Mode(fetch, patience, in_a_hurry))
    for result in results:
        if result.trouble:
            raise result.trouble
    if fetch != "never":
        answer.recovered()
    return next(result.outcome for result in results if result.outcome)
