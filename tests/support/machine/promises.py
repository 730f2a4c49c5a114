"""The promises of docs/promises.md, judged from outside: by requests, files and output."""

import contextlib
import json
import re
from collections import Counter

from tasksync.sandbox.tracker import VIEWER

LABEL, PROGRESS = "tasklist", "in-progress"


class Broken(AssertionError):
    """A promise, as opposed to the machine or an import."""


def require(holds, otherwise):
    if not holds:
        raise Broken(otherwise)


def is_mirrored(issue):
    return issue.exists and LABEL in issue.labels


def has_open_pull(issue):
    return "OPEN" in issue.pulls.values()


def main_tasks(desk):
    return [task for task in desk.tasks().values() if "body_sha" in task.get("metadata", {})]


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
        answer, replies, writes = self.sandbox.intercept, [], []
        # This run may see a maintainer's close. One that is undone unseen settles nothing.
        self._owed = {owed for owed in self._owed if self.issues[owed[1]].state == "OPEN"}

        def intercept(request, execute):
            def executed():
                self.reached["writes"] += request.is_mutation
                return execute()

            sent = self.reached["writes"]
            response = answer(request, executed)
            arrived = response is not None and response.status == 200
            self.reached["lost replies"] += self.reached["writes"] > sent and not arrived
            if request.is_mutation:
                writes.extend((*write, repr(replies)) for write in self.sandbox.applied)
                self.sandbox.applied.clear()
            elif arrived:
                replies.append(response.body)
            return response

        self.sandbox.intercept = intercept
        try:
            yield
        finally:  # a run that is killed keeps its promises too
            self.sandbox.intercept = answer
            for write in writes:
                self._check_write(*write)
            self._check_output(out.getvalue())

    def _check_write(self, mutation, number, read_before):
        if issue := self.repo.issues.get(number):
            what = f"{mutation} on #{number}"
            require(repr(issue.id) in read_before, f"{what} without a read in the same run")
            require(LABEL in issue.labels, f"{what}, which is unlabelled")
            if mutation == "closeIssue":
                require(not has_open_pull(issue), f"{what}, which has an open pull request")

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
        if event.kind == "ReopenedEvent":
            self.reached["reopenings"] += number in self._may_close  # those that undo a completion
            self._may_close.discard(number)
        elif event.kind == "ClosedEvent":
            anew = number in self._may_close
            require(anew or not ours, f"#{number} was closed with no completion since it reopened")
            if ours:
                self._settle(number)
                self.reached["closes"] += 1
        elif event.kind == "LabeledEvent" and event.what == PROGRESS:
            require(number in self._may_label or not ours, f"#{number} had its label put back")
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
                require(task["status"] == "completed", f"#{number}: its task is {task['status']}")
                continue
            require(task["subject"] == f"[gh#{number}] {issue.title}", f"#{number}: an old title")
            require(issue.body in task["description"], f"#{number}: an old body")
            agrees = task["status"] != "completed"
            require(agrees or has_open_pull(issue), f"#{number}: its task is {task['status']}")
            blockers = (
                blocker.number
                for blocker in issue.blockers
                if is_mirrored(blocker) and blocker.state == "OPEN"
            )
            edges = {one["id"] for blocker in blockers for one in tasks.get(blocker, ())}
            require(edges <= set(task["blockedBy"]), f"#{number}: an edge is missing")
