"""The seeds that do real work: in git, with a bare remote on disk, and with checks that fail."""

from tests.support.github import remote
from tests.support.machine.moves import Moves
from tests.support.machine.promises import require
from tests.support.machine.world import World, step


class GitWorld(World):
    def __init__(self, folder, github):
        super().__init__(folder, github)
        self.git, self.bare = self.desks[0].git, folder / "remote.git"
        self._forced = set()  # issues, whose work then counts for nothing
        self.git("init", "-qb", "main", "--bare", "--template=", self.bare)
        self.git("init", "-qb", "main", "--template=")
        self.git("remote", "add", "origin", self.bare)
        self.git("commit", "--allow-empty", "-m", "Begin")
        self.git("push", "origin", "main")

    @step
    def configure(self, close, by_verify):
        self._lands, self._by_verify = close == "landed", by_verify
        verify = 'verify = "test ! -e ~/broken"\n' * by_verify
        self.desks[0].settings(f'discipline = "enforce"\nclose = "{close}"\n{verify}')

    @step
    def switch(self, *where):
        self.git("switch", *where)

    @step
    def write_code(self, desk, issue):
        (desk.project / f"{self._unique('code')}.py").write_text(f"x = {next(self._serial)}\n")
        if self._lands and issue not in self._forced:
            self.promises.faults_of_work[issue.number].add("unlanded")

    @step
    def commit(self):
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", self._unique("Work"))

    @step
    def run_tests(self, desk, issue, passes):
        faults = self.promises.faults_of_work[issue.number]
        (faults.discard if passes else faults.add)("failing")
        if self._by_verify:
            broken = desk.home / "broken"
            broken.unlink(missing_ok=True) if passes else broken.touch()
            require(desk.run("verify").code == (not passes), "`verify` hid its check's result")
        elif passes:
            desk.bash("pytest", tool_use_id=self._unique("call"))
        else:
            call = self._unique("call")
            desk.bash("pytest", "PostToolUseFailure", error="Exit code 1", tool_use_id=call)

    @step
    def run_linter(self, desk):
        desk.bash("ruff check .", tool_use_id=self._unique("call"))

    @step
    def push_branch(self, branch):
        self.git("push", "origin", branch)

    @step
    def land(self, issue, branch, how):
        remote.merge(self.bare, branch, "main", how, "Land")
        self.promises.faults_of_work[issue.number].discard("unlanded")

    @step
    def catch_up(self):
        self.git("switch", "main")
        self.git("pull", "--ff-only", "origin", "main")

    @step
    def force(self, desk, issue):
        self._forced.add(issue)
        faults = self.promises.faults_of_work.pop(issue.number, ())
        if self._result(desk, None, "done", str(issue.number), "--force"):
            self.promises.note_status(desk, issue.number, "completed")
            self.promises.reached["holds overridden"] += bool(faults)


class GitMoves(Moves):
    OTHER_WRITES = ()  # these would take the work out of the judgement

    def deck(self):
        return [GitMoves.work_on_a_branch] * 3

    def play(self):
        self.world.configure(self.one_of("landed", "landed", "unless-pr"), self.chance(0.3))
        super().play()

    def work_on_a_branch(self):
        """It is completed too soon, everyone tries to close it, and then it is put right."""
        world, desk = self.world, self.desk
        world.rate_limit_resets()
        world.open_issue(True)
        self._issue = issue = world.issues[-1]
        for one in world.desks:
            world.prompt(one, None)
        world.switch("-c", branch := f"work-{issue.number}")
        world.set_progress(desk, issue, "in_progress", self.fault() if self.chance(0.3) else None)
        world.write_code(desk, issue)
        world.run_tests(desk, issue, passes := self.chance(0.4))
        if self.chance(0.4) or not passes:
            world.run_linter(desk)
        if committed := self.chance(0.6):
            world.commit()
        self.one_of(world.complete, world.complete, world.complete_with_no_hook)(desk, issue)
        if away := committed and self.chance(0.4):
            world.switch("main")
        self._try_to_close(issue)
        if self.chance(0.2):
            world.force(desk, issue)
            self.push(self.mishap())

        if away:
            world.switch(branch)
        if not passes and self.chance(0.6):
            if self.chance(0.5):
                world.write_code(desk, issue)
            world.run_tests(desk, issue, passes := True)
        world.commit()
        world.push_branch(branch)
        if self.chance(0.4):
            self._try_to_close(issue)
        world.land(issue, branch, self.one_of("merge", "squash", "rebase"))
        if not passes:
            world.command(desk, "sync", None)  # which fetches, and so sees that it has landed
            self._try_to_close(issue)
            world.run_tests(desk, issue, True)
        self.push(self.mishap())
        world.catch_up()

    def any_issue(self):
        return self._issue

    def _try_to_close(self, issue):
        self.meanwhile()
        self.push(self.mishap(0.3))
        if self.chance(0.3):
            self.world.complete(self.other, issue)
            self.world.stop(self.other, self.mishap(0.2))
        if self.chance(0.4):
            self.push(self.mishap(0.3))
