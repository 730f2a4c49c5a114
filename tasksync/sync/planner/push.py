"""Turn one issue's journal into mutations. Pure.

An entry leaves the journal only when a read shows its effect, or shows that it has none to have.
It is marked `sent` before its mutation goes out. So a success, a lost reply and a kill all end
the same way: the next plan looks at the issue.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from tasksync.claude.task import Status
from tasksync.github.model import Issue, Mutation, MutationKind, marker
from tasksync.sync.planner import holds
from tasksync.sync.planner.situation import Hold, Situation
from tasksync.sync.planner.ties import Tie
from tasksync.sync.state.model import Entry, Line
from tasksync.text import incoming, outgoing

_CAN_CREATE_LABELS = ("", "WRITE", "MAINTAIN", "ADMIN")

# An entry to keep, a mutation to send, a line to tell, or the hold that applies.
Decisions = Iterator[Entry | Mutation | Line | Hold]


class Pushed(NamedTuple):
    entries: tuple[Entry, ...]
    mutations: tuple[Mutation, ...]
    lines: tuple[Line, ...]
    hold: Hold | None
    labelled: bool  # the progress label is this list's
    own_comments: int  # posted since the snapshot, so no news


class Work(NamedTuple):
    """One issue, and the status that its work now has."""

    tie: Tie
    issue: Issue
    status: Status
    s: Situation

    def entries(self, kind: str) -> list[Entry]:
        return [entry for entry in self.tie.entries if entry.kind == kind]

    def is_fresh(self) -> bool:
        return self.issue.number in self.s.remote.fresh

    def may(self, what: str) -> bool:
        return self.is_fresh() and what in self.s.intent.writes

    def is_barred(self, kind: MutationKind) -> bool:
        refused = (kind, self.issue.number) in self.s.remote.refusals
        return refused or self.s.remote.backlog.read_only or not self.s.home.settings.push

    def is_overtaken(self, entry: Entry) -> bool:
        """Whether the progress label has been added, by anyone, since this entry was sent."""
        return entry.sent not in ("", self.issue.progress_event)

    def as_sent(self, entry: Entry) -> Entry:
        return entry._replace(sent=self.issue.progress_event)

    def mutation(self, kind: MutationKind, reason: str, body: str = "") -> Mutation:
        return Mutation(kind, self.issue.number, reason, body)

    def notice(self, topic: str, words: str) -> Line:
        return Line(topic, f"#{self.issue.number} {words}.", self.issue.number, for_user=True)

    def regret(self, kind: MutationKind, undone: str) -> Decisions:
        """Say that a write is barred, unless the user barred it."""
        if self.s.home.settings.push:
            cause = self.s.remote.refusals.get((kind, self.issue.number), "")
            yield self.notice("read-only", f"{undone}: {holds.no_rights(self.s, cause)}")


def push(work: Work, hold: Hold | None) -> Pushed:
    if not work.tie.entries and not work.tie.record.labelled:
        return Pushed((), (), (), None, False, 0)
    labelled = _is_label_ours(work)
    undoing = labelled and (work.status == "pending" or not work.issue.open)
    decided = [
        *_label(work, labelled),
        *_comment(work),
        *_close(work, hold),
        *(_unlabel(work) if undoing else ()),
    ]
    entries = tuple(one for one in decided if isinstance(one, Entry))
    posted = work.s.remote.posted.get(work.issue.number, ())
    return Pushed(
        entries,
        tuple(one for one in decided if isinstance(one, Mutation)),
        tuple(one for one in decided if isinstance(one, Line)),
        next((one for one in decided if isinstance(one, Hold)), None),
        any(entry.kind == "unlabel" for entry in entries) if undoing else labelled,
        sum(bool(entry.sent) and _key(entry) in posted for entry in work.entries("edited")),
    )


def _is_label_ours(work: Work) -> bool:
    issue, s, completion = work.issue, work.s, work.tie.account().completion
    if not issue.in_progress:
        return False
    if completion and completion.sent and not issue.open:
        return not work.is_overtaken(completion)  # whoever set it, it goes with our close
    if work.entries("unlabel") and not issue.open:
        return True
    if s.remote.backlog.viewer and issue.progress_by not in ("", s.remote.backlog.viewer):
        return False
    # Starting or releasing an issue carries on from a session that is over.
    acted = work.status == "in_progress" or bool(work.entries("released"))
    inherited = acted and issue.number in s.peers.left - s.peers.working
    added = any(map(work.is_overtaken, work.entries("label")))
    return work.tie.record.labelled or added or inherited


def _label(work: Work, labelled: bool) -> Decisions:
    # Once the label has been added it is never added again, so a person's removal stands.
    waiting = [entry for entry in work.entries("label") if not work.is_overtaken(entry)]
    start = work.tie.account().start
    if start and not any(entry.at >= start.at for entry in work.entries("label")):
        waiting.append(start._replace(kind="label"))
    current = waiting.pop() if waiting and work.status == "in_progress" else None
    # An older one whose reply was lost stays until a read shows whether it has to be undone.
    if not work.is_fresh() and not work.is_barred("label"):
        yield from (entry for entry in waiting if entry.sent)
    if current and work.is_barred("label"):
        yield from work.regret("label", "was not labelled")
    elif current:
        yield from _announce(work, current, labelled) if work.may("progress") else (current,)


def _announce(work: Work, entry: Entry, labelled: bool) -> Decisions:
    issue, backlog, settings = work.issue, work.s.remote.backlog, work.s.home.settings
    assignable = backlog.viewer_id and not work.is_barred("assign")
    if settings.assign and assignable and backlog.viewer not in issue.assignees:
        yield work.mutation("assign", "work on it began")
    if issue.in_progress:
        yield from () if labelled else (_contested(work),)
    elif issue.progress_at > entry.at:
        return  # since the work began, the label has come and a person has taken it off
    elif backlog.progress_label or backlog.permission in _CAN_CREATE_LABELS:
        if not backlog.progress_label:
            yield work.mutation("create_label", "the label is missing", settings.progress_label)
        yield work.mutation("label", "work on it began")
        yield work.as_sent(entry)
    else:
        missing = f"there is no label {incoming.quoted(settings.progress_label)}"
        yield work.notice("no-label", f"was not labelled: {missing}. Ask for `tasksync init`")


def _contested(work: Work) -> Line:
    issue, who = work.issue, "another session, or by you"
    if issue.number in work.s.peers.working:
        who = "another session on this machine"
    elif issue.progress_by not in ("", work.s.remote.backlog.viewer):
        who = issue.progress_by
    words = f"#{issue.number} is already in progress, by {who}. Check before you go on."
    return Line("contested", words, issue.number)


def _unlabel(work: Work) -> Decisions:
    s = work.s
    entry = (work.entries("unlabel") or [work.tie.entry("unlabel", s.home.repo, s.now)])[0]
    if work.is_overtaken(entry):
        return
    if work.is_barred("unlabel"):
        yield from work.regret("unlabel", "keeps its progress label")
    elif work.may("progress"):
        yield work.mutation("unlabel", "work on it stopped" if work.issue.open else "it is closed")
        yield work.as_sent(entry)
    else:
        yield entry


def _key(entry: Entry) -> str:
    return "note-" + sha256(f"{entry.issue}:{incoming.whole(entry.text)}".encode()).hexdigest()[:16]


def _comment(work: Work) -> Decisions:
    posted = work.s.remote.posted.get(work.issue.number)
    seen = set(posted or ())
    for entry in work.entries("edited") if work.s.home.settings.comment else ():
        if (key := _key(entry)) in seen:
            continue
        seen.add(key)
        if work.is_barred("comment"):
            yield from work.regret("comment", "got no comment")
        elif outgoing.holds_secret(entry.text, work.s.tokens):
            yield work.notice(key, "got no comment: the edit to its task seems to hold a secret")
        elif posted is not None and work.may("comment"):
            body = f"Note from the task in Claude Code:\n\n{outgoing.inert(entry.text)}"
            yield work.mutation(
                "comment", "its task's description grew", f"{body}\n\n{marker(key)}"
            )
            yield work.as_sent(entry)
        else:
            yield entry


def _close(work: Work, hold: Hold | None) -> Decisions:
    issue, s, completion = work.issue, work.s, work.tie.account().completion
    if not completion or not issue.open or work.status != "completed":
        return
    asked = "close" in s.intent.writes and issue.number not in s.intent.spare
    just_refused = ("close", issue.number) in s.remote.refusals
    if hold and (asked or just_refused or hold.code == completion.held):
        yield hold
        pull = issue.open_pulls[0] if hold.code == "pull" else completion.pull
        yield completion._replace(held=hold.code, pull=pull)
        if hold.code != completion.held:
            yield holds.notice(completion, hold, s.now)
    elif not hold and asked and work.is_fresh():
        yield work.mutation("close", "its task is completed")
        if issue.in_progress:
            yield work.mutation("unlabel", "it is closed")
        yield work.as_sent(completion._replace(held=""))
    else:  # for the next push to decide
        yield completion._replace(held="")
