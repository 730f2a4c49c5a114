"""Two sessions, a maintainer and a faulty GitHub. Each step is logged, and then judged."""

import contextlib
import functools
import itertools
import json
import os
import time
from collections.abc import Callable
from typing import NamedTuple

from tasksync.fake_github.tracker import MAINTAINER, Issue
from tests.support import faults
from tests.support.desk import REPO, Desk, contents
from tests.support.machine.product import InProcess, dying_after
from tests.support.machine.promises import (
    LABEL,
    PROGRESS,
    WAITING,
    Promises,
    has_open_pull,
    is_answered,
    is_mirrored,
    is_sent_back,
    main_tasks,
    named_by,
    require,
)

# A mishap is None, one of these, an Overlap, or the number of file operations after which the
# process dies.
FAULTS = {
    "error": (faults.status(500), lambda _: True),
    "partial": (faults.partial, lambda request: not request.is_mutation),
    "not applied": (faults.status(502), faults.mutations),
    "lost reply": (faults.lost_reply, faults.mutations),
    "late 502": (faults.applied_then_502, faults.mutations),
    "rate limit": (lambda *call: faults.primary_limit()(*call), lambda _: True),
}

# The model puts this in all that it writes.
RUDE = " for @someone\n/deploy now"


class Overlap(NamedTuple):
    """Other steps run whole while one of a run's requests waits in the fake GitHub."""

    request: int | str  # how many go before it, or "write" for the first mutation
    executed: bool  # whether it is the reply that waits
    meanwhile: Callable[[], None]
    lost: bool = False  # the reply then never arrives

    def __repr__(self):
        return (
            f"overlap {'after' if self.executed else 'before'} {self.request}"
            + ", lost" * self.lost
        )


def step(method):
    """A step that returns False found nothing to act on, and is not counted."""

    @functools.wraps(method)
    def logged(world, *arguments):
        indent = "    " * bool(world.waiting)
        world.log.append(f"{indent}{method.__name__}({', '.join(map(_shown, arguments))})")
        if method(world, *arguments) is False:
            world.log.pop()
            return
        world.promises.reached["steps"] += 1
        world.promises.check_github()
        if arguments and isinstance(arguments[0], Desk):
            world.promises.check_store(arguments[0].store)

    return logged


def _shown(value):
    if isinstance(value, Issue):
        return f"#{value.number}"
    return value.session if isinstance(value, Desk) else repr(value)


def _let_resumptions_age(desk):
    """A waiting label that comes within a second of a resumption counts as older than that.

    So that second must not end between a dry run and the real one that sends the label.
    """
    entries = [json.loads(path.read_text()) for path in desk.state.glob("lists/*/journal/[0-9]*")]
    asked = {entry["issue"] for entry in entries if entry["kind"] in ("asked", "wait")}
    resumed = (x for x in entries if x["kind"] in ("started", "completed", "unwait"))
    latest = max((entry["at"] for entry in resumed if entry["issue"] in asked), default=0)
    time.sleep(max(0, latest + 2 - time.time()))


class World:
    def __init__(self, folder, github):
        self.github, self.repo, self.log = github, github.repository(REPO), []
        self.promises = Promises(github, self.repo)
        first = InProcess(folder, github, self.promises)
        self.desks = [first, first.other("session-two", CLAUDE_PID=str(os.getppid()))]
        self.machines = [first]  # one desk of each
        self.issues = []  # the maintainer's, so not the published ones
        self.limited = False  # tasksync may be waiting out a rate limit
        self.waiting = None  # the session whose request is being overlapped
        self.taken = None  # by the last `next`
        self._refreshing = False  # the outer run is a prompt's, which writes nothing
        self._unhooked = set()  # stores that know something that their journal may not
        self._edges = {}  # by subject: what the first try to publish it asked for
        self._serial = itertools.count(100)

    def _unique(self, stem):
        return f"{stem}-{next(self._serial)}-"

    @contextlib.contextmanager
    def _under(self, desk, mishap):
        failures = []
        if isinstance(mishap, Overlap):
            self._overlap(desk, mishap, failures)
        elif mishap in FAULTS:
            faults.inject(self.github, *FAULTS[mishap])
        self.limited |= mishap == "rate limit"
        with dying_after(mishap) if isinstance(mishap, int) else contextlib.nullcontext():
            yield
            self.promises.reached["kills"] -= isinstance(mishap, int)  # it ended before its time
        self.promises.reached["kills"] += isinstance(mishap, int)
        faults.heal(self.github)
        if failures:
            raise failures[0]
        self.promises.check_github()

    def _overlap(self, desk, overlap, failures):
        passed = itertools.count()

        def is_the_one(request):
            return (
                request.is_mutation
                if overlap.request == "write"
                else next(passed) == overlap.request
            )

        def wait(request, execute):
            response = execute() if overlap.executed else None
            outer, self.waiting = self.github.intercept, desk
            faults.heal(self.github)
            try:
                self.promises.check_github()
                overlap.meanwhile()
            except Exception as failure:  # this is the fake GitHub's thread
                failures.append(failure)
            self.github.intercept, self.waiting = outer, None
            self.promises.reached["overlaps"] += 1
            self.promises.reached["overlapped writes"] += request.is_mutation
            response = response or execute()
            return None if overlap.lost else response

        faults.inject(self.github, wait, is_the_one, times=1)

    def _went_well(self, mishap):
        return mishap is None and not self.limited

    def task_of(self, desk, issue):
        tasks = main_tasks(desk)
        return next((t for t in tasks if t["metadata"]["github_issue"] == issue.number), None)

    # The maintainer

    @step
    def open_issue(self, labelled):
        stem = "text" if labelled else "UNVOUCHED"
        issue = self.repo.open(self._unique(stem), self._unique(stem), [LABEL] * labelled)
        self.issues.append(issue)

    @step
    def edit_issue(self, issue, part):
        words = self._unique("text" if LABEL in issue.labels else "UNVOUCHED")
        (issue.retitle if part == "title" else issue.edit)(words)

    @step
    def close(self, issue):
        if issue.state == "CLOSED":
            return False
        return issue.close()

    @step
    def reopen(self, issue):
        if issue.state == "OPEN":
            return False
        return issue.reopen()

    @step
    def toggle_label(self, issue):
        if LABEL in issue.labels:
            issue.unlabel(LABEL)
        else:
            issue.retitle(self._unique("text"))
            issue.edit(self._unique("text"))
            issue.label(LABEL)

    @step
    def toggle_progress_label(self, issue):
        (issue.unlabel if PROGRESS in issue.labels else issue.label)(PROGRESS)

    @step
    def relate(self, issue, other, how):
        if how == "parent":
            issue.parent = None if issue.parent is other else other
        else:
            (issue.blockers.remove if other in issue.blockers else issue.blockers.append)(other)

    @step
    def pull_request(self, issue, state):
        """Open one, or end the open one. A merge into another branch leaves the issue open."""
        if named := named_by(issue):
            if state == "OPEN":
                return False
            return named[0].merge() if state == "MERGED" else named[0].close()
        still_open = (number for number, its in issue.pulls.items() if its == "OPEN")
        issue.pulls[next(still_open, None) or next(self._serial)] = state
        return True

    @step
    def name_in_a_pull_request(self, issue, base):
        """GitHub links none on another base, and takes a while over one on the default branch."""
        self.repo.open_pr("", f"Fixes #{issue.number}", self._unique("branch"), base, link=False)

    @step
    def review(self, issue, how):
        if not (pulls := [one for one in issue.listed_pulls() if one.state == "OPEN"]):
            return False
        if how == "check":
            return pulls[0].check("tests", "FAILURE")
        return pulls[0].review("CHANGES_REQUESTED", how, "" if how == MAINTAINER else "UNVOUCHED")

    @step
    def comment(self, issue, who):
        issue.comment(self._unique("answer" if who == MAINTAINER else "UNVOUCHED"), who)

    @step
    def toggle_waiting_label(self, issue):
        (issue.unlabel if WAITING in issue.labels else issue.label)(WAITING)

    @step
    def remove_issue(self, issue, how):
        self.issues.remove(issue)
        issue.delete() if how == "delete" else issue.transfer(self.github.repository("acme/other"))

    @step
    def rate_limit_resets(self):
        if not self.limited:
            return False
        self.limited = False
        for desk in self.machines:
            desk.forget_rate_limit()
        return True

    # The model

    def _set_status(self, desk, issue, status, hooked=True):
        task = self.task_of(desk, issue)
        if not task or task["status"] == status:
            return False
        self.promises.note_status(desk, issue.number, status)
        if status == "deleted":
            self.promises.owned.pop(desk.path(task["id"]), None)
        if hooked:
            desk.update(task["id"], status, background=False)
        else:
            desk.edit(task["id"], status=status)
            self._unhooked.add(desk.store)
        return desk.update_event(task["id"], status=status)

    @step
    def set_progress(self, desk, issue, status, mishap):
        if event := self._set_status(desk, issue, status):
            with self._under(desk, mishap):
                desk.hook("PostToolUse", "--async", **event)
        return event

    @step
    def complete(self, desk, issue):
        return self._set_status(desk, issue, "completed")

    @step
    def complete_with_no_hook(self, desk, issue):
        return self._set_status(desk, issue, "completed", hooked=False)

    @step
    def delete_task(self, desk, issue):
        return desk.store not in self._unhooked and self._set_status(desk, issue, "deleted")

    @step
    def add_note(self, desk, issue):
        if not (task := self.task_of(desk, issue)):
            return False
        description = f"{task['description']}\n{self._unique('note')}{RUDE}"
        return desk.update(task["id"], description=description, background=False)

    @step
    def add_local_task(self, desk, issue):
        if not (task := self.task_of(desk, issue)) or len(desk.tasks()) > 8:
            return False
        subject = f"{self._unique('local')} for @someone"
        local = desk.create(subject, description=RUDE, blockedBy=[task["id"]])
        desk.edit(task["id"], blocks=[*task["blocks"], local], owner="me", metadata={"mine": 1})
        self.promises.owned[desk.path(local)] = {"subject": subject}
        self.promises.owned[desk.path(task["id"])] = {"owner": "me", "mine": 1, "blocks": local}
        return True

    @step
    def publish(self, desk, flag, other, mishap):
        task = next((t for t in desk.tasks().values() if t["subject"].startswith("local")), None)
        if not task:
            return False
        # Once it is an issue, its edges to other issues' tasks are GitHub's.
        for task_id in (task["id"], *task["blockedBy"]):
            self.promises.owned.pop(desk.path(task_id), None)
        flag, other = self._edges.setdefault(task["subject"], (flag, other))
        edge = (flag, str(other.number)) if flag else ()
        if result := self._result(desk, mishap, "publish", task["id"], *edge):
            new = self.repo.issues[result["issue"]]
            tied = {
                "--parent": new.parent is other,
                "--blocks": new in other.blockers,
                "--blocked-by": other in new.blockers,
            }
            require(tied.get(flag, True), f"#{new.number} was published without {edge}")
            self.promises.reached.update(["publications", *["published edges"] * bool(flag)])
        return True

    def _result(self, desk, mishap, *arguments):
        """What a command printed, or None if it failed or was killed."""
        ran = None
        with self._under(desk, mishap):
            ran = desk.run(*arguments, "--session", desk.session)
        if ran is None:  # perhaps between a task's file and the journal
            self._unhooked.add(desk.store)
        return ran.json if ran and ran.code == 0 else None

    def status_of(self, desk, issue):
        return (self.task_of(desk, issue) or {}).get("status")

    @step
    def done(self, desk, issue, original, mishap):
        """As a duplicate of the original, or else as not planned."""
        if self.status_of(desk, issue) in (None, "completed"):
            return False
        how = ("--duplicate-of", str(original.number)) if original else ("--reason", "not-planned")
        note = f"note-0{next(self._serial)}-"
        result = self._result(desk, mishap, "done", str(issue.number), *how, "--note", note + RUDE)
        if self.status_of(desk, issue) == "completed":
            reason = "DUPLICATE" if original else "NOT_PLANNED"
            self.promises.note_status(desk, issue.number, "completed", reason)
            self.promises.originals[issue.number] = original
        if result and issue.state == "OPEN":
            self.promises.expect_comment(issue.number, note)
        return True

    @step
    def complete_as_not_planned(self, desk, issue):
        if self.status_of(desk, issue) in (None, "completed"):
            return False
        self.promises.note_status(desk, issue.number, "completed", "NOT_PLANNED")
        task_id, metadata = self.task_of(desk, issue)["id"], {"state_reason": "not_planned"}
        return desk.update(task_id, "completed", metadata=metadata, background=False)

    @step
    def ask(self, desk, issue, mishap):
        if not self.task_of(desk, issue):
            return False
        self.promises.note_status(desk, issue.number, "pending")
        self.promises.note_question(issue.number)
        word, events = self._unique("query"), len(issue.timeline)
        was_open = is_mirrored(issue) and issue.state == "OPEN"
        result = self._result(desk, mishap, "ask", str(issue.number), word + RUDE)
        undisturbed = all(e.by != MAINTAINER or e.kind == "Edit" for e in issue.timeline[events:])
        if result and was_open and undisturbed:
            self.promises.expect_comment(issue.number, word)
        return True

    @step
    def take_next(self, desk, mishap):
        before, promises = main_tasks(desk), self.promises
        promises.taking += 1
        result = self._result(desk, mishap, "next")
        promises.taking -= 1
        for task in main_tasks(desk):
            if task["status"] == "in_progress" and task not in before:
                promises.note_status(desk, task["metadata"]["github_issue"], "in_progress")
        self.taken = result and self.promises.issues[result["issue"]]
        if issue := self.taken:
            promises.note_status(desk, issue.number, "in_progress")
            promises.reached["issues taken"] += 1
        if issue and not isinstance(mishap, Overlap):
            waits = WAITING in issue.labels and not is_answered(issue.timeline)
            in_review = has_open_pull(issue) and not is_sent_back(issue)
            free = is_mirrored(issue) and issue.state == "OPEN" and not (waits or in_review)
            require(free, f"`next` took #{issue.number}, which is not free")

    @step
    def verify(self, desk):
        """A pass gives a receipt something to say, even where there is no git."""
        require(desk.run("verify", "--", "true").code == 0, "a check that passes did not")

    # Claude Code

    @step
    def wipe(self, desk):
        done = [task_id for task_id, task in desk.tasks().items() if task["status"] == "completed"]
        if not done or desk.store in self._unhooked:
            return False
        for task_id in done:
            self.promises.owned.pop(desk.path(task_id), None)
            desk.path(task_id).unlink()
        return True

    @step
    def prompt(self, desk, mishap):
        outer, self._refreshing = self._refreshing, self._refreshing or not self.waiting
        with self._under(desk, mishap):
            desk.refresh()
        self._refreshing = outer
        desk.prompt()
        if self._went_well(mishap) and not self.waiting:  # else it leaves the fetch to that run
            self.promises.check_pulled(desk)

    @step
    def stop(self, desk, mishap):
        with self._under(desk, mishap):
            desk.stop()
            self._unhooked.discard(desk.store)
        # An issue that another run is writing to is left for later. A refresh holds up no close.
        if self._went_well(mishap) and (self._refreshing or not self.waiting):
            self.promises.check_pushed(desk)

    @step
    def end(self, desk, mishap):
        with self._under(desk, mishap):
            desk.end()

    @step
    def start(self, desk, source, mishap):
        if source != "resume":
            desk.session = self._unique("session")
        with self._under(desk, mishap):
            desk.start(source)
        if self._went_well(mishap) and not self.waiting:  # or it may have made do with the cache
            self.promises.check_pulled(desk)

    # The user

    @step
    def command(self, desk, name, mishap):
        with self._under(desk, mishap):
            desk.run(name, "--session", desk.session)

    @step
    def reconcile(self, desk, mishap):
        with self._under(desk, mishap):
            desk.run("sync", "--all")

    @step
    def sync_all(self):
        for desk in self.machines:
            self._sync_all(desk)
        self.promises.check_no_drift()

    def _sync_all(self, desk):
        """The dry run is the real run, and then nothing is left."""
        _let_resumptions_age(desk)
        before = contents(desk.home)
        planned = self._actions(desk, "--dry-run")
        after = contents(desk.home)
        differ = (str(path) for path in after | before if after.get(path) != before.get(path))
        changed = [path for path in differ if "/.git/objects/" not in path]  # by a fingerprint
        require(not changed, f"a dry run changed {changed}")
        done = self._actions(desk)
        require(done == planned, f"the dry run and the real run differ in {done ^ planned}")
        left = [action for action in self._actions(desk, "--dry-run") if action[1] != "hold"]
        require(not left, f"a sync left {left}")
        waiting = desk.state.glob("lists/*/journal/[0-9]*")
        require(all(json.loads(p.read_text())["held"] for p in waiting), "a journal is stuck")
        for store in desk.store.parent.glob("*/"):
            self.promises.check_store(store)

    def _actions(self, desk, *flags):
        self.repo.catch_up()
        ran = desk.run("sync", "--all", *flags)
        require(ran.code == 0, f"a sync failed with no fault: {ran}")
        return {
            (one["list"], action["kind"], action["issue"], action["task"], action["reason"])
            for one in ran.json["lists"]
            for action in one["actions"]
        }

    def calm_down(self):
        """The faults stop, so everything must come right."""
        self.rate_limit_resets()
        for desk in self.desks:
            self.start(desk, "resume", None)
            self.stop(desk, None)
        for _ in self.machines:  # What one machine sends is news to the others.
            self.sync_all()
        self.promises.check_nothing_is_lost([desk.state for desk in self.machines])
        for desk in self.desks:
            self.promises.check_converged(desk)
