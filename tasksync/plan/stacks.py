"""Which issues form a stack, and what each one's pull request stands on. Pure.

Nothing is stored about a stack. A run's branch is named after its issue, and a pull request's base
names the branch below it, so every machine sees the same stacks on GitHub.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tasksync.git.run_branches import issue_of
from tasksync.github.model import Backlog, Issue, PullRequest, pr_number
from tasksync.plan import graph, prs
from tasksync.plan.model import Item

Chain = tuple[PullRequest, ...]  # from the bottom up


class Stack(NamedTuple):
    issues: tuple[int, ...]  # in the order in which runs take them, which their blockers allow
    pulls: Mapping[int, PullRequest]  # the open ones that runs have made, by issue
    chains: Mapping[int, Chain]  # each of those and the open ones below it, as they are on GitHub
    main: Chain  # the longest chain that stands on a branch which is not a run's
    is_growing: bool  # more issues are to be built on it, so it has to be one chain

    def below(self, number: int) -> Chain:
        """What the issue's pull request should stand on."""
        if (chain := self.chains.get(number)) is None:
            return self.main
        is_loose = self.is_growing or issue_of(chain[0].base)
        is_first_apart = chain[:-1] == self.main[: len(chain) - 1] and chain[-1] not in self.main
        return self.main if is_loose and is_first_apart else chain[:-1]

    def from_the_bottom(self) -> list[int]:
        """Its issues: those of the main chain, of the other pull requests, and those to come."""
        chains = (self.main, *self.chains.values())
        built = (issue_of(pull.branch) for chain in chains for pull in chain)
        return list(dict.fromkeys([*(n for n in built if n in self.pulls), *self.issues]))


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
    # An open pull request carries those above it, even if its issue has left the backlog.
    pulls = run_pulls(backlog)
    by_branch = {pull.branch: pull for pull in pulls.values()}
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
    turns = {n: turn for turn, n in enumerate(sorted(issues, key=lambda n: items[n].rank))}
    stacks: dict[int, Stack] = {}
    for group in graph.cycles(neighbours):  # With edges both ways, these are the joined groups.
        order = _in_order({number: turns[number] for number in group if number in turns}, blockers)
        own = {number: pulls[number] for number in order if number in pulls}
        chains = {number: _chain_to(pull, by_branch) for number, pull in own.items()}
        grounded = (chain for chain in chains.values() if not issue_of(chain[0].base))
        main = max(grounded, key=lambda chain: (len(chain), -chain[-1].number), default=())
        is_growing = building and any(not issues[number].open_pulls for number in order)
        stacks |= dict.fromkeys(order, Stack(order, own, chains, main, is_growing))
    return stacks


def _in_order(turns: Mapping[int, int], blockers: graph.Graph) -> tuple[int, ...]:
    """Each issue after its blockers, and otherwise by its turn."""
    numbers = {turn: number for number, turn in turns.items()}
    waits = {turn: {turns[x] for x in blockers[n] if x in turns} for n, turn in turns.items()}
    return tuple(numbers[turn] for turn in graph.in_order(waits))


def _chain_to(pull: PullRequest, by_branch: Mapping[str, PullRequest]) -> Chain:
    downwards = {pull.branch: pull}
    while pull.base in by_branch and pull.base not in downwards:
        pull = by_branch[pull.base]
        downwards[pull.branch] = pull
    return tuple(reversed(downwards.values()))
