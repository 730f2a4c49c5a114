"""What the tests' GitHub shows beyond the demo's: pull requests, rules, lag and pictures."""

import html
import re
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from tasksync.fake_github import view as plain
from tasksync.fake_github.nodes import Node, connection, failure, page, person
from tasksync.fake_github.resolvers import no_such, ordered, shared_fields
from tests.support.github.pulls import PullRequest
from tests.support.github.repository import Issue, Repository
from tests.support.github.reviews import commit_node, feedback_fields, not_accessible, thread_node


@dataclass
class View(plain.View):
    origin: str = ""

    def more_of(self, one):
        return _of_issue(self, one) if isinstance(one, Issue) else _of_repository(self, one)

    def rendered(self, body: str) -> str:
        """An attachment gets a signed address, whose file name ends in the same id."""
        return re.sub(
            r"https://github\.com/user-attachments/assets/([0-9a-f-]{36})",
            lambda found: f'<img src="{self.origin}/signed/1/2-{found[1]}.png?a=b&amp;jwt=ok">',
            html.escape(body),
        )

    @cached_property
    def linked_pulls(self) -> dict[Issue, list[PullRequest]]:
        found: dict[Issue, list[PullRequest]] = {}
        for repo in self.repositories:
            for pull in list(repo.pulls.values()):
                for issue in pull.closes:
                    found.setdefault(issue, []).append(pull)
        return found

    def threads(self):
        pulls = (pull for repo in self.repositories for pull in list(repo.pulls.values()))
        return {thread.id: (pull, thread) for pull in pulls for thread in pull.threads}

    def node(self, _, id):
        """A thread, or the rendered body of whatever has one."""
        if found := self.threads().get(id):
            return thread_node(self, *found)
        for repo in self.repositories:
            said = [
                *repo.issues.values(),
                *(x for pull in repo.pulls.values() for x in pull.reviews),
            ]
            bodies = {one.id: one.body for one in said}
            lists = [one.timeline for one in (*repo.issues.values(), *repo.pulls.values())]
            lists += (thread.comments for _, thread in self.threads().values())
            bodies |= {comment.id: comment.what for comments in lists for comment in comments}
            if id in bodies:
                return {"__typename": "IssueComment", "bodyHTML": self.rendered(bodies[id])}
        raise failure("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'")


def _of_repository(view: View, repo: Repository) -> Node:
    def pull(_: object, number: int) -> Node:
        _check_pulls_readable(repo)
        for one in repo.all_pulls():
            if one.number == number:
                return pull_node(view, one)
        raise no_such("a PullRequest", number)

    def pulls(_: object, **arguments: Any) -> Node:
        _check_pulls_readable(repo)
        states, head = arguments.get("states"), arguments.get("headRefName")
        chosen = {
            one.number: one
            for one in reversed(repo.all_pulls())
            if (not states or one.state in states) and head in (None, one.head)
            if arguments.get("baseRefName") in (None, one.base)
        }
        return ordered(list(chosen.values()), partial(pull_node, view), **arguments)

    def commit(_: object, oid: str) -> Node | None:
        pull = next((one for one in repo.pulls.values() if oid in one.checks), None)
        return pull and commit_node(view, pull, pull.tip._replace(oid=oid))

    return {
        "mergeCommitAllowed": "MERGE" in repo.merge_methods,
        "squashMergeAllowed": "SQUASH" in repo.merge_methods,
        "rebaseMergeAllowed": "REBASE" in repo.merge_methods,
        "pullRequest": pull,
        "pullRequests": pulls,
        "object": commit,
        "ref": lambda _, qualifiedName: _rules(repo),
    }


def _of_issue(view: View, issue: Issue) -> Node:
    repo, blockers = issue.repository, [one for one in issue.blockers if one.exists]

    def related(pull: PullRequest):
        is_readable = pull.repository.readable
        return pull_node(view, pull) if is_readable else failure("FORBIDDEN", "Not accessible")

    def closers(_: object, **arguments: Any) -> Node:
        _check_pulls_readable(repo)
        pulls = [*issue.listed_pulls(), *view.linked_pulls.get(issue, ())]
        if not arguments.get("includeClosedPrs"):
            pulls = [pull for pull in pulls if pull.state != "CLOSED"]
        if arguments.get("orderByState"):
            pulls.sort(key=lambda pull: pull.state != "OPEN")
        return page(pulls, related, **arguments)

    def summary(_: object) -> Node:
        count = repo.lagging("blockers", issue.number, sum(x.state == "OPEN" for x in blockers))
        return {"blockedBy": count, "totalBlockedBy": len(blockers)}

    return {"closedByPullRequestsReferences": closers, "issueDependenciesSummary": summary}


def _check_pulls_readable(repo: Repository) -> None:
    if "pulls" in repo.hidden:
        raise not_accessible()


def pull_node(view: View, pull: PullRequest) -> Node:
    shared = shared_fields(view, pull, "pull")
    closings = pull.events("ClosedEvent")

    def happened(event) -> Node:
        fields = {"id": event.id, "createdAt": view.time(event.at), "actor": person(event.by)}
        return {"__typename": event.kind, **fields}

    def timeline(_: object, itemTypes: list[str], last: int) -> Node:
        kinds = (kind.title().replace("_", "") for kind in itemTypes)
        return page(pull.events(*kinds), happened, last=last)

    return {
        **shared,
        **feedback_fields(view, pull),
        "isDraft": pull.draft,
        "isInMergeQueue": pull.queued,
        "isCrossRepository": pull.from_fork,
        "baseRefName": pull.base,
        "headRefName": pull.head,
        "headRefOid": lambda _: pull.shown_tip.oid,
        "mergeable": lambda _: pull.mergeable,
        "autoMergeRequest": {"mergeMethod": pull.auto_merge_method or "MERGE"}
        if pull.auto_merge
        else None,
        "closedAt": view.time(closings[-1].at) if closings and pull.state != "OPEN" else None,
        "timelineItems": timeline,
    }


def _rules(repo: Repository) -> Node:
    rules: list[Node] = []
    if repo.linear_history == "ruleset":
        rules.append({"type": "REQUIRED_LINEAR_HISTORY"})
    if repo.rule_methods:
        allowed = {"__typename": "PullRequestParameters", "allowedMergeMethods": repo.rule_methods}
        rules.append({"type": "PULL_REQUEST", "parameters": allowed})
    if repo.signatures == "ruleset":
        rules.append({"type": "REQUIRED_SIGNATURES"})
    protection = {
        "requiresLinearHistory": repo.linear_history == "protection",
        "requiresSignatures": repo.signatures == "protection",
    }
    protection = protection if any(protection.values()) else None
    return {"rules": connection(rules, dict), "refUpdateRule": protection}
