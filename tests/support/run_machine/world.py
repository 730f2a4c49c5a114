"""Two machines, a remote and GitHub, with all that can be done to them.

A step is what a person does, a fault, or a run's push, write to GitHub, agent's turn or check.
"""

import functools
import itertools
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from tasksync.fake_github.tracker import VIEWER
from tests.support.machine.promises import WAITING
from tests.support.machines import Machines
from tests.support.run_machine import disks, stand_ins
from tests.support.run_machine.promises import Promises, Turn, is_waiting, pulls_of
from tests.support.run_machine.runs import GIT_STOPS, GITHUB_STOPS, Run

_MOST_STOPS = 2_000  # of one run; past that, it goes round in circles
_MOST_CALM_RUNS = 8
_WHO = ("-c", "user.name=Reviewer", "-c", "user.email=reviewer@example.invalid")


def step(method):
    @functools.wraps(method)
    def counted(world, *arguments):
        world.log.append(" ".join([method.__name__, *map(world.name_of, arguments)]))
        world.promises.reached["steps"] += 1
        result = method(world, *arguments)
        world.promises.after_step()
        return result

    return counted


class Setting(NamedTuple):
    setup: bool = False
    two_workers: bool = False
    stacks: bool = False
    lag: bool = False  # GitHub lags, and refuses for a moment.


class World(ExitStack):
    def __init__(self, folder, github, forker):
        super().__init__()
        self.folder, self.log, self.runs = folder, [], {}
        for name in ("first", "second") if disks.CAN_BE_MOUNTED else ():
            self.enter_context(disks.small_disk(folder / name))
        self.team = Machines(folder, github, forker)
        self.repo, self._serial = self.team.repo, itertools.count(1)
        self.choose_turn = lambda prompt: "works"
        self._slowness = itertools.cycle((12, 0, 30, 0, 4))

    def set_up(self, setting):
        self.setting, folder, github = setting, self.folder, self.team.github
        self.log.append(str(setting))
        self._arguments = ["--stack"] * setting.stacks + ["--workers=2"] * setting.two_workers
        setup = 'setup = "widget-setup"' if setting.setup else ""
        if setting.lag:
            self.repo.misbehave()
        self._commit("main", {".gitignore": "*.ignored\n", "shared": "first\n"})
        self.desks = [self.team.first, self.team.machine("second")]
        self._install(programs := folder / "programs")
        for index, desk in enumerate(self.desks):
            github.accounts[token := f"made-up-token-of-machine-{index}"] = VIEWER
            _leave_work_about(desk)
            desk.settings(f'verify = "widget-check"\n[run]\nlease = 100000\npoll = 100000\n{setup}')
            desk.env |= {"GH_TOKEN": token, "PATH": f"{programs}:{desk.env['PATH']}"}
            desk.env.pop("FORKER_UNHURRIED")  # Its limit on a request is too short for a stop.
        self.promises = Promises(self.team, self.desks, setting)
        github.intercept = self._at_github

    def _install(self, programs):
        programs.mkdir()
        for path, text in {
            programs / "git": stand_ins.GIT,
            programs / "claude": stand_ins.AGENT,
            programs / "widget-check": stand_ins.CHECK,
            programs / "widget-setup": stand_ins.SETUP,
            self.team.bare / "hooks/pre-receive": stand_ins.PRE_RECEIVE,
        }.items():
            path.write_text(text)
            path.chmod(0o755)

    def _at_github(self, request, execute):
        (desk,) = (desk for desk in self.desks if desk.env["GH_TOKEN"] == request.token)
        return run.at_github(request, execute) if (run := self.runs.get(desk)) else None

    def name_of(self, thing):
        if thing in self.desks:
            return "AB"[self.desks.index(thing)]
        return f"#{thing.number}" if hasattr(thing, "number") else str(thing)

    def open_issues(self):
        return [issue for issue in self.repo.issues.values() if issue.state == "OPEN"]

    def open_pulls(self):
        return [pull for pull in self.repo.pulls.values() if pull.state == "OPEN"]

    # Runs

    def go_on(self, desk, until=()):
        """To the next stop of one of these kinds, or to its end. A run is started if need be."""
        self.log.append(f"go_on {self.name_of(desk)} {until}")
        if desk not in self.runs:
            line = self.folder / f"line-{next(self._serial)}"
            self.runs[desk] = Run(desk, line, self.promises.now(), self._arguments)
            self.callback(self.runs[desk].close)
            self.promises.reached["runs"] += 1
        self.promises.reached["overlaps"] += len(self.runs) > 1
        run = self.runs[desk]
        for _ in range(_MOST_STOPS):
            self._pass_stop(run)
            if run.stop.kind == "ended":
                return self._after_end(run)
            if run.stop.kind in until:
                return run
        raise AssertionError("The run does not end.")

    def _pass_stop(self, run):
        kind, order, turn = run.stop.kind, "go", run.turns.get(run.stop.pid)
        if run.down.get(kind):
            order, run.down = "drop", {k: left - 1 for k, left in run.down.items() if left > 1}
            run.was_cut_off |= kind in GIT_STOPS
            self.promises.reached["lost replies"] += kind in ("pushed", "written")
        elif kind == "push" and run.refused:
            order, run.was_cut_off = run.refused, True
        elif kind == "agent":
            order = f"N={turn.issue} WORK={turn.work}; {stand_ins.TURNS[turn.kind][0]}"
        elif kind == "worked":
            order = stand_ins.TURNS[turn.kind][1]
            self.promises.turn_ends(run, run.turns.pop(run.stop.pid), "finish" in order)
        is_slow = self.setting.two_workers and kind in ("agent", "check") and len(run.issues) > 1
        run.go_on(order, next(self._slowness) if is_slow else 0)
        stop = run.stop
        if run.full_for:
            run.full_for -= 1
            (disks.fill if run.full_for else disks.free)(run.desk)
        if stop.kind == "agent":
            prompt = Path(f"{run.line}.{stop.pid}.prompt").read_text()
            work = f"work-{stop.issue}-{next(self._serial)}"
            run.turns[stop.pid] = Turn(stop.issue, work, self.choose_turn(prompt))
            self.promises.agent_hears(prompt)
        if order != "go" and kind not in ("agent", "worked"):
            self.log.append(f"      ({order})")
        detail = stop.detail.rpartition(" -- origin ")[2]
        detail = (
            run.turns.get(stop.pid, f"#{stop.issue} {detail}") if stop.is_in_a_clone else detail
        )
        self.log.append(f"    {self.name_of(run.desk)} {stop.kind} {detail}")
        self.promises.reached["steps"] += stop.kind in ("push", "write", "agent", "check")
        self.promises.at_stop(run, self.runs.values())
        self.promises.after_step()

    def _after_end(self, run):
        del self.runs[run.desk]
        disks.free(run.desk)
        if isinstance(run.ran, AssertionError):
            raise run.ran
        self.log += (f"      | {row}" for row in run.ran.err.splitlines())
        self.promises.after_run(run)

    @step
    def kill(self, desk):
        run = self.runs[desk]
        self.promises.reached[f"kills at {run.stop.kind}"] += 1
        self.promises.after_kill(run.kill())
        self._after_end(run)

    @step
    def cut(self, desk, service, stops):
        """The next stops at "git" or "GitHub" fail. If it stands after a write, that is one."""
        self.runs[desk].down = dict.fromkeys(GIT_STOPS if service == "git" else GITHUB_STOPS, stops)
        self.promises.reached[f"faults of {service}"] += 1

    @step
    def refuse(self, desk, refs):
        self.runs[desk].refused = refs
        self.promises.reached["refusals"] += 1

    @step
    def fill_disk(self, desk, stops):
        """Its home, its checkout and its temporary folder are all on that disk."""
        run = self.runs[desk]
        run.full_for, run.had_full_disk = stops, True
        disks.fill(desk)
        self.promises.reached["full disks"] += 1

    @step
    def leases_run_out(self, also_of_the_living):
        """A run that stands still for so long is like one on a laptop that was shut."""
        for number, record in self.team.leases().items():
            if record.holder and record.expires > 1:
                holder = next((run for run in self.runs.values() if run.holds(record)), None)
                if holder and not also_of_the_living:
                    continue
                self.team.expire(number)
                self.promises.reached["leases run out"] += 1
                if holder:
                    holder.overdue.add(number)
                    holder.was_cut_off = True
                    self.promises.reached["leases lost in a sleep"] += 1

    def calm_down(self):
        """No more faults, and every agent works, until a run finds nothing left to do."""
        self.choose_turn = lambda prompt: "works"
        for desk, run in list(self.runs.items()):
            run.down, run.refused, run.full_for = {}, "", 0
            disks.free(desk)
            self.go_on(desk)
        self.leases_run_out(False)
        for desk in itertools.islice(itertools.cycle(self.desks), _MOST_CALM_RUNS):
            if not self.go_on(desk, ("agent", "write")):
                return self.promises.at_rest()
            self.go_on(desk)
        return self.promises.never_at_rest()

    # People

    @step
    def open_issue(self, *blockers):
        self.team.first.open()[0].blockers.extend(blockers)

    @step
    def answer(self, issue):
        issue.comment(f"Go on, {next(self._serial)}.")
        self.promises.person_acts(issue)
        self.promises.reached["answers"] += is_waiting(issue)

    @step
    def take_label_off(self, issue):
        issue.unlabel(WAITING)
        self.promises.person_acts(issue)

    @step
    def close_issue(self, issue):
        issue.close()
        self.promises.rejected(issue, self.runs.values())

    @step
    def push_to_main(self):
        self._commit("main", {"shared": f"main {next(self._serial)}\n"})
        self.promises.person_acts(*self.repo.issues.values())

    @step
    def ask_for_change(self, pull, how):
        self._say(pull, how, f"wish-{next(self._serial)}-")

    @step
    def ask_why(self, pull, how):
        self._say(pull, how, f"why-{next(self._serial)}-?")
        self.promises.reached["questions of a reviewer"] += 1

    def _say(self, pull, how, wish):
        if how in ("review", "remark"):
            said = pull.review("COMMENTED" if how == "remark" else "CHANGES_REQUESTED", body=wish)
        elif how == "inline":
            said = pull.thread("shared", wish).comments[0]
        else:
            said = pull.comment(f"/tasksync {wish}")
        self.promises.wished(pull, wish, said.id)
        self.promises.person_acts(self.issue_of(pull))

    @step
    def push_to(self, pull):
        self._commit(pull.head, {(name := f"reviewers-{next(self._serial)}"): "mine\n"})
        pull.edit()  # GitHub notes a push as a change to the pull request.
        self.promises.reviewer_pushed(pull, name)
        self.promises.person_acts(self.issue_of(pull))

    @step
    def update_branch(self, pull):
        with suppress(RuntimeError):  # With a conflict, GitHub does not offer it.
            pull.update_branch()
            self.promises.person_acts(self.issue_of(pull))
            self.promises.reached["updated branches"] += 1

    @step
    def reject(self, pull):
        pull.close()
        self.promises.rejected(self.issue_of(pull), self.runs.values())
        self.promises.reached["rejections"] += 1

    @step
    def merge(self, pull, how):
        """A stack is merged from the bottom."""
        while below := [other for other in self.open_pulls() if other.head == pull.base]:
            pull = below[0]
        if pull.base != "main":
            return
        with suppress(RuntimeError):
            pull.merge(how)
            self.promises.work_is_unwanted(self.issue_of(pull))
            self.promises.person_acts(*self.repo.issues.values())
            self.promises.reached["merges"] += 1

    def issue_of(self, pull):
        return next(issue for issue in self.repo.issues.values() if pull in pulls_of(issue))

    def _commit(self, branch, files):
        with tempfile.TemporaryDirectory(dir=self.folder) as clone:
            git = functools.partial(self.team.git, cwd=clone)
            git("clone", "-q", "--shared", f"--branch={branch}", str(self.team.bare), ".")
            for name, text in files.items():
                (self.folder / clone / name).write_text(text)
            git("add", ".")
            git(*_WHO, "commit", "-qm", "By a person")
            git("push", "-q")


def _leave_work_about(desk):
    """The user has a commit that is not pushed, a branch, a stash, an edit and a new file."""
    (desk.project / "private").write_text(str(desk.home))
    desk.git("add", ".")
    desk.git("commit", "-qm", "Not for anyone yet")
    desk.git("branch", "mine")
    (desk.project / "README").write_text("Stashed\n")
    desk.git("stash")
    (desk.project / "README").write_text("Edited\n")
    (desk.project / "new").write_text("Untracked\n")
