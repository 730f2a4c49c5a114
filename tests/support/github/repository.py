"""A repository of the fake GitHub with its pull requests, and its ways of lagging and refusing."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tasksync.fake_github import tracker
from tasksync.fake_github.conversation import MAINTAINER, VIEWER
from tests.support.github import remote
from tests.support.github.pulls import PullRequest


@dataclass(eq=False)
class Issue(tracker.Issue):
    pulls: dict[int, str] = field(default_factory=dict)  # the state of each that would close it
    _listed: dict[int, PullRequest] = field(default_factory=dict, repr=False)

    def retitle(self, title: str, by: str = MAINTAINER) -> None:
        self.title = title
        self._note("RenamedTitleEvent", by)

    def edit(self, body: str, by: str = MAINTAINER) -> None:
        self.body = body
        self._note("Edit", by)

    def unassign(self, login: str, by: str = MAINTAINER) -> None:
        if login in self.assignees:
            self.assignees.remove(login)
            self._note("UnassignedEvent", by, login)

    def delete(self) -> None:
        del self.repository.issues[self.number]

    def transfer(self, to: "Repository") -> "Issue":
        self.delete()
        return to.open(self.title, self.body, self.labels, self.author)

    def listed_pulls(self) -> list[PullRequest]:
        """The entries of `pulls` as pull requests."""
        repo, found = self.repository, []
        for number, state in list(self.pulls.items()):
            if number not in self._listed:
                body, head = f"Fixes #{self.number}", f"pull-{number}"
                self._listed[number] = PullRequest(
                    repo, number, "", body, head, repo.default_branch
                )
            pull = self._listed[number]
            pull.state, pull.listed_in = state, self.pulls
            found.append(pull)
        return found


@dataclass(eq=False)
class Repository(tracker.Repository):
    kind_of_issue = Issue

    issues: dict[int, Issue] = field(default_factory=dict)
    pulls: dict[int, PullRequest] = field(default_factory=dict)
    forbidden: set[str] = field(default_factory=set)  # mutations that the token may not make
    merge_methods: tuple[str, ...] = ("MERGE", "SQUASH", "REBASE")
    rule_methods: tuple[str, ...] | None = None  # those that a ruleset allows, if there is one
    linear_history: str = ""  # what requires it: "ruleset" or "protection"
    drafts: bool = True  # some plans offer none
    stacks: bool = False
    stacked: dict[int, list[PullRequest]] = field(default_factory=dict)  # by the stack's number
    remote: str | Path | None = None  # a bare git repository that holds its branches
    signatures: str = ""  # what requires them: "ruleset" or "protection"
    # For how many requests a change stays out of sight: "head", or "blockers" for their count.
    lags: dict[str, int] = field(default_factory=dict)
    # How often each branch is refused at first: "createPullRequest", "enablePullRequestAutoMerge".
    refusals: dict[str, int] = field(default_factory=dict)
    most_prs: int = 0  # A request for the checks of more pull requests than this times out.
    stale_conflicts: bool = False  # Every pull request above the bottom of a stack "conflicts".
    # The `branches:` filter of a workflow that passes. With None, only a test adds checks.
    ci_branches: tuple[str, ...] | None = None
    neighbours: dict[str, "Repository"] = field(default_factory=dict, repr=False)  # by name
    requests: int = 0
    _shown: dict = field(default_factory=dict, repr=False)
    _refused: Counter = field(default_factory=Counter, repr=False)

    def open(self, *arguments, age: float = 0, **named) -> Issue:
        issue = super().open(*arguments, **named)
        issue.created_at -= age
        issue.updated_at -= age
        for event in issue.timeline:
            event.at -= age
        return issue

    def misbehave(self) -> None:
        """Lag, refuse for a moment and time out in every way that passes by itself."""
        self.lags = {"head": 3, "blockers": 3}
        self.refusals = {"createPullRequest": 1, "enablePullRequestAutoMerge": 1}
        self.most_prs, self.stale_conflicts, self.ci_branches = 2, True, (self.default_branch,)

    def lagging(self, kind: str, number: int, truth):
        """What GitHub shows of it. The lag runs from the first request that could see a change."""
        shown, since = self._shown.get((kind, number), (truth, None))
        since = self.requests if since is None else since
        if shown == truth or self.requests - since >= self.lags.get(kind, 0):
            shown, since = truth, None
        self._shown[kind, number] = shown, since
        return shown

    def catch_up(self) -> None:
        """End the lag that is under way. Later changes lag again."""
        self._shown.clear()

    def refuses_for_now(self, mutation: str, branch: str) -> bool:
        self._refused[mutation, branch] += 1
        return self._refused[mutation, branch] <= self.refusals.get(mutation, 0)

    def refuse_workflows(self, refuses: bool = True) -> None:
        """As for a token that may not change workflows."""
        remote.set_rule(self.remote, "workflows", refuses)

    def rename_label(self, old: str, new: str) -> None:
        self.labels[new] = self.labels.pop(old)
        for issue in self.issues.values():
            issue.labels = [new if name == old else name for name in issue.labels]
            for event in issue.events("LabeledEvent", "UnlabeledEvent"):
                event.what = new if event.what == old else event.what

    def open_pr(
        self,
        title: str = "",
        body: str = "",
        head: str = "branch",
        base: str = "main",
        author: str | None = VIEWER,
        link: bool = True,
    ) -> PullRequest:
        self.last_number += 1
        pull = PullRequest(self, self.last_number, title, body, head, base, author, link)
        self.pulls[pull.number] = pull
        pull.notice_push()
        return pull

    def all_pulls(self) -> list[PullRequest]:
        """Those that were opened, then those that an issue lists."""
        issues = [issue for issue in list(self.issues.values()) if issue.pulls]
        return [*self.pulls.values(), *(pull for one in issues for pull in one.listed_pulls())]
