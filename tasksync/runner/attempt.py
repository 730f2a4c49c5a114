"""One attempt, as a row of steps: prepare, work, check, review, look again, deliver.

Each step returns the next, or an ending. Whatever is wrong with the work goes back to the agent,
so most steps can return `_work`.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tasksync import paths
from tasksync.git import commits
from tasksync.git.command import GitFailed, RemoteUnreachable
from tasksync.plan import runs
from tasksync.plan.model import Item
from tasksync.plan.runs import RunView
from tasksync.plan.states import put_on_hold
from tasksync.proof.run_check import as_written
from tasksync.runner import agent, footing, history_rules, inspection, prompt, review
from tasksync.runner.agent import Conversation, Turn
from tasksync.runner.checking import Checked
from tasksync.runner.clone import Collected
from tasksync.runner.endings import Ending
from tasksync.runner.model import Footing, sentence
from tasksync.runner.reporting import Claims
from tasksync.runner.run_state import RunState
from tasksync.runner.workspace import Workspace
from tasksync.sync.briefing import Briefing
from tasksync.text import incoming, outgoing
from tasksync.text.wording import some

TRIES = 3  # in a row to hand in work that passes, so a failure goes back to the agent twice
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
        return self._with_refusals(step) if step.row.whose in ("issue", "project") else step

    @property
    def has_work(self) -> bool:
        """A merge alone counts, since it can be all that a conflict needs."""
        git, start, head = self._clone.git, self.footing.start, self._clone.head
        if head in ("", start):
            return False
        has_merge = git.text("rev-list", "-1", "--merges", head, f"^{start}")
        return bool(has_merge) or commits.tree_of(git, head) != commits.tree_of(git, start)

    @property
    def seen(self) -> str:
        return seen_of(self.item, self.told)

    def collect(self) -> None:
        pull, number = self.footing.pull, self.item.number
        title = incoming.line(outgoing.without_private(self.claims.title or self.item.issue.title))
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
            return self._cut_short(ran.stopped)
        if ran.code:
            failure = Ending("broke_setup", f"`setup` failed with exit code {ran.code}", ran.output)
            is_default = self._clone.head == self.tips[self.view.backlog.default_branch]
            return _setup_fails(ran.code, ran.output) if is_default else self._blame(failure)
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
        opening = [] if space.agent.has_begun else [self._begin.opening()]
        text, self._words = "\n\n".join([*opening, *self._words]), []
        space.channel.open(self.item, self.told, self.view.backlog.highest)
        self.claims, self.is_collected = self.claims._replace(completed=False), False
        self._outside.set_step("work")
        turn = self._say(space.agent, text, self._has_reported)
        claims = space.channel.read(self.claims)
        is_finished = claims.completed or (was_completed and turn.ended == "completed")
        description = claims.description if turn.api_fault else turn.words or claims.description
        self.claims = claims._replace(completed=is_finished, description=description)
        if turn.ended != "stopped" and self._clone.folder.has_fetched():
            # Others' commits that the agent has fetched must not be taken for its own.
            self.tips = self._run.store.branches(
                self.view.backlog.default_branch, self.footing.base
            )
        self.collect()
        return self._after(turn)

    def _after(self, turn: Turn) -> Step:
        claims, agents = self.claims, self.space.agent
        if turn.ended == "stopped":
            return self._cut_short(turn.ended)
        if agents.edits_are_off and not self.has_work:
            return Ending("edits_refused", "the agent changed nothing")
        if claims.question:
            return Ending("asked", claims.question.partition("\n")[0])
        if claims.completed and claims.reason:
            return Ending("closed")
        if claims.completed:  # Finished work is delivered, whatever became of the last request.
            late = time.monotonic() + self._settings.run.timeout / 4
            self.space.deadline = max(self.space.deadline, late)
            return self._screen
        if turn.api_fault == "refusal":
            return Ending("model_refused", f"the model's API refused the work: {_last(turn.words)}")
        if turn.api_fault:
            kind = "usage_limit" if turn.api_fault == "limit" else "outage"
            return Ending(kind, f"Claude Code could not use the model's API: {_last(turn.words)}")
        if turn.ended in ("timeout", "stalled"):
            return self._cut_short(turn.ended)
        if turn.ended == "crashed" and not agents.has_used_tools and not self.has_work:
            return Ending(
                "no_agent",
                f"Claude Code did not start: {_last(turn.words)} Check the arguments after `--`, "
                "and that `claude -p hello` works.",
            )
        how = "" if turn.ended == "completed" else f" ({turn.ended.replace('_', ' ')})"
        return Ending("unfinished", f"the agent ended{how} without completing its task", turn.words)

    def _screen(self) -> Step:
        """Whether there is work, and all of it can be pushed."""
        if reasons := self._obstacles():
            failure = Ending("undeliverable", f"its work cannot be delivered: {reasons[0]}")
            return self._send_back(prompt.undeliverable(reasons), failure)
        is_moved = self.footing.pull and self._clone.head != self.footing.pushed
        if self.has_work or is_moved or not self.claims.completed:
            return self._check
        issue = self.item.issue
        if issue.sub_issues and not issue.children and not self.footing.pull:
            self.claims = self.claims._replace(reason="completed")
            return Ending("closed")
        return Ending("no_change", "the agent changed nothing", self.claims.description)

    def _check(self) -> Step:
        if not self._settings.verify or self._passed == self._clone.head:
            return self._review
        self._outside.set_step("verify")
        checked = self.space.checker.check(self.footing.start)
        if checked.ran.stopped:
            return self._cut_short(checked.ran.stopped)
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
        head = self._clone.head
        is_only_rebased = not self.claims.completed
        if not self._settings.run.review or is_only_rebased:
            return self._try_tests
        self._outside.keep_safe()
        self._outside.set_step("review")
        text = review.request(self.item.issue, self.told.comments, self._clone.git, self.fork, head)
        turn = self._say(self.space.new_reader(review.SCHEMA), text, lambda: True)
        if turn.ended == "stopped":
            return self._cut_short(turn.ended)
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
        if self.space.why_stop() == "stopped":
            return self._cut_short("stopped")
        view = self._outside.look()
        number, pull = self.item.number, self.footing.pull
        if why := why_withdrawn(number, view, pull):
            return Ending("withdrawn", why)
        item, self.view = view.items[number], view
        told = self._outside.brief(item)
        if self._count("looks") > _LOOKS:
            return Ending("crowded", "its issue or its branch keeps changing, so the work is saved")
        if news := prompt.news(item.issue, self.item.issue, told, self.told, pull):
            self.item, self.told = item, told
            self._words.append(news)
        base, head = view.base_for(number), self._clone.head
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

    # What the steps share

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
            self._words.append(prompt.conflict(caught.conflicts, caught.other_side))

    def _shown_tips(self, base: str) -> dict[str, str]:
        names = (self.view.backlog.default_branch, base, self.footing.branch)
        return {name: self.tips[name] for name in names if name in self.tips}

    def _obstacles(self) -> list[str]:
        found, start = self.collected, self.footing.start
        if found.is_rewritten:
            return [
                f"Its history no longer has commit {start[:10]}, which must stay. If the files are "
                f"as they should be, run `git reset --soft {start[:10]}`."
            ]
        reasons = [
            f"{path} is a git repository of its own, so no commit holds its files. Remove "
            f"{path}/.git, or all of {path} if the work does not need it."
            for path in found.nested
        ]
        reasons += (
            f"{path} is a submodule with work that is on no remote of its own, and only this "
            "repository is pushed. Undo that, or ask a maintainer."
            for path in found.submodules
        )
        if found.strays and not self.has_work:
            reasons.append(f"The only work is in {some(list(found.strays))}. Check it out.")
        unfit = history_rules.unfit_in(
            self._clone.git, start, self._clone.head, [*self.tips.values()]
        )
        return reasons + [problem.because for problem in unfit]

    def _send_back(self, words: str, failure: Ending) -> Step:
        if self._count("tries") >= TRIES:
            return failure
        self._words.append(words)
        return self._work

    def _blame(self, failure: Ending, if_code: int = 0) -> Ending:
        """It is the project's trouble if the default branch fails too. If unknown, the issue's."""
        with self._clone.visiting(self.tips[self.view.backlog.default_branch]):
            checked = self.space.checker.check(self._clone.head, is_other_code=True)
        code, output = checked.result.code, checked.ran.output
        if checked.ran.stopped == "stopped":
            return self._cut_short("stopped")
        if checked.ran.stopped or not code or if_code not in (0, code):
            return failure
        if checked.is_setup:
            return _setup_fails(code, output)
        words = (
            f"`{as_written(self._settings.verify)}` fails with exit code {code} on the default "
            "branch too. Mend the default branch, correct `verify`, or install what it needs with "
            "`setup` under [run]"
        )
        if failure.kind != "red_check":
            return failure
        self._run.failed_tip = self.tips[self.view.backlog.default_branch]
        return Ending("red_default", words, output)

    def _say(self, conversation: Conversation, text: str, has_reported: Callable[[], bool]) -> Turn:
        """Under `--watch`, a usage limit is waited out, and then the same conversation goes on."""
        while True:
            self._wait_for_reset()
            if self.space.why_stop() == "stopped":
                return Turn("stopped", "")
            self.space.log(f"Told Claude Code ({conversation.id}):\n{text}")
            turn = conversation.say(text, self.space.why_stop, has_reported)
            self.space.log(f"Claude Code ended ({turn.ended}):\n{turn.words}")
            if turn.api_fault != "limit":
                return turn
            self._run.pause_until(turn.resets_at)
            is_done = conversation is self.space.agent and has_reported()
            if is_done or not self._run.options.watch:
                return turn
            text = prompt.go_on()

    def _wait_for_reset(self) -> None:
        began = time.monotonic()
        while self._run.options.watch and time.time() < self._run.paused_until:
            self._outside.set_step("paused")
            if self.space.why_stop() == "stopped":
                break
            time.sleep(0.2)
        self.space.deadline += time.monotonic() - began

    def _has_reported(self) -> bool:
        claims = self.space.channel.read(Claims())
        return claims.completed or bool(claims.question)

    def _cut_short(self, why: str) -> Ending:
        if why == "stopped":
            return Ending("interrupted", "it was interrupted")
        if why == "stalled":
            return Ending(why, f"the agent was silent for {self._settings.run.stall} s (`stall`)")
        return Ending("timeout", f"it ran into the timeout of {self._settings.run.timeout} s")

    def _with_refusals(self, ending: Ending) -> Ending:
        """A failure that follows a refusal names it, and the setting that lifts it."""
        agents, detail = self.space.agent, ending.detail
        if refused := ", ".join(sorted(agents.refused)):
            remedy = (
                "Allow what the work needs in its settings, or with `--allowedTools` after `--`"
            )
            if self._settings.run.sandbox:
                remedy = "`allow_write` and `allow_read` under [run] widen the sandbox"
            elif agents.edits_are_off:
                remedy = f"To allow edits, run {agent.ALLOW_EDITS}"
            detail = f"{sentence(detail)} Claude Code refused {refused}. {remedy}"
        if hosts := self.space.denied_hosts():
            detail = (
                f"{sentence(detail)} The sandbox denied the host {some(hosts)}. If the work needs "
                "it, add it to `allow_hosts` under [run]"
            )
        return ending._replace(detail=detail)

    def _count(self, what: str) -> int:
        self._counts[what] += 1
        return self._counts[what]


def why_withdrawn(number: int, view: RunView, pull: int) -> str:
    """Why the issue no longer wants this work, or "". `pull` is the one that it is for."""
    if (item := view.items.get(number)) is None:
        return view.backlog.gone.get(number, "it is gone")
    if not item.issue.open:
        return "it is closed"
    if held := put_on_hold(item.issue, view.settings):
        return f"it is now {held}"
    if item.issue.suspect:
        return f"it was {item.issue.suspect}"
    own = view.pulls.get(number)
    if pull and (own is None or own.number != pull):
        return f"pull request #{pull} is no longer open"
    if not pull and (own or item.issue.open_pulls):
        return "it has got another pull request meanwhile"
    stranded = runs.lost_footing(item, view)
    return stranded.words if stranded else ""


def seen_of(item: Item, told: Briefing) -> str:
    """Differs once there is something new for an agent to hear."""
    keys: Sequence[str] = [feedback.key for _, feedback in item.feedback if feedback.is_review]
    return paths.digest(repr((item.issue.title, item.issue.body_sha, told.comments, sorted(keys))))


def _setup_fails(code: int, output: str) -> Ending:
    words = (
        f"`setup` failed with exit code {code} on the default branch. Mend it, or change `setup` "
        "under [run]"
    )
    return Ending("setup_fails", words, output)


def _last(output: str) -> str:
    words = incoming.line(outgoing.redact(output, outgoing.tokens_in_environment())[-300:])
    return sentence(words or "no reason was given")
