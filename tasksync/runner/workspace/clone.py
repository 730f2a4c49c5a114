"""A job's private clone: lay commits out in it, and take the agent's work from it as commits."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tasksync import safe_files
from tasksync.git import base_file, commits, diff
from tasksync.git.command import Git, lines
from tasksync.git.commits import Commit, Committer
from tasksync.git.diff import FileChange
from tasksync.git.folder import Folder, remove
from tasksync.git.included import NAME as INCLUDE_LIST
from tasksync.git.included import included_files
from tasksync.runner.workspace import history_rules, untracked, users_files
from tasksync.runner.workspace.sandbox import placeholders
from tasksync.runner.workspace.sandbox_claude import denied_files
from tasksync.runner.workspace.sandbox_tools import is_within
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.submodules import Origin, Submodules
from tasksync.runner.workspace.untracked import CACHES
from tasksync.runner.workspace.workplace import Workplace
from tasksync.text import screen

__all__ = ["CACHES", "Clone", "Collected", "Private", "git_dir_in", "keep_folders", "path_in"]

_BY_PRODUCTS = (*CACHES, "/.tasksync/", "/.claude/worktrees/")
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


class Private(NamedTuple):
    """What lies in the clone and is no part of the work. It is stored, for after a kill."""

    included: tuple[str, ...] = ()  # copied from the user's checkout
    leftovers: tuple[FileChange, ...] = ()  # what `setup` did to files that are not ignored
    prepared_at: str = ""  # the commit on which it did that
    made: tuple[str, ...] = ()  # all that was untracked after `setup`


class Collected(NamedTuple):
    nested: tuple[str, ...] = ()  # repositories inside the clone
    submodules: tuple[str, ...] = ()  # those with work that is on no remote of theirs
    strays: Mapping[str, str] = {}  # the stash and other branches, where they have other commits

    @property
    def has_loose_ends(self) -> bool:
        """Whether some of the work is in no commit."""
        return bool(self.nested or self.submodules)


def path_in(job_folder: str, place: Workplace) -> str:
    """Not under .git or Claude Code's own folder, where it refuses to edit files."""
    return f"{job_folder}/{place.binding.repo.name.rpartition('/')[2].lstrip('.') or 'clone'}"


class Clone:
    def __init__(
        self, job_folder: str, place: Workplace, store: Store, committer: Committer, branch: str
    ) -> None:
        """The job's own bare repository must be there already, at `git_dir_in`."""
        self.path, self.git_dir = path_in(job_folder, place), git_dir_in(job_folder)
        self.git: Git = store.at(self.git_dir)
        self.branch, self.head, self._files, self.private = branch, "", "", Private()
        self.base = ""  # the base branch's tip when the job began
        self.turns = 0  # how often the agent's work has been collected
        self._denied = denied_files(place.root, self.path) if place.settings.run.sandbox else []
        self._aside = f"{job_folder}/.aside"
        self.subjects: dict[str, str] = {}  # of the agent's own commits, by commit
        self.missing: list[str] = []  # submodules that could not be fetched
        self._place, self._store, self._committer = place, store, committer
        self._name, self._email = self.git.user()
        self.folder = Folder(self.path, self.git_dir, self.git, self._config())
        self._submodules = Submodules(self.folder, store)
        self._refs: dict[str, str] = {}
        self._has_work: dict[tuple[str, str], bool] = {}  # Every step of a job asks.
        self._final: set[str] = set()  # commits that need no more signing

    def show_branches(self, default: str, tips: Mapping[str, str]) -> None:
        """From the next `check_out` on, the agent sees these as the remote's branches."""
        remote = f"refs/remotes/{self._place.remote}"
        self._refs |= {f"{remote}/{name}": f"{commit}\n" for name, commit in tips.items()}
        self._refs[f"{remote}/HEAD"] = f"ref: {remote}/{default}\n"
        if not self.head:
            self.base = tips[default]
            self._refs[f"refs/heads/{default}"] = f"{tips[default]}\n"
            self._submodules.origin = Origin(self._store.url, self._place.git_dir, tips[default])
            # Git LFS looks for its settings in HEAD.
            Path(self.git_dir, "HEAD").write_text(f"{tips[default]}\n")

    def check_out(self, commit: str, files: str = "", merging: str = "") -> None:
        """`files` is a tree to lay out in place of the commit's own, as after a conflict."""
        self.head, tree = commit, files or commit
        self._files = tree
        laid = self._with_leftovers(tree)
        self._write_excludes()
        self.folder.lay(laid, self._store.remote.login)
        self.missing = list(self._submodules.lay(tree))
        texts = self._refs | {"info/exclude": self._excludes(for_agent=True)}
        texts |= {"MERGE_HEAD": f"{merging}\n"} if merging else {}
        self.folder.point(commit, self.branch, texts, tree if laid != tree else "", self._denied)
        self._refs.clear()  # From here on, they are the agent's to move.

    def recall(self, head: str, private: Private) -> None:
        """Take over a clone that a killed run had left at this commit."""
        self.head, self.private = head, private
        self._submodules.recall(head)
        aside = (path for path in Path(self._aside).rglob("*") if not path.is_dir())
        self._bring_back(str(path.relative_to(self._aside)) for path in aside)

    @contextmanager
    def visiting(self, commit: str) -> Iterator[None]:
        head = self.head
        self.check_out(commit)
        try:
            yield
        finally:
            self.check_out(head)

    def merge(self, other: str, message: str) -> tuple[str, ...]:
        """Returns the files that conflict. Then the merge is left started, for the agent."""
        merged = commits.merge(self.git, self.head, other)
        if merged.conflicts:
            self.check_out(self.head, merged.tree, merging=other)
        else:
            self.check_out(self.write(Commit("", merged.tree, (self.head, other), message)))
        return merged.conflicts

    def move(self, onto: str, below: Sequence[str]) -> tuple[str, ...]:
        """Rebase the work. Returns the files that conflict, which are left with their markers."""
        head, final = commits.move(self.git, self.head, onto, below, self._committer)
        self._final |= self.git.commits([head], [onto])
        if not final.conflicts and final.tree != commits.tree_of(self.git, head):
            head = self.write(Commit("", final.tree, (head,), "Keep what earlier merges changed"))
        self.check_out(head, final.tree)
        return final.conflicts

    def carry(self, onto: str, fork: str) -> tuple[str, ...]:
        """Move only the work since `fork` onto a base whose history no longer has that commit.

        Returns the files that conflict, as `move` does.
        """
        purged = {change.path for change in diff.between(self.git, fork, onto)}
        own = {change.path for change in diff.in_log(self.git, [self.head, f"^{fork}"])}
        conflicts = self.move(onto, [fork])
        # A commit that does not apply keeps its own version of a file, with what was purged in it.
        if conflicts:
            self.check_out(onto, self._files)
        elif purged & own and self.head != onto:
            self.squash(self.head, [onto])
        return conflicts

    def has_earlier_versions(self, below: Sequence[str]) -> bool:
        """Whether a commit beyond those `below` may have a file that a later one changes again."""
        changes = diff.in_log(self.git, [self.head, *(f"^{commit}" for commit in below)])
        has_merge = any(len(x.parents) > 1 for x in commits.listed(self.git, self.head, below)[:-1])
        return has_merge or len({change.path for change in changes}) < len(changes)

    def squash(self, files: str, below: Sequence[str]) -> None:
        """Put one commit with these files in the place of all beyond those `below`."""
        new = commits.listed(self.git, self.head, below)
        first = new[0] if new else Commit("", "", (), "Keep what the hook changed")
        built_on = {p for commit in new for p in commit.parents} - {commit.oid for commit in new}
        parents = self._independent(built_on or {self.head}, below[0])
        tree = commits.tree_of(self.git, files)
        self.check_out(self.write(first._replace(tree=tree, parents=parents)))
        if first.oid in self.subjects:
            self.subjects[self.head] = self.subjects[first.oid]

    def has_work_since(self, start: str) -> bool:
        """A merge alone counts, since it can be all that a conflict needs."""
        if self.head in ("", start):
            return False
        if (pair := (self.head, start)) not in self._has_work:
            has_merge = self.git.text("rev-list", "-1", "--merges", self.head, f"^{start}")
            self._has_work[pair] = bool(has_merge or diff.between(self.git, start, self.head))
        return self._has_work[pair]

    def edited(self) -> list[str]:
        """The commit's files that have changed since `check_out`, less those that `setup` had."""
        left = {change.path for change in self.private.leftovers}
        return [path for path in self.folder.edited() if path not in left]

    def untracked(self) -> list[str]:
        """Ignored or not, and in its submodules too."""
        return [*self.folder.untracked(), *self._submodules.untracked()]

    def litter(self) -> list[str]:
        """What is untracked, and was not there after `setup`."""
        made, found = set(self.private.made), untracked.one_by_one(self.path, self.untracked())
        return [path for path in found if path not in made]

    def ignored_work(self) -> list[str]:
        """The ignored files that the agent has made, less what a build or a test leaves."""
        return [path for path in self.litter() if untracked.may_be_work(self.path, path)]

    @contextmanager
    def without_litter(self) -> Iterator[tuple[str, ...]]:
        """The agent gets its files back afterwards, since it may want to add them to the work."""
        litter = tuple(self.litter())
        try:
            for path in litter:
                _move(f"{self.path}/{path}", f"{self._aside}/{path}")
            yield litter
        finally:
            self._bring_back(litter)

    def with_edits(self, commit: str, edited: Sequence[str]) -> str:
        """The commit's tree, with these files as they lie."""
        now = diff.between(self.git, commit, self.folder.snapshot(commit).tree)
        wanted = {one.path: (one.new_mode, one.new) for one in now if one.path in edited}
        return commits.with_files(self.git, commits.tree_of(self.git, commit), wanted)

    def commit_files(self, edited: Sequence[str], message: str) -> None:
        commit = Commit("", self.with_edits(self.head, edited), (self.head,), message)
        is_same = commit.tree == commits.tree_of(self.git, self.head)
        self.check_out(self.head if is_same else self.write(commit))

    def included_paths(self) -> list[str]:
        """The user's own copies of the files that `.worktreeinclude` names."""
        return [f"{self._place.root}/{name}" for name in self._included]

    def include_users_files(self, also: Sequence[str] = ()) -> None:
        screen.learn_files(self.included_paths())
        copied = users_files.copy(self._place, self.path, [*self._included, *also])
        self.private = self.private._replace(included=copied)
        if copied:
            self.check_out(self.head)  # That has git ignore them.

    def forget_setup(self) -> None:
        """Leave nothing in the clone but the commit's files."""
        for path in self.untracked():
            remove(f"{self.path}/{path}")
        self.private = self.private._replace(leftovers=(), made=())
        self.check_out(self.head)

    def note_made(self) -> None:
        made = tuple(untracked.one_by_one(self.path, self.untracked()))
        self.private = self.private._replace(made=made)

    def note_setup(self, since: str) -> None:
        """Remember what `setup` has just changed. A file of the work since `since` is put back."""
        changes = diff.between(self.git, self.head, self.folder.snapshot(self.head).tree)
        own = {change.path for change in diff.between(self.git, since, self.head)}
        leftovers = tuple(change for change in changes if change.path not in own)
        self.private = self.private._replace(leftovers=leftovers, prepared_at=self.head)
        self._submodules.accept_as_they_lie()
        self.check_out(self.head)

    def collect(
        self, start: str, published: Sequence[str], message: str, number: int, ours: Sequence[str]
    ) -> Collected:
        """Commit the files as they lie, on top of the agent's commits, and check that out.

        `published` are the remote's tips, and `ours` the untracked paths that `setup` made.
        """
        os.makedirs(self.path, exist_ok=True)
        self.turns += 1
        theirs = self.folder.fetch_theirs()
        tip = theirs.pop("HEAD", self.head)
        tree, nested = self.folder.snapshot(tip, self.folder.staged_though_ignored())
        new = commits.listed(self.git, tip, [start, *published])
        parents = (tip, *self.folder.merging())
        built_on = {*parents, *(p for commit in new for p in commit.parents)} - {c.oid for c in new}
        tree, unpublished, embedded = self._only_the_work(tree, start, built_on)
        if len(parents) > 1 or tree != commits.tree_of(self.git, tip):
            new.append(Commit("", tree, parents, message))
        if history_rules.must_be_squashed(self.git, new, self._is_private):
            new = [Commit("", tree, self._independent(built_on, start), message)]
        edited = tuple(dict.fromkeys([*unpublished, *self._submodules.edited()]))
        beyond = self.git.commits(theirs.values(), [tip, start, *published]) if theirs else set()
        # The job's branch is about to move, and work that the agent has left on it needs a name.
        if (left := theirs.get(own := f"refs/heads/{self.branch}", "")) in beyond:
            theirs[kept := f"{own}-{left[:7]}"] = theirs.pop(own)
            self._refs[kept] = f"{left}\n"
        self.check_out(self._sealed(new, number) if new else tip)
        return Collected(
            nested=tuple(path for path in (*nested, *embedded) if not is_within(path, ours)),
            submodules=edited,
            strays={ref: commit for ref, commit in theirs.items() if commit in beyond},
        )

    @cached_property
    def _included(self) -> list[str]:
        if not self.base:  # This is a killed run's clone, which gets no more files.
            return list(self.private.included)
        listed = base_file.read(self._place.root, INCLUDE_LIST, self.git, self.base)
        return included_files(self._place.root, listed.content or b"")

    def _independent(self, built_on: set[str], first: str) -> tuple[str, ...]:
        bases = self.git.text("merge-base", "--independent", *built_on).split()
        return tuple(sorted(bases, key=lambda base: base != first))

    def _bring_back(self, litter: Iterable[str]) -> None:
        """Where `setup` has made a file of the same name meanwhile, the agent's was output too."""
        for path in list(litter):
            folder = os.path.dirname(target := f"{self.path}/{path}")
            if os.path.realpath(folder) == folder and not os.path.lexists(target):
                _move(f"{self._aside}/{path}", target)
        remove(self._aside)

    def _only_the_work(
        self, tree: str, start: str, built_on: set[str]
    ) -> tuple[str, list[str], list[str]]:
        """The tree less what is private, the submodules whose commits are on no remote, and the
        repositories that `git add` has made look like submodules."""
        private = self.private
        # What a merge brings is not left over.
        for commit in built_on if private.leftovers else ():
            brought = {
                change.path for change in diff.between(self.git, private.prepared_at, commit)
            }
            kept = tuple(change for change in private.leftovers if change.path not in brought)
            self.private = private = private._replace(leftovers=kept)
        undone, unpublished, embedded = {}, list[str](), list[str]()
        for change in diff.between(self.git, start, tree):
            is_placeholder = change[1:3] == ("", _EMPTY_BLOB) and self._is_covered(change.path)
            is_moved_module = change.new_mode == diff.SUBMODULE and not self._is_private(change)
            if is_moved_module and not self._submodules.is_published(change.path, change.new):
                (unpublished if change.old_mode == diff.SUBMODULE else embedded).append(change.path)
            if is_placeholder or self._is_private(change) or change.path in embedded:
                undone[change.path] = change.old_mode, change.old
        return commits.with_files(self.git, tree, undone), unpublished, embedded

    def _is_private(self, change: FileChange) -> bool:
        left = ((other.path, other.new) for other in self.private.leftovers)
        return change.path in self.private.included or (change.path, change.new) in left

    def _is_covered(self, path: str) -> bool:
        """Whether the sandbox puts an empty file there, which a kill can leave behind."""
        return self._place.settings.run.sandbox and f"/{path}" in placeholders(self.path)

    def _sealed(self, new: Sequence[Commit], number: int) -> str:
        """Write the commits as they may be pushed. The agent cannot sign, so that happens here."""
        written: dict[str, str] = {}
        for commit in new:
            parents = tuple(written.get(parent, parent) for parent in commit.parents)
            wanted = commit._replace(parents=parents)
            if commit.oid not in self._final:
                wanted = wanted._replace(message=history_rules.fit_message(commit.message, number))
            is_ready = not (self._committer.signs or self._place.settings.run.signoff)
            is_kept = commit.oid and wanted == commit and (is_ready or commit.oid in self._final)
            written[commit.oid] = commit.oid if is_kept else self.write(wanted)
            if commit.oid in self.subjects or commit.oid not in (*self._final, ""):
                self.subjects[written[commit.oid]] = commit.message.partition("\n")[0]
        return written[new[-1].oid]

    def write(self, commit: Commit) -> str:
        if self._place.settings.run.signoff:
            signed = f"Signed-off-by: {self._name} <{self._email}>"
            trailer = ("--if-exists=addIfDifferent", f"--trailer={signed}")
            text = self.git.text(
                "interpret-trailers", "--no-divider", *trailer, stdin=f"{commit.message.rstrip()}\n"
            )
            commit = commit._replace(message=text)
        self._final.add(oid := self._committer.write(self.git, commit))
        return oid

    def _with_leftovers(self, tree: str) -> str:
        if not (private := self.private).leftovers:
            return tree
        touched = {change.path for change in diff.between(self.git, private.prepared_at, tree)}
        left = {c.path: (c.new_mode, c.new) for c in private.leftovers if c.path not in touched}
        return commits.with_files(self.git, tree, left)

    def _write_excludes(self) -> None:
        excludes = Path(self.git_dir, "info/exclude")
        excludes.write_text(self._excludes(for_agent=False), errors="surrogateescape")
        if os.path.isfile(attributes := f"{self._place.git_dir}/info/attributes"):
            shutil.copyfile(attributes, f"{self.git_dir}/info/attributes")

    def _excludes(self, *, for_agent: bool) -> str:
        users = Path(self._place.git_dir, "info/exclude")
        theirs = users.read_text(errors="surrogateescape") if users.is_file() else ""
        included = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in self.private.included)
        is_confined = for_agent and self._place.settings.run.sandbox
        covered = [*self._denied, *placeholders(self.path)] if is_confined else []
        return lines([theirs, *_BY_PRODUCTS, *included, *covered])

    def _config(self) -> list[tuple[str, str]]:
        """The agent gets the user's name and no login, and a push from the clone goes nowhere."""
        remote = f"remote.{self._place.remote}"
        filters = [pair for pair in self._store.config if pair[0].startswith(("filter.", "core.a"))]
        return [
            *(pair for pair in filters if pair[0] != "core.askpass"),
            ("user.name", self._name),
            ("user.email", self._email),
            ("commit.gpgsign", "false"),
            ("gc.auto", "0"),
            (f"{remote}.url", self._store.url_without_login),
            (f"{remote}.fetch", f"+refs/heads/*:refs/remotes/{self._place.remote}/*"),
            (f"{remote}.pushurl", "only-tasksync-pushes-from-this-clone"),
        ]


def _move(source: str, target: str) -> None:
    with suppress(FileNotFoundError, FileExistsError, NotADirectoryError):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.rename(source, target)


def git_dir_in(job_folder: str) -> str:
    return f"{job_folder}/.supervisor.git"


def keep_folders(clone: str, names: Sequence[str], where: str) -> None:
    """Move what no commit can hold out of the clone, before that is removed."""
    for name in names:
        if os.path.lexists(path := f"{clone}/{name}") and not safe_files.link_out_of(clone, path):
            remove(target := f"{where}/{name}")
            os.makedirs(os.path.dirname(target), mode=0o700, exist_ok=True)
            shutil.move(path, target)
