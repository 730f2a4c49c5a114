"""Which blockers have their completed work in a checkout, so that a chain can go on there."""

from collections.abc import Iterable
from functools import cached_property

from tasksync.git.model import Tree
from tasksync.github.model import Backlog
from tasksync.lists.model import Entry
from tasksync.lists.tracked import completions


class AtHand:
    """git is asked only about an issue that blocks another, and about each completion once."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._answers: dict[str, bool] = {}

    def issues(self, journals: Iterable[Iterable[Entry]], backlog: Backlog) -> frozenset[int]:
        done = [entry for journal in journals for entry in completions(journal).values()]
        blocking = _blocking(backlog) if done and self._folder else set()
        wanted = [entry for entry in done if entry.issue in blocking]
        return frozenset(entry.issue for entry in wanted if self._has_work_of(entry))

    def _has_work_of(self, completion: Entry) -> bool:
        from tasksync.proof.work import is_in

        if completion.name not in self._answers and (proof := completion.proof):
            # A task that changed nothing is held for the edits that were made before it began.
            pieces = (proof.works, [proof.nearby] if proof.nearby else [])
            own, nearby = ([work for work in some if not work.is_empty] for some in pieces)
            works, tree = own or nearby, self._tree
            has_all = tree is not None and all(is_in(work, tree).is_yes for work in works)
            self._answers[completion.name] = bool(works) and has_all
        return self._answers.get(completion.name, False)

    @cached_property
    def _tree(self) -> Tree | None:
        from tasksync.git.tree import fingerprint_of_check

        return fingerprint_of_check(self._folder)


def _blocking(backlog: Backlog) -> set[int]:
    waiting = (one for one in (*backlog.issues.values(), *backlog.parents.values()) if one.open)
    links = (link for issue in waiting for link in (*issue.blockers, *issue.children))
    return {link.number for link in links if not link.elsewhere}
