"""A clone's submodules: checked out as the commit names them, and watched for edits."""

import os
import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from tasksync import paths
from tasksync.git import commits, own_repo
from tasksync.git.command import FETCH
from tasksync.git.diff import SUBMODULE
from tasksync.git.folder import Folder
from tasksync.git.remote import Remote
from tasksync.runner.workspace.store import Store


class Origin(NamedTuple):
    """Where a repository's submodules come from."""

    url: str  # its own, at which relative addresses start
    users_git_dir: str  # the user's copy of it, which may have them already
    trusted: str  # the commit whose .gitmodules counts, since the agent can write any address


_NOWHERE = Origin("", "", "")


class _Module:
    def __init__(self, folder: Folder, origin: Origin, store: Store) -> None:
        self.folder, self.origin = folder, origin
        self.inner = Submodules(folder, store)
        self.commit = self.files = ""  # `files` is the tree that it had before the agent came.

    def is_now_at(self, commit: str) -> None:
        self.commit, self.files = commit, commits.tree_of(self.folder.bare, commit)


class Submodules:
    def __init__(self, parent: Folder, store: Store) -> None:
        self._parent, self._store, self.origin = parent, store, _NOWHERE
        self._modules: dict[str, _Module] = {}

    def lay(self, tree: str) -> Iterator[str]:
        """Check each out, and yield the paths of those that cannot be fetched."""
        for path, commit in self._named_in(tree):
            if (module := self._module(path)) and module.commit == commit:
                continue
            if not module or not self._obtain(module, commit, also_from_user=True):
                yield path
                continue
            module.folder.lay(commit, self._store.remote.login)
            module.folder.point(commit, "")
            module.is_now_at(commit)
            module.inner.origin = module.origin._replace(trusted=commit)
            yield from (f"{path}/{inner}" for inner in module.inner.lay(commit))

    def recall(self, tree: str) -> None:
        """Watch those that a killed run had checked out for this tree, and leave their files."""
        for path, commit in self._named_in(tree):
            if (module := self._added(path, _NOWHERE)).folder.bare.resolve([commit]):
                module.is_now_at(commit)
                module.inner.recall(commit)

    def untracked(self) -> Iterator[str]:
        for path, module in self._checked_out().items():
            names = (*module.folder.untracked(), *module.inner.untracked())
            yield from (f"{path}/{name}" for name in names)

    def accept_as_they_lie(self) -> None:
        """What `setup` has done in them is no edit of the agent's."""
        for module in self._checked_out().values():
            module.files = module.folder.snapshot(module.commit).tree
            module.inner.accept_as_they_lie()

    def is_published(self, path: str, commit: str) -> bool:
        """Whether someone else could check this commit out. If so, the submodule may move to it."""
        module = self._module(path)
        if module is None or not self._obtain(module, commit, also_from_user=False):
            return False
        if module.commit != commit:
            module.is_now_at(commit)
        return True

    def edited(self) -> Iterator[str]:
        for path, module in self._checked_out().items():
            now = module.folder.snapshot(module.commit)
            if now.tree != module.files or now.nested:
                yield path
            else:
                yield from (f"{path}/{inner}" for inner in module.inner.edited())

    def _checked_out(self) -> dict[str, _Module]:
        return {
            path: module
            for path, module in self._modules.items()
            if module.commit and os.path.realpath(module.folder.path) == module.folder.path
            if os.path.isdir(module.folder.path)
        }

    def _named_in(self, tree: str) -> Iterator[tuple[str, str]]:
        """The path and the commit of each."""
        has_any = os.path.lexists(f"{self._parent.path}/.gitmodules")
        for row in self._parent.bare.fields("ls-tree", "-rz", tree) if has_any else ():
            about, _, path = row.partition("\t")
            mode, _, commit = about.split()
            if mode == SUBMODULE:
                yield path, commit

    def _module(self, path: str) -> _Module | None:
        if path not in self._modules and self.origin.trusted and (origin := self._origin_of(path)):
            return self._added(path, origin)
        return self._modules.get(path)

    def _added(self, path: str, origin: Origin) -> _Module:
        git_dir = f"{self._parent.git_dir}/modules/{paths.digest(path)}"
        own_repo.create(git_dir, [], [("core.bare", "true")])
        folder = Folder(f"{self._parent.path}/{path}", git_dir, self._store.at(git_dir), [])
        self._modules[path] = _Module(folder, origin, self._store)
        return self._modules[path]

    def _origin_of(self, path: str) -> Origin | None:
        blob = f"{self.origin.trusted}:.gitmodules"
        rows = self._parent.bare.run("config", "-z", "--blob", blob, "--list").text
        declared = dict(row.partition("\n")[::2] for row in rows.split("\0"))
        for key in (key for key in declared if key.endswith(".path") and declared[key] == path):
            name = key.removeprefix("submodule.").removesuffix(".path")
            url = self._store.setting(url_key := f"submodule.{name}.url") or declared.get(url_key)
            return Origin(
                _resolved(url or "", self.origin.url),
                f"{self.origin.users_git_dir}/modules/{name}",
                "",
            )
        return None

    def _obtain(self, module: _Module, commit: str, *, also_from_user: bool) -> bool:
        sources = [module.origin.users_git_dir] if also_from_user else []
        for source in filter(None, (*filter(os.path.isdir, sources), module.origin.url)):
            remote = Remote(module.folder.bare, source, self._store.remote.login)
            if not remote.run(*FETCH, "--update-shallow", "--", source, commit).code:
                return True
        return False


def _resolved(url: str, parent: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    start, colon, path = parent.rpartition("://" if "://" in parent else ":")
    return start + colon + posixpath.normpath(f"{path}/{url}")
