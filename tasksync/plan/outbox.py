"""What a list owes GitHub: one row of RULES for each kind of write. Pure.

A journal entry is marked `sent` before its write goes out, and is dropped only when a read shows
the result. So a success, a lost reply and a kill all end the same way: the next plan looks.
"""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from tasksync.github.model import (
    ANSWERED,
    QUESTION,
    Mutation,
    MutationKind,
    PullRequest,
    marker,
    pr_number,
)
from tasksync.lists.model import Entry, Line
from tasksync.lists.state import RUN_LIST
from tasksync.plan import holds, news, prs
from tasksync.plan.item import has_waiting_label, is_answered, label_changed_since
from tasksync.plan.model import Item, SyncInput
from tasksync.plan.request import WriteGroup
from tasksync.proof import receipt
from tasksync.text import incoming, outgoing, screen
from tasksync.text.wording import counted

NOT_ASKED = "did not get its question"
_RESUMED = "work on it has gone on"

Sent = Iterator[Mutation | Line]


class Rule(NamedTuple):
    kind: MutationKind
    group: WriteGroup  # a request names the groups that it may send
    wanted: Callable[[Item, SyncInput], Iterable[Entry]]  # the entries that ask for this write
    happened: Callable[[Entry, Item, SyncInput], bool]  # how a read shows that it is done
    may_go: Callable[[Entry, Item, SyncInput], bool]  # what it must wait for
    send: Callable[[Entry, Item, SyncInput], Sent]
    undone: str = ""  # what the user is told if it is not allowed; "" keeps the entry instead
    # What `sent` is set to: the last event of the label that the write is about.
    event: Callable[[Item, SyncInput], str] = lambda item, given: item.issue.progress_event


class Outbox(NamedTuple):
    entries: tuple[Entry, ...] = ()  # what stays in the journal
    mutations: tuple[Mutation, ...] = ()
    lines: tuple[Line, ...] = ()


def outbox(item: Item, given: SyncInput) -> Outbox:
    if not (item.tracked.entries or item.labelled or why_wait_is_over(item, given)):
        return Outbox()
    entries: list[Entry] = []
    sent: list[Mutation | Line] = []
    for rule in RULES:
        for entry in rule.wanted(item, given):
            if rule.happened(entry, item, given):
                continue
            if rule.undone and not_allowed(rule.kind, item, given):
                sent += _report_refusal(rule, item, given)
            elif _is_asked_for(rule, item, given) and rule.may_go(entry, item, given):
                now = list(rule.send(entry, item, given))
                sent += now
                if any(isinstance(one, Mutation) and one.kind == rule.kind for one in now):
                    entries.append(entry._replace(sent=rule.event(item, given)))
            else:
                entries.append(entry)
    return Outbox(
        tuple(entries),
        tuple(one for one in sent if isinstance(one, Mutation)),
        tuple(one for one in sent if isinstance(one, Line)),
    )


def not_allowed(kind: MutationKind, item: Item, given: SyncInput) -> bool:
    refused = (kind, item.number) in given.remote.refusals
    return refused or bool(holds.no_rights(given)) or not given.settings.push


def _is_asked_for(rule: Rule, item: Item, given: SyncInput) -> bool:
    # Never write on the cache's word: the label may be gone, or the issue reopened.
    return item.number in given.remote.writable and rule.group in given.request.writes


def _report_refusal(rule: Rule, item: Item, given: SyncInput) -> Iterator[Line]:
    if not given.settings.push:
        return  # the user's own choice
    if why := holds.no_rights(given):
        yield _notice(item, "read-only", f"{rule.undone}: {why}")
    else:
        said = given.remote.refusals[rule.kind, item.number]
        topic = f"refused-{rule.kind}-{item.number}"
        yield _notice(item, topic, f"{rule.undone}: GitHub refused ({said})")


def _entries(item: Item, kind: str) -> list[Entry]:
    return [entry for entry in item.tracked.entries if entry.kind == kind]


def _notice(item: Item, topic: str, words: str) -> Line:
    return Line(topic, f"#{item.number} {words}.", item.number, for_user=True)


def _always(entry: Entry, item: Item, given: SyncInput) -> bool:
    return True


def _label_changed(entry: Entry, item: Item, given: SyncInput) -> bool:
    # Once the label has been added it is never added again, so a person's removal stands.
    return label_changed_since(entry, item.issue)


# The progress label


def _starts(item: Item, given: SyncInput) -> list[Entry]:
    starts, start = _entries(item, "label"), item.tracked.progress().start
    if start and not any(entry.at >= start.at for entry in starts):
        starts.append(start._replace(kind="label"))
    # Work can be completed before its label is set. It must not look free while it waits to land.
    landing = item.completion if hold_to_record(item, given) == "landed" else None
    if landing and not (starts or landing.held == "landed" or item.issue.in_progress):
        began = landing.proof.start.at if landing.proof and landing.proof.start else landing.at
        starts.append(Entry("label", landing.repo, item.number, began))
    is_taken = item.status == "in_progress" or (item.hold and item.hold.code == "landed")
    current = [starts.pop()] if starts and is_taken else []
    # An older one whose reply was lost stays until a read shows whether it has to be undone.
    unsettled = [e for e in starts if e.sent and item.number not in given.remote.fresh]
    return [*unsettled, *current]


def _label(entry: Entry, item: Item, given: SyncInput) -> Sent:
    issue, backlog, settings = item.issue, given.backlog, given.settings
    assignable = backlog.viewer_id and not not_allowed("assign", item, given)
    if settings.assign and assignable and backlog.viewer not in issue.assignees:
        yield Mutation("assign", item.number, "work on it began")
    if issue.in_progress:
        yield from () if item.labelled else (_contested(item, given),)
    elif _was_taken_off_since(entry, item, given):
        return
    elif backlog.progress_label or backlog.may_push:
        if not backlog.progress_label:
            name = settings.progress_label
            yield Mutation("create_label", item.number, "the label is missing", progress_name=name)
        yield Mutation("label", item.number, "work on it began")
    else:
        missing = f"there is no label {incoming.quoted(settings.progress_label)}"
        yield _notice(item, "no-label", f"was not labelled: {missing}. Ask for `tasksync init`")


def _was_taken_off_since(start: Entry, item: Item, given: SyncInput) -> bool:
    """Whether the label has come and gone since the work began, which a person must have done."""
    added_by = item.issue.progress_at + 1 - given.backlog.clock_offset  # it has whole seconds
    return added_by > start.at and not 0 < item.issue.label_off_at <= start.at


def _contested(item: Item, given: SyncInput) -> Line:
    who = "another session, or by you"
    if item.number in given.peers.working:
        who = "another session on this machine"
    elif item.issue.progress_by not in ("", given.backlog.viewer):
        who = item.issue.progress_by
    return Line("contested", news.contested(item.number, who), item.number)


def is_giving_label_back(item: Item) -> bool:
    """A completion keeps the label: it goes only once a read shows the issue closed."""
    return item.labelled and (item.status == "pending" or not item.issue.open)


def _stops(item: Item, given: SyncInput) -> list[Entry]:
    in_use = item.issue.open and item.number in given.peers.working
    if not is_giving_label_back(item) or in_use:
        return []
    new = item.tracked.entry("unlabel", given.binding.repo, given.now)
    return _entries(item, "unlabel")[:1] or [new]


def _unlabel(entry: Entry, item: Item, given: SyncInput) -> Sent:
    reason = "work on it stopped" if item.issue.open else "it is closed"
    yield Mutation("unlabel", item.number, reason)


# Comments: notes, questions and receipts


def comment_key(entry: Entry) -> str:
    """The same words are one note, and a close has one receipt, until the issue is reopened."""
    if entry.key:
        return entry.key
    words = {"edited": incoming.whole(entry.text), "asked": entry.name}.get(entry.kind, "")
    digest = sha256(f"{entry.issue}{entry.reopened}:{words}".encode()).hexdigest()[:16]
    return {"edited": "note-", "asked": QUESTION}.get(entry.kind, "receipt-") + digest


def is_posted(entry: Entry, item: Item, given: SyncInput) -> bool:
    return comment_key(entry) in given.remote.posted.get(item.number, ())


def _comments_were_read(entry: Entry, item: Item, given: SyncInput) -> bool:
    return item.number in given.remote.posted


def _comment(entry: Entry, reason: str, body: str) -> Mutation:
    return Mutation("comment", entry.issue, reason, f"{body}\n\n{marker(comment_key(entry))}")


def _notes(item: Item, given: SyncInput) -> Iterable[Entry]:
    notes = _entries(item, "edited") if given.settings.comment else []
    dated = (one if one.sent else one._replace(reopened=item.issue.reopened) for one in notes)
    first: dict[str, Entry] = {}
    for note in dated:
        first.setdefault(comment_key(note), note)
    return first.values()


def _note(entry: Entry, item: Item, given: SyncInput) -> Sent:
    if screen.holds_secret(entry.text, given.tokens):
        words = "got no comment: the note from its task seems to hold a secret"
        yield _notice(item, comment_key(entry), words)
    else:
        reason = "its task's description grew" if entry.body_sha else "a note came with `done`"
        body = f"Note from the task in Claude Code:\n\n{outgoing.inert(entry.text)}"
        yield _comment(entry, reason, body)


def _questions(item: Item, given: SyncInput) -> list[Entry]:
    return _not_moot(_entries(item, "asked"), item, given) if given.settings.comment else []


def _not_moot(asking: list[Entry], item: Item, given: SyncInput) -> list[Entry]:
    """A close drops a question only by a read made since: an older one may miss a reopening."""
    read_at, resumed = given.remote.fresh.get(item.number, 0), _resumption(item, given)
    standing = (entry for entry in asking if not resumed or resumed.at < entry.at)
    return [entry for entry in standing if item.issue.open or read_at < entry.at]


def _may_ask(entry: Entry, item: Item, given: SyncInput) -> bool:
    return item.issue.open and _comments_were_read(entry, item, given)


def question_text(heading: str, text: str) -> str:
    """A question's comment, less its marker. `heading` is tasksync's words, `text` the agent's."""
    heading = heading or "A question from the agent that worked on this"
    how = "A maintainer's comment here frees the issue again."
    return f"{heading}:\n\n{outgoing.inert(text)}\n\n{how}"


def _question(entry: Entry, item: Item, given: SyncInput) -> Sent:
    if not _can_wait(given):
        create = shlex.join(["gh", "label", "create", given.settings.waiting_label])
        words = "waits on this machine only, as its label is missing. Ask a maintainer to run"
        yield _notice(
            item, "no-waiting-label", f"{words} `{create} --repo {given.binding.repo.key}`"
        )
    yield _comment(entry, "it has a question", question_text(entry.heading, entry.text))


def _receipts(item: Item, given: SyncInput) -> list[Entry]:
    if not (given.settings.receipt and given.settings.comment) or item.issue.open:
        return []
    if given.request.reconcile:  # It has seen none of the work.
        return []
    if waiting := _entries(item, "receipt"):
        return waiting[:1]
    if not (completion := item.closed_by) or not (proof := completion.proof) or completion.reason:
        return []
    merged = filter(None, (prs.known(url, given.backlog) for url in item.issue.merged_pulls))
    facts = receipt.Facts(
        commits=proof.commits,
        uncommitted=len(proof.work.uncommitted) if proof.work else 0,
        pushed=given.delivery(item.number).pushed,
        pr=next((pr.number for pr in merged), 0),
        passed=proof.passed if proof.work else (),
        before_prose=proof.before_prose,
        overridden=holds.overridden(item, completion, given),
        thrown_away=given.delivery(item.number).landed.but_for,
        is_empty=bool(proof.work) and all(work.is_empty for work in proof.works),
    )
    text = receipt.receipt("Completed in Claude Code. What tasksync saw:", facts)
    entry = Entry("receipt", completion.repo, item.number, completion.at, completion.reopened)
    return [entry._replace(text=text)] if text else []


def _receipt(entry: Entry, item: Item, given: SyncInput) -> Sent:
    yield _comment(entry, "the receipt for its close", entry.text)


# The answer to review feedback, by which other machines know that it has been worked on


def _reworks(item: Item, given: SyncInput) -> list[Entry]:
    if not (given.settings.comment and item.issue.open):
        return []
    if waiting := _entries(item, "reworked"):
        return waiting
    if not (completion := item.completion) or not completion.feedback or completion.reason:
        return []
    # Only the push that takes up the completion owes an answer, so a refusal does not repeat.
    hold = item.hold.code if item.hold else ""
    is_new = given.request.retry or completion.held != hold
    if "close" not in given.request.writes or not is_new or holds.row(hold).is_on_work:
        return []
    entry = Entry("reworked", completion.repo, item.number, completion.at)
    return [entry._replace(feedback=completion.feedback)]


def _to_answer(entry: Entry, item: Item, given: SyncInput) -> list[tuple[PullRequest, list[str]]]:
    known = filter(None, (prs.known(url, given.backlog) for url in item.issue.open_pulls))
    return [(pr, keys) for pr in known if (keys := prs.unanswered(pr, entry.feedback))]


def _is_feedback_answered(entry: Entry, item: Item, given: SyncInput) -> bool:
    return not _to_answer(entry, item, given)


def _feedback_was_read(entry: Entry, item: Item, given: SyncInput) -> bool:
    locked_at = given.remote.fresh.get(item.number, math.inf)
    return all(pr.feedback_at >= locked_at for pr, _ in _to_answer(entry, item, given))


def _answer_feedback(entry: Entry, item: Item, given: SyncInput) -> Sent:
    for pr, keys in _to_answer(entry, item, given):
        words = (
            f"A Claude Code session was told of {counted(len(keys), 'review comment')} here, and "
            f"has since completed its task. The head is now {pr.head[:7]}. To ask for more, reply "
            "in a thread, or start a comment with `/tasksync`."
        )
        body = "\n".join([words, "", *(marker(ANSWERED + key) for key in keys)])
        yield Mutation("comment", item.number, "its feedback was worked on", body, pr=pr.number)


def _replies(item: Item, given: SyncInput) -> list[Entry]:
    """A run's answers have its agent's own words, so each is known by a key of its own."""
    return _entries(item, "answered") if given.settings.comment else []


def _may_reply(entry: Entry, item: Item, given: SyncInput) -> bool:
    return _comments_were_read(entry, item, given) and pr_number(entry.pull) in given.backlog.prs


def _reply(entry: Entry, item: Item, given: SyncInput) -> Sent:
    comment = _comment(entry, "it answers a review", entry.text)
    yield comment._replace(pr=pr_number(entry.pull), thread=entry.thread)


# The waiting label


def _waiting_event(item: Item, given: SyncInput) -> str:
    return item.issue.last_added(given.settings.waiting_label).event


def _waits(item: Item, given: SyncInput) -> list[Entry]:
    new = [one._replace(kind="wait", text="") for one in _entries(item, "asked") if not one.sent]
    return _not_moot((new or _entries(item, "wait"))[-1:], item, given)


def _is_waiting(entry: Entry, item: Item, given: SyncInput) -> bool:
    if item.number not in given.remote.fresh:
        return False
    question, posted = item.issue.question, not _entries(item, "asked")
    overtaken = entry.sent not in ("", _waiting_event(item, given))  # a person's removal stands
    answered = posted and question is not None and question.answered_at > 0
    return overtaken or answered or has_waiting_label(item.issue, given.settings)


def is_asking(item: Item, given: SyncInput) -> bool:
    """Whether this list has a question whose label GitHub does not show yet."""
    unlabelled = (not _is_waiting(entry, item, given) for entry in _entries(item, "wait"))
    unposted = (not is_posted(entry, item, given) for entry in _entries(item, "asked"))
    return any(unlabelled) or any(unposted)


def _can_wait(given: SyncInput) -> bool:
    """If not, the entry stays, and keeps the issue back in place of the label."""
    exists = given.settings.waiting_label.lower() in given.backlog.other_labels
    return exists or given.backlog.may_push


def _may_wait(entry: Entry, item: Item, given: SyncInput) -> bool:
    return item.issue.open and _can_wait(given)


def _wait(entry: Entry, item: Item, given: SyncInput) -> Sent:
    name = given.settings.waiting_label
    if name.lower() not in given.backlog.other_labels:
        yield Mutation("create_label", item.number, "the label is missing", label=name)
    yield Mutation("label", item.number, "it waits for an answer", label=name)


def _resumption(item: Item, given: SyncInput) -> Entry | None:
    """The entry by which the work has gone on since the list last asked, if it has."""
    if item.status == "pending" or given.list_id == RUN_LIST:  # Nobody can answer a run in a chat.
        return None
    kinds = ("asked", "started", "completed", "unwait")
    last = next((e for e in reversed(item.tracked.entries) if e.kind in kinds), None)
    return last if last and last.kind != "asked" else None


def _was_resumed(item: Item, given: SyncInput) -> bool:
    """A label that came after the work went on is a new wait."""
    added = item.issue.last_added(given.settings.waiting_label)
    resumed = _resumption(item, given)
    # GitHub's clock is known to a second.
    return resumed is not None and added.at <= resumed.at + given.backlog.clock_offset + 1


def why_wait_is_over(item: Item, given: SyncInput) -> str:
    """Why the issue's waiting label is to go, even if this list has no task for it, or ""."""
    issue, settings = item.issue, given.settings
    if not has_waiting_label(issue, settings):
        return ""
    if not issue.open:
        return "it is closed"
    if _was_resumed(item, given):
        return _RESUMED
    has_answer = is_answered(issue, settings.waiting_label) and not _entries(item, "asked")
    return "a maintainer has answered" if has_answer else ""


def _resumes(item: Item, given: SyncInput) -> list[Entry]:
    resumed = _resumption(item, given)
    if not (resumed and item.issue.open) or not_allowed("unlabel", item, given):
        return []
    # A label whose reply was lost may be on, which only a read can tell.
    sent = (e.sent for e in item.tracked.entries if e.kind in ("wait", "unwait") and e.sent)
    unsettled = "" if item.number in given.remote.fresh else next(sent, "")
    entry = Entry("unwait", resumed.repo, item.number, resumed.at, sent=unsettled)
    return [entry] if unsettled or why_wait_is_over(item, given) == _RESUMED else []


def _answers(item: Item, given: SyncInput) -> list[Entry]:
    if why_wait_is_over(item, given) in ("", _RESUMED) or not_allowed("unlabel", item, given):
        return []
    new = item.tracked.entry("unwait", given.binding.repo, given.now)
    return _entries(item, "unwait")[:1] or [new]


def _may_unwait(entry: Entry, item: Item, given: SyncInput) -> bool:
    is_known = given.settings.waiting_label.lower() in given.backlog.other_labels
    return is_known and bool(why_wait_is_over(item, given))


def _unwait(entry: Entry, item: Item, given: SyncInput) -> Sent:
    name = given.settings.waiting_label
    yield Mutation("unlabel", item.number, why_wait_is_over(item, given), label=name)


# The close


def hold_to_record(item: Item, given: SyncInput) -> str:
    """A new hold is recorded by a push, which tells the user. A pull only confirms an old one."""
    if not item.completion or not item.hold:
        return ""
    just_refused = ("close", item.number) in given.remote.refusals
    known = item.hold.code == item.completion.held
    return item.hold.code if "close" in given.request.writes or just_refused or known else ""


def _completions(item: Item, given: SyncInput) -> Iterator[Entry]:
    if completion := item.completion:
        held = hold_to_record(item, given)
        pr = item.issue.open_pulls[0] if held == "pull" else completion.pull
        if ("close", item.number) in given.remote.refusals:
            completion = completion._replace(sent="")  # so a later close is someone else's
        why = item.hold.words if item.hold and held else ""
        yield completion._replace(held=held, why=why, pull=pr)


def _may_close(entry: Entry, item: Item, given: SyncInput) -> bool:
    has_original = entry.reason != "duplicate" or entry.duplicate_of in given.remote.originals
    asked_git = item.number in given.deliveries  # or else the holds on landing could not apply
    return not item.hold and has_original and asked_git


def _close(entry: Entry, item: Item, given: SyncInput) -> Sent:
    reasons = {
        "not_planned": "it is not planned",
        "duplicate": f"it duplicates #{entry.duplicate_of}",
    }
    reason = reasons.get(entry.reason, "its task is completed")
    if merge := given.merges.get(item.number):
        reason = f"pull request #{merge.pr} was merged, and says that it closes it"
    if holds.overridden(item, entry, given):
        reason += ", and a hold was overridden with --force"
    original = given.remote.originals.get(entry.duplicate_of, "")
    yield Mutation("close", item.number, reason, close_reason=entry.reason, original=original)


def _never(entry: Entry, item: Item, given: SyncInput) -> bool:
    return False  # it is no longer wanted once a read shows it done


# In the order that they are sent. A receipt and the label's removal are wanted only once a read
# shows the issue closed, so they always follow the close.
RULES = (
    Rule("label", "progress", _starts, _label_changed, _always, _label, "was not labelled"),
    Rule("comment", "comment", _notes, is_posted, _comments_were_read, _note, "got no comment"),
    Rule("comment", "comment", _replies, is_posted, _may_reply, _reply, "got no answer posted"),
    Rule("comment", "question", _questions, is_posted, _may_ask, _question, NOT_ASKED),
    Rule(
        "label",
        "question",
        _waits,
        _is_waiting,
        _may_wait,
        _wait,
        "was not labelled as waiting",
        _waiting_event,
    ),
    Rule("unlabel", "progress", _resumes, _never, _may_unwait, _unwait),
    Rule("unlabel", "answer", _answers, _never, _may_unwait, _unwait),
    Rule(
        "comment",
        "close",
        _reworks,
        _is_feedback_answered,
        _feedback_was_read,
        _answer_feedback,
        "got no comment on its pull request",
    ),
    Rule("close", "close", _completions, _never, _may_close, _close),
    Rule("comment", "close", _receipts, is_posted, _comments_were_read, _receipt, "got no receipt"),
    Rule("unlabel", "progress", _stops, _label_changed, _always, _unlabel, "keeps its label"),
)
