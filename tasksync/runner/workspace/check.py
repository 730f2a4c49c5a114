"""Run `setup` and the check in a clone, so that the check sees the commit and what `setup` made."""

import fcntl
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from tasksync.git import diff
from tasksync.git.folder import remove
from tasksync.proof.run_check import CheckResult, in_shell, run_check
from tasksync.proof.verdict import no
from tasksync.runner.pull_request.check_files import run_by
from tasksync.runner.workspace.clone import Clone
from tasksync.runner.workspace.process import Launch, Ran, Shell, WhyStop
from tasksync.runner.workspace.sandbox import Sandbox
from tasksync.runner.workspace.store import Store

_CACHES = ("__pycache__", ".cache")  # Any use of a tool changes these, and no result.
# Package managers install from these files.
_DEPENDENCIES = re.compile(
    r"(?:^|/)(?:package(?:-lock)?\.json|pnpm-(?:lock|workspace)\.yaml|pyproject\.toml|Pipfile"
    r"|setup\.(?:py|cfg)|(?:[^/]*requirements[^/]*|requirements/[^/]*)\.txt|go\.(?:mod|sum)"
    r"|Cargo\.toml|pom\.xml|Gemfile|composer\.json|[^/]*\.(?:lock|gemspec|gradle|gradle\.kts))$"
)


class Checked(NamedTuple):
    result: CheckResult
    ran: Ran  # the check, or else the `setup` before it that failed
    set_aside: tuple[str, ...] = ()  # what the agent had left, and the check did not see
    is_setup: bool = False


class Checker:
    def __init__(
        self,
        store: Store,
        clone: Clone,
        env: Mapping[str, str],
        sandbox: Sandbox | None,
        why_stop: WhyStop,
        log: Callable[[str], None],
        has_company: Callable[[], bool],
    ) -> None:
        self._store, self._settings, self._clone = store, store.place.settings, clone
        self._why_stop, self._log, self._has_company = why_stop, log, has_company
        self._launch = Launch(Shell.COMMAND, env, clone.path)
        if sandbox:
            self._launch = Launch(*sandbox.shell(list(Shell.COMMAND), env))
        self._shell: Shell | None = None
        self._aside = f"{os.path.dirname(clone.path)}/.aside"
        self._made: dict[str, tuple[int, int] | None] = {}  # by `setup`; a folder has no stamp
        self._is_spoiled = False
        self._set_up_on = ""  # a commit

    @property
    def made(self) -> list[str]:
        return list(self._made)

    def set_up(self, since: str) -> Ran:
        """`since` is the commit at which the work began."""
        clone, ran, settings = self._clone, Ran(0, ""), self._settings
        self.close()
        if settings.run.setup or settings.verify:
            self._shell = Shell(self._launch)
        clone.include_users_files()
        if self._shell and (line := settings.run.setup):
            ran = self._shell.run(in_shell(line), self._why_stop, may_linger=True)
            self._log(f"`setup` ended with exit code {ran.code}:\n{ran.output}")
            clone.note_setup(since)
        self._made, self._is_spoiled = self._stamps(clone.untracked()), False
        self._set_up_on = clone.head
        return ran

    def check(self, since: str, *, is_other_code: bool = False) -> Checked:
        """With `is_other_code`, `setup` is run for this check alone."""
        untracked = self._clone.untracked()
        litter = tuple(path for path in untracked if path not in self._made)
        ours = [path for path in untracked if path in self._made]
        with self._without(litter):
            is_stale = is_other_code or self._is_spoiled or self._has_new_inputs()
            if is_stale or not self._has_shell() or self._differs(ours):
                for path in ours:
                    remove(f"{self._clone.path}/{path}")
                self._clone.forget_setup()
                ran, self._is_spoiled = self.set_up(since), is_other_code
                if ran.code or not self._settings.verify:
                    verdict = no(f"`setup` failed with exit code {ran.code}")
                    return Checked(CheckResult(ran.code, (), verdict), ran, litter, is_setup=True)
            checked = self._once(alone=False)
            # Two checks at once can want one port, and that is no fault of the work.
            if checked.result.code and self._has_company() and self._has_shell():
                checked = self._once(alone=True)
        return checked._replace(set_aside=litter)

    def set_up_again(self) -> None:
        """Have `setup` run anew before the next check, on that check's code."""
        self._is_spoiled = True

    def litter(self) -> list[str]:
        return [path for path in self._clone.untracked() if path not in self._made]

    def close(self) -> None:
        if self._shell:
            self._shell.close()
            self._shell = None

    def _has_new_inputs(self) -> bool:
        """Whether `setup` would now install other packages, or run another script."""
        git, old, new = self._clone.git, self._set_up_on, self._clone.head
        if not (line := self._settings.run.setup) or old in ("", new):
            return False
        changed = [change.path for change in diff.between(git, old, new)]
        return any(map(_DEPENDENCIES.search, changed)) or bool(run_by(line, git, old, new, changed))

    def _has_shell(self) -> bool:
        """When the shell ends, as after a stop, so does all that `setup` has started."""
        return self._shell is not None and self._shell.is_running

    def _once(self, *, alone: bool) -> Checked:
        shell, ran = self._shell, Ran(1, "")
        assert shell

        def execute(command: list[str]) -> int:
            nonlocal ran
            ran = shell.run(command, self._why_stop)
            return ran.code

        with self._turn(alone=alone):
            result = run_check(self._settings.verify, execute, self._clone.edited)
        self._log(f"{result.verdict.because} on commit {self._clone.head}:\n{ran.output}")
        untracked = self._clone.untracked()
        for path in set(untracked) - self._made.keys():
            remove(f"{self._clone.path}/{path}")
        self._made = self._stamps([path for path in untracked if path in self._made])
        return Checked(result._replace(edited=result.edited or tuple(self._clone.edited())), ran)

    @contextmanager
    def _turn(self, *, alone: bool) -> Iterator[None]:
        with open(f"{self._store.folder}/checks.lock", "ab") as file:
            while not self._why_stop():
                try:
                    fcntl.flock(file, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(0.05)
            yield

    @contextmanager
    def _without(self, litter: tuple[str, ...]) -> Iterator[None]:
        """The agent gets its files back afterwards, since it may want to add them to the work."""
        clone = self._clone.path
        for index, path in enumerate(litter):
            os.makedirs(self._aside, exist_ok=True)
            os.rename(f"{clone}/{path}", f"{self._aside}/{index}")
        try:
            yield
        finally:
            for index, path in enumerate(litter):
                folder = os.path.dirname(target := f"{clone}/{path}")
                if os.path.realpath(folder) == folder and not os.path.lexists(target):
                    os.renames(f"{self._aside}/{index}", target)
            remove(self._aside)

    def _differs(self, ours: list[str]) -> bool:
        """Whether the agent has changed what `setup` made, as installing a package does."""

        def files(stamps: Mapping[str, tuple[int, int] | None]) -> dict[str, tuple[int, int]]:
            return {path: stamp for path, stamp in stamps.items() if stamp}

        return files(self._stamps(ours)) != files(self._made)

    def _stamps(self, roots: list[str]) -> dict[str, tuple[int, int] | None]:
        found: dict[str, tuple[int, int] | None] = {}
        waiting = list(roots)
        while waiting:
            path = waiting.pop()
            full = f"{self._clone.path}/{path}"
            try:
                if os.path.islink(full) or not os.path.isdir(full):
                    found[path] = (info := os.lstat(full)).st_size, info.st_mtime_ns
                    continue
                found[path] = None
                if os.path.basename(path) not in _CACHES:
                    waiting += (f"{path}/{name}" for name in os.listdir(full))
            except OSError:  # A server that `setup` started has just removed it.
                continue
        return found
