"""What issues and pull requests share: ids, the two stock people, and a timeline."""

import time
from dataclasses import dataclass, field
from itertools import count

MAINTAINER, VIEWER = "maintainer", "you"

_ids = count(1)


def new_id(kind: str) -> str:
    return f"{kind}_{next(_ids)}"


@dataclass
class Happened:
    """An entry of a timeline, or a comment."""

    kind: str
    by: str | None
    what: str = ""
    at: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: new_id("E"))
    minimized: bool = False
    edited_at: float | None = None

    def edit(self, body: str) -> None:
        self.what, self.edited_at = body, time.time()


@dataclass(eq=False, kw_only=True)
class Conversation:
    locked: bool = False
    timeline: list[Happened] = field(default_factory=list, repr=False)
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)

    def events(self, *kinds: str) -> list[Happened]:
        return [event for event in self.timeline if event.kind in kinds]

    @property
    def comments(self) -> list[str]:
        return [comment.what for comment in self.events("Comment")]

    def comment(self, body: str, by: str = MAINTAINER) -> Happened:
        """A login that ends in "[bot]" is a bot's."""
        self._note("Comment", by, body)
        return self.timeline[-1]

    def _note(self, kind: str, by: str | None, what: str = "") -> None:
        self.timeline.append(Happened(kind, by, what))
        self.updated_at = time.time()
