"""What tasksync asks of a repository, as `Read`s that `merge` folds into the backlog."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar

from tasksync.errors import Overloaded, Refused, Unreachable
from tasksync.github import documents, intake, whole_pr
from tasksync.github.client import Client
from tasksync.github.documents import Answer
from tasksync.github.merge import Read
from tasksync.github.model import (
    MARKER,
    MAY_PUSH,
    MOST_OPEN_PRS,
    Backlog,
    Comment,
    Issue,
    Label,
    Link,
    LooseEnds,
    PullRequest,
    Question,
    Review,
)
from tasksync.github.people import People, is_bot
from tasksync.github.queries import NoViewer, Queries, named, next_cursor
from tasksync.github.replies import (
    Collaborators,
    CommentNode,
    CreatedNode,
    Edge,
    IssueNode,
    LabelledNode,
    MergedNode,
    Named,
    OutlineNode,
    Page,
    ParentNode,
    PrNode,
    RepositoryNode,
    at_path,
    parse,
)
from tasksync.github.repo import Repo
from tasksync.text.incoming import MAX_BODY

T = TypeVar("T")

MAX_ISSUES = 20_000
PAGE_SIZES = (100, 50, 25, 10)

_MAY_TRIAGE = ("TRIAGE", "MODERATE", "TRIAGE_PLUS", *MAY_PUSH)
_LOG_END = 2**20  # bytes; a failure is near the end of a log


class Reader:
    def __init__(
        self,
        client: Client,
        repo: Repo,
        label: str,
        progress_label: str,
        trusted_bots: tuple[str, ...] = (),
    ) -> None:
        self.client, self._queries = client, Queries(client, repo)
        self.page_size = PAGE_SIZES[0]
        self._label, self._progress = label, progress_label
        self._known = Backlog(repo.name)  # the facts so far; its issues are not used
        self._trusted_bots = trusted_bots
        self._asked_about: set[str] = set()

    def start_from(self, cached: Backlog) -> None:
        self._known, self._queries.lacks = cached, cached.lacks
        self._label = cached.label.name if cached.label else self._label
        self._progress = cached.progress_label.name if cached.progress_label else self._progress

    def shrink(self) -> bool:
        smaller = [size for size in PAGE_SIZES if size < self.page_size]
        self.page_size = smaller[0] if smaller else self.page_size
        return bool(smaller)

    # Listings

    def fill(self, after: str) -> Iterator[Read]:
        """Every open labelled issue in full, a page at a time, from the cursor on."""
        for read, page, answer in self._listing("backlog", Page[IssueNode], after or None):
            position = dict(read.position)
            if not after and read.facts:
                position["seen_until"] = self._on_github(answer)
            position["filling"] = page.has_more
            position["next_page"] = next_cursor(page, ()) if page.has_more else ""
            yield self._with_issues(read._replace(position=position), page.seen, answer)

    def sweep(self, cached: Backlog) -> tuple[Read, set[int]]:
        """The overview, and the issues that differ from `cached` or are no longer listed."""
        self._queries.lacks = ()  # the server may have been upgraded
        pages = list(self._listing("sweep", Page[OutlineNode], None, cached.total + 10))
        read, _, answer = pages[0]
        listed = {node.number: node for _, page, _ in pages for node in page.seen}
        name, stale = self._known.name, _open(cached) - set(listed) | self._judged_anew(cached)
        stale |= _with_renamed_label(cached, read)

        def is_still_under(parent: Link, child: Link) -> bool:
            node = None if child.elsewhere else listed.get(child.number)
            return node is not None and intake.outline_of(node, name)["parent"] == parent

        for number, node in listed.items():
            issue = cached.issues.get(number)
            if (
                issue is None
                or number in cached.unsure
                or intake.differs(node, issue, name)
                # The counts of sub-issues do not show one that was swapped for another.
                or not all(is_still_under(Link(number), child) for child in issue.children)
            ):
                stale.add(number)
        position = {**read.position, "seen_until": self._on_github(answer)}
        return read._replace(position=position), stale

    def changes(self, cached: Backlog) -> tuple[Read, set[int], bool]:
        """As `sweep`, but by `updatedAt` alone. False if more has changed than a page shows."""
        read, labelled, answer = next(self._listing("changes", Page[Edge], None))
        if read.position["label"] is None:
            return read, set(), True
        recent, since = parse(Page[Edge], answer.data, "repository", "recent"), cached.seen_until
        stale, ours = set(cached.unsure) & _open(cached), {node.number for node in labelled.seen}
        for node in (*labelled.seen, *recent.seen):
            if (issue := cached.issues.get(node.number)) and issue.open:
                changed = _updated(node) != issue.updated_at
            else:  # what a first fill has yet to reach is no change
                changed = node.number in ours and (not cached.filling or _updated(node) >= since)
            if changed:
                stale.add(node.number)
        stale |= self._judged_anew(cached) | _with_renamed_label(cached, read)
        states = {node.number: node.state != "CLOSED" for node in recent.seen}
        for issue in cached.issues.values():
            links = (link for link in (*issue.blockers, *issue.children) if not link.elsewhere)
            if issue.open and any(
                states.get(link.number, link.open) != link.open for link in links
            ):
                stale.add(issue.number)
        if any(page.has_more and _updated(page.seen[-1]) >= since for page in (labelled, recent)):
            return read, stale, False
        position = {**read.position, "seen_until": self._on_github(answer)}
        return read._replace(position=position), stale, True

    def _listing(
        self, name: str, kind: type[Page[T]], after: str | None, expected: int = MAX_ISSUES
    ) -> Iterator[tuple[Read, Page[T], Answer]]:
        """Each page. The first comes with the overview. A short page costs fewer points."""
        cursors, read = [after], None
        while True:
            if read is None:
                read, answer = self._first_page(name, after, expected)
                if read.position["label"] is None:
                    yield read, kind(), answer
                    return
                expected = read.position["total"] + 10
            else:
                answer = self._page(name, cursors[-1], expected, opening=False, viewer=False)
                read = Read(answer.sent_at)
            page = parse(kind, answer.data, "repository", "label", "open")
            if page.has_more:
                cursors.append(next_cursor(page, cursors))
            yield read, page, answer
            if not page.has_more:
                return
            expected = expected - len(page.seen) if expected > len(page.seen) else MAX_ISSUES

    def _first_page(self, name: str, after: str | None, expected: int) -> tuple[Read, Answer]:
        try:
            answer = self._page(name, after, expected, opening=True, viewer=True)
        except NoViewer:
            answer = self._page(name, after, expected, opening=True, viewer=False)
        if name == "sweep" and not self.client.hurry:
            begun = at_path(answer.data, "repository", "allLabels")
            self._queries.complete(begun, "more_labels", {}, "repository", "labels")
        found = parse(RepositoryNode, answer.data, "repository")
        spelling = named(found.labels_like, self._label)
        if found.label is None and spelling and spelling.name != self._label:
            self._label = spelling.name
            return self._first_page(name, after, expected)

        viewer, people = parse(Named, answer.data.get("viewer") or {}), found.collaborators
        progress = named(
            [found.progress] if found.progress else found.progress_like, self._progress
        )
        self._progress = progress.name if progress else self._progress
        facts: dict[str, Any] = self._rights(found)
        facts |= {
            "viewer": viewer.login.removesuffix("[bot]"),  # as events spell it
            "viewer_id": viewer.id,
            "progress_label": progress,
            "highest": max([self._known.highest, *(node.number for node in found.newest)]),
            "maintainers": _maintainers(people),
            "knows_everyone": _lists_everyone(found),
            "has_issues": found.has_issues_enabled,
            "milestones": intake.milestones_of(found),
        }
        if found.all_labels and not found.all_labels.has_more:
            facts["label_ids"] = intake.label_ids(found.all_labels.seen)
        self._known = self._known._replace(**facts)
        total = 0
        if found.label:
            total = parse(Page[Any], answer.data, "repository", "label", "open").total_count
        if total > MAX_ISSUES:
            raise Refused(
                f"{total:,} open issues carry the label, and tasksync handles {MAX_ISSUES:,}. "
                "Use a narrower label."
            )
        label = Label(found.label.id, found.label.name) if found.label else None
        position = {"label": label, "total": total}
        return self._with_open_prs(Read(answer.sent_at, facts, position), answer, "prs"), answer

    def _page(self, name: str, after: str | None, expected: int, **flags: bool) -> Answer:
        values = {"label": self._label, "progress": self._progress, "after": after, **flags}
        while True:
            try:
                return self._queries.one(name, {**values, "size": min(self.page_size, expected)})
            except Overloaded:
                if not self.shrink():
                    raise

    # Single issues and pull requests

    def look_up(
        self,
        numbers: Iterable[int],
        prs: Iterable[int] = (),
        *,
        open_prs: bool = False,
        parents: Iterable[Link] = (),
    ) -> Iterator[Read]:
        """These issues and pull requests as they are now, in as few requests as will pass."""
        calls: list[documents.Call] = [
            *(("lookup", {"progress": self._progress, "number": n}) for n in sorted(numbers)),
            *([("open_prs", {})] if open_prs else []),
            *(("pr", {"number": number}) for number in sorted(prs)),
            *(("parent", _place_of(link)) for link in sorted(parents)),
        ]
        for some, answer in self._queries.in_batches(calls, self.page_size):
            yield self._looked_up(some, answer)

    def _looked_up(self, calls: Sequence[documents.Call], answer: Answer) -> Read:
        read, nodes, gone, prs, parents = Read(answer.sent_at), [], {}, {}, {}
        for index, (name, values) in enumerate(calls):
            alias = documents.alias(index)
            if name == "open_prs":
                read = self._with_open_prs(read, answer, alias)
            elif name == "pr" and at_path(answer.data, alias, "pullRequest"):
                prs[values["number"]] = self._with_feedback(answer, alias)
            elif name == "parent" and at_path(answer.data, alias, "issue"):
                home = "/".join(values[key] for key in ("owner", "name") if key in values)
                outline = parse(ParentNode, answer.data, alias, "issue")
                link = Link(values["number"], elsewhere=home)
                parents[link.name] = intake.parent_from(outline, self._known.name)
            elif name == "lookup":
                read = read._replace(facts=self._rights(parse(RepositoryNode, answer.data, alias)))
                self._known = self._known._replace(**read.facts)
                there = at_path(answer.data, alias, "issue", "repository", "nameWithOwner")
                if there != self._known.name:
                    gone[values["number"]] = "it is deleted or transferred, or never was"
                    continue
                node = parse(IssueNode, answer.data, alias, "issue")
                if intake.has_label(node.labels, self._label):
                    nodes.append(node)
                else:
                    gone[node.number] = "it does not carry the label"
        read = read._replace(gone=gone, prs=prs, parents=parents)
        return self._with_issues(read, nodes, answer)

    def changed_prs(self, prs: Sequence[PullRequest]) -> set[int]:
        """Those whose feedback may differ from what is known of it. Twenty cost a point."""
        known = {pr.number: pr.signs for pr in prs}
        calls = [("pr_signs", {"number": number}) for number in known]
        return {
            values["number"]
            for some, answer in self._queries.in_batches(calls, self.page_size)
            for index, (_, values) in enumerate(some)
            if _signs(answer, documents.alias(index)) != known[values["number"]]
        }

    def whole_body(self, issue: Issue) -> str:
        """An Issue keeps only the start of a long text, so the rest takes a request."""
        if len(issue.body) <= MAX_BODY:
            return issue.body
        call = ("lookup", {"progress": self._progress, "number": issue.number})
        raw = at_path(self._queries.several([call]).data, documents.alias(0), "issue")
        return intake.whole_body(parse(IssueNode, raw), issue) if raw else issue.body

    def comments(self, number: int, *, on_pr: bool = False) -> list[Comment]:
        name, field = ("pr_comments", "pullRequest") if on_pr else ("comments", "issue")
        values = {"number": number}
        nodes = list(self._queries.nodes(name, values, Page[CommentNode], field, "comments"))
        self._ask_about(node.author for node in nodes)
        return [intake.comment_from(node, self._people) for node in nodes]

    def markers(self, issue: Issue) -> frozenset[str]:
        return self._markers_in(self.comments(issue.number) if issue.comments else [])

    def markers_on_pr(self, number: int) -> frozenset[str]:
        """Those of its comments, and of the replies in its threads."""
        answer = self._queries.one("pr", {"number": number})
        node, _ = self._whole_pr(answer, "repository")
        every = intake.everything_said(node)
        return self._markers_in(intake.comment_from(said, self._people) for said in every)

    def _markers_in(self, comments: Iterable[Comment]) -> frozenset[str]:
        """Anyone can write one, so an outsider's counts only if the token has no known login."""
        viewer = self._known.viewer
        ours = (said for said in comments if said.by_maintainer or viewer in ("", said.author))
        return frozenset(key for said in ours for key in said.markers)

    def question(self, issue: Issue, label: str) -> Question:
        askers = {self._known.viewer, issue.last_added(label).by} - {""}
        return intake.question_in(self.comments(issue.number) if issue.comments else [], askers)

    def label(self, name: str) -> Label | None:
        return self._queries.label(name)

    def issue_id(self, number: int) -> str:
        """Empty if there is no such issue."""
        data = self._queries.several([("issue_id", {"number": number})]).data
        return parse(Named, at_path(data, documents.alias(0), "issue") or {}).id

    def review(self, number: int) -> Review | None:
        answer = self._queries.one("pr", {"number": number, "details": True})
        if not at_path(answer.data, "repository", "pullRequest"):
            return None
        node, _ = self._whole_pr(answer, "repository", details=True)
        return intake.review_from(node, self._people)

    def rendered(self, ids: Iterable[str]) -> str:
        """The HTML of these issues, comments and reviews. It is raw, so never for a model."""
        batches = self._queries.in_batches([("rendered", {"id": id}) for id in ids])
        nodes = (node for _, answer in batches for node in answer.data.values())
        return "".join(str(at_path(node, "bodyHTML")) for node in nodes)

    def job_log(self, job: int) -> str:
        """The raw end of an Actions job's log. It only adds detail, so a failure gives ""."""
        log = None
        with suppress(Unreachable):
            log = self.client.rest(f"repos/{self._known.name}/actions/jobs/{job}/logs")
        if log and len(log) > _LOG_END:  # at a line's end, so that no secret is halved
            log = log[-_LOG_END:].partition(b"\n")[2]
        return (log or b"").decode(errors="replace")

    def loose_ends(self, waiting: str, base: str) -> LooseEnds:
        """`waiting` is the waiting label. Only issues with the opt-in label count as closed."""
        labels, closed, merges = [self._progress, waiting], {}, {}
        values = {"labels": labels, "waiting": waiting, "base": base}
        cursors: list[str | None] = [None]
        while True:
            paging = {"after": cursors[-1], "opening": len(cursors) == 1}
            data = self._queries.one("loose_ends", values | paging).data
            spelling = named(parse(Page[Named], data, "repository", "labels").seen, waiting)
            if spelling and spelling.name != waiting:
                return self.loose_ends(spelling.name, base)
            if data.get("prs"):
                merged = parse(Page[MergedNode], data, "prs", "pullRequests").seen
                merges = intake.merges_from(merged, self._known.name)
            page = parse(Page[LabelledNode], data, "repository", "issues")
            for node in page.seen:
                if intake.has_label(node.labels, self._label):
                    has = (name for name in labels if intake.has_label(node.labels, name))
                    closed[node.number] = tuple(has)
            if not page.has_more:
                return LooseEnds(closed, merges)
            cursors.append(next_cursor(page, cursors))

    def without_text(self, numbers: Collection[int]) -> dict[int, Issue]:
        """Those that exist, with or without the label. Nobody may have vouched for their text."""
        found = {}
        names = (self._known.name, self._label, self._progress)
        calls = [("lookup", {"progress": self._progress, "number": n}) for n in sorted(numbers)]
        for some, (data, _, _) in self._queries.in_batches(calls, PAGE_SIZES[-1]):
            for alias in map(documents.alias, range(len(some))):
                if at_path(data, alias, "issue", "repository", "nameWithOwner") == names[0]:
                    node = parse(IssueNode, data, alias, "issue")
                    blank = node.model_copy(update={"title": "", "body": ""})
                    found[node.number] = intake.issue_from(blank, *names, self._people)
        return found

    def published_as(self, key: str, login: str, since: float) -> int | None:
        """Our own issue with this marker, among those made since then. Anyone can copy one."""
        values = {"login": login or None}
        for node in self._queries.nodes("created_by", values, Page[CreatedNode], "issues"):
            if node.viewer_did_author and key in re.findall(MARKER, node.body):
                return node.number
            if node.created_at.timestamp() < since:
                return None
        return None

    # From nodes to the model

    def _with_issues(self, read: Read, nodes: Collection[IssueNode], answer: Answer) -> Read:
        self._ask_about(node.author for node in nodes if intake.suspicion(node, self._label))
        names = (self._known.name, self._label, self._progress)
        issues = {n.number: intake.issue_from(n, *names, self._people) for n in nodes}
        # `updatedAt` has whole seconds, so it would hide another change in the second of the read.
        unsure = (n for n, issue in issues.items() if issue.updated_at >= self._on_github(answer))
        return read._replace(issues=issues, unsure=frozenset(unsure))

    def _with_open_prs(self, read: Read, answer: Answer, alias: str) -> Read:
        if not (begun := at_path(answer.data, alias, "pullRequests")):
            return read
        most = 0 if self.client.hurry else MOST_OPEN_PRS // 100 - 1
        self._queries.complete(begun, "older_prs", {}, "repository", "pullRequests", most=most)
        page = parse(Page[PrNode], begun)
        prs = {node.number: self._pr(node, answer) for node in page.seen}
        unread = max(page.total_count - len(prs), 1) if page.has_more else 0
        return read._replace(open_prs=prs, unread_prs=unread)

    def _pr(self, node: PrNode, answer: Answer) -> PullRequest:
        return intake.pr_from(node, self._known.name, answer.sent_at, self._people)

    def _with_feedback(self, answer: Answer, alias: str) -> PullRequest:
        # Without the right to read Actions, only a check's workflow is refused.
        paths = (error.get("path") or [""] for error in answer.errors)
        hidden = any(p[0] == alias and "commits" in p and "checkSuite" not in p for p in paths)
        node, was_long = self._whole_pr(answer, alias)
        signs = "" if was_long else _signs(answer, alias)  # They show only a page of each list.
        pr = self._pr(node, answer)
        return pr._replace(feedback_at=answer.sent_at, checks_hidden=hidden, signs=signs)

    def _whole_pr(self, answer: Answer, alias: str, details: bool = False) -> tuple[PrNode, bool]:
        """Also whether one of its lists had more than a page."""
        raw = at_path(answer.data, alias, "pullRequest")
        was_long = whole_pr.complete(self._queries, raw, details=details)
        node = parse(PrNode, answer.data, alias, "pullRequest")
        self._ask_about(said.author for said in intake.everything_said(node))
        return node, was_long

    def _rights(self, node: RepositoryNode) -> dict[str, Any]:
        return {
            "name": node.name_with_owner,
            "id": node.id,
            "archived": node.is_archived,
            "permission": node.viewer_permission or "",
            "default_branch": node.default_branch_ref.name if node.default_branch_ref else "",
            "progress_label": Label(node.progress.id, node.progress.name)
            if node.progress
            else None,
            "lacks": self._queries.lacks,
            "clock_offset": self.client.clock_offset,
        }

    def _on_github(self, answer: Answer) -> float:
        """The second, on GitHub's clock, in which the request was sent, or an earlier one."""
        return math.floor(answer.sent_at + self.client.clock_offset)

    # Who is a maintainer

    @property
    def _people(self) -> People:
        return People(self._known, self._trusted_bots)

    def _judged_anew(self, cached: Backlog) -> set[int]:
        """The issues whose author has become a maintainer, or is one no longer."""

        def standing(backlog: Backlog, login: str) -> bool | None:
            return backlog.maintainers.get(login.lower(), False if backlog.knows_everyone else None)

        return {
            number
            for number, issue in cached.issues.items()
            if issue.open
            if {standing(one, issue.author) for one in (cached, self._known)} == {True, False}
        }

    def _ask_about(self, people: Iterable[Named | None]) -> None:
        known = self._known
        if known.knows_everyone or not known.may_push or not known.maintainers:
            return
        persons = {person.login.lower() for person in people if person and not is_bot(person)}
        logins = sorted(persons - set(known.maintainers) - self._asked_about)
        self._asked_about.update(logins)
        calls = [("permission", {"login": login}) for login in logins]
        for some, answer in self._queries.in_batches(calls):
            found = dict(self._known.maintainers)
            for index, (_, asked) in enumerate(some):
                if node := at_path(answer.data, documents.alias(index), "collaborators"):
                    absent = (
                        {asked["login"]: False} if known.permission else {}
                    )  # see `_lists_everyone`
                    found |= absent | _maintainers(parse(Collaborators, node))
            self._known = self._known._replace(maintainers=found)


def _lists_everyone(repository: RepositoryNode) -> bool:
    """To an app's token, the list can lack those who have their rights through a team."""
    people = repository.collaborators
    is_whole = people and people.edges and people.page_info and not people.page_info.has_next_page
    return bool(is_whole and repository.viewer_permission)


def _with_renamed_label(cached: Backlog, overview: Read) -> set[int]:
    """The open issues that have a label whose name is gone, or is now another label's."""
    if (now := overview.facts.get("label_ids")) is None:
        return set()
    kept = {name for name, id in now.items() if cached.label_ids.get(name, id) == id}
    return {n for n in _open(cached) if not kept.issuperset(cached.issues[n].labels)}


def _place_of(link: Link) -> dict[str, Any]:
    owner, _, name = link.elsewhere.partition("/")
    return {"number": link.number} | ({"owner": owner, "name": name} if name else {})


def _signs(answer: Answer, alias: str) -> str:
    return sha256(json.dumps(at_path(answer.data, alias, "signs")).encode()).hexdigest()[:16]


def _maintainers(people: Collaborators | None) -> dict[str, bool]:
    edges = filter(None, (people and people.edges) or ())
    return {edge.node.login.lower(): edge.permission in _MAY_TRIAGE for edge in edges}


def _open(backlog: Backlog) -> set[int]:
    return {number for number, issue in backlog.issues.items() if issue.open}


def _updated(node: Edge) -> float:
    return node.updated_at.timestamp() if node.updated_at else 0
