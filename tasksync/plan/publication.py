"""Which issues and edges `publish` makes of some tasks, and in which order. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tasksync.claude.task import Task
from tasksync.errors import Refused, UsageError
from tasksync.github.model import Backlog
from tasksync.github.repo import Repo
from tasksync.lists.model import Local
from tasksync.lists.tracked import tracked_issues
from tasksync.plan import graph
from tasksync.text.wording import some

Node = int | str  # an issue's number, or the id of a task that is to become an issue


class Edges(NamedTuple):
    """The issues that the command line ties each of its tasks to."""

    parent: tuple[int, ...] = ()  # one at most
    blocks: tuple[int, ...] = ()
    blocked_by: tuple[int, ...] = ()


class Publication(NamedTuple):
    nodes: Mapping[str, Node]  # by task id, as the tasks were named
    new_tasks: Sequence[Task]  # blockers first, so that the issues' numbers follow the order
    waits: Sequence[tuple[Node, Node]]  # in each pair, the first waits for the second
    parent: int  # or 0
    local_blockers: Mapping[str, Sequence[str]]  # by task id: open tasks that stay local for now

    @property
    def old_tasks(self) -> dict[str, int]:
        """The tasks that are issues already."""
        return {task_id: node for task_id, node in self.nodes.items() if isinstance(node, int)}

    @property
    def known_issues(self) -> set[int]:
        nodes = (*self.nodes.values(), self.parent, *(node for pair in self.waits for node in pair))
        return {node for node in nodes if isinstance(node, int) and node}

    def numbers(self, made: Mapping[str, int]) -> dict[Node, int]:
        """Each node's issue, once the new tasks have been `made` into theirs."""
        return dict([*made.items(), *((number, number) for number in self.known_issues)])

    def blockers_of(self, task_id: str) -> list[Node]:
        return [blocker for waiting, blocker in self.waits if waiting == self.nodes[task_id]]

    def waiting_for(self, task_id: str) -> list[Node]:
        return [waiting for waiting, blocker in self.waits if blocker == self.nodes[task_id]]

    def check(self, backlog: Backlog) -> None:
        """Refuse what GitHub would refuse halfway, and what no agent could ever start."""
        if len(self.nodes) == 1 and not (self.new_tasks or self.waits or self.parent):
            ((task_id, number),) = self.nodes.items()
            raise UsageError(
                f"Task {task_id} already is issue #{number}, so nothing was done. To tie it to "
                "another issue, add --parent, --blocks or --blocked-by."
            )
        for field, wanted in (("blockedBy", self.waits), ("parent", self.parent)):
            if wanted and field in backlog.lacks:
                raise Refused(f"This GitHub server has no {field}. Publish without that option.")
        for number in self.old_tasks.values() if self.parent else ():
            if number == self.parent:
                raise UsageError(f"#{number} cannot be its own parent. Leave its task out.")
            if (parent := backlog.issues[number].parent) and parent.name != f"#{self.parent}":
                raise UsageError(
                    f"#{number} is a sub-issue of {parent.name} already, so nothing was published. "
                    "Leave its task out, or move it on GitHub."
                )
        if knot := self._knot(backlog):
            raise UsageError(
                f"{some(knot, 10)} would wait in a circle, so nothing was published. Drop one of "
                "those dependencies."
            )

    def _knot(self, backlog: Backlog) -> list[str]:
        """The members of a cycle that one of the edges would be part of."""
        waits = {
            number: {link.number for link in issue.blockers if link.open and not link.elsewhere}
            for number, issue in backlog.issues.items()
        }
        # The graph's nodes are numbers, so a task that has none yet goes by its id, negated.
        pairs = [[-int(n) if isinstance(n, str) else n for n in pair] for pair in self.waits]
        for waiting, blocker in pairs:
            waits.setdefault(waiting, set()).add(blocker)
            waits.setdefault(blocker, set())
        for group in graph.cycles({n: others & waits.keys() for n, others in waits.items()}):
            if any(set(pair) <= set(group) for pair in pairs):
                return [f"task {-n}" if n < 0 else f"#{n}" for n in sorted(group, key=abs)]
        return []


def publication(
    task_ids: Sequence[str], edges: Edges, local: Local, repo: Repo, backlog: Backlog
) -> Publication:
    tasks = local.listing.tasks
    mirrored = {
        tracked.task.id: tracked
        for tracked in tracked_issues(local, repo).values()
        if tracked.task and tracked.record.tracked
    }
    nodes: dict[str, Node] = {id: mirrored[id].number if id in mirrored else id for id in task_ids}
    reachable: dict[str, Node] = {
        id: tracked.number for id, tracked in mirrored.items() if tracked.number not in backlog.gone
    }
    reachable |= nodes

    def is_from_github(first: str, second: str) -> bool:
        """Sending such an edge back could restore one that a maintainer has just removed."""
        both = ((first, second), (second, first))
        return any(id in mirrored and other in mirrored[id].record.edges for id, other in both)

    own = [
        pair for id in nodes for pair in _edges_of(tasks[id], tasks) if not is_from_github(*pair)
    ]
    carried = [(reachable[a], reachable[b]) for a, b in own if a in reachable and b in reachable]
    # A parent waits for its sub-issues anyway, and an old server has no dependencies at all.
    waits = [
        pair for pair in carried if pair[0] not in edges.parent and "blockedBy" not in backlog.lacks
    ]
    for node in nodes.values():
        waits += ((other, node) for other in edges.blocks)
        waits += ((node, other) for other in edges.blocked_by)
    left = [(a, b) for a, b in own if b not in reachable and tasks[b].status != "completed"]
    return Publication(
        nodes,
        _blockers_first([tasks[id] for id in nodes if id not in mirrored], own),
        list(dict.fromkeys(waits)),
        next(iter(edges.parent), 0),
        {id: [blocker for waiting, blocker in left if waiting == id] for id in nodes},
    )


def _edges_of(task: Task, tasks: Mapping[str, Task]) -> Iterator[tuple[str, str]]:
    """Claude Code writes an edge into both of its tasks, one after the other. Either will do."""
    for other in tasks.values():
        if other.id in task.blocked_by or task.id in other.blocks:
            yield task.id, other.id
        if other.id in task.blocks or task.id in other.blocked_by:
            yield other.id, task.id


def _blockers_first(tasks: Sequence[Task], pairs: Sequence[tuple[str, str]]) -> list[Task]:
    by_id = {task.id: task for task in tasks}
    waits = {int(id): {int(b) for a, b in pairs if a == id and b in by_id} for id in by_id}
    return [by_id[str(id)] for id in graph.in_order(waits)]
