"""What an issue's lease remembers from run to run, so that every machine knows it."""

import json
from contextlib import suppress
from typing import NamedTuple, TypeVar

from tasksync.codec import decode, encode
from tasksync.git.lease import Record
from tasksync.lists.model import Entry
from tasksync.runner.pull_request.facts import Facts

T = TypeVar("T")


class OwedPull(NamedTuple):
    """A pushed branch whose pull request has yet to be opened, or brought up to date."""

    branch: str
    title: str = ""
    body: str = ""  # empty if the pull request exists
    base: str = ""
    draft: bool = False
    has_new_base: bool = False


class Answer(NamedTuple):
    """A comment on the pull request, which is posted once for its key."""

    branch: str
    key: str
    text: str


class Owed(NamedTuple):
    """The writes that a job has decided on. They are stored first, so any run can finish them."""

    pull: OwedPull | None = None
    answer: Answer | None = None
    entries: tuple[Entry, ...] = ()  # for the outbox: notes and a question


class Notes(NamedTuple):
    has_label: bool = False  # A run could not take its progress label off.
    pr: int = 0  # the last one, which GitHub may be slow to link to the issue
    handled: tuple[str, ...] = ()  # the keys of the feedback that has been worked on
    repairs: int = 0  # how many reworks in a row no person asked for
    earlier_branch: str = ""  # where release 0.2 saved the work of a parked issue
    rejected: int = 0  # the pull request that a person closed
    reopened: str = ""  # the last reopening when its work was delivered
    facts: Facts | None = None
    owed: Owed = Owed()

    @classmethod
    def of(cls, record: Record) -> "Notes":
        stored = record.notes

        def number(name: str) -> int:
            return int(text) if (text := stored.get(name, "")).isdecimal() else 0

        owed = _parsed(Owed, stored.get("owed", "")) or Owed()
        if not owed.pull and (branch := stored.get("branch")):
            owed = owed._replace(pull=OwedPull(branch, body=stored.get("body", "")))
        return cls(
            has_label=bool(stored.get("label")),
            pr=number("pr"),
            handled=tuple(stored.get("handled", "").split()),
            repairs=number("repairs"),
            earlier_branch=stored.get("saved", ""),
            rejected=number("rejected"),
            reopened=stored.get("reopened", ""),
            facts=_parsed(Facts, stored.get("facts", "")),
            owed=owed,
        )

    def stored(self) -> dict[str, str]:
        """The names are never changed, since a run of release 0.2 may share the backlog."""
        texts = {
            "label": "on" if self.has_label else "",
            "pr": str(self.pr or ""),
            "handled": " ".join(self.handled),
            "repairs": str(self.repairs or ""),
            "saved": self.earlier_branch,
            "rejected": str(self.rejected or ""),
            "reopened": self.reopened,
            "facts": json.dumps(encode(self.facts)) if self.facts else "",
            "owed": json.dumps(encode(self.owed)) if any(self.owed) else "",
        }
        # That release opens what it finds under these two, but knows no draft and no other base.
        pull, is_stacked = self.owed.pull, self.facts and self.facts.below
        if pull and pull.body and not (pull.draft or is_stacked):
            texts |= {"branch": pull.branch, "body": pull.body}
        return {name: text for name, text in texts.items() if text}


def is_abandoned(record: Record, now: float) -> bool:
    """Whether a run left the issue without tidying up. Then its progress label means nothing."""
    return not record.is_live(now) and bool(record.holder or record.notes.get("label"))


def _parsed(kind: type[T], text: str) -> T | None:
    with suppress(ValueError):
        return decode(kind, json.loads(text))
    return None
