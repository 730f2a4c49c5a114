"""Read what decides whether an issue is free, and what no listing of labelled issues shows."""

from collections.abc import Collection
from contextlib import suppress

from tasksync.errors import Denied
from tasksync.github.model import Issue, Link
from tasksync.plan.parents import ancestors, is_labelled
from tasksync.plan.request import PROGRESS, SyncRequest
from tasksync.sync.fetch import Fetcher


class Surroundings:
    """One sync asks for each parent once at most."""

    def __init__(self, fetcher: Fetcher, request: SyncRequest) -> None:
        self._fetcher, self._request = fetcher, request
        self._asked: set[Link] = set()

    def read_parents(self) -> bool:
        """Read the unlabelled parents that are new, and after a listing all. False if none was."""
        fetcher, asked_before = self._fetcher, len(self._asked)
        # A sync of progress labels asks for nothing that those do not depend on.
        while self._request.fetch != "never" and self._request.writes != PROGRESS:
            backlog = fetcher.backlog
            wanted = {
                link
                for issue in backlog.issues.values()
                if issue.open
                for link in ancestors(issue, backlog)
                if not is_labelled(link, backlog)
            }
            wanted = {x for x in wanted if fetcher.listed or x.name not in backlog.parents}
            if not (wanted := wanted - self._asked):
                break
            self._read(wanted)
        return len(self._asked) > asked_before

    def read_for_start(self) -> None:
        """Read the issue, its parents and the open pull requests, in a request of one point."""
        if not (number := self._request.starting) or self._request.fetch == "never":
            return
        fetcher, backlog = self._fetcher, self._fetcher.backlog
        line = ancestors(backlog.issues.get(number) or Issue(number), backlog)
        labelled = {link for link in line if is_labelled(link, backlog)}
        self._read(set(line) - labelled, [number, *(link.number for link in labelled)])
        fetcher.look_up(self._outdated_neighbours(number))

    def _read(self, parents: set[Link], numbers: Collection[int] = ()) -> None:
        self._asked |= parents
        here = {link for link in parents if not link.elsewhere}
        self._fetcher.look_up(numbers, open_prs=bool(numbers), parents=here)
        with suppress(Denied):  # Another repository must not stop this one's sync.
            self._fetcher.look_up((), parents=parents - here)

    def _outdated_neighbours(self, number: int) -> set[int]:
        """The blockers and sub-issues that the read has shown to be other than the cache says."""
        backlog = self._fetcher.backlog
        if (issue := backlog.issues.get(number)) is None:
            return set()
        parents = (x for x in ancestors(issue, backlog) if is_labelled(x, backlog))
        links = [*issue.blockers, *issue.children]
        links += (link for parent in parents for link in backlog.issues[parent.number].blockers)
        cached = ((x, backlog.issues[x.number]) for x in links if is_labelled(x, backlog))
        found = {link.number for link, known in cached if link.open != known.open}
        # An issue lists only the sub-issues that are open.
        children = {n for n, x in backlog.issues.items() if x.open and x.parent == Link(number)}
        return found | children - {child.number for child in issue.children}
