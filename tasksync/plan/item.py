"""One issue's status in one list, once GitHub and the list have both had their say. Pure."""

from tasksync.github.model import Backlog, Feedback, Issue, PullRequest, pr_name, pr_number
from tasksync.lists.model import Entry, Known
from tasksync.lists.tracked import Tracked, observe, says_closed
from tasksync.plan import fields, prs
from tasksync.plan.model import Item, SyncInput
from tasksync.proof.checks import is_exempt
from tasksync.settings import Settings

_REPLICA_LAG = 60  # seconds for which GitHub may still show an issue that we closed as open

REOPENED = "reopened"
REJECTED = "its pull request was closed unmerged"


def assess(tracked: Tracked, issue: Issue, mains: frozenset[str], given: SyncInput) -> Item:
    """`mains` has the ids of all the issues' main tasks."""
    binding = given.binding
    tracked = observe(fields.caught_up(tracked, issue), binding.repo, given.now, binding.folder)
    progress = tracked.progress()
    status = progress.status
    reset_reason = _reset_reason(tracked, issue, given) if issue.open else ""
    if reset_reason:
        stepping = tracked.task and any(step.status == "in_progress" for step in tracked.steps)
        status = "in_progress" if stepping else "pending"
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
    if theirs := given.peers.completions.get(issue.number):
        standing = (one for one in theirs if not why_overruled(one, issue, given.backlog))
        item = item._replace(elsewhere=tuple(standing))
    if issue.open_pulls and status != "completed":
        item = item._replace(feedback=_feedback(issue, given.backlog, None, tracked.record.pr))
    return item._replace(labelled=True) if _is_label_ours(item, given) else item


def is_stale_read(tracked: Tracked, issue: Issue, now: float) -> bool:
    """Open with no reopening, moments after this list closed it: a replica is behind."""
    record = tracked.record
    just_closed = not record.open and 0 <= now - record.closed_at < _REPLICA_LAG
    return just_closed and issue.open and issue.reopened == record.reopened


def why_overruled(completion: Entry, issue: Issue, backlog: Backlog) -> str:
    """What has happened on GitHub that makes a completion void, or "" if it stands."""
    if completion.reopened != issue.reopened:
        return REOPENED
    if completion.reason:  # it never counted on a pull request
        return ""
    # By number, since the rest of an address changes when the repository is renamed.
    if pr_number(completion.pull) in map(pr_number, issue.closed_pulls) and not issue.open_pulls:
        return REJECTED
    is_merged = completion.pull in issue.merged_pulls and not issue.open_pulls
    if is_merged and prs.is_only_part(completion.pull, issue.number, backlog):
        return f"{pr_name(completion.pull)} is merged, and says that it is only part of the issue"
    return prs.in_words(_feedback(issue, backlog, completion, completion.pull))


def is_ours(pr: PullRequest, backlog: Backlog) -> bool:
    """Whether any of this user's lists may work on the pull request. A run's is anyone's."""
    return prs.is_of_a_run(pr) or pr.author.lower() == backlog.viewer.lower() != ""


def _feedback(
    issue: Issue, backlog: Backlog, completion: Entry | None, delivered: str
) -> tuple[tuple[PullRequest, Feedback], ...]:
    """A rework belongs to the pull request's author, and to the list that has `delivered` it."""
    every = prs.feedback_on(issue, backlog, completion)
    return tuple((pr, one) for pr, one in every if is_ours(pr, backlog) or pr.url == delivered)


def knowledge_to_check(completion: Entry) -> Known | None:
    """What the model knew of the issue, until the first push has compared that with GitHub."""
    is_due = not (completion.held or completion.sent or is_exempt(completion))
    return completion.proof.knew if completion.proof and is_due else None


def prs_of(tracked: Tracked, given: SyncInput) -> list[str]:
    """The pull requests that a list has tied to the issue, whether or not GitHub has."""
    ours, theirs = tracked.progress().completion, given.peers.completions.get(tracked.number, ())
    carrying = given.delivery(tracked.number).carried_by
    return [*carrying, *(one.pull for one in (ours, *theirs) if one), tracked.record.pr]


def is_label_outdated(item: Item, given: SyncInput) -> bool:
    """Whether the progress label is from the work that a reviewer has since sent back."""
    ours = item.issue.progress_by == given.backlog.viewer or not given.backlog.viewer
    return ours and any(item.issue.progress_at <= one.at for _, one in item.feedback)


def is_answered(issue: Issue, waiting_label: str) -> bool:
    """Whether a maintainer has answered the question, and has not set the label again since."""
    question, added = issue.question, issue.last_added(waiting_label)
    if not question or not question.answered_at:
        return False
    # Times have whole seconds, so within one it goes by who set the label.
    return added.at < question.answered_at + (added.by == question.by)


def has_waiting_label(issue: Issue, settings: Settings) -> bool:
    # A list keeps its own `--label`, so that can still be the waiting label of later settings.
    is_apart = settings.waiting_label.lower() != settings.label.lower()
    return is_apart and issue.has(settings.waiting_label)


def label_changed_since(entry: Entry, issue: Issue) -> bool:
    """Whether anyone has added the progress label since this entry's write was sent."""
    return entry.sent not in ("", issue.progress_event)


def _reset_reason(tracked: Tracked, issue: Issue, given: SyncInput) -> str:
    record, progress = tracked.record, tracked.progress()
    if not record.open:
        return REOPENED
    if completion := progress.completion:
        return why_overruled(completion, issue, given.backlog) or _unheard(completion, issue, given)
    # The list may never have seen it closed, but the id of the last reopening gives that away.
    if says_closed(tracked) or record.reopened != issue.reopened:
        return REOPENED
    return "it has the label again" if progress.status == "completed" else ""


def _unheard(completion: Entry, issue: Issue, given: SyncInput) -> str:
    """What another maintainer said between the start and the completion, unknown to the model."""
    proof, backlog = completion.proof, given.backlog
    if not (proof and proof.start and (knew := knowledge_to_check(completion))):
        return ""
    # GitHub's times have whole seconds, and its clock is known to a second.
    began, ended = (at + backlog.clock_offset for at in (proof.start.at - 2, completion.at + 1))
    show = f"(`tasksync show {issue.number}`)"
    for comment in given.remote.comments.get(issue.number, ())[knew.comments :]:
        is_theirs = comment.by_maintainer and comment.author != backlog.viewer
        if is_theirs and not comment.markers and began <= comment.at <= ended:
            return f"{comment.author} commented while the task was in progress {show}"
    is_edited = (issue.title, issue.body_sha) != (knew.title, knew.body_sha)
    is_theirs = not issue.suspect and issue.edited_by not in ("", backlog.viewer)
    if is_edited and is_theirs and began <= issue.edited_at <= ended:
        return f"{issue.edited_by} edited the issue while the task was in progress {show}"
    return ""


def _is_label_ours(item: Item, given: SyncInput) -> bool:
    issue, tracked, viewer = item.issue, item.tracked, given.backlog.viewer
    if not issue.in_progress:
        return False
    if issue.number in given.request.inherit:
        return True
    kinds = {entry.kind for entry in tracked.entries}
    if completion := item.closed_by:
        return not label_changed_since(completion, issue)  # whoever set it, it goes with our close
    if "unlabel" in kinds and not issue.open:
        return True
    if viewer and issue.progress_by not in ("", viewer):
        return False
    # Starting or releasing an issue takes the label over from a session that has ended.
    acted = item.status == "in_progress" or "released" in kinds
    abandoned = issue.number in given.peers.left or is_label_outdated(item, given)
    inherited = acted and abandoned and issue.number not in given.peers.working
    added = any(label_changed_since(e, issue) for e in tracked.entries if e.kind == "label")
    return tracked.record.labelled or added or inherited
