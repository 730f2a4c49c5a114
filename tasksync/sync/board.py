"""Where each open issue stands, for the opening list and the views. Pure."""

import time
from typing import Literal, NamedTuple

from tasksync.github.model import Backlog, Issue
from tasksync.sync import closing, graph, pull
from tasksync.sync.situation import Peers
from tasksync.sync.state import Home, World
from tasksync.sync.ties import tie_up

State = Literal["in_progress", "ready", "blocked", "done"]
STATES: tuple[State, ...] = ("in_progress", "ready", "blocked", "done")

_WAITS_FOR = {
    "": "the next push",
    "pull": "its pull request",
    "landed": "the work to land",
    "max_closes": "`tasksync push --force`",
    "rights": "the right to write",
    "refused": "the right to write",
}
_DAY = 86_400


class Row(NamedTuple):
    issue: Issue
    state: State
    task: str  # "" if this list has none for it
    waits_for: tuple[int, ...]
    note: str


def board(backlog: Backlog, home: Home, world: World, peers: Peers, now: float) -> list[Row]:
    issues = {n: one for n, one in pull.vetted(backlog, home.settings).issues.items() if one.open}
    ties = tie_up(world, home.repo)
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
        if not main and not pull.passes_filters(issue, home.settings, backlog.viewer):
            continue
        waits_for = tuple(sorted(blocker for blocker in blockers if blocker not in done))
        state: State = "blocked" if waits_for else "ready"
        note = f"waits for {numbers(waits_for)}" if waits_for else ""
        if number in working or (issue.in_progress and number not in done):
            state, note = "in_progress", _who(issue, backlog.viewer, number in working, now)
        elif number in done:
            waiting = _WAITS_FOR.get(done[number].held)
            state, note = "done", f"waits for {waiting}" if waiting else "left open by a setting"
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
