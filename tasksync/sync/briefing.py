"""What maintainers have said on an issue and its pull requests: read, fenced and cut to size."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tasksync.github.model import Backlog, Comment, Feedback, Review
from tasksync.lists.model import ListBinding
from tasksync.plan import fields
from tasksync.plan.model import Item
from tasksync.plan.prs import last_rejected, open_here
from tasksync.plan.request import SyncRequest
from tasksync.sync.fetch import Fetcher
from tasksync.text import incoming, screen
from tasksync.text.excerpt import failing_part

if TYPE_CHECKING:
    from tasksync.github.reads import Reader

LIMIT = 36_000  # characters, with the description; what is printed stays under 40,000

_OVERHEAD = 200  # of a comment's heading, or its keys in JSON
_FENCE = 700  # with the note of a cut
_CHECKS = 5_000  # for what a pull request's failed checks say
_DETAILED = 3  # checks; each log is a request


class Said(NamedTuple):
    author: str
    at: float
    fenced: str
    key: str  # as feedback
    id: str


class PrBriefing(NamedTuple):
    number: int
    url: str
    requests: list[Said]
    threads: list[tuple[str, int | None, list[Said]]]  # file, line and comments
    failing_checks: str  # their names and what they say, fenced
    conflicts: bool
    withheld: int  # not by a maintainer, or past the limit
    asks: list[Said]  # what starts with /tasksync, and has no answer yet
    context: list[Said]  # what else maintainers have said


class Briefing(NamedTuple):
    comments: list[Said]
    withheld: int  # hidden, or not by a maintainer
    omitted: int  # older ones, for lack of room
    prs: list[PrBriefing]

    def has(self, feedback: Feedback) -> bool:
        """False for words that did not fit, or came later. A check or a conflict always fits."""
        groups = (
            group
            for pr in self.prs
            for group in (pr.requests, pr.asks, *(said for _, _, said in pr.threads))
        )
        keys = (said.key for group in groups for said in group)
        return not feedback.is_review or feedback.key in keys


def read(
    item: Item,
    binding: ListBinding,
    backlog: Backlog | None,
    *,
    every: bool = False,
    rejected: bool = False,
    reader: "Reader | None" = None,
) -> Briefing:
    """With `rejected`, it has what was said on a pull request that was closed unmerged."""
    issue = item.issue
    numbers = [*open_here(issue)[:3], *(last_rejected(issue) if rejected else ())]
    with Fetcher(binding, SyncRequest(dry=True)) as github:
        reader = reader or github.reader
        if backlog:  # from a dry run, so the cache may not know who is a maintainer now
            reader.start_from(backlog)
        comments = reader.comments(issue.number) if issue.comments else []
        reviews = list(filter(None, map(reader.review, numbers)))
        reports = [_of_checks(review, reader) for review in reviews]
    vouched = [comment for comment in comments if comment.by_maintainer]
    fixed = (fields.description_of(issue), *(step.subject for step in item.tracked.steps))
    room = 10**9 if every else LIMIT - sum(map(_size, fixed))
    # A long review must not crowd out the newest comments, which may hold an answer.
    kept = min(room // 2, sum(_size(comment.body) + _FENCE for comment in vouched))
    budget = _Budget(room - kept)
    prs = [_of_review(*pair, budget) for pair in zip(reviews, reports, strict=True)]
    newest = _Budget(budget.left + kept).take(vouched[::-1])[::-1]
    return Briefing(newest, len(comments) - len(vouched), len(vouched) - len(newest), prs)


def of_closed_pr(reader: "Reader", number: int) -> list[Said]:
    """What maintainers said on a pull request that was rejected, with the newest last."""
    review = reader.review(number)
    said = sorted(_all_of(review) if review else (), key=lambda comment: comment.at)
    return _Budget(LIMIT // 4).take([comment for comment in said[::-1] if comment.body])[::-1]


def _size(text: str) -> int:
    """As JSON, which is the longer of the two forms."""
    return len(json.dumps(text, ensure_ascii=False)) + _OVERHEAD


class _Budget:
    def __init__(self, characters: int) -> None:
        self.left = characters

    def take(self, comments: Sequence[Comment], heading: str = "") -> list[Said]:
        """The maintainers' comments in order, for as long as they fit. The first may be cut."""
        taken: list[Said] = []
        for said in (comment for comment in comments if comment.by_maintainer):
            room, body = self.left - _FENCE - len(heading), said.body[: incoming.MAX_BODY + 1]
            if _size(body) > room:
                if taken or room < 2 * _OVERHEAD:
                    break
                start = body[: (room - _OVERHEAD) // 2]  # JSON may double it
                body = f"{start}\n[Cut. The rest is at {said.url}]"
            fenced = incoming.fence(body, source=said.url, author=said.author)
            taken.append(Said(said.author, said.at, fenced, said.key, said.id))
            self.left -= _size(fenced) + len(heading)
        return taken


def _of_checks(review: Review, reader: "Reader") -> str:
    """The first failed checks with what they say and their logs, and the others by name."""
    first, others = review.failing_checks[:_DETAILED], review.failing_checks[_DETAILED:20]
    parts = []
    for check in first:
        room = _CHECKS // len(first)
        log = screen.screened(reader.job_log(check.job)) if check.job else ""
        details = failing_part(screen.screened(check.details), room // 2 if log else room)
        log = log and f"From its log:\n{failing_part(log, room - len(details))}"
        parts.append("\n".join(filter(None, (check.name, details, log))))
    return "\n\n".join([*parts, *(check.name for check in others)])


def _of_review(review: Review, checks: str, budget: _Budget) -> PrBriefing:
    """What asks for work comes first. The context gets what is left, from the newest back."""
    # Checks take a third at most, and JSON may double them.
    checks = failing_part(checks, max(budget.left // 6, _OVERHEAD))
    failing = incoming.fence(checks, source=f"{review.url}/checks", author="") if checks else ""
    budget.left -= _size(failing)
    requests, asks = budget.take(review.requests), budget.take(review.asks)
    threads = [
        (thread.path, thread.line, said)
        for thread in review.threads
        if (said := budget.take(thread.comments, thread.path))
    ]
    context = budget.take(review.context[::-1])[::-1]
    shown = len(requests + asks + context) + sum(len(said) for _, _, said in threads)
    withheld = len(_all_of(review)) - shown
    return PrBriefing(
        review.number,
        review.url,
        requests,
        threads,
        failing,
        review.conflicts,
        withheld,
        asks,
        context,
    )


def _all_of(review: Review) -> list[Comment]:
    inline = (said for thread in review.threads for said in thread.comments)
    return [*review.requests, *review.asks, *inline, *review.context]
