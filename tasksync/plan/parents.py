"""A sub-issue waits while one of its parents does, unless that parent waits for it. Pure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count

from tasksync.github.model import Backlog, Issue, Link
from tasksync.plan import graph, states
from tasksync.plan.model import Item, Reason, SyncInput
from tasksync.text.wording import some

_DEEPEST = 8  # GitHub nests sub-issues no deeper.


def ancestors(issue: Issue, backlog: Backlog) -> list[Link]:
    """Its open parents, nearest first, up to the first that has not been read."""
    found: list[Link] = []
    link = issue.parent
    while link and link not in found and len(found) < _DEEPEST:
        parent = _known(link, backlog)
        if not (parent.open if parent and is_labelled(link, backlog) else link.open):
            break
        found.append(link)
        link = parent.parent if parent else None
    return found


def is_labelled(link: Link, backlog: Backlog) -> bool:
    return not link.elsewhere and link.number in backlog.issues


def holding_back(items: Mapping[int, Item], given: SyncInput) -> Iterator[tuple[int, Reason]]:
    """Each issue that waits for a parent, with the nearest such parent in the reason."""
    backlog = given.backlog
    lines = {n: ancestors(item.issue, backlog) for n, item in items.items() if item.issue.open}
    parents = {link for line in lines.values() for link in line}
    waiting = {link: words for link in parents if (words := _why_waiting(link, items, given))}
    needed = _needed(lines, backlog) if waiting else set()
    for number, line in lines.items():
        if link := next((x for x in line if x in waiting and (x, number) not in needed), None):
            yield number, Reason("parent", f"its parent {link.name} {waiting[link]}")


def _known(link: Link, backlog: Backlog) -> Issue | None:
    if is_labelled(link, backlog):
        return backlog.issues[link.number]
    return backlog.parents.get(link.name)


def _why_waiting(link: Link, items: Mapping[int, Item], given: SyncInput) -> str:
    if (parent := _known(link, given.backlog)) is None:
        return "has not been read yet"
    if not parent.open:
        return ""
    if label := states.put_on_hold(parent, given.settings):
        return f"is {label}"
    if states.awaits_answer(parent, given.settings):
        return "waits for a maintainer's answer"
    blockers = [blocker.name for blocker in parent.blockers if states.is_in_the_way(blocker, items)]
    return f"waits for {some(blockers)}" if blockers else ""


def _needed(lines: Mapping[int, list[Link]], backlog: Backlog) -> set[tuple[Link, int]]:
    """Each parent with a sub-issue that its blockers wait for. Holding that would be a deadlock."""
    # An issue has two nodes: a positive one for its close, and its negative for its blockers'.
    ids: dict[Link, int] = defaultdict(count(1).__next__)
    waits: dict[int, list[int]] = defaultdict(list)
    queue, seen = [Link(number) for number in lines], set()
    for link in queue:
        if link in seen or (issue := _known(link, backlog)) is None:
            continue
        seen.add(link)
        blockers, line = [x for x in issue.blockers if x.open], ancestors(issue, backlog)
        waits[-ids[link]] += (ids[blocker] for blocker in blockers)
        waits[ids[link]] += (-ids[one] for one in (link, *line))
        for parent in line:
            waits[ids[parent]].append(ids[link])
        queue += (*blockers, *line, *issue.children)
    cycles = graph.cycles({node: waits[node] for id in ids.values() for node in (id, -id)})
    knot = {node: group[0] for group in cycles for node in group}
    return {
        (link, number)
        for number, line in lines.items()
        for link in line
        if knot.get(-ids[link], 0) == knot.get(ids[Link(number)])
    }
