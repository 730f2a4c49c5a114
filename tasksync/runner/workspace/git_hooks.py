"""The user's pre-commit and pre-push hooks, and the state in which git would run each."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tasksync.git import commits, diff
from tasksync.git.command import Git
from tasksync.runner.workspace.clone import Clone
from tasksync.runner.workspace.store import Store

PRE_COMMIT, PRE_PUSH = "pre-commit", "pre-push"

# The base branch's version of these judges the work, or the work could switch its judge off.
_JUDGES = r"(?:.*/)?(?:pre-commit|pre-push|\.pre-commit-config\.yaml|\.?lefthook\.ya?ml)"
# Git LFS has a pre-push hook, whose upload tasksync makes itself.
_LINE = 'test -x "$0" || exit 0; GIT_LFS_SKIP_PUSH=1 "$0" "${@:2}" < <(printf %s "$1")'


class GitHooks:
    def __init__(self, store: Store, clone: Clone) -> None:
        self._place, self._clone, self._url = store.place, clone, store.url_without_login
        root, usual = os.path.realpath(store.place.root), f"{store.place.git_dir}/hooks"
        named = os.path.expanduser(store.setting("core.hookspath")) or usual
        self._folder = os.path.realpath(os.path.join(root, named))
        inner = os.path.relpath(self._folder, root)
        # Hooks among the project's files, as husky's are, find their other parts by their path.
        self._in_project = "" if inner.split("/")[0] in (".", "..", ".git") else inner

    def names(self) -> list[str]:
        wanted = (PRE_COMMIT, PRE_PUSH) if self._place.settings.run.git_hooks else ()
        return [name for name in wanted if self._exists(name)]

    def untracked_files(self) -> list[str]:
        """The files of the user's checkout that the clone needs for them."""
        if not (self._in_project and self.names()):
            return []
        listed = Git(self._place.root).fields("ls-files", "-z", "--others", "--", self._in_project)
        return [path for path in listed if not path.endswith("/")]

    @contextmanager
    def ready(self, name: str, start: str, pushed: str) -> Iterator[list[str]]:
        """Yields the command. For pre-commit, all the work since `start` is staged."""
        clone, head = self._clone, self._clone.head
        judges = {
            change.path: (change.old_mode, change.old)
            for change in diff.between(clone.git, clone.base, head)
            if re.fullmatch(_JUDGES, change.path)
        }
        arguments = [""]
        if name == PRE_PUSH:
            ref = f"refs/heads/{clone.branch}"
            update = f"{ref} {head} {ref} {pushed or '0' * 40}\n"
            arguments = [update, self._place.remote, self._url]
        try:
            files = commits.with_files(clone.git, head, judges)
            clone.check_out(start if name == PRE_COMMIT else head, files)
            clone.folder.set_hooks([] if self._in_project else self._files(), self._folder)
            path = f"./{self._in_project or '.git/hooks'}/{name}"
            yield ["bash", "-c", _LINE, path, *arguments]
        finally:
            clone.check_out(head)
            clone.folder.set_hooks([], self._folder)

    def _files(self) -> list[Path]:
        return [path for path in Path(self._folder).rglob("*") if path.is_file()]

    def _exists(self, name: str) -> bool:
        if os.access(f"{self._folder}/{name}", os.X_OK):
            return True
        clone, path = self._clone, f"{self._in_project}/{name}"
        entry = clone.git.text("ls-tree", clone.base, "--", path) if self._in_project else ""
        return entry.startswith(("100755", "120000"))
