"""Which issues get a task. Pure."""

from itertools import count

from tasksync.claude.store import mark_for
from tasksync.sync.planner import closing, fields, graph
from tasksync.sync.planner.case import Case
from tasksync.sync.planner.situation import Situation


def admit(cases: dict[int, Case], waits: graph.Graph, s: Situation) -> tuple[dict[int, str], int]:
    """Which issues get a task, with which id, and how many `max_tasks` leaves out."""
    if not s.intent.pull or s.local.listing.foreign:
        return {}, 0
    lacking = [n for n in graph.in_order(waits) if n in cases and _needs_task(cases[n], s)]
    # What the list already holds stays, over the limit if need be.
    sure = {n for n in lacking if cases[n].tie.record.tracked or n in s.intent.want}
    present = sum(case.issue.open and case.tie.task is not None for case in cases.values())
    room = max(0, s.home.settings.max_tasks - present - len(sure))
    others = [number for number in lacking if number not in sure]

    listing = s.local.listing
    admitted = sorted([*sure, *others[:room]])
    spare_ids = count(max(listing.mark, mark_for(s.remote.backlog.highest)) + 1)
    ids: dict[int, str] = {}
    for number in admitted:
        earlier = cases[number].tie.record.task
        usable = [str(number)] + [earlier] * (int(earlier) not in cases)
        ids[number] = next((i for i in usable if not listing.holds(i)), "") or str(next(spare_ids))
    return ids, len(others[room:])


def _needs_task(case: Case, s: Situation) -> bool:
    tie, issue = case.tie, case.issue
    if tie.task or tie.unreadable or str(issue.number) in s.local.listing.unreadable:
        return False
    if issue.number in s.intent.want or case.status == "in_progress":
        return True
    elsewhere = s.peers.completions.get(issue.number)
    done = case.status == "completed" or (elsewhere and closing.stands(elsewhere, issue))
    wanted = fields.passes_filters(issue, s.home.settings, s.remote.backlog.viewer)
    return wanted and not done and not case.dismissed
