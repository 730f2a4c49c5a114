"""Fold one read into the backlog. Reads overlap, so for each issue the later one wins. Pure."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tasksync.github.model import Backlog, Issue, PullRequest

_DAY = 86_400
_OVERVIEW = (
    "viewer",
    "viewer_id",
    "highest",
    "maintainers",
    "knows_everyone",
    "has_issues",
    "milestones",
    "label_ids",
)


class Read(NamedTuple):
    """What one request found."""

    at: float  # when it was sent
    facts: Mapping[str, Any] = {}  # fields of Backlog
    position: Mapping[str, Any] = {}  # fields that say how far a listing has got
    issues: Mapping[int, Issue] = {}
    gone: Mapping[int, str] = {}
    unsure: frozenset[int] = frozenset()
    open_prs: Mapping[int, PullRequest] | None = None  # the newest, without their feedback
    prs: Mapping[int, PullRequest] = {}  # some, with it
    parents: Mapping[str, Issue] = {}
    unread_prs: int = 0  # the open ones that are older than all of `open_prs`


def merged(backlog: Backlog, read: Read, now: float) -> Backlog:
    def wins(other_at: float) -> bool:
        return not read.at < other_at <= now  # a time in the future is from a clock set back

    finds_no_label = "label" in read.position and read.position["label"] is None
    if finds_no_label and backlog.label and not wins(backlog.facts_at):
        return backlog
    if read.facts and not wins(backlog.facts_at):  # only what the later read did not bring
        backlog = backlog._replace(**{k: v for k, v in read.facts.items() if k in _OVERVIEW})
    elif read.facts:
        if backlog.id not in ("", read.facts.get("id", backlog.id)):
            backlog = Backlog(backlog.name, label=backlog.label, filling=True)  # another repository
        backlog = _renamed(backlog, read.facts.get("name", backlog.name))
        backlog = backlog._replace(**read.facts, facts_at=read.at)
    backlog = backlog._replace(**read.position)
    if finds_no_label:
        backlog = backlog._replace(issues={}, gone={}, read_at={}, unsure=())

    won = {n for n in (*read.issues, *read.gone) if wins(backlog.read_at.get(n, 0))}
    issues = {n: one for n, one in backlog.issues.items() if n not in won}
    for number in won.intersection(read.issues):
        issues[number] = _dated(read.issues[number], backlog.issues.get(number), now)
    gone = {n: why for n, why in backlog.gone.items() if n not in won}
    gone |= {n: why for n, why in read.gone.items() if n in won}

    prs = dict(backlog.prs)
    if read.open_prs is not None:
        backlog = backlog._replace(unread_prs=read.unread_prs)
        oldest = min(read.open_prs, default=0) if read.unread_prs else 0
        for number, old in backlog.prs.items():
            is_listed_if_open = old.state == "OPEN" and number >= oldest
            is_forgotten = now - max(old.read_at, old.feedback_at) > _DAY
            if wins(old.read_at) and (is_listed_if_open or is_forgotten):
                del prs[number]
        for number, pr in read.open_prs.items():
            old = backlog.prs.get(number, PullRequest(number))
            if wins(old.read_at):
                prs[number] = _with_feedback_of(old, pr)
    for number, pr in read.prs.items():
        old = prs.get(number, PullRequest(number))
        facts = pr if wins(old.read_at) else old
        prs[number] = _with_feedback_of(pr if wins(old.feedback_at) else old, facts)
    return backlog._replace(
        issues=issues,
        gone=gone,
        prs=prs,
        parents={**backlog.parents, **read.parents},
        read_at={**backlog.read_at, **dict.fromkeys(won, read.at)},
        unsure=tuple(sorted(set(backlog.unsure) - won | read.unsure & won)),
        highest=max([backlog.highest, *read.issues]),
    )


def _with_feedback_of(read: PullRequest, pr: PullRequest) -> PullRequest:
    """What reviewers said outlives a push. A failing check and a conflict belong to one head."""
    same_head = read.head == pr.head
    standing = (feedback for feedback in read.feedback if same_head or feedback.is_review)
    return pr._replace(
        feedback=tuple(standing) if pr.state == "OPEN" else (),
        feedback_at=read.feedback_at,
        checks_hidden=read.checks_hidden,
        signs=read.signs if same_head and read.updated_at == pr.updated_at else "",
    )


def _renamed(backlog: Backlog, name: str) -> Backlog:
    """A rename changes every issue's address, and no issue's `updatedAt`."""
    if name == backlog.name:
        return backlog
    old, new = f"/{backlog.name}/issues/", f"/{name}/issues/"
    issues = {n: one._replace(url=one.url.replace(old, new)) for n, one in backlog.issues.items()}
    return backlog._replace(issues=issues)


def _dated(issue: Issue, old: Issue | None, now: float) -> Issue:
    """The issue, with what was found out about it besides and still holds."""
    if old and (old.comments, old.updated_at) == (issue.comments, issue.updated_at):
        issue = issue._replace(question=old.question)
    if issue.in_progress or not issue.progress_at:
        return issue
    known = old.label_off_at if old and old.progress_event == issue.progress_event else 0
    return issue._replace(label_off_at=known or now)


def pruned(backlog: Backlog, now: float) -> Backlog:
    """An issue that closed or left is kept for a day, so that an older read cannot revive it."""
    over = (*backlog.gone, *(n for n, issue in backlog.issues.items() if not issue.open))
    old = {number for number in over if now - backlog.read_at.get(number, 0) > _DAY}
    family = (*backlog.issues.values(), *backlog.parents.values())
    parents = {issue.parent.name for issue in family if issue.parent}
    return backlog._replace(
        issues={n: one for n, one in backlog.issues.items() if n not in old},
        parents={name: one for name, one in backlog.parents.items() if name in parents},
        gone={n: why for n, why in backlog.gone.items() if n not in old},
        read_at={n: at for n, at in backlog.read_at.items() if n not in old},
        unsure=tuple(n for n in backlog.unsure if n not in old),
    )
