"""Open a pull request, and find the one that a branch has."""

from typing import Any, NamedTuple

from tasksync.errors import Refused, Unreachable
from tasksync.github import documents
from tasksync.github.client import Client
from tasksync.github.model import Backlog
from tasksync.github.queries import Queries
from tasksync.github.replies import OpenedPrNode, Page, parse
from tasksync.github.repo import Repo


class Opened(NamedTuple):
    id: str
    number: int
    url: str
    state: str
    merge_method: str  # one that the repository allows


class Unfit(Refused):
    """GitHub will not do that with this branch or pull request, whoever asks."""


def of_branch(client: Client, repo: Repo, branch: str) -> Opened | None:
    """Open, merged or closed. A fork's branch of the same name is another branch."""
    data = Queries(client, repo).one("prs_of_branch", {"branch": branch}).data
    nodes = parse(Page[OpenedPrNode], data, "repository", "ofBranch").seen
    return next((_opened(node) for node in nodes if not node.is_cross_repository), None)


def create(client: Client, backlog: Backlog, branch: str, title: str, body: str) -> Opened:
    where = {"repository": backlog.id, "base": backlog.default_branch, "branch": branch}
    remedy = (
        "Use a token that may write pull requests. In Actions, also allow workflows to create "
        "them in the repository's settings. The next `tasksync run` opens it."
    )
    call = ("create_pr", {**where, "title": title, "body": body})
    data = _write(client, call, f"open a pull request for {branch}", remedy)
    return _opened(parse(OpenedPrNode, data, "createPullRequest", "pullRequest"))


def enable_auto_merge(client: Client, pr: Opened) -> None:
    call = ("enable_auto_merge", {"pr": pr.id, "method": pr.merge_method})
    _write(client, call, "turn auto-merge on", "Merge it by hand.")


def _opened(node: OpenedPrNode) -> Opened:
    other = "SQUASH" if node.repository.squash_merge_allowed else "REBASE"
    method = "MERGE" if node.repository.merge_commit_allowed else other
    return Opened(node.id, node.number, node.url, node.state, method)


def _write(client: Client, call: documents.Call, what: str, remedy: str) -> dict[str, Any]:
    answer = client.write(documents.single(call))
    for error in answer.errors:
        said = client.said(error)
        if error.get("type") == "UNPROCESSABLE":
            raise Unfit(f"GitHub refused to {what}: {said}")
        if error.get("type") in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
            raise Refused(f"GitHub refused to {what}: {said}. {remedy}")
        raise Unreachable(f"Could not {what}: {said}. Run `tasksync run` again.")
    return answer.data
