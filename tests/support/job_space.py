"""A job's workspace with no runner round it. The test plays the agent, with a shell."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

from tasksync.git.commits import Committer
from tasksync.github.repo import Repo
from tasksync.runner.workspace.clone import git_dir_in
from tasksync.runner.workspace.space import Workspace
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace
from tasksync.settings import Run, Settings


def place_of(desk, verify="", **run):
    settings = Settings(verify=verify, run=Run(**run))
    binding = SimpleNamespace(settings=settings, repo=Repo("github.com", "acme/widgets"))
    return Workplace(None, binding, str(desk.project), str(desk.project / ".git"), "origin")


class Job:
    def __init__(self, desk, verify, run):
        temp = desk.env["TMPDIR"]
        self.store = Store(place_of(desk, verify, **run), tempfile.mkdtemp(dir=temp))
        self.store.borrower(git_dir_in(folder := tempfile.mkdtemp(dir=temp)))
        self.committer = Committer(signs=False, on_unsigned=print)
        self.space = Workspace(self.store, self.committer, folder, "work", log_path=os.devnull)
        self.clone, self.checker = self.space.clone, self.space.checker
        self.start = self.tip()
        self.clone.show_branches("main", {"main": self.start})
        self.clone.check_out(self.start)

    def tip(self):
        return self.store.branches("main")["main"]

    def work(self, script):
        subprocess.run(["bash", "-ec", script], cwd=self.clone.path, check=True)
        self.clone.collect(self.start, [self.start], "The rest", 1, self.checker.made)

    def hooks(self):
        return self.checker.hooks(self.start, [self.start])

    def history(self, base=None):
        """All that a push would send."""
        return self.clone.git.text("log", "-p", self.clone.head, f"^{base or self.start}")


@contextmanager
def job_at(desk, verify="", **run):
    job = Job(desk, verify, {"sandbox": False} | run)
    with job.space:
        assert job.checker.set_up(job.start).ran.code == 0
        yield job
