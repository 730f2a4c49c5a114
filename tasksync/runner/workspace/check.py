"""Run `setup`, the git hooks and the check, so that each sees what a fresh clone would show."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tasksync.git.folder import remove
from tasksync.proof.run_check import CheckResult, in_shell, run_check
from tasksync.proof.verdict import no, yes
from tasksync.runner.workspace.clone import Clone
from tasksync.runner.workspace.git_hooks import PRE_COMMIT, GitHooks
from tasksync.runner.workspace.process import Launch, Ran, Shell, WhyStop
from tasksync.runner.workspace.sandbox import Sandbox
from tasksync.runner.workspace.store import Store
from tasksync.system import disk


class Checked(NamedTuple):
    result: CheckResult
    ran: Ran
    set_aside: tuple[str, ...] = ()  # what the agent had left, and the command did not see
    step: str = "verify"  # or "setup" if that failed first, or the name of a hook
    cause: str = ""  # how the sandbox may have made it fail, and the setting that lifts that
    hosts: tuple[str, ...] = ()  # those that the sandbox has refused

    @property
    def is_setup(self) -> bool:
        return self.step == "setup"


_NOTHING_TO_RUN = Checked(CheckResult(0, (), yes("there was nothing to run")), Ran(0, ""))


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
        self._sandbox, self._hooks = sandbox, GitHooks(store, clone)
        self._launch = Launch(Shell.COMMAND, env, clone.path)
        if sandbox:
            self._launch = Launch(*sandbox.shell(list(Shell.COMMAND), env))
        self._shell: Shell | None = None
        self._set_up_for: tuple[str, int] | None = None

    @property
    def made(self) -> list[str]:
        return list(self._clone.private.made)

    def set_up(self, since: str) -> Checked:
        """`since` is the commit at which the work began."""
        clone, ran = self._clone, Ran(0, "")
        self.close()
        clone.include_users_files(self._hooks.untracked_files())
        if line := self._settings.run.setup:
            ran = self._run(in_shell(line), may_linger=True)
            self._log(f"`setup` ended with exit code {ran.code}:\n{ran.output}")
            clone.note_setup(since)
        clone.note_made()
        if not ran.code:
            self._set_up_for = clone.head, clone.turns
            return _NOTHING_TO_RUN._replace(ran=ran)
        failure = CheckResult(ran.code, (), no(f"`setup` failed with exit code {ran.code}"))
        return Checked(failure, ran, step="setup")

    def check(self, since: str) -> Checked:
        def verify() -> Checked:
            if not self._settings.verify:
                return _NOTHING_TO_RUN
            checked = self._verify(alone=False)
            # Two checks at once can want one port, and that is no fault of the work.
            if checked.result.code and self._has_company() and self._has_shell():
                checked = self._verify(alone=True)
            return checked

        return self._as_in_a_fresh_clone(since, verify)

    def hooks(self, start: str, published: Sequence[str], pushed: str = "") -> Checked:
        """Ask the user's git hooks about the work since `start`. This may move the clone's head.

        `published` are the remote's tips, and `pushed` is where its own branch is there.
        """
        clone, checked, below = self._clone, _NOTHING_TO_RUN, [start, *published]
        for name in self._hooks.names():
            if name == PRE_COMMIT and clone.head == start:
                continue
            # The hook sees only the final files, so no other version of them may be pushed.
            if name == PRE_COMMIT and clone.has_earlier_versions(below):
                clone.squash(clone.head, below)
            checked, files = self._hook(name, start, pushed)
            if name == PRE_COMMIT and files and not checked.ran.stopped:  # It is a formatter.
                clone.squash(files, below)
                checked, _ = self._hook(name, start, pushed)
            if checked.result.code:
                break
        return checked

    def has_hooks(self) -> bool:
        return bool(self._hooks.names())

    def on_base(self, tip: str) -> Checked:
        """Try `setup`, the hooks and the check on this commit, up to the first that fails."""
        with self._clone.visiting(tip):
            for name in self._hooks.names():
                if (checked := self._hook(name, tip, "")[0]).result.code:
                    return checked
            return self.check(tip)

    def close(self) -> None:
        if self._shell:
            self._shell.close()
        self._shell = self._set_up_for = None

    def _as_in_a_fresh_clone(self, since: str, command: Callable[[], Checked]) -> Checked:
        """`setup` may build from any file, so it runs anew after any change and any turn."""
        clone, checked = self._clone, _NOTHING_TO_RUN
        has_ended = self._shell is not None and not self._has_shell()
        if is_stale := has_ended or self._set_up_for != (clone.head, clone.turns):
            self.close()
        with clone.without_litter() as litter:
            if is_stale:
                clone.forget_setup()
                checked = self.set_up(since)
            if not checked.result.code:
                checked = command()
        if self._sandbox:
            cause = self._sandbox.cause(checked.ran.output) if checked.result.code else ""
            checked = checked._replace(cause=cause, hosts=tuple(self._sandbox.denied_hosts("")))
        return checked._replace(set_aside=litter)

    def _verify(self, *, alone: bool) -> Checked:
        ran = Ran(1, "")

        def execute(command: list[str]) -> int:
            nonlocal ran
            ran = self._run(command)
            return ran.code

        with self._turn(alone=alone), self._leaving_nothing():
            result = run_check(self._settings.verify, execute, self._clone.edited)
        self._log(f"{result.verdict.because} on commit {self._clone.head}:\n{ran.output}")
        return Checked(result._replace(edited=result.edited or tuple(self._clone.edited())), ran)

    def _hook(self, name: str, start: str, pushed: str) -> tuple[Checked, str]:
        """Also returns the work's tree with the hook's edits, if it has made any."""
        clone, head, files = self._clone, self._clone.head, ""

        def ask() -> Checked:
            nonlocal files
            with self._hooks.ready(name, start, pushed) as command, self._leaving_nothing():
                ran = self._run(command)
                if edited := clone.edited():
                    files = clone.with_edits(head, edited)
            verdict = yes(f"the {name} hook accepted it")
            if ran.code:
                verdict = no(f"the {name} hook refused it with exit code {ran.code}")
            self._log(f"On commit {head}, {verdict.because}:\n{ran.output}")
            return Checked(CheckResult(ran.code, (), verdict), ran, step=name)

        return self._as_in_a_fresh_clone(start, ask), files

    def _run(self, command: Sequence[str], *, may_linger: bool = False) -> Ran:
        self._shell = self._shell or Shell(self._launch)
        return self._shell.run(command, self._why_stop, may_linger=may_linger)

    def _has_shell(self) -> bool:
        """When the shell ends, as after a stop, so does all that `setup` has started."""
        return self._shell is not None and self._shell.is_running

    @contextmanager
    def _leaving_nothing(self) -> Iterator[None]:
        """What a command leaves behind would be taken for the agent's work."""
        clone = self._clone
        before = set(clone.untracked())
        yield
        for path in set(clone.untracked()) - before:
            remove(f"{clone.path}/{path}")
        clone.note_made()

    @contextmanager
    def _turn(self, *, alone: bool) -> Iterator[None]:
        with open(self._store.lock_of_checks(), "ab") as file:
            while not self._why_stop():
                if disk.try_lock(file.fileno(), shared=not alone):
                    break
                time.sleep(0.05)
            yield
