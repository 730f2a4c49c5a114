"""One issue's status in one list, once GitHub and the list have both had their say. Pure."""

from tasksync.github.model import Issue
from tasksync.lists.model import Entry
from tasksync.lists.tracked import Tracked, observe, says_closed
from tasksync.sync import fields
from tasksync.sync.model import Item, SyncInput

_REPLICA_LAG = 60  # seconds for which GitHub may still show an issue that we closed as open

REOPENED = "reopened"


def assess(tracked: Tracked, issue: Issue, mains: frozenset[str], given: SyncInput) -> Item:
    """`mains` has the ids of all the issues' main tasks."""
    binding = given.binding
    tracked = observe(fields.caught_up(tracked, issue), binding.repo, given.now, binding.folder)
    progress = tracked.progress()
    status, reset_reason = progress.status, _reset_reason(tracked, issue) if issue.open else ""
    if reset_reason:
        status = "pending"
    elif not issue.open:
        status = "completed"

    dismissed = ""
    if progress.deleted or tracked.record.dismissed:
        dismissed = fields.look_of(issue) if progress.deleted else tracked.record.dismissed
        called_back = issue.number in given.request.admit or status == "in_progress"
        if reset_reason or called_back or dismissed != fields.look_of(issue):
            dismissed = ""
    untouched = not tracked.unreadable and fields.is_untouched(tracked, mains)
    item = Item(
        issue, tracked, status, reset_reason, dismissed, untouched=untouched, task=tracked.task
    )
    return item._replace(labelled=True) if _is_label_ours(item, given) else item


def is_stale_read(tracked: Tracked, issue: Issue, now: float) -> bool:
    """Open with no reopening, moments after this list closed it: a replica is behind."""
    record = tracked.record
    just_closed = not record.open and 0 <= now - record.closed_at < _REPLICA_LAG
    return just_closed and issue.open and issue.reopened == record.reopened


def why_overruled(completion: Entry, issue: Issue) -> str:
    """What has happened on GitHub that makes a completion void, or "" if it stands."""
    if completion.reopened != issue.reopened:
        return REOPENED
    if completion.pull and not issue.open_pulls and completion.pull not in issue.merged_pulls:
        return "" if issue.prs_hidden else "its pull request was closed unmerged"
    return ""


def label_changed_since(entry: Entry, issue: Issue) -> bool:
    """Whether anyone has added the progress label since this entry's write was sent."""
    return entry.sent not in ("", issue.progress_event)


def _reset_reason(tracked: Tracked, issue: Issue) -> str:
    record, progress = tracked.record, tracked.progress()
    if not record.open:
        return REOPENED
    if progress.completion:
        return why_overruled(progress.completion, issue)
    # The list may never have seen it closed, but the id of the last reopening gives that away.
    if says_closed(tracked) or record.reopened != issue.reopened:
        return REOPENED
    return "it has the label again" if progress.status == "completed" else ""


def _is_label_ours(item: Item, given: SyncInput) -> bool:
    issue, tracked, viewer = item.issue, item.tracked, given.backlog.viewer
    if not issue.in_progress:
        return False
    completion, kinds = tracked.progress().completion, {entry.kind for entry in tracked.entries}
    if completion and completion.sent and not issue.open:
        return not label_changed_since(completion, issue)  # whoever set it, it goes with our close
    if "unlabel" in kinds and not issue.open:
        return True
    if viewer and issue.progress_by not in ("", viewer):
        return False
    # Starting or releasing an issue takes the label over from a session that has ended.
    acted = item.status == "in_progress" or "released" in kinds
    inherited = acted and issue.number in given.peers.left - given.peers.working
    added = any(label_changed_since(e, issue) for e in tracked.entries if e.kind == "label")
    return tracked.record.labelled or added or inherited
