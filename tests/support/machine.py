"""Two sessions, a maintainer and a faulty world, against the real hooks, engine and store."""

import contextlib
import io
import json
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tasksync.cli import working
from tasksync.cli.context import locate
from tasksync.cli.options import Where
from tasksync.errors import TasksyncError
from tasksync.events.entry import answer_event
from tasksync.sandbox.server import Sandbox
from tasksync.sandbox.tracker import VIEWER
from tasksync.sync import batch, errands
from tasksync.sync.job import Job, Mode
from tasksync.sync.planner.situation import EVERYTHING, Intent
from tasksync.sync.state.ledger import every_ledger
from tests.support import faults
from tests.support.desk import Desk, Ran, contents

picks = st.integers(0, 5)
seats = st.integers(0, 1)
FAULTS = {
    "error": (faults.status(500), lambda _: True),
    "partial": (faults.partial, lambda request: request.name == "Backlog"),
    "not applied": (faults.status(502), faults.mutations),
    "lost reply": (faults.lost_reply, faults.mutations),
    "late 502": (faults.applied_then_502, faults.mutations),
    "rate limit": (faults.primary_limit(), lambda _: True),
}
# A name from FAULTS, or the number of file operations after which the process dies.
mishaps = st.one_of(st.none(), st.sampled_from(list(FAULTS)), st.integers(0, 24))


class Killed(BaseException):
    pass


@contextlib.contextmanager
def dying_after(operations):
    """From the nth rename or unlink on, none happens."""

    def counted(real):
        def operation(*arguments, **options):
            nonlocal operations
            if (operations := operations - 1) < 0:
                raise Killed
            return real(*arguments, **options)

        return operation

    dying = mock.patch.multiple(os, replace=counted(os.replace), unlink=counted(os.unlink))
    with contextlib.suppress(Killed, BaseExceptionGroup), dying:
        yield


class InProcess(Desk):
    def clone(self, folder, name):
        self.env |= {"GH_REPO": name, "TASKSYNC_TTL": "0"}
        repo = self.sandbox.repository(name)
        repo.add_label("tasklist")
        return repo

    def run(self, command, *flags, stdin):
        with self.environment(), contextlib.redirect_stdout(out := io.StringIO()):
            try:
                answer_event(stdin, list(flags))
            finally:
                self.printed.append(out.getvalue())
        return Ran(0, out.getvalue(), "")

    @contextlib.contextmanager
    def environment(self):
        with mock.patch.dict(os.environ, self.env, clear=True), contextlib.chdir(self.project):
            yield


class Machine(RuleBasedStateMachine):
    steps = 0

    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.sandbox = self.stack.enter_context(Sandbox())
        self.stack.enter_context(mock.patch("tasksync.github.client.WRITE_GAP", 0))
        first = InProcess(folder, self.sandbox)
        first.printed = self.printed = []
        self.desks = [first, first.other("session-two", CLAUDE_PID=str(os.getppid()))]
        self.repo, self.issues, self.count = first.repo, [], 0
        self.starts, self.completions = defaultdict(list), defaultdict(list)
        self.owed = {}  # by session and issue: when it was completed, and what was printed by then
        self.owned = {}  # by task file: fields that are the list's own
        self.unhooked = set()  # sessions whose store knows something that their journal may not
        self.broken = False

    @initialize(count=st.integers(1, 3))
    def begin(self, count):
        for _ in range(count):
            self.open_issue(True)
        for desk in self.desks:
            desk.start()

    def unique(self, stem):
        self.count += 1
        return f"{stem}-{self.count}-"

    def issue(self, pick):
        return self.issues[pick % len(self.issues)]

    def mains(self, desk):
        tasks = desk.tasks().values()
        return [task for task in tasks if "body_sha" in task.get("metadata", {})]

    def main(self, seat, pick):
        tasks = self.mains(self.desks[seat])
        return tasks[pick % len(tasks)] if tasks else None

    @contextlib.contextmanager
    def under(self, mishap):
        if mishap in FAULTS:
            faults.inject(self.sandbox, *FAULTS[mishap])
        with dying_after(mishap) if isinstance(mishap, int) else contextlib.nullcontext():
            yield
        faults.heal(self.sandbox)

    # The maintainer

    @rule(labelled=st.booleans())
    def open_issue(self, labelled):
        if len(self.issues) < 6:
            stem = "text" if labelled else "UNVOUCHED"
            labels = ["tasklist"] * labelled
            self.issues.append(self.repo.open(self.unique(stem), self.unique(stem), labels))

    @rule(pick=picks, title=st.booleans())
    def edit_issue(self, pick, title):
        issue = self.issue(pick)
        words = self.unique("text" if "tasklist" in issue.labels else "UNVOUCHED")
        (issue.retitle if title else issue.edit)(words)

    @rule(pick=picks, move=st.sampled_from(["close", "reopen", "both"]))
    def close_or_reopen(self, pick, move):
        if move != "reopen":
            self.issue(pick).close()
        if move != "close":
            self.issue(pick).reopen()

    @rule(pick=picks)
    def relabel(self, pick):
        issue = self.issue(pick)
        if "tasklist" in issue.labels:
            issue.unlabel("tasklist")
        else:
            issue.retitle(self.unique("text"))
            issue.edit(self.unique("text"))
            issue.label("tasklist")

    @rule()
    def take_progress_labels_off(self):
        for issue in self.issues:
            issue.unlabel("in-progress")

    @rule(pick=picks, other=picks, as_parent=st.booleans())
    def relate(self, pick, other, as_parent):
        issue, other = self.issue(pick), self.issue(other)
        if issue is not other and as_parent:
            issue.parent = None if issue.parent is other else other
        elif issue is not other:
            (issue.blockers.remove if other in issue.blockers else issue.blockers.append)(other)

    @rule(pick=picks, state=st.sampled_from(["OPEN", "CLOSED", "MERGED"]))
    def pull_request(self, pick, state):
        self.issue(pick).pulls = {99: state}

    @rule(pick=picks, transfer=st.booleans())
    def remove_issue(self, pick, transfer):
        issue = self.issue(pick)
        if issue.exists and len(self.issues) > 2:
            issue.transfer(self.sandbox.repository("acme/other")) if transfer else issue.delete()

    # The model

    def set_status(self, seat, pick, status, hooked=True):
        desk, task = self.desks[seat], self.main(seat, pick)
        if not task or task["status"] == status or (status == "deleted" and desk in self.unhooked):
            return None
        number = task["metadata"]["github_issue"]
        if status == "completed":
            self.completions[number].append(time.time())
            issue = next((one for one in self.issues if one.number == number), None)
            if (issue := issue or self.repo.issues[number]).state == "OPEN":
                self.owed[desk.store, number] = (issue, time.time(), len(self.printed))
        elif status != "deleted":
            self.owed.pop((desk.store, number), None)
        if status == "in_progress":
            self.starts[number].append(time.time())
        if status == "deleted":
            self.owned.pop(desk.path(task["id"]), None)
        if hooked:
            desk.update(task["id"], status, background=False)
        else:
            desk.edit(task["id"], status=status)
            self.unhooked.add(desk)
        return desk.update_event(task["id"], status=status)

    @rule(
        seat=seats, pick=picks, mishap=mishaps, status=st.sampled_from(["in_progress", "pending"])
    )
    def start_or_release(self, seat, pick, status, mishap):
        if event := self.set_status(seat, pick, status):
            with self.under(mishap):
                self.desks[seat].hook("PostToolUse", "--async", **event)

    @rule(seat=seats, pick=picks, hooked=st.booleans())
    def complete(self, seat, pick, hooked):
        self.set_status(seat, pick, "completed", hooked)

    @rule(seat=seats, pick=picks, mishap=mishaps)
    def complete_and_stop(self, seat, pick, mishap):
        self.set_status(seat, pick, "completed")
        self.stop(seat, mishap)

    @rule(seat=seats, pick=picks)
    def delete_task(self, seat, pick):
        self.set_status(seat, pick, "deleted")

    @rule(seat=seats, pick=picks)
    def add_note(self, seat, pick):
        if task := self.main(seat, pick):
            description = f"{task['description']}\n{self.unique('note')}"
            self.desks[seat].update(task["id"], description=description, background=False)

    @rule(seat=seats, pick=picks)
    def add_local_task(self, seat, pick):
        desk = self.desks[seat]
        if (task := self.main(seat, pick)) and len(desk.tasks()) < 9:
            local = desk.create(self.unique("local"), blockedBy=[task["id"]])
            desk.edit(task["id"], blocks=[*task["blocks"], local], owner="me", metadata={"mine": 1})
            self.owned[desk.path(local)] = {"subject": desk.task(local)["subject"]}
            self.owned[desk.path(task["id"])] = {"owner": "me", "mine": 1, "blocks": local}

    @rule(seat=seats, mishap=mishaps)
    def publish(self, seat, mishap):
        desk = self.desks[seat]
        for task in [t for t in desk.tasks().values() if t["subject"].startswith("local")][:1]:
            # Once it is an issue, its edges to other issues' tasks are GitHub's.
            for task_id in (task["id"], *task["blockedBy"]):
                self.owned.pop(desk.path(task_id), None)
            with desk.environment(), self.under(mishap), contextlib.suppress(TasksyncError):
                context = locate(Where(session=desk.session), writes=True)
                number = errands.publish(context.ledger, context.home, task["id"])
                working._link(context, number, task["id"])

    # Claude Code

    @rule(seat=seats)
    def wipe(self, seat):
        desk = self.desks[seat]
        for task_id, task in desk.tasks().items():
            if task["status"] == "completed" and desk not in self.unhooked:
                self.owned.pop(desk.path(task_id), None)
                desk.path(task_id).unlink()

    @rule(seat=seats, mishap=mishaps)
    def prompt(self, seat, mishap):
        with self.under(mishap):
            self.desks[seat].refresh()
        self.desks[seat].prompt()

    @rule(seat=seats, mishap=mishaps)
    def stop(self, seat, mishap):
        with self.under(mishap):
            self.desks[seat].stop()
            self.unhooked.discard(self.desks[seat])

    @rule(seat=seats, source=st.sampled_from(["resume", "clear", "startup"]), mishap=mishaps)
    def restart(self, seat, source, mishap):
        desk = self.desks[seat]
        with self.under("error"):
            desk.end()
        self.desks[seat] = desk.other(
            desk.session if source == "resume" else self.unique("session")
        )
        with self.under(mishap):
            self.desks[seat].start(source)

    @rule()
    def rate_limit_resets(self):
        shutil.rmtree(self.desks[0].state / "hosts", ignore_errors=True)

    # The promises

    def sync_all(self, *, dry):
        with self.desks[0].environment():
            intent = Intent(writes=EVERYTHING, retry=True)
            jobs = [Job(one, home, intent) for one in every_ledger() if (home := one.home())]
            (result,) = batch.run_all(jobs, Mode(dry=dry))
        assert result.failure is None
        return {
            mirror.ledger.id: {action for plan in mirror.plans for action in plan.actions()}
            for mirror in result.outcome.runs
        }

    @rule()
    def the_dry_run_is_the_real_run_and_then_nothing_is_left(self):
        self.rate_limit_resets()
        before = contents(self.desks[0].home)
        planned = self.sync_all(dry=True)
        assert contents(self.desks[0].home) == before
        assert self.sync_all(dry=False) == planned
        left = self.sync_all(dry=True).values()
        assert [action for actions in left for action in actions if action.kind != "hold"] == []
        waiting = self.desks[0].state.glob("lists/*/journal/[0-9]*")
        assert all(json.loads(path.read_text())["held"] for path in waiting), "a journal is stuck"

    @invariant()
    def promises_hold(self):
        Machine.steps += 1
        self.broken = True
        for issue in self.issues:
            self.no_maintainer_is_overruled(issue)
            notes = re.findall(r"note-\d+-", " ".join(issue.comments))
            assert len(notes) == len(set(notes)), "a comment was posted twice"
            assert not re.search(r"text-\d", " ".join(issue.comments)), "more than the added text"
        titles = [issue.title for issue in self.repo.issues.values()]
        assert len(titles) == len(set(titles)), "an issue was published twice"
        stored = [
            json.loads(p.read_bytes()) for p in self.desks[0].config.glob("tasks/*/[0-9]*.json")
        ]
        assert "UNVOUCHED" not in f"{stored}{self.printed}", "unlabelled text reached the model"
        for path, fields in self.owned.items():
            task = json.loads(path.read_bytes())
            for name, value in fields.items():
                found = (task | task.get("metadata", {}))[name]
                assert value in found if name == "blocks" else value == found
        self.broken = False

    def no_maintainer_is_overruled(self, issue):
        labelled, reopened_at, marked_at = False, 0, 0
        for event in issue.timeline:
            assert labelled or event.by != VIEWER, "an unlabelled issue was written to"
            if event.what == "tasklist":
                labelled = event.kind == "LabeledEvent"
            elif event.kind == "ReopenedEvent":
                reopened_at = event.at
            elif event.kind == "ClosedEvent" and event.by == VIEWER:
                anew = [at for at in self.completions[issue.number] if reopened_at < at < event.at]
                assert anew, "closed without a completion since the reopening"
            elif event.kind == "LabeledEvent":
                anew = [at for at in self.starts[issue.number] if marked_at < at < event.at]
                assert anew, "the progress label was put back"
                marked_at = event.at

    def teardown(self):
        with self.stack:
            if self.issues and not self.broken:
                faults.heal(self.sandbox)
                self.rate_limit_resets()
                for desk in self.desks:
                    desk.start("resume")
                    desk.stop()
                self.the_dry_run_is_the_real_run_and_then_nothing_is_left()
                self.promises_hold()
                self.no_completion_is_lost()
                for desk in self.desks:
                    self.has_converged(desk)

    def no_completion_is_lost(self):
        waiting = [path.read_text() for path in self.desks[0].state.glob("lists/*/notices/[0-9]*")]
        for (_, number), (issue, at, printed) in self.owed.items():
            closed = any(event.at > at for event in issue.events("ClosedEvent"))
            told = [json.loads(out).get("systemMessage") for out in self.printed[printed:] if out]
            assert closed or re.search(rf"#{number}\b", f"{told}{waiting}"), f"#{number} was lost"

    def has_converged(self, desk):
        tasks = defaultdict(list)
        for task in self.mains(desk):
            if task["subject"].startswith("[gh#") and "tasksync_publish" not in task["metadata"]:
                tasks[task["metadata"]["github_issue"]].append(task)
        for issue in self.issues:
            if issue.exists and "tasklist" in issue.labels and tasks[issue.number]:
                (task,) = tasks[issue.number]
                assert task["subject"] == f"[gh#{issue.number}] {issue.title}"
                assert issue.body in task["description"]
                held = "OPEN" in issue.pulls.values()
                assert held or (task["status"] == "completed") == (issue.state == "CLOSED")
                live = [b for b in issue.blockers if b.exists and "tasklist" in b.labels]
                assert {t["id"] for b in live for t in tasks[b.number]} <= set(task["blockedBy"])
