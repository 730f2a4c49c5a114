"""GitHub's replies, validated. Enums stay strings, because they grow."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from tasksync.errors import Unreachable

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


def _present(connection: Any) -> Any:
    """A connection's nodes, less those that the token may not see."""
    if isinstance(connection, dict) and "nodes" in connection:
        return [node for node in connection["nodes"] or [] if node is not None]
    return [] if connection is None else connection


Nodes = Annotated[list[T], BeforeValidator(_present)]


class Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class Named(Reply):
    """A person, label, branch or milestone: each query asks for the one name that it has."""

    id: str = ""
    login: str = ""
    name: str = ""
    title: str = ""
    name_with_owner: str = ""


class Edge(Reply):
    number: int
    state: str = ""
    repository: Named | None = None


class Pull(Reply):
    url: str
    state: str


class Event(Reply):
    id: str
    created_at: datetime | None = None
    actor: Named | None = None
    label: Named | None = None


class Count(Reply):
    total_count: int


class Edit(Reply):
    edited_at: datetime
    editor: Named | None


class Edits(Count):
    nodes: list[Edit | None] | None


class Pulls(Reply):
    nodes: list[Pull | None] | None


class IssueNode(Reply):
    id: str
    number: int
    url: str
    title: str
    body: str | None
    state: str
    state_reason: str | None
    updated_at: datetime
    last_edited_at: datetime | None
    author_association: str
    author: Named | None
    edits: Edits | None
    milestone: Named | None
    labels: Nodes[Named]
    assignees: Nodes[Named]
    comments: Count
    blocked_by: Nodes[Edge] = []  # these three are absent on an older Enterprise Server
    parent: Edge | None = None
    pulls: Pulls | None = None
    reopenings: Nodes[Event]
    history: Nodes[Event]
    repository: Named | None = None


class PageInfo(Reply):
    has_next_page: bool
    end_cursor: str | None


class Page(Reply):
    """One page of any connection. The caller knows what its nodes are."""

    page_info: PageInfo
    total_count: int = 0
    nodes: list[dict[str, Any] | None]

    def of(self, model: type[Model]) -> list[Model]:
        return [parse(model, node) for node in self.nodes if node is not None]


class LabelNode(Reply):
    id: str
    name: str
    open: Page
    closed: Nodes[dict[str, Any]] = []


class RepositoryNode(Reply):
    id: str
    name_with_owner: str
    is_archived: bool
    viewer_permission: str | None
    default_branch_ref: Named | None
    progress: Named | None
    labels_like: Nodes[Named] = []
    progress_like: Nodes[Named] = []
    newest: Nodes[Edge] = []
    label: LabelNode | None = None
    issue: dict[str, Any] | None = None


class CommentNode(Reply):
    url: str
    body: str
    created_at: datetime
    is_minimized: bool
    author_association: str
    author: Named | None


class CreatedNode(Reply):
    number: int
    body: str
    created_at: datetime


class LabelledNode(Reply):
    number: int
    labels: Nodes[Named]


def parse(model: type[Model], data: object, *path: str) -> Model:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # Only the place: pydantic's own message quotes the reply, which is a stranger's text.
        place = ".".join(map(str, (*path, *error.errors()[0]["loc"]))) or model.__name__
        raise Unreachable(
            f"GitHub's reply has an unexpected shape at `{place}`. Try again; if it lasts, "
            "upgrade tasksync."
        ) from None
