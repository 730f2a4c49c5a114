"""One issue, from taking its lease to giving back whatever was taken."""

import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from tasksync.errors import TasksyncError
from tasksync.git.command import GitFailed
from tasksync.plan import runs
from tasksync.plan.item import has_waiting_label
from tasksync.plan.runs import RunView
from tasksync.runner import ended_pull, endings, split
from tasksync.runner.attempt import steps
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.state import AttemptState
from tasksync.runner.endings import Ending
from tasksync.runner.issue import JobIssue
from tasksync.runner.lease import Lease
from tasksync.runner.lease_refs import LOST, HeldLease, Leases
from tasksync.runner.pull_request import body
from tasksync.runner.pull_request.facts import is_warned
from tasksync.runner.settle import settle
from tasksync.runner.shared import Run
from tasksync.runner.survey import Duty, has_ended_pull, is_only_answered
from tasksync.runner.workspace.clone import git_dir_in
from tasksync.text import screen
from tasksync.text.excerpt import failing_part
from tasksync.text.wording import counted, joined, sentence

_MOST_OUTPUT = 2_000  # characters that a report and a comment have
_LAST_WORDS = 1_000  # characters


class Job:
    """`run` has a thread of its own. Others only read the fields, and call `stop`."""

    def __init__(
        self, run: Run, duty: Duty, surveyed: RunView, worker: int, on_step: Callable[["Job"], None]
    ) -> None:
        self._run, self._on_step, self._began = run, on_step, time.monotonic()
        self.duty, self.number, self.surveyed, self.worker = duty, duty.number, surveyed, worker
        self.step, self.activity, self.has_started = "claim", "", False
        self.ending = Ending("skipped")
        self.trouble: Ending | None = None  # It is no fault of the issue's, so the run takes note.
        self.state = AttemptState(
            self.number, duty.item.issue.title, duty.item.issue.url, "skipped"
        )
        self.stopping: Ending | None = None
        self._attempt: Attempt | None = None
        self._to_close = ExitStack()

    @property
    def cost(self) -> float:
        return self._attempt.cost if self._attempt else 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def needs_a_worker(self) -> bool:
        return self.step not in ("deliver", "finish")

    @property
    def has_rivals(self) -> bool:
        """Whether another issue's job can take its place, in a stack or under `max_open`."""
        return self.number in self.surveyed.stacks or bool(self._run.settings.run.max_open)

    def stop(self, why: Ending) -> None:
        self.stopping = self.stopping or why

    def set_step(self, step: str) -> None:
        if step != self.step:
            self.step, self.activity = step, ""
            self._on_step(self)

    def update(self, **changes: Any) -> None:
        self.state = self.state._replace(**changes)

    def run(self) -> None:
        with self._noting_trouble(), self._to_close:
            if issue := self._take():
                with self._noting_trouble():
                    self._end(self._work(issue))
                self._finish(issue)
            else:
                self._end(self._skipped("another run has its lease"))
        self.update(cost=self.cost, seconds=self.seconds, at=self.state.at or time.time())
        if self.state.detail and (self.state.outcome != "skipped" or self.state.work):
            with suppress(OSError):
                self._run.history.run.save(self.state)

    def _take(self) -> JobIssue | None:
        run = self._run
        self._folder = self._to_close.enter_context(
            run.history.job_folder(self.number, lambda: self.state)
        )
        self._remote = run.store.borrower(git_dir_in(self._folder))
        leases, lost = Leases(self._remote), Ending("lost", LOST)
        held = HeldLease.take(leases, self.number, run.settings.run.lease, lambda: self.stop(lost))
        if held is None:
            return None
        self._to_close.callback(held.stop_renewing)
        self.update(id=held.id)
        return self._to_close.enter_context(JobIssue(run, self.number, held, self.surveyed))

    def _work(self, issue: JobIssue) -> Ending:
        """The survey may be old, so with the lease in hand everything is read and judged again."""
        # Of two runs that have taken a lease each, at least one now sees the other's.
        others = issue.held.others() if self.has_rivals else {}
        if why := runs.why_unwanted(self.number, issue.look(others)):
            # A maintainer may have said the word just before the merge.
            if issue.is_closed and (ending := split.follow_up(issue)):
                return ending
            if issue.is_closed and has_waiting_label(issue.item.issue, self._run.settings):
                issue.send(issue.entry("unwait"))
            return self._skipped(why)
        had_entries = bool(issue.lease.entries)
        if ending := settle(issue):
            return ending
        if had_entries:  # They have changed the issue, so the next survey says what follows.
            return Ending("settled")
        if ending := split.follow_up(issue):
            return ending
        orphan = None
        if has_ended_pull(issue.item, issue.lease):
            ending, orphan = ended_pull.follow_up(issue, self._remote)
            if ending:
                return ending
        if not (self.duty.work or orphan):
            if is_only_answered(issue.item, issue.view):
                issue.send(issue.entry("unwait"))
            return Ending("skipped")
        if ending := self._start(issue):
            return ending
        self.set_step("prepare")
        attempt = Attempt(self, issue, self._folder, self._remote, orphan)
        self._attempt = self._to_close.enter_context(attempt)
        return steps.run(attempt)

    def _start(self, issue: JobIssue) -> Ending | None:
        """An ending if no attempt is to be made."""
        item, limit = issue.item, self._run.settings.run.attempts
        if reason := runs.why_not(item, issue.view):
            is_crowded = reason.code in ("stack_busy", "max_open")
            return Ending("crowded", reason.words) if is_crowded else self._skipped(reason.words)
        if self.stopping:
            return Ending("skipped")
        # A rebase takes the label only if it comes to need an agent.
        is_rebase = runs.work_for(item, issue.view) == "restack" and item.reason.code != "waiting"
        if not (is_rebase and not issue.lease.attempts) and not issue.start():
            return Ending("skipped", "someone else has just started it")
        self.has_started, lease = True, issue.lease
        if lease.attempts >= limit:  # Parking it did not go through, or the limit was lowered.
            return Ending("spent", f"{counted(lease.attempts, 'attempt')} failed.")
        is_unasked = item.feedback and not any(asked.by_person for _, asked in item.feedback)
        if is_unasked and lease.repairs >= limit:  # Two bots must not talk for ever.
            rounds = counted(lease.repairs, "repair")
            words = f"Its pull request needs work again, after {rounds} that no person asked for."
            return Ending("spent", words)
        return None

    # Finishing

    def _finish(self, issue: JobIssue) -> None:
        """Each step is tried, whatever became of the one before, unless the lease is lost."""
        self.set_step("finish")
        for step in (self._keep_work, self._conclude, self._settle, JobIssue.give_label_back):
            if self.ending.kind != "lost" or step == self._keep_work:
                with self._noting_trouble():
                    step(issue)
        with self._noting_trouble():
            issue.drop_claim()
        if issue.pull:
            warned = bool((facts := issue.lease.facts) and is_warned(facts))
            self.update(pr=issue.pull.url, branch=issue.pull.branch, is_warned=warned)
        with self._noting_trouble():
            self._leave_lost(issue) if self.ending.kind == "lost" else issue.free()
        notices = [notice.rstrip(".") for notice in dict.fromkeys(issue.notices)]
        if self.state.files.startswith(f"{self._folder}/"):
            notices.append(f"Its work could not be saved here: see {self.state.files}")
        self.update(detail=joined(self.state.detail, *notices))

    def _keep_work(self, _: JobIssue) -> None:
        if attempt := self._attempt:
            # Until the work is safe, the state names the clone, which is then not removed.
            self.update(files=attempt.clone.path)
            self.state = attempt.keep_here(self.state._replace(goes_on=self.ending.row.goes_on))

    def _conclude(self, issue: JobIssue) -> None:
        """Count the attempt, save its work on the remote, and owe the question that follows."""
        if not (self._attempt or self.ending.detail):
            return
        lease, limit = issue.lease, self._run.settings.run.attempts
        if self.ending.row.is_counted:
            lease = lease._replace(attempts=lease.attempts + 1)
            count, detail = f"attempt {lease.attempts} of {limit}", self.state.detail
            question = f"On {count}, {sentence(detail)}"
            self.ending = self.ending._replace(question=question, is_last=lease.attempts >= limit)
            self.update(outcome=self.ending.row.outcome, detail=f"{detail} ({count})")
        row, attempt = self.ending.row, self._attempt
        state = self.state if row.shares_work else self.state._replace(work="")
        # What was saved before a slow step is taken back if the work is now to stay local.
        is_outdated = attempt and attempt.is_on_remote and not issue.pull
        if attempt and (state.work or row.is_counted or row.asks or is_outdated):
            # The attempt counts even if the remote will not take its work.
            with suppress(GitFailed):
                attempt.share(state, lambda is_shared: self._changes(issue, lease, is_shared))
                return
        if row.is_counted or row.asks or (issue.is_started and not issue.pull):
            # This also makes sure that the lease is still ours before the label is taken off.
            issue.held.save(**self._changes(issue, lease, is_shared=False))

    def _changes(self, issue: JobIssue, lease: Lease, is_shared: bool) -> dict[str, Any]:
        """`lease` was read before any push, so one whose reply is lost doubles nothing."""
        ending, state = self.ending, self.state
        if not ending.row.asks:
            return {"attempts": lease.attempts}
        claims, parts = state.claims, [ending.question.strip() or ending.detail]
        parts += [_where_it_is(state, is_shared), body.proposal_to_split(claims.proposed)]
        if ending.is_last:
            words = screen.screened(claims.description).strip()[-_LAST_WORDS:]
            is_new = words and words not in state.output
            parts += [f"The agent's last words: {words}" if is_new else "", state.output]
        question = issue.question("\n\n".join(filter(None, parts)), ending.row.asks)
        return {
            "attempts": lease.attempts,
            "entries": (*lease.entries, *issue.notes(claims.notes), *question),
            "rejected": lease.rejected if self.number in issue.view.pulls else lease.pull,
            **issue.proposing(claims.proposed),
        }

    def _settle(self, issue: JobIssue) -> None:
        """A pull request that is still owed has just failed, or is not wanted now."""
        if self.ending.detail and issue.lease.entries and not issue.lease.owed_pull:
            settle(issue)

    def _leave_lost(self, issue: JobIssue) -> None:
        # The next attempt goes by the newest state, and the other run's work is newer.
        self.update(at=issue.held.renewed_at)
        # A job that overslept may have set its label after the other run had been and gone.
        leases, seconds = Leases(self._remote), self._run.settings.run.lease
        if not issue.has_own_label():
            return
        if held := HeldLease.take(leases, self.number, seconds, lambda: None):
            held.note(has_label=True)
            held.free()

    # Noting how it ended

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
            return
        except (TasksyncError, OSError) as error:
            ending = endings.of_error(error)
        except Exception as error:
            trace = screen.screened(traceback.format_exc())
            print(f"{trace}tasksync: this is a bug. Please report it.", file=sys.stderr)
            ending = Ending("crashed", f"tasksync met a bug ({type(error).__name__})")
        if ending.kind == "lost" and self.ending.kind != "delivered":
            self._end(ending)
        elif self.ending.kind == "skipped":
            self._end(self.stopping or ending)
        elif (ending := self._run.in_light_of_others(ending, self.number)).row.stops_the_run:
            self.trouble = self.trouble or ending

    def _end(self, ending: Ending) -> None:
        ending = self._run.in_light_of_others(ending, self.number)
        self.ending = ending = ending._replace(detail=self._cleaned(ending.detail))
        if ending.row.stops_the_run:
            self.trouble = self.trouble or ending
        output = failing_part(self._cleaned(ending.output), _MOST_OUTPUT)
        self.update(outcome=ending.row.outcome, detail=ending.detail, output=output)

    def _skipped(self, why: str) -> Ending:
        """A job that only came to tidy up has nothing to report."""
        return Ending("skipped", why if self.duty.work else "")

    def _cleaned(self, text: str) -> str:
        return screen.screened(
            text.replace(self._attempt.clone.path, ".") if self._attempt else text
        )


def _where_it_is(state: AttemptState, is_shared: bool) -> str:
    local = f"on the machine of the run it is on the branch {state.branch}" if state.branch else ""
    if not (state.work and is_shared):
        return f"The work so far is not on the remote, but {local}." if state.work and local else ""
    fetch = f"`tasksync start {state.number}` fetches it into a local branch"
    return f"The work so far is saved. {', and '.join(filter(None, (fetch, local)))}."
