"""One list's part in a sync: read it, plan, and put the plan's local half on disk."""

import time
from collections.abc import Collection, Mapping, Sequence

from tasksync.claude.places import store_stamp
from tasksync.claude.task import Status
from tasksync.github.model import Backlog, Merge, Mutation
from tasksync.lists import claims, journal, log, peers, renames, starts
from tasksync.lists.model import Entry, Line, Local
from tasksync.lists.state import NO_LIST, RUN_LIST
from tasksync.lists.task_list import TaskList
from tasksync.lists.tracked import KIND_OF, completions, tracked_issues
from tasksync.plan.holds import HOLDS
from tasksync.plan.item import REJECTED, REOPENED
from tasksync.plan.model import Action, Change, Delivery, Item, Plan, Remote, SyncInput
from tasksync.plan.planner import plan
from tasksync.plan.request import SyncRequest
from tasksync.sync.at_hand import AtHand
from tasksync.sync.due import OWED, due
from tasksync.text import screen

_TRIES = 3  # when the session gets to a task first


class ListSync:
    def __init__(self, tasks: TaskList, request: SyncRequest, local: Local | None = None) -> None:
        """`local` stands in for what is on disk."""
        self._tasks = tasks
        self.state, self.binding = tasks.state, tasks.checked().binding
        if tasks.push_only:
            none: frozenset[int] = frozenset()
            request = request._replace(pull=False, admit=none, look_up=none)
        if request.reconcile:
            is_repository = tasks.id == NO_LIST
            request = request._replace(reconcile=is_repository, pull=not is_repository)
        self.request = request
        self.saves = not (request.saves_nothing or request.reconcile)
        self.plans: list[Plan] = []  # what landed, or would
        self.local = Local()
        self._settled: list[Entry] = []  # completions whose work git may now collect
        self.is_new = not (self.state.is_bound() or request.reconcile)
        self.items: Mapping[int, Item] = {}  # as the last plan left them
        self._deliveries: Mapping[int, Delivery] = {}
        self._asked_git: object = None
        self._merges: Mapping[int, Merge] = {}
        # A run builds in a clone of its own, and a reconcile builds nothing.
        builds_here = not (tasks.id == RUN_LIST or request.reconcile)
        self._checkout = AtHand((request.folder or self.binding.root) if builds_here else "")
        self._at_hand: frozenset[int] = frozenset()
        self._orphaned: Collection[int] = ()
        self._read()
        self.local = local or self.local
        if completions(self.local.journal):  # what is due depends on each one's proof
            from tasksync.proof import completion

            self.local = completion.review(tasks, self.local, dry=request.saves_nothing)
        if self.saves:
            self.state.mend(self.local)
            self.state.store.sweep()

    @property
    def lines(self) -> list[Line]:
        return list(dict.fromkeys(line for plan in self.plans for line in plan.all_lines))

    def lines_about(self, number: int) -> list[Line]:
        return [line for line in self.lines if line.issue == number]

    def has_taken(self, number: int) -> bool:
        """After a start is pushed: whether it stands, and nobody else had labelled the issue."""
        item = self.items.get(number)
        contested = any(line.topic == "contested" for line in self.lines_about(number))
        return item is not None and item.status == "in_progress" and not contested

    def actions(self) -> list[Action]:
        """Each once. A hold counts only if it is still there at the end."""
        last = set(self.plans[-1].actions()) if self.plans else set()
        every = dict.fromkeys(action for plan in self.plans for action in plan.actions())
        return [one for one in every if one.kind not in ("hold", "refuse") or one in last]

    def owe(self, entries: Sequence[Entry], merges: Mapping[int, Merge]) -> None:
        """A reconcile's journal comes from GitHub, and its completions have landed by `merges`."""
        self.local, self._merges = Local(journal=tuple(entries)), merges
        self._deliveries = dict.fromkeys(merges, Delivery())

    def followed(self) -> set[int]:
        """The issues whose fate this list needs to know."""
        tracked = tracked_issues(self.local, self.binding.repo).values()
        mirrored = (one.number for one in tracked if one.record.tracked and one.record.open)
        owed = (entry.issue for entry in self.local.journal)
        asked = self.request.admit | self.request.look_up
        return {*(mirrored if self.request.pull else ()), *owed, *asked}

    def to_push(self) -> list[Entry]:
        """The entries that this run may act on."""
        if not self.request.writes or not self.binding.settings.push:
            return []
        entries = self.local.journal
        chosen = entries if self.request.retry else due(self.binding, self.local)
        return [entry for entry in chosen if OWED[entry.kind].group in self.request.writes]

    def ask_git(self, backlog: Backlog) -> None:
        """This can be slow, so it comes before the lock is taken, and only if something is new."""
        waiting = completions(self.local.journal)
        open_prs = [(pr.number, pr.head, pr.state) for pr in backlog.prs.values()]
        question = [(entry.name, entry.pull) for entry in waiting.values()], open_prs
        if not waiting or self.request.reconcile or question == self._asked_git:
            return
        from tasksync.proof import completion
        from tasksync.sync import delivery

        request, is_first = self.request, self._asked_git is None
        self.local = completion.review(self._tasks, self.local, dry=request.saves_nothing)
        fetch = is_first and request.retry and not (request.saves_nothing or request.hurry)
        self._deliveries = delivery.ask_git(self.binding, self.local.journal, backlog, fetch=fetch)
        self._asked_git = question

    def look_for_blockers_work(self, journals: peers.Journals, backlog: Backlog) -> None:
        self._at_hand = self._checkout.issues(journals.values(), backlog)

    def note_orphans(self, numbers: Collection[int]) -> None:
        """The issues whose claims ended sessions had when the sync began.

        An earlier list's step may drop such a claim while its label is still on.
        """
        self._orphaned = numbers

    def let_git_collect(self) -> None:
        if self._settled:
            from tasksync.proof import completion

            for entry in self._settled:
                completion.forget(entry.proof)

    def step(
        self,
        remote: Remote,
        journals: peers.Journals,
        assumed: dict[str, peers.Assumed],
        *,
        may_write: bool,
    ) -> list[Mutation]:
        """Plan and commit, and return what is to be sent. A dry run commits to `assumed`."""
        request = self.request if may_write else self.request._replace(writes=frozenset())
        if self.saves and not self.state.is_bound():
            if remote.backlog.label is None:
                return []  # a repository that has not opted in leaves no trace
            from tasksync.proof import stretches

            stretches.begin_list(self._tasks)
            self.state.bind(self.binding._replace(repo_id=remote.backlog.id))
        renames.check_same_repository(self.binding, remote.backlog)
        mutations = []
        for _ in range(_TRIES):
            if self.saves and self._stamp != self._current_stamp():
                self._read()
            whole = plan(self._input(remote, request, journals, assumed))
            landed = self._commit(whole) if self.saves else self._assume(whole, assumed)
            self.local, self.items = landed.after(self.local), whole.items
            self.plans.append(landed)
            mutations += landed.mutations
            if len(landed.changes) == len(whole.changes):
                break
        return mutations

    def _input(
        self,
        remote: Remote,
        request: SyncRequest,
        journals: peers.Journals,
        assumed: Mapping[str, peers.Assumed],
    ) -> SyncInput:
        backlog, entries = remote.backlog, self.local.journal
        acted = {entry.issue for entry in entries if OWED[entry.kind].group == "progress"}
        acted = acted.union(self._orphaned, request.admit)
        labelled = [n for n in acted if n in backlog.issues and backlog.issues[n].in_progress]
        return SyncInput(
            self.binding,
            remote,
            self.local,
            request,
            self._read_at,
            peers.peers_of(self.state.id, self.binding.repo, journals, labelled, assumed),
            self._deliveries,
            tuple(screen.secrets()),
            self.state.id,
            self._at_hand,
            self._merges,
        )

    def assume_missed(self) -> peers.Assumed:
        """A real run has journalled what no hook saw, and its claims have followed."""
        stored, is_live = {entry.name for entry in self.state.journal()}, not self.binding.is_over()
        moves = (
            e for e in self.local.journal if e.name not in stored and e.kind in KIND_OF.values()
        )
        decided = {entry.issue: is_live and entry.kind == "started" for entry in moves}
        return peers.Assumed(self.local.snapshot, decided)

    def _assume(self, plan: Plan, assumed: dict[str, peers.Assumed]) -> Plan:
        if self.request.reconcile:  # It claims nothing, and no other list goes by it.
            return plan
        after, name, is_live = plan.after(self.local), self.state.id, not self.binding.is_over()
        statuses = _claimed(plan, self.local, after).items()
        decided = {number: is_live and status == "in_progress" for number, status in statuses}
        assumed[name] = peers.Assumed(after.snapshot, {**assumed[name].claims, **decided})
        return plan

    def _commit(self, plan: Plan) -> Plan:
        """Return the part of the plan that landed: the session may have got to a task first.

        A kill at any point loses nothing. What cannot be worked out again is saved first
        (notices, entries, displaced text), then the tasks, then the snapshot. Old entries go last.
        """
        state, local = self.state, self.local
        started = starts.every(state)
        state.queue(line for line in plan.all_lines if line.for_user)
        old = {entry.name: entry for entry in local.journal}
        state.record(e for change in plan.changes for e in change.entries if old.get(e.name) != e)
        for change in plan.changes:
            if change.displaced:
                why = "the issue's text replaced the task's"
                entry = log.Logged(state.id, change.issue, "displace", why, text=change.displaced)
                log.write(self.binding.repo, entry)
        if plan.high_water:
            state.store.raise_high_water(plan.high_water)
        # A task under another id than its issue's cannot be recognised without its record.
        if moved := tuple(filter(_gets_another_id, plan.changes)):
            state.save_snapshot(plan._replace(changes=moved).after(local).snapshot)

        late = state.store.apply([change.write for change in plan.changes if change.writes_task])

        landed = plan._replace(changes=tuple(c for c in plan.changes if c.write.id not in late))
        state.queue(line for line in landed.all_lines if not line.for_user)
        after = landed.after(local)
        if after.snapshot != local.snapshot or moved:
            state.save_snapshot(after.snapshot)
        # Oldest first, so that what a kill leaves still ends in the right status.
        names = {entry.name for entry in after.journal}
        state.forget(spent := [entry for entry in local.journal if entry.name not in names])
        ended = (entry.name for entry in spent if entry.kind == "completed")
        state.withdraw({f"{hold.code}-{name}" for name in ended for hold in HOLDS})
        self._settled += (entry for entry in spent if entry.proof and entry.proof.work)
        for change in landed.changes:
            item = plan.items.get(change.issue)
            begins_anew = not item or not item.issue.open or item.reset_reason
            if begins_anew and str(change.issue) in started:
                starts.forget(state, change.issue)
            if item and (not item.issue.open or item.reset_reason in (REOPENED, REJECTED)):
                starts.forget_work(self.binding.repo, change.issue)
        claims.follow(state.id, self.binding, _claimed(landed, local, after), self._read_at)
        return landed

    def _read(self) -> None:
        self._read_at, self._stamp = time.time(), self._current_stamp()
        self.local = journal.record_missed(self.state, self.binding, dry=not self.saves)

    def _current_stamp(self) -> object:
        return store_stamp(self.state.id), self.state.journal()


def _claimed(landed: Plan, before: Local, after: Local) -> dict[int, Status]:
    """A claim that was just taken is followed by its start, so only work that ended drops one."""
    return {
        number: _status(number, after)
        for number in (change.issue for change in landed.changes)
        if _status(number, after) == "in_progress" or _was_started(number, before)
    }


def _status(number: int, local: Local) -> Status:
    record = local.snapshot.records.get(number)
    return record.status if record and record.tracked else "pending"


def _was_started(number: int, local: Local) -> bool:
    started = (entry.kind == "started" and entry.issue == number for entry in local.journal)
    return _status(number, local) == "in_progress" or any(started)


def _gets_another_id(change: Change) -> bool:
    before, after = change.write
    return before is None and after is not None and after.id != str(change.issue)
