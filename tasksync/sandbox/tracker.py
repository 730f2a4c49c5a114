"""The sandbox's repositories and issues, and what people can do to them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

MAINTAINER, VIEWER = "maintainer", "you"

_ids = count(1)


def new_id(kind: str) -> str:
    return f"{kind}_{next(_ids)}"


def association(login: str | None) -> str:
    return "MEMBER" if login in (MAINTAINER, VIEWER) else "NONE"


@dataclass
class Happened:
    """An entry of an issue's timeline, or a comment."""

    kind: str
    by: str | None
    what: str = ""
    at: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: new_id("E"))


@dataclass(eq=False)
class Issue:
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
    pulls: dict[int, str] = field(default_factory=dict)  # the state of each that would close it
    timeline: list[Happened] = field(default_factory=list, repr=False)
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)

    def events(self, *kinds: str) -> list[Happened]:
        return [event for event in self.timeline if event.kind in kinds]

    @property
    def comments(self) -> list[str]:
        return [comment.what for comment in self.events("Comment")]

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

    def retitle(self, title: str, by: str = MAINTAINER) -> None:
        self.title = title
        self._note("RenamedTitleEvent", by)

    def edit(self, body: str, by: str = MAINTAINER) -> None:
        self.body = body
        self._note("Edit", by)

    def comment(self, body: str, by: str = MAINTAINER) -> None:
        self._note("Comment", by, body)

    def delete(self) -> None:
        del self.repository.issues[self.number]

    def transfer(self, to: "Repository") -> "Issue":
        self.delete()
        return to.open(self.title, self.body, self.labels, self.author)

    @property
    def exists(self) -> bool:
        return self.repository.issues.get(self.number) is self

    def _note(self, kind: str, by: str | None, what: str = "") -> None:
        self.timeline.append(Happened(kind, by, what))
        self.updated_at = time.time()


@dataclass(eq=False)
class Repository:
    name: str
    id: str = field(default_factory=lambda: new_id("R"))
    permission: str | None = "WRITE"  # the viewer's; None as for an Actions token
    archived: bool = False
    readable: bool = True
    forbidden: set[str] = field(default_factory=set)  # mutations that the token may not make
    labels: dict[str, str] = field(default_factory=dict)  # ids, by name
    issues: dict[int, Issue] = field(default_factory=dict)
    last_number: int = 0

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
        issue = self.issues[self.last_number] = Issue(self, self.last_number, title, body, author)
        for name in labels:
            issue.label(name)
        return issue
