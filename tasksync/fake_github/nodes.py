"""What all of GitHub's replies are made of: errors, pages, people and comments."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from graphql import GraphQLError

from tasksync.fake_github.conversation import Happened
from tasksync.fake_github.tracker import Repository
from tasksync.fake_github.view import View

T = TypeVar("T")
Node = dict[str, Any]


def failure(kind: str, message: str) -> GraphQLError:
    return GraphQLError(message, extensions={"type": kind, "saml_failure": False})


def page(
    items: Sequence[T],
    node: Callable[[T], Any],
    key: Callable[[T], int] | None = None,
    **paging: Any,
) -> Node:
    """With `key`, a cursor names an item, so a page does not slip when others come and go."""
    rows = sorted(((key(one), one) for one in items), key=_cursor) if key else [*enumerate(items)]
    inside = rows
    if after := paging.get("after"):
        inside = [row for row in inside if row[0] > int(after)]
    if before := paging.get("before"):
        inside = [row for row in inside if row[0] < int(before)]
    size = paging.get("first") or paging.get("last") or 0
    shown = inside[-size:] if paging.get("last") else inside[:size]

    def nodes(_: object) -> list[Any]:
        if not 0 < size <= 100:
            raise failure("MISSING_PAGINATION_BOUNDARIES", "Give `first` or `last`, up to 100.")
        return [node(item) for _, item in shown]

    def info(_: object) -> Node:
        return {
            "hasNextPage": bool(shown) and shown[-1] is not rows[-1],
            "hasPreviousPage": bool(shown) and shown[0] is not rows[0],
            "startCursor": str(shown[0][0]) if shown else None,
            "endCursor": str(shown[-1][0]) if shown else None,
        }

    return {"nodes": nodes, "totalCount": len(rows), "pageInfo": info}


def _cursor(row: tuple[int, object]) -> int:
    return row[0]


def connection(items: Sequence[T], node: Callable[[T], Any]) -> Callable[..., Node]:
    return lambda _, **paging: page(items, node, **paging)


def person(login: str | None) -> Node | None:
    if not login:
        return None
    kind = "Bot" if login.endswith("[bot]") else "User"
    return {"__typename": kind, "id": f"U_{login}", "login": login.removesuffix("[bot]")}


def authored(view: View, repo: Repository, login: str | None) -> Node:
    return {"author": person(login), "authorAssociation": view.association(repo, login)}


def comments(
    view: View,
    repo: Repository,
    anchor: str,
    said: Sequence[Happened],
    more: Callable[[Happened], Node] = lambda _: {},
    **paging: Any,
) -> Node:
    def node(comment: Happened) -> Node:
        return {
            "id": comment.id,
            "url": anchor + comment.id,
            "body": comment.what,
            "createdAt": view.time(comment.at),
            "lastEditedAt": comment.edited_at and view.time(comment.edited_at),
            "isMinimized": comment.minimized,
            **more(comment),
            **authored(view, repo, comment.by),
        }

    return page(said, node, lambda comment: int(comment.id.partition("_")[2]), **paging)
