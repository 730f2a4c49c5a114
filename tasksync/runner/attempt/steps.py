"""The steps of an attempt, in order. A new step is one function, and one row of STEPS.

A step returns an ending, or None to go on. Whatever is wrong with the work goes back to the agent,
and then the steps begin again from the top, as they do whenever the work has changed.
"""

import time
from collections.abc import Callable

from tasksync.errors import Unreachable
from tasksync.git import commits, diff, own_repo
from tasksync.git.command import GitFailed, RemoteUnreachable
from tasksync.git.model import is_prose
from tasksync.plan import runs
from tasksync.runner.attempt import blame, delivery, footing, prompt, review, turns
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.opening import next_prompt
from tasksync.runner.attempt.prepare import prepare
from tasksync.runner.endings import INTERRUPTED, Ending
from tasksync.runner.pull_request.layouts import is_test
from tasksync.runner.settle import close
from tasksync.runner.workspace import history_rules
from tasksync.runner.workspace.check import Checked
from tasksync.text import screen
from tasksync.text.excerpt import failing_part
from tasksync.text.wording import some

TRIES = 3  # The agent may hand in failing work this many times in a row.
_CHECK_EDITS = 2  # how often a check may change files before it has to leave them as they are
_LOOKS = 5  # how often one attempt reads its issue again before it gives way
_CANNOT_RUN = (126, 127)  # the shell's codes for a command that is not executable, or not found


def run(a: Attempt) -> Ending:
    try:
        ending = _through_the_steps(a)
    except (GitFailed, OSError) as error:
        if trouble := a.space.machine_trouble(error):
            return Ending("outage", trouble)
        raise
    except Unreachable:
        if not a.claims.question:
            raise
        return turns.asked(a.claims)  # The lease keeps the question until GitHub is back.
    return (a.job.stopping or ending) if ending == INTERRUPTED else blame.fairly(a, ending)


def _through_the_steps(a: Attempt) -> Ending:
    ending = prepare(a)
    while not ending:
        for step in STEPS:
            a.save()
            head = a.clone.head
            if (ending := step(a)) or a.is_agents_turn or a.clone.head != head:
                break
    return ending


def work(a: Attempt) -> Ending | None:
    """One turn of the agent's, if it has something to do."""
    if not a.is_agents_turn:
        return None
    if not (a.issue.is_started or a.issue.start()):
        return Ending("withdrawn", "someone else has just started it")
    text = next_prompt(a)
    a.channel.open(a.issue.backlog.highest)
    was_completed, a.words, a.is_agents_turn = a.claims.completed, [], False
    a.update(is_collected=False, claims=a.claims._replace(completed=False))
    a.job.set_step("work")
    a.save()
    turn = turns.take(a, a.agent, text)
    said = a.channel.read(a.claims)
    a.update(claims=said)
    a.update_claims(
        completed=said.completed or (was_completed and turn.ended == "completed"),
        description=said.description if turn.api_fault else turn.words or said.description,
    )
    if a.footing.pull:  # To say that no work is needed only answers the feedback.
        a.update_claims(reason="", duplicate_of=0)
    if turn.ended != "stopped" and a.clone.folder.has_fetched():
        # Others' commits that the agent has fetched must not be taken for its own.
        a.issue.tips = {**a.tips, **a.run.store.branches(a.issue.view.base)}
    try:
        a.collect()
    except (GitFailed, OSError) as error:
        if a.space.machine_trouble(error) or isinstance(error, RemoteUnreachable):
            raise
        return Ending("wrecked", f"the agent left its clone unreadable: {error}")
    a.count("turns")
    ending = turns.ending_of(a, turn)
    has_forgotten = ending and ending.kind == "unfinished" and turn.ended == "completed"
    if has_forgotten and a.count("reminders") == 1:
        a.tell(prompt.REMINDER)
        return None
    if ending:
        return _unless_news(a, ending) if ending.row.asks else ending
    # Finished work is delivered, however late it is.
    a.space.deadline = max(a.space.deadline, time.monotonic() + a.settings.run.timeout / 4)
    return None


def close_if_needless(a: Attempt) -> Ending | None:
    """On the agent's word that the issue needs no work, or that its sub-issues were all of it."""
    issue, claims = a.item.issue, a.claims
    is_whole = issue.sub_issues and not issue.children and not (a.footing.pushed or a.has_work)
    if not claims.completed or not (claims.reason or is_whole):
        return None
    if (ending := _read_news(a)) or a.is_agents_turn:
        a.update_claims(
            completed=False, reason="", duplicate_of=0, notes=()
        )  # The verdict is overtaken.
        return ending
    words = f"it duplicates #{claims.duplicate_of}" if claims.duplicate_of else "it needs no work"
    reason = claims.reason or "completed"
    completion = a.issue.entry("completed", reason=reason, duplicate_of=claims.duplicate_of)
    a.update_claims(notes=())  # They go out now, and not again with a question.
    return close(
        a.issue,
        f"the agent found that {words}",
        completion if a.run.may_close() else None,
        a.issue.notes(claims.notes),
    )


def screen_files(a: Attempt) -> Ending | None:
    """Whether all of the work can be pushed."""
    if reasons := _obstacles(a):
        failure = Ending("undeliverable", f"its work cannot be delivered: {reasons[0]}")
        return _send_back(a, prompt.undeliverable(reasons), failure)
    return None


def answer_if_unchanged(a: Attempt) -> Ending | None:
    """Words can be answered in words. A new issue, a red check and a conflict need a change."""
    pull, pushed = a.footing.pull, a.footing.pushed
    if a.has_work or (pushed and a.clone.head != pushed) or a.orphan or not a.claims.completed:
        return None
    where = f" in pull request #{pull}" if pull else ""
    ending = Ending("no_change", f"the agent changed nothing{where}", a.claims.description)
    if not (ending_now := _unless_news(a, ending)) or ending_now != ending or not pull:
        return ending_now
    asked = a.feedback
    delivery.answer_without_change(a)
    if any(one.by_person for one in asked) and all(one.is_review for one in asked):
        return Ending("answered", f"the agent has answered{where}, and changed nothing")
    return ending


def run_hooks(a: Attempt) -> Ending | None:
    if a.is_done("hooks"):
        return None
    checked = a.checker.hooks(a.footing.start, [*a.tips.values()], a.footing.pushed)
    if checked.ran.stopped or not checked.result.verdict.is_yes:
        return _after_red(a, checked)
    a.mark_done("hooks")
    return None


def verify(a: Attempt) -> Ending | None:
    if not a.settings.verify or a.is_done("verify"):
        return None
    a.job.set_step("verify")
    checked = a.checker.check(a.footing.start)
    if checked.result.edited and not checked.ran.stopped and a.count("check_edits") <= _CHECK_EDITS:
        head = a.clone.head
        a.clone.commit_files(checked.result.edited, "Keep what the check changed")
        return verify(a) if a.clone.head == head else None
    if not checked.ran.stopped:
        a.clone.check_out(a.clone.head)
    a.counts["check_edits"] = 0
    if checked.ran.stopped or not checked.result.verdict.is_yes:
        return _after_red(a, checked)
    a.mark_done("verify")
    a.counts["tries"] = 0
    return None


def second_opinion(a: Attempt) -> Ending | None:
    is_only_rebased = not a.claims.completed
    if not a.settings.run.review or is_only_rebased or a.is_done("review", a.counts["turns"]):
        return None
    a.keep_safe()
    a.job.set_step("review")
    turn = turns.take(a, review.new_reviewer(a), review.request(a))
    if turn.ended in ("stopped", "over_budget"):
        return turns.cut_short(a, turn.ended)
    verdict, findings = review.opinion_in(turn.answer)
    a.facts = a.facts._replace(review=verdict, findings=findings)
    a.mark_done("review", a.counts["turns"])
    if findings and a.count("reviews") <= review.ROUNDS:
        a.tell(prompt.findings(findings))
    return None


def prove_tests(a: Attempt) -> Ending | None:
    """Say whether the new tests fail on the old code. This only informs, so it fails no issue."""
    if not (a.settings.verify and a.settings.run.prove_tests) or a.is_done("prove"):
        return None
    a.mark_done("prove")
    a.facts, git, fork = a.facts._replace(tests=""), a.clone.git, a.fork
    changes = diff.between(git, fork, a.clone.head)
    code = [change for change in changes if not is_prose(change.path)]
    if all(is_test(x.path) for x in code) or not any(x.new and is_test(x.path) for x in code):
        return None
    a.keep_safe()
    a.job.set_step("prove")
    tests = {x.path: (x.new_mode, x.new) for x in changes if is_test(x.path)}  # also their data
    tree = commits.with_files(git, fork, tests)
    with a.clone.visiting(own_repo.note(git, "The new tests on the old code", tree, [fork])):
        checked = a.checker.check(fork)
    words = f"The changed tests {'fail' if checked.result.code else 'pass'} without the change"
    if checked.ran.stopped or checked.is_setup:
        words = "Whether the changed tests fail without the change could not be found out"
    a.facts = a.facts._replace(tests=words)
    return None


def look_again(a: Attempt) -> Ending | None:
    """Nothing is delivered that a maintainer has corrected or pushed to meanwhile."""
    return _read_news(a) or footing.catch_up(a, to_the_tip=False)


STEPS: tuple[Callable[[Attempt], Ending | None], ...] = (
    work,
    close_if_needless,
    screen_files,
    answer_if_unchanged,
    run_hooks,
    verify,
    second_opinion,
    prove_tests,
    look_again,
    delivery.deliver,
)


def _obstacles(a: Attempt) -> list[str]:
    """What keeps the work from being pushed, in words that tell the agent what to do."""
    clone, start, found = a.clone, a.footing.start, a.state.collected
    if not clone.git.reaches(clone.head, start):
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
    if found.strays and not a.has_work:
        reasons.append(f"The only work is in {some(list(found.strays))}. Check it out.")
    unfit = history_rules.unfit_in(clone.git, start, clone.head, [*a.tips.values()])
    return reasons + [problem.because for problem in unfit]


def _after_red(a: Attempt, checked: Checked) -> Ending | None:
    """For `setup`, a hook or the check."""
    if checked.ran.stopped:
        return turns.cut_short(a, checked.ran.stopped)
    because, output = checked.result.verdict.because, checked.ran.output
    if trouble := a.space.machine_trouble():
        return Ending("outage", trouble)
    kind = {"setup": "broke_setup", "verify": "red_check"}.get(checked.step, "hook_refused")
    failure = Ending(kind, f"{because}, and still failed after {TRIES} tries", output)
    # No agent can mend a mistyped `verify` or widen the sandbox, so those are ruled out at once.
    if (checked.cause or checked.result.code in _CANNOT_RUN) and a.count("compared") == 1:
        blamed = blame.after_trying_base(a, failure, checked.result.code)
        if blamed is not failure:
            return blamed
    excerpt = failing_part(screen.screened(output), prompt.OUTPUT_LIMIT)
    file = a.space.show_output(output)
    words = prompt.check_failed(a.number, because, excerpt, file, checked.set_aside)
    return blame.after_trying_base(a, failure) if _send_back(a, words, failure) else None


def _send_back(a: Attempt, words: str, failure: Ending) -> Ending | None:
    if a.count("tries") >= TRIES:
        return failure
    a.tell(words)
    return None


def _unless_news(a: Attempt, verdict: Ending) -> Ending | None:
    """A question, or the verdict that nothing is to change, may have been overtaken."""
    if (ending := _read_news(a)) or not a.is_agents_turn:
        return ending or verdict
    a.update_claims(completed=False)
    return None


def _read_news(a: Attempt) -> Ending | None:
    """What maintainers have said meanwhile is kept for the agent's next turn."""
    if a.job.stopping:
        return INTERRUPTED
    if why := runs.why_withdrawn(a.number, a.issue.look(), a.footing.pull):
        return Ending("withdrawn", why)
    if a.count("looks") > _LOOKS:
        return Ending("restless", "its issue or its branch keeps changing, so the work is saved")
    if a.told is not None:
        item, told = a.issue.item, a.issue.brief()
        if news := prompt.news(item.issue, a.item.issue, told, a.told, a.footing.pull):
            a.item, a.told = item, told
            a.tell(news)
    return None
