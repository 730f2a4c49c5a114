"""What the steps of one attempt work with: its issue, its clone, its agent and its state."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, Protocol

from tasksync import files, paths
from tasksync.claude.store import Store as TaskStore
from tasksync.errors import TasksyncError
from tasksync.git import commits
from tasksync.git.command import GitFailed
from tasksync.git.folder import remove
from tasksync.git.remote import Remote, WorkflowRefused
from tasksync.git.run_branches import branch_name, issue_of
from tasksync.github.model import Feedback
from tasksync.github.pulls import Opened
from tasksync.plan import runs
from tasksync.plan.model import Item
from tasksync.runner import saved
from tasksync.runner.attempt import agent
from tasksync.runner.attempt.channel import Channel, agents_list
from tasksync.runner.attempt.state import AttemptState, Claims, Footing
from tasksync.runner.endings import Ending
from tasksync.runner.issue import JobIssue
from tasksync.runner.lease import machine_name
from tasksync.runner.lease_refs import LeaseLost
from tasksync.runner.pull_request.facts import Facts
from tasksync.runner.workspace import history_rules
from tasksync.runner.workspace.space import Workspace
from tasksync.sync.briefing import Briefing
from tasksync.text import outgoing, screen

STATE_FILE = ".job.json"  # in the job's folder


class JobInProgress(Protocol):
    """What an attempt sees of its job."""

    state: AttemptState
    stopping: Ending | None
    activity: str
    step: str
    worker: int

    @property
    def seconds(self) -> float: ...

    def set_step(self, step: str) -> None: ...

    def update(self, **changes: Any) -> None: ...


class Attempt(ExitStack):
    def __init__(
        self,
        job: JobInProgress,
        issue: JobIssue,
        folder: str,
        remote: Remote,
        orphan: Opened | None,
    ) -> None:
        """`orphan` is a pull request that GitHub closed by itself, so its work needs another."""
        super().__init__()
        run, number, pull = issue.run, issue.number, issue.view.pulls.get(issue.number) or orphan
        self.job, self.issue, self.remote, self.orphan = job, issue, remote, orphan
        self.run, self.settings, self.number, self.update = run, run.settings, number, job.update
        self.shared = saved.on_remote(remote, number)
        known = saved.attempts(issue.repo, number, self.shared)
        self.earlier = saved.since_delivery(known, issue.lease)
        self.space = self.enter_context(
            Workspace(
                run.store,
                run.committer,
                folder,
                pull.branch if pull else branch_name(number, issue.held.id),
                log_path=run.history.path_for(number, issue.held.id, ".log"),
                worker=job.worker,
                is_stopped=lambda: job.stopping is not None,
                has_company=lambda: len(run.at_work) > 1,
            )
        )
        self.clone, self.checker = self.space.clone, self.space.checker
        self.update(machine=machine_name(), log=self.space.log_path)

        list_id, space = agents_list(number, issue.held.id), self.space
        self.callback(remove, TaskStore(list_id).folder)
        self.channel = Channel(folder, list_id, issue.item.issue)
        self.around = agent.Surroundings(
            self.clone.path,
            space.agents_env,
            run.options.claude_args,
            run.permissions,
            space.sandbox,
            run.settings.run.stall,
            run.settings.run.model,
        )
        self.agent = agent.worker(self.around, number, list_id, space.output_folder, self.saw)
        self.conversations = [self.agent]

        self.first_tips = issue.tips
        self.item: Item = issue.item  # as the agent knows it
        self.told: Briefing | None = None  # It is read only once an agent may be needed.
        self.is_resumed = self.is_agents_turn = False
        self.other_tries: dict[str, str] = {}  # branches with earlier work, for the agent to see
        self.words: list[str] = []  # for the agent's next turn
        self.counts: Counter[str] = Counter()
        self.facts = Facts("", "", "", 0)  # what the steps have found out, until it is delivered
        self.is_on_remote = False  # Its state has been saved there.
        self._done: dict[str, Hashable] = {}

    # Its state

    @property
    def state(self) -> AttemptState:
        return self.job.state

    @property
    def claims(self) -> Claims:
        return self.state.claims

    @property
    def footing(self) -> Footing:
        return self.state.footing

    def update_claims(self, **changes: Any) -> None:
        self.update(claims=self.claims._replace(**changes))

    def save(self) -> None:
        """From this, the next run on this machine saves the work of one that was killed."""
        files.save(f"{self.space.folder}/{STATE_FILE}", self.as_it_stands(self.state))

    def as_it_stands(self, state: AttemptState) -> AttemptState:
        # Another job can deliver finished work with no agent.
        is_finished = state.claims.completed and not (
            self.words or self.state.collected.has_loose_ends
        )
        return state._replace(
            cost=self.cost,
            seconds=self.job.seconds,
            at=time.time(),
            had_agent=self.agent.has_begun,
            session=self.agent.id if self.agent.has_begun else "",
            work=self.clone.head if self.has_work else "",
            claims=state.claims._replace(completed=is_finished),
            seen=self.seen,
            private=self.clone.private,
            remote_tips=tuple(self.tips.values()),
        )

    # What the steps ask

    @property
    def tips(self) -> Mapping[str, str]:
        return self.issue.tips

    @property
    def cost(self) -> float:
        return sum(conversation.cost for conversation in self.conversations)

    @property
    def has_work(self) -> bool:
        return self.clone.has_work_since(self.footing.start)

    @property
    def fork(self) -> str:
        """Where its own change begins. A merge of its base has moved that on."""
        tip = self.tips.get(self.footing.base, self.footing.fork)
        return commits.merge_base(self.clone.git, self.clone.head, tip) or self.footing.fork

    @property
    def feedback(self) -> list[Feedback]:
        """What the agent was told of. A briefing is read later than its item, and has a limit."""
        known = {one.key: one for _, one in (*self.item.feedback, *self.issue.item.feedback)}
        return [asked for asked in known.values() if self.briefing().has(asked)]

    @property
    def seen(self) -> str:
        """Differs once there is something new for an agent to hear."""
        if (told := self.told) is None:
            return ""
        keys = [said.key for pr in told.prs for said in (*pr.requests, *pr.asks)]
        keys += (said.key for pr in told.prs for _, _, thread in pr.threads for said in thread)
        issue = self.item.issue
        return paths.digest(repr((issue.title, issue.body_sha, told.comments, sorted(keys))))

    def briefing(self) -> Briefing:
        if self.told is None:
            self.item, self.told = self.issue.item, self.issue.brief()
        return self.told

    def is_done(self, step: str, *about: Hashable) -> bool:
        """Whether the step has been through already, for this head and whatever else is given."""
        return self._done.get(step) == (self.clone.head, *about)

    def mark_done(self, step: str, *about: Hashable) -> None:
        self._done[step] = (self.clone.head, *about)

    def count(self, what: str) -> int:
        self.counts[what] += 1
        return self.counts[what]

    def tell(self, words: str) -> None:
        """Give the agent another turn, in which it hears this."""
        self.words.append(words)
        self.is_agents_turn = True

    def saw(self, activity: str) -> None:
        self.space.log(activity)
        self.job.activity = activity.replace(f"{self.clone.path}/", "")

    # Keeping its work

    def collect(self) -> None:
        """Commit what the agent has left in the clone."""
        pull, start = self.footing.pull, self.footing.start
        title = screen.line(self.claims.title or self.item.issue.title)
        message = f"Rework pull request #{pull}" if pull else outgoing.unmentioned(title)
        published = [start, *self.tips.values()]
        collected = self.clone.collect(start, published, message, self.number, self.checker.made)
        self.update(is_collected=True, collected=collected)

    def keep_safe(self) -> None:
        """Before a slow step: another machine can deliver the work, should this one be killed."""
        state = self.as_it_stands(self.state)
        with suppress(GitFailed):
            self.share(state._replace(outcome="stopped", detail="its run was cut short"))

    def share(
        self, state: AttemptState, changes: Callable[[bool], dict[str, Any]] = lambda _: {}
    ) -> None:
        """Save the state on the remote, in one push with the `changes` to the lease.

        Those are told whether the work goes too. Work that may not be pushed stays local.
        """
        if not self._is_wanted():  # Even the agent's words about the work stay local.
            state = state._replace(work="", output="", claims=Claims())
        if state.work and not self._may_leave(state.work):
            state = state._replace(work="")
        if state.work:
            with suppress(GitFailed):  # Without its large files, the rest is still worth saving.
                saved.upload_large_files(self.remote, state.work)
        git, held, wanted = self.remote.git, self.issue.held, changes(bool(state.work))
        try:
            held.save([saved.sharing(git, self.shared, state)], **wanted)
        except WorkflowRefused:
            held.save([saved.sharing(git, self.shared, state._replace(is_bundled=True))], **wanted)
        self.is_on_remote = True

    def keep_here(self, state: AttemptState) -> AttemptState:
        """Whatever was not pushed goes to a local branch or a folder before the clone goes."""
        self.checker.close()
        if not self.clone.head:
            return self.as_it_stands(state)._replace(files="")
        if not state.is_collected:
            with suppress(GitFailed, OSError):  # Then the clone's files are kept as they lie.
                self.collect()
        collected = self.state.collected if self.state.is_collected else None
        state = self.as_it_stands(state)
        if collected is None and self.space.machine_trouble():
            return state  # It names the clone, whose work is collected once there is room again.
        if self._is_pushed():
            state = state._replace(work="", branch=self.footing.branch)
        first = next((x for x in self.earlier if x.work and x.work == state.work), state)
        where = self.run.history.path_for(self.number, state.id, "-files")
        return saved.keep_here(self.run.place, self.clone, state, first.id, collected, where)

    def _is_pushed(self) -> bool:
        with suppress(GitFailed, LeaseLost):  # Work that may not have been pushed is kept.
            facts = self.issue.lease.facts if self.facts.head == self.clone.head else None
            return bool(facts and (facts.head, facts.at) == (self.facts.head, self.facts.at))
        return False

    def _is_wanted(self) -> bool:
        """An outage or a signal can end a job before any step has seen its issue withdrawn."""
        with suppress(TasksyncError):  # Without GitHub, the last look stands.
            self.issue.look()
        return not runs.why_unwanted(self.number, self.issue.view)

    def _may_leave(self, work: str) -> bool:
        base, fork = self.footing.base, self.footing.fork
        if not issue_of(base) and self.run.store.is_purged(fork, self.tips.get(base)):
            return False  # It would bring back what a forced push has taken out.
        # The user's hooks have the last word on what is pushed, so they must have seen the work.
        if not self.is_done("hooks") and self.checker.has_hooks():
            return False
        git, published = self.clone.git, [*self.tips.values()]
        unfit = history_rules.unfit_in(git, self.footing.start, work, published)
        return all(problem.kind == "conflict" for problem in unfit)
