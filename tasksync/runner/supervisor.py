"""The loop of `tasksync run`. It alone decides what starts, and when the run pauses or ends."""

import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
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
from tasksync.plan.states import put_on_hold
from tasksync.runner import earlier_release, endings, history, rescue
from tasksync.runner.endings import Ending
from tasksync.runner.holding import holder_name
from tasksync.runner.job import Job
from tasksync.runner.model import Options, Report, sentence
from tasksync.runner.pause import Pause
from tasksync.runner.preview import skipped
from tasksync.runner.run_state import RunState
from tasksync.runner.store import Store
from tasksync.runner.survey import Duty, Survey, survey
from tasksync.runner.workplace import Workplace

INTERRUPTED = 130

_TICK = 0.05
_CROWDED_TRIES = 3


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
        self._running: dict[Job, Future[None]] = {}
        self._reports: list[Report] = []
        self._skipped: dict[int, Report] = {}
        self._started: set[int] = set()
        self._exit_code = 0
        self._tries: Counter[object] = Counter()  # of each duty, since they were last forgotten
        self._keys: dict[Job, object] = {}
        self._queue: list[Duty] = []
        self._next_look, self._is_outdated = 0.0, False
        self._trouble: Ending | None = None  # It ends the run.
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
            folder = os.path.realpath(tempfile.mkdtemp(prefix="tasksync-run-"))
            to_close.callback(remove, folder)
            repo = self._place.binding.repo
            past = to_close.enter_context(history.History(repo, self._place.git_dir, folder))
            to_close.callback(lambda: past.end(self._why_stop() if self._trouble else ""))
            store = Store(self._place, folder)
            self._run = RunState(self._place, self._options, store, past, self._listener.notice)
            self._tidy_this_machine()
            self._look(is_first=True)
            # A job whose agent has finished keeps its thread, and gives up its worker's place.
            with ThreadPoolExecutor(3 * self._options.workers) as pool:
                try:
                    while self._tick(pool):
                        time.sleep(_TICK)
                except BaseException:
                    self.interrupt()
                    raise
        return self._summary()

    def _tidy_this_machine(self) -> None:
        rescue.after_kills(self._run)
        earlier_release.finish(self._place)
        prune_daily()
        # An issue that stopped the last run goes last, or it would stop every run before the rest.
        last = next(
            (x for x in history.past_runs(self._place.binding.repo) if x.record.stopped), None
        )
        self._stoppers = (
            {x.number for x in last.reports() if x.outcome == "stopped"} if last else set()
        )
        self._stoppers -= (
            {x.number for x in last.reports() if "killed" in x.detail} if last else set()
        )

    def _tick(self, pool: ThreadPoolExecutor) -> bool:
        for job in [job for job, future in self._running.items() if future.done()]:
            self._running.pop(job).result()
            self._take_in(job)
        self._run.at_work = {job.number: holder_name() for job in self._running}
        self._run.is_labelling = any(job.step == "claim" for job in self._running)
        is_ending = bool(self._why_stop())
        wants_more = not is_ending and self._has_room() and self._is_outdated
        is_due = time.monotonic() >= self._next_look and (self._running or self._options.watch)
        if (
            (wants_more or is_due)
            and not (is_ending and not self._running)
            and not retry.interrupted.is_set()
        ):
            self._look()
        while self._has_room() and not self._why_stop() and (duty := self._next_duty()):
            self._start(duty, pool)
        return bool(self._running) or (self._options.watch and not self._why_stop())

    # Looking

    def _look(self, *, is_first: bool = False) -> None:
        now, watch = time.monotonic(), self._options.watch
        if watch and now >= self._next_look:
            self._tries.clear()
        if now >= self._next_look:
            self._next_look = now + self._place.settings.run.poll
        self._is_outdated, self._queue = False, []
        try:
            self._seen = seen = survey(
                self._place,
                self._run.store,
                self._fetch(is_first),
                dry=False,
                only=self._options.only,
            )
            self._pause.looked(lambda: self._default_tip(seen.view))
        except TasksyncError as error:
            is_lasting = not isinstance(error, Unreachable | RemoteUnreachable | Busy)
            if is_first and (not watch or is_lasting or isinstance(error, Denied | NoToken)):
                raise
            if watch or not self._running:  # Otherwise the next look may do better.
                self._meet(endings.of_error(error))
                self._next_look = max(self._next_look, self._pause.until)
            return
        self._queue = sorted(seen.duties, key=lambda duty: duty.number in self._stoppers)
        self._stop_the_unwanted(seen.view)
        if words := prs.why_checks_are_unseen(seen.view.backlog):
            self._run.tell_once(words)
        self._note_skipped(seen)

    def _fetch(self, is_first: bool) -> Fetch:
        """Only a sweep shows a new edge, and it costs more than asking what has changed."""
        age = time.time() - Cache(self._place.binding).status().fetched_at
        return "always" if is_first or not 0 <= age < 3 * self._place.settings.ttl else "changes"

    def _default_tip(self, view: RunView) -> str:
        default = view.backlog.default_branch
        return self._run.store.branches(default)[default]

    def _stop_the_unwanted(self, view: RunView) -> None:
        for job in self._running:
            item = view.items.get(job.number)
            if job.step in ("claim", "deliver", "finish"):
                continue
            if item is None and job.number in view.backlog.gone:
                job.stop(Ending("withdrawn", view.backlog.gone[job.number]))
            elif item and not item.issue.open:
                job.stop(Ending("withdrawn", "it is closed"))
            elif item and (held := put_on_hold(item.issue, view.settings)):
                job.stop(Ending("withdrawn", f"it is now {held}"))

    def _note_skipped(self, seen: Survey) -> None:
        """This run's own jobs are no news, and nor is what waits for them."""
        holders = {n: name for n, name in seen.view.holders.items() if name != holder_name()}
        busy = {job.number for job in self._running}
        found = skipped(seen.view._replace(holders=holders), self._options.only)
        for number, report in found.items():
            if number not in busy | self._started and self._skipped.get(number) != report:
                self._listener.report(report)
        self._skipped = found

    # Starting

    def _has_room(self) -> bool:
        return len(self._at_work()) < self._options.workers

    def _at_work(self) -> list[Job]:
        return [job for job in self._running if job.step not in ("deliver", "finish")]

    def _next_duty(self) -> Duty | None:
        if not self._queue or time.time() < self._run.paused_until:
            return None
        view = self._seen.view
        others = {n: name for n, name in view.holders.items() if name != holder_name()}
        view = view._replace(holders={**others, **self._run.at_work})
        for duty in self._queue:
            is_had = self._tries[self._key(duty)] or duty.number in self._run.at_work
            if is_had or not self._pause.lets_start(duty.number):
                continue
            if duty.work and (runs.why_not(duty.item, view) or self._is_over_the_count(duty)):
                continue
            self._queue.remove(duty)
            return duty
        return None

    def _key(self, duty: Duty) -> object:
        """An issue gets one attempt in a run. Its pull request is rebased as often as need be."""
        view = self._seen.view
        below = tuple(pull.head for pull in view.below(duty.number))
        if duty.work == "restack":
            return duty.number, view.pulls[duty.number].head, below
        return duty.number, bool(duty.work)

    def _is_over_the_count(self, duty: Duty) -> bool:
        most = self._options.max_issues
        claiming = {job.number for job in self._running if job.duty.work}
        return most is not None and len(self._started | claiming | {duty.number}) > most

    def _start(self, duty: Duty, pool: ThreadPoolExecutor) -> None:
        taken = {job.worker for job in self._at_work()}
        worker = next(n for n in range(1, len(taken) + 2) if n not in taken)
        job = Job(self._run, duty, self._seen, worker, self._listener.step)
        self._tries[self._key(duty)] += 1
        self._keys[job] = self._key(duty)
        self._run.at_work = {**self._run.at_work, duty.number: holder_name()}
        self._running[job] = pool.submit(job.run)
        if retry.interrupted.is_set():
            self.interrupt()

    # Taking a job's result in

    def _take_in(self, job: Job) -> None:
        key, ending = self._keys.pop(job), job.ending
        if job.has_started:
            self._started.add(job.number)
        if ending.kind == "crowded":
            self._tries["crowded", job.number] += 1
            if self._tries["crowded", job.number] < _CROWDED_TRIES:
                del self._tries[key]
                time.sleep(
                    random.random()
                )  # Two runs that gave way to each other must not meet again.
        elif job.report.detail:
            self._reports.append(job.report._replace(claims=Report._field_defaults["claims"]))
            self._listener.report(job.report)
        if job.trouble:
            self._meet(job.trouble)
        elif job.has_started:
            self._pause.went_well()
        if ending.row.whose in ("", "issue"):
            self._exit_code = max(self._exit_code, ending.row.exit_code)
        # What a job did in a stack, or at the cap, changes what may start next.
        is_linked = job.number in self._seen.view.stacks or self._place.settings.run.max_open
        self._is_outdated |= bool(is_linked) or not job.duty.work or not self._running
        self._run.at_work = {other.number: holder_name() for other in self._running}

    def _meet(self, trouble: Ending) -> None:
        if retry.interrupted.is_set():
            return
        if not (self._options.watch and trouble.row.waits_for):
            self._trouble = self._trouble or trouble
            return
        known = self._seen.view.items.keys() if trouble.row.waits_for == "commit" else ()
        until = self._pause.begin(trouble.row, known, self._run.failed_tip, self._run.paused_until)
        self._listener.notice(f"{sentence(trouble.detail[0].upper() + trouble.detail[1:])} {until}")

    # Ending

    def _why_stop(self) -> str:
        most, budget = self._options.max_issues, self._options.budget
        if retry.interrupted.is_set():
            return "It was interrupted."
        troubles = (job.trouble for job in self._running if job.trouble and not self._options.watch)
        if trouble := self._trouble or next(troubles, None):
            return sentence(trouble.detail)
        spent = sum(report.cost for report in self._reports) + sum(
            job.cost for job in self._running
        )
        if budget is not None and spent >= budget:
            return f"The budget of ${budget:g} is spent."
        if most is not None and len(self._started) >= most:
            return f"It has reached --max-issues {most}."
        return ""

    def _summary(self) -> Summary:
        had = {report.number for report in self._reports}
        rows = [report for number, report in self._skipped.items() if number not in had]
        code = max(self._exit_code, self._trouble.row.exit_code if self._trouble else 0)
        return Summary(
            [*self._reports, *rows],
            self._why_stop(),
            INTERRUPTED if retry.interrupted.is_set() else code,
        )
