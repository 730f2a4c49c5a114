"""Two machines that build stacks, and the person who reviews them."""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tasksync.git.run_branches import issue_of
from tests.support.desk import a_minute_passes
from tests.support.machines import Machines, wait_for

METHODS = ("squash", "rebase", "merge")
# What each issue waits for: five deep, with a diamond from #2 to #5.
EPIC = {1: [], 2: [1], 3: [2], 4: [2], 5: [3, 4], 6: [5], 7: [1], 8: [4]}


class Stackers(Machines):
    def __init__(self, folder, github, forker):
        super().__init__(folder, github, forker)
        self.desks, self._scratch = [self.first, self.machine("second")], folder
        self.settings("")

    def settings(self, more, verify="true"):
        for desk in self.desks:
            desk.settings(f'verify = "{verify}"\n[run]\n{more}')

    def plan(self, waits):
        issues = dict(zip(waits, self.first.open(len(waits)), strict=True))
        for number, blockers in waits.items():
            issues[number].blockers += [issues[blocker] for blocker in blockers]
        return issues

    def stack(self, *arguments, **options):
        """One `run --stack`. The machines take turns, so neither can count on what it has seen."""
        self.desks.reverse()
        return self.run("--stack", *arguments, on=self.desks[0], **options)

    def stack_on_both(self, *arguments):
        """What the two runs have delivered between them."""
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(lambda desk: self.run("--stack", *arguments, on=desk), self.desks))
        return sorted(n for run in runs for n, outcome in run.items() if outcome == "delivered")

    @contextmanager
    def at_work_on(self, number):
        """A run whose agent for this issue goes on only after the block."""
        self.script(number, "pause; rm $SHARED/go $SHARED/up-$N; work")
        self.desks.reverse()
        with ThreadPoolExecutor() as pool:
            run = pool.submit(self.run, "--stack", on=self.desks[0])
            try:
                wait_for(lambda: self.read(f"up-{number}") or run.done())
                yield
            finally:
                self.let_go()
        assert run.result()[number] == "delivered"

    def open_prs(self):
        return {issue_of(pr.head): pr for pr in self.prs() if pr.state == "OPEN"}

    def chain(self):
        """The issues of the open pull requests from the bottom, which must be one chain."""
        on, found, base = {pr.base: pr for pr in self.open_prs().values()}, [], "main"
        while pr := on.get(base):
            found.append(issue_of(base := pr.head))
        assert sorted(found) == sorted(self.open_prs())
        return found

    def shown(self, pr):
        """The files of its diff, and of its list of commits."""
        diff = self.git("diff", "--name-only", f"{pr.base}...{pr.head}")
        log = self.git("log", "--format=", "--name-only", f"{pr.base}..{pr.head}")
        return {*diff.split(), *log.split()}

    def files(self, branch="main"):
        return set(self.git("ls-tree", "--name-only", branch).split())

    def assert_is_sound(self):
        """Each pull request shows its own file alone, is on the one below, and was checked."""
        for number in self.chain():
            pr = self.open_prs()[number]
            assert self.shown(pr) == {f"file-{number}"}
            assert f"The check passed on commit {pr.tip.oid[:10]}" in pr.body
            assert pr.base == "main" or not self.git("rev-list", f"{pr.head}..{pr.base}")

    def person_commits(self, branch, name, text="Mine\n"):
        def git(*arguments, stdin=""):
            who = ["-c", "user.name=A Person", "-c", "user.email=person@example.invalid"]
            ran = subprocess.run(
                ["git", *who, *arguments],
                cwd=self.bare,
                env={"PATH": "/usr/bin:/bin", "GIT_INDEX_FILE": f"{scratch}/index"},
                input=stdin,
                text=True,
                capture_output=True,
                check=True,
            )
            return ran.stdout.strip()

        with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
            git("read-tree", branch)
            blob = git("hash-object", "-w", "--stdin", stdin=text)
            git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
            commit = git("commit-tree", git("write-tree"), "-p", branch, "-m", f"Write {name}")
            git("update-ref", f"refs/heads/{branch}", commit)

    def waiting(self):
        return [n for n, issue in self.repo.issues.items() if "needs-input" in issue.labels]

    def answer(self, number):
        a_minute_passes(issue := self.repo.issues[number])
        issue.comment("Please try it again")
