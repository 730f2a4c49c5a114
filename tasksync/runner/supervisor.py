"""The loop of `tasksync run`. It alone decides what starts, and when the run pauses or ends."""

import gc
import os
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from threading import Thread
from typing import NamedTuple

from tasksync import retry
from tasksync.errors import Busy, Denied, NoToken, TasksyncError, Unreachable
from tasksync.git.command import RemoteUnreachable
from tasksync.git.folder import remove
from tasksync.lists.cache import Cache
from tasksync.lists.prune import prune_daily
from tasksync.plan import prs, runs
from tasksync.plan.request import Fetch
from tasksync.plan.runs import RunView
from tasksync.runner import earlier_release, endings, history, killed_runs
from tasksync.runner.agenda import Agenda, other_holders
from tasksync.runner.endings import Ending
from tasksync.runner.holding import holder_name
from tasksync.runner.job import Job
from tasksync.runner.model import Options, Report, sentence
from tasksync.runner.pause import Pause
from tasksync.runner.preview import skipped
from tasksync.runner.reporting import Claims
from tasksync.runner.run_state import RunState
from tasksync.runner.survey import Duty, Survey, survey
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace

INTERRUPTED = 130

_TICK = 0.05
_SWEEP_TTLS = 3
_JOBS_A_WORKER = 3  # A job that is delivering has given up its worker, but still has its clone.


class Summary(NamedTuple):
    reports: list[Report]
    stopped: str = ""  # why the run ended while issues may still be ready
    exit_code: int = 0


class Listener(NamedTuple):
    step: Callable[[Job], None]
    report: Callable[[Report], None]
    notice: Callable[[str], None]


class Supervisor:
    def __init__(self, place: Workplace, options: Options, listener: Listener) -> None:
        self._place, self._options, self._listener = place, options, listener
        self._running: dict[Job, Thread] = {}
        self._reports: list[Report] = []
        self._skipped: dict[int, Report] = {}
        self._started: set[int] = set()
        self._known: frozenset[int] = frozenset()  # the issues that the last look found
        self._exit_code = 0
        self._next_poll, self._is_outdated = 0.0, False
        self._trouble: Ending | None = None  # It ends the run.
        # An issue that has stopped a run goes last, or it would stop every run before the rest.
        self._agenda = Agenda(go_last=history.last_stoppers(place.binding.repo))
        self._pause = Pause(place.settings.run.poll)

    @property
    def running(self) -> list[Job]:
        return list(self._running)

    def interrupt(self) -> None:
        """For a signal handler, so that the agents stop even while a survey waits for GitHub."""
        retry.interrupted.set()
        for job in self.running:
            job.stop(Ending("interrupted", "it was interrupted"))

    def run(self) -> Summary:
        """A failure before the first issue is raised. A later one is in the summary."""
        with ExitStack() as to_close:
            self._run = self._set_up(to_close)
            killed_runs.clear_away(self._run)
            earlier_release.finish(self._place)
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
        return self._summary()

    def _leave_the_cache_true(self) -> None:
        """No job writes to the cache, and `status` has nothing else to go by."""
        with suppress(TasksyncError, OSError):
            Cache(self._place.binding).expire(self._place.settings.ttl)
            if not (retry.interrupted.is_set() or self._trouble):
                survey(self._place, self._run.store, "changes", dry=False)

    def _set_up(self, to_close: ExitStack) -> RunState:
        place, folder = self._place, os.path.realpath(tempfile.mkdtemp(prefix="tasksync-run-"))
        to_close.callback(remove, folder)
        past = to_close.enter_context(history.History(place.binding.repo, place.git_dir, folder))
        to_close.callback(
            lambda: past.end(self._why_stop() if self._trouble or self._started else "")
        )
        return RunState(place, self._options, Store(place, folder), past, self._listener.notice)

    def _tick(self) -> bool:
        """False when the run is over."""
        for job in [job for job, thread in self._running.items() if not thread.is_alive()]:
            del self._running[job]
            self._take_in(job)
        self._note_jobs()
        if self._should_look():
            self._look()
        while self._may_start_more() and (due := self._agenda.take(self._run.at_work, self._may)):
            self._start(*due)
            self._note_jobs()
        return bool(self._running) or (self._options.watch and not self._why_stop())

    def _note_jobs(self) -> None:
        self._run.at_work = {job.number: holder_name() for job in self._running}

    # Looking

    def _should_look(self) -> bool:
        if self._is_outdated and self._may_start_more():
            return True
        # A run that is about to end still looks while it has agents, to stop those not wanted.
        has_reason = bool(self._running) or (self._options.watch and not self._why_stop())
        return has_reason and time.monotonic() >= self._next_poll and not retry.interrupted.is_set()

    def _look(self, *, is_first: bool = False) -> None:
        now, watch, store = time.monotonic(), self._options.watch, self._run.store
        if now >= self._next_poll:
            self._next_poll = now + self._place.settings.run.poll
            if watch:
                self._agenda.forget_tries()
            if not is_first:
                gc.collect()  # The command line has Python collect seldom, which suits no night.
        self._is_outdated = False
        self._agenda.renew(None)
        try:
            fetch = "always" if is_first else self._fetch()
            seen = survey(self._place, store, fetch, dry=False, only=self._options.only)
            default = seen.view.backlog.default_branch
            self._pause.looked(lambda: store.branches(default)[default])
        except TasksyncError as error:
            if is_first and not (watch and _may_pass(error)):
                raise
            if watch or not self._running:  # Otherwise the next look may do better.
                self._meet(endings.of_error(error))
                self._next_poll = max(self._next_poll, self._pause.until)
            return
        self._known = frozenset(seen.view.items)
        self._agenda.renew(seen)
        self._stop_the_unwanted(seen.view)
        self._note_skipped(seen)
        if words := prs.why_checks_are_unseen(seen.view.backlog):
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

    def _note_skipped(self, seen: Survey) -> None:
        """This run's own jobs are no news, and nor is what waits for them."""
        own = self._started | self._run.at_work.keys()
        found = skipped(seen.view._replace(holders=other_holders(seen)), self._options.only)
        for number, report in found.items():
            if number not in own and self._skipped.get(number) != report:
                self._listener.report(report)
        self._skipped = found

    # Starting

    def _may_start_more(self) -> bool:
        most = self._options.workers
        has_room = len(self._busy_workers()) < most and len(self._running) < _JOBS_A_WORKER * most
        is_held = time.time() < self._run.paused_until or any(x.trouble for x in self._running)
        # After a refused push, the next one shows whether any other issue is worth starting.
        is_held |= bool(self._run.refused_push) and any(x.step == "deliver" for x in self._running)
        return has_room and not is_held and not self._why_stop()

    def _busy_workers(self) -> list[int]:
        return [job.worker for job in self._running if job.needs_a_worker]

    def _may(self, duty: Duty) -> bool:
        """A job that is still claiming its issue may yet count towards `--max-issues`."""
        most = self._options.max_issues
        counted = self._started | {job.number for job in self._running if job.duty.work}
        is_one_too_many = duty.work and most is not None and len(counted | {duty.number}) > most
        return self._pause.lets_start(duty.number) and not is_one_too_many

    def _start(self, duty: Duty, seen: Survey) -> None:
        busy = self._busy_workers()
        worker = next(n for n in range(1, len(busy) + 2) if n not in busy)
        job = Job(self._run, duty, seen, worker, self._listener.step)
        self._run.at_work = {**self._run.at_work, duty.number: holder_name()}
        (thread := Thread(target=job.run)).start()
        self._running[job] = thread
        if retry.interrupted.is_set():  # The handler ran before this job was there to be stopped.
            self.interrupt()

    # Taking a job's result in

    def _take_in(self, job: Job) -> None:
        row = job.ending.row
        if job.has_started:
            self._started.add(job.number)
        gave_way = job.ending.kind == "crowded" and not job.has_started
        if gave_way and self._agenda.try_again(job.duty):
            time.sleep(random.random())  # Two runs that gave way to each other must not meet again.
        elif job.report.detail:
            self._reports.append(job.report._replace(claims=Claims()))
            self._listener.report(job.report)
        if job.trouble:
            self._meet(job.trouble)
            is_wasted = bool(job.cost) and job.trouble.row.waits_for == "time"
            if not self._agenda.put_last(job.number, is_wasted=is_wasted):
                self._listener.notice(
                    f"#{job.number} keeps meeting that, so it waits for the next run."
                )
        elif job.has_started:
            self._pause.went_well()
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
        run = self._run
        until = self._pause.begin(trouble.row, self._known, run.failed_tip, run.paused_until)
        self._listener.notice(f"{sentence(trouble.detail[0].upper() + trouble.detail[1:])} {until}")

    # Ending

    def _why_stop(self) -> str:
        most, budget = self._options.max_issues, self._options.budget
        if retry.interrupted.is_set():
            return history.INTERRUPTED
        troubles = (job.trouble for job in self._running if job.trouble and not self._options.watch)
        if trouble := self._trouble or next(troubles, None):
            return sentence(trouble.detail)
        if budget is not None and self._spent() >= budget:
            return f"The budget of ${budget:g} is spent."
        if most is not None and len(self._started) >= most:
            return f"It has reached --max-issues {most}."
        if not self._options.watch and time.time() < self._run.paused_until:
            return (
                "Claude Code has met its usage limit. `tasksync run --watch` waits for the reset."
            )
        return ""

    def _spent(self) -> float:
        return sum(report.cost for report in self._reports) + sum(x.cost for x in self._running)

    def _summary(self) -> Summary:
        had = {report.number for report in self._reports}
        rows = [report for number, report in self._skipped.items() if number not in had]
        code = max(self._exit_code, self._trouble.row.exit_code if self._trouble else 0)
        return Summary(
            [*self._reports, *rows],
            self._why_stop(),
            INTERRUPTED if retry.interrupted.is_set() else code,
        )


def _may_pass(error: TasksyncError) -> bool:
    """A watch that begins in an outage waits. One that begins with a bad token ends at once."""
    is_outage = isinstance(error, Unreachable | RemoteUnreachable | Busy)
    return is_outage and not isinstance(error, Denied | NoToken)
