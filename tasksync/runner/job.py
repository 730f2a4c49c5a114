"""One issue, from taking its lease to giving back whatever was taken."""

import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from tasksync.errors import TasksyncError, Unreachable
from tasksync.git.folder import remove
from tasksync.git.lease import Leases
from tasksync.plan import runs
from tasksync.plan.model import Item
from tasksync.plan.runs import RunView
from tasksync.runner import beginning, endings, errands, rescue, saved, turns
from tasksync.runner.agent_space import Workspace
from tasksync.runner.attempt import Attempt, Outside
from tasksync.runner.endings import Ending
from tasksync.runner.handover import Handover
from tasksync.runner.holding import Holding
from tasksync.runner.model import Report, joined
from tasksync.runner.run_state import RunState
from tasksync.runner.survey import Duty, Survey
from tasksync.runner.taken import TakenIssue
from tasksync.runner.tracker import Tracker
from tasksync.runner.workspace.clone import git_dir_in
from tasksync.text import screen
from tasksync.text.excerpt import failing_part

_MOST_OUTPUT = 2_000  # characters that a report and a comment have


class Job:
    """`run` has a thread of its own. Others only read the fields, and call `stop`."""

    def __init__(
        self, run: RunState, duty: Duty, seen: Survey, worker: int, on_step: Callable[["Job"], None]
    ) -> None:
        self._run, self._seen, self._on_step, self._began = run, seen, on_step, time.monotonic()
        self.duty, self.number, self.worker = duty, duty.number, worker
        self.step, self.activity, self.has_started = "claim", "", False
        self.ending = Ending("skipped")
        self.trouble: Ending | None = None  # It is no fault of the issue's, so the run takes note.
        self.report = Report(self.number, duty.item.issue.title, duty.item.issue.url, "skipped")
        self._stopping: Ending | None = None
        self._space: Workspace | None = None
        self._handover: Handover | None = None
        self._to_close = ExitStack()

    @property
    def cost(self) -> float:
        return self._space.cost if self._space else 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def needs_a_worker(self) -> bool:
        return self.step not in ("deliver", "finish")

    @property
    def has_rivals(self) -> bool:
        """Whether another issue's job can take its place, in a stack or under `max_open`."""
        return self.number in self._seen.view.stacks or bool(self._run.settings.run.max_open)

    def stop(self, why: Ending) -> None:
        self._stopping = self._stopping or why

    def run(self) -> None:
        taken = None
        with self._noting_trouble(), self._to_close:
            if taken := self._take():
                with self._noting_trouble():
                    self._end(self._decide(taken))
                self._give_back(taken)
            else:
                self._end(self._skipped("another run has its lease"))
        self.report = self._so_far()
        if taken and self.ending.kind == "lost":
            # The next attempt goes by the newest report, and the other run's work is newer.
            self.report = self.report._replace(at=taken.lease.renewed_at)
        if self.report.detail and self.report.outcome != "skipped":
            with suppress(OSError):
                self._run.history.run.save(self.report)

    def _take(self) -> TakenIssue | None:
        run, seen = self._run, self._seen
        self._folder = os.path.realpath(tempfile.mkdtemp(prefix="tasksync-"))
        run.history.note_folder(self._folder)
        self._to_close.callback(run.history.forget_folder, self._folder)
        self._to_close.callback(self._remove_folder)
        self._remote = run.store.borrower(git_dir_in(self._folder))
        seconds, lost = run.settings.run.lease, Ending("lost", endings.LOST)
        lease = Holding.take(Leases(self._remote), self.number, seconds, lambda: self.stop(lost))
        if lease is None:
            return None
        self._to_close.callback(lease.stop_renewing)
        self.report, stack = self.report._replace(id=lease.id), seen.view.stacks.get(self.number)
        tracker = Tracker(run.place, seen.view.backlog, self.number, stack.issues if stack else ())
        return TakenIssue(run, lease, self._to_close.enter_context(tracker), seen.conflicting)

    def _remove_folder(self) -> None:
        if not rescue.is_left_in(self._folder, self.report):
            remove(self._folder)

    def _decide(self, taken: TakenIssue) -> Ending:
        """The survey may be old, so with the lease in hand everything is read and judged again."""
        # Of two runs that have taken a lease each, at least one now sees the other's.
        view = taken.look(taken.lease.others() if self.has_rivals and self.duty.work else {})
        if why := runs.why_unwanted(self.number, view):
            return self._skipped(why)
        item = view.items[self.number]
        if ending := errands.finish_earlier(self._run, taken, item, self._remote):
            self.has_started = ending.kind == "delivered"
            return ending
        if not self.duty.work:
            return errands.tidy(taken, item, view)
        if reason := runs.why_not(item, view):
            is_crowded = reason.code in ("stack_busy", "max_open")
            return Ending("crowded" if is_crowded else "skipped", reason.words)
        if self._stopping or not taken.start(item):
            return Ending("skipped", "" if self._stopping else "someone else has just started it")
        self.has_started = True
        spent = errands.park_if_spent(taken, item, self._run.settings.run.attempts)
        return spent or self._try(taken, item, view)

    def _try(self, taken: TakenIssue, item: Item, view: RunView) -> Ending:
        self._set_step("prepare")
        run, lease, pull = self._run, taken.lease, view.pulls.get(self.number)
        shared = saved.on_remote(self._remote, self.number)
        known = saved.attempts(run.place.binding.repo, self.number, shared)
        earlier = beginning.since_delivery(known, lease.notes)
        branch = pull.branch if pull else saved.branch_name(self.number, lease.id)
        space = Workspace(
            run,
            self._folder,
            item.issue,
            lease.id,
            self.worker,
            branch,
            self._is_stopped,
            self._saw,
        )
        self._space = self._to_close.enter_context(space)
        whole = self._seen.view._replace(holders={**self._seen.view.holders, **run.at_work})
        begin = beginning.begin(
            run, taken.tracker, space.clone, item, view, whole, lease.notes, earlier
        )

        def set_step(step: str) -> None:
            published = tuple(attempt.tips.values())
            space.remember(handover.as_it_stands(), not attempt.is_collected, published)
            self._set_step(step)

        outside = Outside(
            set_step,
            taken.look,
            taken.tracker.brief,
            lambda: handover.keep_safe(),
            lambda: handover.deliver(),
        )
        attempt = Attempt(run, space, begin, outside)
        handover = self._handover = Handover(
            run, taken, self._remote, attempt, shared, earlier, self._so_far
        )
        try:
            ending = attempt.run()
        except Unreachable:
            if not attempt.claims.question:
                raise
            return turns.asked(attempt.claims)  # The lease keeps it until GitHub is back.
        if ending.kind == "interrupted":
            return self._stopping or ending
        # No attempt is counted for an issue that no longer wants the work.
        is_counted = ending.row.whose == "issue"
        if is_counted and (
            why := runs.why_withdrawn(self.number, taken.look(), attempt.footing.pull)
        ):
            return Ending("withdrawn", why)
        return handover.close() if ending.kind == "closed" else ending

    def _give_back(self, taken: TakenIssue) -> None:
        """Each step is tried, whatever became of the one before, unless the lease is lost."""
        self._set_step("finish")
        if self._handover:
            with self._noting_trouble():
                self.report = self._handover.keep_here(self.ending)
        with self._noting_trouble():
            taken.tracker.wait_for_label()
        steps = (partial(self._conclude, taken), taken.settle_comments, taken.give_label_back)
        for step in (*steps, taken.drop_claim, taken.free):
            if self.ending.kind != "lost" or step == taken.drop_claim:
                with self._noting_trouble():
                    step()
        if self.ending.kind == "lost":
            with self._noting_trouble():
                self._leave_label_to_tidy(taken)
        if taken.pull:
            self.report = self.report._replace(
                pr=taken.pull.url, branch=taken.pull.branch, is_warned=bool(taken.warning)
            )
        notices = (notice.rstrip(".") for notice in dict.fromkeys(taken.tracker.notices))
        detail = joined(self.report.detail, *notices)
        if rescue.is_left_in(self._folder, self.report):
            detail = joined(detail, f"Its work could not be saved here: see {self.report.files}")
        self.report = self.report._replace(detail=detail)

    def _leave_label_to_tidy(self, taken: TakenIssue) -> None:
        """A job that overslept may have set its label after the other run had been and gone."""
        leases, seconds = Leases(self._remote), self._run.settings.run.lease
        if taken.tracker.is_own_label_on() and (
            lease := Holding.take(leases, self.number, seconds, lambda: None)
        ):
            lease.free(lambda notes: notes._replace(has_label=True), None)

    def _conclude(self, taken: TakenIssue) -> None:
        ending, lease = self.ending, taken.lease
        is_counted = ending.row.whose == "issue"
        if self._handover and (self.report.work or is_counted or self.report.claims.question):
            self.report = self._handover.conclude(ending, self.report)
        elif is_counted:
            lease.update(attempts=lease.attempts + 1)
        elif taken.tracker.has_label and ending.kind != "delivered":
            lease.update()  # The lease must still be ours when the label is taken off.

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
            return
        except (TasksyncError, OSError) as error:
            ending = endings.of_error(error)
        except Exception as error:  # A bug that one issue meets must not end the night.
            trace = screen.screened(traceback.format_exc())
            print(f"{trace}tasksync: this is a bug. Please report it.", file=sys.stderr)
            ending = Ending("wrecked", f"tasksync met a bug ({type(error).__name__})")
        if ending.kind == "lost" and self.ending.kind != "delivered":
            self._end(ending)
        elif self.ending.kind == "skipped":
            self._end(self._stopping or ending)
        elif ending.row.stops_the_run:
            self.trouble = self.trouble or ending

    def _end(self, ending: Ending) -> None:
        self.ending, detail = ending, self._cleaned(ending.detail)
        if ending.row.stops_the_run:
            self.trouble = self.trouble or ending._replace(detail=detail)
        output = failing_part(self._cleaned(ending.output), _MOST_OUTPUT)
        self.report = self.report._replace(outcome=ending.row.outcome, detail=detail, output=output)

    def _skipped(self, why: str) -> Ending:
        """A job that only came to tidy up has nothing to report."""
        return Ending("skipped", why if self.duty.work else "")

    def _so_far(self) -> Report:
        return self.report._replace(cost=self.cost, seconds=self.seconds, at=time.time())

    def _cleaned(self, text: str) -> str:
        text = text.replace(self._space.clone.path, ".") if self._space else text
        return screen.screened(text)

    def _set_step(self, step: str) -> None:
        if step != self.step:
            self.step, self.activity = step, ""
            self._on_step(self)

    def _is_stopped(self) -> bool:
        return self._stopping is not None

    def _saw(self, activity: str) -> None:
        self.activity = activity
