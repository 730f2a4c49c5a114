"""A pull request's reviews, threads and checks as GraphQL objects."""

from functools import partial
from typing import Any

from graphql import GraphQLError

from tasksync.fake_github.conversation import Happened
from tasksync.fake_github.nodes import Node, authored, comments, connection, failure, page
from tasksync.fake_github.view import View
from tests.support.github.pulls import Check, PullRequest, Review, Thread
from tests.support.github.remote import Commit


def not_accessible() -> GraphQLError:
    return failure("FORBIDDEN", "Resource not accessible by personal access token")


def feedback_fields(view: View, pull: PullRequest) -> Node:
    commit = partial(commit_node, view, pull)

    def reviews(_: object, states: list[str] | None = None, **paging: Any) -> Node:
        chosen = [one for one in pull.reviews if not states or one.state in states]
        return page(chosen, partial(_review, view, pull), **paging)

    return {
        "reviews": reviews,
        "reviewThreads": connection(pull.threads, partial(thread_node, view, pull)),
        "commits": connection([pull], lambda _: {"commit": commit(pull.shown_tip)}),
        "mergeCommit": pull.merge_commit and commit(pull.merge_commit),
    }


def commit_node(view: View, pull: PullRequest, one: Commit) -> Node:
    checks = pull.checks.get(one.oid, [])
    rollup = {
        "state": _overall(checks),
        "contexts": connection(checks, partial(_check, view, pull.repository)),
    }
    return {
        "__typename": "Commit",
        "oid": one.oid,
        "committedDate": view.time(one.at),
        "statusCheckRollup": rollup if checks else None,
    }


def _check(view: View, repo, one: Check) -> Node | GraphQLError:
    if one.is_status:
        state = one.conclusion or "PENDING"
        return {
            "__typename": "StatusContext",
            "context": one.name,
            "state": state,
            "description": one.title,
        }
    if "checks" in repo.hidden:
        return not_accessible()
    run = {"event": "pull_request", "workflow": {"name": one.workflow}}
    return {
        "__typename": "CheckRun",
        "name": one.name,
        "status": "COMPLETED" if one.conclusion else "IN_PROGRESS",
        "conclusion": one.conclusion,
        "databaseId": one.job,
        "title": one.title,
        "summary": one.summary,
        "annotations": connection(one.annotations, _annotation),
        "startedAt": view.time(one.at),
        "checkSuite": {"workflowRun": not_accessible() if "actions" in repo.hidden else run},
    }


def _review(view: View, pull: PullRequest, one: Review) -> Node:
    return {
        "id": one.id,
        "state": one.state,
        "body": one.body,
        "url": f"{pull.url}#pullrequestreview-{one.id}",
        "submittedAt": view.time(one.at),
        "isMinimized": False,
        "authorCanPushToRepository": view.may_push(pull.repository, one.by),
        "commit": commit_node(view, pull, one.commit),
        **authored(view, pull.repository, one.by),
    }


def thread_node(view: View, pull: PullRequest, one: Thread) -> Node:
    anchor = f"{pull.url}#discussion_r"

    def came_with(comment: Happened) -> Node:
        first = one.review if comment is one.comments[0] else None
        alone = Review("COMMENTED", comment.by or "", "", pull.tip, comment.at)
        return {"pullRequestReview": _review(view, pull, first or alone)}

    return {
        "id": one.id,
        "__typename": "PullRequestReviewThread",
        "isResolved": one.resolved,
        "isOutdated": one.outdated,
        "path": one.path,
        "line": one.line,
        "comments": lambda _, **paging: comments(
            view, pull.repository, anchor, one.comments, came_with, **paging
        ),
    }


def _annotation(note: tuple[str, int, str]) -> Node:
    path, line, message = note
    return {"path": path, "message": message, "location": {"start": {"line": line}}}


def _overall(checks: list[Check]) -> str:
    ends = {check.conclusion for check in checks} - {"SUCCESS", "NEUTRAL", "SKIPPED"}
    if ends - {None, "PENDING", "EXPECTED"}:
        return "FAILURE"
    return "PENDING" if ends else "SUCCESS"
