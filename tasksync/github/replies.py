"""GitHub's replies, validated. Enums stay strings, because they grow."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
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


class PageInfo(Reply):
    has_next_page: bool
    end_cursor: str | None = None


class Page(Reply, Generic[T]):
    """A GraphQL connection. A node that the token may not see is null."""

    page_info: PageInfo | None = None
    total_count: int = 0
    nodes: list[T | None] | None = None

    @property
    def seen(self) -> list[T]:
        return [node for node in self.nodes or () if node is not None]

    @property
    def has_more(self) -> bool:
        return self.page_info is not None and self.page_info.has_next_page


class Named(Reply):
    """A person, label, branch or commit: each query asks for the one name that it has."""

    id: str = ""
    login: str = ""
    name: str = ""
    name_with_owner: str = ""
    oid: str = ""
    kind: str = Field("", alias="__typename")


class Milestone(Reply):
    title: str
    number: int = 0
    due_on: datetime | None = None


class Edge(Reply):
    number: int
    state: str = ""
    repository: Named | None = None
    updated_at: datetime | None = None
    state_reason: str | None = None
    duplicate_of: "Edge | None" = None


class LinkedPr(Reply):
    url: str
    state: str


class Event(Reply):
    id: str
    created_at: datetime | None = None
    actor: Named | None = None
    label: Named | None = None


class Edit(Reply):
    edited_at: datetime
    editor: Named | None


class Counts(Reply):
    total_count: int = 0
    blocked_by: int = 0
    total_blocked_by: int = 0
    total: int = 0
    completed: int = 0


class FieldValue(Reply):
    name: str = ""
    field: Named | None = None


class OutlineNode(Reply):
    """A field with a default is absent on an older Enterprise Server."""

    number: int
    updated_at: datetime
    milestone: Milestone | None
    comments: Counts
    label_count: Counts | None
    blocked_by: Page[Edge] | None = None
    issue_dependencies_summary: Counts | None = None
    parent: Edge | None = None
    sub_issues_summary: Counts | None = None
    pulls: Page[LinkedPr] | None = None
    issue_field_values: Nodes[FieldValue] = []


class IssueNode(OutlineNode):
    id: str
    url: str
    title: str
    body: str | None
    state: str
    state_reason: str | None
    last_edited_at: datetime | None
    author_association: str
    author: Named | None
    edits: Page[Edit] | None
    labels: Nodes[Named]
    assignees: Nodes[Named]
    sub_issues: Nodes[Edge] = []
    reopenings: Nodes[Event]
    history: Nodes[Event]


class ParentNode(OutlineNode):
    state: str
    labels: Nodes[Named]


class Collaborator(Reply):
    permission: str
    node: Named


class Collaborators(Reply):
    page_info: PageInfo | None = None
    edges: list[Collaborator | None] | None


class RepositoryNode(Reply):
    id: str
    name_with_owner: str
    is_archived: bool
    viewer_permission: str | None
    default_branch_ref: Named | None
    progress: Named | None
    labels_like: Nodes[Named] = []
    progress_like: Nodes[Named] = []
    all_labels: Page[Named] | None = None
    has_issues_enabled: bool = True
    milestones: Page[Milestone] | None = None
    newest: Nodes[Edge] = []
    collaborators: Collaborators | None = None
    label: Named | None = None


class CommentNode(Reply):
    id: str
    url: str
    body: str = ""
    created_at: datetime | None
    is_minimized: bool = False
    author_association: str
    author: Named | None


class ReviewNode(CommentNode):
    state: str
    author_can_push_to_repository: bool


class ReviewState(Reply):
    state: str


class InlineNode(CommentNode):
    review: ReviewState | None


class ThreadNode(Reply):
    id: str
    is_resolved: bool
    path: str
    line: int | None
    comments: Nodes[InlineNode]


class Position(Reply):
    line: int


class Location(Reply):
    start: Position


class Annotation(Reply):
    path: str
    message: str
    location: Location


class WorkflowRun(Reply):
    event: str
    workflow: Named


class CheckSuite(Reply):
    workflow_run: WorkflowRun | None


class CheckNode(Reply):
    """A check run has a name and a conclusion. A commit status has a context and a state."""

    name: str = ""
    conclusion: str | None = None
    started_at: datetime | None = None
    check_suite: CheckSuite | None = None
    database_id: int | None = None
    title: str | None = None
    summary: str | None = None
    annotations: Nodes[Annotation] = []
    context: str = ""
    state: str = ""
    description: str | None = None


class Rollup(Reply):
    contexts: Nodes[CheckNode]


class Commit(Reply):
    oid: str
    committed_date: datetime
    status_check_rollup: Rollup | None


class PrCommit(Reply):
    commit: Commit


class PrNode(Reply):
    id: str
    number: int
    url: str
    state: str
    title: str
    body: str
    is_draft: bool
    updated_at: datetime
    base_ref_name: str
    head_ref_name: str
    head_ref_oid: str
    is_cross_repository: bool
    author: Named | None = None
    mergeable: str = ""
    is_in_merge_queue: bool = False
    reviews: Nodes[ReviewNode] = []
    comments: Nodes[CommentNode] = []
    commits: Nodes[PrCommit] = []
    review_threads: Nodes[ThreadNode] = []

    @property
    def verdicts(self) -> list[ReviewNode]:
        return [one for one in self.reviews if one.state not in ("COMMENTED", "PENDING")]

    @property
    def remarks(self) -> list[ReviewNode]:
        return [one for one in self.reviews if one.state == "COMMENTED"]


class MergeMethods(Reply):
    name_with_owner: str
    merge_commit_allowed: bool
    squash_merge_allowed: bool
    rebase_merge_allowed: bool


class Closing(Reply):
    actor: Named | None = None


class OpenedPrNode(PrNode):
    repository: MergeMethods
    closed_at: datetime | None
    merge_commit: Named | None
    auto_merge_request: Reply | None
    closings: Nodes[Closing]
    base_deletions: Nodes[Event]


class RuleSettings(Reply):
    allowed_merge_methods: list[str] | None = None
    requires_linear_history: bool = False
    requires_signatures: bool = False


class RuleNode(Reply):
    type: str
    parameters: RuleSettings | None


class BranchRules(Reply):
    ref_update_rule: RuleSettings | None = None
    rules: Nodes[RuleNode] = []


class StackNode(BaseModel):
    """From the REST API, which spells its names as Python does."""

    model_config = ConfigDict(defer_build=True)
    number: int
    pull_requests: list[Edge]


class CreatedNode(Reply):
    number: int
    body: str
    created_at: datetime
    viewer_did_author: bool


class LabelledNode(Reply):
    number: int
    labels: Nodes[Named]


class MergedNode(Reply):
    number: int
    body: str
    closed_at: datetime | None
    last_edited_at: datetime | None


def at_path(data: object, *path: str) -> object:
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def parse(model: type[Model], data: object, *path: str) -> Model:
    try:
        return model.model_validate(at_path(data, *path))
    except ValidationError as error:
        # Only the place: pydantic's own message quotes the reply, which is a stranger's text.
        place = ".".join(map(str, (*path, *error.errors()[0]["loc"]))) or model.__name__
        raise Unreachable(
            f"GitHub's reply has an unexpected shape at `{place}`. Try again; if it lasts, "
            "upgrade tasksync."
        ) from None
