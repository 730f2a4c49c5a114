"""What tasksync asks of a repository. A partial answer raises: it is never a shorter list."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any

from tasksync.errors import Denied, Overloaded, Refused, TasksyncError, Unreachable
from tasksync.github import backoff, documents, intake
from tasksync.github.client import Client
from tasksync.github.model import MARKER, Backlog, Comment, Issue, Label, Repo
from tasksync.github.replies import (
    CommentNode,
    CreatedNode,
    IssueNode,
    LabelledNode,
    Named,
    Page,
    RepositoryNode,
    parse,
)

MAX_ISSUES = 20_000
LOOKUPS_PER_REQUEST = 50

_PAGE_SIZES = (100, 50, 25, 10)
_OPTIONAL_FIELDS = ("blockedBy", "closedByPullRequestsReferences", "parent")


class _NoViewer(Denied):
    """Some app tokens may not ask who they are."""


class Reader:
    def __init__(self, client: Client, repo: Repo, label: str, progress_label: str) -> None:
        self._client, self._repo = client, repo
        self._label, self._progress = label, progress_label
        self._lacks: tuple[str, ...] = ()
        # A page that outlasted our own deadline would do so again, so go on from a smaller one.
        self._sizes = list(_PAGE_SIZES[backoff.load(repo.host).timeouts() :] or _PAGE_SIZES[-1:])
        owner, _, name = repo.name.partition("/")
        self._where = {"owner": owner, "name": name}

    async def backlog(self) -> Backlog:
        viewer, first = await self._first_page()
        spellings = first.progress_like if first.progress is None else [first.progress]
        progress = _named(spellings, self._progress)
        backlog = _with_rights(Backlog(first.name_with_owner), first)._replace(
            viewer=viewer.login.removesuffix("[bot]"),  # as events spell it
            viewer_id=viewer.id,
            progress_label=progress,
            lacks=self._lacks,
        )
        if first.label is None:
            return backlog
        if first.label.open.total_count > MAX_ISSUES:
            raise Refused(
                f"{first.label.open.total_count:,} open issues carry the label, and tasksync "
                f"handles {MAX_ISSUES:,}. Use a narrower label."
            )
        nodes = [parse(IssueNode, node) for node in first.label.closed]
        page, issues = first.label.open, {}
        cursors: set[str | None] = set()
        while True:
            for node in (*nodes, *page.of(IssueNode)):
                issues[node.number] = self._issue(node, backlog)
            if not page.page_info.has_next_page:
                break
            _check_progress(page, cursors)
            data = await self._backlog_page(after=page.page_info.end_cursor, viewer=False)
            nodes, page = [], parse(Page, data, "repository", "label", "open")
        return backlog._replace(
            label=Label(first.label.id, first.label.name),
            issues=issues,
            highest=max([0, *issues, *(node.number for node in first.newest)]),
        )

    async def look_up(self, backlog: Backlog, numbers: Iterable[int]) -> Backlog:
        """The backlog with these issues as they are now."""
        waiting, issues, gone = sorted(numbers), dict(backlog.issues), dict(backlog.gone)
        self._lacks = self._lacks or backlog.lacks
        spelling = backlog.progress_label.name if backlog.progress_label else self._progress
        while waiting:
            some = waiting[: min(LOOKUPS_PER_REQUEST, self._sizes[0])]
            common = {**self._where, "progress": spelling}
            try:
                data = await self._ask(*[("lookup", {**common, "number": n}) for n in some])
            except Overloaded:
                if len(some) <= _PAGE_SIZES[-1] or not self._shrink():
                    raise
                continue
            del waiting[: len(some)]
            for index, number in enumerate(some):
                found = parse(RepositoryNode, data, documents.alias(index))
                backlog = _with_rights(backlog, found)
                node = parse(IssueNode, found.issue) if found.issue else None
                issues.pop(number, None)
                gone.pop(number, None)
                if (
                    not node
                    or not node.repository
                    or node.repository.name_with_owner != backlog.name
                ):
                    gone[number] = "it is deleted or transferred, or never was"
                elif not intake.has_label(node.labels, self._label):
                    gone[number] = "it does not carry the label"
                else:
                    issues[number] = self._issue(node, backlog)
        return backlog._replace(issues=issues, gone=gone, highest=max([backlog.highest, *issues]))

    async def comments(self, number: int) -> list[Comment]:
        pages = self._pages("comments", {"number": number}, "issue", "comments")
        return [intake.comment_from(node) async for page in pages for node in page.of(CommentNode)]

    async def closed_in_progress(self, progress: Label) -> list[int]:
        pages = self._pages("closed_in_progress", {"progress": progress.name}, "label", "issues")
        nodes = [node async for page in pages for node in page.of(LabelledNode)]
        return [node.number for node in nodes if intake.has_label(node.labels, self._label)]

    async def published_as(self, key: str, login: str, since: float) -> int | None:
        """The issue whose body has this marker, among those made since then."""
        async for page in self._pages("created_by", {"login": login or None}, "issues"):
            for node in page.of(CreatedNode):
                if key in re.findall(MARKER, node.body):
                    return node.number
                if node.created_at.timestamp() < since:
                    return None
        return None

    def _issue(self, node: IssueNode, backlog: Backlog) -> Issue:
        return intake.issue_from(node, backlog.name, self._label, self._progress)

    async def _first_page(self) -> tuple[Named, RepositoryNode]:
        try:
            data = await self._backlog_page(after=None, viewer=True)
        except _NoViewer:
            data = await self._backlog_page(after=None, viewer=False)
        found = parse(RepositoryNode, data, "repository")
        spelling = _named(found.labels_like, self._label)
        if found.label is None and spelling and spelling.name != self._label:
            self._label = spelling.name
            return await self._first_page()
        return parse(Named, data.get("viewer") or {}), found

    async def _backlog_page(self, *, after: str | None, viewer: bool) -> dict[str, Any]:
        names = {**self._where, "label": self._label, "progress": self._progress}
        paging = {"after": after, "opening": after is None, "viewer": viewer}
        while True:
            sizes = {"size": self._sizes[0], "closedSize": self._sizes[0] // 4}
            try:
                return await self._ask(("backlog", {**names, **paging, **sizes}))
            except Overloaded:
                if not self._shrink():
                    raise

    def _shrink(self) -> bool:
        can = len(self._sizes) > 1
        if can:
            del self._sizes[0]
        return can

    async def _pages(self, name: str, values: Mapping[str, Any], *path: str) -> AsyncIterator[Page]:
        after: str | None = None
        cursors: set[str | None] = set()
        while True:
            data = await self._ask((name, {**self._where, **values, "after": after}))
            page = parse(Page, data, "repository", *path)
            yield page
            if not page.page_info.has_next_page:
                return
            _check_progress(page, cursors)
            after = page.page_info.end_cursor

    async def _ask(self, *calls: documents.Call) -> dict[str, Any]:
        if calls[0][0] == "lookup":
            answer = await self._client.read(documents.batch(calls, self._lacks))
        else:
            answer = await self._client.read(documents.single(calls[0], self._lacks))
        errors = [error for error in answer.errors if not _is_harmless(error)]
        if lacking := _unknown_fields(errors, self._lacks):
            self._lacks = tuple(sorted(self._lacks + lacking))
            return await self._ask(*calls)
        if errors:
            raise self._explain(errors[0])
        return answer.data

    def _explain(self, error: Mapping[str, Any]) -> TasksyncError:
        kind, said, name = error.get("type"), self._client.said(error), self._repo.name
        if (error.get("extensions") or {}).get("saml_failure") or "SAML" in said:
            return Denied(
                f"{name} is behind SAML single sign-on. Authorize the token for the "
                "organization in GitHub's settings, or run `gh auth refresh`."
            )
        if kind == "FORBIDDEN" and error.get("path") == ["viewer"]:
            return _NoViewer(said)
        if kind in ("NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES"):
            return Denied(
                f"Cannot read the issues of {name}: {said}. Check the name, and that the token "
                "may read its issues and pull requests."
            )
        heavy = kind == "RESOURCE_LIMITS_EXCEEDED" or re.search(
            "timeout|executing your query", said
        )
        return (Overloaded if heavy else Unreachable)(
            f"GitHub could not answer: {said}. Try again later with `tasksync sync`."
        )


def _named(labels: Sequence[Named], name: str) -> Label | None:
    return next((Label(x.id, x.name) for x in labels if intake.has_label([x], name)), None)


def _with_rights(backlog: Backlog, node: RepositoryNode) -> Backlog:
    return backlog._replace(
        name=node.name_with_owner,
        id=node.id,
        archived=node.is_archived,
        permission=node.viewer_permission or "",
        default_branch=node.default_branch_ref.name if node.default_branch_ref else "",
        progress_label=Label(node.progress.id, node.progress.name) if node.progress else None,
    )


def _check_progress(page: Page, cursors: set[str | None]) -> None:
    if page.page_info.end_cursor in cursors or page.page_info.end_cursor is None:
        raise Unreachable("GitHub's pages go round in a circle. Try again later.")
    cursors.add(page.page_info.end_cursor)


def _is_harmless(error: Mapping[str, Any]) -> bool:
    """Whether the error only says that an issue is gone, or that an edge leads out of sight."""
    path = error.get("path") or []
    if error.get("type") == "NOT_FOUND" and path[1:] == ["issue"] and path[0] != "repository":
        return True
    # Only where the null stops there. A refused `blockedBy` as a whole would null its issue.
    last = ".".join(map(str, path[-3:]))
    confined = re.search(r"(blockedBy|pulls)\.nodes\.\d+$|(parent|pulls|defaultBranchRef)$", last)
    return bool(confined) and error.get("type") in ("FORBIDDEN", "NOT_FOUND")


def _unknown_fields(errors: list[dict[str, Any]], known: tuple[str, ...]) -> tuple[str, ...]:
    words = " ".join(str(error.get("message")) for error in errors)
    pattern = "[Ff]ield '{}' (?:doesn't exist )?on type 'Issue'"
    return tuple(
        name
        for name in _OPTIONAL_FIELDS
        if name not in known and re.search(pattern.format(name), words)
    )
