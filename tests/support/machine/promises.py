"""The promises of docs/promises.md, judged from outside: by requests, files and output."""

import contextlib
import itertools
import json
import re
from collections import Counter
from typing import NamedTuple

from tasksync.sandbox.tracker import VIEWER

LABEL, PROGRESS = "tasklist", "in-progress"

_ticks = itertools.count(1)


class Broken(AssertionError):
    """A promise, as opposed to the machine or an import."""


def require(holds, otherwise):
    if not holds:
        raise Broken(otherwise)


def is_mirrored(issue):
    return issue.exists and LABEL in issue.labels


def has_open_pull(issue):
    return "OPEN" in issue.pulls.values()


def _was_labelled_when_closed(issue):
    """Then a task that became a local one while the label was off stays so."""
    since = itertools.takewhile(lambda event: event.kind != "ClosedEvent", reversed(issue.timeline))
    return any((event.kind, event.what) == ("LabeledEvent", LABEL) for event in since)


def has_open_child(issue):
    return any(
        one.parent is issue and one.state == "OPEN" for one in issue.repository.issues.values()
    )


def main_tasks(desk):
    return [task for task in desk.tasks().values() if "body_sha" in task.get("metadata", {})]


class Seen(NamedTuple):
    """An issue at the moment that a request was executed."""

    at: int
    labelled: bool
    open_pull: bool
    events: int

    @classmethod
    def of(cls, issue):
        return cls(next(_ticks), LABEL in issue.labels, has_open_pull(issue), len(issue.timeline))


class Promises:
    def __init__(self, sandbox, repo):
        self.sandbox, self.repo = sandbox, repo
        self.reached = Counter()
        self.issues = {}  # by number, the deleted ones too
        self.owned = {}  # by task file: fields that are the list's own
        self._judged = Counter()  # by issue: how much of its timeline
        self._may_close = set()  # completed since the last reopening
        self._may_label = set()  # started since the progress label was last added
        self._put_away = set()  # ever completed or deleted, so a list may lack the task
        self._owed = set()  # (store, issue): completed, and neither closed nor explained yet
        self._closed_at = {}  # by issue: the tick of the last close that was sent
        self._in_the_gap = set()  # ids of events whose run had read before a maintainer acted
        self._newest = {}  # by store and issue: the serial number of the latest title seen

    def note_status(self, desk, number, status):
        """The model has set the status of an issue's main task."""
        if status == "completed":
            self._may_close.add(number)
            if self.issues[number].state == "OPEN":
                self._owed.add((desk.store, number))
        elif status != "deleted":
            self._owed.discard((desk.store, number))
        if status == "in_progress":
            self._may_label.add(number)
        elif status != "pending":
            self._put_away.add(number)

    def _settle(self, number):
        self._owed = {owed for owed in self._owed if owed[1] != number}

    # After each run of a hook or a command

    @contextlib.contextmanager
    def watching(self, out):
        answer, reads, broken = self.sandbox.intercept, [], []
        self._see_closes()

        def intercept(request, execute):
            found = None

            def executed():
                nonlocal found
                found = {issue.id: Seen.of(issue) for issue in self.repo.issues.values()}
                self._see_closes()
                self.reached["writes"] += request.is_mutation
                response = execute()
                try:
                    while self.sandbox.applied:
                        self._check_write(*self.sandbox.applied.pop(0), reads)
                except Broken as failure:  # this is the sandbox's thread
                    broken.append(failure)
                return response

            response = answer(request, executed)
            arrived = response is not None and response.status == 200
            if request.is_mutation:
                self.reached["lost replies"] += found is not None and not arrived
            elif arrived and found is not None:
                reads.append((response.body, found))
            return response

        self.sandbox.intercept = intercept
        try:
            yield
        finally:  # a run that is killed keeps its promises too
            self.sandbox.intercept = answer
            if broken:
                raise broken[0]
            self._check_output(out.getvalue())

    def _see_closes(self):
        """A run may see a maintainer's close. One that is undone unseen settles nothing."""
        self._owed = {owed for owed in self._owed if self.issues[owed[1]].state == "OPEN"}

    def _check_write(self, mutation, number, reads):
        """A write is judged by the run's last read, since what came after it cannot be seen."""
        if not (issue := self.repo.issues.get(number)):
            return
        what = f"{mutation} on #{number}"
        mentions = (found for reply, found in reversed(reads) if repr(issue.id) in repr(reply))
        seen = next(mentions, {}).get(issue.id)
        require(seen, f"{what} without a read in the same run")
        require(seen.labelled or LABEL in issue.labels, f"{what}, which is unlabelled")
        unseen = [event for event in issue.timeline[seen.events :] if event.by != VIEWER]
        self.reached["writes past an unseen change"] += bool(unseen)
        if mutation == "closeIssue":
            held = seen.open_pull and has_open_pull(issue)
            require(not held, f"{what}, which has an open pull request")
            require(self._closed_at.get(number, 0) <= seen.at, f"{what} went out twice")
            self._closed_at[number] = next(_ticks)
            if any(event.kind == "ReopenedEvent" for event in unseen):
                self._in_the_gap.add(id(issue.timeline[-1]))
        elif any((event.kind, event.what) == ("LabeledEvent", PROGRESS) for event in unseen):
            self._in_the_gap.add(id(issue.timeline[-1]))

    def _check_output(self, out):
        require("UNVOUCHED" not in out, "unlabelled text was printed")
        printed = json.loads(out or "{}")
        notices = [notice for one in printed.get("lists", ()) for notice in one["notices"]]
        if not printed.get("dry_run"):
            self._hear(" ".join([printed.get("systemMessage", ""), *notices]))

    def _hear(self, told):
        for number in {number for _, number in self._owed}:
            if re.search(rf"#{number}\b", told):
                issue = self.issues[number]
                if not is_mirrored(issue):
                    self.reached["completions given up"] += 1
                elif has_open_pull(issue):
                    self.reached["holds"] += 1
                self._settle(number)

    # After each step

    def check_github(self):
        self.issues |= self.repo.issues
        for number, issue in self.issues.items():
            for event in issue.timeline[self._judged[number] :]:
                self._check_event(issue, event)
            self._judged[number] = len(issue.timeline)
        titles = [issue.title for issue in self.issues.values()]
        require(len(titles) == len(set(titles)), "an issue was published twice")

    def _check_event(self, issue, event):
        number, ours = issue.number, event.by == VIEWER
        excused = not ours or id(event) in self._in_the_gap
        if event.kind == "ReopenedEvent":
            self.reached["reopenings"] += number in self._may_close  # those that undo a completion
            self._may_close.discard(number)
        elif event.kind == "ClosedEvent":
            anew = number in self._may_close
            require(anew or excused, f"#{number} was closed with no completion since it reopened")
            if ours:
                self._settle(number)
                self.reached["closes"] += 1
        elif event.kind == "LabeledEvent" and event.what == PROGRESS:
            require(number in self._may_label or excused, f"#{number} had its label put back")
            self._may_label.discard(number)
            self.reached["labels"] += ours
        elif event.kind == "Comment":
            comments = " ".join(issue.comments)
            notes = re.findall(r"note-\d+-", comments)
            require(len(notes) == len(set(notes)), f"#{number} got a comment twice")
            require(not re.search(r"text-\d", comments), f"#{number} got more than the added text")
            self.reached["comments"] += 1

    def check_store(self, store):
        stored = {path: path.read_text() for path in store.glob("[0-9]*.json")}
        require("UNVOUCHED" not in "".join(stored.values()), "unlabelled text is in a task")
        tasks = {path: json.loads(text) for path, text in stored.items()}  # so each is whole
        for task in tasks.values():
            if title := re.fullmatch(r"\[gh#(\d+)\] text-(\d+)-", task["subject"]):
                key, serial = (store, title[1]), int(title[2])
                require(serial >= self._newest.get(key, 0), f"#{title[1]} got an older title back")
                self._newest[key] = serial
        for path, fields in self.owned.items():
            for name, value in fields.items() if path.parent == store else ():
                task = tasks.get(path, {})
                found = (task | task.get("metadata", {})).get(name, ())
                kept = value in found if name == "blocks" else value == found
                require(kept, f"task {path.stem} lost its own {name}")

    # After a run that met no fault

    def check_pushed(self, desk):
        lost = sorted(number for store, number in self._owed if store == desk.store)
        require(not lost, f"the completion of {lost} closed nothing, and nobody was told")

    def check_pulled(self, desk):
        present = {task.get("metadata", {}).get("github_issue") for task in desk.tasks().values()}
        for number, issue in self.issues.items():
            if is_mirrored(issue) and issue.state == "OPEN" and number not in self._put_away:
                require(number in present, f"#{number} has no task after a pull")

    # Once the faults have stopped

    def check_nothing_is_lost(self, state):
        # An ended session's notices wait for whichever session takes its list over.
        self._hear(" ".join(path.read_text() for path in state.glob("lists/*/notices/[0-9]*")))
        lost = sorted(number for _, number in self._owed)
        require(not lost, f"the completion of {lost} closed nothing, and nobody was told")

    def check_converged(self, desk):
        tasks = {}
        for task in main_tasks(desk):
            if task["subject"].startswith("[gh#") and "tasksync_publish" not in task["metadata"]:
                tasks.setdefault(task["metadata"]["github_issue"], []).append(task)
        for number, found in tasks.items():
            if not is_mirrored(issue := self.issues[number]) or issue.author == VIEWER:
                continue
            require(len(found) == 1, f"#{number} has two main tasks")
            (task,) = found
            if issue.state == "CLOSED":  # its later edits are not followed
                agrees = task["status"] == "completed" or _was_labelled_when_closed(issue)
                require(agrees, f"#{number}: its task is {task['status']}")
                continue
            require(task["subject"] == f"[gh#{number}] {issue.title}", f"#{number}: an old title")
            require(issue.body in task["description"], f"#{number}: an old body")
            agrees = task["status"] != "completed"
            require(
                agrees or has_open_pull(issue) or has_open_child(issue),
                f"#{number}: its task is {task['status']}",
            )
            blockers = (
                blocker.number
                for blocker in issue.blockers
                if is_mirrored(blocker) and blocker.state == "OPEN"
            )
            edges = {one["id"] for blocker in blockers for one in tasks.get(blocker, ())}
            require(edges <= set(task["blockedBy"]), f"#{number}: an edge is missing")
