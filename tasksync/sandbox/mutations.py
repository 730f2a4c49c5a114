"""The sandbox's mutations, with GitHub's rules on who may make them."""

from collections.abc import Callable
from typing import Any

from tasksync.sandbox.resolvers import Node, failure, issue_node, label_node
from tasksync.sandbox.tracker import VIEWER, Issue, Repository

_TRIAGE = ("closeIssue", "addLabelsToLabelable", "removeLabelsFromLabelable")


def mutation_root(repositories: dict[str, Repository], applied: list[tuple[str, int]]) -> Node:
    """`applied` gets the name and the issue's number of each mutation that goes through."""

    def mutate(info: Any, input: dict[str, Any]) -> Node:
        name = info.field_name
        target = next(value for key, value in input.items() if key.endswith("Id"))
        for repo in repositories.values():
            issue = next((one for one in repo.issues.values() if one.id == target), None)
            if issue or repo.id == target:
                _authorise(repo, name)
                payload = _ON_ISSUE[name](issue, input) if issue else _ON_REPO[name](repo, input)
                applied.append((name, issue.number if issue else 0))
                return payload or {}
        raise failure("NOT_FOUND", f"Could not resolve to a node with the global id of '{target}'")

    return dict.fromkeys([*_ON_ISSUE, *_ON_REPO], mutate)


def _authorise(repo: Repository, name: str) -> None:
    barred = {"READ": (*_TRIAGE, "createLabel"), "TRIAGE": ("createLabel",)}
    if repo.archived or name in repo.forbidden or name in barred.get(repo.permission or "", ()):
        raise failure("FORBIDDEN", "Resource not accessible by personal access token")


def _names(repo: Repository, input: dict[str, Any]) -> list[str]:
    return [name for name, id in repo.labels.items() if id in input["labelIds"]]


def _label(issue: Issue, input: dict[str, Any]) -> None:
    for name in _names(issue.repository, input):
        issue.label(name, VIEWER)


def _unlabel(issue: Issue, input: dict[str, Any]) -> None:
    for name in _names(issue.repository, input):
        issue.unlabel(name, VIEWER)


def _assign(issue: Issue, input: dict[str, Any]) -> None:
    issue.assignees = list({*issue.assignees, *(id[2:] for id in input["assigneeIds"])})


def _comment(issue: Issue, input: dict[str, Any]) -> None:
    if len(input["body"]) > 65_536:
        raise failure("UNPROCESSABLE", "Body is too long (maximum is 65536 characters)")
    issue.comment(input["body"], VIEWER)


def _create_label(repo: Repository, input: dict[str, Any]) -> Node:
    if input["name"].lower() in map(str.lower, repo.labels):
        raise failure("UNPROCESSABLE", "Name has already been taken")
    repo.add_label(input["name"])
    return {"label": label_node(repo, input["name"])}


def _create_issue(repo: Repository, input: dict[str, Any]) -> Node:
    labels = [] if repo.permission == "READ" else _names(repo, input)
    return {"issue": issue_node(repo.open(input["title"], input["body"], labels, VIEWER))}


_ON_ISSUE: dict[str, Callable[[Issue, dict[str, Any]], Node | None]] = {
    "closeIssue": lambda issue, input: issue.close(input["stateReason"], VIEWER),
    "addComment": _comment,
    "addLabelsToLabelable": _label,
    "removeLabelsFromLabelable": _unlabel,
    "addAssigneesToAssignable": _assign,
}
_ON_REPO = {"createLabel": _create_label, "createIssue": _create_issue}
