"""Ask git where a completion's work is."""

from collections.abc import Iterable

from tasksync.lists.model import Entry, ListBinding
from tasksync.lists.tracked import completions


def unlanded(binding: ListBinding, journal: Iterable[Entry], branch: str) -> dict[int, str]:
    """Under `close = "landed"`, what keeps each completion's work off the default branch."""
    if binding.settings.close != "landed" or not (waiting := completions(journal)):
        return {}
    from tasksync.github.discovery import why_not_landed

    folders = {entry.folder for entry in waiting.values()}
    why = {one: why_not_landed(binding.repo, branch, one, binding.folder) for one in folders}
    return {number: why[entry.folder] for number, entry in waiting.items()}
