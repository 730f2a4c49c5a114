"""Where an issue stands, and why: the first row of RULES that applies. Pure.

To add a reason why an issue is not ready, add a row. Every view shows it.
"""

import time
from collections.abc import Callable, Collection, Mapping

from tasksync.github.model import Issue, Link, pr_name
from tasksync.lists.state import RUN_LIST
from tasksync.plan import fields, holds, news, outbox, prs
from tasksync.plan.item import has_waiting_label, is_answered, is_label_outdated, is_ours
from tasksync.plan.model import Item, Reason, State, SyncInput
from tasksync.settings import Settings
from tasksync.text.incoming import quoted
from tasksync.text.wording import some

TAKEN, COMPLETED = "is being worked on by another session", "was completed by another session"

_DAY = 86_400


def explained(item: Item, given: SyncInput) -> Item:
    if item.number == given.request.starting:
        item = item._replace(obstacles=_obstacles(item, given))
    for state, rule in RULES:
        if reason := rule(item, given):
            return item._replace(state=state, reason=reason)
    return item


def _obstacles(item: Item, given: SyncInput) -> tuple[Reason, ...]:
    """A list may always go back to work that it has in progress or has completed."""
    if item.status == "in_progress" or item.completion:
        return ()
    reasons = (rule(item, given) for state, rule in RULES if state != "ready")
    found = tuple(filter(None, reasons))
    # Where the work is over or under way on this machine, its label and the rest are no news.
    is_plain = found and found[0].code in ("closed", "completed_elsewhere", "claimed")
    return found[:1] if is_plain else found


def is_at_hand(item: Item, given: SyncInput) -> bool:
    """Whether what the item blocks may be built in this checkout, although it stays open."""
    if item.number not in given.at_hand or item.issue.children:
        return False
    if item.completion:
        return holds.is_only_on_its_way(item.completion, item.hold.code if item.hold else "")
    return bool(item.elsewhere) and all(holds.is_only_on_its_way(x, x.held) for x in item.elsewhere)


def is_in_the_way(link: Link, items: Mapping[int, Item]) -> bool:
    if link.elsewhere or (item := items.get(link.number)) is None:
        return link.open
    # One that this list has completed closes at the next Stop, so the model may build on it.
    return item.issue.open and not (item.at_hand or (item.completion and not item.hold))


def waits_for(item: Item, among: Collection[int], items: Mapping[int, Item]) -> tuple[Link, ...]:
    """What blocks the item. `among` has the open labelled issues that it depends on."""
    # A completed parent is held for its sub-issues, so they must not wait for it in turn.
    inside = [
        link
        for link in map(Link, sorted(among))
        if not (link == item.issue.parent and items[link.number].completion)
    ]
    outside = [
        link
        for link in dict.fromkeys((*item.issue.blockers, *item.issue.children))
        if link.elsewhere or link.number not in items
    ]
    return tuple(link for link in (*inside, *outside) if is_in_the_way(link, items))


def why_not_free(item: Item) -> str:
    """For a pending task's owner. Blockers are left out, since they show as edges."""
    if item.status != "pending" or item.state == "ready" or item.reason.code == "blocked":
        return ""
    words = item.reason.undated or item.reason.words  # "since 14:02" changes at midnight
    return f"in progress {words}" if item.state == "in_progress" else words


def why_not_to_start(item: Item) -> str:
    """All that is against a start, as the rest of a sentence that begins with the issue."""
    forms = {
        "closed": "is closed",
        "claimed": TAKEN,
        "completed_elsewhere": COMPLETED,
        "labelled": "is in progress {}",
        "assigned": "is {}",
        "skipped": "is {}",
        "blocked": "{}",
        "waiting": "{}",
    }
    return ", and ".join(
        forms.get(reason.code, "is not free, as {}").format(reason.words)
        for reason in item.obstacles
    )


def put_on_hold(issue: Issue, settings: Settings) -> str:
    """The skip label that it has, in words, or ""."""
    skipped = {name.lower() for name in settings.skip_labels} - {settings.label.lower()}
    found = next((name for name in issue.labels if name.lower() in skipped), None)
    return f"labelled {quoted(found)}" if found else ""


def awaits_answer(issue: Issue, settings: Settings) -> bool:
    return has_waiting_label(issue, settings) and not is_answered(issue, settings.waiting_label)


def anyway(item: Item, given: SyncInput) -> str:
    return given.command(f"start {item.number}")


def _closed(item: Item, given: SyncInput) -> Reason | None:
    return None if item.issue.open else Reason("closed", item.issue.state_reason.replace("_", " "))


def _started_here(item: Item, given: SyncInput) -> Reason | None:
    return Reason("started", "in this list") if item.status == "in_progress" else None


def _completed_here(item: Item, given: SyncInput) -> Reason | None:
    if not item.completion:
        return None
    code = item.hold.code if item.hold else ""
    remedy = holds.remedy(code, item.completion, given.list_id)
    if code:
        return Reason(code, f"waits for {holds.row(code).waits_for}", remedy)
    closes = news.closes_as(item.completion.reason, item.completion.duplicate_of)
    return Reason("unpushed", f"{closes} {news.when_sent(given.binding)}", remedy)


def _completed_elsewhere(item: Item, given: SyncInput) -> Reason | None:
    if not item.elsewhere:
        return None
    words = f"waits for {holds.row(item.elsewhere[0].held).waits_for}, completed by another session"
    return Reason("completed_elsewhere", words, "tasksync status")


def _filtered(item: Item, given: SyncInput) -> Reason | None:
    if item.number in given.request.admit or (item.task and not item.untouched):
        return None
    if fields.passes_filters(item.issue, given.settings, given.backlog.viewer):
        return None
    words = f"open, and left out by the filter: {' and '.join(fields.filters(given.settings))}"
    return Reason("filtered", words, anyway(item, given))


def _claimed(item: Item, given: SyncInput) -> Reason | None:
    taken = item.number in given.peers.working
    return (
        Reason("claimed", "by another session on this machine", "tasksync status")
        if taken
        else None
    )


def _waiting(item: Item, given: SyncInput) -> Reason | None:
    labelled = awaits_answer(item.issue, given.settings)
    waits = outbox.is_asking(item, given) or labelled or item.number in given.peers.asking
    return Reason("waiting", "waits for a maintainer's answer") if waits else None


def _progress_label(item: Item, given: SyncInput) -> Reason | None:
    # A pending issue's own label is on its way out.
    if not item.issue.in_progress or item.labelled or is_label_outdated(item, given):
        return None
    if _left(item, given):
        return None
    who = _labelled_by(item, given)
    return Reason("labelled", who + _since(item, given), anyway(item, given), undated=who)


def _left(item: Item, given: SyncInput) -> Reason | None:
    """A session on this machine is over, and had it. Whoever starts it takes the label over."""
    ours = item.issue.in_progress and given.backlog.viewer in ("", item.issue.progress_by)
    died = item.number in given.peers.died
    # A person who ends a session means to come back, so a run leaves that work alone.
    if not ours or item.number not in given.peers.left or (given.list_id == RUN_LIST and not died):
        return None
    who, end = _labelled_by(item, given) + _since(item, given), "died" if died else "has ended"
    return Reason("left", f"was in progress, {who}, in a session that {end}")


def _labelled_by(item: Item, given: SyncInput) -> str:
    issue = item.issue
    who = "you" if issue.progress_by == given.backlog.viewer != "" else issue.progress_by
    return f"by {who or 'someone'}"


def _since(item: Item, given: SyncInput) -> str:
    at = item.issue.progress_at
    return f", since {_when(at, given.now)}" if at else ""


def _assigned(item: Item, given: SyncInput) -> Reason | None:
    # Whoever mirrors only one person's issues works on that person's behalf.
    you = {given.backlog.viewer.lower(), given.settings.assignee.lower().removeprefix("@")}
    people = item.issue.assignees
    if not people or not you.isdisjoint(map(str.lower, people)):
        return None
    return Reason("assigned", f"assigned to {some(people, 3)}", anyway(item, given))


def _in_review(item: Item, given: SyncInput) -> Reason | None:
    if not item.issue.open_pulls or item.feedback:
        return None
    pr = prs.known(url := item.issue.open_pulls[0], given.backlog)
    whose = f"{pr.author}'s " if pr and pr.author and not is_ours(pr, given.backlog) else ""
    return Reason("in_review", f"{whose}{pr_name(url)} will close it")


def _skipped(item: Item, given: SyncInput) -> Reason | None:
    words = put_on_hold(item.issue, given.settings)
    return Reason("skipped", words, anyway(item, given)) if words else None


def _withheld(item: Item, given: SyncInput) -> Reason | None:
    if not fields.is_withheld(item.issue, given.settings):
        return None
    return Reason("withheld", "its text is withheld until a maintainer labels it again")


def _blocked(item: Item, given: SyncInput) -> Reason | None:
    names = [link.name for link in item.waits_for]
    return Reason("blocked", f"waits for {some(names)}") if names else None


def _sent_back(item: Item, given: SyncInput) -> Reason | None:
    words = prs.in_words(item.feedback)
    return Reason("feedback", words, f"tasksync show {item.number}") if words else None


def _answered(item: Item, given: SyncInput) -> Reason | None:
    if not has_waiting_label(item.issue, given.settings):
        return None
    return Reason("answered", "its question has an answer", f"tasksync show {item.number}")


RULES: tuple[tuple[State, Callable[[Item, SyncInput], Reason | None]], ...] = (
    ("closed", _closed),
    ("in_progress", _started_here),
    ("done", _completed_here),
    ("done", _completed_elsewhere),
    ("left_out", _filtered),
    ("in_progress", _claimed),
    ("blocked", _waiting),
    ("in_progress", _progress_label),
    ("blocked", _assigned),
    ("blocked", _in_review),
    ("blocked", _skipped),
    ("blocked", _withheld),
    ("blocked", lambda item, given: item.parent_hold),
    ("blocked", _blocked),
    ("ready", _answered),
    ("ready", _sent_back),
    ("ready", _left),
)


def _when(at: float, now: float) -> str:
    then = time.localtime(at)
    if then[:3] == time.localtime(now)[:3]:
        return time.strftime("%H:%M", then)
    return time.strftime("%A" if now - at < 6 * _DAY else "%Y-%m-%d", then)
