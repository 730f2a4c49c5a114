"""The promises of docs/promises.md, judged from outside: by requests, files and output."""

import contextlib
import itertools
import json
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from tasksync.fake_github.tracker import MAINTAINER, VIEWER

LABEL, PROGRESS, WAITING = "tasklist", "in-progress", "needs-input"
COLLEAGUE = "colleague"
USERS = (VIEWER, COLLEAGUE)  # of tasksync

_ticks = itertools.count(1)


class Broken(AssertionError):
    """A promise, as opposed to the machine or an import."""


def require(holds, otherwise):
    if not holds:
        raise Broken(otherwise)


def is_mirrored(issue):
    return issue.exists and LABEL in issue.labels


def named_by(issue):
    """The open pull requests that GitHub has not linked, and whose body would close it."""
    pulls = list(issue.repository.pulls.values())
    return [one for one in pulls if (one.state, one.body) == ("OPEN", f"Fixes #{issue.number}")]


def open_pulls(issue):
    linked = {number for number, state in issue.pulls.items() if state == "OPEN"}
    return linked | {one.number for one in named_by(issue)}


def has_open_pull(issue):
    return bool(open_pulls(issue))


def is_sent_back(issue):
    return any(
        one.state == "OPEN"
        and (
            one.checks
            or one.mergeable == "CONFLICTING"
            or any(review.by == MAINTAINER for review in one.reviews)
        )
        for one in (*issue.listed_pulls(), *named_by(issue))
    )


def is_merged(issue, before):
    """Whether a pull request that names it was merged into main, and no reopening came since."""
    pulls = (x for x in issue.repository.pulls.values() if x.body == f"Fixes #{issue.number}")
    merged = (x for x in pulls if (x.state, x.base) == ("MERGED", "main"))
    reopenings = [event.at for event in issue.events("ReopenedEvent") if event.at < before]
    return any(x.events("ClosedEvent")[-1].at > max(reopenings, default=0) for x in merged)


def is_answered(timeline):
    """A maintainer has commented since the last question, and has not set the label since."""
    for event in reversed(timeline):
        if event.kind == "Comment" and event.by == MAINTAINER:
            return True
        asks = event.kind == "Comment" and event.by in USERS and "query-" in event.what
        if asks or (event.kind, event.by, event.what) == ("LabeledEvent", MAINTAINER, WAITING):
            return False
    return False


def require_harmless(text, where):
    require(not re.search(r"@\w", text), f"{where} mentions someone")
    require(not re.search(r"(?m)^\s*/\w", text), f"{where} commands a bot")


def _was_labelled_when_closed(issue):
    """Or just before. Then a task that became a local one while the label was off stays so."""
    since = list(itertools.takewhile(lambda x: x.kind != "ClosedEvent", reversed(issue.timeline)))
    nearby = issue.timeline[-len(since) - 2 :]
    return any((event.kind, event.what) == ("LabeledEvent", LABEL) for event in nearby)


def open_children(issue):
    """Each with how often it has been closed, to tell one that stayed open from one reopened."""
    return {
        (one.number, len(one.events("ClosedEvent")))
        for one in issue.repository.issues.values()
        if one.parent is issue and one.state == "OPEN"
    }


def main_tasks(desk):
    return [task for task in desk.tasks().values() if "body_sha" in task.get("metadata", {})]


class Seen(NamedTuple):
    """An issue at the moment that a request was executed."""

    at: int
    labelled: bool
    pulls: set
    children: set
    events: int

    @classmethod
    def of(cls, issue):
        pulls, children = open_pulls(issue), open_children(issue)
        return cls(next(_ticks), LABEL in issue.labels, pulls, children, len(issue.timeline))


class Promises:
    def __init__(self, github, repo):
        self.github, self.repo = github, repo
        self.reached = Counter()
        self.issues = {}  # by number, the deleted ones too
        self.owned = {}  # by task file: fields that are the list's own
        self._judged = Counter()  # by issue: how much of its timeline
        self._may_close = set()  # completed since the last reopening
        self._may_label = set()  # started since the progress label was last added
        self._put_away = set()  # ever completed or deleted, so a list may lack the task
        self._owed = set()  # (store, issue): completed, and neither closed nor explained yet
        self._closed_at = {}  # by person and issue: the tick of the last close that was sent
        self._in_the_gap = set()  # ids of events whose run had read before a maintainer acted
        self._newest = {}  # by store and issue: the serial number of the latest title seen
        self._reasons = defaultdict(set)  # by issue: what it has been completed as
        self._may_wait = Counter()  # by issue: questions that the waiting label has yet to follow
        self._resumed = set()  # started or completed, which ends a wait for an answer
        self._unread_closes = set()  # issues that a run has closed, and no run has read since
        self._to_post = {}  # by the serial word of a question or note: its issue
        self.faults_of_work = defaultdict(set)  # by issue: "failing" and "unlanded"
        self.originals = {}  # by issue: the one that it was last said to duplicate, if any
        self.taking = 0  # how many runs of `next` are under way, which may label any issue

    def note_status(self, desk, number, status, reason="COMPLETED"):
        """The model has set the status of an issue's main task."""
        if status == "completed":
            self._may_close.add(number)
            self._reasons[number].add(reason)
            if self.issues[number].state == "OPEN":
                self._owed.add((desk.store, number))
        elif status != "deleted":
            self._owed.discard((desk.store, number))
        if status in ("in_progress", "completed"):
            self._resumed.add(number)
            moot = (w for w, n in self._to_post.items() if n == number and w.startswith("query"))
            for word in list(moot):
                del self._to_post[word]
        if status == "in_progress" or (status == "completed" and self.faults_of_work.get(number)):
            self._may_label.add(number)
        if status not in ("in_progress", "pending"):
            self._put_away.add(number)

    def note_question(self, number):
        self._may_wait[number] += 1

    def expect_comment(self, number, word):
        self._to_post[word] = number

    def _settle(self, number):
        self._owed = {owed for owed in self._owed if owed[1] != number}

    # After each run of a hook or a command

    @contextlib.contextmanager
    def watching(self, out):
        answer, reads, broken = self.github.intercept, [], []
        self._see_closes()

        def intercept(request, execute):
            found, closed = None, set()

            def executed():
                nonlocal found
                found = {issue.id: Seen.of(issue) for issue in self.repo.issues.values()}
                self._see_closes()
                self.reached["writes"] += request.is_mutation
                response = execute()
                closed.update(n for what, n in self.github.applied if what == "closeIssue")
                self._unread_closes |= closed
                try:
                    while self.github.applied:
                        by = self.github.accounts[request.token]
                        self._check_write(*self.github.applied.pop(0), by, reads, found)
                except Broken as failure:  # this is the fake GitHub's thread
                    broken.append(failure)
                return response

            response = answer(request, executed)
            arrived = response is not None and response.status == 200
            if request.is_mutation:
                self.reached["lost replies"] += found is not None and not arrived
                # A reopening and a completion that came while this reply was on its way look as
                # if the close had followed the completion. The task is then set back as usual.
                for number in closed & self._unread_closes if arrived else ():
                    self._settle(number)
                self._unread_closes -= closed
            elif arrived and found is not None and "labels" in request.query:
                reads.append((response.body, found))
                self._unread_closes -= {
                    n for n in self._unread_closes if repr(self.issues[n].id) in repr(response.body)
                }
            return response

        self.github.intercept = intercept
        try:
            yield
        finally:  # a run that is killed keeps its promises too
            self.github.intercept = answer
            if broken:
                raise broken[0]
            self._check_output(out.getvalue())

    def _see_closes(self):
        """A run may see a maintainer's close. One that is undone unseen settles nothing."""
        for number in {number for _, number in self._owed}:
            # Feedback gives the task back to the model, which is no loss.
            if self.issues[number].state != "OPEN" or is_sent_back(self.issues[number]):
                self._settle(number)

    def _check_write(self, mutation, number, by, reads, before):
        """A write is judged by the run's last read, since what came after it cannot be seen."""
        if not (issue := self.repo.issues.get(number)):
            return
        what = f"{mutation} on #{number}"
        mentions = (found for reply, found in reversed(reads) if repr(issue.id) in repr(reply))
        seen = next(mentions, {}).get(issue.id)
        require(seen, f"{what} without a read in the same run")
        # `publish` gives its own issue the edges first, and the label last.
        is_publishing = mutation == "addBlockedBy" and issue.author == by
        is_new = is_publishing and not issue.events("LabeledEvent")
        require(seen.labelled or LABEL in issue.labels or is_new, f"{what}, which is unlabelled")
        unseen = [event for event in issue.timeline[seen.events :] if event.by != by]
        self.reached["writes past an unseen change"] += bool(unseen)
        if mutation == "closeIssue":
            require(not seen.pulls & open_pulls(issue), f"{what}, which has an open pull request")
            require(not seen.children & open_children(issue), f"{what}, over an open sub-issue")
            for fault in self.faults_of_work[number]:
                require(False, f"{what}, whose work is {fault}")
            require(self._closed_at.get((by, number), 0) <= seen.at, f"{what} went out twice")
            self._closed_at[by, number] = next(_ticks)
        kinds = {(event.kind, event.what) for event in unseen}
        for event in issue.timeline[before[issue.id].events :]:
            crossed = "ReopenedEvent" if event.kind == "ClosedEvent" else event.kind
            if (crossed, event.what) in kinds:
                self._in_the_gap.add(id(event))
            if (event.kind, event.what) == ("UnlabeledEvent", WAITING):
                moments = range(seen.events, len(issue.timeline) + 1)
                answered = any(is_answered(issue.timeline[:moment]) for moment in moments)
                since = (x for x in issue.timeline[seen.events :] if x.kind == "ReopenedEvent")
                is_over = issue.state == "CLOSED" or any(since) or number in self._resumed
                self.reached["waits ended"] += not answered
                require(answered or is_over, f"#{number} lost its waiting label with no answer")

    def _check_output(self, out):
        require("UNVOUCHED" not in out, "unlabelled text was printed")
        printed = json.loads(out or "{}")
        notices = [notice for one in printed.get("lists", ()) for notice in one["notices"]]
        if not printed.get("dry_run"):
            self._hear(
                " ".join([printed.get("systemMessage", ""), printed.get("reason", ""), *notices])
            )

    def _hear(self, told):
        for number in {number for _, number in self._owed}:
            if re.search(rf"#{number}\b", told):
                issue = self.issues[number]
                if not is_mirrored(issue):
                    self.reached["completions given up"] += 1
                elif has_open_pull(issue):
                    self.reached["holds"] += 1
                    self.reached["holds for a keyword"] += bool(named_by(issue))
                elif open_children(issue):
                    self.reached["holds for a sub-issue"] += 1
                else:
                    self.reached.update(f"holds on {x} work" for x in self.faults_of_work[number])
                self._settle(number)

    # After each step

    def check_github(self):
        self.issues |= self.repo.issues
        for number, issue in self.issues.items():
            for event in issue.timeline[self._judged[number] :]:
                self._check_event(issue, event)
            self._judged[number] = len(issue.timeline)
            if issue.author in USERS:
                require_harmless(f"{issue.title}\n{issue.body}", f"#{number}")
            if not is_mirrored(issue):
                self.faults_of_work.pop(number, None)
        for word, number in list(self._to_post.items()):
            issue = self.issues[number]
            is_moot = issue.state == "CLOSED" and word.startswith("query")
            if is_moot or not is_mirrored(issue) or word in " ".join(issue.comments):
                del self._to_post[word]
        titles = [issue.title for issue in self.issues.values()]
        require(len(titles) == len(set(titles)), "an issue was published twice")

    def _check_event(self, issue, event):
        number, ours = issue.number, event.by in USERS
        excused = not ours or id(event) in self._in_the_gap
        if event.kind == "ReopenedEvent":
            self.reached["reopenings"] += number in self._may_close  # those that undo a completion
            self._may_close.discard(number)
        elif event.kind == "ClosedEvent":
            if ours and is_merged(issue, event.at):
                self._reasons[number].add("COMPLETED")
                self.reached["closes after a merge"] += number not in self._may_close
            anew = number in self._may_close or is_merged(issue, event.at)
            require(anew or excused, f"#{number} was closed with no completion since it reopened")
            self.faults_of_work.pop(number, None)
            if ours:
                self._settle(number)
                self.reached["closes"] += 1
            if ours and issue.state == "CLOSED" and event is issue.events("ClosedEvent")[-1]:
                require(issue.reason in self._reasons[number], f"#{number} is {issue.reason}")
                self.reached[f"closes as {issue.reason.lower()}"] += 1
        elif event.kind == "LabeledEvent" and event.what == PROGRESS:
            started = number in self._may_label or self.taking
            require(started or excused, f"#{number} had its label put back")
            self._may_label.discard(number)
            self.reached["labels"] += ours
        elif event.kind == "LabeledEvent" and event.what == WAITING and not excused:
            require(self._may_wait[number], f"#{number} had its waiting label put back")
            self._may_wait[number] -= 1
            self.reached["waiting labels"] += 1
        elif event.kind == "UnlabeledEvent" and event.what == WAITING:
            self.reached["answers" if ours else "waiting labels taken off"] += 1
        elif event.kind == "Comment" and ours:
            require_harmless(event.what, f"a comment on #{number}")
            comments = " ".join(issue.comments)
            receipts = comments.count("What tasksync saw")
            once = issue.comments.count(event.what) == 1
            closes = len(issue.events("ClosedEvent"))
            require(once and receipts <= closes, f"#{number} got a comment twice")
            self.reached["receipts"] += "What tasksync saw" in event.what
            self.reached["questions"] += "query-" in event.what
            self.reached["notes with a close"] += "note-0" in event.what
            notes = re.findall(r"(?:note|query)-\d+-", comments)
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

    def check_no_drift(self):
        for issue in filter(is_mirrored, self.issues.values()):
            left = {PROGRESS, WAITING} & set(issue.labels)
            require(issue.state == "OPEN" or not left, f"#{issue.number} is closed, with {left}")

    # Once the faults have stopped

    def check_nothing_is_lost(self, states):
        require(not self._to_post, f"{self._to_post} was never posted")
        for issue in filter(is_mirrored, self.issues.values()):
            if issue.state == "OPEN" and WAITING in issue.labels:
                added = [event for event in issue.events("LabeledEvent") if event.what == WAITING]
                since = issue.timeline[issue.timeline.index(added[-1]) :]
                asked = added[-1].by in USERS and "query-" in " ".join(issue.comments)
                require(not (asked and is_answered(since)), f"#{issue.number}'s answer was missed")
        # An ended session's notices wait for whichever session takes its list over.
        notices = (path for state in states for path in state.glob("lists/*/notices/[0-9]*"))
        self._hear(" ".join(path.read_text() for path in notices))
        lost = sorted(number for _, number in self._owed)
        require(not lost, f"the completion of {lost} closed nothing, and nobody was told")

    def check_converged(self, desk):
        tasks = {}
        for task in main_tasks(desk):
            if task["subject"].startswith("[gh#") and "tasksync_publish" not in task["metadata"]:
                tasks.setdefault(task["metadata"]["github_issue"], []).append(task)
        for number, found in tasks.items():
            if not is_mirrored(issue := self.issues[number]) or issue.author in USERS:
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
            lost_original = (original := self.originals.get(number)) and not original.exists
            require(
                agrees or has_open_pull(issue) or open_children(issue) or lost_original,
                f"#{number}: its task is {task['status']}",
            )
            blockers = (
                blocker.number
                for blocker in issue.blockers
                if is_mirrored(blocker) and blocker.state == "OPEN"
            )
            edges = {one["id"] for blocker in blockers for one in tasks.get(blocker, ())}
            require(edges <= set(task["blockedBy"]), f"#{number}: an edge is missing")
