"""What a sync is asked to do."""

from typing import Literal, NamedTuple, get_args

from tasksync.github.backoff import Hurry

WriteGroup = Literal["progress", "comment", "close", "question", "answer"]
PROGRESS: frozenset[WriteGroup] = frozenset({"progress"})
EVERYTHING: frozenset[WriteGroup] = frozenset(get_args(WriteGroup))
ANSWERS: frozenset[WriteGroup] = frozenset({"answer"})  # all that a background pull may write

Fetch = Literal[
    "always",  # sweep all the issues, and read those that differ
    "stale",  # the same, if the last sweep is older than `ttl`
    "changes",  # read those that were updated
    "start",  # the same, but another session's fetch will do
    "needed",  # read single issues, and take the rest from the cache
    "never",  # make no request
]


class SyncRequest(NamedTuple):
    fetch: Fetch = "always"
    pull: bool = True  # if not, only issues with journal entries are changed
    writes: frozenset[WriteGroup] = frozenset()
    retry: bool = False  # look again at held completions too
    force: bool = False  # ignore max_closes
    admit: frozenset[int] = frozenset()  # give these a task, whatever the limits
    look_up: frozenset[int] = frozenset()  # read these again, even if they get no task
    just_read: frozenset[int] = frozenset()  # with their lease in hand, so a write goes by that
    inherit: frozenset[int] = frozenset()  # their progress label is this list's, whoever set it
    starting: int = 0  # read this issue and all that may keep it from being free
    folder: str = ""  # where that work would be done, if that may not be the list's own checkout
    reconcile: bool = False  # the empty list stands for the repository, and mends its drift
    dry: bool = False  # nothing is written, to GitHub or to this machine
    in_memory: bool = False  # for a run, which keeps no list: only GitHub is written to
    patience: float = 600  # seconds
    hurry: Hurry = ""  # someone waits, so a host that was slow is not asked

    @property
    def saves_nothing(self) -> bool:
        return self.dry or self.in_memory
