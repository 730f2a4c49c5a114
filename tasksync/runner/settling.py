"""Make the writes that an issue's lease says are owed. Each reads first, so none is made twice."""

from typing import NamedTuple

from tasksync.errors import Refused
from tasksync.github import pulls
from tasksync.github.model import Issue, marker
from tasksync.github.pulls import Opened, Unprocessable
from tasksync.lists import log
from tasksync.lists.state import RUN_LIST
from tasksync.plan.stacks import issue_of
from tasksync.runner.notes import Answer, OwedPull
from tasksync.runner.pull_request import body
from tasksync.runner.pull_request.facts import Facts, is_warned
from tasksync.runner.tracker import Tracker, patiently
from tasksync.settings import Settings


class Settled(NamedTuple):
    pull: Opened | None  # None if the issue has got another pull request meanwhile
    trouble: str = ""  # what did not work, although the pull request is there


def settle_pull(
    tracker: Tracker,
    issue: Issue,
    owed: OwedPull,
    facts: Facts | None,
    settings: Settings,
    *,
    is_new: bool,
) -> Settled:
    """With `is_new`, the branch has only just been pushed, so nobody can have opened one."""

    def once() -> Opened | None:
        nonlocal is_new
        may_exist, is_new = not (is_new and owed.body), False
        if (
            pull := pulls.of_branch(tracker.client, tracker.repo, owed.branch)
            if may_exist
            else None
        ):
            return _brought_up_to_date(tracker, pull, owed, facts)
        if not owed.body or issue.open_pulls:
            return None
        title = owed.title or body.title_of(issue)
        text = (owed.branch, title, owed.body)
        try:
            pull = pulls.create(
                tracker.client, tracker.backlog, *text, base=owed.base, draft=owed.draft
            )
        except Unprocessable:  # A request that timed out may have opened it since.
            if not (pull := pulls.of_branch(tracker.client, tracker.repo, owed.branch)):
                raise
        log.write(tracker.repo, log.Logged(RUN_LIST, issue.number, "pull_request", pull.url))
        return pull

    if (pull := patiently(once)) is None or pull.state != "OPEN":
        return Settled(pull)
    try:
        if facts and facts.below and not settings.run.auto_merge:  # GitHub allows only one.
            numbers = [*facts.below, pull.number]
            patiently(lambda: pulls.add_to_stack(tracker.client, tracker.repo, numbers))
        is_on_default = pull.base == tracker.backlog.default_branch
        # It is asked for once, so that it stays off if a person turns it off.
        is_due = is_on_default and (owed.body or owed.has_new_base)
        is_due = is_due and not (facts and is_warned(facts))
        if settings.run.auto_merge and is_due and not (pull.draft or pull.auto_merge):
            patiently(lambda: pulls.enable_auto_merge(tracker.client, pull))
    except Refused as refusal:
        return Settled(pull, str(refusal))
    return Settled(pull)


def _brought_up_to_date(
    tracker: Tracker, pull: Opened, owed: OwedPull, facts: Facts | None
) -> Opened:
    if pull.state != "OPEN" or facts is None:
        return pull
    text, base = body.with_facts(pull.body, facts), owed.base or pull.base
    if owed.draft:
        pulls.make_draft(tracker.client, pull)
    if base != pull.base:
        pulls.unstack(tracker.client, tracker.repo, pull.number)
    pulls.update(
        tracker.client,
        pull,
        body=text if text != pull.body else None,
        base=base if base != pull.base else None,
    )
    return pull._replace(body=text, base=base, draft=pull.draft or owed.draft)


def post_answer(tracker: Tracker, answer: Answer) -> None:
    def once() -> None:
        pull = pulls.of_branch(tracker.client, tracker.repo, answer.branch)
        if pull and answer.key not in tracker.reader.markers_on_pr(pull.number):
            pulls.comment(tracker.client, pull.id, f"{answer.text}\n\n{marker(answer.key)}")
            entry = log.Logged(RUN_LIST, issue_of(answer.branch), "comment", "it answers a review")
            log.write(tracker.repo, entry)

    patiently(once)
