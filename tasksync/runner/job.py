"""One issue, from its lease to its pull request, and giving back whatever was taken."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event
from typing import NoReturn

from tasksync.errors import Refused, TasksyncError, from_os
from tasksync.git import worktree
from tasksync.git.command import PushRefused, tracking
from tasksync.github.model import Issue
from tasksync.github.pulls import Unfit
from tasksync.plan.model import Item
from tasksync.plan.request import SyncRequest
from tasksync.plan.states import put_on_hold
from tasksync.runner import issue_list, prompt, pull_request
from tasksync.runner.agent_list import AgentList, Said
from tasksync.runner.holding import BRANCH_PREFIX, Holding, Notes
from tasksync.runner.issue_list import IssueList
from tasksync.runner.model import Broken, Ended, Ending, Options, Report, sentence
from tasksync.runner.survey import Candidate, report_on, why_skipped
from tasksync.runner.work import AgentWork, NoChange
from tasksync.runner.workplace import Workplace
from tasksync.sync import briefing
from tasksync.sync.fetch import Fetcher
from tasksync.text import outgoing
from tasksync.text.wording import counted

_REMEMBERED = 20  # keys of feedback


class Job:
    """`run` has a thread of its own. Others only read the fields, and set `stop`."""

    def __init__(
        self,
        place: Workplace,
        options: Options,
        candidate: Candidate,
        on_step: Callable[["Job"], None],
        make_way: Callable[[], None],
    ) -> None:
        self._make_way = make_way
        self._place, self._options, self._on_step = place, options, on_step
        self._candidate, self._began = candidate, time.monotonic()
        self.number, self.step, self.stop = candidate.item.number, "claim", Event()
        self.report: Report = report_on(candidate.item, "skipped", "")
        self.failure: TasksyncError | None = None  # it is no fault of the issue's, so the run ends
        self.started = False
        self._work: AgentWork | None = None
        self._agent: AgentList | None = None
        self._is_pushed = False
        self._starts_from = "the default branch"

    @property
    def cost(self) -> float:
        return self._work.cost if self._work else 0

    @property
    def tool(self) -> str:
        return self._work.tool if self._work else ""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def run(self) -> None:
        with self._noting_failure():
            if not (lease := Holding.take(self._place, self.number, self.stop.set)):
                self._skip("another run has its lease")
            self._lease, inherit = lease, self._candidate.abandoned
            self._list = IssueList(self._place, self.number, lease.term, inherit=inherit)
            try:
                self._with_lease()
            finally:
                self._give_back()
        self.report = self.report._replace(cost=self.cost, seconds=self.seconds)

    def _with_lease(self) -> None:
        with self._noting_failure():
            try:
                self._claim_and_work()
            except Ended as ended:
                if ended.ending != "failed":
                    raise
                self._count_attempt(ended)

    def _claim_and_work(self) -> None:
        lease, limit = self._lease, self._place.settings.run.attempts
        issue_list.clear_earlier_runs(self._place, self.number)
        if lease.notes.pr.isdecimal():
            with Fetcher(self._place.binding, SyncRequest()) as github:
                github.look_up((), [int(lease.notes.pr)])
        item = self._list.admit()
        if item is None or not item.issue.open:
            self._skip(self._why_over(item))
        if held := put_on_hold(item.issue, self._place.settings):
            self._skip(held)
        if lease.notes.branch and self._open_what_was_pushed(item.issue):
            return
        if why_not := item.standing if item.state != "ready" else why_skipped(item, lease.notes):
            self._skip(why_not)
        if self.stop.is_set() or not self._list.start():
            raise Ended("skipped", "" if self.stop.is_set() else "someone else has just started it")
        self.started = True
        if item.reason.code == "answered":  # the run that parked it may not have lived to do this
            lease.attempts = 0
        if lease.attempts >= limit:  # parking it did not go through, or the limit was lowered
            self._park(f"{counted(lease.attempts, 'attempt')} failed.", "parked")
        elif _is_repair(item) and _count(lease.notes.repairs) >= limit:
            words = f"Its pull request needs work again, after {lease.notes.repairs} repairs."
            self._park(words, "parked")
        else:
            self._attempt(item)

    def _skip(self, why: str) -> NoReturn:
        """A job that only came to tidy up has nothing to report."""
        raise Ended("skipped", why if self._candidate.has_work else "")

    def _attempt(self, item: Item) -> None:
        place, lease, backlog = self._place, self._lease, self._list.backlog
        self._set_step("isolate")
        pr = item.feedback[0][0] if item.feedback else None
        default = self._fetch(backlog.default_branch)
        base = self._fetch(pr.branch) if pr else default
        if pr:
            self._starts_from = f"pull request #{pr.number}"
        branch = f"{BRANCH_PREFIX}{self.number}-{lease.term[:6]}"
        work = self._work = AgentWork(place, base, branch, self.stop, self._set_step)
        told = briefing.read(item, self._list.tasks.binding, backlog)
        agent = self._agent = AgentList(self._list.tasks, self.number, work.folder, told)
        work.set_up(is_issues_own=bool(pr))
        saved = lease.notes.saved
        words = prompt.opening(
            item,
            agent.task.id,
            told,
            verify=place.settings.verify,
            base=tracking(place.remote, backlog.default_branch),
            saved=tracking(place.remote, saved) if self._has_branch(saved) else "",
        )
        keys = [*lease.notes.handled.split(), *(one.key for _, one in item.feedback)]
        handled = " ".join(list(dict.fromkeys(keys))[-_REMEMBERED:])
        subject = f"Rework pull request #{pr.number}" if pr else pull_request.title_of(item.issue)
        try:
            said = work.do(self.number, words, agent, self._options.claude_args, subject, default)
        except NoChange:  # that is the agent's answer to the feedback
            lease.notes = lease.notes._replace(handled=handled)
            raise
        self._set_step("deliver")
        now = self._still_wanted()
        if said.question or said.outcome:
            self._end_without_work(said)
            return
        if pr and pr.url not in now.issue.open_pulls:
            raise Ended("withdrawn", f"pull request #{pr.number} is no longer open")
        if pr:
            repairs = str(_count(lease.notes.repairs) + 1) if _is_repair(item) else ""
            self._push(pr.branch, lease.notes._replace(handled=handled, repairs=repairs), base)
            self._pass_on_notes(said)
            self._delivered(pr.url, pr.branch, f"pull request #{pr.number} is updated")
        else:
            body = pull_request.body_of(self.number, work.commits(), place.settings.verify)
            self._push(work.branch, Notes(branch=work.branch, body=body))
            self._pass_on_notes(said)
            self._make_way()
            self._open(now.issue, may_exist=False)

    def _fetch(self, branch: str) -> str:
        place = self._place
        if not (branch and (tip := worktree.fetch(place.git_dir, place.remote, branch))):
            raise Refused(f"{place.remote} has no branch {branch!r}. Check `git remote -v`.")
        return tip

    def _has_branch(self, branch: str) -> bool:
        git_dir, remote = self._place.git_dir, self._place.remote
        return branch.startswith(BRANCH_PREFIX) and bool(worktree.fetch(git_dir, remote, branch))

    def _still_wanted(self) -> Item:
        self._lease.confirm()
        item = self._list.read()
        if item is None or not item.issue.open:
            raise Ended("withdrawn", self._why_over(item))
        if held := put_on_hold(item.issue, self._place.settings):
            raise Ended("withdrawn", f"it is now {held}")
        return item

    def _why_over(self, item: Item | None) -> str:
        if item is None:
            return self._list.backlog.gone.get(self.number, "it is gone")
        self._lease.attempts, self._lease.notes = 0, Notes()  # so that its ref is deleted
        return "it is closed"

    # Delivering

    def _push(self, branch: str, notes: Notes, replaces: str | None = None) -> None:
        assert self._work
        try:
            self._lease.push(self._work.head, branch, notes, replaces)
        except PushRefused as refusal:
            self._lease.confirm()
            raise Ended("failed", "the push was refused", str(refusal)) from None
        self._is_pushed, self.report = True, self.report._replace(branch=branch)

    def _open_what_was_pushed(self, issue: Issue) -> bool:
        if not self._has_branch(self._lease.notes.branch):
            self._lease.notes = self._lease.notes._replace(branch="", body="")
            return False
        self.started = True
        self._set_step("deliver")
        self._open(issue, may_exist=True)
        return True

    def _open(self, issue: Issue, *, may_exist: bool) -> None:
        lease, branch = self._lease, self._lease.notes.branch
        try:
            pr, trouble = pull_request.open_once(
                self._list.tasks, self._list.backlog, issue, lease.notes, may_exist=may_exist
            )
        except Unfit as refusal:
            lease.notes = Notes()
            raise Ended("failed", str(refusal)) from None
        lease.notes = Notes(pr=str(pr.number))
        words = f"pull request #{pr.number} is {pr.state.lower()}"
        self._delivered(pr.url, branch, ". ".join(filter(None, (words, trouble))))

    def _delivered(self, url: str, branch: str, detail: str) -> None:
        self._lease.attempts = 0
        self.report = self.report._replace(ending="delivered", detail=detail, pr=url, branch=branch)

    def _pass_on_notes(self, said: Said) -> None:
        for note in said.notes:
            self._list.note(note)

    # Ending with no pull request

    def _end_without_work(self, said: Said) -> None:
        self._pass_on_notes(said)
        if said.question:
            self._park(said.question, "asked")
            return
        original = said.outcome["duplicate_of"]
        verdict = f"it duplicates #{original}" if original else "it needs no work"
        item = self._list.close(said.outcome)
        if item and item.issue.open:  # unless it waits, every run would come to the same verdict
            hold = f" It was not closed: {item.hold.words}." if item.hold else ""
            self._park(f"The agent found that {verdict}.{hold}", "asked")
        else:
            self._why_over(item)
            self._end("closed", f"the agent found that {verdict}")

    def _count_attempt(self, ended: Ended) -> None:
        self._still_wanted()
        self._lease.attempts += 1
        count = f"attempt {self._lease.attempts} of {self._place.settings.run.attempts}"
        self._end("failed", f"{ended.detail} ({count})")
        self._keep_output(ended.output)
        if self._lease.attempts >= self._place.settings.run.attempts:
            words = f"On {count}, {ended.detail}.\n\n{self.report.output}"
            self._park(words.strip(), "parked", self.report.detail)

    def _park(self, words: str, ending: Ending, detail: str = "") -> None:
        """Only a maintainer can free the issue again, so the count starts anew from here."""
        lease, work, words = self._lease, self._work, self._cleaned(words)
        if work and work.commit(f"Unfinished work on issue {self.number}"):
            try:
                self._push(work.branch, lease.notes._replace(saved=work.branch))
                words += (
                    f"\n\nThe work so far is on the branch {work.branch}. After an answer, the "
                    f"next attempt starts again from {self._starts_from}. Its agent is told of "
                    "the saved branch, and may or may not use it."
                )
            except Ended as ended:
                if ended.ending != "failed":
                    raise
                words += f"\n\nThe work could not be pushed. Its local branch is {work.branch}."
        self._list.ask(words, "`tasksync run` has given up on this" if ending == "parked" else "")
        self._end(ending, detail or words.partition("\n")[0])
        attempts, lease.attempts = lease.attempts, 0
        lease.notes = lease.notes._replace(handled="", repairs="")
        item = self._list.give_back()
        if item and item.reason.code != "waiting":  # GitHub refused the label
            lease.attempts = attempts

    def _keep_output(self, output: str) -> None:
        self.report = self.report._replace(output=self._cleaned(output)[-2000:])

    def _cleaned(self, text: str) -> str:
        text = text.replace(self._work.folder, ".") if self._work else text
        return outgoing.without_private(text)

    # Giving back

    def _give_back(self) -> None:
        """Each step is tried, whatever became of the one before."""
        self._set_step("finish")
        with self._noting_failure():
            if self.report.ending != "lost":
                self._lease.confirm()
                self._list.give_back()
        with self._noting_failure():
            self._remove_worktree()
        with self._noting_failure():
            self._list.end()
        with self._noting_failure():
            self._lease.free(has_label=self._list.has_label)
        notices = (notice.rstrip(".") for notice in dict.fromkeys(self._list.notices))
        self._end(self.report.ending, _joined(self.report.detail, *notices))

    def _remove_worktree(self) -> None:
        if self._agent:
            issue_list.discard(self._agent.state)
        if work := self._work:
            message = f"Unfinished work on issue {self.number}"
            keep = not self._is_pushed and work.commit(message)
            work.remove(keep_branch=keep)
            self.report = self.report._replace(branch=work.branch) if keep else self.report

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Ended as ended:
            if self.report.ending != "delivered":
                self._end(ended.ending, ended.detail)
        except (TasksyncError, OSError) as error:
            failure = from_os(error) if isinstance(error, OSError) else error
            self.failure = self.failure or failure
            if self.report.ending == "skipped":
                tokens = outgoing.tokens_in_environment()
                self._end("stopped", outgoing.without_tokens(str(failure), tokens))
                if isinstance(failure, Broken):
                    self._keep_output(failure.output)

    def _end(self, ending: Ending, detail: str) -> None:
        self.report = self.report._replace(ending=ending, detail=detail)

    def _set_step(self, step: str) -> None:
        self.step = step
        self._on_step(self)


def _is_repair(item: Item) -> bool:
    """A failing check or a conflict can come back after every push, with nobody looking."""
    return bool(item.feedback) and not any(one.is_review for _, one in item.feedback)


def _joined(*parts: str) -> str:
    said = [part for part in parts if part]
    return " ".join([*map(sentence, said[:-1]), *said[-1:]])


def _count(text: str) -> int:
    return int(text) if text.isdecimal() else 0
