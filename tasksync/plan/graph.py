"""Which issue waits for which. Nothing here recurses, so a chain may be any length."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from tasksync.github.model import Issue, Link

Graph = Mapping[int, Collection[int]]  # each node, and the nodes that it waits for


def dependencies(issues: Mapping[int, Issue]) -> dict[int, list[int]]:
    """Blockers among `issues`; and a parent waits for a sub-issue, unless that closes a cycle."""

    def among(link: Link | None) -> bool:
        return link is not None and not link.elsewhere and link.number in issues

    waits = {n: [b.number for b in issues[n].blockers if among(b)] for n in sorted(issues)}
    family = [(p.number, n) for n in waits if (p := issues[n].parent) and among(p)]
    if not family:
        return waits
    hopeful = {number: set(blockers) for number, blockers in waits.items()}
    for parent, child in family:
        hopeful[parent].add(child)
    knot = {number: group for group in map(set, cycles(hopeful)) for number in group}
    for parent, child in family:
        # Only an edge inside a knot can close a cycle, so only those cost a search.
        closes = child in knot.get(parent, ()) and parent in _reach(waits, child, knot[parent])
        if not closes and child not in waits[parent]:
            waits[parent].append(child)
    return waits


def reverse(graph: Graph) -> dict[int, list[int]]:
    backward: dict[int, list[int]] = defaultdict(list)
    for node, others in graph.items():
        for other in others:
            backward[other].append(node)
    return backward


def in_order(graph: Graph) -> list[int]:
    """Each node after those it waits for, lowest first. A cycle is entered at its lowest node."""
    left = {node: len(others) for node, others in graph.items()}
    dependants, ordered = reverse(graph), []
    ready = sorted(node for node, count in left.items() if not count)
    stuck = iter(sorted(graph))
    while left:
        node = heapq.heappop(ready) if ready else next(n for n in stuck if n in left)
        del left[node]
        ordered.append(node)
        for dependant in dependants[node]:
            if dependant in left:
                left[dependant] -= 1
                if not left[dependant]:
                    heapq.heappush(ready, dependant)
    return ordered


def cycles(graph: Graph) -> list[list[int]]:
    """The groups of nodes that all wait for each other (Kosaraju's algorithm)."""
    backward, unplaced, groups = reverse(graph), set(graph), []
    for node in reversed(list(_postorder(graph))):
        if node in unplaced:
            group = set(_reach(backward, node, unplaced))
            unplaced -= group
            if len(group) > 1 or node in graph[node]:
                groups.append(sorted(group))
    return sorted(groups)


def _reach(graph: Graph, start: int, within: Collection[int]) -> Iterator[int]:
    """Nearest first, so that a search for one node can stop early."""
    found, queue = {start}, [start]
    for node in queue:
        yield node
        new = [other for other in graph[node] if other in within and other not in found]
        found.update(new)
        queue += new


def _postorder(graph: Graph) -> Iterable[int]:
    seen: set[int] = set()
    stack: list[tuple[int | None, Iterator[int]]] = [(None, iter(graph))]
    while stack:
        node, rest = stack[-1]
        if (child := next((one for one in rest if one not in seen), None)) is not None:
            seen.add(child)
            stack.append((child, iter(graph[child])))
        else:
            stack.pop()
            if node is not None:
                yield node
