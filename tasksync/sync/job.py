"""What a run is asked to do. Apart from the engine, so that asking loads nothing."""

from typing import Literal, NamedTuple

from tasksync.sync.planner.situation import Intent
from tasksync.sync.state.ledger import Ledger
from tasksync.sync.state.model import Home

# "needed" reads single issues and takes the rest from the cache. "never" makes no request.
Fetch = Literal["always", "stale", "needed", "never"]


class Job(NamedTuple):
    ledger: Ledger
    home: Home
    intent: Intent = Intent()


class Mode(NamedTuple):
    fetch: Fetch = "always"
    patience: float = 600
    in_a_hurry: bool = False  # someone waits, so a host that was slow is not asked
    dry: bool = False
