"""What tasksync knows of a repository. All text here has been cleaned, so it is safe to store."""

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Repo(NamedTuple):
    host: str
    name: str  # OWNER/NAME

    @property
    def key(self) -> str:
        return f"{self.host}/{self.name}".lower()


class Link(NamedTuple):
    """The far end of a blocker or parent edge."""

    number: int
    open: bool = True
    elsewhere: str = ""  # its repository, if that is another one


class Issue(NamedTuple):
    number: int
    id: str = ""
    url: str = ""
    title: str = ""
    body: str = ""
    body_sha: str = ""
    author: str = ""
    open: bool = True
    state_reason: str = ""
    reopened: str = ""  # the id of its latest ReopenedEvent
    labels: tuple[str, ...] = ()  # without the progress label
    assignees: tuple[str, ...] = ()
    milestone: str = ""
    comments: int = 0
    blockers: tuple[Link, ...] = ()
    parent: Link | None = None
    open_pulls: tuple[str, ...] = ()  # URLs of the pull requests that will close it
    merged_pulls: tuple[str, ...] = ()
    in_progress: bool = False
    progress_event: str = "none"  # the id of the event that last added the progress label
    progress_by: str = ""
    progress_at: float = 0
    updated_at: float = 0
    suspect: str = ""  # why the label does not vouch for the text
    had_hidden_text: bool = False


class Label(NamedTuple):
    id: str
    name: str


class Backlog(NamedTuple):
    """The labelled issues of one repository: all open ones, and some closed ones."""

    name: str  # as GitHub spells it now; a renamed repository still answers to its old name
    id: str = ""
    label: Label | None = None
    progress_label: Label | None = None
    viewer: str = ""
    viewer_id: str = ""
    permission: str = ""  # empty for app and Actions tokens, whose rights show only by trying
    archived: bool = False
    default_branch: str = ""
    highest: int = 0
    lacks: tuple[str, ...] = ()  # fields that this server is too old to have
    issues: Mapping[int, Issue] = {}
    gone: Mapping[int, str] = {}  # why an issue that was looked up is not ours to touch

    @property
    def read_only(self) -> bool:
        return self.archived or self.permission == "READ"


MutationKind = Literal["create_label", "label", "assign", "comment", "close", "unlabel"]


class Mutation(NamedTuple):
    kind: MutationKind
    issue: int
    reason: str
    text: str = ""  # a comment's body, or the name of the label to create

    @property
    def key(self) -> tuple[str, int, str]:
        """Equal for two lists that ask for the same write."""
        return self.kind, 0 if self.kind == "create_label" else self.issue, self.text


class Receipt(NamedTuple):
    """What became of a mutation. An unknown one may have been applied."""

    mutation: Mutation
    outcome: Literal["done", "refused", "unknown"]
    detail: str = ""  # GitHub's words, or the id of what was created


class Comment(NamedTuple):
    url: str
    author: str
    at: float
    body: str
    by_maintainer: bool
    markers: tuple[str, ...]


def marker(key: str) -> str:
    """The unseen line by which a retry knows that its first try went through."""
    return f"<!-- tasksync:{key} -->"


MARKER = r"<!-- tasksync:([\w-]+) -->"


def assume(backlog: Backlog, receipt: Receipt) -> Backlog:
    """The backlog after a write that went through."""
    kind, number, _, text = receipt.mutation
    if kind == "create_label":
        return backlog._replace(progress_label=Label(receipt.detail, text))
    issue = backlog.issues[number]
    if kind == "label":
        # The event's real id comes with the next read. Until then it only has to differ.
        event = f"after-{issue.progress_event}"
        issue = issue._replace(in_progress=True, progress_event=event, progress_by=backlog.viewer)
    elif kind == "unlabel":
        issue = issue._replace(in_progress=False)
    elif kind == "assign":
        issue = issue._replace(assignees=(*issue.assignees, backlog.viewer))
    elif kind == "comment":
        issue = issue._replace(comments=issue.comments + 1)
    else:
        issue = issue._replace(open=False, state_reason="completed")
    return backlog._replace(issues={**backlog.issues, number: issue})
