"""The fake GitHub's pull requests, and what people can do to them."""

import re
import secrets
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tasksync.fake_github import remote
from tasksync.fake_github.conversation import MAINTAINER, Conversation, Happened, new_id
from tasksync.fake_github.remote import Commit

if TYPE_CHECKING:
    from tasksync.fake_github.tracker import Issue, Repository

_CLOSING = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#(\d+)\b"
)
_NOT_PROSE = re.compile(r"(?s)<!--.*?-->|(`+).*?\1")


def _made_up_commit() -> Commit:
    return Commit(secrets.token_hex(20), time.time())


@dataclass
class Review:
    state: str
    by: str
    body: str
    commit: Commit
    at: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: new_id("PRR"))


@dataclass
class Thread:
    path: str
    comments: list[Happened]
    resolved: bool = False
    outdated: bool = False
    line: int | None = 1
    id: str = field(default_factory=lambda: new_id("PRRT"))

    def reply(self, body: str, by: str = MAINTAINER) -> None:
        self.comments.append(Happened("Comment", by, body))


@dataclass
class Check:
    name: str
    conclusion: str | None  # None while it runs
    is_status: bool = False  # a commit status, as older CI services post
    workflow: str = "CI"
    at: float = field(default_factory=time.time)


@dataclass(eq=False)
class PullRequest(Conversation):
    repository: "Repository" = field(repr=False)
    number: int
    title: str = ""
    body: str = ""
    head: str = "branch"
    base: str = "main"
    author: str | None = MAINTAINER
    linked: bool = True  # GitHub takes some seconds to read the body
    id: str = field(default_factory=lambda: new_id("PR"))
    state: str = "OPEN"
    draft: bool = False
    from_fork: bool = False
    mergeable: str = "MERGEABLE"
    auto_merge: bool = False
    merge_commit: Commit | None = None
    reviews: list[Review] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    checks: dict[str, list[Check]] = field(default_factory=dict)  # by commit
    listed_in: dict[int, str] | None = None  # the `Issue.pulls` that it was made from
    _tip: Commit = field(default_factory=_made_up_commit)

    @property
    def tip(self) -> Commit:
        """The head commit. It stays as last seen once the branch is gone or the request is shut."""
        bare = self.repository.remote
        if bare and self.state == "OPEN":
            self._tip = remote.tip(bare, self.head) or self._tip
        return self._tip

    @property
    def closes(self) -> list["Issue"]:
        """The issues that GitHub has linked it to."""
        here = self.repository
        if not self.linked or self.base != here.default_branch:
            return []
        named = (
            repo.issues.get(int(number))
            for name, number in _CLOSING.findall(_NOT_PROSE.sub(" ", self.body))
            if (repo := here.neighbours.get(name.lower()) if name else here)
        )
        return list(dict.fromkeys(filter(None, named)))

    def close(self, by: str = MAINTAINER) -> None:
        self._end("CLOSED", by)

    def merge(self, how: str = "merge") -> None:
        if self.state != "OPEN" or how not in ("merge", "squash", "rebase"):
            raise ValueError(f"Cannot {how} #{self.number}, which is {self.state.lower()}.")
        if bare := self.repository.remote:
            remote.merge(bare, self.head, self.base, how, f"{self.title} (#{self.number})")
        self.merge_commit = remote.tip(bare, self.base) if bare else _made_up_commit()
        self._end("MERGED", MAINTAINER)
        for issue in self.closes:
            issue.close()

    def push(self) -> None:
        if bare := self.repository.remote:
            remote.add_empty_commit(bare, self.head)
        else:
            self._tip = _made_up_commit()
        self._note("Push", self.author)

    def review(self, state: str, by: str = MAINTAINER, body: str = "") -> Review:
        self.reviews.append(review := Review(state, by, body, self.tip))
        self._note("Review", by)
        return review

    def thread(self, path: str, body: str, by: str = MAINTAINER, resolved: bool = False) -> Thread:
        self.threads.append(thread := Thread(path, [Happened("Comment", by, body)], resolved))
        self._note("Review", by)
        return thread

    def check(
        self, name: str, conclusion: str | None, is_status: bool = False, workflow: str = "CI"
    ) -> None:
        """A status replaces the last of its name. A check run is listed beside the earlier ones."""
        checks = self.checks.setdefault(self.tip.oid, [])
        checks[:] = [one for one in checks if not (one.is_status and one.name == name)]
        checks.append(Check(name, conclusion, is_status, workflow))

    def _end(self, state: str, by: str) -> None:
        self._tip, self.state = self.tip, state
        if self.listed_in is not None:
            self.listed_in[self.number] = state
        self._note("ClosedEvent", by)
