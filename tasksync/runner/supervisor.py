"""The loop of `tasksync run`. It alone decides what starts, and when the run pauses or ends."""

import gc
import math
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from threading import Thread
from typing import NamedTuple

from tasksync import migrate, paths, retry
from tasksync.errors import TasksyncError, from_os
from tasksync.git.folder import remove
from tasksync.lists.cache import Cache
from tasksync.lists.prune import prune_daily
from tasksync.plan import prs, runs
from tasksync.plan.request import Fetch
from tasksync.plan.runs import RunView
from tasksync.runner import endings, history, killed_runs, survey
from tasksync.runner.attempt.state import AttemptState, Claims
from tasksync.runner.endings import Ending
from tasksync.runner.job import Job
from tasksync.runner.lease import holder_name
from tasksync.runner.notify import Notifier
from tasksync.runner.schedule import Schedule, other_holders
from tasksync.runner.shared import Options, Run
from tasksync.runner.survey import Duty
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace
from tasksync.text.wording import capital, sentence

_EXIT_INTERRUPTED = 130
_TICK = 0.05
_SWEEP_TTLS = 3
_JOBS_A_WORKER = 3  # A job that is delivering has given up its worker, but still has its clone.
_AT_THE_LIMIT = "Claude Code has met its usage limit. `tasksync run --watch` waits for the reset."


class Summary(NamedTuple):
    reports: list[AttemptState]
    stopped: str = ""  # why the run ended while issues may still be ready
    exit_code: int = 0


class Listener(NamedTuple):
    step: Callable[[Job], None]
    report: Callable[[AttemptState], None]
    notice: Callable[[str], None]


class Supervisor:
    def __init__(self, place: Workplace, options: Options, listener: Listener) -> None:
        self._place, self._options, self._listener = place, options, listener
        self._running: dict[Job, Thread] = {}
        self._reports: list[AttemptState] = []
        self._skipped: dict[int, AttemptState] = {}
        self._started: set[int] = set()  # the issues that count towards `--max-issues`
        self._known: frozenset[int] = frozenset()  # the issues that the last look found
        self._exit_code = 0
        self._next_poll, self._is_outdated = 0.0, False
        self._trouble: Ending | None = None  # It ends the run.
        self._notifier = Notifier(place, listener.notice)
        # An issue that has stopped a run goes last, or it would stop every run before the rest.
        go_last = history.last_stoppers(place.binding.repo)
        self._schedule = Schedule(place.settings.run.poll, watch=options.watch, go_last=go_last)

    @property
    def running(self) -> list[Job]:
        return list(self._running)

    def interrupt(self) -> None:
        """For a signal handler, so that the agents stop even while a survey waits for GitHub."""
        retry.interrupted.set()
        for job in self.running:
            job.stop(endings.INTERRUPTED)

    def run(self) -> Summary:
        """A failure before the first issue is raised. A later one is in the summary."""
        with ExitStack() as to_close:
            self._run = self._set_up(to_close)
            killed_runs.clear_away(self._run)
            migrate.finish_earlier_runs(self._place.binding.repo.key)
            prune_daily()
            self._look(is_first=True)
            try:
                while self._tick():
                    time.sleep(_TICK)
            except BaseException:
                self.interrupt()
                for thread in self._running.values():
                    thread.join()
                raise
            if self._is_outdated:
                self._leave_the_cache_true()
        if (why := self._why_stop()) and not retry.interrupted.is_set():
            self._notifier.stopped(why)
        return self._summary()

    def _set_up(self, to_close: ExitStack) -> Run:
        place, folder = self._place, paths.real(tempfile.mkdtemp(prefix="tasksync-run-"))
        past = to_close.enter_context(history.History(place.binding.repo, place.git_dir, folder))
        # A clone that had to be left borrows its older commits from this folder.
        to_close.callback(lambda: None if past.run.job_folders() else remove(folder))
        to_close.callback(lambda: past.end(self._why_stop_or_done() if self._has_news() else ""))
        return Run(self._options, Store(place, folder), past, self._listener.notice)

    def _has_news(self) -> bool:
        return bool(self._trouble or self._started)

    def _tick(self) -> bool:
        """False when the run is over."""
        for job in [job for job, thread in self._running.items() if not thread.is_alive()]:
            del self._running[job]
            self._take_in(job)
        self._run.at_work = {job.number: holder_name() for job in self._running}
        if self._should_look():
            self._look()
        while self._has_room() and (due := self._schedule.take(self._run.at_work, self._may)):
            self._start(*due)
        is_waiting = self._is_watching() or self._schedule.retry_at < math.inf
        return bool(self._running) or (is_waiting and not self._why_stop())

    def _is_watching(self) -> bool:
        """A watch that may start no issue at all stays, to keep stacks true."""
        return self._options.watch and not (self._options.max_issues and self._has_started_all())

    def _leave_the_cache_true(self) -> None:
        """No job writes to the cache, and `status` has nothing else to go by."""
        with suppress(TasksyncError, OSError):
            Cache(self._place.binding).expire(self._place.settings.ttl)
            if not (retry.interrupted.is_set() or self._trouble):
                survey.survey(self._run.store, "changes", dry=False)

    # Looking

    def _should_look(self) -> bool:
        now = time.monotonic()
        if self._has_room() and (self._is_outdated or now >= self._schedule.retry_at):
            return True
        # A run that is about to end still looks while it has agents, to stop those not wanted.
        has_reason = bool(self._running) or (self._is_watching() and not self._why_stop())
        return has_reason and now >= self._next_poll and not retry.interrupted.is_set()

    def _look(self, *, is_first: bool = False) -> None:
        watch, store = self._options.watch, self._run.store
        if (now := time.monotonic()) >= self._next_poll:
            self._next_poll = now + self._place.settings.run.poll
            if not is_first:
                gc.collect()  # The command line has Python collect seldom, which suits no night.
        self._is_outdated = False
        self._schedule.renew(None)
        killed_runs.clear_own(self._run)
        try:
            fetch = "always" if is_first else self._fetch()
            seen = survey.survey(store, fetch, dry=False, only=self._options.only)
            self._schedule.note_base(lambda: store.branches(seen.view.base)[seen.view.base])
        except (TasksyncError, OSError) as failure:
            error = from_os(failure) if isinstance(failure, OSError) else failure
            # A watch that begins in an outage waits. One that begins with a bad token ends.
            if is_first and not (watch and error.may_pass):
                raise error from None
            if watch or not self._running:  # Otherwise the next look may do better.
                self._meet(endings.of_error(error))
                self._next_poll = max(self._next_poll, self._schedule.not_before)
            return
        self._known = frozenset(seen.view.items)
        self._schedule.renew(seen)
        self._stop_the_unwanted(seen.view)
        self._note_skipped(seen.view)
        for why in (prs.why_checks_are_unseen, prs.why_some_are_unseen):
            if words := why(seen.view.backlog):
                self._run.tell_once(words)

    def _fetch(self) -> Fetch:
        """Only a sweep shows a new edge, and it costs more than asking what has changed."""
        age = time.time() - Cache(self._place.binding).status().fetched_at
        return "changes" if 0 <= age < _SWEEP_TTLS * self._place.settings.ttl else "always"

    def _stop_the_unwanted(self, view: RunView) -> None:
        """A job that is claiming or delivering reads its issue itself."""
        for job in self._running:
            is_known = job.number in view.items or job.number in view.backlog.gone
            why = runs.why_unwanted(job.number, view) if is_known else ""
            if why and job.step != "claim" and job.needs_a_worker:
                job.stop(Ending("withdrawn", why))

    def _note_skipped(self, view: RunView) -> None:
        """This run's own jobs are no news, and nor is what waits for them."""
        own = {state.number for state in self._reports} | self._run.at_work.keys()
        found = survey.skipped(view._replace(holders=other_holders(view)))
        for number, state in found.items():
            if number not in own and self._skipped.get(number) != state:
                self._listener.report(state)
        self._skipped = found

    # Starting

    def _has_room(self) -> bool:
        most, run = self._options.workers, self._run
        has_room = len(self._busy_workers()) < most and len(self._running) < _JOBS_A_WORKER * most
        is_held = time.time() < run.paused_until or any(job.trouble for job in self._running)
        # After a refused push, the next one shows whether any other issue is worth starting.
        is_pushing = any(job.step == "deliver" for job in self._running)
        is_held |= is_pushing and "push_refused" in run.met_once
        is_held |= run.budget.is_promised
        return has_room and not is_held and not self._why_stop()

    def _busy_workers(self) -> list[int]:
        return [job.worker for job in self._running if job.needs_a_worker]

    def _may(self, duty: Duty) -> bool:
        """A job that is still claiming its issue may yet count towards `--max-issues`."""
        most = self._options.max_issues
        counted = self._started | {job.number for job in self._running if job.duty.needs_agent}
        return not duty.needs_agent or most is None or len(counted | {duty.number}) <= most

    def _start(self, duty: Duty, view: RunView) -> None:
        busy = self._busy_workers()
        worker = next(n for n in range(1, len(busy) + 2) if n not in busy)
        job = Job(self._run, duty, view, worker, self._listener.step)
        self._run.at_work = {**self._run.at_work, duty.number: holder_name()}
        (thread := Thread(target=job.run)).start()
        self._running[job] = thread
        if retry.interrupted.is_set():  # The handler ran before this job was there to be stopped.
            self.interrupt()

    # Taking a job's result in

    def _take_in(self, job: Job) -> None:
        row, schedule = job.ending.row, self._schedule
        is_retried = row.is_retried and schedule.retry(job.duty, job.surveyed)
        if job.has_started and job.duty.needs_agent and not is_retried:
            self._started.add(job.number)
        if job.state.detail and (job.cost or not is_retried):
            self._reports.append(job.state._replace(claims=Claims()))
            self._listener.report(job.state)
        if row.asks:
            self._notifier.needs_a_person(job.state)
        if job.trouble:
            self._meet(job.trouble)
        if job.trouble or (row.second_time and not row.is_counted):
            schedule.put_last(job.duty, job.surveyed, was_paid_for=bool(job.cost))
        elif job.has_started and not row.is_retried:
            schedule.went_well(job.number)
            self._notifier.goes_on()
        if not row.stops_the_run:
            self._exit_code = max(self._exit_code, row.exit_code)
        # What a job did in a stack, or at the cap, changes what may start next.
        self._is_outdated |= job.has_rivals or not job.duty.work or not self._running

    def _meet(self, trouble: Ending) -> None:
        if retry.interrupted.is_set():
            return
        if not (self._options.watch and trouble.row.waits_for):
            self._trouble = self._trouble or trouble
            return
        run, why = self._run, sentence(capital(trouble.detail))
        until = self._schedule.pause(trouble.row, self._known, run.failed_tip, run.paused_until)
        self._listener.notice(f"{why} {until}")
        self._notifier.paused(f"{why} {until}")

    # Ending

    def _why_stop(self) -> str:
        """Why no job of any kind starts any more, or ""."""
        if retry.interrupted.is_set():
            return history.WAS_INTERRUPTED
        troubles = (job.trouble for job in self._running if job.trouble and not self._options.watch)
        if trouble := self._trouble or next(troubles, None):
            return sentence(trouble.detail)
        if self._run.budget.is_spent:
            return f"The budget of ${self._options.budget:g} is spent."
        is_at_the_limit = not self._options.watch and time.time() < self._run.paused_until
        return _AT_THE_LIMIT if is_at_the_limit else ""

    def _has_started_all(self) -> bool:
        most = self._options.max_issues
        return most is not None and len(self._started) >= most

    def _why_stop_or_done(self) -> str:
        reached = f"It has reached --max-issues {self._options.max_issues}."
        return self._why_stop() or (reached if self._has_started_all() else "")

    def _summary(self) -> Summary:
        had = {state.number for state in self._reports}
        rows = [*self._reports, *(row for n, row in self._skipped.items() if n not in had)]
        code = max(self._exit_code, self._trouble.row.exit_code if self._trouble else 0)
        # An issue that was asked for by number, and was not ready, is a failure of the command.
        worked_on = {state.number for state in self._reports if state.outcome != "skipped"}
        if self._options.only and any(row.number not in worked_on for row in rows):
            code = max(code, 1)
        code = _EXIT_INTERRUPTED if retry.interrupted.is_set() else code
        return Summary(rows, self._why_stop_or_done(), code)
