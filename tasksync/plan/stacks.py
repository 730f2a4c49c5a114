"""Which issues form a stack, and what each one's pull request stands on. Pure.

Nothing is stored about a stack. A run's branch is named after its issue, and a pull request's base
names the branch below it, so every machine sees the same stacks on GitHub.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tasksync.github.model import RUN_BRANCH, Backlog, Issue, PullRequest, pr_number
from tasksync.plan import graph, prs
from tasksync.plan.model import Item

Chain = tuple[PullRequest, ...]  # from the bottom up


class Stack(NamedTuple):
    issues: tuple[int, ...]  # in an order that their blockers allow
    pulls: Mapping[int, PullRequest]  # the open ones that runs have made, by issue
    main: Chain  # the longest chain that stands on a branch which is not a run's
    is_growing: bool  # more issues are to be built on it, so it has to be one chain

    def chain_to(self, pull: PullRequest) -> Chain:
        """The pull request and the open ones below it, as they stand on GitHub."""
        by_branch = {other.branch: other for other in self.pulls.values()}
        chain = [pull]
        while (lower := by_branch.get(chain[0].base)) and lower not in chain:
            chain.insert(0, lower)
        return tuple(chain)

    def below(self, number: int) -> Chain:
        """What the issue's pull request should stand on."""
        if (pull := self.pulls.get(number)) is None:
            return self.main
        chain = self.chain_to(pull)
        is_loose = self.is_growing or issue_of(chain[0].base)
        first_apart = next((other for other in chain if other not in self.main), None)
        return self.main if is_loose and first_apart == pull else chain[:-1]


def issue_of(branch: str) -> int:
    """The issue that a run made this branch for, or 0."""
    found = re.match(rf"{RUN_BRANCH}([1-9]\d{{0,8}})-", branch)
    return int(found[1]) if found else 0


def run_pulls(backlog: Backlog) -> dict[int, PullRequest]:
    """The open pull requests that runs have made, by issue."""
    ours = (pr for pr in backlog.prs.values() if pr.state == "OPEN" and prs.is_of_a_run(pr))
    found = {issue_of(pr.branch): pr for pr in sorted(ours, key=lambda pr: -pr.number)}
    return {number: pr for number, pr in found.items() if number}


def carrier(issue: Issue, pulls: Mapping[int, PullRequest]) -> PullRequest | None:
    """The run's pull request with the issue's work: its own, or one that it was merged into."""
    linked = set(map(pr_number, issue.open_pulls))
    merged_into = (pr for pr in pulls.values() if pr.number in linked) if linked else iter(())
    return pulls.get(issue.number) or next(merged_into, None)


def find(items: Mapping[int, Item], backlog: Backlog, *, building: bool) -> dict[int, Stack]:
    """The stack of each issue that is in one. Unless `building`, only pull requests join issues."""
    issues = {number: item.issue for number, item in items.items() if item.is_listed}
    pulls = {number: pr for number, pr in run_pulls(backlog).items() if number in issues}
    blockers = {
        number: [x.number for x in issue.blockers if not x.elsewhere and x.number in issues]
        for number, issue in issues.items()
    }
    joins = [(n, blocker) for n in issues for blocker in blockers[n]] if building else []
    joins += [(n, issue_of(pr.base)) for n, pr in pulls.items() if issue_of(pr.base)]
    for number, issue in issues.items():
        if number not in pulls and (into := carrier(issue, pulls)):
            joins.append((number, issue_of(into.branch)))

    neighbours = defaultdict(set)
    for first, second in joins:
        neighbours[first].add(second)
        neighbours[second].add(first)
    stacks: dict[int, Stack] = {}
    for group in graph.cycles(neighbours):  # With edges both ways, these are the joined groups.
        members = issues.keys() & group
        order = graph.in_order({n: members.intersection(blockers[n]) for n in members})
        is_growing = building and any(not issues[number].open_pulls for number in members)
        stack = Stack(tuple(order), {n: pulls[n] for n in order if n in pulls}, (), is_growing)
        stacks |= dict.fromkeys(order, stack._replace(main=_main_chain(stack)))
    return stacks


def _main_chain(stack: Stack) -> Chain:
    chains = map(stack.chain_to, sorted(stack.pulls.values(), key=lambda pr: pr.number))
    return max((chain for chain in chains if not issue_of(chain[0].base)), key=len, default=())
