"""The border: a reply's raw text is cleaned and judged here, and goes no further."""

import re
from hashlib import sha256

from tasksync.github.model import MARKER, Comment, Issue, Link
from tasksync.github.replies import CommentNode, Edge, IssueNode, Named, Pull
from tasksync.text import incoming

_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")
_UNSEEN_PULL = Pull.model_construct(url="a pull request that this token cannot see", state="OPEN")


def has_label(labels: list[Named], name: str) -> bool:
    return any(label.name.lower() == name.lower() for label in labels)


def issue_from(node: IssueNode, repo: str, label: str, progress_label: str) -> Issue:
    raw = incoming.plain(re.sub(MARKER, "", node.body or ""))  # our own marker hides nothing
    body, suspect = incoming.clean(raw), _suspicion(node, label)
    marks = [e for e in node.history if e.label and has_label([e.label], progress_label)]
    mark = marks[-1] if marks else None
    pulls = [pull or _UNSEEN_PULL for pull in (node.pulls and node.pulls.nodes) or []]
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
        labels=tuple(
            sorted(incoming.line(n.name) for n in node.labels if not has_label([n], progress_label))
        ),
        assignees=tuple(map(_login, node.assignees)),
        milestone=incoming.line(node.milestone.title) if node.milestone else "",
        comments=node.comments.total_count,
        blockers=tuple(_link(edge, repo) for edge in node.blocked_by),
        parent=_link(node.parent, repo) if node.parent else None,
        open_pulls=tuple(pull.url for pull in pulls if pull.state == "OPEN"),
        merged_pulls=tuple(pull.url for pull in pulls if pull.state == "MERGED"),
        in_progress=has_label(node.labels, progress_label),
        progress_event=mark.id if mark else "none",
        progress_by=_login(mark.actor) if mark else "",
        progress_at=mark.created_at.timestamp() if mark and mark.created_at else 0,
        updated_at=node.updated_at.timestamp(),
        suspect=suspect,
        had_hidden_text=(body != raw and incoming.hides_something(raw))
        or incoming.printable(node.title) != incoming.plain(node.title),
    )


def comment_from(node: CommentNode) -> Comment:
    vouched = node.author_association in _MAINTAINERS and not node.is_minimized
    return Comment(
        url=node.url,
        author=_login(node.author),
        at=node.created_at.timestamp(),
        body=incoming.clean(node.body) if vouched else "",
        by_maintainer=vouched,
        markers=tuple(re.findall(MARKER, node.body)),
    )


def _login(person: Named | None) -> str:
    return incoming.line(person.login) if person else ""


def _link(edge: Edge, repo: str) -> Link:
    home = edge.repository.name_with_owner if edge.repository else "another repository"
    return Link(edge.number, edge.state != "CLOSED", "" if home == repo else incoming.line(home))


def _suspicion(node: IssueNode, label: str) -> str:
    """Why the label does not vouch for the text, or "" if it does.

    Only its author and people with write access can change an issue, so the one possible
    outsider is the author. A deleted account is an outsider, and matches any deleted actor.
    """
    if node.author and node.author_association in _MAINTAINERS:
        return ""
    author = _login(node.author)
    labellings = [e for e in node.history if e.label and has_label([e.label], label)]
    if labellings and _login(labellings[-1].actor) == author:
        return "labelled by its author, who is not a maintainer"
    edits = [e.created_at for e in node.history if not e.label and _login(e.actor) == author]
    seen = [edit for edit in (node.edits and node.edits.nodes) or [] if edit]
    edits += [edit.edited_at for edit in seen if _login(edit.editor) == author]
    if not seen or (node.edits and node.edits.total_count > len(seen)):
        edits.append(node.last_edited_at)  # any of those out of sight may be the author's
    vouched_at = labellings[-1].created_at if labellings else None
    if any(at and (vouched_at is None or at >= vouched_at) for at in edits):
        return "edited by an outsider after it was labelled"
    return ""
