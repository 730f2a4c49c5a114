"""The fake GitHub as one request sees it: who asks, with what rights, and by which clock."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tasksync.fake_github.tracker import MAINTAINER, VIEWER, Issue, Repository


@dataclass
class View:
    by_name: dict[str, Repository]
    accounts: dict[str, str]
    viewer: str
    skew: float

    @property
    def repositories(self) -> list[Repository]:
        return list(dict.fromkeys(self.by_name.values()))  # a renamed one has two names

    def more_of(self, one: Repository | Issue) -> dict[str, Any]:
        """The fields that a subclass adds or replaces."""
        return {}

    def time(self, at: float) -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at + self.skew))

    def people(self, repo: Repository) -> dict[str, str | None]:
        """Permissions, by login. Every account has `repo.permission` unless it is named."""
        accounts = dict.fromkeys([VIEWER, *self.accounts.values()], repo.permission)
        return {**accounts, MAINTAINER: "ADMIN", **repo.people}

    def permission(self, repo: Repository) -> str | None:
        return self.people(repo)[self.viewer]

    def may_push(self, repo: Repository, login: str) -> bool:
        return self.people(repo).get(login) in ("WRITE", "MAINTAIN", "ADMIN")

    def association(self, repo: Repository, login: str | None) -> str:
        if login and login in repo.associations:
            return repo.associations[login]
        if login in (MAINTAINER, VIEWER, *self.accounts.values()):
            return "MEMBER"
        return "COLLABORATOR" if login in repo.people else "NONE"

    @cached_property
    def children(self) -> dict[Issue, list[Issue]]:
        found: dict[Issue, list[Issue]] = {}
        for repo in self.repositories:
            for issue in list(repo.issues.values()):
                if issue.parent:
                    found.setdefault(issue.parent, []).append(issue)
        return found
