"""The fake GitHub's mutations, with GitHub's rules on who may make them."""

from collections.abc import Callable
from typing import Any

from graphql import GraphQLError

from tasksync.fake_github import remote
from tasksync.fake_github.nodes import Node, failure, not_accessible
from tasksync.fake_github.resolvers import issue_node, label_node, pull_node
from tasksync.fake_github.tracker import Issue, PullRequest, Repository
from tasksync.fake_github.view import View

Input = dict[str, Any]

_NEED_WRITE = (
    "createLabel",
    "createPullRequest",
    "enablePullRequestAutoMerge",
    "disablePullRequestAutoMerge",
    "updatePullRequest",
    "convertPullRequestToDraft",
)
_NEED_TRIAGE = (
    "closeIssue",
    "addLabelsToLabelable",
    "removeLabelsFromLabelable",
    "addBlockedBy",
    "addSubIssue",
)
_BARRED = {"READ": (*_NEED_TRIAGE, *_NEED_WRITE), "TRIAGE": _NEED_WRITE}


def mutation_root(view: View, applied: list[tuple[str, int]]) -> Node:
    """`applied` gets each mutation that goes through, with its target's number, or 0."""

    def mutate(info: Any, input: Input) -> Node:
        name = info.field_name
        key, kinds, change = _MUTATIONS[name]
        target = _find(view, input[key], *kinds)
        repo = target if isinstance(target, Repository) else target.repository
        on_pull = isinstance(target, PullRequest) or name == "createPullRequest"
        if (
            repo.archived
            or name in repo.forbidden
            or name in _BARRED.get(view.permission(repo) or "", ())
            or (on_pull and "pulls" in repo.hidden)
        ):
            raise not_accessible()
        payload = change(view, target, input)
        applied.append((name, 0 if target is repo else target.number))
        return payload or {}

    return dict.fromkeys(_MUTATIONS, mutate)


def _find(view: View, id: str | None, *kinds: type) -> Any:
    for repo in view.repositories:
        pulls = repo.all_pulls() if PullRequest in kinds else []
        known: list[Repository | Issue | PullRequest] = [repo, *repo.issues.values(), *pulls]
        for one in known:
            if one.id == id and isinstance(one, kinds):
                return one
    raise failure("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")


def _refusal(words: str) -> GraphQLError:
    return failure("UNPROCESSABLE", words)


def _names(repo: Repository, input: Input) -> list[str]:
    return [name for name, id in repo.labels.items() if id in (input.get("labelIds") or ())]


def _close(view: View, issue: Issue, input: Input) -> None:
    if id := input.get("duplicateIssueId"):
        if id == issue.id:
            raise _refusal("An issue cannot be a duplicate of itself")
        issue.duplicate_of = _find(view, id, Issue)
    issue.close(input.get("stateReason") or ("DUPLICATE" if id else "COMPLETED"), view.viewer)


def _label(view: View, issue: Issue, input: Input) -> None:
    for name in _names(issue.repository, input):
        issue.label(name, view.viewer)


def _unlabel(view: View, issue: Issue, input: Input) -> None:
    for name in _names(issue.repository, input):
        issue.unlabel(name, view.viewer)


def _assign(view: View, issue: Issue, input: Input) -> None:
    for id in input["assigneeIds"]:
        issue.assign(id.removeprefix("U_"), view.viewer)


def _comment(view: View, subject: Issue | PullRequest, input: Input) -> None:
    if subject.locked and view.permission(subject.repository) in ("READ", "TRIAGE"):
        raise _refusal("Unable to create comment because issue is locked.")
    _check_length(input)
    subject.comment(input["body"], view.viewer)


def _check_length(input: Input) -> None:
    if len(input.get("body") or "") > 65_536:
        raise _refusal("Body is too long (maximum is 65536 characters)")


def _add_blocker(view: View, issue: Issue, input: Input) -> None:
    blocker = _find(view, input["blockingIssueId"], Issue)
    if blocker is issue:
        raise _refusal("Validation failed: Target issue cannot be the same as the source issue")
    if blocker in issue.blockers:
        raise _refusal("Validation failed: Target issue has already been taken")
    issue.blockers.append(blocker)


def _add_sub_issue(view: View, issue: Issue, input: Input) -> None:
    child = _find(view, input.get("subIssueId"), Issue)
    if child is issue:
        raise _refusal("Sub issue cannot be the same as the parent issue")
    if child.parent is issue or (child.parent and not input.get("replaceParent")):
        raise _refusal(
            "Issue may not contain duplicate sub-issues and Sub issue may only have one parent"
        )
    child.parent = issue


def _create_label(view: View, repo: Repository, input: Input) -> Node:
    if input["name"].lower() in map(str.lower, repo.labels):
        raise _refusal("Name has already been taken")
    repo.add_label(input["name"])
    return {"label": label_node(view, repo, input["name"])}


def _create_issue(view: View, repo: Repository, input: Input) -> Node:
    parent = _find(view, input["parentIssueId"], Issue) if input.get("parentIssueId") else None
    issue = repo.open(input["title"], input.get("body") or "", (), view.viewer)
    if view.permission(repo) != "READ":
        _label(view, issue, input)
    issue.parent = parent
    return {"issue": issue_node(view, issue)}


def _create_pull(view: View, repo: Repository, input: Input) -> Node:
    head, base = input["headRefName"], input["baseRefName"]
    if any(one.head == head and one.state == "OPEN" for one in repo.pulls.values()):
        raise _refusal(f"A pull request already exists for {repo.name.partition('/')[0]}:{head}.")
    if input.get("draft") and not repo.drafts:
        raise _refusal("Draft pull requests are not supported in this repository.")
    _check_length(input)
    if repo.remote:
        for side, branch in (("Head", head), ("Base", base)):
            if not remote.tip(repo.remote, branch):
                raise _refusal(f"{side} sha can't be blank, {side} ref must be a branch")
        if not remote.is_ahead(repo.remote, head, base):
            raise _refusal(f"No commits between {base} and {head}")
    pull = repo.open_pr(input["title"], input.get("body") or "", head, base, view.viewer)
    pull.draft = bool(input.get("draft"))
    return {"pullRequest": pull_node(view, pull)}


def _enable_auto_merge(view: View, pull: PullRequest, input: Input) -> None:
    if pull.state != "OPEN":
        raise _refusal("Pull request is closed")
    if pull.draft or pull.stack:
        raise _refusal("Auto merge is not available for a draft or in a stack")
    if (method := input.get("mergeMethod", "MERGE")) not in pull.repository.merge_methods:
        raise _refusal(f"Merge method {method.lower()} is not allowed on this repository")
    pull.auto_merge, pull.auto_merge_method = True, method


def _disable_auto_merge(view: View, pull: PullRequest, input: Input) -> None:
    if not pull.auto_merge:
        raise _refusal("Can't disable auto-merge for this pull request.")
    pull.auto_merge = False


def _update_pull(view: View, pull: PullRequest, input: Input) -> None:
    _check_length(input)
    base, bare = input.get("baseRefName") or pull.base, pull.repository.remote
    if base != pull.base:
        if pull.state != "OPEN" or pull.stack:
            raise _refusal("Cannot change the base branch of a closed or stacked pull request.")
        if bare and not remote.tip(bare, base):
            raise _refusal(f"Proposed base branch '{base}' was not found")
    pull.edit(input.get("body"), view.viewer, input.get("title") or "", base)


def _make_draft(view: View, pull: PullRequest, input: Input) -> None:
    if not pull.repository.drafts:
        words = f"{view.viewer} does not have permission to convert the pull request to draft."
        raise failure("FORBIDDEN", words)
    pull.draft = True


# The input that names the target, what the target may be, and the change.
_MUTATIONS: dict[str, tuple[str, list[type], Callable[[View, Any, Input], Node | None]]] = {
    "closeIssue": ("issueId", [Issue], _close),
    "addComment": ("subjectId", [Issue, PullRequest], _comment),
    "addLabelsToLabelable": ("labelableId", [Issue], _label),
    "removeLabelsFromLabelable": ("labelableId", [Issue], _unlabel),
    "addAssigneesToAssignable": ("assignableId", [Issue], _assign),
    "addBlockedBy": ("issueId", [Issue], _add_blocker),
    "addSubIssue": ("issueId", [Issue], _add_sub_issue),
    "createLabel": ("repositoryId", [Repository], _create_label),
    "createIssue": ("repositoryId", [Repository], _create_issue),
    "createPullRequest": ("repositoryId", [Repository], _create_pull),
    "enablePullRequestAutoMerge": ("pullRequestId", [PullRequest], _enable_auto_merge),
    "disablePullRequestAutoMerge": ("pullRequestId", [PullRequest], _disable_auto_merge),
    "updatePullRequest": ("pullRequestId", [PullRequest], _update_pull),
    "convertPullRequestToDraft": ("pullRequestId", [PullRequest], _make_draft),
}
