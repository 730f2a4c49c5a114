"""Which commits were made in this repository since a task started, and in whose worktree."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from tasksync.git.command import Git, GitFailed, lines
from tasksync.git.model import Start, Work

STASH = "refs/stash"
_CLOCK_SKEW = 86400  # how far back a later commit from another machine may be dated
_WORKTREE = re.compile(
    r"^worktree (.*?)\n(?:bare|HEAD (\w+)\n(?:branch ([^\n]+)|detached))$", re.DOTALL | re.MULTILINE
)
# Reflog messages of steps that write no new work. Any tool may write a message of its own, so
# those that do are not listed.
_ONLY_MOVES = re.compile(
    r"$|(checkout|reset|clone|fetch|pull|branch|push|initial pull)\b|rebase\b[^:]*(?<!\(fixup\))"
    r"(?<!\(squash\))(?<!\(reword\))(?<!\(continue\)):|(merge|cherry-pick)[^:]*: fast-forward",
    re.IGNORECASE,
)
_REWRITES = re.compile(r"commit \(amend\)|(rebase|pull)[^:]*\(finish\)")
_LEFT_DETACHED = re.compile(r"checkout: moving from ([0-9a-f]{40,64}) to ")


class Worktree(NamedTuple):
    root: str
    head: str  # "" before its first commit
    branch: str  # a full ref; "" if detached
    log: str  # the name of its HEAD's reflog

    @property
    def exists(self) -> bool:
        return os.path.exists(f"{self.root}/.git")


class Entry(NamedTuple):
    old: str  # "" if the ref last moved before the time asked for
    new: str
    message: str


class Tip(NamedTuple):
    ref: str
    commit: str
    at: int  # when it was committed


class Commit(NamedTuple):
    parents: list[str]
    at: int
    identity: str  # what a rebase keeps: the author, their date and the subject


class Made(NamedTuple):
    commits: tuple[str, ...] = ()  # oldest first
    tips: tuple[str, ...] = ()
    holders: frozenset[str] = frozenset()  # the commits, and those that build on one of them
    branches: tuple[str, ...] = ()  # the local ones that hold a commit, as full refs


def worktrees(git_dir: str, own_root: str) -> list[Worktree]:
    logs, folder = {}, f"{git_dir}/worktrees"
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        with suppress(OSError), open(f"{folder}/{name}/gitdir", "rb") as file:
            dot_git = os.path.join(folder, name, os.fsdecode(file.read()).removesuffix("\n"))
            logs[os.path.realpath(os.path.dirname(dot_git))] = f"worktrees/{name}/HEAD"
    found = []
    listed = Git.of(git_dir).text("worktree", "list", "--porcelain")
    for path, head, branch in _WORKTREE.findall(listed):
        root = os.path.realpath(path)
        if root not in logs and own_root not in logs:
            root = own_root  # in a submodule, git lists its git directory as the main worktree
        if head:
            found.append(Worktree(root, head.strip("0") and head, branch, logs.get(root, "HEAD")))
    return found


def read(git: Git, refs: Iterable[str], since: float) -> dict[str, list[Entry]]:
    """Each ref's reflog from the second of `since` on, oldest first."""
    options = (
        "-g",
        "-z",
        "--date=unix",
        f"--max-age={int(since)}",
        "--format=%H %gD %gs",
        "--stdin",
    )
    logs: dict[str, list[Entry]] = {}
    for row in reversed(git.fields("log", *options, "--", stdin=lines(refs))):
        new, selector, message = row.split(" ", 2)
        log = logs.setdefault(selector.rpartition("@{")[0], [])
        log.append(Entry(log[-1].new if log else "", new, message))
    return logs


def every(git: Git, worktrees: list[Worktree], since: float) -> dict[str, list[Entry]]:
    """The reflogs of the local branches, the stash and each worktree's HEAD."""
    heads = (worktree.log for worktree in worktrees if worktree.head)
    return read(git, [*git.refs("refs/heads", STASH), *heads], since)


def stashes(git: Git, since: float) -> list[Entry]:
    return read(git, [STASH], since).get(STASH, []) if git.refs(STASH) else []


def tips(git: Git) -> list[Tip]:
    """The commit of each local branch, remote branch and tag, in that order."""
    # For an annotated tag, the fields with a star describe its commit.
    form = "%(refname) %(objectname) %(*objectname) %(committerdate:unix)%(*committerdate:unix)"
    listed = git.text("for-each-ref", f"--format={form}", "refs/heads", "refs/remotes", "refs/tags")
    rows = (row.split(" ") for row in listed.split("\n") if row)
    return [Tip(ref, tagged or oid, int(at)) for ref, oid, tagged, at in rows if at]


def written_since(git: Git, work: Work) -> tuple[str, ...]:
    """The commits that were written in this repository after the work was recorded."""
    logs = every(git, worktrees(work.git_dir, work.tree.root), work.at)
    found = _written(entry for ref, log in logs.items() if ref != STASH for entry in log)
    return tuple(sorted(found - set(work.commits)))


def made_since(git: Git, start: Start, found: list[Worktree], foreign: Mapping[str, str]) -> Made:
    """`foreign` has the branch of each worktree that is another session's, by its root."""
    ours = [worktree for worktree in found if worktree.root not in foreign]
    named = tips(git)
    local = {tip.ref: tip.commit for tip in named if tip.ref.startswith("refs/heads/")}
    logs = read(git, [*local, *(worktree.log for worktree in found)], start.at)
    moved = [tip for tip in named if tip.ref in local and tip.at >= int(start.at)]
    if _lacks_logs(git, start, logs, ours, moved):
        raise GitFailed("git keeps no reflog here, so new commits look like pulled ones.")

    def entries(names: Iterable[str]) -> list[Entry]:
        return [entry for name in names for entry in logs.get(name, ())]

    on_heads = entries(worktree.log for worktree in ours)
    on_branches = entries(local.keys() - foreign.values())
    by_others = entries(worktree.log for worktree in found if worktree.root in foreign)
    made = (_written(on_heads) | (_written(on_branches) - _written(by_others))) - set(start.earlier)
    heads = {*local.values(), *(worktree.head for worktree in ours)}
    others = {tip.commit for tip in named if tip.ref not in local}
    left = _surviving(git, made, on_heads + on_branches, heads, others, start.at)
    return left._replace(branches=tuple(ref for ref, oid in local.items() if oid in left.holders))


def _lacks_logs(
    git: Git, start: Start, logs: dict[str, list[Entry]], ours: list[Worktree], moved: list[Tip]
) -> bool:
    """Whether a commit may be in no reflog, since those are off or were emptied.

    `logs` begin at the start, and `moved` are the local branches with a commit that recent.
    """

    def is_kept(name: str) -> bool:
        """A log that has expired still exists. A bare repository starts none for a branch."""
        return name in logs or git.run("reflog", "exists", name).code == 0

    was, logged = start.tree, {entry.new for log in logs.values() for entry in log}
    if was and any(w.root == was.root and w.head != was.head and w.log not in logs for w in ours):
        return True
    unlogged = (tip.ref for tip in moved if tip.commit not in logged)
    is_emptied = any(is_kept(ref) and not read(git, [ref], 0) for ref in unlogged)
    return is_emptied or not any(is_kept(worktree.log) for worktree in ours)


def _written(entries: Iterable[Entry]) -> set[str]:
    """The commits that these steps wrote, as opposed to moved to."""
    return {entry.new for entry in entries if not _ONLY_MOVES.match(entry.message)}


def _surviving(
    git: Git, made: set[str], entries: list[Entry], heads: set[str], others: set[str], since: float
) -> Made:
    """What has become of the commits in `made`: each stands, was rebased, or is gone."""
    if not made:
        return Made()
    rewrites = [entry for entry in entries if entry.old and _REWRITES.match(entry.message)]
    left = {found[1] for entry in entries if (found := _LEFT_DETACHED.match(entry.message))}
    graph = _graph(git, made | heads | others | left | {e.new for e in entries}, since)
    recent = [oid for oid, commit in graph.items() if commit.at >= int(since)]
    made = made.intersection(recent)

    local = _reach(graph, heads)
    # A pushed, tagged or detached commit needs no local branch, unless it was rewritten since.
    elsewhere = _reach(graph, others | left)
    for entry in rewrites:
        elsewhere -= _reach(graph, [entry.old]) - _reach(graph, [entry.new])
    standing = local | elsewhere
    rebased = {graph[oid].identity for oid in made - standing}
    commits = [o for o in recent if o in standing and (o in made or graph[o].identity in rebased)]

    built_on = _reach(graph, [parent for oid in commits for parent in graph[oid].parents])
    holders = set(commits)
    for oid, commit in graph.items():
        if not holders.isdisjoint(commit.parents):
            holders.add(oid)
    last = tuple(oid for oid in commits if oid not in built_on)
    return Made(tuple(commits), last, frozenset(holders))


def _graph(git: Git, tips: set[str], since: float) -> dict[str, Commit]:
    """Recent history, parents first."""
    oldest = f"--max-age={max(0, int(since) - _CLOCK_SKEW)}"
    options = ("-z", "--date-order", "--reverse", oldest, "--format=%H%n%P%n%ct%n%at %ae %s")
    output = git.fields("log", *options, "--ignore-missing", "--stdin", stdin=lines(sorted(tips)))
    rows = (row.split("\n", 3) for row in output)
    return {oid: Commit(parents.split(), int(at), who) for oid, parents, at, who in rows}


def _reach(graph: Mapping[str, Commit], tips: Iterable[str]) -> set[str]:
    reached, waiting = set(), list(tips)
    while waiting:
        oid = waiting.pop()
        if oid in graph and oid not in reached:
            reached.add(oid)
            waiting += graph[oid].parents
    return reached
