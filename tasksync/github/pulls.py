"""A run's writes to pull requests, and finding the one that a branch has."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from tasksync.errors import Refused
from tasksync.github import documents, intake, refusals
from tasksync.github.client import Client
from tasksync.github.model import DRAFT, Backlog
from tasksync.github.queries import Queries
from tasksync.github.refusals import Unprocessable as Unprocessable
from tasksync.github.replies import BranchRules, OpenedPrNode, Page, StackNode, at_path, parse
from tasksync.github.repo import Repo
from tasksync.text import incoming, screen

_MAX_TITLE = 256
_AT_ONCE = 10  # seconds between the deletion of a base and the close that it causes
_NEEDS_RIGHTS = "Use a token that may write pull requests."


class Opened(NamedTuple):
    id: str
    number: int
    url: str
    state: str
    # These two are raw, so that a person's edits can be written back. They are never for a model.
    title: str = ""
    body: str = ""
    base: str = ""
    head: str = ""
    branch: str = ""
    draft: bool = False  # also by its title, where the repository offers no drafts
    auto_merge: bool = False
    closed_by: str = ""
    merge_commit: str = ""
    author: str = ""
    queued: bool = False  # it is in the merge queue
    lost_its_base: bool = False  # GitHub closed it because its base was deleted; nobody rejected it
    repository: str = ""  # OWNER/NAME
    merge_methods: tuple[str, ...] = ()  # those that the repository allows, the preferred first


def of_branch(client: Client, repo: Repo, branch: str) -> Opened | None:
    """The open one, or else the newest. A fork's branch of the same name is another branch."""
    data = Queries(client, repo).one("prs_of_branch", {"branch": branch}).data
    nodes = parse(Page[OpenedPrNode], data, "repository", "ofBranch").seen
    ours = [_opened(node) for node in nodes if not node.is_cross_repository]
    return min(ours, key=lambda pr: pr.state != "OPEN", default=None)


def create(
    client: Client,
    backlog: Backlog,
    branch: str,
    title: str,
    body: str,
    *,
    base: str = "",
    draft: bool = False,
) -> Opened:
    where = {"repository": backlog.id, "base": base or backlog.default_branch, "branch": branch}
    remedy = (
        f"{_NEEDS_RIGHTS} In Actions, also allow workflows to create them in the repository's "
        "settings. The next `tasksync run` opens it."
    )
    call = ("create_pr", {**where, "title": title, "body": body, "draft": draft})
    answer = client.write(documents.batch([call]))
    try:
        refusals.raise_any(client, answer, f"open a pull request for {branch}", remedy)
    except Unprocessable as refusal:
        if not draft or "draft pull request" not in str(refusal).lower():
            raise
        return create(client, backlog, branch, _as_draft(title), body, base=base)
    return _opened(parse(OpenedPrNode, answer.data, documents.alias(0), "pullRequest"))


def update(client: Client, pr: Opened, *, body: str | None = None, base: str | None = None) -> None:
    body = body and screen.screened(body, but=pr.body)
    changes = {name: new for name, new in (("body", body), ("base", base)) if new is not None}
    if changes:
        _update(client, pr, changes)


def make_draft(client: Client, pr: Opened) -> None:
    """Where there are no drafts, GitHub only says "no permission". Then the title has to say it."""
    if pr.draft:
        return
    try:
        _write(client, ("make_draft", {"pr": pr.id}), "make a draft", _NEEDS_RIGHTS)
    except Refused:
        _update(client, pr, {"title": _as_draft(pr.title)})


def enable_auto_merge(client: Client, pr: Opened) -> None:
    if not (methods := _allowed_methods(client, pr)):
        raise Unprocessable(
            f"The rules of {pr.base} allow none of the repository's merge methods, so auto-merge "
            "stays off. Allow one in the repository's settings."
        )
    call = ("enable_auto_merge", {"pr": pr.id, "method": methods[0]})
    _write(client, call, "turn auto-merge on", "Merge it by hand.")


def disable_auto_merge(client: Client, pr: Opened) -> None:
    """It may be off already. `pr` cannot tell, since a person may have turned it on since."""
    call = ("disable_auto_merge", {"pr": pr.id})
    try:
        _write(client, call, "turn auto-merge off", f"Turn it off at {pr.url}.")
    except Refused:
        now = of_branch(client, Repo(client.host, pr.repository), pr.branch)
        if now is None or now.auto_merge:
            raise


def request_reviewers(client: Client, pr: Opened, reviewers: Sequence[str]) -> None:
    """Each is a login, or a team as "org/team". GitHub refuses them all if one is the author."""
    names = [name.strip().removeprefix("@") for name in reviewers]
    users = [name for name in names if "/" not in name and name.lower() != pr.author.lower()]
    teams = [name for name in names if "/" in name]
    if users or teams:
        call = ("request_reviews", {"pr": pr.id, "users": users, "teams": teams})
        remedy = f"{_NEEDS_RIGHTS} For a team, it must also read the organization's members."
        _write(client, call, f"request a review from {', '.join(users + teams)}", remedy)


def add_labels(client: Client, pr: Opened, names: Sequence[str]) -> None:
    """Those that the repository has are added, even if it lacks others."""
    queries = Queries(client, Repo(client.host, pr.repository))
    found = {name: queries.label(name) for name in names}
    if calls := [("label", {"issue": pr.id, "label": x.id}) for x in found.values() if x]:
        answer = client.write(documents.batch(calls))
        refusals.raise_any(client, answer, f"label pull request #{pr.number}", _NEEDS_RIGHTS)
    if missing := [name for name, label in found.items() if not label]:
        raise Unprocessable(
            f"{pr.repository} has no label {', '.join(map(repr, missing))}. A maintainer can "
            "create it, or take it out of `pr_labels`"
        )


def add_to_stack(client: Client, repo: Repo, numbers: Sequence[int]) -> bool:
    """Whether GitHub now has these, from bottom to top, as one stack. It is safe to repeat.

    False where stacks are turned off. A refusal raises.
    """
    if len(numbers) < 2:
        return False
    path, stack = f"repos/{repo.name}/stacks", _stack_of(client, repo, numbers[0])
    members = {member.number for member in stack.pull_requests} if stack else set()
    if not (missing := [number for number in numbers if number not in members]):
        return True
    if stack and stack.pull_requests[-1].state == "open":
        return client.rest(f"{path}/{stack.number}/add", {"pull_requests": missing}) is not None
    if stack:  # A rejected pull request keeps its place at the top, and nothing goes on it.
        unstack(client, repo, numbers[0])
    return client.rest(path, {"pull_requests": list(numbers)}) is not None


def unstack(client: Client, repo: Repo, number: int) -> None:
    """Dissolve the stack that has this pull request, if any. Only then can its base be changed."""
    if stack := _stack_of(client, repo, number):
        client.rest(f"repos/{repo.name}/stacks/{stack.number}/unstack", {})


def _stack_of(client: Client, repo: Repo, number: int) -> StackNode | None:
    if (listed := client.rest(f"repos/{repo.name}/stacks?pull_request={number}")) is None:
        return None
    found: object = listed
    with suppress(ValueError):  # `parse` explains a reply that is not JSON
        found = json.loads(listed)
    return next(iter(parse(Page[StackNode], {"nodes": found}).seen), None)


def requires_signatures(client: Client, repo: Repo, base: str) -> bool:
    branch = _rules(client, repo.name, base)
    is_protected = bool(branch.ref_update_rule and branch.ref_update_rule.requires_signatures)
    return is_protected or any(rule.type == "REQUIRED_SIGNATURES" for rule in branch.rules)


def _rules(client: Client, repository: str, branch: str) -> BranchRules:
    """Rules that the token cannot read, or that an older server lacks, forbid nothing."""
    owner, _, name = repository.partition("/")
    call = ("branch_rules", {"owner": owner, "name": name, "ref": f"refs/heads/{branch}"})
    data = client.read(documents.single(call)).data
    return parse(BranchRules, at_path(data, "repository", "ref") or {})


def _allowed_methods(client: Client, pr: Opened) -> list[str]:
    branch = _rules(client, pr.repository, pr.base)
    allowed = set(pr.merge_methods)
    if branch.ref_update_rule and branch.ref_update_rule.requires_linear_history:
        allowed.discard("MERGE")
    for rule in branch.rules:
        if rule.type == "REQUIRED_LINEAR_HISTORY":
            allowed.discard("MERGE")
        if rule.parameters and rule.parameters.allowed_merge_methods:
            allowed &= set(rule.parameters.allowed_merge_methods)
    return [method for method in pr.merge_methods if method in allowed]


def _as_draft(title: str) -> str:
    return (DRAFT + title)[:_MAX_TITLE]


def _update(client: Client, pr: Opened, changes: dict[str, str]) -> None:
    call = ("update_pr", {"pr": pr.id, **changes})
    _write(client, call, f"change pull request #{pr.number}", _NEEDS_RIGHTS)


def _opened(node: OpenedPrNode) -> Opened:
    repository, is_open = node.repository, node.state == "OPEN"
    methods = {
        "MERGE": repository.merge_commit_allowed,
        "SQUASH": repository.squash_merge_allowed,
        "REBASE": repository.rebase_merge_allowed,
    }
    closer = node.closings[-1].actor if node.closings and not is_open else None
    closed_at = node.closed_at.timestamp() if node.closed_at and not is_open else 0
    deletions = (event.created_at.timestamp() for event in node.base_deletions if event.created_at)
    return Opened(
        id=node.id,
        number=node.number,
        url=node.url,
        state=node.state,
        title=node.title,
        body=node.body,
        base=node.base_ref_name,
        head=node.head_ref_oid,
        branch=node.head_ref_name,
        draft=intake.is_draft(node),
        auto_merge=node.auto_merge_request is not None,
        closed_by=incoming.line(closer.login) if closer else "",
        merge_commit=node.merge_commit.oid if node.merge_commit else "",
        author=node.author.login if node.author else "",
        queued=node.is_in_merge_queue,
        lost_its_base=node.state == "CLOSED"
        and any(abs(at - closed_at) <= _AT_ONCE for at in deletions),
        repository=repository.name_with_owner,
        merge_methods=tuple(method for method, allowed in methods.items() if allowed),
    )


def _write(client: Client, call: documents.Call, what: str, remedy: str) -> None:
    refusals.raise_any(client, client.write(documents.single(call)), what, remedy)
