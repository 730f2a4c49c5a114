"""The fake GitHub's pull requests, and what people can do to them."""

import re
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING

from tasksync.fake_github.conversation import MAINTAINER, VIEWER, Conversation, Happened, new_id
from tests.support.github import remote
from tests.support.github.remote import Commit

if TYPE_CHECKING:
    from tests.support.github.repository import Issue, Repository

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
    review: Review | None = None  # the one that its first comment came with

    def reply(self, body: str, by: str = MAINTAINER) -> None:
        self.comments.append(Happened("Comment", by, body))


@dataclass
class Check:
    name: str
    conclusion: str | None  # None while it runs
    is_status: bool = False  # a commit status, as older CI services post
    workflow: str = "CI"
    at: float = field(default_factory=time.time)
    title: str | None = None  # a status's description
    summary: str | None = None
    annotations: list[tuple[str, int, str]] = field(default_factory=list)  # file, line, message
    log: str | None = None  # of the Actions job
    job: int = field(default_factory=lambda: int(new_id("job").removeprefix("job_")))


@dataclass(eq=False)
class PullRequest(Conversation):
    repository: "Repository" = field(repr=False)
    number: int
    title: str = ""
    body: str = ""
    head: str = "branch"
    base: str = "main"
    author: str | None = VIEWER
    linked: bool = True  # GitHub takes some seconds to read the body
    id: str = field(default_factory=lambda: new_id("PR"))
    state: str = "OPEN"
    draft: bool = False
    from_fork: bool = False
    queued: bool = False
    labels: list[str] = field(default_factory=list)
    reviewers: list[str] = field(default_factory=list)
    auto_merge: bool = False
    auto_merge_method: str = ""
    merge_commit: Commit | None = None
    reviews: list[Review] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    checks: dict[str, list[Check]] = field(default_factory=dict)  # by commit
    listed_in: dict[int, str] | None = None  # the `Issue.pulls` that it was made from
    _tip: Commit = field(default_factory=_made_up_commit)
    _mergeable: str | None = None
    _noticed: str = ""  # the head of its last event that could start CI

    @property
    def url(self) -> str:
        return f"https://github.com/{self.repository.name}/pull/{self.number}"

    @property
    def shown_tip(self) -> Commit:
        is_open = self.state == "OPEN"
        return self.repository.lagging("head", self.number, self.tip) if is_open else self.tip

    def notice_push(self) -> None:
        """A workflow's filter sees the base at the time of a push. A new base starts nothing."""
        repo = self.repository
        if self.state != "OPEN" or (repo.ci_branches is None and not repo.lags):
            return
        repo.lagging("head", self.number, tip := self.tip)
        base = self.stack[0].base if self.stack else self.base
        if tip.oid != self._noticed and base in (repo.ci_branches or ()):
            self.check("CI", "SUCCESS")
        self._noticed = tip.oid

    def enqueue(self, queued: bool = True) -> None:
        """In the merge queue, its branch takes no push."""
        self.queued = queued
        if bare := self.repository.remote:
            remote.set_rule(bare, f"queued/refs/heads/{self.head}", queued)

    def label(self, name: str, by: str = MAINTAINER) -> None:
        self.labels += [name] * (name not in self.labels)

    @property
    def tip(self) -> Commit:
        """The head commit. It stays as last seen once the branch is gone or the request is shut."""
        bare = self.repository.remote
        if bare and self.state == "OPEN":
            self._tip = remote.tip(bare, self.head) or self._tip
        return self._tip

    @property
    def mergeable(self) -> str:
        """What git says, unless a test has set it. Setting None leaves it to git again."""
        bare = self.repository.remote
        if self.repository.stale_conflicts and self.base != self.repository.default_branch:
            return "CONFLICTING"
        if self._mergeable or not bare or not (base := remote.tip(bare, self.base)):
            return self._mergeable or "MERGEABLE"
        return (
            "CONFLICTING"
            if self._is_pushed() and remote.conflicts(bare, base, self.tip)
            else "MERGEABLE"
        )

    @mergeable.setter
    def mergeable(self, word: str | None) -> None:
        self._mergeable = word

    def _is_pushed(self) -> bool:
        return bool(self.repository.remote and remote.tip(self.repository.remote, self.head))

    @property
    def stack(self) -> list["PullRequest"]:
        """Its stack from bottom to top, or nothing."""
        return next((stack for stack in self.repository.stacked.values() if self in stack), [])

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
        reachable = takewhile(lambda pull: pull.state != "CLOSED", self.stack or [self])
        still_open = [pull for pull in reachable if pull.state == "OPEN"]
        if self not in still_open:
            raise ValueError(f"Cannot {how} #{self.number}, which is above a closed one.")
        while self.state == "OPEN":
            lowest = still_open.pop(0)
            lowest._merge_alone(how)
            lowest._restack(still_open)

    def delete_branch(self, by_git: bool = False) -> None:
        """The button moves the pull requests on a merged branch to its base. All others are closed.

        `by_git` is what `gh pr merge --delete-branch` does.
        """
        for pull in [pull for pull in self.repository.pulls.values() if pull.state == "OPEN"]:
            if pull.base == self.head and self.state == "MERGED" and not by_git:
                pull.edit(base=self.base)
            elif pull.base == self.head:
                pull._note("BaseRefDeletedEvent", MAINTAINER)
                pull.close()
            elif pull.head == self.head:
                pull.close()
        if bare := self.repository.remote:
            remote.delete(bare, self.head)

    def _restack(self, above: list["PullRequest"]) -> None:
        """After this one's merge. From a conflict upwards, the branches stay as they are."""
        if above:
            above[0].edit(base=self.base)
        bare, since = self.repository.remote, self.tip
        with suppress(RuntimeError):
            for pull in above:
                before = pull.tip
                if bare:
                    remote.rebase(bare, pull.head, since, pull.base)
                since = before

    def _merge_alone(self, how: str) -> None:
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

    def update_branch(self, by: str = MAINTAINER) -> None:
        """The button "Update branch", which merges the base into the head."""
        if bare := self.repository.remote:
            remote.merge(bare, self.base, self.head, "merge", f"Merge branch '{self.base}'")
        else:
            self._tip = _made_up_commit()
        self._note("Push", by)

    def edit(
        self, body: str | None = None, by: str = MAINTAINER, title: str = "", base: str = ""
    ) -> None:
        self.notice_push()
        self.body = self.body if body is None else body
        self.title, self.base = title or self.title, base or self.base
        self._note("Edit", by)

    def review(self, state: str, by: str = MAINTAINER, body: str = "") -> Review:
        if by == self.author and state not in ("COMMENTED", "PENDING"):
            raise ValueError(f"{by} can only comment on their own pull request.")
        self.reviews.append(review := Review(state, by, body, self.tip))
        self._note("Review", by)
        return review

    def thread(
        self,
        path: str,
        body: str,
        by: str = MAINTAINER,
        resolved: bool = False,
        review: Review | None = None,
    ) -> Thread:
        thread = Thread(path, [Happened("Comment", by, body)], resolved, review=review)
        self.threads.append(thread)
        self._note("Review", by)
        return thread

    def check(
        self, name: str, conclusion: str | None, is_status: bool = False, workflow: str = "CI"
    ) -> Check:
        """A status replaces the last of its name. A check run is listed beside the earlier ones."""
        checks = self.checks.setdefault(self.tip.oid, [])
        checks[:] = [one for one in checks if not (one.is_status and one.name == name)]
        checks.append(Check(name, conclusion, is_status, workflow))
        return checks[-1]

    def _end(self, state: str, by: str) -> None:
        self._tip, self.state = self.tip, state
        if self.queued:
            self.enqueue(False)
        if self._is_pushed():
            remote.keep_head(self.repository.remote or "", self.number, self._tip)
        if self.listed_in is not None:
            self.listed_in[self.number] = state
        self._note("ClosedEvent", by)
