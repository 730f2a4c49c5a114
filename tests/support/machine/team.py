"""The seeds with a second person, on a second machine, and a GitHub that lags."""

from tasksync.fake_github.tracker import MAINTAINER, VIEWER
from tests.support.agents import starting
from tests.support.machine.moves import DECK, Deck, Moves
from tests.support.machine.product import InProcess
from tests.support.machine.promises import (
    COLLEAGUE,
    PROGRESS,
    WAITING,
    has_open_pull,
    is_answered,
    is_mirrored,
    is_sent_back,
    require,
)
from tests.support.machine.world import World, step

ON_HOLD = "on hold"


class TeamWorld(World):
    def __init__(self, folder, github):
        super().__init__(folder, github)
        self.colleague = InProcess(folder / COLLEAGUE, github, self.promises)
        self.colleague.session = "session-abroad"
        self.colleague.env["GH_TOKEN"] = token = "made-up-token-of-a-colleague"
        github.accounts[token] = COLLEAGUE
        self.desks.append(self.colleague)
        self.machines.append(self.colleague)
        self.repo.misbehave()
        self.denial = ""  # of the last start that was tried

    def login_of(self, desk):
        return COLLEAGUE if desk is self.colleague else VIEWER

    @step
    def toggle_hold(self, issue):
        (issue.unlabel if ON_HOLD in issue.labels else issue.label)(ON_HOLD)

    @step
    def open_pull_request(self, desk, issue):
        branch, author = self._unique("branch"), self.login_of(desk)
        self.repo.open_pr("", f"Fixes #{issue.number}", branch, author=author, link=False)

    @step
    def ask_for_changes(self, pull):
        pull.review("CHANGES_REQUESTED", MAINTAINER)

    @step
    def try_to_start(self, desk, issue):
        """As Claude Code does it: the hook first, and the update only if that allows it."""
        self.denial, task = "", self.task_of(desk, issue)
        if not task or task["status"] != "pending" or self.limited or not is_mirrored(issue):
            return False
        self.denial = desk.hook("PreToolUse", **starting(task["id"])).refusal
        self.promises.reached["starts denied" if self.denial else "starts allowed"] += 1
        if not self.denial:
            why = self._why_not_free(desk, issue)
            require(not why, f"#{issue.number} was started, although {why}")
            self.set_progress(desk, issue, "in_progress", None)
        return True

    def _why_not_free(self, desk, issue):
        added = [event for event in issue.events("LabeledEvent") if event.what == PROGRESS]
        parent = issue.parent if issue.parent and issue.parent.exists else None
        is_held = parent and parent.state == "OPEN" and ON_HOLD in parent.labels
        reasons = {
            "it is closed": issue.state == "CLOSED",
            "it is on hold": ON_HOLD in issue.labels,
            "its parent is on hold": is_held and not any(x.blockers for x in self.issues),
            "it waits for an answer": WAITING in issue.labels and not is_answered(issue.timeline),
            "it is in review": has_open_pull(issue) and not is_sent_back(issue),
            "another person has it": PROGRESS in issue.labels
            and added[-1].by != self.login_of(desk),
        }
        return " and ".join(words for words, holds in reasons.items() if holds)


TEAM_DECK = Deck()
move = TEAM_DECK.move


class TeamMoves(Moves):
    def deck(self):
        moves = [*self.random.sample(DECK, len(DECK) // 2), *TEAM_DECK]
        return self.random.sample(moves, len(moves))

    def _two_people_and_a_new_issue(self):
        world = self.world
        world.rate_limit_resets()
        world.open_issue(True)
        people = self.random.sample([self.one_of(*world.desks[:2]), world.colleague], 2)
        for desk in people:
            world.prompt(desk, None)
        return *people, world.issues[-1]

    @move(4)
    def try_to_start_anything(self):
        if self.chance(0.3):
            self.maintain(self.any_issue())
        self.world.try_to_start(self.desk, self.any_issue())

    @move(1)
    def start_what_the_other_has_just_taken(self):
        world, (first, second, issue) = self.world, self._two_people_and_a_new_issue()
        world.try_to_start(first, issue)
        require(not world.denial, f"#{issue.number} is free, and was denied: {world.denial}")
        world.try_to_start(second, issue)
        require(world.denial, f"two people started #{issue.number}")
        if self.chance(0.5):
            world.set_progress(first, issue, "pending", None)
            world.try_to_start(second, issue)
            require(not world.denial, f"#{issue.number} was given back, and is denied")

    @move(1)
    def review_the_others_pull_request(self):
        world, (author, reviewer, issue) = self.world, self._two_people_and_a_new_issue()
        world.try_to_start(author, issue)
        world.open_pull_request(author, issue)
        world.complete(author, issue)
        world.stop(author, None)
        world.ask_for_changes(pull := world.repo.pulls[world.repo.last_number])
        for desk in self.random.sample([author, reviewer], 2):
            world.command(desk, "sync", None)
        world.try_to_start(reviewer, issue)
        require(world.denial, f"the reviewer got the rework of #{issue.number}")
        world.try_to_start(author, issue)
        require(not world.denial, f"the author was denied a rework: {world.denial}")
        world.promises.reached["reworks kept"] += 1
        if pull.state == "OPEN" and self.chance(0.8):
            world.pull_request(issue, "MERGED")

    @move(1)
    def put_an_epic_on_hold(self):
        world, (desk, _, issue) = self.world, self._two_people_and_a_new_issue()
        world.open_issue(self.chance(0.5))
        world.relate(issue, epic := world.issues[-1], "parent")
        world.toggle_hold(epic)
        world.try_to_start(desk, issue)
        require(f"parent #{epic.number}" in world.denial, f"#{issue.number} did not wait")
        world.toggle_hold(epic)
        world.try_to_start(desk, issue)
        require(not world.denial, f"#{issue.number} still waits: {world.denial}")
        world.promises.reached["epics on hold"] += 1

    @move(1)
    def answer_in_the_chat(self):
        world, (desk, other, issue) = self.world, self._two_people_and_a_new_issue()
        world.ask(desk, issue, self.fault() if self.chance(0.4) else None)
        if self.chance(0.3):
            world.prompt(other, None)
        world.set_progress(desk, issue, "in_progress", self.fault() if self.chance(0.4) else None)
        world.rate_limit_resets()
        world.stop(desk, None)
        require(WAITING not in issue.labels, f"#{issue.number} was resumed, and still waits")

    @move(1)
    def leave_drift_to_the_reconcile(self):
        world, (desk, _, issue) = self.world, self._two_people_and_a_new_issue()
        for toggle in (world.toggle_progress_label, world.toggle_waiting_label):
            if self.chance(0.7):
                toggle(issue)
        if is_merged := self.chance(0.5):
            world.open_pull_request(desk, issue)
            world.pull_request(issue, "MERGED")
        if not is_merged or self.chance(0.3):
            world.close(issue)
        if issue.state == "CLOSED" and self.chance(0.4):
            world.reopen(issue)
        world.reconcile(desk, self.mishap(0.5))
        world.rate_limit_resets()
        world.sync_all()
        is_reopened = issue.events("ReopenedEvent")  # The steps of an overlap may do that too.
        require(issue.state == "CLOSED" or is_reopened, f"#{issue.number} is merged, and open")
