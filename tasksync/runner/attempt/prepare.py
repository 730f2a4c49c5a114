"""Where an attempt starts: afresh, on a pull request, or from work that was saved."""

from tasksync.github.model import PullRequest
from tasksync.runner import saved
from tasksync.runner.attempt import blame, footing, turns
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.state import AttemptState
from tasksync.runner.endings import Ending
from tasksync.text import screen

EARLIER = "tasksync-earlier-attempt"  # as a branch of the remote, in the clone


def prepare(a: Attempt) -> Ending | None:
    """Lay the clone out, run `setup`, and bring the work up to date. Then an agent may be due."""
    if ending := footing.find(a):
        return ending
    head, worked = a.footing.start, _saved_work(a)
    if worked and _goes_on_from(a, worked):
        a.briefing()
        is_finished = worked.claims.completed and worked.seen == a.seen
        a.update(footing=worked.footing._replace(branch=a.footing.branch), claims=worked.claims)
        a.update_claims(completed=is_finished, question="")
        if not is_finished:  # Those have gone out with its question.
            a.update_claims(notes=(), proposed=())
        head, a.is_resumed = worked.work, True
    elif worked:
        a.other_tries[EARLIER] = worked.work
    rejected = rejected_pull(a)
    names = ["" if worked else a.issue.lease.earlier_branch, rejected.branch if rejected else ""]
    a.other_tries |= {name: a.tips[name] for name in names if name in a.tips}
    base = a.issue.view.base
    a.clone.show_branches(base, {base: a.tips[base], **a.other_tries})
    screen.learn_files(a.clone.included_paths())
    a.clone.check_out(head)
    a.save()
    for path in a.clone.missing:
        a.run.tell_once(f"The submodule {path} cannot be fetched, so its folder is empty.")
    to_the_tip = a.is_resumed and not a.footing.pull
    if ending := _set_up(a) or footing.catch_up(a, to_the_tip=to_the_tip):
        return ending
    _decide_on_agent(a)
    return None


def _saved_work(a: Attempt) -> AttemptState | None:
    """The latest attempt that left work, if that is to be had."""
    worked = next((state for state in reversed(a.earlier) if state.work), None)
    is_there = worked and saved.bring_back(a.clone.git, a.run.place.git_dir, worked.work)
    return worked if is_there else None


def _goes_on_from(a: Attempt, worked: AttemptState) -> bool:
    """Work for one pull request is no start for another, or for none."""
    if worked.footing.pull != a.footing.pull:
        return False
    is_same_branch = bool(worked.footing.pushed) == bool(a.footing.pushed)
    return is_same_branch and all(x.goes_on for x in a.earlier if x.at >= worked.at)


def rejected_pull(a: Attempt) -> PullRequest | None:
    """The issue's last pull request, if a person has closed it unmerged."""
    last = a.issue.backlog.prs.get(a.issue.lease.pull)
    return last if last and last.state == "CLOSED" and not a.orphan else None


def _set_up(a: Attempt) -> Ending | None:
    if a.settings.run.setup:
        a.job.set_step("setup")
    checked = a.checker.set_up(a.footing.start)
    if (ran := checked.ran).stopped:
        return turns.cut_short(a, ran.stopped)
    if not ran.code:
        return None
    if a.clone.head == a.tips[a.issue.view.base]:
        return blame.base_fails(a, checked._replace(cause=a.space.cause(ran.output)))
    failure = Ending("broke_setup", checked.result.verdict.because, ran.output)
    return blame.after_trying_base(a, failure)


def _decide_on_agent(a: Attempt) -> None:
    """A conflict or a red check may be mended by bringing the base in, which needs no agent."""
    asked = [feedback for _, feedback in a.item.feedback]
    wanted = {"words" if one.is_review else one.key.partition("-")[0] for one in asked}
    may_be_bases_fault = "checks" in wanted and not a.issue.lease.has_tried_base
    if ("conflict" in wanted or may_be_bases_fault) and not a.is_agents_turn:
        footing.bring_in_base(a)
    if may_be_bases_fault and a.clone.head != a.footing.pushed and not a.is_resumed:
        wanted.discard("checks")
    if (not a.footing.pushed or wanted - {"conflict"}) and not a.claims.completed:
        a.is_agents_turn = True
