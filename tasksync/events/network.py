"""The one seam at which a hook loads gql, aiohttp, anyio and pydantic."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tasksync.events.event import Answer
from tasksync.github import backoff, hosts
from tasksync.sync.job import Fetch, Job, Mode

if TYPE_CHECKING:
    from tasksync.sync.engine import Outcome

# Seconds, with room left under the 5 and 10 that a session may be kept waiting.
PULL, PUSH, BACKGROUND = 4.4, 9.2, 280.0


def reconcile(jobs: Sequence[Job], fetch: Fetch, seconds: float, answer: Answer) -> "Outcome":
    """Return the first job's outcome, or raise the first failure."""
    host, in_a_hurry = jobs[0].home.repo.host, seconds < BACKGROUND
    if fetch != "never":  # both may raise, and then the stack need not be loaded at all
        backoff.load(host).check(in_a_hurry=in_a_hurry)
        hosts.token(host)

    from tasksync.sync import batch

    patience = max(0.2, answer.began + seconds - time.monotonic())
    results = batch.run_all(jobs, Mode(fetch, patience, in_a_hurry))
    for result in results:
        if result.failure:
            raise result.failure
    if fetch != "never":
        answer.recovered()
    return next(result.outcome for result in results if result.outcome)
