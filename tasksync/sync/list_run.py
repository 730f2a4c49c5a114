"""One list's part in a run: read it, plan, and commit."""

import time

from tasksync.claude.places import store_stamp
from tasksync.github.model import Backlog, Mutation
from tasksync.sync import recorder
from tasksync.sync.board import Row, board
from tasksync.sync.commit import commit
from tasksync.sync.job import Job
from tasksync.sync.planner.plan import plan
from tasksync.sync.planner.situation import Intent, Peers, Plan, Remote, Situation
from tasksync.sync.planner.ties import tie_up
from tasksync.sync.session import peers
from tasksync.sync.state.model import Entry, Local
from tasksync.text import outgoing

_TRIES = 3  # when the session gets to a task first


class ListRun:
    def __init__(self, job: Job, *, dry: bool) -> None:
        self.ledger, self.home, self.intent = job
        self.plans: list[Plan] = []  # what landed, or would
        self.peers, self.local = Peers(), Local()
        self.is_new = not self.ledger.is_bound()
        self._dry = dry
        self._read()
        if not dry:
            self.ledger.mend(self.local)
            self.ledger.store.sweep()

    def followed(self) -> set[int]:
        """The issues whose fate this list needs to know."""
        ties = tie_up(self.local, self.home.repo).values()
        watched = (t for t in ties if self.intent.pull and t.record.tracked and t.record.open)
        owed = (entry.issue for entry in self.local.journal)
        return {*(tie.number for tie in watched), *owed, *self.intent.want, *self.intent.ask}

    def to_push(self) -> list[Entry]:
        """The entries that this run may act on."""
        if not self.intent.writes or not self.home.settings.push:
            return []
        entries = self.local.journal
        chosen = entries if self.intent.retry else recorder.due(self.home, entries)
        return [
            e for e in chosen if "close" in self.intent.writes or e.kind in recorder.PROGRESS_KINDS
        ]

    def step(self, remote: Remote, journals: peers.Journals, *, may_write: bool) -> list[Mutation]:
        """Plan and commit, and return what is to be sent."""
        intent = self.intent if may_write else self.intent._replace(writes=frozenset())
        if not self._dry and self.is_new:
            if remote.backlog.label is None:
                return []  # a repository that has not opted in leaves no trace
            self.ledger.bind(self.home)
        self.peers = peers.peers_of(self.ledger.id, self.home.repo, remote.backlog, journals)
        mutations = []
        for _ in range(_TRIES):
            if not self._dry and self._stamp != self._current_stamp():
                self._read()
            whole = plan(self._situation(remote, intent))
            landed = whole if self._dry else commit(whole, self.local, self.ledger, self.home)
            self.local = landed.after(self.local)
            self.plans.append(landed)
            mutations += landed.mutations
            if len(landed.changes) == len(whole.changes):
                break
        return mutations

    def rows(self, backlog: Backlog) -> list[Row]:
        """Where each open issue stands after this run."""
        return board(backlog, self.home, self.local, self.peers, time.time())

    def _situation(self, remote: Remote, intent: Intent) -> Situation:
        unlanded = recorder.unlanded(self.home, self.local.journal, remote.backlog.default_branch)
        tokens = outgoing.tokens_in_environment()
        return Situation(
            self.home, remote, self.local, intent, self._read_at, self.peers, unlanded, tokens
        )

    def _read(self) -> None:
        self._read_at, self._stamp = time.time(), self._current_stamp()
        self.local = recorder.harvest(self.ledger, self.home, dry=self._dry)

    def _current_stamp(self) -> object:
        return store_stamp(self.ledger.id), self.ledger.journal()
