"""Turn one issue's journal into mutations. Pure.

An entry leaves the journal only when a read shows its effect, or shows that it has none to have.
It is marked `sent` before its mutation goes out. So a success, a lost reply and a kill all end
the same way: the next plan looks at the issue.
"""

from hashlib import sha256

from tasksync import text
from tasksync.claude.task import Status
from tasksync.github.model import Issue, Mutation, MutationKind, marker
from tasksync.sync.closing import no_rights
from tasksync.sync.situation import Hold, Situation
from tasksync.sync.state import Entry, Line
from tasksync.sync.ties import Tie

_CAN_CREATE_LABELS = ("", "WRITE", "MAINTAIN", "ADMIN")


def comment_key(entry: Entry) -> str:
    return "note-" + sha256(f"{entry.issue}:{text.whole(entry.text)}".encode()).hexdigest()[:16]


class Push:
    """The decisions for one issue, given the status that its work now has."""

    def __init__(self, tie: Tie, issue: Issue, status: Status, hold: Hold | None, s: Situation):
        self.entries: list[Entry] = []
        self.mutations: list[Mutation] = []
        self.lines: list[Line] = []
        self.hold: Hold | None = None
        self.own_comments = 0  # posted since the snapshot, so no news
        self._tie, self._issue, self._status, self._s = tie, issue, status, s
        self._account = tie.account()
        self._fresh = issue.number in s.sight.fresh
        self._writable = s.home.settings.push and not s.sight.backlog.read_only
        self.labelled = self._is_label_ours()

        self._start()
        self._comment()
        if self._account.completion and issue.open and status == "completed":
            self._close(self._account.completion, hold)
        if self.labelled and (status == "pending" or not issue.open):
            self._unlabel()

    def _of(self, kind: str) -> list[Entry]:
        return [entry for entry in self._tie.entries if entry.kind == kind]

    def _may(self, what: str) -> bool:
        return self._fresh and what in self._s.intent.writes

    def _overtaken(self, entry: Entry) -> bool:
        """Whether the progress label has been added, by anyone, since this entry was sent."""
        return entry.sent not in ("", self._issue.progress_event)

    def _send(self, kind: MutationKind, reason: str, body: str = "") -> None:
        self.mutations.append(Mutation(kind, self._issue.number, reason, body))

    def _keep_as_sent(self, entry: Entry) -> None:
        self.entries.append(entry._replace(sent=self._issue.progress_event))

    def _notify(self, topic: str, words: str) -> None:
        number = self._issue.number
        self.lines.append(Line(topic, f"#{number} {words}.", number, for_user=True))

    def _is_barred(self, kind: MutationKind, undone: str) -> bool:
        """Whether this write cannot be made. If that is for want of rights, say so."""
        refusal = self._s.sight.refusals.get((kind, self._issue.number), "")
        if self._s.home.settings.push and (refusal or not self._writable):
            self._notify("read-only", f"{undone}: {no_rights(self._s, refusal)}")
        return bool(refusal) or not self._writable

    def _is_label_ours(self) -> bool:
        issue, completion = self._issue, self._account.completion
        if not issue.in_progress:
            return False
        if completion and completion.sent and not issue.open:
            return not self._overtaken(completion)  # whoever set it, it goes with our close
        if not issue.open and self._of("unlabel"):
            return True
        added = any(map(self._overtaken, self._of("label")))
        viewer = self._s.sight.backlog.viewer
        theirs = viewer and issue.progress_by not in ("", viewer)
        return (self._tie.record.labelled or added) and not theirs

    def _start(self) -> None:
        # Once the label has been added it is never added again, so a person's removal stands.
        waiting = [entry for entry in self._of("label") if not self._overtaken(entry)]
        start = self._account.start
        if start and not any(entry.at >= start.at for entry in self._of("label")):
            waiting.append(start._replace(kind="label"))
        current = waiting.pop() if waiting and self._status == "in_progress" else None
        # An older one whose reply was lost stays until a read shows whether it has to be undone.
        self.entries += [e for e in waiting if e.sent and self._writable and not self._fresh]
        if current is None or self._is_barred("label", "was not labelled"):
            return
        if self._may("progress"):
            self._label(current)
        else:
            self.entries.append(current)

    def _label(self, entry: Entry) -> None:
        issue, backlog, settings = self._issue, self._s.sight.backlog, self._s.home.settings
        if settings.assign and backlog.viewer_id and backlog.viewer not in issue.assignees:
            self._send("assign", "work on it began")
        if issue.in_progress:
            self._join()
        elif issue.progress_at > entry.at:
            return  # since the work began, the label has come and a person has taken it off
        elif backlog.progress_label or backlog.permission in _CAN_CREATE_LABELS:
            if not backlog.progress_label:
                self._send("create_label", "the progress label is missing", settings.progress_label)
            self._send("label", "work on it began")
            self._keep_as_sent(entry)
        else:
            remedy = "A maintainer can create it with `tasksync init`"
            missing = text.quoted(settings.progress_label)
            self._notify("no-label", f"was not labelled: there is no label {missing}. {remedy}")

    def _join(self) -> None:
        """Work began on an issue that already has the label."""
        issue, peers = self._issue, self._s.peers
        if self.labelled:
            return
        if issue.number in peers.working:
            who = "another session on this machine"
        elif issue.progress_by not in ("", self._s.sight.backlog.viewer):
            who = issue.progress_by
        elif issue.number in peers.left:
            self.labelled = True  # carry on from a session that is over
            return
        else:
            who = "another session, or by you"
        words = f"#{issue.number} is already in progress, by {who}. Check before you go on."
        self.lines.append(Line("contested", words, issue.number))

    def _unlabel(self) -> None:
        s = self._s
        entry = (self._of("unlabel") or [self._tie.entry("unlabel", s.home.repo, s.now)])[0]
        if self._overtaken(entry) or self._is_barred("unlabel", "keeps its progress label"):
            self.labelled = False
        elif self._may("progress"):
            self._send("unlabel", "work on it stopped" if self._issue.open else "it is closed")
            self._keep_as_sent(entry)
        else:
            self.entries.append(entry)

    def _comment(self) -> None:
        s = self._s
        posted = s.sight.posted.get(self._issue.number)
        unique = {comment_key(entry): entry for entry in reversed(self._of("edited"))}
        for key, entry in reversed(unique.items()):
            if posted and key in posted:
                self.own_comments += bool(entry.sent)
            elif not s.home.settings.comment or self._is_barred("comment", "got no comment"):
                continue
            elif text.redact(entry.text, s.tokens) != entry.text:
                self._notify(key, "got no comment: the edit to its task seems to hold a secret")
            elif posted is not None and self._may("comment"):
                body = f"Note from the task in Claude Code:\n\n{text.inert(entry.text)}"
                self._send("comment", "its task's description grew", f"{body}\n\n{marker(key)}")
                self._keep_as_sent(entry)
            else:
                self.entries.append(entry)

    def _close(self, completion: Entry, hold: Hold | None) -> None:
        issue, intent = self._issue, self._s.intent
        asked = "close" in intent.writes and issue.number not in intent.spare
        just_refused = ("close", issue.number) in self._s.sight.refusals
        if hold and (asked or just_refused or hold.code == completion.held):
            self._hold(completion, hold)
        elif not hold and asked and self._fresh:
            self._send("close", "its task is completed")
            if issue.in_progress:
                self._send("unlabel", "it is closed")
            self._keep_as_sent(completion._replace(held=""))
        else:  # for the next push to decide
            self.entries.append(completion._replace(held=""))

    def _hold(self, completion: Entry, hold: Hold) -> None:
        self.hold = hold
        pull = self._issue.open_pulls[0] if hold.code == "pull" else completion.pull
        self.entries.append(completion._replace(held=hold.code, pull=pull))
        if hold.code == completion.held:
            return
        if hold.code == "max_closes":
            topic = f"max-closes-{self._s.now}"
            self.lines.append(Line(topic, f"{hold.reason}.", for_user=True))
        else:
            topic = "read-only" if hold.is_refusal else f"{hold.code}-{completion.name}"
            self._notify(topic, f"is completed here and stays open: {hold.reason}")
