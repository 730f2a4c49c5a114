"""What maintainers have said on an issue and its pull requests: read, fenced and cut to size."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from tasksync.github.model import Backlog, Comment, Review
from tasksync.lists.model import ListBinding
from tasksync.sync import fields
from tasksync.sync.fetch import Fetcher
from tasksync.sync.model import Item
from tasksync.sync.prs import open_here
from tasksync.sync.request import SyncRequest
from tasksync.text import incoming

LIMIT = 36_000  # characters, with the description; what is printed stays under 40,000

_OVERHEAD = 120  # of a comment's heading, or its keys in JSON


class Said(NamedTuple):
    author: str
    at: float
    fenced: str


class PrBriefing(NamedTuple):
    number: int
    url: str
    requests: list[Said]
    threads: list[tuple[str, int | None, list[Said]]]  # file, line and comments
    failing_checks: str  # their names, fenced
    conflicts: bool
    withheld: int  # not by a maintainer, or past the limit


class Briefing(NamedTuple):
    comments: list[Said]
    withheld: int  # hidden, or not by a maintainer
    omitted: int  # older ones, for lack of room
    prs: list[PrBriefing]


def read(
    item: Item, binding: ListBinding, backlog: Backlog | None, *, every: bool = False
) -> Briefing:
    issue = item.issue
    with Fetcher(binding, SyncRequest(dry=True)) as github:
        if backlog:  # from a dry run, so the cache may not know who is a maintainer now
            github.reader.start_from(backlog)
        comments = github.reader.comments(issue.number) if issue.comments else []
        reviews = list(filter(None, map(github.reader.review, open_here(issue)[:3])))
    budget = _Budget(10**9 if every else LIMIT - len(fields.description_of(issue)))
    prs = [_of_review(review, budget) for review in reviews]
    vouched = [comment for comment in comments if comment.by_maintainer]
    newest = budget.take(vouched[::-1])[::-1]
    return Briefing(newest, len(comments) - len(vouched), len(vouched) - len(newest), prs)


class _Budget:
    def __init__(self, characters: int) -> None:
        self._left = characters

    def take(self, comments: Sequence[Comment]) -> list[Said]:
        """The maintainers' comments in order, for as long as they fit. The first may be cut."""
        taken: list[Said] = []
        for one in (comment for comment in comments if comment.by_maintainer):
            room = self._left - _OVERHEAD - 500  # the fence
            body = one.body[: incoming.MAX_BODY + 1]
            if len(body) > room and (taken or room < 200):
                break
            body = body if len(body) <= room else f"{body[:room]}\n[Cut. The rest is at {one.url}]"
            taken.append(Said(one.author, one.at, _fenced(body, one.url, one.author)))
            self._left -= len(taken[-1].fenced) + body.count("\n") + _OVERHEAD
        return taken


def _of_review(review: Review, budget: _Budget) -> PrBriefing:
    requests = budget.take(review.requests)
    threads = [
        (one.path, one.line, said) for one in review.threads if (said := budget.take(one.comments))
    ]
    total = len(review.requests) + sum(len(one.comments) for one in review.threads)
    shown = len(requests) + sum(len(said) for _, _, said in threads)
    names = "\n".join(review.failing_checks[:20])
    failing = _fenced(names, f"{review.url}/checks", "") if names else ""
    return PrBriefing(
        review.number, review.url, requests, threads, failing, review.conflicts, total - shown
    )


def _fenced(text: str, source: str, author: str) -> str:
    seal = sha256(text.encode()).hexdigest()
    return incoming.fence(text, source=source, author=author, seal=seal)
