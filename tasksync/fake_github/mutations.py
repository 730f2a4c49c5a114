"""The fake GitHub's mutations of labels, comments and an issue's state."""

from collections.abc import Callable
from typing import Any

from graphql import GraphQLError

from tasksync.fake_github.nodes import Node, failure
from tasksync.fake_github.resolvers import label_node
from tasksync.fake_github.tracker import Issue, Repository
from tasksync.fake_github.view import View

Input = dict[str, Any]


def mutation_root(view: View) -> Node:
    def mutate(info: Any, input: Input) -> Node:
        key, change = MUTATIONS[info.field_name]
        return change(view, find(view, input[key]), input) or {}

    return dict.fromkeys(MUTATIONS, mutate)


def find(view: View, id: str | None) -> Any:
    for repo in view.repositories:
        known: list[Repository | Issue] = [repo, *repo.issues.values()]
        if found := next((one for one in known if one.id == id), None):
            return found
    raise failure("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")


def refusal(words: str) -> GraphQLError:
    return failure("UNPROCESSABLE", words)


def _names(repo: Repository, input: Input) -> list[str]:
    return [name for name, id in repo.labels.items() if id in (input.get("labelIds") or ())]


def _close(view: View, issue: Issue, input: Input) -> None:
    if id := input.get("duplicateIssueId"):
        if id == issue.id:
            raise refusal("An issue cannot be a duplicate of itself")
        issue.duplicate_of = find(view, id)
    issue.close(input.get("stateReason") or ("DUPLICATE" if id else "COMPLETED"), view.viewer)


def label(view: View, issue: Issue, input: Input) -> None:
    for name in _names(issue.repository, input):
        issue.label(name, view.viewer)


def _unlabel(view: View, issue: Issue, input: Input) -> None:
    for name in _names(issue.repository, input):
        issue.unlabel(name, view.viewer)


def _assign(view: View, issue: Issue, input: Input) -> None:
    for id in input["assigneeIds"]:
        issue.assign(id.removeprefix("U_"), view.viewer)


def _comment(view: View, subject: Issue, input: Input) -> None:
    if subject.locked and view.permission(subject.repository) in ("READ", "TRIAGE"):
        raise refusal("Unable to create comment because issue is locked.")
    check_length(input)
    subject.comment(input["body"], view.viewer)


def check_length(input: Input) -> None:
    if len(input.get("body") or "") > 65_536:
        raise refusal("Body is too long (maximum is 65536 characters)")


def _create_label(view: View, repo: Repository, input: Input) -> Node:
    if input["name"].lower() in map(str.lower, repo.labels):
        raise refusal("Name has already been taken")
    repo.add_label(input["name"])
    return {"label": label_node(view, repo, input["name"])}


# The input that names the target, and the change.
MUTATIONS: dict[str, tuple[str, Callable[[View, Any, Input], Node | None]]] = {
    "closeIssue": ("issueId", _close),
    "addComment": ("subjectId", _comment),
    "addLabelsToLabelable": ("labelableId", label),
    "removeLabelsFromLabelable": ("labelableId", _unlabel),
    "addAssigneesToAssignable": ("assignableId", _assign),
    "createLabel": ("repositoryId", _create_label),
}
