"""A checkout that someone else works in, read and written through a git directory outside it.

Git obeys a repository's config and hooks, and those can name commands. So no git command here uses
the folder's own `.git`. That is only fetched from, and written to as plain files.
"""

import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tasksync import safe_files
from tasksync.git import letter_case, own_repo
from tasksync.git.command import FETCH, Git, lines
from tasksync.git.remote import Login, logged_in

_THEIRS = "refs/theirs/"
_HALF_DONE = (
    *("index.lock", "HEAD.lock", "config.lock", "config.worktree", "commondir", "shallow"),
    *("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"),
)


class Snapshot(NamedTuple):
    tree: str
    nested: tuple[str, ...]  # untracked folders that are repositories, so the tree lacks them


class Folder:
    def __init__(self, path: str, git_dir: str, bare: Git, config: own_repo.Config) -> None:
        """`bare` runs in `git_dir`. `config` is what the folder's own `.git` is given."""
        self.path, self.git_dir, self.bare, self._config = path, git_dir, bare, config
        options = (*bare.options, f"--work-tree={path}", "-c", "core.safecrlf=false")
        of_disk = (x for pair in letter_case.config(git_dir) for x in ("-c", "=".join(pair)))
        self._git = bare._replace(folder=path, options=(*options, *of_disk))
        self._dot_git = f"{path}/.git"

    def lay(self, tree: str, login: Login | None) -> None:
        """Make the tracked files those of this tree. Git LFS may need the login to fetch some."""
        os.makedirs(self.path, exist_ok=True)
        git = logged_in(self._git, login)
        git.read("read-tree", "-u", "--reset", "--no-recurse-submodules", tree)
        letter_case.name_as_in_index(self._git, self.git_dir)

    def snapshot(self, tracked_in: str, also: Collection[str] = ()) -> Snapshot:
        """The files as they lie: those of that tree, those named, and any others not ignored."""
        self._git.read("read-tree", "--reset", tracked_in)
        letter_case.name_as_on_disk(self._git, self.git_dir)
        found = self._git.fields("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        nested = tuple(path.rstrip("/") for path in found if path.endswith("/"))
        paths = {*also, *(path for path in found if not path.endswith("/"))}
        # A path that is gone, or lies behind a link now, must leave the index before others come.
        gone = {path for path in paths if not self._holds(path)}
        for some, how in ((gone, "--force-remove"), (paths - gone, "--add")):
            if some:
                listed = "".join(f"{path}\0" for path in sorted(some))
                git = letter_case.exactly(self._git)
                git.read("update-index", how, "--replace", "-z", "--stdin", stdin=listed)
        return Snapshot(self._git.text("write-tree"), nested)

    def edited(self) -> list[str]:
        """The tracked files that have changed since the last `lay`."""
        return self._git.fields("ls-files", "-z", "--modified")

    def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it is listed as one path."""
        found = self._git.fields("ls-files", "-z", "--others", "--directory")
        return [path.rstrip("/") for path in found]

    def fetch_theirs(self) -> dict[str, str]:
        """The commits of its HEAD, branches and stash. Empty if its `.git` is wrecked."""
        if not self._is_whole():
            return {}
        self._cut_ways_out()
        refspecs = [f"+{name}:{_THEIRS}{name}" for name in ("HEAD", "refs/heads/*", "refs/stash*")]
        allowed = self.bare._replace(
            options=(*self.bare.options, "-c", "protocol.file.allow=always")
        )
        if allowed.run(*FETCH, "--prune", "--", self._dot_git, *refspecs).code:
            return {}
        if self._is_own("logs/refs/stash") and os.path.isfile(
            log := f"{self._dot_git}/logs/refs/stash"
        ):
            stashes = re.findall(rb"(?m)^\w+ ([0-9a-f]{40,64}) ", Path(log).read_bytes()[: 2**20])
            older = (oid.decode() for oid in stashes[:-1])  # Only the log names these.
            if refspecs := [f"+{oid}:{_THEIRS}refs/stash-{oid[:7]}" for oid in older]:
                allowed.run("-c", "protocol.version=2", *FETCH, "--", self._dot_git, *refspecs)
        self._copy_lfs_objects()
        return {ref.removeprefix(_THEIRS): oid for ref, oid in self.bare.refs(_THEIRS).items()}

    def has_fetched(self) -> bool:
        return os.path.lexists(f"{self._dot_git}/FETCH_HEAD")

    def staged_though_ignored(self) -> list[str]:
        """What `git add --force` has put in its index."""
        if not self._is_own("index") or not os.path.isfile(index := f"{self._dot_git}/index"):
            return []
        git = self._git._replace(env={**self._git.env, "GIT_INDEX_FILE": index})
        return git.run("ls-files", "-z", "--cached", "--ignored", "--exclude-standard").fields

    def merging(self) -> list[str]:
        """The commits that an unfinished merge brings in."""
        path = f"{self._dot_git}/MERGE_HEAD"
        if not self._is_own("MERGE_HEAD") or not os.path.isfile(path):
            return []
        named = safe_files.read_start(path, 1000).decode(errors="replace").split()
        return list(self.bare.resolve(named).values())

    def point(
        self,
        head: str,
        branch: str,
        texts: Mapping[str, str] = {},
        staged: str = "",
        covered: Sequence[str] = (),
    ) -> None:
        """Put its own `.git` at `head`, with nothing half done, and with these files in it.

        Its index gets the tree `staged`, or else that of the last `lay`. Its git is told not to
        look at the files that match `covered`, since it fails on the device that a sandbox shows.
        """
        if not self._is_whole():
            remove(self._dot_git)
            own_repo.create(self._dot_git, [], [])
        for name in _HALF_DONE:
            remove(f"{self._dot_git}/{name}")
        texts = {
            **texts,
            "config": own_repo.config_text([*self._config, *letter_case.config(self.git_dir)]),
            "objects/info/alternates": lines(borrowed_by(self.git_dir)),
            "HEAD": f"ref: refs/heads/{branch}\n" if branch else f"{head}\n",
            **({f"refs/heads/{branch}": f"{head}\n"} if branch else {}),
        }
        for name, text in texts.items():
            self._write(name, os.fsencode(text))
        index = Path(self.git_dir, "their-index")
        if staged:
            self._git.read("read-tree", "--reset", f"--index-output={index}", staged)
        else:
            shutil.copy2(f"{self.git_dir}/index", index)
        if covered:
            git = self._git._replace(env={**self._git.env, "GIT_INDEX_FILE": str(index)})
            listed = git.text("ls-files", "-zci", *(f"--exclude={name}" for name in covered))
            git.read("update-index", "--assume-unchanged", "-z", "--stdin", stdin=listed)
        self._write("index", index.read_bytes())
        # By the index's own time, git knows which of the files' times it cannot trust.
        shutil.copystat(index, f"{self._dot_git}/index")

    def set_hooks(self, files: Sequence[Path], source: str) -> None:
        """Have nothing in its `.git/hooks` but copies of these files of the folder `source`."""
        if self._is_own("hooks") and os.path.isdir(hooks := f"{self._dot_git}/hooks"):
            for name in os.listdir(hooks):
                remove(f"{hooks}/{name}")
        for file in files:
            self._write(name := f"hooks/{file.relative_to(source)}", file.read_bytes())
            shutil.copymode(file, f"{self._dot_git}/{name}")

    def _holds(self, path: str) -> bool:
        full = f"{self.path}/{path}"
        if os.path.realpath(os.path.dirname(full)) != os.path.dirname(full):
            return False
        is_submodule = os.path.lexists(f"{full}/.git")
        return os.path.islink(full) or os.path.isfile(full) or is_submodule

    def _is_own(self, name: str) -> bool:
        """Whether no link lies on the way, which could lead to any file of the user's."""
        return os.path.realpath(path := f"{self._dot_git}/{name}") == path

    def _is_whole(self) -> bool:
        folders = ("objects", "refs")
        return all(self._is_own(x) and os.path.isdir(f"{self._dot_git}/{x}") for x in folders)

    def _cut_ways_out(self) -> None:
        """Through a link or one of these files, a fetch would read another repository."""
        remove(f"{self._dot_git}/commondir")
        for folder, folders, files in os.walk(self._dot_git):
            for path in (f"{folder}/{name}" for name in (*folders, *files)):
                if os.path.islink(path) or not (os.path.isfile(path) or os.path.isdir(path)):
                    os.unlink(path)
        self._write("objects/info/alternates", os.fsencode(lines(borrowed_by(self.git_dir))))

    def _write(self, name: str, content: bytes) -> None:
        """In place, since the sandbox keeps some of these files read-only by their identity."""
        path = Path(self._dot_git)
        for part in name.split("/"):
            path /= part
            is_last = path == Path(self._dot_git, name)
            if path.is_symlink() or not (path.is_file() if is_last else path.is_dir()):
                remove(str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def _copy_lfs_objects(self) -> None:
        if self._is_own("lfs/objects"):
            copy_files(f"{self._dot_git}/lfs/objects", f"{self.git_dir}/lfs/objects")


def borrowed_by(git_dir: str) -> Sequence[str]:
    """The object folders that a borrower from this repository needs. Git LFS follows no chain."""
    own = Path(git_dir, "objects/info/alternates").read_text(errors="surrogateescape")
    return [f"{git_dir}/objects", *own.splitlines()]


def copy_files(source: str, target: str) -> None:
    """Copy the regular files that the target lacks, and follow no link."""
    for folder, _, names in os.walk(source):
        for path in (Path(folder, name) for name in names):
            copy = Path(target, path.relative_to(source))
            if path.is_file() and not path.is_symlink() and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)


def remove(path: str) -> None:
    """Remove a file, a link or a folder, also one whose folders are read-only, as Go's cache is."""
    if os.path.islink(path) or not os.path.isdir(path):
        if os.path.lexists(path):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(f"{path}/{name}")
        os.rmdir(path)
