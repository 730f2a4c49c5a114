"""The border: a reply's raw text is cleaned and judged here, and goes no further."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from hashlib import sha256
from typing import Any

from tasksync.github.model import (
    DRAFT,
    MARKER,
    QUESTION,
    UNREADABLE,
    Added,
    Comment,
    Feedback,
    Issue,
    Link,
    PullRequest,
    Question,
    Review,
    Thread,
)
from tasksync.github.replies import (
    CheckNode,
    CommentNode,
    Edge,
    IssueNode,
    Named,
    OutlineNode,
    PrNode,
)
from tasksync.text import incoming, outgoing

# Whether a login, with the association that GitHub reports for it, may triage or write.
IsMaintainer = Callable[[str, str], bool]

_UNSEEN_PR = "a pull request that this token cannot see"
_FAILED = ("FAILURE", "TIMED_OUT", "STARTUP_FAILURE", "ERROR")


def has_label(labels: Sequence[Named], name: str) -> bool:
    return any(label.name.lower() == name.lower() for label in labels)


def outline_of(node: OutlineNode, repo: str) -> dict[str, Any]:
    """The fields of Issue that a sweep shows."""
    linked = [
        (pr.url, pr.state) if pr else (_UNSEEN_PR, "OPEN")
        for pr in (node.pulls and node.pulls.nodes) or ()
    ]
    blockers = [_link(edge, repo) for edge in node.blocked_by.seen] if node.blocked_by else []
    # The summary counts open blockers that the token cannot read. Without it, assume the worst.
    if summary := node.issue_dependencies_summary:
        if summary.blocked_by > sum(link.open for link in blockers):
            blockers.append(UNREADABLE)
    elif node.blocked_by and len(node.blocked_by.nodes or ()) > len(blockers):
        blockers.append(UNREADABLE)
    fields = node.issue_field_values
    values = (one.name for one in fields if one.field and one.field.name.lower() == "priority")
    milestone = node.milestone
    return {
        "updated_at": node.updated_at.timestamp(),
        "milestone": incoming.line(milestone.title) if milestone else "",
        "milestone_due": milestone.due_on.timestamp() if milestone and milestone.due_on else 0,
        "milestone_number": milestone.number if milestone else 0,
        "comments": node.comments.total_count,
        "blockers": tuple(blockers),
        "parent": _link(node.parent, repo) if node.parent else None,
        "sub_issues": node.sub_issues_summary.total if node.sub_issues_summary else 0,
        "open_pulls": tuple(url for url, state in linked if state == "OPEN"),
        "merged_pulls": tuple(url for url, state in linked if state == "MERGED"),
        "closed_pulls": tuple(url for url, state in linked if state == "CLOSED"),
        "prs_hidden": node.pulls is None and "pulls" in node.model_fields_set,
        "priority": incoming.line(next(values, "")),
    }


def differs(node: OutlineNode, issue: Issue, repo: str) -> bool:
    labels = len(issue.labels) + issue.in_progress
    return (
        issue._replace(open=True, **outline_of(node, repo)) != issue
        or _open_children(node) != len(issue.children)
        or (node.label_count is not None and node.label_count.total_count != labels)
    )


def _open_children(node: OutlineNode) -> int:
    summary = node.sub_issues_summary
    return summary.total - summary.completed if summary else 0


def issue_from(
    node: IssueNode, repo: str, label: str, progress_label: str, is_maintainer: IsMaintainer
) -> Issue:
    raw = incoming.plain(re.sub(MARKER, "", node.body or ""))  # our own marker hides nothing
    body, suspect = incoming.clean(raw), suspicion(node, label)
    if suspect and node.author and is_maintainer(node.author.login, node.author_association):
        suspect = ""
    labellings = [e for e in node.history if e.label and has_label([e.label], progress_label)]
    last = labellings[-1] if labellings else None
    children = [_link(edge, repo) for edge in node.sub_issues if edge.state != "CLOSED"]
    # A closed one may not count as completed, so only those out of sight are taken from the count.
    unseen = node.sub_issues_summary.total - len(node.sub_issues) if node.sub_issues_summary else 0
    children += [UNREADABLE] * min(unseen, _open_children(node) - len(children))
    labels = (one.name for one in node.labels if not has_label([one], progress_label))
    return Issue(
        number=node.number,
        id=node.id,
        url=node.url,
        title=incoming.line(node.title),
        body=body[: incoming.MAX_BODY + 1],  # one over, so that the fence can tell that it was cut
        body_sha=sha256((body + suspect).encode()).hexdigest(),
        author=_login(node.author),
        open=node.state != "CLOSED",
        state_reason=(node.state_reason or "").lower(),
        reopened=node.reopenings[-1].id if node.reopenings else "",
        labels=tuple(sorted(map(incoming.line, labels))),
        assignees=tuple(map(_login, node.assignees)),
        children=tuple(children),
        in_progress=has_label(node.labels, progress_label),
        progress_event=last.id if last else "none",
        progress_by=_login(last.actor) if last else "",
        progress_at=last.created_at.timestamp() if last and last.created_at else 0,
        added={
            incoming.line(e.label.name).lower(): Added(
                e.id, e.created_at.timestamp(), _login(e.actor)
            )
            for e in node.history
            if e.label and e.created_at and e not in labellings
        },
        suspect=suspect,
        had_hidden_text=(body != raw and incoming.hides_something(raw))
        or incoming.printable(node.title) != incoming.plain(node.title),
        **outline_of(node, repo),
    )


def comment_from(node: CommentNode, is_maintainer: IsMaintainer) -> Comment:
    login = node.author.login if node.author else ""
    vouched = is_maintainer(login, node.author_association) and not node.is_minimized
    return Comment(
        url=node.url,
        author=_login(node.author),
        at=node.created_at.timestamp() if node.created_at else 0,
        body=incoming.clean(node.body) if vouched else "",
        by_maintainer=vouched,
        markers=tuple(re.findall(MARKER, node.body)),
    )


def question_in(comments: Sequence[Comment], askers: Collection[str]) -> Question:
    """Anyone can write a marker, so a question counts only from a maintainer or from `askers`."""
    found = Question()
    for one in comments:
        if any(key.startswith(QUESTION) for key in one.markers):
            found = Question(one.author) if one.by_maintainer or one.author in askers else found
        elif found.by and one.by_maintainer and not one.markers:
            found = found._replace(answered_at=one.at)
    return found


def pr_from(node: PrNode, repo: str, read_at: float, is_maintainer: IsMaintainer) -> PullRequest:
    return PullRequest(
        number=node.number,
        url=node.url,
        state=node.state,
        id=node.id,
        base=incoming.line(node.base_ref_name),
        branch=incoming.line(node.head_ref_name),
        head=node.head_ref_oid,
        from_fork=node.is_cross_repository,
        author=_login(node.author),
        closes=_closed_by(node.body, repo),
        feedback=tuple(_feedback(node, is_maintainer)) if node.state == "OPEN" else (),
        read_at=read_at,
    )


def is_draft(node: PrNode) -> bool:
    return node.is_draft or node.title.startswith(DRAFT)


def review_from(node: PrNode, is_maintainer: IsMaintainer) -> Review:
    asking = [
        comment_from(r, is_maintainer) for r in node.reviews if r.state == "CHANGES_REQUESTED"
    ]
    threads = [
        Thread(incoming.line(one.path), one.line, [comment_from(c, is_maintainer) for c in said])
        for one in node.review_threads
        if not one.is_resolved and (said := one.comments)
    ]
    conflicts = node.mergeable == "CONFLICTING"
    return Review(node.number, node.url, asking, threads, _failing_checks(node), conflicts)


def _closed_by(body: str, repo: str) -> tuple[int, ...]:
    """A template's "<!-- Fixes #1 -->" and an example in code close nothing."""
    prose = re.sub(r"(?s)<!--.*?(?:-->|$)|```.*?(?:```|$)|`[^`\n]*`", " ", body)
    name = re.escape(repo)
    target = rf"(?:#|gh-|{name}#|https?://[\w.-]+/{name}/issues/)([1-9]\d{{0,8}})\b"
    found = re.findall(rf"(?i){outgoing.CLOSING_WORD}[ \t]+{target}", prose)
    return tuple(sorted(set(map(int, found))))


def _feedback(node: PrNode, is_maintainer: IsMaintainer) -> Iterator[Feedback]:
    head = node.head_ref_oid
    for review in node.reviews:
        said = comment_from(review, is_maintainer)
        if review.state == "CHANGES_REQUESTED" and said.by_maintainer:
            on_head = review.commit is None or review.commit.oid == head
            yield Feedback(review.id, "changes were requested", said.at, on_head, is_review=True)
    pushed_at = node.commits[-1].commit.committed_date.timestamp() if node.commits else 0
    if _failing_checks(node):
        yield Feedback(f"checks-{head}", "a check fails", pushed_at)
    if node.mergeable == "CONFLICTING":
        yield Feedback(f"conflict-{head}", "there is a merge conflict", pushed_at)


def _failing_checks(node: PrNode) -> list[str]:
    rollup = node.commits[-1].commit.status_check_rollup if node.commits else None
    failed = (
        c
        for c in _latest(rollup.contexts if rollup else ())
        if (c.conclusion or c.state) in _FAILED
    )
    return [incoming.line(check.name or check.context, 100) for check in failed]


def _latest(checks: Sequence[CheckNode]) -> list[CheckNode]:
    """GitHub keeps a failed run beside the one that replaced it. Like gh, take the last."""
    found = {}
    for one in sorted(checks, key=lambda c: c.started_at.timestamp() if c.started_at else math.inf):
        run = one.check_suite.workflow_run if one.check_suite else None
        found[one.name, one.context, (run.workflow.name, run.event) if run else None] = one
    return list(found.values())


def _login(person: Named | None) -> str:
    return incoming.line(person.login) if person else ""


def _link(edge: Edge, repo: str) -> Link:
    home = edge.repository.name_with_owner if edge.repository else "another repository"
    return Link(edge.number, edge.state != "CLOSED", "" if home == repo else incoming.line(home))


def suspicion(node: IssueNode, label: str) -> str:
    """Why the label would not vouch for the text if the author were an outsider, or "".

    Only its author and people with write access can change an issue, so the one possible
    outsider is the author. A deleted account is an outsider, and matches any deleted actor.
    """
    author = _login(node.author)
    labellings = [e for e in node.history if e.label and has_label([e.label], label)]
    if labellings and _login(labellings[-1].actor) == author:
        return "labelled by its author, who is not a maintainer"
    edits = [e.created_at for e in node.history if not e.label and _login(e.actor) == author]
    seen = node.edits.seen if node.edits else []
    edits += [edit.edited_at for edit in seen if _login(edit.editor) == author]
    if not seen or (node.edits and node.edits.total_count > len(seen)):
        edits.append(node.last_edited_at)  # any of those out of sight may be the author's
    vouched_at = labellings[-1].created_at if labellings else None
    if any(at and (vouched_at is None or at >= vouched_at) for at in edits):
        return "edited by an outsider after it was labelled"
    return ""
