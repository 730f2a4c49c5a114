"""Counts of what the guards did, for `tasksync report`."""

from collections import Counter
from typing import NamedTuple

from tasksync import files, paths
from tasksync.version import VERSION


class Tick(NamedTuple):
    deed: str  # a guard that blocked a Stop, or an event that `report` counts
    release: str


def count(session_id: str, deed: str) -> None:
    files.append(f"{paths.session_dir(session_id)}/tally.jsonl", Tick(deed, VERSION))


def sessions() -> list[Counter[Tick]]:
    folder = f"{paths.state_dir()}/sessions"
    ticks = (
        files.load_lines(f"{folder}/{name}/tally.jsonl", Tick) for name in paths.names_in(folder)
    )
    return [counts for counts in map(Counter, ticks) if counts]
