"""The loop of `tasksync run`: keep the workers busy until nothing is ready."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from tasksync.errors import Refused, TasksyncError
from tasksync.runner.issue_list import post_left_comments
from tasksync.runner.job import Job
from tasksync.runner.model import Options, Report
from tasksync.runner.survey import Candidate, report_on, survey
from tasksync.runner.workplace import Workplace

INTERRUPTED = 130

_TICK = 0.05
_LONGEST_WAIT = 10  # seconds for which a pull request lets other writes go first
_LEAST_PAUSE = 30  # seconds between surveys while agents are at work


class Summary(NamedTuple):
    reports: list[Report]
    stopped: str = ""  # why the run ended while issues may still be ready
    exit_code: int = 0


class Supervisor:
    def __init__(
        self,
        place: Workplace,
        options: Options,
        on_step: Callable[[Job], None],
        on_report: Callable[[Report], None],
    ) -> None:
        self._place, self._options = place, options
        self._on_step, self._on_report = on_step, on_report
        self.jobs: list[Job] = []  # all so far: an issue gets one in a run
        self.interrupted = False
        self._running: dict[Job, Future[None]] = {}
        self._queue: list[Candidate] = []
        self._skipped: dict[int, Report] = {}
        self._surveyed_at, self._jobs_then = 0.0, -1
        self._failure: TasksyncError | None = None

    @property
    def running(self) -> list[Job]:
        return list(self._running)

    def interrupt(self) -> None:
        """For a signal handler, so that the agents stop even while a survey waits for GitHub."""
        if not self.interrupted:
            self.interrupted = True
            for job in self.running:
                job.stop.set()

    def run(self) -> Summary:
        """A failure before the first issue is raised. A later one is in the summary."""
        self._survey()
        post_left_comments(self._place)
        # A job whose agent has finished keeps its thread, and gives up its worker's place.
        with ThreadPoolExecutor(3 * self._options.workers) as pool:
            try:
                while self._tick(pool):
                    time.sleep(_TICK)
            finally:
                for job in self._running:
                    job.stop.set()
        return self._summary()

    def _tick(self, pool: ThreadPoolExecutor) -> bool:
        for job, future in list(self._running.items()):
            if future.done():
                del self._running[job]
                future.result()
                self._failure = self._failure or job.failure
                if job.report.detail:
                    self._on_report(job.report)
        while self._has_room() and self._has_next() and not self.interrupted:
            job = Job(self._place, self._options, self._queue.pop(0), self._on_step, self._make_way)
            self.jobs.append(job)
            self._running[job] = pool.submit(job.run)
            if self.interrupted:
                job.stop.set()
        return bool(self._running)

    def _make_way(self) -> None:
        """Writes go out a second apart. An agent waits for its label, so that goes first."""
        until = time.monotonic() + _LONGEST_WAIT
        while any(job.step == "claim" for job in self.running) and time.monotonic() < until:
            time.sleep(_TICK)

    def _has_room(self) -> bool:
        busy = [job for job in self._running if job.step not in ("deliver", "finish")]
        return len(busy) < self._options.workers and not self._why_stop()

    def _has_next(self) -> bool:
        is_old = time.monotonic() > self._surveyed_at + max(_LEAST_PAUSE, self._place.settings.ttl)
        is_idle = not (self._queue or self._running) and self._jobs_then != len(self.jobs)
        if is_old or is_idle:
            try:
                self._survey()
            except TasksyncError as failure:
                self._failure = failure
                return False
        return bool(self._queue)

    def _survey(self) -> None:
        found = survey(self._place, dry=False)
        had = {job.number for job in self.jobs}
        self._queue = [one for one in found.candidates if one.item.number not in had]
        self._surveyed_at, self._jobs_then = time.monotonic(), len(self.jobs) - len(self._running)
        for report in found.skipped:
            if report.number not in had and report.number not in self._skipped:
                self._skipped[report.number] = report
                self._on_report(report)

    def _why_stop(self) -> str:
        most, budget = self._options.max_issues, self._options.budget
        taken = sum(
            job.started or (job.step == "claim" and job in self._running) for job in self.jobs
        )
        if self.interrupted:
            return "It was interrupted."
        if failure := self._failure or next((j.failure for j in self._running if j.failure), None):
            return str(failure)
        if budget is not None and sum(job.cost for job in self.jobs) >= budget:
            return f"The budget of ${budget:g} is spent."
        return f"It has reached --max-issues {most}." if most is not None and taken >= most else ""

    def _summary(self) -> Summary:
        ended = {job.number: job.report for job in self.jobs if job.report.detail}
        skipped = (report for number, report in self._skipped.items() if number not in ended)
        failed = any(report.ending in ("failed", "parked", "lost") for report in ended.values())
        code = max(
            Refused.exit_code if failed else 0, self._failure.exit_code if self._failure else 0
        )
        code = INTERRUPTED if self.interrupted else code
        return Summary([*ended.values(), *skipped], self._why_stop(), code)


def dry_run(place: Workplace, options: Options) -> Summary:
    found = survey(place, dry=True)
    items = [one.item for one in found.candidates if one.has_work][: options.max_issues]
    planned = (report_on(item, "planned", item.reason.words) for item in items)
    return Summary([*planned, *found.skipped])
