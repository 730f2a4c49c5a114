"""Read each list of a pull request to its end.

A thread that was out of sight would never be answered, and an answer out of sight would bring its
feedback back.
"""

from typing import Any

from tasksync.github.queries import Queries
from tasksync.github.replies import Page, at_path, parse

_LISTS = {"comments": "pr_comments", "reviews": "pr_reviews", "reviewThreads": "pr_threads"}


def complete(queries: Queries, pr: object, *, details: bool) -> bool:
    """Add what the first request left out to its raw reply. False if it left out nothing."""
    values, was_cut = {"number": at_path(pr, "number")}, False
    for field, name in _LISTS.items():
        path = ("repository", "pullRequest", field)
        was_cut |= queries.complete(at_path(pr, field), name, values, *path)
    for thread in _nodes(pr, "reviewThreads"):
        if not at_path(thread, "isResolved"):
            values = {"thread": at_path(thread, "id")}
            begun = at_path(thread, "comments")
            queries.complete(begun, "thread_comments", values, "node", "comments")
    for last in _nodes(pr, "commits"):
        values = {"commit": at_path(last, "commit", "oid"), "details": details}
        checks = ("statusCheckRollup", "contexts")
        begun = at_path(last, "commit", *checks)
        was_cut |= queries.complete(begun, "commit_checks", values, "repository", "object", *checks)
    return was_cut


def _nodes(pr: object, field: str) -> list[Any]:
    return parse(Page[Any], at_path(pr, field) or {}).seen
