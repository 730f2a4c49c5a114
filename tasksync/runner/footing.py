"""Keep a piece of work on top of what it should stand on: its branch, and that branch's base."""

from collections.abc import Mapping
from typing import NamedTuple

from tasksync.git import commits, diff
from tasksync.git.command import Git
from tasksync.github.model import PullRequest
from tasksync.plan.stacks import issue_of
from tasksync.runner.model import Footing
from tasksync.runner.pull_request.facts import Facts
from tasksync.runner.workspace.clone import Clone

Tips = Mapping[str, str]  # of the remote's branches


class CaughtUp(NamedTuple):
    footing: Footing
    conflicts: tuple[str, ...] = ()  # files that the clone has with their markers
    other_side: str = ""  # the branch that they conflict with


def of_new_work(branch: str, base: str, tips: Tips) -> Footing:
    return Footing(branch, base, fork=tips[base], start=tips[base])


def of_pull(git: Git, pull: PullRequest, facts: Facts | None, tips: Tips) -> Footing:
    """GitHub may have changed its base, and left the commits of the old one in it."""
    head = tips[pull.branch]
    if facts and issue_of(facts.base):
        base, fork = facts.base, facts.fork
    else:
        base, fork = pull.base, commits.merge_base(git, head, tips.get(pull.base, head))
    return Footing(pull.branch, base, fork, pushed=head, start=head, pull=pull.number)


def catch_up(clone: Clone, old: Footing, base: str, tips: Tips, *, to_the_tip: bool) -> CaughtUp:
    """Take in what others have pushed to its branch, and move it onto `base` if it has to be."""
    caught = _with_their_commits(clone, old, tips.get(old.branch, "") if old.pushed else "")
    now = caught.footing
    # New commits on a pull request are delivered where they were made, and a rebase follows.
    if caught.conflicts or (now.pushed and clone.head != now.pushed):
        return caught
    git, tip = clone.git, tips[base]
    has_left_its_base = bool(issue_of(now.base)) or now.base != base
    below = [now.fork, tips.get(now.base, now.fork)] if has_left_its_base else []
    forks = (commits.merge_base(git, clone.head, commit) for commit in dict.fromkeys(below))
    has_strays = any(fork and not git.reaches(tip, fork) for fork in forks)
    must_be_on_tip = to_the_tip or issue_of(base) or _lags_in_workflows(git, now, tip)
    if not has_strays and (not must_be_on_tip or git.reaches(clone.head, tip)):
        return CaughtUp(now._replace(base=base, fork=commits.merge_base(git, clone.head, tip)))
    copy = commits.last_copy(git, clone.head, tip, below) if below else ""
    conflicts = clone.move(tip, [*below, copy] if copy else below)
    moved = now._replace(base=base, fork=tip, start=clone.head if now.pushed else tip)
    return CaughtUp(moved, conflicts, base)


def merge_base_in(clone: Clone, now: Footing, tips: Tips) -> CaughtUp:
    """For a pull request that conflicts. A merge keeps the commits that reviewers have read."""
    if clone.git.reaches(clone.head, tip := tips[now.base]):
        return CaughtUp(now)
    conflicts = clone.merge(tip, f"Merge {now.base} into {now.branch}")
    return CaughtUp(now, conflicts, now.base)


def _with_their_commits(clone: Clone, old: Footing, theirs: str) -> CaughtUp:
    if theirs in ("", old.pushed):
        return CaughtUp(old)
    new = old._replace(pushed=theirs)
    is_rewound = clone.git.reaches(old.pushed, theirs)  # A person has taken commits off it.
    if clone.git.reaches(clone.head, theirs) and not is_rewound:
        return CaughtUp(new)  # That was our own push, whose reply was lost.
    own = commits.listed(clone.git, clone.head, [old.pushed])
    if old.start == old.pushed and (is_rewound or all(len(x.parents) == 1 for x in own)):
        return CaughtUp(new._replace(start=theirs), clone.move(theirs, [old.pushed]), old.branch)
    return CaughtUp(new, clone.merge(theirs, f"Merge what was pushed to {old.branch}"), old.branch)


def _lags_in_workflows(git: Git, footing: Footing, tip: str) -> bool:
    """To GitHub, a new branch that lacks a change to a workflow looks like a change to it."""
    changes = [] if footing.pushed else diff.between(git, footing.fork, tip)
    return any(change.path.startswith(".github/workflows/") for change in changes)
