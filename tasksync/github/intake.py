"""The border: a reply's raw text is cleaned and judged here, and goes no further."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any

from tasksync.github.model import (
    ANSWERED,
    DRAFT,
    MARKER,
    QUESTION,
    UNREADABLE,
    Added,
    Comment,
    FailedCheck,
    Feedback,
    Issue,
    Link,
    Merge,
    PullRequest,
    Question,
    Review,
    Thread,
    failing_check,
    merge_conflict,
)
from tasksync.github.people import People, is_bot
from tasksync.github.replies import (
    CheckNode,
    CommentNode,
    Edge,
    InlineNode,
    IssueNode,
    MergedNode,
    Named,
    OutlineNode,
    Page,
    ParentNode,
    PrNode,
    RepositoryNode,
    ReviewNode,
    ThreadNode,
)
from tasksync.text import incoming, outgoing

_UNSEEN_PR = "a pull request that this token cannot see"
_PART_OF = r"\b(?:part(?: \w+)? of|towards?|partially (?:addresses|implements)):?"
_FAILED = ("FAILURE", "TIMED_OUT", "STARTUP_FAILURE", "ERROR")
_COMMAND = r"(?i)\s*/tasksync(?![\w/-])"


def has_label(labels: Sequence[Named], name: str) -> bool:
    return any(label.name.lower() == name.lower() for label in labels)


def label_ids(labels: Iterable[Named]) -> dict[str, str]:
    return {incoming.line(label.name): label.id for label in labels}


def milestones_of(repository: RepositoryNode) -> tuple[str, ...] | None:
    page = repository.milestones
    return tuple(incoming.line(x.title) for x in page.seen) if page and not page.has_more else None


def outline_of(node: OutlineNode, repo: str) -> dict[str, Any]:
    """The fields of Issue that a sweep shows."""
    linked = [
        (pr.url, pr.state) if pr else (_UNSEEN_PR, "OPEN")
        for pr in (node.pulls and node.pulls.nodes) or ()
    ]
    blockers = [_link(edge, repo) for edge in node.blocked_by.seen] if node.blocked_by else []
    if _has_unreadable_blocker(node):
        blockers.append(UNREADABLE)
    for edge in node.blocked_by.seen if node.blocked_by else ():
        original = _open_original(edge, repo)
        if original and original not in (*blockers, Link(node.number)):
            blockers.append(original)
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


def _has_unreadable_blocker(node: OutlineNode) -> bool:
    """The count of open blockers lags a close, so it only speaks for those that the list lacks."""
    listed, summary = node.blocked_by or Page[Edge](), node.issue_dependencies_summary
    total = max(len(listed.nodes or ()), summary.total_blocked_by if summary else 0)
    seen_open = sum(edge.state != "CLOSED" for edge in listed.seen)
    return total > len(listed.seen) and (summary is None or summary.blocked_by > seen_open)


def _open_original(blocker: Edge, repo: str) -> Link | None:
    """A blocker that closed as a duplicate is not done: its work has moved to the original."""
    original = blocker.duplicate_of
    if not original or (blocker.state, blocker.state_reason) != ("CLOSED", "DUPLICATE"):
        return None
    return _open_original(original, repo) if original.state == "CLOSED" else _link(original, repo)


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
    node: IssueNode, repo: str, label: str, progress_label: str, people: People
) -> Issue:
    raw = _raw_body(node)
    body, suspect = incoming.clean(raw), suspicion(node, label)
    author = node.author
    if people.is_maintainer(author, node.author_association) or people.is_trusted_bot(author):
        suspect = ""
    labellings = [e for e in node.history if e.label and has_label([e.label], progress_label)]
    last = labellings[-1] if labellings else None
    children = [_link(edge, repo) for edge in node.sub_issues if edge.state != "CLOSED"]
    # A closed one may not count as completed, so only those out of sight are taken from the count.
    unseen = node.sub_issues_summary.total - len(node.sub_issues) if node.sub_issues_summary else 0
    children += [UNREADABLE] * min(unseen, _open_children(node) - len(children))
    labels = (one.name for one in node.labels if not has_label([one], progress_label))
    edited_at, edited_by = _last_edit(node)
    reopened_at = node.reopenings[-1].created_at if node.reopenings else None
    return Issue(
        number=node.number,
        id=node.id,
        url=node.url,
        title=incoming.line(node.title),
        body=body[: incoming.MAX_BODY + 1],  # one over, so that the fence can tell that it was cut
        body_sha=_seal(body, suspect),
        author=_login(node.author),
        open=node.state != "CLOSED",
        state_reason=(node.state_reason or "").lower(),
        reopened=node.reopenings[-1].id if node.reopenings else "",
        reopened_at=reopened_at.timestamp() if reopened_at else 0,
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
        edited_by=edited_by,
        edited_at=edited_at,
        had_hidden_text=(body != raw and incoming.hides_something(raw))
        or incoming.printable(node.title) != incoming.plain(node.title),
        **outline_of(node, repo),
    )


def whole_body(node: IssueNode, issue: Issue) -> str:
    """Only if it is the very text that `issue` was judged by. Otherwise, what `issue` has of it."""
    body = incoming.clean(_raw_body(node))
    return body if _seal(body, issue.suspect) == issue.body_sha else issue.body


def _raw_body(node: IssueNode) -> str:
    return incoming.plain(re.sub(MARKER, "", node.body or ""))  # Our own marker hides nothing.


def _seal(body: str, suspect: str) -> str:
    return sha256((body + suspect).encode()).hexdigest()


def parent_from(node: ParentNode, repo: str) -> Issue:
    """Its links are as seen from `repo`, wherever the parent itself is."""
    outline, labels = outline_of(node, repo), (incoming.line(one.name) for one in node.labels)
    links = {name: outline[name] for name in ("blockers", "parent")}
    return Issue(node.number, open=node.state != "CLOSED", labels=tuple(sorted(labels)), **links)


def merges_from(nodes: Iterable[MergedNode], repo: str) -> dict[int, Merge]:
    """Its author can edit a merged pull request, and nobody has reviewed what it says since."""
    merged = (
        (Merge(node.number, node.closed_at.timestamp()), node.body)
        for node in nodes
        if node.closed_at and (node.last_edited_at or node.closed_at) <= node.closed_at
    )
    in_order = sorted(merged, key=lambda pair: pair[0].at)
    return {number: merge for merge, body in in_order for number in _closed_by(body, repo)}


def _last_edit(node: IssueNode) -> tuple[float, str]:
    """When a person last changed the title or the body, and who."""
    edits = [(event.created_at, event.actor) for event in node.history if not event.label]
    edits += [(edit.edited_at, edit.editor) for edit in (node.edits.seen if node.edits else ())]
    by_people = ((at.timestamp(), _login(who)) for at, who in edits if at and not is_bot(who))
    return max(by_people, default=(0, ""))


def comment_from(node: CommentNode, people: People) -> Comment:
    return _comment(node, people.is_maintainer(node.author, node.author_association))


def _comment(node: CommentNode, counts: bool) -> Comment:
    vouched = counts and not node.is_minimized
    return Comment(
        url=node.url,
        author=_login(node.author),
        at=_when(node),
        body=incoming.clean(node.body) if vouched else "",
        by_maintainer=vouched,
        markers=tuple(re.findall(MARKER, node.body)),
        key=_key(node),
        id=node.id,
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


def pr_from(node: PrNode, repo: str, read_at: float, people: People) -> PullRequest:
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
        part_of=_closed_by(node.body, repo, _PART_OF),
        feedback=tuple(_feedback(node, people)) if node.state == "OPEN" else (),
        draft=is_draft(node),
        queued=node.is_in_merge_queue,
        updated_at=node.updated_at.timestamp(),
        read_at=read_at,
    )


def is_draft(node: PrNode) -> bool:
    return node.is_draft or node.title.startswith(DRAFT)


def review_from(node: PrNode, people: People) -> Review:
    talk = _Talk(node, people)
    requests, asks = talk.requests(), talk.asks()
    threads: list[Thread] = []
    context = [talk.comment(said) for said in talk.others([*requests, *asks])]
    for thread in node.review_threads:
        path, visible = incoming.line(thread.path), talk.visible(thread)
        comments = [talk.comment(said) for said in visible]
        if any(map(talk.inline_stands, visible)):
            threads.append(Thread(path, thread.line, comments))
        else:
            place = f"On {incoming.quoted(path, 200)}: "
            context += (said._replace(body=place + said.body) for said in comments)
    # On someone else's fork, a stranger's code writes what the checks say.
    readable = not node.is_cross_repository or people.is_viewer(node.author)
    return Review(
        number=node.number,
        url=node.url,
        requests=[talk.comment(said) for said in requests],
        threads=threads,
        failing_checks=[_failed_check(check, readable) for check in _failing_checks(node)],
        conflicts=node.mergeable == "CONFLICTING",
        asks=[talk.comment(said) for said in asks],
        context=sorted(context, key=lambda said: said.at),
    )


def everything_said(node: PrNode) -> list[CommentNode]:
    inline = (said for thread in node.review_threads for said in thread.comments)
    return [*node.verdicts, *node.remarks, *node.comments, *inline]


class _Talk:
    """What was said on a pull request, and which of it still asks for work."""

    def __init__(self, node: PrNode, people: People) -> None:
        # An Actions token may see no collaborator, but a review says whether its author can push.
        pushers = (review.author for review in node.reviews if review.author_can_push_to_repository)
        self._node, self._people = node, people.with_maintainers(pushers)
        # The bot that opened it is a run with another token, perhaps on another machine.
        opener = node.author if is_bot(node.author) and not node.is_cross_repository else None
        self._answered = {
            key.removeprefix(ANSWERED)
            for said in everything_said(node)
            if self._is_maintainer(said)
            or people.is_viewer(said.author)
            or (opener and said.author == opener)
            for key in re.findall(MARKER, said.body)
            if key.startswith(ANSWERED)
        }

    def comment(self, said: CommentNode) -> Comment:
        return _comment(said, self._counts(said))

    def requests(self) -> list[ReviewNode]:
        """A reviewer's approval, or its dismissal, withdraws all of their earlier requests."""
        verdicts = self._node.verdicts
        return [
            review
            for index, review in enumerate(verdicts)
            if review.state == "CHANGES_REQUESTED" and self._stands(review)
            if not any(
                later.author == review.author and later.state != "CHANGES_REQUESTED"
                for later in verdicts[index + 1 :]
            )
        ]

    def asks(self) -> list[CommentNode]:
        """A person's Comment review needs no command. A bot's is only a summary of its findings."""
        node = self._node
        approvals = (review for review in node.verdicts if review.state == "APPROVED")
        worded = {
            said.id
            for said in node.remarks
            if said.body.strip() and not (is_bot(said.author) or self._has_approved_since(said))
        }
        return [
            said
            for said in (*approvals, *node.remarks, *node.comments)
            if said.id in worded or re.match(_COMMAND, said.body.removeprefix("\ufeff"))
            if self._stands(said)
        ]

    def others(self, standing: Collection[CommentNode]) -> list[CommentNode]:
        """The comments and review bodies that ask for nothing now."""
        node, taken = self._node, {said.id for said in standing}
        every = (*node.verdicts, *node.remarks, *node.comments)
        return [said for said in every if said.body and said.id not in taken and not _is_own(said)]

    def visible(self, thread: ThreadNode) -> list[InlineNode]:
        """The token sees its own account's review before that has been submitted."""
        comments = () if thread.is_resolved else thread.comments
        return [said for said in comments if _review_state(said) != "PENDING" and not _is_own(said)]

    def inline_stands(self, said: InlineNode) -> bool:
        was_a_nit = _review_state(said) in ("APPROVED", "DISMISSED")
        return self._stands(said) and not (was_a_nit or self._has_approved_since(said))

    def _has_approved_since(self, said: CommentNode) -> bool:
        return any(
            review.state == "APPROVED" and review.author == said.author
            for review in self._node.verdicts
            if _when(review) > _when(said)
        )

    def _stands(self, said: CommentNode) -> bool:
        is_over = said.is_minimized or _key(said) in self._answered
        return self._counts(said) and not (is_over or _is_own(said))

    def _counts(self, said: CommentNode) -> bool:
        """An app's own account does not, since every workflow shares that of Actions."""
        is_user = self._people.is_viewer(said.author) and not is_bot(said.author)
        return is_user or self._is_maintainer(said) or self._people.is_trusted_bot(said.author)

    def _is_maintainer(self, said: CommentNode) -> bool:
        return self._people.is_maintainer(said.author, said.author_association)


def _key(said: CommentNode) -> str:
    return re.sub(r"[^\w-]", "-", said.id)  # older ids are Base64


def _is_own(said: CommentNode) -> bool:
    return re.search(MARKER, said.body) is not None


def _when(said: CommentNode) -> float:
    return said.created_at.timestamp() if said.created_at else 0


def _review_state(said: InlineNode) -> str:
    return said.review.state if said.review else ""


def _closed_by(body: str, repo: str, word: str = outgoing.CLOSING_WORD) -> tuple[int, ...]:
    """A template's "<!-- Fixes #1 -->" and an example in code close nothing."""
    prose = re.sub(r"(?s)<!--.*?(?:-->|$)|```.*?(?:```|$)|`[^`\n]*`", " ", body)
    found = re.findall(rf"(?i){word}[ \t]+{outgoing.reference(repo)}", prose)
    return tuple(sorted(set(map(int, found))))


def _feedback(node: PrNode, people: People) -> Iterator[Feedback]:
    talk = _Talk(node, people)
    threads = {said.id: thread.id for thread in node.review_threads for said in thread.comments}
    inline = (said for thread in node.review_threads for said in talk.visible(thread))
    standing: dict[str, Iterable[CommentNode]] = {
        "changes were requested": talk.requests(),
        "an inline comment is unresolved": [said for said in inline if talk.inline_stands(said)],
        "a comment asks for work": talk.asks(),
    }
    for what, words in standing.items():
        for said in words:
            yield Feedback(
                _key(said),
                what,
                _when(said),
                is_review=True,
                by_person=not is_bot(said.author),
                thread=threads.get(said.id, ""),
            )
    last = node.commits[-1].commit if node.commits else None
    pushed_at = last.committed_date.timestamp() if last else 0
    # The list of commits can lag the head, and then its checks are those of an earlier one.
    if last and last.oid == node.head_ref_oid and _failing_checks(node):
        yield failing_check(last.oid, pushed_at)
    if node.mergeable == "CONFLICTING":
        yield merge_conflict(node.head_ref_oid, pushed_at)


def _failing_checks(node: PrNode) -> list[CheckNode]:
    rollup = node.commits[-1].commit.status_check_rollup if node.commits else None
    checks = _latest(rollup.contexts if rollup else ())
    return [check for check in checks if (check.conclusion or check.state) in _FAILED]


def _failed_check(check: CheckNode, readable: bool) -> FailedCheck:
    name = incoming.line(check.name or check.context, 100)
    if not readable:
        return FailedCheck(name)
    parts = [
        incoming.line(check.title or check.description or ""),
        incoming.clean((check.summary or "")[: incoming.MAX_BODY]),
        *(
            incoming.line(f"{note.path}:{note.location.start.line}: {note.message}", 500)
            for note in check.annotations
        ),
    ]
    is_job = check.check_suite and check.check_suite.workflow_run
    job = (check.database_id or 0) if is_job else 0
    return FailedCheck(name, "\n".join(filter(None, parts)), job)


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
