"""The tracker as GraphQL objects. graphql-core calls each function that it finds in a field."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from graphql import GraphQLError

from tasksync.sandbox.tracker import VIEWER, Happened, Issue, Repository, association

T = TypeVar("T")
Node = dict[str, Any]

_EVENTS = {
    "LABELED_EVENT": "LabeledEvent",
    "REOPENED_EVENT": "ReopenedEvent",
    "RENAMED_TITLE_EVENT": "RenamedTitleEvent",
}


def failure(kind: str, message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"type": kind, "saml_failure": False})


def query_root(repositories: dict[str, Repository]) -> Node:
    def repository(_: object, owner: str, name: str) -> Node:
        found = repositories.get(f"{owner}/{name}".lower())
        if not found or not found.readable:
            words = f"Could not resolve to a Repository with the name '{owner}/{name}'."
            raise failure("NOT_FOUND", words)
        return _repository(found)

    return {"viewer": _person(VIEWER), "repository": repository}


def _page(items: Sequence[T], node: Callable[[T], Any], **paging: Any) -> Node:
    def nodes(_: object) -> list[Any]:
        if not 0 < size <= 100:
            raise failure("MISSING_PAGINATION_BOUNDARIES", "Give `first` or `last`, up to 100.")
        return [node(item) for item in (items[-size:] if "last" in paging else items[:size])]

    size, total = paging.get("first") or paging.get("last") or 0, len(items)
    # A cursor names an item, not a position, so a page does not slip when others come and go.
    key: Callable[[Any], int] = paging.get("key") or (lambda item: items.index(item))
    if after := paging.get("after"):
        items = [item for item in items if key(item) > int(after)]
    page = items[:size]

    def info(_: object) -> Node:
        return {"hasNextPage": len(items) > size, "endCursor": str(key(page[-1])) if page else None}

    return {"nodes": nodes, "totalCount": total, "pageInfo": info}


def _issues(issues: list[Issue], **arguments: Any) -> Node:
    states = arguments.pop("states", None) or ("OPEN", "CLOSED")
    author = (arguments.get("filterBy") or {}).get("createdBy")
    order = arguments["orderBy"]

    def key(issue: Issue) -> int:
        value = issue.number if order["field"] == "CREATED_AT" else int(issue.updated_at * 1e6)
        return value if order["direction"] == "ASC" else -value

    chosen = [one for one in issues if one.state in states and author in (None, one.author)]
    return _page(sorted(chosen, key=key), issue_node, key=key, **arguments)


def _repository(repo: Repository) -> Node:
    def issue(_: object, number: int) -> Node:
        if number not in repo.issues:
            raise failure(
                "NOT_FOUND", f"Could not resolve to an Issue with the number of {number}."
            )
        return issue_node(repo.issues[number])

    def labels(_: object, query: str, **paging: Any) -> Node:
        names = [name for name in repo.labels if query.lower() in name.lower()]
        return _page(names, lambda name: label_node(repo, name), **paging)

    return {
        "id": repo.id,
        "nameWithOwner": repo.name,
        "isArchived": repo.archived,
        "viewerPermission": repo.permission,
        "defaultBranchRef": {"name": "main"},
        # Case-sensitive, the harder of the two things that GitHub might be.
        "label": lambda _, name: label_node(repo, name) if name in repo.labels else None,
        "labels": labels,
        "issue": issue,
        "issues": lambda _, **arguments: _issues(list(repo.issues.values()), **arguments),
    }


def label_node(repo: Repository, name: str) -> Node:
    def issues(_: object, **arguments: Any) -> Node:
        return _issues([one for one in repo.issues.values() if name in one.labels], **arguments)

    return {"id": repo.labels.get(name, "deleted"), "name": name, "issues": issues}


def issue_node(issue: Issue) -> Node:
    repo, edits = issue.repository, issue.events("Edit")
    url = f"https://github.com/{repo.name}"

    def connection(items: Sequence[T], node: Callable[[T], Any]) -> Callable[..., Node]:
        return lambda _, **paging: _page(items, node, **paging)

    def happened(event: Happened) -> Node:
        return {
            "__typename": event.kind,
            "id": event.id,
            "createdAt": _time(event.at),
            "actor": _person(event.by),
            "label": label_node(repo, event.what),
            "url": f"{url}/issues/{issue.number}#issuecomment-{event.id}",
            "body": event.what,
            "isMinimized": False,
            "author": _person(event.by),
            "authorAssociation": association(event.by),
        }

    def timeline(_: object, itemTypes: list[str], last: int) -> Node:
        return _page(issue.events(*(_EVENTS[kind] for kind in itemTypes)), happened, last=last)

    return {
        "id": issue.id,
        "number": issue.number,
        "url": f"{url}/issues/{issue.number}",
        "title": issue.title,
        "body": issue.body,
        "state": issue.state,
        "stateReason": issue.reason,
        "createdAt": _time(issue.created_at),
        "updatedAt": _time(issue.updated_at),
        "lastEditedAt": _time(edits[-1].at) if edits else None,
        "userContentEdits": connection(
            edits[::-1], lambda edit: {"editedAt": _time(edit.at), "editor": _person(edit.by)}
        ),
        "author": _person(issue.author),
        "authorAssociation": association(issue.author),
        "milestone": issue.milestone and {"title": issue.milestone},
        "repository": lambda _: _repository(repo),
        "parent": lambda _: (
            _related(issue.parent) if issue.parent and issue.parent.exists else None
        ),
        "labels": connection(issue.labels, lambda name: label_node(repo, name)),
        "assignees": connection(issue.assignees, _person),
        "comments": connection(issue.events("Comment"), happened),
        "blockedBy": connection([one for one in issue.blockers if one.exists], _related),
        "closedByPullRequestsReferences": connection(
            list(issue.pulls), lambda n: {"url": f"{url}/pull/{n}", "state": issue.pulls[n]}
        ),
        "timelineItems": timeline,
    }


def _related(issue: Issue) -> Node | GraphQLError:
    """An edge into a repository that the token cannot read is a null node with an error."""
    return (
        issue_node(issue) if issue.repository.readable else failure("FORBIDDEN", "Not accessible")
    )


def _person(login: str | None) -> Node | None:
    return {"id": f"U_{login}", "login": login} if login else None


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")
