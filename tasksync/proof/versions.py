"""Which versions of files are new since a start, in commits, stashes and worktrees?

Only states are compared. A date can be anything and a reflog can be missing, so neither is read.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from tasksync.git import diff
from tasksync.git.command import Git, lines
from tasksync.git.model import FileChange, Start, Tree, Version
from tasksync.git.places import LOCAL, REMOTE, Places, run_of
from tasksync.git.tree import changes, fingerprint, without_by_products


class LoggedCommit(NamedTuple):
    parents: list[str]
    author: str
    committer: str


def log(git: Git, tips: Iterable[str], known: Iterable[str]) -> dict[str, LoggedCommit]:
    """The commits that `tips` reach and `known` do not. Parents come before their children."""
    old = set(known)
    if not (new := [tip for tip in tips if tip not in old]):
        return {}
    options = ("--ignore-missing", "--topo-order", "--reverse", "--format=%H %P%x00%ae%x00%ce")
    listed = git.text("log", *options, "--stdin", stdin=lines([*new, *(f"^{c}" for c in old)]))
    found = {}
    for ids, author, committer in (row.split("\0") for row in listed.split("\n") if row):
        commit, *parents = ids.split()
        found[commit] = LoggedCommit(parents, author.lower(), committer.lower())
    return found


class NewCommits:
    """The commits since a start that were not just fetched from other people.

    What `known` reaches is the session's own, unless `bases`, the tips of the base branches, reach
    it too. `theirs` are the tips of other sessions' work. What `landed` reaches is left out.
    """

    def __init__(
        self,
        git: Git,
        start: Start,
        places: Places,
        user: str,
        *,
        known: Collection[str] = (),
        bases: Collection[str] = (),
        theirs: Collection[str] = (),
        landed: Collection[str] = (),
    ) -> None:
        self._places = places.named()
        self._graph = log(git, [*self._places, *theirs], [*start.tips.split(), *landed])
        stashed = self._take_apart_stashes(places)
        local = self._reach([*places.under(LOCAL), *(w.head for w in places.worktrees), *stashed])
        remote = self._reach(places.under(REMOTE))
        # A run commits under the user's name, but what it has pushed is no session's work.
        shared = (c for ref, c in places.refs.items() if not run_of(ref))
        users = {
            commit
            for commit in local | (self._reach(shared) - self._reach(theirs))
            if user in ("", self._graph[commit].committer)
        }
        # Whoever is named in a commit, it is work if it is only here or the session stands on it.
        ours = users | (local - remote) | (self._reach(known) - self._reach(bases))
        ours -= stashed
        options = ("--no-walk=unsorted", "--diff-merges=combined")
        made = diff.in_log(git, (c for c in self._graph if c in ours), *options)
        in_stashes = diff.in_log(git, stashed, "--no-walk", "--diff-merges=first-parent")
        lying = {version[:2] for version in start.lying}
        self._changes: dict[str, list[FileChange]] = defaultdict(list)
        for change in without_by_products([*made, *in_stashes]):
            if change.commit not in stashed or (change.path, change.after) not in lying:
                self._changes[change.commit].append(change)
        self.commits = tuple(c for c in self._changes if c not in stashed)
        self._beneath: dict[str, frozenset[str]] = {}  # the changing commits that each one reaches
        for commit, logged in self._graph.items():
            below = [self._beneath[parent] for parent in logged.parents if parent in self._beneath]
            if commit in self._changes or len(below) != 1:
                below = [frozenset({commit} & self._changes.keys()).union(*below)]
            self._beneath[commit] = below[0]

    def holds_work(self, tip: str) -> bool:
        return bool(self._beneath.get(tip))

    def versions(self) -> Iterator[Version]:
        """The last version that each place has of each file that these commits changed."""
        order = {commit: number for number, commit in enumerate(self._graph)}
        seen: set[frozenset[str]] = {frozenset()}
        for tip, place in self._places.items():
            if (commits := self._beneath.get(tip, frozenset())) not in seen:
                seen.add(commits)
                yield from self._last(sorted(commits, key=order.__getitem__), place)

    def taken_out(self, tips: Iterable[str]) -> Iterator[Version]:
        """What an amend took out of a commit that is still somewhere, perhaps on the base branch.

        A tip that shares a version with such a commit has its own of that commit's other files.
        """
        for tip in filter(self.holds_work, set(tips)):
            commits = self._beneath[tip]
            has = {(c.path, c.after) for commit in commits for c in self._changes[commit]}
            paths = {path for path, _ in has}
            for other in self.commits:
                is_beside = other not in commits and not commits <= self._beneath[other]
                if is_beside and any((c.path, c.after) in has for c in self._changes[other]):
                    for change in (c for c in self._changes[other] if c.path not in paths):
                        earlier = (change.before, change.after)
                        yield Version(change.path, change.before, earlier, self._places[tip])

    def _last(self, commits: list[str], place: str) -> Iterator[Version]:
        by_path: dict[str, list[FileChange]] = defaultdict(list)
        for change in (change for commit in commits for change in self._changes[commit]):
            by_path[change.path].append(change)
        for path, series in by_path.items():
            earlier = tuple(dict.fromkeys(change.before for change in series))
            replaced: set[str] = set()
            for change in reversed(series):  # two sides of a merge can each have a last version
                if change.commit not in replaced:
                    replaced |= self._beneath[change.commit]
                    yield Version(path, change.after, earlier, place)

    def _take_apart_stashes(self, places: Places) -> set[str]:
        """The commits that hold stashed files. A stash keeps untracked ones in its third parent."""
        found = set()
        for stash in (stash for stash in places.stashes if stash.commit in self._graph):
            parents = self._graph[stash.commit].parents
            found |= {stash.commit, *parents[2:]}
            del parents[1:2]  # this parent holds the index
        return found

    def _reach(self, tips: Iterable[str]) -> set[str]:
        found, waiting = set(), list(tips)
        while waiting:
            if (commit := waiting.pop()) in self._graph and commit not in found:
                found.add(commit)
                waiting += self._graph[commit].parents
        return found


def uncommitted(tree: Tree, lying: Collection[Version] = ()) -> list[Version]:
    """What only this worktree has, less what was `lying` there before."""
    place = f"the worktree {tree.root}"
    found = [
        Version(change.path, change.after, (change.before,), place)
        for change in changes(Git.of(tree.git_dir), tree.head, tree.id)
    ]
    found += (
        Version(path, f"unpushed {commit}", place=f"a commit of the submodule {tree.root}/{path}")
        for path in _submodules(tree.root)
        for commit in _unpushed(f"{tree.root}/{path}")
    )
    before = {version[:2] for version in lying}
    edited = {version.path: (version.state,) for version in lying if version.place == place}
    return [
        version._replace(earlier=version.earlier + edited.get(version.path, ()))
        for version in found
        if version[:2] not in before
    ]


def trees(places: Places, own: Tree | None = None) -> Iterator[Tree]:
    """The fingerprint of each worktree that still exists. `own` has been taken already."""
    yield from [own] if own else []
    for root in (worktree.root for worktree in places.worktrees):
        is_new = not (own and own.root == root) and os.path.exists(f"{root}/.git")
        if is_new and (tree := fingerprint(root)):
            yield tree


def _submodules(root: str) -> list[str]:
    if not os.path.isfile(f"{root}/.gitmodules"):
        return []
    rows = (row.split("\t", 1) for row in Git(root).fields("ls-files", "--stage", "-z"))
    paths = (path for about, path in rows if about.startswith(diff.SUBMODULE))
    return [path for path in paths if os.path.exists(f"{root}/{path}/.git")]


def _unpushed(root: str) -> list[str]:
    """The repository can name a submodule's commit that nobody else is able to fetch."""
    local = ("HEAD", "--branches", "--glob=refs/stas[h]")
    commits = Git(root).text("rev-list", *local, "--not", "--remotes", "--").split()
    return [*commits, *(c for path in _submodules(root) for c in _unpushed(f"{root}/{path}"))]
