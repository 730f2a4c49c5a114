"""Send what an issue's lease owes to GitHub. Each write reads first, so none is made twice.

A write leaves the lease only when it is done, or refused for good. So a success, a lost reply and a
kill all end the same way: the next job, on any machine, settles what is left.
"""

from collections.abc import Callable, Sequence

from tasksync.errors import Refused, TasksyncError
from tasksync.github import pulls
from tasksync.github.pulls import Opened, Unprocessable
from tasksync.lists import log
from tasksync.lists.model import Entry
from tasksync.lists.state import RUN_LIST
from tasksync.runner.endings import Ending
from tasksync.runner.issue import JobIssue, patiently
from tasksync.runner.lease import OwedPull
from tasksync.runner.pull_request import body
from tasksync.runner.pull_request.facts import warnings
from tasksync.text.wording import capital, joined


def settle(issue: JobIssue, *, is_just_pushed: bool = False) -> Ending | None:
    """Returns an ending if a pull request was owed. The comments speak of that, so it is first."""
    ending = None
    if owed := issue.lease.owed_pull:
        ending = _settle_pull(issue, owed, is_just_pushed)
    if issue.lease.owes_auto_merge:
        _turn_auto_merge_on(issue)
    if entries := issue.lease.entries:
        issue.send(*(entry._replace(repo=issue.repo.key, issue=issue.number) for entry in entries))
        issue.held.note(entries=())
        # The count starts anew once the waiting label has been on, since only a person ends that.
        if any(entry.kind == "wait" and entry.sent != issue.waiting_event for entry in entries):
            issue.held.note(attempts=0)
    return ending


def close(
    issue: JobIssue, why: str, completion: Entry | None, notes: Sequence[Entry] = ()
) -> Ending:
    """If it cannot be closed it has to wait, or every run would come to the same verdict.

    There is no `completion` once the run has made all the closes that it may.
    """
    issue.held.save()
    held = f"this run has reached max_closes ({issue.run.settings.max_closes})"
    if entries := [*notes, *filter(None, [completion])]:
        if (item := issue.send(*entries)) is None or not item.issue.open:
            return Ending("closed", why)
        held = item.hold.words if item.hold else held
    return Ending("not_closed", f"{capital(why)}. It was not closed: {held}.")


def change_base(issue: JobIssue, pull: Opened, base: str) -> None:
    if base != pull.base:
        patiently(lambda: pulls.unstack(issue.client, issue.repo, pull.number))
        patiently(lambda: pulls.update(issue.client, pull, base=base))


def _settle_pull(issue: JobIssue, owed: OwedPull, is_just_pushed: bool) -> Ending:
    facts = issue.lease.facts
    try:
        if not is_just_pushed and owed.branch not in issue.tips:
            issue.held.save(owed_pull=None, owes_auto_merge=False, entries=())
            return Ending("withdrawn", f"its branch {owed.branch} has been deleted")
        pull = issue.pull = _open_or_update(issue, owed, may_exist=not is_just_pushed)
    except Unprocessable as refusal:
        issue.held.save(owed_pull=None, owes_auto_merge=False, entries=(), facts=None)
        return Ending("push_refused", str(refusal))
    if pull is None:
        issue.held.note(owed_pull=None, owes_auto_merge=False)
        return Ending("withdrawn", "it has got another pull request meanwhile")
    if pull.state == "OPEN":
        _add_trimmings(issue, pull, is_new=bool(owed.body))
    issue.held.note(owed_pull=None, pull=pull.number, attempts=0)
    state = pull.state.lower() if owed.body else "updated"
    draft = " as a draft" if pull.draft and owed.draft else ""
    warning = next(warnings(facts), "") if facts else ""
    return Ending("delivered", joined(f"pull request #{pull.number} is {state}{draft}", warning))


def _open_or_update(issue: JobIssue, owed: OwedPull, *, may_exist: bool) -> Opened | None:
    """None if the issue has got another pull request meanwhile."""

    def find() -> Opened | None:
        pull = pulls.of_branch(issue.client, issue.repo, owed.branch)
        return None if pull and owed.body and pull.lost_its_base else pull

    def once() -> Opened | None:
        nonlocal may_exist
        pull, may_exist = find() if may_exist or not owed.body else None, True
        if pull:
            return _brought_up_to_date(issue, pull, owed)
        if not owed.body or issue.item.issue.open_pulls:
            return None
        text = (owed.branch, owed.title or body.title_of(issue.item.issue), owed.body)
        base = owed.base or issue.view.base
        try:
            pull = pulls.create(issue.client, issue.backlog, *text, base=base, draft=owed.draft)
        except Unprocessable:  # A request that timed out may have opened it since.
            if not (pull := find()):
                raise
        log.write(issue.repo, log.Logged(RUN_LIST, issue.number, "pull_request", pull.url))
        return pull

    return patiently(once)


def _brought_up_to_date(issue: JobIssue, pull: Opened, owed: OwedPull) -> Opened:
    if pull.state != "OPEN" or pull.queued or (facts := issue.lease.facts) is None:
        return pull
    if owed.draft:
        pulls.make_draft(issue.client, pull)
    change_base(issue, pull, base := owed.base or pull.base)
    if (text := body.with_facts(pull.body, facts)) != pull.body:
        pulls.update(issue.client, pull, body=text)
    return pull._replace(body=text, base=base, draft=pull.draft or owed.draft)


def _add_trimmings(issue: JobIssue, pull: Opened, *, is_new: bool) -> None:
    """The pull request is of use without these, so a final refusal is only a notice."""
    client, facts, settings = issue.client, issue.lease.facts, issue.run.settings.run
    writes: list[Callable[[], object]] = []
    if facts and facts.below and not settings.auto_merge:  # GitHub allows only one of the two.
        writes.append(lambda: pulls.add_to_stack(client, issue.repo, [*facts.below, pull.number]))
    if is_new:
        writes.append(lambda: pulls.request_reviewers(client, pull, settings.reviewers))
        writes.append(lambda: pulls.add_labels(client, pull, settings.pr_labels))
    for write in writes:
        try:
            patiently(write)
        except Refused as refusal:
            issue.notices.append(str(refusal))


def _turn_auto_merge_on(issue: JobIssue) -> None:
    """It is asked for until GitHub takes it, and never after, so a person can turn it off."""
    known = issue.view.pulls.get(issue.number)
    try:
        pull = issue.pull or (issue.pull_of(known.branch) if known else None)
        is_fit = pull and pull.state == "OPEN" and pull.base == issue.view.base
        if pull and is_fit and not (pull.draft or pull.auto_merge or pull.queued):
            patiently(lambda: pulls.enable_auto_merge(issue.client, pull))
    except TasksyncError as error:
        issue.notices.append(str(error))
        if error.may_pass:
            return
    issue.held.note(owes_auto_merge=False)
