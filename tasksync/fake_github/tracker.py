"""The fake GitHub's repositories and issues, and what people can do to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tasksync.fake_github.conversation import MAINTAINER, VIEWER, Conversation, new_id

__all__ = ["MAINTAINER", "VIEWER", "Issue", "Repository"]


@dataclass(eq=False)
class Issue(Conversation):
    repository: "Repository" = field(repr=False)
    number: int
    title: str
    body: str = ""
    author: str | None = MAINTAINER
    id: str = field(default_factory=lambda: new_id("I"))
    state: str = "OPEN"
    reason: str | None = None
    labels: list[str] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list)
    milestone: str | None = None
    blockers: list["Issue"] = field(default_factory=list, repr=False)
    parent: "Issue | None" = field(default=None, repr=False)
    fields: dict[str, str] = field(default_factory=dict)  # single-select issue fields, by name
    duplicate_of: "Issue | None" = field(default=None, repr=False)

    def close(self, reason: str = "COMPLETED", by: str = MAINTAINER) -> None:
        if self.state == "OPEN":
            self.state, self.reason = "CLOSED", reason
            self._note("ClosedEvent", by)

    def reopen(self, by: str = MAINTAINER) -> None:
        if self.state == "CLOSED":
            self.state, self.reason = "OPEN", "REOPENED"
            self._note("ReopenedEvent", by)

    def label(self, name: str, by: str | None = MAINTAINER) -> None:
        if name not in self.labels:
            self.repository.add_label(name)
            self.labels.append(name)
            self._note("LabeledEvent", by, name)

    def unlabel(self, name: str, by: str = MAINTAINER) -> None:
        if name in self.labels:
            self.labels.remove(name)
            self._note("UnlabeledEvent", by, name)

    def assign(self, login: str, by: str = MAINTAINER) -> None:
        if login not in self.assignees:
            self.assignees.append(login)
            self._note("AssignedEvent", by, login)

    @property
    def exists(self) -> bool:
        return self.repository.issues.get(self.number) is self


@dataclass(eq=False)
class Repository:
    kind_of_issue = Issue

    name: str
    id: str = field(default_factory=lambda: new_id("R"))
    permission: str | None = "WRITE"  # the viewer's; None as for an Actions token
    archived: bool = False
    readable: bool = True
    has_issues: bool = True
    labels: dict[str, str] = field(default_factory=dict)  # ids, by name
    issues: dict[int, Issue] = field(default_factory=dict)
    last_number: int = 0
    default_branch: str = "main"
    lists_collaborators: bool = True  # to an Actions token, the list can be empty
    # From the token: pulls, checks, actions, collaborators.
    hidden: set[str] = field(default_factory=set)
    due: dict[str, float] = field(default_factory=dict)  # by milestone
    milestones: dict[str, int] = field(default_factory=dict)  # numbers, by title
    people: dict[str, str] = field(default_factory=dict)  # permissions, by login
    associations: dict[str, str] = field(default_factory=dict)  # by login

    def add_label(self, name: str) -> None:
        self.labels.setdefault(name, new_id("L"))

    def open(
        self,
        title: str,
        body: str = "",
        labels: Iterable[str] = ("tasklist",),
        author: str | None = MAINTAINER,
    ) -> Issue:
        self.last_number += 1
        issue = self.kind_of_issue(self, self.last_number, title, body, author)
        for name in labels:
            issue.label(name)
        self.issues[issue.number] = issue
        return issue
