"""What happens next, by a seeded choice.

A run costs far more than any other step, so each is taken through several mishaps on its way.
"""

from tests.support.machine.moves import Deck
from tests.support.run_machine import disks
from tests.support.run_machine.promises import is_waiting
from tests.support.run_machine.runs import GIT_STOPS, GITHUB_STOPS
from tests.support.run_machine.stand_ins import TURNS

MOVES = 36  # in one seed
_MOST_OPEN = 3
_FOR_GOOD = 10**6  # stops
_TURNS = [*TURNS, *["works"] * 4, "edits the shared file", "adds a test"]
_ANYWHERE = (*GIT_STOPS, *GITHUB_STOPS, "setup", "agent", "worked", "check", "checked")
_PLACES = [
    *[_ANYWHERE] * 2,
    *[("push",), ("pushed",), ("write",), ("written",)] * 2,
    *[("agent",), ("worked",), ("check",), ("checked",), ("checked",), ("read",), ("fetch",)],
]
DECK = Deck()
move = DECK.move


class Moves:
    def __init__(self, world, random):
        self.world, self.random = world, random
        self.desk, self.other = world.desks

    def play(self, moves):
        world = self.world
        world.choose_turn = self.turn
        for _ in range(1 + world.setting.two_workers + world.setting.stacks):
            self.open_issue()
        for method in self.random.choices(DECK, k=moves):
            if self.chance(0.25):
                self.desk, self.other = self.other, self.desk
            method(self)
        world.calm_down()

    # Choices

    def chance(self, share):
        return self.random.random() < share

    def one_of(self, *options):
        return self.random.choice(options)

    def turn(self, prompt):
        """As a rule, a question gets an answer and no change."""
        is_asked = "why-" in prompt and self.chance(0.6)
        return "changes nothing" if is_asked else self.random.choice(_TURNS)

    def somewhere(self, *places):
        """The run, at a stop. One that would find nothing to do is given something first."""
        if self.desk not in self.world.runs:
            if self.chance(0.8):
                self.world.leases_run_out(False)
            self.give_work()
        return self.world.go_on(self.desk, places or self.one_of(*_PLACES))

    def in_a_delivery(self):
        """The run, somewhere between the end of a check and the end of its job."""
        run = self.somewhere("checked")
        for _ in range(self.random.randrange(7)):
            run = run and self.somewhere("push", "pushed", "write", "written")
        return run

    def at_risk(self):
        return self.in_a_delivery() if self.chance(0.6) else self.somewhere()

    def pull(self):
        """As a rule, the one that a run is at work on."""
        pulls = self.world.open_pulls()
        busy = {number for run in self.world.runs.values() for number in run.issues}
        in_work = [pull for pull in pulls if self.world.issue_of(pull).number in busy]
        return pulls and self.one_of(*(in_work if in_work and self.chance(0.7) else pulls))

    def give_work(self):
        world = self.world
        if (waiting := list(filter(is_waiting, world.open_issues()))) and self.chance(0.7):
            (world.answer if self.chance(0.8) else world.take_label_off)(self.one_of(*waiting))
        elif world.open_pulls() and self.chance(0.8):
            self.ask_for_change()
        else:
            self.open_issue()
        if world.setting.two_workers:
            self.one_of(self.open_issue, self.ask_for_change)()

    # Runs, and what befalls them

    @move(8)
    def go_on(self):
        self.somewhere()

    @move(4)
    def kill(self):
        if self.at_risk():
            self.world.kill(self.desk)

    @move(4)
    def lose_a_reply(self):
        if self.chance(0.6):
            self.somewhere("checked")
        for _ in range(self.random.randint(1, 3)):
            if run := self.somewhere("pushed", "written"):
                self.cut(run, self.one_of(1, 1, 1, 2, 4, _FOR_GOOD))

    @move(3)
    def outage(self):
        if run := self.at_risk():
            self.cut(run, self.one_of(1, 3, 4, 6, _FOR_GOOD))

    def cut(self, run, stops):
        service = "git" if run.stop.kind in GIT_STOPS else "GitHub"
        is_on_the_wire = run.stop.kind in (*GIT_STOPS, *GITHUB_STOPS)
        self.world.cut(
            self.desk, service if is_on_the_wire else self.one_of("git", "GitHub"), stops
        )

    @move(1)
    def refuse(self):
        if self.somewhere("checked", "worked"):
            refs = self.one_of("refs/heads/", "refs/heads/", "refs/tasksync/saved/", "refs/")
            self.world.refuse(self.desk, refs)

    @move(2)
    def fill_disk(self):
        if disks.CAN_BE_MOUNTED and (self.at_risk() if self.chance(0.5) else self.somewhere()):
            self.world.fill_disk(self.desk, self.one_of(1, 2, 4, _FOR_GOOD, _FOR_GOOD))

    @move(2)
    def oversleep(self):
        if self.at_risk():
            self.world.leases_run_out(True)
            self.world.go_on(self.other, self.one_of(("agent",), ("pushed",), ("written",), ()))

    @move(2)
    def race(self):
        """Both go for the same issue, stop by stop."""
        self.somewhere("push")
        self.world.go_on(self.other, ("push",))
        for _ in range(4):
            if running := list(self.world.runs):
                self.world.go_on(self.one_of(*running), ("pushed", "written", "agent"))

    @move(1)
    def look_in(self):
        """The other machine starts while an agent is at work."""
        if self.somewhere("agent"):
            self.world.go_on(self.other, ("agent",))

    # People

    @move(2)
    def open_issue(self):
        if len(issues := self.world.open_issues()) < _MOST_OPEN:
            # Two workers need an issue that is in no stack with the others.
            is_free = self.world.setting.two_workers and len(issues) == 1
            is_stacked = self.world.setting.stacks and issues and not is_free
            self.world.open_issue(*[self.one_of(*issues)] if is_stacked else [])

    @move(2)
    def comment(self):
        if issues := self.world.open_issues():
            self.world.answer(self.one_of(*issues))

    @move(1)
    def close_issue(self):
        if (issues := self.world.open_issues()) and self.chance(0.5):
            self.world.close_issue(self.one_of(*issues))

    @move(1)
    def push_to_main(self):
        self.world.push_to_main()

    @move(4)
    def ask_for_change(self):
        if pull := self.pull():
            self.world.ask_for_change(pull, self.one_of("review", "inline", "comment"))

    @move(2)
    def ask_why(self):
        if pull := self.pull():
            self.world.ask_why(pull, self.one_of("remark", "inline"))

    @move(7)
    def review(self):
        if self.desk in self.world.runs and self.chance(0.5):
            self.at_risk()
        if not (pull := self.pull()):
            return
        world = self.world
        self.one_of(
            *[lambda: world.push_to(pull)] * 2,
            *[lambda: world.update_branch(pull)] * 2,
            lambda: world.ask_for_change(pull, "comment"),
            lambda: world.reject(pull),
            lambda: world.merge(pull, self.one_of("merge", "squash")),
        )()
