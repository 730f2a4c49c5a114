"""What becomes of an attempt's work: it is delivered, or it is saved and the attempt concluded."""

import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from tasksync.git.command import GitFailed, PushRefused, RemoteUnreachable
from tasksync.git.lease import RefUpdate
from tasksync.git.remote import Outdated, Remote
from tasksync.runner import delivery, rescue, saved
from tasksync.runner.attempt import Attempt
from tasksync.runner.endings import Ending, LeaseLost
from tasksync.runner.model import Report, sentence
from tasksync.runner.notes import Notes
from tasksync.runner.pull_request.facts import Facts
from tasksync.runner.run_state import RunState
from tasksync.runner.taken import GIVEN_UP, TakenIssue

_LAST_WORDS = 1_000  # characters


class Handover:
    def __init__(
        self,
        run: RunState,
        taken: TakenIssue,
        remote: Remote,
        attempt: Attempt,
        shared: Sequence[Report],
        earlier: Sequence[Report],
        so_far: Callable[[], Report],
    ) -> None:
        """`shared` are the reports on the remote, and `earlier` the attempts since a delivery."""
        self._run, self._taken, self._remote, self._attempt = run, taken, remote, attempt
        self._shared, self._earlier, self._so_far = shared, earlier, so_far
        self._space, self._lease = attempt.space, taken.lease
        self._is_kept_safe = self._is_pushed = False
        self._unconfirmed: Facts | None = None  # of a push that got no reply

    def as_it_stands(self) -> Report:
        attempt, space = self._attempt, self._space
        return self._so_far()._replace(
            host=socket.gethostname(),
            session=space.agent.id if space.agent.has_begun else "",
            log=space.log_path,
            work=space.clone.head if not self._is_pushed and attempt.has_work else "",
            footing=attempt.footing,
            claims=attempt.claims._replace(completed=attempt.is_finished),
            goes_on=True,
            seen=attempt.seen,
        )

    def keep_safe(self) -> None:
        """Another machine can then deliver the work, should this one be killed."""
        report = self.as_it_stands()._replace(outcome="stopped", detail="its run was cut short")
        with suppress(GitFailed):
            self._lease.update(along=self._sharing(self._fit_to_share(report)))
            self._is_kept_safe = True

    def deliver(self) -> Ending | None:
        """None if someone has pushed to the branch in the last moment."""
        attempt, lease, tracker = self._attempt, self._lease, self._taken.tracker
        report, footing = self.as_it_stands(), attempt.footing
        facts = delivery.facts_of(self._run, attempt, [*self._earlier, report], lease.notes.facts)
        notes = delivery.notes_after(lease.notes, attempt, facts, tracker, lease.id)
        along = [RefUpdate(f"refs/heads/{footing.branch}", facts.head, footing.pushed)]
        if self._is_kept_safe:
            done = report._replace(outcome="delivered", detail="its work was pushed", work="")
            along += self._sharing(done._replace(at=time.time()))
        try:
            delivery.before_the_push(self._remote, tracker, notes)
            lease.update(notes, along=along)
        except Outdated:
            return None
        except PushRefused as refusal:
            return self._after_refusal(refusal)
        except RemoteUnreachable:
            self._unconfirmed = facts
            raise
        self._run.refused_push, self._is_pushed = 0, True
        ending = self._taken.settle_pull(attempt.item.issue, is_new=True)
        self._is_pushed = ending.kind != "push_refused"  # GitHub will open none for that branch.
        return ending

    def keep_here(self, ending: Ending) -> Report:
        """Whatever was not pushed goes to a local branch, before the clone is removed."""
        attempt, space = self._attempt, self._space
        space.checker.close()
        if not attempt.is_collected:
            with suppress(GitFailed, OSError):  # Then the clone's files are kept as they lie.
                attempt.collect()
        if self._unconfirmed:
            with suppress(GitFailed, LeaseLost):  # Work that may not have been pushed is kept.
                self._is_pushed = self._lease.notes.facts == self._unconfirmed
        report = self.as_it_stands()._replace(goes_on=ending.row.goes_on)
        if self._is_pushed:
            return report._replace(branch=attempt.footing.branch)
        first = next((x for x in self._earlier if x.work and x.work == report.work), report)
        where = self._run.history.path_for(report.number, report.id, "-files")
        collected = attempt.collected if attempt.is_collected else None
        ignored = space.checker.litter() if collected else []
        return rescue.keep(
            self._run.place, space.clone, report, first.id, collected, ignored, where
        )

    def close(self) -> Ending:
        """On the agent's word that the issue needs no work."""
        tracker, claims = self._taken.tracker, saved.blanked(self._attempt.claims)
        words = (
            f"it duplicates #{claims.duplicate_of}" if claims.duplicate_of else "it needs no work"
        )
        completion = tracker.entry(
            "completed", reason=claims.reason, duplicate_of=claims.duplicate_of
        )
        return self._taken.close(
            f"the agent found that {words}",
            completion if self._run.may_close() else None,
            delivery.entries_for(claims, tracker),
        )

    def conclude(self, ending: Ending, report: Report) -> Report:
        """Count the attempt, save its work on the remote, and note what is to be posted."""
        lease, tracker, attempt = self._lease, self._taken.tracker, self._attempt
        claims, limit = saved.blanked(attempt.claims), self._run.settings.run.attempts
        attempts, owed, question, heading = lease.attempts, lease.notes.owed, claims.question, ""
        evidence: list[str] = []
        if ending.kind == "no_change" and attempt.footing.pull:
            answer = delivery.answer_to(attempt, "", lease.id)
            owed = owed._replace(answer=answer)
        if ending.row.whose == "issue":
            attempts += 1
            count, detail = f"attempt {attempts} of {limit}", report.detail
            report = report._replace(detail=f"{detail} ({count})")
            if attempts >= limit:
                question, heading = f"On {count}, {sentence(detail)}", GIVEN_UP
                words = claims.description.strip()[-_LAST_WORDS:]
                is_new = words and words not in report.output
                evidence = [f"The agent's last words: {words}" if is_new else "", report.output]
                report = report._replace(outcome="parked")

        def notes(*, is_shared: bool) -> Notes:
            if not question or report.outcome not in ("asked", "parked"):
                return lease.notes._replace(owed=owed)
            where = rescue.where_it_is(report, is_shared=is_shared)
            text = "\n\n".join(filter(None, (question.strip(), where, *evidence)))
            asked = tracker.question(text.strip(), heading)
            entries = (*delivery.entries_for(claims, tracker), *asked)
            return lease.notes._replace(owed=owed._replace(entries=entries))

        try:
            fit = self._fit_to_share(report)
            lease.update(notes(is_shared=bool(fit.work)), attempts, self._sharing(fit))
        except GitFailed:  # The attempt counts even if the remote will not take its work.
            lease.update(notes(is_shared=False), attempts)
        return report

    def _fit_to_share(self, report: Report) -> Report:
        return rescue.fit_to_share(self._remote, report, [*self._attempt.tips.values()])

    def _sharing(self, report: Report) -> list[RefUpdate]:
        return [saved.sharing(self._remote.git, self._shared, report)]

    def _after_refusal(self, refusal: PushRefused) -> Ending:
        """One refusal may be about this work. A second, of other work, is about the remote."""
        earlier, self._run.refused_push = self._run.refused_push, self._taken.number
        if earlier in (0, self._taken.number):
            return Ending("push_refused", "the push was refused", str(refusal))
        words = (
            f"the remote refused this push, as it did that of #{earlier}. Allow branches under "
            "tasksync/ in the repository's rules, or use a login that may push"
        )
        return Ending("refused", words, str(refusal))
