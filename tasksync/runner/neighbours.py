"""What lies around an issue: its parent, its blockers, and what other runs are working on."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tasksync.git import commits, diff
from tasksync.git.command import Git
from tasksync.github.model import Issue, PullRequest
from tasksync.plan.runs import RunView
from tasksync.runner.pull_request.facts import Conflict
from tasksync.runner.tracker import Tracker
from tasksync.runner.workspace.store import Store

MOST = 20  # of each kind
_TEMPLATE = r"(?i)(\.github/|docs/)?pull_request_template(\.md|\.txt)?"


class OtherWork(NamedTuple):
    issue: Issue
    pull: int  # 0 while its agent is at work
    files: tuple[str, ...] = ()


class Neighbours(NamedTuple):
    parent: Issue | None
    blockers: list[Issue]
    others: list[OtherWork]
    template: str


def of(
    issue: Issue,
    tracker: Tracker,
    store: Store,
    whole: RunView,
    pulls: Mapping[int, PullRequest],
    tips: Mapping[str, str],
) -> Neighbours:
    """Only labelled issues and the pull requests of runs, since nobody vouches for other text."""
    links = (*filter(None, [issue.parent]), *issue.blockers[:MOST])
    numbers = [link.number for link in links if not link.elsewhere]
    linked = tracker.labelled(numbers) if numbers else {}
    parent = (
        linked.get(issue.parent.number) if issue.parent and not issue.parent.elsewhere else None
    )
    blockers = [linked[x.number] for x in issue.blockers if not x.elsewhere and x.number in linked]
    newest = sorted(pulls, key=lambda number: -pulls[number].number)
    numbers = [n for n in dict.fromkeys([*whole.holders, *newest]) if n in whole.items]
    others = [
        OtherWork(whole.items[n].issue, pulls[n].number, _files(store, pulls[n], tips))
        if n in pulls
        else OtherWork(whole.items[n].issue, 0)
        for n in [number for number in numbers if number != issue.number][:MOST]
    ]
    return Neighbours(
        parent, blockers, others, _template(store.git, tips[whole.backlog.default_branch])
    )


def conflicts(
    git: Git,
    head: str,
    files: set[str],
    store: Store,
    others: list[PullRequest],
    tips: Mapping[str, str],
) -> tuple[Conflict, ...]:
    """By a trial merge with each of those pull requests that changes one of the same files."""
    near = [pull for pull in others if files.intersection(_files(store, pull, tips))][:MOST]
    found = (Conflict(pull.number, commits.merge(git, head, tips[pull.branch])[1]) for pull in near)
    return tuple(conflict for conflict in found if conflict.files)


def changed_files(git: Git, fork: str, head: str) -> set[str]:
    return {change.path for change in diff.between(git, fork, head)}


def _files(store: Store, pull: PullRequest, tips: Mapping[str, str]) -> tuple[str, ...]:
    head, base = tips.get(pull.branch), tips.get(pull.base)
    return store.changed_files(head, base) if head and base else ()


def _template(git: Git, commit: str) -> str:
    """From the default branch, as GitHub takes it."""
    names = git.fields("ls-tree", "-z", "--name-only", commit, "--", ".", ".github/", "docs/")
    if found := next((name for name in names if re.fullmatch(_TEMPLATE, name)), None):
        return git.run("cat-file", "blob", f"{commit}:{found}").out.decode("utf-8-sig", "replace")
    return ""
