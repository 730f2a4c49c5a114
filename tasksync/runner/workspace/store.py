"""The run's own bare repository. It fetches from the remote, and lends its objects to the jobs.

So a run neither fetches into the user's repository nor pushes from it.
"""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from tasksync.errors import Refused, UsageError
from tasksync.git import commits, diff, own_repo
from tasksync.git.command import FETCH, STAND_IN_AUTHOR, Git, tracking
from tasksync.git.folder import borrowed_by, remove
from tasksync.git.remote import Login, Remote
from tasksync.git.run_branches import RUN_BRANCH
from tasksync.github import discovery, hosts
from tasksync.lists.task_list import TaskList
from tasksync.runner.workspace import workplace
from tasksync.runner.workspace.workplace import Workplace

_SECONDS, _LOOK = 600, 5  # for one git command of a run, and of a view
_MOST_REMEMBERED = 1000
_BARE = [("core.bare", "true")]
# Attributes that the agent has written could start these programs outside the sandbox.
_DRIVERS = r"(filter|merge|diff)\.(?!lfs\.).*\..*"


class Store:
    def __init__(self, place: Workplace, folder: str, *, for_work: bool = True) -> None:
        """Unless it is `for_work`, it only looks, and borrows whatever the user's checkout has."""
        self.place, self.folder, self._turn = place, folder, threading.Lock()
        self._restoring = threading.Lock()
        # Every job and every look asks these of the same pull requests.
        self.changed_files = lru_cache(_MOST_REMEMBERED)(self._changed_files)
        self.has_conflict = lru_cache(_MOST_REMEMBERED)(self._has_conflict)
        self.is_purged = lru_cache(_MOST_REMEMBERED)(self._is_purged)
        users, is_confined = own_repo.config_of(place.root), place.settings.run.sandbox
        self.config = [
            (key, value)
            for key, value in own_repo.portable(users)
            if not (is_confined and re.fullmatch(_DRIVERS, key))
        ]
        is_partial = any(key.endswith((".promisor", ".partialclone")) for key, _ in users)
        is_whole = not (is_partial or os.path.exists(f"{place.git_dir}/shallow"))
        # A confined agent may read what its clone borrows, so it must not be the user's own work.
        borrows = not for_work or (is_whole and not is_confined)
        self._is_to_be_filled = is_whole and not borrows

        self._borrows = [f"{place.git_dir}/objects"] if borrows else []
        self._env = {"GIT_CONFIG_GLOBAL": f"{folder}/gitconfig", "GIT_CONFIG_NOSYSTEM": "1"}
        self._options: tuple[str, ...] = ()
        if for_work and not any(Git(place.root).user()):
            self._options = STAND_IN_AUTHOR  # A fresh CI machine has no identity.
        self.git_dir = f"{folder}/store.git"
        self.url = Git(place.root).text("remote", "get-url", "--", place.remote)
        self.url_without_login = re.sub(r"(?<=://)[^/]*@", "", self.url)
        self.git = self.at(self.git_dir)
        self.remote = Remote(self.git, place.remote, self._login())
        self.losses = 0  # how often its folder has been removed
        self._lay_out()

    def restore(self) -> None:
        """Make its folder again if something has removed it, as a cleaner of /tmp does."""
        with self._restoring:
            needed = (f"{self.folder}/gitconfig", f"{self.git_dir}/HEAD", f"{self.git_dir}/refs")
            if not all(map(os.path.exists, needed)):
                self.losses += 1
                remove(self.folder)
                os.makedirs(self.folder, 0o700)  # This fails if someone else has taken the name.
                self._lay_out()

    def lock_of_checks(self) -> str:
        self.restore()
        return f"{self.folder}/checks.lock"

    def borrower(self, git_dir: str) -> Remote:
        """Another bare repository, for one job, so that no two jobs share a ref or an object."""
        self.restore()
        own_repo.create(git_dir, borrowed_by(self.git_dir), _BARE)
        return Remote(self.at(git_dir), self.place.remote, self._login())

    def at(self, git_dir: str) -> Git:
        options = (f"--git-dir={git_dir}", *self._options)
        return Git(self.place.root, options, self._env, _SECONDS)

    def setting(self, key: str) -> str:
        return dict(self.config).get(key, "")

    def branches(self, *names: str) -> Mapping[str, str]:
        """The fresh tips of these branches, which must exist, and of all that runs have made."""
        others = dict.fromkeys(name for name in names if not name.startswith(RUN_BRANCH))
        self.restore()
        with self._turn:
            if self._is_to_be_filled:  # Copying from the disk is quicker than from the remote.
                self._is_to_be_filled, known = False, tracking(self.place.remote, names[0])
                self.git.run(*FETCH, "--", self.place.git_dir, f"{known}:refs/copied")
            found = self.remote.fetch(*(f"refs/heads/{name}*" for name in (*others, RUN_BRANCH)))
        tips = {ref.removeprefix("refs/heads/"): commit for ref, commit in found.items()}
        for name in others.keys() - tips.keys():
            raise Refused(f"{self.place.remote} has no branch {name!r}. Check `git remote -v`.")
        return tips

    def _changed_files(self, head: str, base: str) -> tuple[str, ...]:
        """What a pull request changes."""
        fork = commits.merge_base(self.git, head, base)
        return tuple(change.path for change in diff.between(self.git, fork, head)) if fork else ()

    def _is_purged(self, fork: str, tip: str | None) -> bool:
        """Whether a forced push has taken a commit out of the branch that is now at `tip`."""
        return bool(tip and fork) and not self.git.reaches(tip or "", fork)

    def _has_conflict(self, head: str, base: str) -> bool:
        return bool(commits.merge(self.git, head, base).conflicts)

    def _lay_out(self) -> None:
        settings = Path(self.folder, "gitconfig")
        settings.touch(0o600)
        settings.write_bytes(os.fsencode(own_repo.config_text(self.config)))
        own_repo.create(self.git_dir, self._borrows, _BARE)
        if self._borrows and os.path.exists(shallow := f"{self.place.git_dir}/shallow"):
            shutil.copy(shallow, self.git_dir)  # Or the remote would leave out what lies before.

    def _login(self) -> Login | None:
        """The token of `token_command` goes to the server that it is for, and to no other."""
        host, url = self.place.binding.repo.host, urlsplit(self.url)
        is_its_own = url.hostname in (host, urlsplit(hosts.endpoint(host)).hostname)
        if not (self.place.settings.token_command and url.scheme.startswith("http") and is_its_own):
            return None
        server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        return Login(server, lambda: hosts.token(host)[0], lambda: hosts.renew_token(host))


@contextmanager
def looking(tasks: TaskList) -> Iterator[Store | None]:
    """A store for a view of what runs have left on the remote. None if there is no such remote."""
    try:
        place = workplace.find(tasks)
    except UsageError:
        place = None
    host = place.binding.repo.host if place else ""
    # With the API redirected, the issues are on another server than a remote that names GitHub.
    if not place or (hosts.is_redirected(host) and place.remote in discovery.remotes(place.root)):
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="tasksync-run-") as folder:
        store = Store(place, folder, for_work=False)
        store.remote = store.remote._replace(git=store.git._replace(seconds=_LOOK), retries=False)
        yield store
