"""Whose word counts in a repository. Pure."""

from collections.abc import Iterable
from typing import NamedTuple

from tasksync.github.model import Backlog
from tasksync.github.replies import Named

_INSIDERS = ("MEMBER", "COLLABORATOR")


class People(NamedTuple):
    """A person can have a bot's login, so every question looks at the kind of account too."""

    known: Backlog  # for the token's account and the permissions
    trusted_bots: tuple[str, ...] = ()  # as the user wrote them

    def is_maintainer(self, author: Named | None, association: str) -> bool:
        """By the real permission where the token can see that, else by the association."""
        if author is None or is_bot(author):
            return False
        assumed = association in _INSIDERS and not self.known.knows_everyone
        return association == "OWNER" or self.known.maintainers.get(author.login.lower(), assumed)

    def is_trusted_bot(self, author: Named | None) -> bool:
        names = {name.strip().lower().removesuffix("[bot]") for name in self.trusted_bots}
        return author is not None and is_bot(author) and author.login.lower() in names

    def is_viewer(self, author: Named | None) -> bool:
        """Only an app's token has no permission, and only an app's account is a bot."""
        same_login = author is not None and author.login == self.known.viewer
        return same_login and is_bot(author) == (not self.known.permission)

    def with_maintainers(self, authors: Iterable[Named | None]) -> "People":
        more = {author.login.lower(): True for author in authors if author and not is_bot(author)}
        maintainers = {**self.known.maintainers, **more}
        return self._replace(known=self.known._replace(maintainers=maintainers))


def is_bot(author: Named | None) -> bool:
    return author is not None and author.kind == "Bot"
