"""Looks for a task's work on a branch. Every test is exact, and none asks how alike texts are.

1. A commit has landed if the branch reaches it, has its patch id, or gains nothing by its merge.
2. Other commits count file by file, as uncommitted changes do. A change has landed if the branch
   has had a version of the file that has it. Work that only takes back what its own branch added
   lands with that branch.
3. A change that has not landed holds the close while a branch, tag, stash or worktree may have it.
4. Otherwise it was dropped or rewritten, and the rest of the work decides.
"""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path

from tasksync.git import diff, reflog
from tasksync.git.command import Git
from tasksync.git.model import FileChange, Work
from tasksync.git.tree import changes, files_in, fingerprint, store
from tasksync.proof.verdict import Verdict, no, unknown, yes
from tasksync.proof.work import made_by, net, stashed, uncommitted_in

THROWN_AWAY = unknown("all of the work was thrown away, or rewritten where git cannot follow it")


class Search:
    """Looks for one piece of work under `homes`, the commits where it should be."""

    def __init__(self, work: Work, homes: list[str]) -> None:
        self._git, self._work, self._homes = Git.of(work.git_dir), work, homes
        # The work of an earlier stretch has no ref, so git may have collected what was dropped.
        self._commits = list(self._git.resolve(work.commits)) if work.commits else []
        self._is_whole = len(self._commits) == len(work.commits)
        self._tips = work.tips if work.tips and self._is_whole else self._commits
        self._history, self._files = cache(self._read_history), cache(partial(files_in, self._git))
        # Several steps ask about the same tip, and a branch and its remote often share one.
        self.since_fork, self._series = cache(self._read_since_fork), cache(self._read_series)

    def verdict(self, name: str) -> Verdict:
        commits = self.absent_commits()
        wanted = self.changes(commits)
        missing = [change for change in wanted if not self.has(change)]
        for place, versions in self._places({c.path for c in missing}) if missing else ():
            if kept := [c for c in missing if not all(map(self.has, self._forms(c, versions)))]:
                return no(f"{self._named(kept, commits)} not on {name}, but in {place}")
        has_rest = len(missing) < len(wanted) or len(commits) < len(self._commits)
        if self._is_whole and not missing:
            return yes(f"the work is on {name}")
        if has_rest or any(map(self.has, self.later_forms(missing))):
            return yes(f"the work is on {name}, less what was dropped or rewritten")
        return THROWN_AWAY

    def absent_commits(self) -> list[str]:
        """Step 1: the commits that git cannot find as commits."""
        git, main = self._git, self._homes[0]
        absent = git.commits(self._commits, self._homes) if self._commits else set()
        for tip in absent.intersection(self._tips):
            # A merge sees through files that were renamed meanwhile. It needs git 2.38.
            merge = _without_drivers(git).run("merge-tree", "--write-tree", main, tip)
            adds_nothing = merge.code == 0 and not changes(git, main, merge.out.decode().strip())
            if adds_nothing and not self._taken_back(tip):
                absent -= git.commits([tip], [main])
            else:
                absent -= self._picked(absent, tip)
        return [oid for oid in self._commits if oid in absent]

    def changes(self, commits: Sequence[str]) -> list[FileChange]:
        """The work file by file: what these commits come to, and what was uncommitted."""
        if not commits:
            return self._uncommitted()
        paths = {change.path for change in made_by(self._git, tuple(commits))}
        branch = [change for tip in self._tips for change in self.since_fork(tip)]
        own = [change for change in branch if change.path in paths] or branch
        taken_back = (change for tip in self._tips for change in self._taken_back(tip, paths))
        return [*own, *taken_back, *self._work.uncommitted]

    def has(self, change: FileChange) -> bool:
        """Step 2: whether a home has, or has had, a version of the file with this change."""
        versions = [
            self._files(self._homes[0])[change.path],
            *self._history(change.commit)[change.path],
        ]
        versions.sort(key=lambda version: version.new != change.new)  # an equal file needs no merge
        return any(self.is_in(change, version) for version in versions)

    def is_in(self, change: FileChange, version: FileChange, *, cleanly: bool = False) -> bool:
        """Whether the version has the file as the change left it, or gains nothing by a merge."""
        if version.path not in ("", change.path):
            return False
        if change.old and change.new and change.old_mode != change.new_mode != version.new_mode:
            return False
        if version.new == change.new or (version.new and change.old == change.new):
            return True
        if version.new == change.old or not (version.new and change.new):
            return False
        return self._gains_nothing(version.new, change.old, change.new, cleanly)

    def later_forms(self, missing: list[FileChange]) -> Iterator[FileChange]:
        """Step 4: what commits that were made here since the completion have made of these."""
        later = made_by(self._git, reflog.written_since(self._git, self._work)) if missing else []
        for change in missing:
            for form in self._forms(change, later):
                yield change._replace(path=form.path, new=form.new, new_mode=form.new_mode)

    def _picked(self, commits: set[str], tip: str) -> set[str]:
        """Those of the commits under `tip` whose patch id the first home has."""
        marks = self._git.text("cherry", self._homes[0], tip).split("\n")
        picked = commits.intersection(row[2:] for row in marks if row.startswith("-"))
        # A patch id ignores whitespace, so each file has to confirm it: as the commits leave it
        # together, which is cheap, or else commit by commit.
        made = made_by(self._git, tuple(oid for oid in self._commits if oid in picked))
        lacking = {path for path, c in net(made).items() if not self.has(c._replace(commit=tip))}
        doubted = (change for change in made if change.path in lacking)
        return picked - {c.commit for c in doubted if not self.has(c._replace(commit=tip))}

    def _uncommitted(self) -> list[FileChange]:
        """The uncommitted work, with the rest of its branch if it only takes back part of that.

        A home that never had the branch would seem to have such work already.
        """
        own = list(self._work.uncommitted)
        if not own or self._commits or not self._git.resolve([own[0].commit]):
            return own
        branch = {change.path: change for change in self.since_fork(own[0].commit)}
        if not all(c.path in branch and self.is_in(c, branch[c.path].undone) for c in own):
            return own
        whole = net([*branch.values(), *own]).values()
        return [*(change for change in own if not self.has(change)), *whole]

    def _taken_back(self, tip: str, paths: Container[str] | None = None) -> list[FileChange]:
        """The last changes under `tip` to files that a home has as they were halfway.

        If a file is added and removed, no diff from the fork shows it, though a squash from
        between the two has put it on the home.
        """
        home, found = self._homes[0], []
        for path, series in self._series(tip).items():
            if len(series) < 2 or (paths is not None and path not in paths):
                continue
            now, last, first = self._files(home)[path], series[0], series[-1]
            final = self._files(tip)[path]  # a merge may have replaced the last change
            # A home that has had a version which only the end of the series has is past halfway.
            only_final = {final.new} - {change.old for change in series}
            if now.new == first.old or any(v.new in only_final for v in self._history(tip)[path]):
                continue
            if self.is_in(last.undone, now, cleanly=True):
                found.append(last._replace(new=final.new, new_mode=final.new_mode, commit=home))
        return found

    def _forms(self, change: FileChange, versions: list[FileChange]) -> Iterator[FileChange]:
        """The versions that may have the change: a new file was moved, or undoing it would show."""
        for version in versions:
            is_moved = not (change.old or version.old) and version.new == change.new
            is_same_file = version.path == change.path
            if is_moved or (is_same_file and not self.is_in(change.undone, version, cleanly=True)):
                yield version

    def _places(self, paths: set[str]) -> Iterator[tuple[str, list[FileChange]]]:
        """Step 3: each place that work can lie in, with what it has changed."""
        git, work = self._git, self._work
        written = cache(lambda: {*work.commits, *reflog.written_since(git, work)})
        for ref, tip, at in reflog.tips(git):
            _, kind, name = ref.split("/", 2)
            is_near = (at >= int(work.began) or tip == work.tree.head) and tip not in self._homes
            # A fetch brings back a tag that was deleted, so one on another's commit must not hold.
            if is_near and (kind != "tags" or tip in written()):
                place = f"the tag {name}" if kind == "tags" else f"the branch {name}"
                yield place, self.since_fork(tip) + self._taken_back(tip, paths)
        for stash in reflog.stashes(git, work.began):
            yield "a stash", stashed(git, stash.new)
        for worktree in reflog.worktrees(work.git_dir, work.tree.root):
            if worktree.exists and (tree := fingerprint(worktree.root)):
                found = uncommitted_in(git, tree)
                store(tree.root, [c.path for c in found if c.old and c.path in paths])
                yield (
                    "a working tree",
                    found + ([] if worktree.branch else self.since_fork(tree.head)),
                )

    def _read_since_fork(self, tip: str) -> list[FileChange]:
        fork = self._git.run("merge-base", tip, *self._homes).out.decode().strip() or self._homes[0]
        return [change._replace(commit=fork) for change in changes(self._git, fork, tip)]

    def _read_series(self, tip: str) -> dict[str, list[FileChange]]:
        return self._log([tip, f"^{self._homes[0]}"], "--topo-order", "--no-merges")

    def _read_history(self, base: str) -> dict[str, list[FileChange]]:
        """Only what came after `base` counts, or a change back to an old version would pass."""
        revisions = [*self._homes, f"^{base}"] if self._git.resolve([base]) else []
        return self._log(revisions, "--diff-merges=first-parent")

    def _log(self, revisions: list[str], *options: str) -> dict[str, list[FileChange]]:
        """Each path's changes, newest first."""
        by_path = defaultdict(list)
        for version in diff.in_log(self._git, revisions, *options):
            by_path[version.path].append(version)
        return by_path

    def _gains_nothing(self, ours: str, base: str, theirs: str, cleanly: bool) -> bool:
        texts = [self._git.run("cat-file", "blob", blob or "-") for blob in (ours, base, theirs)]
        if any(text.code and blob for text, blob in zip(texts, (ours, base, theirs), strict=True)):
            return False  # it was never stored, or is a submodule
        with tempfile.TemporaryDirectory(prefix="tasksync-") as scratch:
            files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
            for file, text in zip(files, texts, strict=True):
                file.write_bytes(text.out)
            merge = self._git.run("merge-file", "-p", *map(str, files))
            if merge.code and not cleanly:
                # Lines that were added next to the change's own conflict with it. A merge that
                # keeps both sides settles that, if what the change took out has stayed out.
                # A change that only deletes cannot be told from another's edit of those lines.
                has, before, after = (Counter(text.out.splitlines()) for text in texts)
                if after - before and not (before - after) & (has - after):
                    merge = self._git.run("merge-file", "-p", "--union", *map(str, files))
        return merge.code == 0 and merge.out == texts[0].out

    def _named(self, kept: list[FileChange], commits: list[str]) -> str:
        if not commits or set(kept).issubset(self._work.uncommitted):
            more = len({change.path for change in kept}) - 1
            return f"the change to {kept[0].path!r}{f' and {more} more' if more else ''} is"
        return f"commit {commits[0][:7]} is" if len(commits) == 1 else f"{len(commits)} commits are"


def _without_drivers(git: Git) -> Git:
    """A merge driver may keep one side whatever the other has, so each one reports a conflict."""
    found = git.run("config", "--name-only", "--get-regexp", r"^merge\..*\.driver$")
    names = ["merge.union.driver", *os.fsdecode(found.out).splitlines()]
    failing = (("-c", f"{name}=false") for name in names)
    return git._replace(options=(*git.options, *chain.from_iterable(failing)))
