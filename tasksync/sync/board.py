"""Where each open issue stands, for the opening list and the views. Pure."""

import time
from typing import Literal, NamedTuple

from tasksync.github.model import Backlog, Issue
from tasksync.sync.planner import closing, fields, graph
from tasksync.sync.planner.holds import WAITS_FOR
from tasksync.sync.planner.situation import Peers
from tasksync.sync.planner.ties import tie_up
from tasksync.sync.state.model import Home, Local

State = Literal["in_progress", "ready", "blocked", "done"]
STATES: tuple[State, ...] = ("in_progress", "ready", "blocked", "done")

_DAY = 86_400


class Row(NamedTuple):
    issue: Issue
    state: State
    task: str  # "" if this list has none for it
    waits_for: tuple[int, ...]
    note: str


def board(backlog: Backlog, home: Home, local: Local, peers: Peers, now: float) -> list[Row]:
    issues = {n: one for n, one in fields.vetted(backlog, home.settings).issues.items() if one.open}
    ties = tie_up(local, home.repo)
    done = {n: entry for n, entry in peers.completions.items() if n in issues}
    done = {n: entry for n, entry in done.items() if closing.stands(entry, issues[n])}
    working = set()
    for number, tie in ties.items():
        account = tie.account()
        if account.completion:
            done[number] = account.completion
        elif account.status == "in_progress":
            working.add(number)

    rows = []
    for number, blockers in graph.dependencies(issues).items():
        issue, main = issues[number], ties[number].task if number in ties else None
        if not main and not fields.passes_filters(issue, home.settings, backlog.viewer):
            continue
        waits_for = tuple(sorted(blocker for blocker in blockers if blocker not in done))
        state: State = "blocked" if waits_for else "ready"
        note = f"waits for {numbers(waits_for)}" if waits_for else ""
        if number in working or (issue.in_progress and number not in done):
            state, note = "in_progress", _who(issue, backlog.viewer, number in working, now)
        elif number in done:
            state, note = "done", f"waits for {WAITS_FOR[done[number].held]}"
        rows.append(Row(issue, state, main.id if main else "", waits_for, note))
    return sorted(rows, key=lambda row: STATES.index(row.state))


def numbers(issues: tuple[int, ...] | list[int], most: int = 5) -> str:
    more = f" and {len(issues) - most:,} more" if len(issues) > most else ""
    return ", ".join(f"#{number}" for number in issues[:most]) + more


def _who(issue: Issue, viewer: str, here: bool, now: float) -> str:
    if here:
        return "in this list"
    who = "you" if issue.progress_by == viewer != "" else issue.progress_by or "someone"
    if not issue.progress_at:
        return f"by {who}"
    then = time.localtime(issue.progress_at)
    form = "%A" if now - issue.progress_at < 6 * _DAY else "%Y-%m-%d"
    today = then[:3] == time.localtime(now)[:3]
    return f"by {who}, since {time.strftime('%H:%M' if today else form, then)}"
