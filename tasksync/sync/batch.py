"""Many lists at once: one fetch per repository, and repositories side by side."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import anyio

from tasksync.errors import TasksyncError, from_os
from tasksync.sync.engine import Outcome, reconcile
from tasksync.sync.job import Job, Mode
from tasksync.sync.state.cache import Cache

AT_ONCE = 4


class Result(NamedTuple):
    jobs: list[Job]
    outcome: Outcome | None
    failure: TasksyncError | None


def by_cache(jobs: Sequence[Job]) -> list[list[Job]]:
    groups: dict[object, list[Job]] = {}
    for job in jobs:
        groups.setdefault((Cache(job.home).folder, job.home.redirected), []).append(job)
    return list(groups.values())


def run_all(
    jobs: Sequence[Job], mode: Mode, on_result: Callable[[Result], None] = lambda _: None
) -> list[Result]:
    """One repository's failure is in its result, and stops no other."""
    groups = by_cache(jobs)
    results: dict[int, Result] = {}

    async def one(index: int, limiter: anyio.CapacityLimiter) -> None:
        async with limiter:
            try:
                outcome = await reconcile(groups[index], mode)
                results[index] = Result(groups[index], outcome, outcome.failure)
            except (TasksyncError, OSError) as error:
                failure = from_os(error) if isinstance(error, OSError) else error
                results[index] = Result(groups[index], None, failure)
        on_result(results[index])

    async def every() -> None:
        limiter = anyio.CapacityLimiter(AT_ONCE)
        async with anyio.create_task_group() as group:
            for index in range(len(groups)):
                group.start_soon(one, index, limiter)

    anyio.run(every)
    return [results[index] for index in sorted(results)]
