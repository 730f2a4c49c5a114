"""What a job does before any agent starts: finish what earlier jobs left, and follow up on it."""

from tasksync.git.remote import Remote
from tasksync.plan import runs
from tasksync.plan.item import has_waiting_label
from tasksync.plan.model import Item
from tasksync.plan.runs import RunView
from tasksync.runner import ended_pull
from tasksync.runner.endings import Ending
from tasksync.runner.notes import Answer, Owed
from tasksync.runner.pull_request import body
from tasksync.runner.run_state import RunState
from tasksync.runner.survey import has_ended_pull
from tasksync.runner.taken import GIVEN_UP, TakenIssue
from tasksync.text.wording import counted


def finish_earlier(run: RunState, taken: TakenIssue, item: Item, remote: Remote) -> Ending | None:
    """An ending means that no agent is to start now."""
    notes, tracker = taken.lease.notes, taken.tracker
    if notes.owed.pull:
        return taken.settle_pull(item.issue, is_new=False)
    if any(notes.owed):
        return Ending("skipped")
    if not ((last := tracker.backlog.prs.get(notes.pr)) and has_ended_pull(item, notes)):
        return None
    fate = ended_pull.fate_of(last, item.issue, notes, tracker, run.store, remote)
    if fate.kind == "open":
        return Ending("skipped", fate.words)
    if fate.kind == "landed":
        return taken.close(fate.words, tracker.entry("completed", reason="completed"))
    if fate.kind == "stranded":
        words = f"{fate.words} Say what should be done instead, or close this issue."
        heading = "`tasksync run` will not do this again unasked"
        return taken.ask(words, heading, at=fate.at, rejected=last.number)
    taken.lease.update(notes._replace(pr=0))
    return None


def tidy(taken: TakenIssue, item: Item, view: RunView) -> Ending:
    """For an issue with no work: mark the feedback that is done, and heed an answer."""
    pull, keys = view.pulls.get(item.number), taken.unmarked
    if pull and keys:
        text = f"This feedback was worked on earlier.\n\n{body.answered(keys)}"
        answer = Answer(pull.branch, f"earlier-{keys[-1]}", text)
        taken.lease.update(taken.lease.notes._replace(owed=Owed(answer=answer)))
    is_answered = has_waiting_label(item.issue, view.settings) and item.reason.code != "waiting"
    if is_answered and not runs.work_for(item, view):
        taken.tracker.send(taken.tracker.entry("unwait"))
    return Ending("skipped")


def park_if_spent(taken: TakenIssue, item: Item, limit: int) -> Ending | None:
    attempts, repairs = taken.lease.attempts, taken.lease.notes.repairs
    is_unasked = item.feedback and not any(feedback.by_person for _, feedback in item.feedback)
    if attempts >= limit:  # Parking it did not go through, or the limit was lowered.
        words = f"{counted(attempts, 'attempt')} failed."
    elif is_unasked and repairs >= limit:  # Two bots must not talk for ever.
        rounds = counted(repairs, "repair")
        words = f"Its pull request needs work again, after {rounds} that no person asked for."
    else:
        return None
    return taken.ask(words, GIVEN_UP)._replace(kind="parked")
