"""What the repository itself is owed, as a journal that the plan takes like any list's."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tasksync.github.model import Backlog, Issue, LooseEnds, Merge
from tasksync.lists.model import Entry, ListBinding, Proof
from tasksync.settings import Settings
from tasksync.sync.fetch import Fetcher

if TYPE_CHECKING:
    from tasksync.github.reads import Reader


def drift(fetcher: Fetcher, binding: ListBinding) -> tuple[list[Entry], Mapping[int, Merge]]:
    """The entries, and the merge that each completion stands for. The plan finds the answers."""
    backlog, settings, repo, now = fetcher.backlog, binding.settings, binding.repo.key, time.time()
    if backlog.label is None or not settings.push:
        return [], {}
    ends = loose_ends(fetcher.reader, backlog, settings)
    merges = {
        number: merge
        for number, merge in ends.merges.items()
        if number in backlog.issues and _is_settled_by(merge, backlog.issues[number], settings)
    }
    entries = [Entry("unlabel", repo, n, now) for n in closed_with(settings.progress_label, ends)]
    entries += (Entry("unwait", repo, n, now) for n in closed_with(settings.waiting_label, ends))
    entries += (
        Entry("completed", repo, n, now, backlog.issues[n].reopened, proof=Proof(captured=True))
        for n in merges
    )
    return entries, merges


def loose_ends(reader: "Reader", backlog: Backlog, settings: Settings) -> LooseEnds:
    return reader.loose_ends(settings.waiting_label, settings.base or backlog.default_branch)


def closed_with(label: str, ends: LooseEnds) -> list[int]:
    return [n for n, labels in ends.closed.items() if label.lower() in map(str.lower, labels)]


def _is_settled_by(merge: Merge, issue: Issue, settings: Settings) -> bool:
    """Whoever has reopened or labelled the issue since the merge still wants work on it."""
    if not issue.open or (issue.reopened and not 0 < issue.reopened_at < merge.at):
        return False
    return issue.last_added(settings.label).at <= merge.at
