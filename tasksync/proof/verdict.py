"""The one form of every answer about a piece of work."""

from typing import Literal, NamedTuple


class Verdict(NamedTuple):
    answer: Literal["yes", "no", "unknown"]
    because: str  # such as "origin/main has not been fetched"
    but_for: tuple[str, ...] = ()  # for a yes, the files of the work that were thrown away

    @property
    def is_yes(self) -> bool:
        """What tasksync cannot tell is never a yes, so callers ask this and never `!= "no"`."""
        return self.answer == "yes"


def yes(because: str) -> Verdict:
    return Verdict("yes", because)


def no(because: str) -> Verdict:
    return Verdict("no", because)


def unknown(because: str) -> Verdict:
    return Verdict("unknown", because)
