"""The mutations that the demo does not make, and GitHub's rules on who may make which."""

from typing import Any

from tasksync.fake_github import mutations
from tasksync.fake_github.mutations import Input, check_length, find, label, refusal
from tasksync.fake_github.nodes import Node, failure
from tasksync.fake_github.resolvers import issue_node
from tests.support.github import remote
from tests.support.github.repository import Issue, PullRequest, Repository
from tests.support.github.resolvers import View, pull_node
from tests.support.github.reviews import not_accessible

_NEED_WRITE = (
    "createLabel",
    "createPullRequest",
    "enablePullRequestAutoMerge",
    "disablePullRequestAutoMerge",
    "updatePullRequest",
    "requestReviewsByLogin",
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
        key, change = _MUTATIONS[name]
        target = _pull_of(view, input[key]) or find(view, input[key])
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


def _pull_of(view: View, id: str) -> PullRequest | None:
    """By its own id, or that of one of its threads."""
    pulls = (pull for repo in view.repositories for pull in repo.all_pulls())
    return next((pull for pull in pulls if id in (pull.id, *(x.id for x in pull.threads))), None)


def _add_blocker(view: View, issue: Issue, input: Input) -> None:
    blocker = find(view, input["blockingIssueId"])
    if blocker is issue:
        raise refusal("Validation failed: Target issue cannot be the same as the source issue")
    if blocker in issue.blockers:
        raise refusal("Validation failed: Target issue has already been taken")
    issue.blockers.append(blocker)


def _add_sub_issue(view: View, issue: Issue, input: Input) -> None:
    child = find(view, input.get("subIssueId"))
    if child is issue:
        raise refusal("Sub issue cannot be the same as the parent issue")
    if child.parent is issue or (child.parent and not input.get("replaceParent")):
        raise refusal(
            "Issue may not contain duplicate sub-issues and Sub issue may only have one parent"
        )
    child.parent = issue


def _create_issue(view: View, repo: Repository, input: Input) -> Node:
    parent = find(view, input["parentIssueId"]) if input.get("parentIssueId") else None
    issue = repo.open(input["title"], input.get("body") or "", (), view.viewer)
    if view.permission(repo) != "READ":
        label(view, issue, input)
    issue.parent = parent
    return {"issue": issue_node(view, issue)}


def _create_pull(view: View, repo: Repository, input: Input) -> Node:
    head, base = input["headRefName"], input["baseRefName"]
    if any(one.head == head and one.state == "OPEN" for one in repo.pulls.values()):
        raise refusal(f"A pull request already exists for {repo.name.partition('/')[0]}:{head}.")
    if input.get("draft") and not repo.drafts:
        raise refusal("Draft pull requests are not supported in this repository.")
    check_length(input)
    if repo.refuses_for_now("createPullRequest", head):
        blank = "Head sha can't be blank, Base sha can't be blank"
        raise refusal(f"{blank}, No commits between {base} and {head}, Head ref must be a branch")
    if repo.remote:
        for side, branch in (("Head", head), ("Base", base)):
            if not remote.tip(repo.remote, branch):
                raise refusal(f"{side} sha can't be blank, {side} ref must be a branch")
        if not remote.is_ahead(repo.remote, head, base):
            raise refusal(f"No commits between {base} and {head}")
    pull = repo.open_pr(input["title"], input.get("body") or "", head, base, view.viewer)
    pull.draft = bool(input.get("draft"))
    return {"pullRequest": pull_node(view, pull)}


def _enable_auto_merge(view: View, pull: PullRequest, input: Input) -> None:
    if pull.state != "OPEN":
        raise refusal("Pull request is closed")
    if pull.draft or pull.stack:
        raise refusal("Auto merge is not available for a draft or in a stack")
    if pull.repository.refuses_for_now("enablePullRequestAutoMerge", pull.head):
        raise refusal("Pull request Pull request is in unstable status")
    if (method := input.get("mergeMethod", "MERGE")) not in pull.repository.merge_methods:
        raise refusal(f"Merge method {method.lower()} is not allowed on this repository")
    pull.auto_merge, pull.auto_merge_method = True, method


def _disable_auto_merge(view: View, pull: PullRequest, input: Input) -> None:
    if not pull.auto_merge:
        raise refusal("Can't disable auto-merge for this pull request.")
    pull.auto_merge = False


def _update_pull(view: View, pull: PullRequest, input: Input) -> None:
    check_length(input)
    base, bare = input.get("baseRefName") or pull.base, pull.repository.remote
    if base != pull.base:
        if pull.state != "OPEN" or pull.stack:
            raise refusal("Cannot change the base branch of a closed or stacked pull request.")
        if bare and not remote.tip(bare, base):
            raise refusal(f"Proposed base branch '{base}' was not found")
    pull.edit(input.get("body"), view.viewer, input.get("title") or "", base)


def _make_draft(view: View, pull: PullRequest, input: Input) -> None:
    if not pull.repository.drafts:
        words = f"{view.viewer} does not have permission to convert the pull request to draft."
        raise failure("FORBIDDEN", words)
    pull.draft = True


def _reply(view: View, pull: PullRequest, input: Input) -> None:
    check_length(input)
    view.threads()[input["pullRequestReviewThreadId"]][1].reply(input["body"], view.viewer)
    pull.review("COMMENTED", view.viewer)


def _request_reviews(view: View, pull: PullRequest, input: Input) -> None:
    for login in input["userLogins"]:
        if login == pull.author:
            raise refusal("Review cannot be requested from pull request author.")
        if login not in view.people(pull.repository):
            raise failure("NOT_FOUND", f"Could not resolve user with login '{login}'.")
    pull.reviewers = [*dict.fromkeys([*pull.reviewers, *input["userLogins"], *input["teamSlugs"]])]


_MUTATIONS = mutations.MUTATIONS | {
    "addBlockedBy": ("issueId", _add_blocker),
    "addSubIssue": ("issueId", _add_sub_issue),
    "createIssue": ("repositoryId", _create_issue),
    "createPullRequest": ("repositoryId", _create_pull),
    "enablePullRequestAutoMerge": ("pullRequestId", _enable_auto_merge),
    "disablePullRequestAutoMerge": ("pullRequestId", _disable_auto_merge),
    "updatePullRequest": ("pullRequestId", _update_pull),
    "convertPullRequestToDraft": ("pullRequestId", _make_draft),
    "addPullRequestReviewThreadReply": ("pullRequestReviewThreadId", _reply),
    "requestReviewsByLogin": ("pullRequestId", _request_reviews),
}
