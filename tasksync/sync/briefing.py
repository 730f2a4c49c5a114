"""What maintainers have said on an issue and its pull requests: read, fenced and cut to size."""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from tasksync import files
from tasksync.github.model import Backlog, Comment, Review
from tasksync.lists.state import ListState
from tasksync.lists.task_list import TaskList
from tasksync.plan import fields
from tasksync.plan.model import Item
from tasksync.plan.prs import open_here
from tasksync.plan.request import SyncRequest
from tasksync.sync.fetch import Fetcher
from tasksync.text import incoming

LIMIT = 36_000  # characters, with the description; what is printed stays under 40,000

_OVERHEAD = 200  # of a comment's heading, or its keys in JSON
_FENCE = 700  # with the note of a cut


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


def save(state: ListState, briefing: Briefing) -> None:
    """For a supervised list, which cannot ask GitHub."""
    files.save(f"{state.folder}/briefing.json", briefing)


def read(item: Item, tasks: TaskList, backlog: Backlog | None, *, every: bool = False) -> Briefing:
    issue, binding = item.issue, tasks.binding
    if binding.supervised:
        saved = files.load(f"{tasks.state.folder}/briefing.json", Briefing) if item.task else None
        return saved or Briefing([], issue.comments, 0, [])
    with Fetcher(binding, SyncRequest(dry=True)) as github:
        if backlog:  # from a dry run, so the cache may not know who is a maintainer now
            github.reader.start_from(backlog)
        comments = github.reader.comments(issue.number) if issue.comments else []
        reviews = list(filter(None, map(github.reader.review, open_here(issue)[:3])))
    vouched = [comment for comment in comments if comment.by_maintainer]
    fixed = (fields.description_of(issue), *(step.subject for step in item.tracked.steps))
    room = 10**9 if every else LIMIT - sum(map(_size, fixed))
    # A long review must not crowd out the newest comments, which may hold an answer.
    kept = min(room // 2, sum(_size(comment.body) + _FENCE for comment in vouched))
    budget = _Budget(room - kept)
    prs = [_of_review(review, budget) for review in reviews]
    newest = _Budget(budget.left + kept).take(vouched[::-1])[::-1]
    return Briefing(newest, len(comments) - len(vouched), len(vouched) - len(newest), prs)


def _size(text: str) -> int:
    """As JSON, which is the longer of the two forms."""
    return len(json.dumps(text, ensure_ascii=False)) + _OVERHEAD


class _Budget:
    def __init__(self, characters: int) -> None:
        self.left = characters

    def take(self, comments: Sequence[Comment], heading: str = "") -> list[Said]:
        """The maintainers' comments in order, for as long as they fit. The first may be cut."""
        taken: list[Said] = []
        for one in (comment for comment in comments if comment.by_maintainer):
            room, body = self.left - _FENCE - len(heading), one.body[: incoming.MAX_BODY + 1]
            if _size(body) > room:
                if taken or room < 2 * _OVERHEAD:
                    break
                start = body[: (room - _OVERHEAD) // 2]  # JSON may double it
                body = f"{start}\n[Cut. The rest is at {one.url}]"
            taken.append(Said(one.author, one.at, _fenced(body, one.url, one.author)))
            self.left -= _size(taken[-1].fenced) + len(heading)
        return taken


def _of_review(review: Review, budget: _Budget) -> PrBriefing:
    names = "\n".join(review.failing_checks[:20])
    failing = _fenced(names, f"{review.url}/checks", "") if names else ""
    budget.left -= _size(failing)
    requests = budget.take(review.requests)
    threads = [
        (one.path, one.line, said)
        for one in review.threads
        if (said := budget.take(one.comments, one.path))
    ]
    total = len(review.requests) + sum(len(one.comments) for one in review.threads)
    shown = len(requests) + sum(len(said) for _, _, said in threads)
    return PrBriefing(
        review.number, review.url, requests, threads, failing, review.conflicts, total - shown
    )


def _fenced(text: str, source: str, author: str) -> str:
    seal = sha256(text.encode()).hexdigest()
    return incoming.fence(text, source=source, author=author, seal=seal)
