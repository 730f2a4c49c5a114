"""Tell GitHub's final refusals of a write from the rest, which leave the write owed."""

import re
from collections.abc import Mapping
from typing import Any

from tasksync.errors import Refused, Unreachable
from tasksync.github.client import Client
from tasksync.github.documents import Answer

_LACKS_RIGHTS = ("FORBIDDEN", "INSUFFICIENT_SCOPES")
# GitHub says this of a branch that it has yet to see, together with words that sound final.
_TOO_EARLY = "Head ref must be a branch"
_FINAL = (
    r"(?i)already|too long|locked|archived|is closed|clean status|no commits between"
    r"|no history in common|must be a branch|not a collaborator|cannot|can't|may not"
    r"|disabled|maximum|more than"
    r"|not (supported|allowed|available|enabled|configured|found)|resolve (to a )?(user|team)"
)


class Unprocessable(Refused):
    """GitHub will not do that with this issue, branch or pull request, whoever asks."""


def is_final(error: Mapping[str, Any]) -> bool:
    kind, words = error.get("type"), str(error.get("message"))
    if kind in ("UNPROCESSABLE", "NOT_FOUND"):
        return _TOO_EARLY not in words and re.search(_FINAL, words) is not None
    return kind in _LACKS_RIGHTS or "doesn't exist on type" in words  # An older server says that.


def raise_any(client: Client, answer: Answer, what: str, remedy: str) -> None:
    """`remedy` is for a token that lacks the right."""
    for error in answer.errors:
        said = client.said(error)
        if not is_final(error):
            raise Unreachable(f"Could not {what} yet: {said}. It is safe to try again.")
        if error.get("type") in _LACKS_RIGHTS:
            raise Refused(f"GitHub refused to {what}: {said}. {remedy}")
        raise Unprocessable(f"GitHub refused to {what}: {said}")
