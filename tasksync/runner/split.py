"""Publish the tasks that an agent has proposed as sub-issues, once a maintainer says so.

The lease has the tasks, and the number of each issue that has been made. An issue whose number was
lost on the way is found by its marker. So any machine can finish what a killed run began.
"""

import re
from collections.abc import Sequence

from tasksync.claude.store import Listing
from tasksync.claude.task import Task
from tasksync.errors import Refused, UsageError
from tasksync.github.model import Comment
from tasksync.lists.model import Entry, Local
from tasksync.plan.item import has_waiting_label
from tasksync.plan.publication import Edges, publication
from tasksync.runner.endings import Ending
from tasksync.runner.issue import JobIssue
from tasksync.runner.lease import Lease
from tasksync.runner.pull_request import body
from tasksync.runner.survey import talk_on
from tasksync.sync import publish
from tasksync.text import outgoing
from tasksync.text.description import description
from tasksync.text.wording import numbers, sentence

# "/tasksync split this function" asks the agent for work, so the words have a line to themselves.
_COMMAND = r"(?i)/tasksync[ \t]+split[.!]?[ \t]*(?:\n|$)"
_MOST = 100


def follow_up(issue: JobIssue) -> Ending | None:
    """An ending if the issue has been split, or was to be."""
    lease, item, settings = issue.lease, issue.view.items.get(issue.number), issue.run.settings
    if not (lease.proposed and item):
        return None
    on_issue = issue.reader.comments(issue.number) if item.issue.comments else []
    review = issue.reader.review(lease.pull) if lease.pull else None
    on_pull = [*review.requests, *review.asks, *review.context] if review else []
    on_pull += (said for thread in (review.threads if review else ()) for said in thread.comments)
    if not (lease.split_into or any(_is_the_word(said, lease) for said in (*on_issue, *on_pull))):
        proposed = lease.proposed if item.issue.open else ()
        issue.held.note(proposed=proposed, talk_seen=talk_on(item, lease, settings))
        return None
    try:
        _publish(issue)
        ending = Ending("split", f"it has been split into {numbers(issue.lease.split_into)}")
    except (Refused, UsageError) as refusal:
        if refusal.may_pass:
            raise
        made = numbers(issue.lease.split_into)
        left = f" These issues have been made, and may lack their label: {made}." if made else ""
        ending = Ending("not_split", f"{sentence(str(refusal))}{left}")
    entries = [*lease.entries, *_answer(issue, on_pull, ending)]
    if ending.kind == "split" and has_waiting_label(item.issue, settings):
        entries.append(issue.entry("unwait"))
    keys = [said.key for said in on_pull if _is_all_it_says(said, lease)]
    handled = lease.handled_with(keys)
    issue.held.save(proposed=(), split_into=(), entries=tuple(entries), handled=handled)
    return ending


def _is_the_word(said: Comment, lease: Lease) -> bool:
    """A word from before the proposal was about other tasks. GitHub's times have whole seconds."""
    counts = said.by_maintainer and not said.markers and said.at >= int(lease.proposed_at)
    return counts and re.match(_COMMAND, said.body.lstrip()) is not None


def _is_all_it_says(said: Comment, lease: Lease) -> bool:
    """Whatever follows the word is for the agent, so such a comment still asks for work."""
    return _is_the_word(said, lease) and "\n" not in said.body.strip()


def _publish(issue: JobIssue) -> None:
    place, lease = issue.run.place, issue.lease
    tasks = {task.id: task for task in _tasks(lease)}
    queue = place.settings.run.queue_label
    is_queued = issue.item.issue.has(queue)
    local, edges = Local(listing=Listing(tasks)), Edges(parent=(issue.number,))
    plan = publication([*tasks], edges, local, issue.repo, issue.backlog)
    publish.check(plan, issue.backlog, place.binding)
    issue.held.save()
    for at, task in enumerate(plan.new_tasks):
        if at >= len(issue.lease.split_into):
            key = f"split-{issue.number}-{task.id}-{int(lease.proposed_at)}"
            made = publish.find_or_create(place.no_tasks, task, key, issue.fetcher, may_exist=True)
            issue.held.save(split_into=(*issue.lease.split_into, made))
    made_of = dict(zip((task.id for task in plan.new_tasks), issue.lease.split_into, strict=True))
    also = issue.reader.label(queue) if is_queued else None
    publish.tie_in(place.no_tasks, plan, plan.numbers(made_of), issue.fetcher, also)
    # Any workflow can write as an app, so the label that an app sets vouches for nothing.
    if any(part.suspect for part in issue.labelled(issue.lease.split_into).values()):
        issue.notices.append(
            "No maintainer's account has made them, so no run takes them until a maintainer "
            "labels them again, or that app is in `trusted_bots`"
        )


def _tasks(lease: Lease) -> list[Task]:
    """As the maintainer has seen them, with no hidden text."""
    if len(lease.proposed) > _MOST:
        raise Refused(f"GitHub takes {_MOST} sub-issues, and more were proposed. Ask for fewer.")
    return [
        Task(
            str(place),
            task.subject,
            description(task.description, outgoing.MAX_COMMENT),
            blocked_by=tuple(map(str, task.after)),
        )
        for place, task in enumerate(lease.proposed, 1)
    ]


def _answer(issue: JobIssue, on_pull: Sequence[Comment], ending: Ending) -> list[Entry]:
    """On a pull request the word also asks for work, until a comment has answered it."""
    lease = issue.lease
    standing = {one.key for _, one in issue.item.feedback}
    keys = [said.key for said in on_pull if said.key in standing and _is_all_it_says(said, lease)]
    words = f"The proposed tasks are now {numbers(lease.split_into)}."
    words = words if ending.kind == "split" else f"That did not work: see #{issue.number}."
    text, key = f"{words}\n\n{body.answered(keys)}", f"split-{int(lease.proposed_at)}"
    return [issue.entry("answered", pull=str(lease.pull), text=text, key=key)] if keys else []
