"""A pull request's reviews, threads and checks as GraphQL objects."""

from typing import Any

from graphql import GraphQLError

from tasksync.fake_github.conversation import Happened
from tasksync.fake_github.nodes import Node, authored, comments, connection, not_accessible, page
from tasksync.fake_github.pulls import Check, PullRequest, Review, Thread
from tasksync.fake_github.remote import Commit
from tasksync.fake_github.view import View


def feedback_fields(view: View, pull: PullRequest, url: str) -> Node:
    repo = pull.repository

    def commit(one: Commit) -> Node:
        checks = pull.checks.get(one.oid, [])
        rollup = {"state": _overall(checks), "contexts": connection(checks, check)}
        return {
            "oid": one.oid,
            "committedDate": view.time(one.at),
            "statusCheckRollup": rollup if checks else None,
        }

    def check(one: Check) -> Node | GraphQLError:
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

    def review(one: Review) -> Node:
        return {
            "id": one.id,
            "state": one.state,
            "body": one.body,
            "url": f"{url}#pullrequestreview-{one.id}",
            "submittedAt": view.time(one.at),
            "isMinimized": False,
            "authorCanPushToRepository": view.may_push(repo, one.by),
            "commit": commit(one.commit),
            **authored(view, repo, one.by),
        }

    def thread(one: Thread) -> Node:
        anchor = f"{url}#discussion_r"

        def came_with(comment: Happened) -> Node:
            first = one.review if comment is one.comments[0] else None
            alone = Review("COMMENTED", comment.by or "", "", pull.tip, comment.at)
            return {"pullRequestReview": review(first or alone)}

        return {
            "id": one.id,
            "isResolved": one.resolved,
            "isOutdated": one.outdated,
            "path": one.path,
            "line": one.line,
            "comments": lambda _, **paging: comments(
                view, repo, anchor, one.comments, came_with, **paging
            ),
        }

    def reviews(_: object, states: list[str] | None = None, **paging: Any) -> Node:
        chosen = [one for one in pull.reviews if not states or one.state in states]
        return page(chosen, review, **paging)

    return {
        "reviews": reviews,
        "reviewThreads": connection(pull.threads, thread),
        "commits": connection([pull], lambda _: {"commit": commit(pull.tip)}),  # the head alone
        "mergeCommit": pull.merge_commit and commit(pull.merge_commit),
    }


def _annotation(note: tuple[str, int, str]) -> Node:
    path, line, message = note
    return {"path": path, "message": message, "location": {"start": {"line": line}}}


def _overall(checks: list[Check]) -> str:
    ends = {check.conclusion for check in checks} - {"SUCCESS", "NEUTRAL", "SKIPPED"}
    if ends - {None, "PENDING", "EXPECTED"}:
        return "FAILURE"
    return "PENDING" if ends else "SUCCESS"
