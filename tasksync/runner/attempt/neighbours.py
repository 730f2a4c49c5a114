"""What lies around an issue: its parent, its blockers, and what other runs are working on."""

import re
from collections.abc import Mapping, Sequence

from tasksync.git import commits, diff
from tasksync.git.command import Git
from tasksync.github.model import Link, PullRequest
from tasksync.github.pulls import Opened
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.prompt import Neighbours, OtherWork
from tasksync.runner.pull_request.facts import Conflict

MOST = 20  # of each kind
_TEMPLATE = r"(?i)(\.github/|docs/)?pull_request_template(\.md|\.txt)?"


def of(a: Attempt) -> Neighbours:
    """Only labelled issues and the pull requests of runs, since nobody vouches for other text."""
    issue, whole, pulls = a.item.issue, a.issue.surveyed, a.issue.view.pulls
    links = (*filter(None, [issue.parent]), *issue.blockers[:MOST])
    numbers = [link.number for link in links if not link.elsewhere]
    linked = a.issue.labelled(numbers) if numbers else {}
    parent = issue.parent.number if issue.parent and not issue.parent.elsewhere else 0
    blockers = [linked[x.number] for x in issue.blockers if not x.elsewhere and x.number in linked]
    newest = sorted(pulls, key=lambda number: -pulls[number].number)
    busy = dict.fromkeys([*whole.holders, *a.run.at_work, *newest])
    others = [
        OtherWork(whole.items[n].issue, pulls[n].number, _files(a, pulls[n], a.tips))
        if n in pulls
        else OtherWork(whole.items[n].issue, 0)
        for n in [number for number in busy if number in whole.items and number != a.number][:MOST]
    ]
    waiting = [x.issue for x in whole.items.values() if Link(a.number) in x.issue.blockers]
    waiting = [one for one in waiting if one.open][:MOST]
    template = _template(a.clone.git, a.tips[whole.base])
    return Neighbours(linked.get(parent), blockers, waiting, others, template)


def conflicts(
    a: Attempt, others: Sequence[PullRequest | Opened], tips: Mapping[str, str]
) -> tuple[Conflict, ...]:
    """By a trial merge with each of those pull requests that changes one of the same files."""
    git, head = a.clone.git, a.clone.head
    files = {change.path for change in diff.between(git, a.fork, head)} if others else set()
    near = [pull for pull in others if files.intersection(_files(a, pull, tips))][:MOST]
    found = (Conflict(pull.number, commits.merge(git, head, tips[pull.branch])[1]) for pull in near)
    return tuple(conflict for conflict in found if conflict.files)


def _files(a: Attempt, pull: PullRequest | Opened, tips: Mapping[str, str]) -> tuple[str, ...]:
    head, base = tips.get(pull.branch), tips.get(pull.base)
    return a.run.store.changed_files(head, base) if head and base else ()


def _template(git: Git, commit: str) -> str:
    names = git.fields("ls-tree", "-z", "--name-only", commit, "--", ".", ".github/", "docs/")
    if found := next((name for name in names if re.fullmatch(_TEMPLATE, name)), None):
        return git.run("cat-file", "blob", f"{commit}:{found}").out.decode("utf-8-sig", "replace")
    return ""
