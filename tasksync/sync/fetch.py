"""Bring the shared cache up to date, asking GitHub for as little as will do."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tasksync import files, paths
from tasksync.errors import Unreachable, UsageError
from tasksync.github import backoff, hosts
from tasksync.github.merge import Read, merged, pruned
from tasksync.github.model import Backlog, Link
from tasksync.lists.cache import Cache
from tasksync.lists.model import ListBinding
from tasksync.plan.request import Fetch, SyncRequest

if TYPE_CHECKING:
    from tasksync.github.reads import Reader

_DAY = 86_400
_SHARED_WAIT = 2.5  # seconds to wait for another process's fetch when there is a cache
_SAVE_EVERY = 2.0


def pictures_folder(binding: ListBinding) -> str:
    """It has a folder for each issue, by number."""
    return f"{Cache(binding).folder}/pictures"


class Fetcher(ExitStack):
    """A repository's cache and, once something is asked, a connection. A dry run saves nothing."""

    def __init__(
        self, binding: ListBinding, request: SyncRequest, known: Backlog | None = None
    ) -> None:
        """A dry run can begin with what is `known`, and then never reads the cache."""
        super().__init__()
        if binding.redirected and not hosts.override():
            raise UsageError(
                f"This list reached {binding.repo.name} through GITHUB_GRAPHQL_URL, which is not "
                "set now. Set it again."
            )
        self.cache, self._binding, self._request = Cache(binding), binding, request
        self.deadline = time.monotonic() + request.patience
        self.read_now: dict[int, float] = {}  # when this run's last read of each issue began
        self.listed = False  # whether this run has asked what changed
        self._backlog = known
        self._prs_just_read: Collection[int] = ()  # by the last look-up, until a plan has used them

    @property
    def backlog(self) -> Backlog:
        """The latest that any process has saved."""
        if not (self._request.saves_nothing and self._backlog):
            self._backlog = self.cache.load() or self._backlog
        return self._backlog or Backlog(self._binding.repo.name)

    @cached_property
    def reader(self) -> "Reader":
        """The first use loads gql, aiohttp and pydantic, which takes half a second."""
        binding, request, host = self._binding, self._request, self._binding.repo.host
        backoff.load(host).check(backoff.account_of(hosts.token(host)[0]), request.hurry)
        from tasksync.github.client import Client
        from tasksync.github.reads import Reader

        # When many hooks start at once, loading can use up the time that was meant for GitHub.
        self.deadline = max(self.deadline, time.monotonic() + request.patience * 0.7)
        client = Client(host, self.deadline, request.hurry, remember=not request.saves_nothing)
        labels = binding.settings.label, binding.settings.progress_label
        reader = Reader(
            self.enter_context(client), binding.repo, *labels, binding.settings.trusted_bots
        )
        reader.start_from(self.backlog)
        status = self.cache.status()
        if status.page_size and 0 <= time.time() - status.page_size_at < _DAY:
            reader.page_size = status.page_size
        self.callback(self._remember_page_size, reader, reader.page_size)
        return reader

    def before_writing(self) -> None:
        """The screen must know the values of the checkout's included files, such as `.env`."""
        from tasksync.git.included import included_files
        from tasksync.text import screen

        for root in filter(os.path.isdir, {self._binding.root, self._binding.main_root}):
            screen.learn_files(f"{root}/{name}" for name in included_files(root))

    def refresh(self, fetch: Fetch) -> None:
        asked_at = time.time()
        if fetch == "never" and self.cache.load() is None:
            raise Unreachable("There is no cache to fall back on. Run `tasksync pull`.")
        if self._is_enough(fetch, asked_at):
            return
        if self._request.saves_nothing:
            self._list(fetch)
            return
        # Runs that start together share one fetch. Whoever waits too long uses the cache or
        # fetches alone, so a slow fetch holds nobody up.
        was_empty, before = self.cache.load() is None, self.cache.status().listed_at
        until = self.deadline if was_empty else time.monotonic() + _SHARED_WAIT
        with files.open_lock(f"{self.cache.folder}/fetch.lock") as take:
            while not take() and time.monotonic() < until:
                if self._request.hurry and was_empty and self.cache.load():
                    return  # the first page is there
                time.sleep(0.03)
            busy = not take()
            shared = busy or self.cache.status().listed_at != before
            if ((fetch == "start" and shared) or (fetch == "stale" and busy)) and self.cache.load():
                return
            if not self._is_enough(fetch, asked_at):
                self._list(fetch)

    def look_up(
        self,
        numbers: Collection[int],
        prs: Collection[int] = (),
        *,
        open_prs: bool = False,
        parents: Collection[Link] = (),
    ) -> None:
        if numbers or prs or parents:
            reads = self.reader.look_up(numbers, prs, open_prs=open_prs, parents=parents)
            self._prs_just_read = ()
            self._save_as_they_come(reads)
            self._prs_just_read = prs

    def read_feedback(self, numbers: Collection[int], *, in_full: Collection[int] = ()) -> None:
        """Reading a pull request costs a point, so one that is known is first asked for changes."""
        began, numbers = time.time(), set(numbers).difference(self._prs_just_read)
        cached = (self.backlog.prs.get(number) for number in numbers if number not in in_full)
        known = [pr for pr in cached if pr and pr.signs]
        changed = self.reader.changed_prs(known) if known else set()
        same = {pr.number: pr.signs for pr in known if pr.number not in changed}

        def confirmed(backlog: Backlog) -> Backlog:
            current = (pr for pr in backlog.prs.values() if pr.signs == same.get(pr.number))
            dated = {pr.number: pr._replace(feedback_at=began) for pr in current}
            return backlog._replace(prs={**backlog.prs, **dated})

        if same:
            self.change(confirmed)
        self.look_up((), [number for number in numbers if number not in same])
        self._prs_just_read = ()

    def confirm(self, numbers: Collection[int], *, open_prs: bool) -> None:
        """Read those again whose read has lost to one that another run sent later.

        GitHub may have answered that one first, and a write must not go by the older answer.
        """
        read_at = self.backlog.read_at
        overtaken = [n for n in numbers if read_at.get(n, 0) > self.read_now.get(n, 0)]
        self.look_up(overtaken, open_prs=open_prs)

    def find_label(self, name: str) -> None:
        found, key = self.reader.label(name), name.lower()

        def with_it(backlog: Backlog) -> Backlog:
            others = {other: label for other, label in backlog.other_labels.items() if other != key}
            return backlog._replace(other_labels=others | ({key: found} if found else {}))

        self.change(with_it)

    def read_question(self, number: int, label: str) -> None:
        if (asked := self.backlog.issues.get(number)) is None:
            return
        question = self.reader.question(asked, label)

        def with_it(backlog: Backlog) -> Backlog:
            issue = backlog.issues.get(number)
            if not issue or issue.comments != asked.comments:  # a later read has overtaken this one
                return backlog
            issues = {**backlog.issues, number: issue._replace(question=question)}
            return backlog._replace(issues=issues)

        self.change(with_it)

    def change(self, change: Callable[[Backlog], Backlog], **status: Any) -> None:
        if self._request.saves_nothing:
            self._backlog = change(self.backlog)
        else:
            empty = Backlog(self._binding.repo.name)
            self._backlog = self.cache.update(lambda saved: change(saved or empty), **status)

    def _is_enough(self, fetch: Fetch, asked_at: float) -> bool:
        cached, status, now = self.cache.load(), self.cache.status(), time.time()
        if cached is None or fetch in ("needed", "never"):
            return cached is not None
        if fetch in ("start", "changes"):
            return asked_at < status.listed_at <= now
        good_since = asked_at if fetch == "always" else now - self._binding.settings.ttl
        return not cached.filling and good_since < status.fetched_at <= now

    def _list(self, fetch: Fetch) -> None:
        began, self.listed = time.time(), True
        is_new = self.backlog.label is None or (self.backlog.filling and not self.backlog.next_page)
        if not is_new and fetch in ("start", "changes") and self._changes(began):
            if self.backlog.filling:
                self._fill(began, counts_as_sweep=False)
        elif is_new:
            self._fill(began, counts_as_sweep=True)
        else:
            if self.backlog.filling:
                self._fill(began, counts_as_sweep=False)
            if not self.backlog.filling:
                self._sweep(began)

    def _fill(self, began: float, *, counts_as_sweep: bool) -> None:
        """In a hurry, stop before a page that might not arrive in time. The rest follows later."""

        def pages() -> Iterable[Read]:
            for read in self.reader.fill(self.backlog.next_page if self.backlog.label else ""):
                yield read
                took = time.time() - read.at
                if self._request.hurry and time.monotonic() + 1.3 * took + 0.3 > self.deadline:
                    return

        # With `checked_at` at zero, the next prompt goes on with the fill.
        self._save_as_they_come(pages(), listed_at=began, checked_at=0)
        if counts_as_sweep and not self._request.saves_nothing:
            self.cache.note(fetched_at=began, checked_at=0 if self.backlog.filling else began)

    def _changes(self, began: float) -> bool:
        """False if a sweep has to follow now, because only that can tell what has changed."""
        read, stale, is_all = self.reader.changes(self.backlog)
        can_sweep = not self._request.hurry or read.position["total"] <= 2 * self.reader.page_size
        if can_sweep and not is_all and not self.backlog.filling:
            return False
        self._finish(read, stale, listed_at=began)
        backlog = self.backlog
        known = sum(issue.open for issue in backlog.issues.values())
        # A deletion shows only in the count.
        if backlog.filling or (is_all and known == backlog.total):
            return True
        if (
            not can_sweep and not self._request.saves_nothing
        ):  # it would end too late: the next prompt sweeps
            self.cache.expire(self._binding.settings.ttl)
        return not can_sweep

    def _sweep(self, began: float) -> None:
        read, stale = self.reader.sweep(self.backlog)
        self._finish(read, stale, listed_at=began, fetched_at=began, checked_at=began)

    def _finish(self, overview: Read, stale: set[int], **status: Any) -> None:
        """The overview says how far the cache is complete, so it is saved last."""
        if overview.position["label"]:
            self.look_up(stale)
        now = time.time()
        self.change(lambda backlog: pruned(merged(backlog, overview, now), now), **status)
        if not (self._request.saves_nothing or self.backlog.filling):
            folder = pictures_folder(self._binding)
            for name in set(paths.names_in(folder)) - set(map(str, self.backlog.issues)):
                shutil.rmtree(f"{folder}/{name}", ignore_errors=True)

    def _save_as_they_come(self, reads: Iterable[Read], **status: Any) -> None:
        """Saving a large cache is slow, so quick pages are saved a few at a time."""
        waiting: list[Read] = []

        def fold(backlog: Backlog) -> Backlog:
            for read in waiting:
                backlog = merged(backlog, read, time.time())
            return backlog

        save_at = 0.0
        try:
            for read in reads:
                waiting.append(read)
                self.read_now |= dict.fromkeys((*read.issues, *read.gone), read.at)
                if (began := time.monotonic()) > save_at:
                    self.change(fold, **status)
                    waiting.clear()
                    save_at = began + max(_SAVE_EVERY, 20 * (time.monotonic() - began))
        finally:
            if waiting:
                self.change(fold, **status)

    def _remember_page_size(self, reader: "Reader", size_before: int) -> None:
        if reader.client.was_slow and self.listed:
            reader.shrink()  # a page that outlasted our own deadline would do so again
        if reader.page_size != size_before and not self._request.saves_nothing:
            self.cache.note(page_size=reader.page_size, page_size_at=time.time())
