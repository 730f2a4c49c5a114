"""Keep a piece of work on top of what it should stand on: its branch, and that branch's base."""

from collections.abc import Sequence

from tasksync.git import commits, diff
from tasksync.git.commits import Commit
from tasksync.git.run_branches import issue_of
from tasksync.runner.attempt import prompt
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.state import Footing
from tasksync.runner.endings import Ending
from tasksync.runner.survey import stands_on_purged


def find(a: Attempt) -> Ending | None:
    """What the work stands on as the job begins."""
    git, tips, facts = a.clone.git, a.tips, a.issue.lease.facts
    base, branch = a.issue.view.base_for(a.number), a.clone.branch
    pull = a.issue.view.pulls.get(a.number)
    if gone := _gone(a, base, *([branch] if pull else [])):
        return gone
    if not (pull or a.orphan):
        a.update(footing=Footing(branch, base, fork=tips[base], start=tips[base]))
        return None
    head, base = tips[branch], pull.base if pull else base
    fork = commits.merge_base(git, head, tips.get(base, head))
    # GitHub may have changed its base, and left the commits of the old one in it.
    if facts and (issue_of(facts.base) or stands_on_purged(facts, head, a.run.store, tips)):
        base, fork = facts.base, facts.fork
    a.update(footing=Footing(branch, base, fork, head, head, pull.number if pull else 0))
    return None


def catch_up(a: Attempt, *, to_the_tip: bool) -> Ending | None:
    """Take in what others have pushed to its branch, and move it onto its base if it has to be."""
    view, clone = a.issue.view, a.clone
    if gone := _gone(a, base := view.base_for(a.number)):
        return gone
    names = (view.base, base, a.footing.branch)
    clone.show_branches(view.base, {name: a.tips[name] for name in names if name in a.tips})
    if _take_in_their_commits(a):
        return None
    now, tip = a.footing, a.tips[base]
    if not issue_of(now.base) and a.run.store.is_purged(now.fork, a.tips.get(now.base)):
        _note_move(a, base, clone.carry(tip, now.fork))
    # New commits on a pull request are delivered where they were made, and a rebase follows.
    elif not (now.pull and clone.head != now.pushed):
        _move_if_need_be(a, base, to_the_tip)
    return None


def bring_in_base(a: Attempt) -> None:
    """A merge keeps the commits that reviewers have read, but a stack has to stay linear."""
    stack, now = a.issue.view.stacks.get(a.number), a.footing
    if stack and len(stack.pulls) > 1:
        catch_up(a, to_the_tip=True)
    elif (tip := a.tips.get(now.base)) and not a.clone.git.reaches(a.clone.head, tip):
        _tell_of(a, a.clone.merge(tip, f"Merge {now.base} into {now.branch}"), now.base)


def _gone(a: Attempt, *branches: str) -> Ending | None:
    """GitHub takes a moment to learn of a merge, and then the job starts again from the base."""
    gone = [name for name in branches if name not in a.tips]
    return Ending("base_gone", f"the branch {gone[0]} is gone") if gone else None


def _move_if_need_be(a: Attempt, base: str, to_the_tip: bool) -> None:
    clone, git, now, tip = a.clone, a.clone.git, a.footing, a.tips[base]
    has_left_its_base = bool(issue_of(now.base)) or now.base != base
    below = [now.fork, a.tips.get(now.base, now.fork)] if has_left_its_base else []
    forks = (commits.merge_base(git, clone.head, commit) for commit in dict.fromkeys(below))
    has_strays = any(fork and not git.reaches(tip, fork) for fork in forks)
    # A workflow that is filtered by its base starts only for a head that is pushed after the move.
    facts = a.issue.lease.facts
    needs_ci = bool(now.pull and now.base != base and facts and clone.head == facts.head)
    must_be_on_tip = to_the_tip or needs_ci or issue_of(base) or _lags_in_workflows(a, tip)
    if has_strays or (must_be_on_tip and not git.reaches(clone.head, tip)):
        copy = commits.last_copy(git, clone.head, tip, below) if below else ""
        _note_move(a, base, clone.move(tip, [*below, copy] if copy else below))
        return
    a.update(footing=now._replace(base=base, fork=commits.merge_base(git, clone.head, tip)))
    if needs_ci:
        empty = Commit("", commits.tree_of(git, clone.head), (clone.head,), f"Start CI on {base}")
        clone.check_out(clone.write(empty))


def _note_move(a: Attempt, base: str, conflicts: Sequence[str]) -> None:
    tip, now = a.tips[base], a.footing
    # All that is on a pushed branch is published, unless an agent has added to it since.
    is_published = now.pushed and now.start == now.pushed and not a.counts["turns"]
    start = a.clone.head if is_published and not a.is_resumed else tip
    a.update(footing=now._replace(base=base, fork=tip, start=start))
    _tell_of(a, conflicts, base)


def _take_in_their_commits(a: Attempt) -> bool:
    """Returns whether they conflict with the work."""
    clone, old = a.clone, a.footing
    if not old.pushed or (theirs := a.tips.get(old.branch, old.pushed)) == old.pushed:
        return False
    a.update(footing=old._replace(pushed=theirs))
    is_rewound = clone.git.reaches(old.pushed, theirs)  # A person has taken commits off it.
    if clone.git.reaches(clone.head, theirs) and not is_rewound:
        return False  # That was our own push, whose reply was lost.
    own = commits.listed(clone.git, clone.head, [old.pushed])
    if old.start == old.pushed and (is_rewound or all(len(x.parents) == 1 for x in own)):
        a.update(footing=a.footing._replace(start=theirs))
        conflicts = clone.move(theirs, [old.pushed])
    else:
        conflicts = clone.merge(theirs, f"Merge what was pushed to {old.branch}")
    _tell_of(a, conflicts, old.branch)
    return bool(conflicts)


def _tell_of(a: Attempt, conflicts: Sequence[str], other_side: str) -> None:
    if conflicts:
        a.update(is_collected=False)  # Only the files have the other side, and the head does not.
        a.tell(prompt.conflict(conflicts, other_side))


def _lags_in_workflows(a: Attempt, tip: str) -> bool:
    """To GitHub, a new branch that lacks a change to a workflow looks like a change to it."""
    changes = [] if a.footing.pushed else diff.between(a.clone.git, a.footing.fork, tip)
    return any(change.path.startswith(".github/workflows/") for change in changes)
