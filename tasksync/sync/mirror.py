"""One list's part in a run: read it, plan, and commit."""

import time
from typing import Literal, NamedTuple

from tasksync import text
from tasksync.claude.places import store_stamp
from tasksync.github.model import Backlog, Mutation
from tasksync.sync import journal, peers
from tasksync.sync.board import Row, board
from tasksync.sync.commit import commit
from tasksync.sync.ledger import Ledger
from tasksync.sync.plan import plan
from tasksync.sync.situation import Intent, Peers, Plan, Sight, Situation
from tasksync.sync.state import Entry, Home, World
from tasksync.sync.ties import tie_up

_TRIES = 3  # when the session gets to a task first


class Job(NamedTuple):
    ledger: Ledger
    home: Home
    intent: Intent = Intent()


class Mode(NamedTuple):
    # "needed" reads single issues and takes the rest from the cache. "never" makes no request.
    fetch: Literal["always", "stale", "needed", "never"] = "always"
    patience: float = 600
    in_a_hurry: bool = False  # someone waits, so a host that was slow is not asked
    dry: bool = False


class Mirror:
    def __init__(self, job: Job, *, dry: bool) -> None:
        self.ledger, self.home, self.intent = job
        self.plans: list[Plan] = []  # what landed, or would
        self.peers, self.world = Peers(), World()
        self._dry = dry
        self._read()
        if not dry:
            self.ledger.mend(self.world)
            self.ledger.store.sweep()

    def followed(self) -> set[int]:
        """The issues whose fate this list needs to know."""
        ties = tie_up(self.world, self.home.repo).values()
        watched = (t for t in ties if self.intent.pull and t.record.tracked and t.record.open)
        owed = (entry.issue for entry in self.world.journal)
        return {*(tie.number for tie in watched), *owed, *self.intent.want, *self.intent.ask}

    def to_push(self) -> list[Entry]:
        """The entries that this run may act on."""
        if not self.intent.writes or not self.home.settings.push:
            return []
        entries = self.world.journal
        chosen = entries if self.intent.retry else journal.due(self.home, entries)
        return [
            e for e in chosen if "close" in self.intent.writes or e.kind in journal.PROGRESS_KINDS
        ]

    def step(self, sight: Sight, journals: peers.Journals, *, may_write: bool) -> list[Mutation]:
        """Plan and commit, and return what is to be sent."""
        intent = self.intent if may_write else self.intent._replace(writes=frozenset())
        if not self._dry and not self.ledger.is_bound():
            if sight.backlog.label is None:
                return []  # a repository that has not opted in leaves no trace
            self.ledger.bind(self.home)
        self.peers = peers.peers_of(self.ledger.id, self.home.repo, sight.backlog, journals)
        mutations = []
        for _ in range(_TRIES):
            if not self._dry and self._stamp != self._current_stamp():
                self._read()
            whole = plan(self._situation(sight, intent))
            landed = whole if self._dry else commit(whole, self.world, self.ledger, self.home)
            self.world = landed.after(self.world)
            self.plans.append(landed)
            mutations += landed.mutations
            if len(landed.changes) == len(whole.changes):
                break
        return mutations

    def rows(self, backlog: Backlog) -> list[Row]:
        """Where each open issue stands after this run."""
        return board(backlog, self.home, self.world, self.peers, time.time())

    def _situation(self, sight: Sight, intent: Intent) -> Situation:
        unlanded = journal.unlanded(self.home, self.world.journal, sight.backlog.default_branch)
        tokens = text.tokens_in_environment()
        return Situation(
            self.home, sight, self.world, intent, self._read_at, self.peers, unlanded, tokens
        )

    def _read(self) -> None:
        self._read_at, self._stamp = time.time(), self._current_stamp()
        self.world = journal.harvest(self.ledger, self.home, dry=self._dry)

    def _current_stamp(self) -> object:
        return store_stamp(self.ledger.id), self.ledger.journal()
