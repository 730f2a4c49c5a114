"""What happens next, by a seeded choice.

Single steps alone seldom line up into a race, so most moves are short stories that end in one.
"""

from tasksync.fake_github.tracker import MAINTAINER
from tests.support.machine.promises import (
    PROGRESS,
    WAITING,
    has_open_pull,
    is_mirrored,
    require,
)
from tests.support.machine.world import FAULTS, Overlap

MOST_ISSUES = 6


class Deck(list):
    """Each move, as often as its weight."""

    def move(self, weight):
        def register(method):
            self.extend([method] * weight)
            return method

        return register


DECK = Deck()
move = DECK.move


class Moves:
    BESIDE = ("prompt", "stop", "finish", "finish", "progress", "command", "start")
    OTHER_WRITES = ("ask", "next", "not planned")

    def __init__(self, world, random):
        self.world, self.random = world, random
        self.desk, self.other = world.desks[:2]

    def deck(self):
        """The whole deck in a random order, so that no seed leaves a move out."""
        return self.random.sample(DECK, len(DECK))

    def play(self):
        world = self.world
        for _ in range(self.random.randint(2, 3)):
            world.open_issue(True)
        for desk in world.desks:
            world.start(desk, "startup", None)
        for method in self.deck():
            self.desk, self.other = self.random.sample(world.desks, 2)
            if self.chance(0.7):
                world.rate_limit_resets()
            method(self)
        world.calm_down()
        if self.chance(0.3):
            if self.desk.home != self.other.home:  # Another machine's work is out of sight.
                self.desk, self.other = world.desks[:2]
            self.give_back_what_another_session_works_on()
            self.keep_the_label_until_the_close()

    # Choices

    def chance(self, share):
        return self.random.random() < share

    def one_of(self, *options):
        return self.random.choice(options)

    def mishap(self, share=0.5):
        if not self.chance(share):
            return None
        if not self.world.waiting and self.chance(0.2):
            return self.overlap(self.one_of(0, 0, 1, "write"))
        return self.fault()

    def fault(self):
        return (
            self.random.randrange(self.one_of(6, 24)) if self.chance(0.4) else self.one_of(*FAULTS)
        )

    def overlap(self, request, issue=None):
        """The maintainer acts, and then a session does: the other one, or the one that waits."""

        def meanwhile():
            target = issue or self.any_issue()
            for _ in range(self.one_of(1, 1, 2)):
                if self.chance(0.7):
                    self.maintain(target)
                self.run_beside(self.one_of(*self.world.desks), target)

        return Overlap(request, self.chance(0.6), meanwhile, lost=self.chance(0.15))

    def maintain(self, issue):
        world = self.world
        steps = self.one_of(
            [world.close],
            [world.close, world.reopen],
            [world.toggle_label],
            [world.toggle_progress_label] * self.one_of(1, 2),
            [lambda one: world.pull_request(one, self.one_of("OPEN", "MERGED"))],
            [lambda one: world.edit_issue(one, "title")],
            [lambda one: world.comment(one, MAINTAINER)]
            + [world.toggle_waiting_label] * self.one_of(0, 1, 2),
        )
        for step in steps if issue.exists else ():
            step(issue)

    def run_beside(self, desk, issue):
        world, mishap = self.world, self.mishap(0.15)
        what = self.one_of(*self.BESIDE, *self.OTHER_WRITES)
        if what == "finish":
            if self.chance(0.3):
                world.add_note(desk, issue)
            world.complete(desk, issue)
        elif what == "not planned":
            world.done(desk, issue, None, None)
        if what in ("stop", "finish", "not planned"):
            world.stop(desk, mishap)
        elif what == "ask":
            world.ask(desk, issue, mishap)
        elif what == "next":
            world.take_next(desk, mishap)
        elif what == "progress":
            world.set_progress(desk, issue, self.one_of("in_progress", "pending"), mishap)
        elif what == "command":
            world.command(desk, self.one_of("pull", "push", "sync"), mishap)
        elif what == "start" and desk is not world.waiting:
            world.start(desk, "resume", mishap)
        else:
            world.prompt(desk, mishap)

    def any_issue(self):
        return self.one_of(*self.world.issues)

    def any_task(self):
        """An issue that this session may have a task for: deleted and published ones too."""
        return self.one_of(*self.world.promises.issues.values())

    def work(self):
        """An issue that a completion in this session would close. One is made if need be."""
        world = self.world
        for issue in self.random.sample(world.issues, len(world.issues)):
            if is_mirrored(issue) and issue.state == "OPEN" and not has_open_pull(issue):
                task = world.task_of(self.desk, issue)
                if task and task["status"] != "completed":
                    return issue
        closed = [one for one in world.issues if is_mirrored(one) and one.state == "CLOSED"]
        if closed:
            world.reopen(issue := self.one_of(*closed))
        else:
            world.open_issue(True)
            issue = world.issues[-1]
        world.prompt(self.desk, None)
        return issue

    def meanwhile(self):
        """What may come between a change and its push."""
        if self.chance(0.3):
            self.world.wipe(self.desk)
        if self.chance(0.3):
            self.world.prompt(self.one_of(self.desk, self.other), self.mishap(0.3))

    def push(self, mishap=None):
        """By each of the ways that there are."""
        if self.chance(0.7):
            self.world.stop(self.desk, mishap)
        elif self.chance(0.6):
            self.world.command(self.desk, self.one_of("push", "sync"), mishap)
        else:
            self.world.end(self.desk, self.one_of("error", mishap))
            self.world.start(self.desk, self.one_of("resume", "clear", "startup"), mishap)

    # Stories

    @move(1)
    def finish_an_issue(self):
        world, issue = self.world, self.work()
        if self.chance(0.4):
            world.set_progress(self.desk, issue, "in_progress", self.mishap(0.3))
        if self.chance(0.4):
            world.add_note(self.desk, issue)
        if self.chance(0.3):
            world.set_progress(self.desk, issue, "in_progress", None)
            world.verify(self.desk)
        self.one_of(world.complete, world.complete, world.complete_with_no_hook)(self.desk, issue)
        self.meanwhile()
        self.push(self.mishap())

    @move(1)
    def leave_a_completion_to_the_journal(self):
        """The task is wiped and a run passes that closes nothing, so no file can stand in."""
        world = self.world
        world.complete(self.desk, self.work())
        world.wipe(self.desk)
        if self.chance(0.5):
            world.prompt(self.desk, None)
        world.stop(self.desk, self.one_of("not applied", self.mishap(1)))
        world.stop(self.desk, None)

    @move(1)
    def reopen_under_a_completion(self):
        world, issue = self.world, self.work()
        world.complete(self.desk, issue)
        if self.chance(0.5):
            world.stop(self.desk, self.one_of("lost reply", "late 502", self.mishap(1)))
        world.close(issue)
        world.reopen(issue)
        self.meanwhile()
        self.push()

    @move(1)
    def take_an_issue_away_under_a_completion(self):
        world, issue = self.world, self.work()
        world.complete(self.desk, issue)
        if self.chance(0.3) and len(world.issues) > 2:
            world.remove_issue(issue, self.one_of("delete", "transfer"))
        else:
            world.toggle_label(issue)
        self.meanwhile()
        self.push(self.mishap(0.2))
        if issue.exists and self.chance(0.7):
            world.toggle_label(issue)

    @move(1)
    def hold_a_completion_for_a_pull_request(self):
        world, issue = self.world, self.work()
        world.pull_request(issue, "OPEN")
        world.complete(self.desk, issue)
        world.stop(self.desk, self.mishap(0.1))
        if self.chance(0.9):
            # Only the other session sees it end, so this one has it from the cache.
            another = self.work()
            world.pull_request(issue, self.one_of("MERGED", "MERGED", "MERGED", "CLOSED"))
            world.prompt(self.other, None)
            world.complete(self.desk, another)
            world.stop(self.desk, None)

    @move(1)
    def take_the_progress_label_off(self):
        world, issue = self.world, self.work()
        world.set_progress(self.desk, issue, "pending", None)
        # After an error the label is still to be sent, when it comes and goes by another hand.
        mishap = "error" if self.chance(0.6) else self.one_of(None, "lost reply", "not applied")
        world.set_progress(self.desk, issue, "in_progress", mishap)
        if PROGRESS not in issue.labels and self.chance(0.3):
            world.set_progress(self.other, issue, "in_progress", None)
        if PROGRESS not in issue.labels:
            world.toggle_progress_label(issue)
        world.toggle_progress_label(issue)
        self.meanwhile()
        self.push()
        if self.chance(0.5):
            world.command(self.desk, "sync", None)

    @move(1)
    def comment_twice_if_it_can(self):
        self.world.add_note(self.desk, self.work())
        self.push(self.one_of("lost reply", "late 502", self.mishap(1)))

    @move(1)
    def add_a_local_task_and_publish(self):
        self.world.add_local_task(self.desk, self.work())
        flag = self.one_of(None, "--parent", "--blocks", "--blocked-by")
        for share in self.one_of((), (0.6,), (1, 0.2), (1, 0.2)):
            self.world.publish(self.desk, flag, self.any_issue(), self.mishap(share))

    @move(1)
    def end_another_way(self):
        world, issue = self.world, self.work()
        if self.chance(0.25):
            world.complete_as_not_planned(self.desk, issue)
        else:
            original = self.one_of(None, self.one_of(*(x for x in world.issues if x is not issue)))
            world.done(self.desk, issue, original, self.fault() if self.chance(0.2) else None)
        self.meanwhile()
        self.push(self.mishap())

    @move(1)
    def ask_a_question(self):
        world, issue = self.world, self.work()
        if self.chance(0.3):
            world.set_progress(self.desk, issue, "in_progress", self.mishap(0.2))
        overlap = self.overlap(self.one_of(0, 1, "write"), issue)
        world.ask(self.desk, issue, overlap if self.chance(0.2) else self.mishap(0.6))
        for _ in range(self.one_of(1, 2)):
            if WAITING not in issue.labels and self.chance(0.5):
                self.push()
            what = self.one_of("passer-by", "label", "ask", *["answer", "answer and label"] * 2)
            if what == "passer-by":
                world.comment(issue, "passer-by")
            if "answer" in what:
                world.comment(issue, MAINTAINER)
            if what == "answer and label" and WAITING in issue.labels:
                world.toggle_waiting_label(issue)
                world.promises.reached["waiting labels set again"] += 1
            if "label" in what:
                world.toggle_waiting_label(issue)
            if what == "ask":
                world.ask(self.one_of(*world.desks), issue, self.mishap())
            if self.chance(0.2):
                self.push(self.mishap(0.3))
            else:
                world.command(self.one_of(*world.desks), "sync", self.mishap(0.3))
        if WAITING in issue.labels and self.chance(0.6):
            world.comment(issue, MAINTAINER)
            world.command(self.one_of(*world.desks), "sync", self.mishap(0.3))

    @move(1)
    def hold_a_completion_for_what_is_not_listed(self):
        """Neither a sub-issue nor a pull request that is not linked moves the issue's time."""
        world, issue = self.world, self.work()
        others = [x for x in world.issues if x is not issue and x.state == "OPEN" and not x.parent]
        child = self.one_of(*others) if others and self.chance(0.5) else None
        world.complete(self.desk, issue)
        if child:
            world.relate(child, issue, "parent")
        else:
            world.name_in_a_pull_request(issue, self.one_of("main", "release"))
        self.push(self.mishap(0.2))
        if self.chance(0.8):
            if child:
                world.close(child)
            else:
                world.pull_request(issue, self.one_of("MERGED", "MERGED", "CLOSED"))

    @move(1)
    def send_work_back(self):
        world, issue = self.world, self.work()
        world.rate_limit_resets()
        world.pull_request(issue, "OPEN")
        world.complete(self.desk, issue)
        world.stop(self.desk, None)
        task = world.task_of(self.desk, issue)
        # One whose metadata still gives another reason never counted on a pull request.
        why = task and any(map(task["metadata"].get, ("state_reason", "duplicate_of")))
        held = task and task["status"] == "completed" and not why
        world.review(issue, how := self.one_of(MAINTAINER, "check", "passer-by"))
        if self.chance(0.4):
            world.prompt(self.one_of(*world.desks), self.fault())
            world.rate_limit_resets()
        world.prompt(self.desk, None)
        status = world.status_of(self.desk, issue)
        expected = "completed" if how == "passer-by" else "pending"
        require(not held or status == expected, f"#{issue.number} is {status} after its review")
        if held and status == "pending":
            world.complete(self.desk, issue)
            world.prompt(self.desk, None)
            again = world.status_of(self.desk, issue) != "completed"
            require(not again, f"#{issue.number} was sent back twice for one review")
            world.promises.reached["reworks"] += 1
        if self.chance(0.9):
            world.pull_request(issue, "MERGED")

    @move(1)
    def take_the_next_issue(self):
        world = self.world
        if self.chance(0.5) and len(world.issues) < MOST_ISSUES:
            world.open_issue(True)
        world.take_next(self.desk, mishap := self.mishap(0.4))
        if (first := world.taken) and not isinstance(mishap, Overlap) and self.chance(0.5):
            is_known = self.desk.home == self.other.home or PROGRESS in first.labels
            world.take_next(self.other, None)
            require(world.taken is not first or not is_known, f"two sessions took #{first.number}")

    @move(2)
    def overlap_a_push(self):
        world, issue = self.world, self.work()
        if self.chance(0.3):
            world.set_progress(self.desk, issue, "pending", None)
            overlap = self.overlap(self.one_of(0, "write"), issue)
            world.set_progress(self.desk, issue, "in_progress", overlap)
            return
        if self.chance(0.5):
            world.add_note(self.desk, issue)
        world.complete(self.desk, issue)
        overlap = self.overlap(self.one_of(0, 1, "write", "write"), issue)
        if self.chance(0.2):  # the same list pushes twice at once
            overlap = Overlap("write", False, lambda: world.stop(self.desk, None))
        self.push(overlap)

    @move(1)
    def overtake_a_read(self):
        """Its reply arrives after a later read has been applied, or after a close."""
        world, issue = self.world, self.work()

        def meanwhile():
            world.edit_issue(issue, "title")
            if self.chance(0.8):
                self.one_of(world.complete, world.add_note, world.add_note)(self.desk, issue)
                world.stop(self.desk, None)
            else:
                world.prompt(self.desk, None)

        world.edit_issue(issue, "title")
        overlap = Overlap(self.one_of(0, 1, 1, 1), True, meanwhile)
        world.prompt(self.one_of(self.desk, self.desk, self.other), overlap)

    # These two are played last, on a new issue, so that nothing else takes its label off.

    def _start_a_new_issue(self):
        self.world.open_issue(True)
        for desk in self.world.desks:
            self.world.prompt(desk, None)
        self.world.set_progress(self.desk, issue := self.world.issues[-1], "in_progress", None)
        return issue

    def give_back_what_another_session_works_on(self):
        world, issue = self.world, self._start_a_new_issue()
        world.set_progress(self.other, issue, "in_progress", None)
        world.set_progress(self.desk, issue, "pending", self.one_of(None, "error"))
        world.stop(self.desk, None)
        require(PROGRESS in issue.labels, f"#{issue.number} lost its label while it was worked on")
        world.promises.reached["labels kept"] += 1

    def keep_the_label_until_the_close(self):
        world, issue = self.world, self._start_a_new_issue()
        if self.chance(0.5):
            world.pull_request(issue, "OPEN")
        world.complete(self.desk, issue)
        world.stop(self.desk, self.one_of(None, "not applied", "lost reply"))
        story = [(event.kind, event.what) for event in issue.timeline]
        until_closed = story[: story.index(("ClosedEvent", ""))] if issue.state != "OPEN" else story
        last = [kind for kind, what in until_closed if what == PROGRESS][-1]
        require(last == "LabeledEvent", f"#{issue.number} lost its label before its close")
        world.promises.reached["labels kept"] += 1

    # Single steps

    @move(1)
    def open_issue(self):
        if len(self.world.issues) < MOST_ISSUES:
            self.world.open_issue(self.chance(0.6))

    @move(3)
    def edit_issue(self):
        self.world.edit_issue(self.any_issue(), self.one_of("title", "body"))

    @move(3)
    def close_or_reopen(self):
        issue = self.any_issue()
        (self.world.close if issue.state == "OPEN" else self.world.reopen)(issue)

    @move(2)
    def relabel(self):
        self.one_of(self.world.toggle_label, self.world.toggle_progress_label)(self.any_issue())

    @move(2)
    def relate(self):
        issue, other = self.random.sample(self.world.issues, 2)
        self.world.relate(issue, other, self.one_of("parent", "blocker"))

    @move(1)
    def pull_request(self):
        self.world.pull_request(self.any_issue(), self.one_of("OPEN", "CLOSED", "MERGED"))

    @move(2)
    def start_or_release(self):
        status = self.one_of("in_progress", "pending")
        self.world.set_progress(self.desk, self.any_task(), status, self.mishap())

    @move(4)
    def change_a_task(self):
        world = self.world
        steps = (world.complete, world.complete_with_no_hook, world.delete_task, world.add_note)
        self.one_of(*steps)(self.desk, self.any_task())

    @move(1)
    def wipe(self):
        self.world.wipe(self.desk)

    @move(2)
    def prompt_or_stop(self):
        self.one_of(self.world.prompt, self.world.stop)(self.desk, self.mishap(0.7))

    @move(1)
    def restart_or_sync(self):
        if self.chance(0.75):
            self.world.end(self.desk, "error")
            self.world.start(self.desk, self.one_of("resume", "clear", "startup"), self.mishap())
        else:
            self.world.rate_limit_resets()
            self.world.sync_all()
