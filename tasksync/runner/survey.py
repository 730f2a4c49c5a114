"""Which issues a run goes for, best first: those that the planner calls ready, less the leased."""

import sys
import time
from typing import NamedTuple

from tasksync.git.lease import Record
from tasksync.github.model import Backlog
from tasksync.lists.state import NO_LIST
from tasksync.plan.model import Item
from tasksync.plan.request import SyncRequest
from tasksync.runner.holding import BRANCH_PREFIX, Notes, is_abandoned
from tasksync.runner.model import Ending, Report
from tasksync.runner.workplace import Workplace, require_label, require_rights
from tasksync.sync import engine
from tasksync.sync.fetch import Fetcher


class Candidate(NamedTuple):
    item: Item
    abandoned: bool  # its progress label is a run's that has ended
    has_work: bool  # if not, there is only a label or a lease to tidy away


class Survey(NamedTuple):
    backlog: Backlog
    candidates: list[Candidate]
    skipped: list[Report]


def survey(place: Workplace, *, dry: bool) -> Survey:
    # Feedback is read only for issues that have a task, so in this plan they all get one.
    tasks = place.task_list(NO_LIST, max_tasks=sys.maxsize)
    if not dry:  # the plan below saves nothing, and each issue's own list goes by the cache
        with Fetcher(place.binding, SyncRequest()) as fetcher:
            fetcher.refresh("always")
            require_rights(fetcher.backlog)
    records = {number: lease.record for number, lease in place.leases.list().items()}
    now = time.time()
    abandoned = frozenset(n for n, record in records.items() if is_abandoned(record, now))
    known = frozenset() if dry else fetcher.backlog.issues.keys()
    request = SyncRequest("always" if dry else "changes", dry=True, inherit=abandoned)
    outcome = engine.sync([tasks], request._replace(look_up=frozenset(records.keys() - known)))
    if outcome.failure:
        raise outcome.failure
    require_label(outcome.backlog, place.settings)

    found = Survey(outcome.backlog, [], [])
    for number, item in outcome.runs[0].items.items():
        record = records.get(number, Record())
        wanted = item.state == "ready" or bool(Notes.of(record).branch and item.is_listed)
        why_not = why_skipped(item, Notes.of(record)) if item.state == "ready" else ""
        if item.reason.code == "withheld":
            why_not = f"{item.reason.words} ({item.issue.suspect})"
        if record.is_live(now):
            matters = wanted or item.state == "in_progress"
            why_not = f"{record.holder} has its lease" if matters else ""
        elif wanted and not why_not:
            found.candidates.append(Candidate(item, number in abandoned, True))
        elif number in records and (
            not item.issue.open or (number in abandoned and item.is_listed)
        ):
            found.candidates.append(Candidate(item, number in abandoned, False))
        if why_not:
            found.skipped.append(report_on(item, "skipped", why_not))
    return found


def why_skipped(item: Item, notes: Notes) -> str:
    """Why a run leaves an issue alone that is ready for a person's session."""
    if not item.feedback:
        return ""
    pr = item.feedback[0][0]
    if not pr.branch.startswith(BRANCH_PREFIX):
        return f"pull request #{pr.number} needs work, and its branch is not one that a run made"
    handled = all(one.key in notes.handled.split() for _, one in item.feedback)
    return f"the feedback on pull request #{pr.number} has been worked on" if handled else ""


def report_on(item: Item, ending: Ending, detail: str) -> Report:
    return Report(item.number, item.issue.title, item.issue.url, ending, detail)
