"""One attempt, as a row of steps: prepare, work, check, review, look again, deliver.

Each step returns the next, or an ending. Whatever is wrong with the work goes back to the agent,
so most steps can return `_work`.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from tasksync import paths
from tasksync.git import commits
from tasksync.git.command import GitFailed, RemoteUnreachable
from tasksync.github.model import Feedback
from tasksync.plan import runs
from tasksync.plan.model import Item
from tasksync.plan.runs import RunView
from tasksync.runner import blame, footing, inspection, obstacles, prompt, review, turns
from tasksync.runner.agent import Conversation, Turn
from tasksync.runner.agent_space import Workspace
from tasksync.runner.endings import Ending
from tasksync.runner.model import Footing
from tasksync.runner.reporting import Claims
from tasksync.runner.run_state import RunState
from tasksync.runner.workspace.check import Checked
from tasksync.runner.workspace.clone import Collected
from tasksync.sync.briefing import Briefing
from tasksync.text import incoming, outgoing, screen

TRIES = 3  # The agent may hand in failing work this many times in a row.
_REPAIRS = 2  # how often a check may change files before it has to leave them as they are
_LOOKS = 5  # how often news may put a delivery off
_CANNOT_RUN = (126, 127)  # the shell's codes for a command that is not executable, or not found

Step: TypeAlias = "Callable[[], Step] | Ending"


class Begin(NamedTuple):
    """Where an attempt starts."""

    item: Item
    view: RunView
    told: Briefing
    tips: Mapping[str, str]
    footing: Footing
    head: str
    opening: Callable[[], str]  # the first prompt, which costs a request that a rebase can spare
    claims: Claims = Claims()  # If these say that it is completed, the work only needs delivering.
    is_resumed: bool = False


class Outside(NamedTuple):
    """What an attempt asks of its job."""

    set_step: Callable[[str], None]
    look: Callable[[], RunView]
    brief: Callable[[Item], Briefing]
    keep_safe: Callable[[], None]  # It saves checked work before something slow is done with it.
    deliver: Callable[[], Ending | None]  # None if the branch has moved in the last moment


class Attempt:
    def __init__(self, run: RunState, space: Workspace, begin: Begin, outside: Outside) -> None:
        self._run, self.space, self._begin, self._outside = run, space, begin, outside
        self._clone, self._settings = space.clone, run.settings
        self.item, self.view, self.told, self.tips = begin.item, begin.view, begin.told, begin.tips
        self.footing, self.claims = begin.footing, begin.claims
        self.opinion, self.tests, self.collected = review.Opinion(), "", Collected()
        self.is_collected = True  # The agent has done nothing since its work was last committed.
        self._words: list[str] = []  # for the agent's next turn
        self._counts: Counter[str] = Counter()
        self._passed = self._tried = ""  # the head at which each was last done

    def run(self) -> Ending:
        step: Step = self._prepare
        try:
            while not isinstance(step, Ending):
                step = step()
        except (GitFailed, OSError) as error:
            if self.is_collected or isinstance(error, RemoteUnreachable):
                raise
            return Ending("wrecked", f"the agent left its clone unreadable: {error}")
        is_failure = step.row.whose in ("issue", "project")
        return blame.with_refusals(step, self.space, self._settings) if is_failure else step

    @property
    def has_work(self) -> bool:
        return self._clone.has_work_since(self.footing.start)

    @property
    def is_finished(self) -> bool:
        """Whether another job could deliver the work with no agent."""
        return self.claims.completed and not (self._words or self.collected.has_loose_ends)

    @property
    def feedback(self) -> list[Feedback]:
        """What the agent was told of. A briefing is read later than its item, and has a limit."""
        latest = self.view.items[self.item.number]
        known = {asked.key: asked for _, asked in (*self.item.feedback, *latest.feedback)}
        return [asked for asked in known.values() if self.told.has(asked)]

    @property
    def seen(self) -> str:
        return seen_of(self.item, self.told)

    def collect(self) -> None:
        pull, number = self.footing.pull, self.item.number
        title = incoming.line(screen.screened(self.claims.title or self.item.issue.title))
        message = f"Rework pull request #{pull}" if pull else outgoing.unmentioned(title)
        published = [self.footing.start, *self.tips.values()]
        made = self.space.checker.made
        self.collected = self._clone.collect(self.footing.start, published, message, number, made)
        self.is_collected = True

    # The steps

    def _prepare(self) -> Step:
        self._clone.check_out(self._begin.head)
        for path in self._clone.missing:
            self._run.tell_once(f"The submodule {path} cannot be fetched, so its folder is empty.")
        if self._settings.run.setup:
            self._outside.set_step("setup")
        if (ran := self.space.checker.set_up(self.footing.start)).stopped:
            return turns.cut_short(ran.stopped, self._settings)
        if ran.code:
            failure = Ending("broke_setup", f"`setup` failed with exit code {ran.code}", ran.output)
            is_default = self._clone.head == self.tips[self.view.backlog.default_branch]
            return blame.setup_fails(ran.code, ran.output) if is_default else self._blame(failure)
        self._catch_up(to_the_tip=self._begin.is_resumed and not self.footing.pull)
        wanted = {feedback.key.partition("-")[0] for _, feedback in self.item.feedback}
        if "conflict" in wanted and not self._words:
            self._resolve_conflict()
        needs_agent = not self.footing.pull or wanted - {"conflict"}
        if self._words or (needs_agent and not self.claims.completed):
            return self._work
        is_as_it_was = (self._clone.head, self.footing) == (
            self.footing.pushed,
            self._begin.footing,
        )
        if wanted == {"conflict"} and is_as_it_was:
            return Ending("skipped", "GitHub reports a conflict, and git finds none")
        return self._screen

    def _work(self) -> Step:
        space, was_completed = self.space, self.claims.completed
        words = self._words
        parts = [*words, prompt.AGAIN] if space.agent.has_begun else [self._begin.opening(), *words]
        space.channel.open(self.item, self.told, self.view.backlog.highest)
        self.claims, self.is_collected = self.claims._replace(completed=False), False
        self._words = []
        self._outside.set_step("work")
        turn = self._say(space.agent, "\n\n".join(parts), self._has_reported)
        claims = space.channel.read(self.claims)
        is_finished = claims.completed or (was_completed and turn.ended == "completed")
        description = claims.description if turn.api_fault else turn.words or claims.description
        self.claims = claims._replace(completed=is_finished, description=description)
        if self.footing.pull:  # To say that no work is needed only answers the feedback.
            self.claims = self.claims._replace(reason="", duplicate_of=0)
        if turn.ended != "stopped" and self._clone.folder.has_fetched():
            # Others' commits that the agent has fetched must not be taken for its own.
            self.tips = self._run.store.branches(
                self.view.backlog.default_branch, self.footing.base
            )
        self.collect()
        if ending := turns.ending_of(turn, self.claims, space.agent, self.has_work, self._settings):
            return self._unless_news(ending) if ending.kind in ("asked", "closed") else ending
        # Finished work is delivered, however late it is.
        space.deadline = max(space.deadline, time.monotonic() + self._settings.run.timeout / 4)
        return self._screen

    def _screen(self) -> Step:
        """Whether there is work, and all of it can be pushed."""
        start, published = self.footing.start, [*self.tips.values()]
        if reasons := obstacles.to_pushing(
            self._clone, self.collected, start, published, has_work=self.has_work
        ):
            failure = Ending("undeliverable", f"its work cannot be delivered: {reasons[0]}")
            return self._send_back(prompt.undeliverable(reasons), failure)
        is_moved = self.footing.pull and self._clone.head != self.footing.pushed
        if self.has_work or is_moved or not self.claims.completed:
            return self._check
        issue = self.item.issue
        if issue.sub_issues and not issue.children and not self.footing.pull:
            self.claims = self.claims._replace(reason="completed")
            return self._unless_news(Ending("closed"))
        where = f" in pull request #{self.footing.pull}" if self.footing.pull else ""
        words = f"the agent changed nothing{where}"
        return self._unless_news(Ending("no_change", words, self.claims.description))

    def _check(self) -> Step:
        if not self._settings.verify or self._passed == self._clone.head:
            return self._review
        self._outside.set_step("verify")
        checked = self.space.checker.check(self.footing.start)
        if checked.ran.stopped:
            return turns.cut_short(checked.ran.stopped, self._settings)
        if checked.result.edited and self._count("repairs") <= _REPAIRS:
            self._clone.commit_files(checked.result.edited, "Keep what the check changed")
            return self._screen
        self._clone.check_out(self._clone.head)
        self._counts["repairs"] = 0
        if not checked.result.verdict.is_yes:
            return self._after_red(checked)
        self._passed, self._counts["tries"] = self._clone.head, 0
        return self._review

    def _after_red(self, checked: Checked) -> Step:
        because, output = checked.result.verdict.because, checked.ran.output
        kind = "broke_setup" if checked.is_setup else "red_check"
        failure = Ending(kind, f"{because}, and still failed after {TRIES} tries", output)
        # No agent can mend a mistyped `verify`, so that is ruled out at once.
        if checked.result.code in _CANNOT_RUN and self._count("compared") == 1:
            blamed = self._blame(failure, if_code=checked.result.code)
            if blamed is not failure:
                return blamed
        file, excerpt = self.space.show_output(output), self.space.excerpt(output)
        words = prompt.check_failed(self.item.number, because, excerpt, file, checked.set_aside)
        step = self._send_back(words, failure)
        return self._blame(failure) if step is failure else step

    def _review(self) -> Step:
        head, pull = self._clone.head, self.footing.pull
        is_only_rebased = not self.claims.completed
        if not self._settings.run.review or is_only_rebased:
            return self._try_tests
        self._outside.keep_safe()
        self._outside.set_step("review")
        text = review.request(self.item.issue, self.told, pull, self._clone.git, self.fork, head)
        turn = self._say(self.space.new_reader(review.SCHEMA), text, lambda: True)
        if turn.ended == "stopped":
            return turns.cut_short(turn.ended, self._settings)
        self.opinion = review.opinion_in(turn.answer)
        if self.opinion.findings and self._count("reviews") <= review.ROUNDS:
            self._words.append(prompt.findings(self.opinion.findings))
            return self._work
        return self._try_tests

    def _try_tests(self) -> Step:
        if self._settings.verify and self._settings.run.prove_tests and self._tried != self._passed:
            self._tried, self.tests = self._passed, ""
            if trial := inspection.old_code_with_new_tests(
                self._clone.git, self.fork, self._passed
            ):
                self._outside.keep_safe()
                self._outside.set_step("prove")
                self.tests = inspection.try_tests(self.space, trial, self.fork)
        return self._look_again

    def _look_again(self) -> Step:
        """Nothing is delivered that a maintainer has corrected or pushed to meanwhile."""
        if ending := self._read_news():
            return ending
        view = self.view
        base, head = view.base_for(self.item.number), self._clone.head
        self.tips = self._run.store.branches(view.backlog.default_branch, base)
        if base not in self.tips:
            return Ending("withdrawn", f"the branch {base} below it is gone")
        self._catch_up(to_the_tip=False)
        if self._words:
            return self._work
        if self._clone.head != head:
            return self._screen
        self.space.checker.set_up_again()
        self.space.checker.close()  # Its servers end now, since the next job may want their ports.
        self._outside.set_step("deliver")
        return self._outside.deliver() or self._look_again

    def _unless_news(self, verdict: Ending) -> Step:
        """A question, or the verdict that nothing is to be done, may have been overtaken too."""
        if (ending := self._read_news()) or not self._words:
            return ending or verdict
        # The notes of a close explain a verdict that no longer stands.
        notes = () if verdict.kind == "closed" else self.claims.notes
        self.claims = self.claims._replace(completed=False, reason="", duplicate_of=0, notes=notes)
        return self._work

    # What the steps share

    def _read_news(self) -> Ending | None:
        """What maintainers have said meanwhile is kept for the agent's next turn."""
        if self.space.why_stop() == "stopped":
            return turns.cut_short("stopped", self._settings)
        view = self._outside.look()
        number, pull = self.item.number, self.footing.pull
        if why := runs.why_withdrawn(number, view, pull):
            return Ending("withdrawn", why)
        item, self.view = view.items[number], view
        told = self._outside.brief(item)
        if self._count("looks") > _LOOKS:
            return Ending("crowded", "its issue or its branch keeps changing, so the work is saved")
        if news := prompt.news(item.issue, self.item.issue, told, self.told, pull):
            self.item, self.told = item, told
            self._words.append(news)
        return None

    @property
    def fork(self) -> str:
        """Where its own change begins. A merge of its base has moved that on."""
        tip = self.tips.get(self.footing.base, self.footing.fork)
        return commits.merge_base(self._clone.git, self._clone.head, tip) or self.footing.fork

    def _catch_up(self, *, to_the_tip: bool) -> None:
        base, head = self.view.base_for(self.item.number), self._clone.head
        self._clone.show_branches(self.view.backlog.default_branch, self._shown_tips(base))
        self._take(
            footing.catch_up(self._clone, self.footing, base, self.tips, to_the_tip=to_the_tip),
            head,
        )

    def _resolve_conflict(self) -> None:
        """A stack has to stay linear, so there the branch is rebased."""
        stack = self.view.stacks.get(self.item.number)
        if stack and len(stack.pulls) > 1:
            self._catch_up(to_the_tip=True)
        else:
            head = self._clone.head
            self._take(footing.merge_base_in(self._clone, self.footing, self.tips), head)

    def _take(self, caught: footing.CaughtUp, head_before: str) -> None:
        self.footing = caught.footing
        if caught.conflicts or self._clone.head != head_before:
            self.space.checker.set_up_again()
        if caught.conflicts:
            self.is_collected = False  # Only the files have the other side, and the head does not.
            self._words.append(prompt.conflict(caught.conflicts, caught.other_side))

    def _shown_tips(self, base: str) -> dict[str, str]:
        names = (self.view.backlog.default_branch, base, self.footing.branch)
        return {name: self.tips[name] for name in names if name in self.tips}

    def _send_back(self, words: str, failure: Ending) -> Step:
        if self._count("tries") >= TRIES:
            return failure
        self._words.append(words)
        return self._work

    def _blame(self, failure: Ending, if_code: int = 0) -> Ending:
        default = self.tips[self.view.backlog.default_branch]
        return blame.after_trying(default, failure, self._run, self.space, if_code)

    def _say(self, conversation: Conversation, text: str, has_reported: Callable[[], bool]) -> Turn:
        def on_pause(is_paused: bool) -> None:
            step = "work" if conversation is self.space.agent else "review"
            self._outside.set_step("paused" if is_paused else step)

        return turns.take(self._run, self.space, conversation, text, has_reported, on_pause)

    def _has_reported(self) -> bool:
        claims = self.space.channel.read(Claims())
        return claims.completed or bool(claims.question)

    def _count(self, what: str) -> int:
        self._counts[what] += 1
        return self._counts[what]


def seen_of(item: Item, told: Briefing) -> str:
    """Differs once there is something new for an agent to hear.

    The feedback is the briefing's, since that is read later, and decides what counts as answered.
    """
    keys = [said.key for pr in told.prs for said in (*pr.requests, *pr.asks)]
    keys += (said.key for pr in told.prs for _, _, thread in pr.threads for said in thread)
    return paths.digest(repr((item.issue.title, item.issue.body_sha, told.comments, sorted(keys))))
