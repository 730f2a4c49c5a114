"""Send the stored queries. A partial answer raises: it is never taken for a shorter list."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from tasksync.errors import TRY_AGAIN, Denied, Overloaded, TasksyncError, Unreachable
from tasksync.github import documents
from tasksync.github.client import Client
from tasksync.github.documents import Answer
from tasksync.github.model import Label
from tasksync.github.replies import Named, Page, at_path, parse
from tasksync.github.repo import Repo

T = TypeVar("T")

_CALLS_A_REQUEST = 50
_PRS_A_REQUEST = 25  # GitHub times out on the checks of more in a busy repository.
_OPTIONAL_FIELDS = (
    "blockedBy",
    "closedByPullRequestsReferences",
    "duplicateOf",
    "issueDependenciesSummary",
    "issueFieldValues",
    "isInMergeQueue",
    "parent",
    "subIssues",
    "subIssuesSummary",
)
# Refusals that null only what they name, which then counts as unknown.
_CONFINED = (
    r"(blockedBy|subIssues|pulls)\.nodes\.\d+$|\.issueFieldValues\b"
    r"|\.(parent|duplicateOf|pulls|defaultBranchRef|collaborators|milestones)$"
    r"|\.(pullRequest|signs|mergeCommit)$"
    r"|\.pullRequests$|\.statusCheckRollup\b|\.(pullRequest|signs)\.commits\b"
)


class NoViewer(Denied):
    """Some app tokens may not ask who they are."""


class Queries:
    def __init__(self, client: Client, repo: Repo) -> None:
        self.client, self._repo = client, repo
        self.lacks: tuple[str, ...] = ()  # fields that this server is too old to have
        self._most_calls = _CALLS_A_REQUEST
        owner, _, name = repo.name.partition("/")
        self._where = {"owner": owner, "name": name}

    def one(self, name: str, values: Mapping[str, Any]) -> Answer:
        request = documents.single((name, {**self._where, **values}), self.lacks)
        return self._checked(self.client.read(request)) or self.one(name, values)

    def several(self, calls: Sequence[documents.Call]) -> Answer:
        """One request. Each call's data is under `documents.alias` of its index."""
        placed = [(name, {**self._where, **values}) for name, values in calls]
        answer = self.client.read(documents.batch(placed, self.lacks))
        return self._checked(answer) or self.several(calls)

    def in_batches(
        self, calls: Sequence[documents.Call], most: int = _CALLS_A_REQUEST
    ) -> Iterator[tuple[Sequence[documents.Call], Answer]]:
        """In as few requests as will pass. One that is too much for GitHub is halved."""
        while calls:
            some = calls[: min(most, self._most_calls)]
            if any(name in ("pr", "pr_signs") for name, _ in some):
                some = some[:_PRS_A_REQUEST]
            try:
                answer = self.several(some)
            except Overloaded:
                if len(some) == 1:
                    raise
                self._most_calls = len(some) // 2
                continue
            calls = calls[len(some) :]
            yield some, answer

    def pages(
        self, name: str, values: Mapping[str, Any], *path: str, after: str | None = None
    ) -> Iterator[object]:
        """The raw pages of the list at `path`. One that is too much for GitHub is halved."""
        cursors, size = [after], 100
        while True:
            try:
                data = self.one(name, {**values, "size": size, "after": cursors[-1]}).data
            except Overloaded:
                if (size := size // 2) < 10:
                    raise
                continue
            page = parse(Page[Any], data, *path)
            yield at_path(data, *path)
            if not page.has_more:
                return
            cursors.append(next_cursor(page, cursors))

    def nodes(
        self, name: str, values: Mapping[str, Any], kind: type[Page[T]], *path: str
    ) -> Iterator[T]:
        for page in self.pages(name, values, "repository", *path):
            yield from parse(kind, page).seen

    def complete(
        self, begun: Any, name: str, values: Mapping[str, Any], *path: str, most: int | None = None
    ) -> bool:
        """Add the further pages, or `most` of them, to a raw list. False if it had no more."""
        if not begun or not (first := parse(Page[Any], begun)).has_more:
            return False
        further = self.pages(name, values, *path, after=next_cursor(first, ()))
        for raw in islice(further, most):
            begun["nodes"] = [*(begun["nodes"] or ()), *parse(Page[Any], raw).seen]
            begun["pageInfo"] = at_path(raw, "pageInfo")
        return True

    def label(self, name: str) -> Label | None:
        data = self.one("find_label", {"label": name}).data
        exact = parse(Named, at_path(data, "repository", "label") or {})
        return named([exact, *parse(Page[Named], data, "repository", "labels").seen], name)

    def _checked(self, answer: Answer) -> Answer | None:
        """None if it should be asked again, without fields that the server has just rejected."""
        errors = [error for error in answer.errors if not _is_harmless(error)]
        words = " ".join(str(error.get("message")) for error in errors)
        unknown = "[Ff]ield '{}' (?:doesn't exist )?on type '(?:Issue|PullRequest)'"
        lacking = {name for name in _OPTIONAL_FIELDS if re.search(unknown.format(name), words)}
        # A missing scope fails the whole query, with no path. Only the priority needs a rare one.
        if any(e.get("type") == "INSUFFICIENT_SCOPES" and not e.get("path") for e in errors):
            lacking.add("issueFieldValues")
        if lacking - set(self.lacks):
            self.lacks = tuple(sorted(lacking.union(self.lacks)))
            return None
        if errors:
            raise self._explain(errors[0])
        return answer

    def _explain(self, error: Mapping[str, Any]) -> TasksyncError:
        kind, said, name = error.get("type"), self.client.said(error), self._repo.name
        if (error.get("extensions") or {}).get("saml_failure") or "SAML" in said:
            return Denied(
                f"{name} is behind SAML single sign-on. Authorize the token for the "
                "organization in GitHub's settings, or run `gh auth refresh`."
            )
        if kind == "FORBIDDEN" and error.get("path") == ["viewer"]:
            return NoViewer(said)
        if kind in ("NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES"):
            return Denied(
                f"Cannot read the issues of {name}: {said}. Check the name, and that the token "
                f"from {self.client.token_source} may read its issues and pull requests."
            )
        heavy = kind == "RESOURCE_LIMITS_EXCEEDED" or re.search(
            "timeout|executing your query", said
        )
        return (Overloaded if heavy else Unreachable)(
            f"GitHub could not answer: {said}. {TRY_AGAIN}"
        )


def named(labels: Iterable[Named], name: str) -> Label | None:
    return next((Label(x.id, x.name) for x in labels if x.name.lower() == name.lower()), None)


def next_cursor(page: Page[Any], earlier: Sequence[str | None]) -> str:
    cursor = page.page_info.end_cursor if page.page_info else None
    if cursor is None or cursor in earlier:
        raise Unreachable("GitHub's pages go round in a circle. Try again later.")
    return cursor


def _is_harmless(error: Mapping[str, Any]) -> bool:
    """Whether the error only says that an issue is gone, or that some part is out of sight."""
    path = error.get("path") or []
    if error.get("type") == "NOT_FOUND" and path[1:] == ["issue"] and path[0] != "repository":
        return True
    if error.get("type") == "NOT_FOUND" and "resolve to a node" in str(error.get("message")):
        return True  # A comment has been deleted since it was read.
    refused = error.get("type") in ("FORBIDDEN", "NOT_FOUND", "INSUFFICIENT_SCOPES")
    return refused and re.search(_CONFINED, ".".join(map(str, path))) is not None
