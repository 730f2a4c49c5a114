"""The tracker as GraphQL objects. graphql-core calls each function that it finds in a field."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from graphql import GraphQLError

from tasksync.fake_github.conversation import Happened
from tasksync.fake_github.nodes import (
    Node,
    authored,
    comments,
    connection,
    failure,
    page,
    person,
)
from tasksync.fake_github.tracker import Issue, Repository
from tasksync.fake_github.view import View

_EVENTS = {
    "LABELED_EVENT": "LabeledEvent",
    "REOPENED_EVENT": "ReopenedEvent",
    "RENAMED_TITLE_EVENT": "RenamedTitleEvent",
}


def query_root(view: View) -> Node:
    def repository(_: object, owner: str, name: str) -> Node:
        found = view.by_name.get(f"{owner}/{name}".lower())
        if not found or not found.readable:
            words = f"Could not resolve to a Repository with the name '{owner}/{name}'."
            raise failure("NOT_FOUND", words)
        return _repository(view, found)

    return {"viewer": {"id": f"U_{view.viewer}", "login": view.viewer}, "repository": repository}


def ordered(items: Sequence[Issue], node: Any, **arguments: Any) -> Node:
    order = arguments.get("orderBy") or {"field": "CREATED_AT", "direction": "ASC"}
    by_update, sign = order["field"] == "UPDATED_AT", 1 if order["direction"] == "ASC" else -1

    def key(one: Issue) -> int:
        return sign * ((int(one.updated_at * 1e6) << 32 if by_update else 0) + one.number)

    return page(items, node, key, **arguments)


def _issues(view: View, repo: Repository, **arguments: Any) -> Node:
    chosen, filters = list(repo.issues.values()), arguments.get("filterBy") or {}
    if states := arguments.get("states"):
        chosen = [one for one in chosen if one.state in states]
    if labels := set(arguments.get("labels") or ()):
        chosen = [one for one in chosen if not labels.isdisjoint(one.labels)]
    if (author := filters.get("createdBy")) is not None:
        chosen = [one for one in chosen if one.author == author]
    if since := filters.get("since"):
        earliest = datetime.fromisoformat(since).timestamp() - view.skew
        chosen = [one for one in chosen if one.updated_at >= earliest]
    return ordered(chosen, partial(issue_node, view), **arguments)


def _repository(view: View, repo: Repository) -> Node:
    def issue(_: object, number: int) -> Node:
        if number not in repo.issues:
            raise no_such("an Issue", number)
        return issue_node(view, repo.issues[number])

    def labels(_: object, query: str = "", **paging: Any) -> Node:
        names = [name for name in repo.labels if query.lower() in name.lower()]
        return page(names, partial(label_node, view, repo), **paging)

    def milestones(_: object, **paging: Any) -> Node:
        used = (one.milestone for one in list(repo.issues.values()) if one.milestone)
        titles = list(dict.fromkeys([*repo.milestones, *used]))
        return page(titles, partial(_milestone, view, repo), **paging)

    def collaborators(_: object, login: str | None = None, **paging: Any) -> Node:
        is_app = view.permission(repo) is None
        if "collaborators" in repo.hidden or not (is_app or view.may_push(repo, view.viewer)):
            raise failure("FORBIDDEN", "Must have push access to view repository collaborators.")
        edges = [
            {"permission": permission, "node": person(name)}
            for name, permission in view.people(repo).items()
            if permission
            and repo.lists_collaborators
            and (login is None or login.lower() == name.lower())
        ]
        found = page(edges, dict, **paging)
        return {"edges": found["nodes"], "pageInfo": found["pageInfo"]}

    return {
        "id": repo.id,
        "nameWithOwner": repo.name,
        "isArchived": repo.archived,
        "viewerPermission": view.permission(repo),
        "defaultBranchRef": {"name": repo.default_branch},
        # Case-sensitive, the harder of the two things that GitHub might be.
        "label": lambda _, name: label_node(view, repo, name) if name in repo.labels else None,
        "labels": labels,
        "issue": issue,
        "issues": lambda _, **arguments: _issues(view, repo, **arguments),
        "hasIssuesEnabled": repo.has_issues,
        "milestones": milestones,
        "pullRequests": connection([], dict),
        "collaborators": collaborators,
        **view.more_of(repo),
    }


def no_such(kind: str, number: int) -> GraphQLError:
    return failure("NOT_FOUND", f"Could not resolve to {kind} with the number of {number}.")


def label_node(view: View, repo: Repository, name: str) -> Node:
    return {
        "id": repo.labels.get(name, "deleted"),
        "name": name,
        "issues": lambda _, **arguments: _issues(view, repo, labels=[name], **arguments),
    }


def shared_fields(view: View, one: Issue, folder: str) -> Node:
    repo = one.repository
    url, edits = f"https://github.com/{repo.name}/{folder}/{one.number}", one.events("Edit")
    return {
        "id": one.id,
        "number": one.number,
        "url": url,
        "title": one.title,
        "body": one.body,
        "state": one.state,
        "locked": one.locked,
        "createdAt": lambda _: view.time(one.created_at),
        "updatedAt": view.time(one.updated_at),
        "lastEditedAt": view.time(edits[-1].at) if edits else None,
        "repository": lambda _: _repository(view, repo),
        "comments": lambda _, **paging: comments(
            view, repo, f"{url}#issuecomment-", one.events("Comment"), **paging
        ),
        **authored(view, repo, one.author),
    }


def issue_node(view: View, issue: Issue) -> Node:
    repo, edits = issue.repository, issue.events("Edit")
    blockers = [one for one in issue.blockers if one.exists]
    related = partial(_related, view)

    def happened(event: Happened) -> Node:
        return {
            "__typename": event.kind,
            "id": event.id,
            "createdAt": view.time(event.at),
            "actor": person(event.by),
            "label": label_node(view, repo, event.what),
        }

    def timeline(_: object, itemTypes: list[str], last: int) -> Node:
        return page(issue.events(*(_EVENTS[kind] for kind in itemTypes)), happened, last=last)

    def progress(_: object) -> Node:
        states = [one.state for one in view.children.get(issue, ())]
        return {"total": len(states), "completed": states.count("CLOSED")}

    return {
        **shared_fields(view, issue, "issues"),
        "stateReason": issue.reason,
        "viewerDidAuthor": issue.author == view.viewer,
        "userContentEdits": connection(
            edits[::-1], lambda edit: {"editedAt": view.time(edit.at), "editor": person(edit.by)}
        ),
        "milestone": _milestone(view, repo, issue.milestone) if issue.milestone else None,
        "labels": connection(issue.labels, partial(label_node, view, repo)),
        "assignees": connection(issue.assignees, person),
        "issueFieldValues": connection(list(issue.fields.items()), _field_value),
        "parent": lambda _: related(issue.parent),
        "duplicateOf": lambda _: related(issue.duplicate_of),
        "subIssues": lambda _, **paging: page(view.children.get(issue, []), related, **paging),
        "subIssuesSummary": progress,
        "blockedBy": connection(blockers, related),
        "issueDependenciesSummary": {
            "blockedBy": sum(one.state == "OPEN" for one in blockers),
            "totalBlockedBy": len(blockers),
        },
        "closedByPullRequestsReferences": connection([], dict),
        "timelineItems": timeline,
        **view.more_of(issue),
    }


def _milestone(view: View, repo: Repository, title: str) -> Node:
    return {
        "title": title,
        "number": repo.milestones.setdefault(title, len(repo.milestones) + 1),
        "dueOn": view.time(repo.due[title]) if title in repo.due else None,
    }


def _field_value(entry: tuple[str, str]) -> Node:
    field = {"__typename": "IssueFieldSingleSelect", "name": entry[0]}
    return {"__typename": "IssueFieldSingleSelectValue", "name": entry[1], "field": field}


def _related(view: View, other: Issue | None) -> Node | GraphQLError | None:
    """An edge into a repository that the token cannot read is a null node with an error."""
    if not other or not other.exists:
        return None
    if not other.repository.readable:
        return failure("FORBIDDEN", "Not accessible")
    return issue_node(view, other)
