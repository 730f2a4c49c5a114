"""Do on the base branch what a job does, with no agent, to find what would fail at night."""

import os
import re
import tempfile
from contextlib import ExitStack
from typing import NamedTuple

from tasksync.git.command import RemoteUnreachable
from tasksync.git.commits import Committer
from tasksync.git.run_branches import branch_name
from tasksync.runner.workspace import sandbox
from tasksync.runner.workspace.clone import git_dir_in
from tasksync.runner.workspace.space import Workspace, remove_job_folder
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace


class Rehearsal(NamedTuple):
    base: str
    commit: str
    failed: str = ""  # "setup", "pre-commit", "pre-push" or "verify"; empty if all passed
    because: str = ""  # such as "`setup` failed with exit code 1"
    output: str = ""  # of the command that failed, with no secret blanked out
    cause: str = ""  # how the sandbox or the machine may have made it fail, with the remedy
    hosts: tuple[str, ...] = ()  # those that the sandbox refused, also if all passed


def rehearse(place: Workplace) -> Rehearsal:
    """It writes to neither the checkout nor the remote. It raises if the sandbox cannot work."""
    if place.settings.run.sandbox:
        sandbox.require(place.settings.run)
    with ExitStack() as to_close:
        run, job = (os.path.realpath(tempfile.mkdtemp(prefix="tasksync-")) for _ in range(2))
        for folder in (run, job):
            to_close.callback(remove_job_folder, folder)
        store = Store(place, run)
        base = place.settings.base or _default_branch(store)
        tip = store.branches(base)[base]
        store.borrower(git_dir_in(job))
        committer = Committer(signs=False, on_unsigned=print)
        space = Workspace(store, committer, job, branch_name(0, "rehearsal"), log_path=os.devnull)
        to_close.enter_context(space)
        space.clone.show_branches(base, {base: tip})
        space.clone.check_out(tip)
        checked = space.checker.on_base(tip)
        found = Rehearsal(base, tip, hosts=checked.hosts)
        if not checked.result.code:
            return found
        because = checked.result.verdict.because
        if checked.ran.stopped:
            because = f"{checked.step} ran into the timeout of {place.settings.run.timeout} s"
        return found._replace(
            failed=checked.step,
            because=because,
            output=checked.ran.output.replace(space.clone.path, "."),
            cause=space.machine_trouble() or checked.cause,
        )


def _default_branch(store: Store) -> str:
    reply = store.remote.run("ls-remote", "--symref", "--", store.remote.name, "HEAD")
    if not (found := re.match(r"ref: refs/heads/(\S+)", reply.text)):
        raise RemoteUnreachable(
            f"{store.remote.name} names no default branch. Push one, or check `git remote -v`. "
            f"{reply.err}".strip()
        )
    return found[1]
