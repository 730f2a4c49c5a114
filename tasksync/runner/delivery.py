"""Push what was checked, together with the lease, which notes the writes that have to follow."""

import os
import time
from collections.abc import Sequence

from tasksync import retry
from tasksync.git import commits
from tasksync.git.command import RemoteUnreachable
from tasksync.git.remote import Remote, is_outage
from tasksync.github import pulls
from tasksync.lists.model import Entry
from tasksync.proof.run_check import as_written
from tasksync.runner import inspection, neighbours, saved
from tasksync.runner.attempt import Attempt
from tasksync.runner.model import Report
from tasksync.runner.notes import Answer, Notes, Owed, OwedPull
from tasksync.runner.pull_request import body
from tasksync.runner.pull_request.facts import Facts, is_warned, warnings
from tasksync.runner.reporting import Claims
from tasksync.runner.run_state import RunState
from tasksync.runner.tracker import Tracker, patiently

_REMEMBERED = 100  # keys of feedback


def facts_of(run: RunState, attempt: Attempt, jobs: Sequence[Report], last: Facts | None) -> Facts:
    """`jobs` are those that this delivery has cost, and `last` is about the head before."""
    view, number, clone = attempt.view, attempt.item.number, attempt.space.clone
    git, head = clone.git, clone.head
    verify, stack = run.settings.verify, view.stacks.get(number)
    before = last if last and attempt.footing.pull else Facts("", "", "", 0)
    if before.review == "approved" and attempt.footing.pushed != before.head:
        before = before._replace(review="")  # It has not seen what others have pushed since.
    opinion = attempt.opinion if attempt.claims.completed else (before.review, before.findings)
    facts = Facts(
        head,
        attempt.footing.base,
        attempt.fork,
        time.time(),
        check=as_written(verify) if verify else "",
        attempts=before.attempts + sum(bool(job.session) for job in jobs),
        seconds=before.seconds + sum(job.seconds for job in jobs),
        cost=before.cost + sum(job.cost for job in jobs),
        tests=attempt.tests,
        review=opinion[0],
        findings=opinion[1],
        below=tuple(pull.number for pull in view.below(number)),
        is_stacked=bool(stack and len(stack.issues) > 1),
        refused=tuple(sorted({*before.refused, *attempt.space.agent.refused})),
    )
    facts = inspection.of_change(git, facts, run.settings)
    others = [
        pull for n, pull in view.pulls.items() if n not in (stack.issues if stack else [number])
    ]
    changed = neighbours.changed_files(git, facts.fork, head)
    return facts._replace(
        conflicts=neighbours.conflicts(git, head, changed, run.store, others, attempt.tips)
    )


def notes_after(old: Notes, attempt: Attempt, facts: Facts, tracker: Tracker, job_id: str) -> Notes:
    """What the lease says from the moment that the branch is pushed."""
    item, claims, footing = attempt.item, saved.blanked(attempt.claims), attempt.footing
    draft = attempt.view.settings.run.draft and not footing.pull
    # A rework is delivered where it was made. If its base has ended meanwhile, a rebase follows.
    base = footing.base if footing.base == attempt.view.base_for(item.number) else ""
    # A person may have accepted the old warnings, and only an agent's work asks them again.
    known = set(warnings(old.facts)) if old.facts and footing.pull and not claims.completed else ()
    has_new_warning = any(warning not in known for warning in warnings(facts))
    pull = OwedPull(footing.branch, base=base, draft=draft or has_new_warning)
    pull = pull._replace(has_new_base=bool(old.facts and old.facts.base != facts.base))
    notes = old._replace(facts=facts, reopened=item.issue.reopened, earlier_branch="")
    if not footing.pull:
        clone = attempt.space.clone
        own = commits.listed(clone.git, facts.head, [facts.fork])
        subjects = [clone.subjects[commit.oid] for commit in own if commit.oid in clone.subjects]
        title = body.title_of(item.issue, attempt.claims.title, subjects)
        proposed = [body.Proposal(subject) for subject in attempt.claims.follow_ups]
        text = body.body_of(item.number, attempt.claims.description, facts, proposed)
        pull = pull._replace(title=title, body=text)
        return notes._replace(
            owed=Owed(pull, None, entries_for(claims, tracker)), handled=(), repairs=0
        )
    answer = None
    if claims.completed:  # If not, it was only rebased or merged, and no agent has read anything.
        answer, feedback = answer_to(attempt, facts.head, job_id), attempt.feedback
        is_asked_for = any(asked.by_person for asked in feedback)
        keys = dict.fromkeys([*old.handled, *(asked.key for asked in feedback)])
        repairs = 0 if is_asked_for else old.repairs + bool(feedback)
        notes = notes._replace(repairs=repairs, handled=tuple(keys)[-_REMEMBERED:])
    return notes._replace(owed=Owed(pull, answer, entries_for(claims, tracker)))


def answer_to(attempt: Attempt, head: str, job_id: str) -> Answer:
    """With no `head`, the feedback still stands, so the comment does not mark it as answered."""
    keys = [asked.key for asked in attempt.feedback if asked.is_review and head]
    text = body.answer(attempt.claims.description, head, keys)
    return Answer(attempt.footing.branch, f"rework-{job_id}", text)


def entries_for(claims: Claims, tracker: Tracker) -> tuple[Entry, ...]:
    return tuple(tracker.entry("edited", text=note) for note in claims.notes)


def before_the_push(remote: Remote, tracker: Tracker, notes: Notes) -> None:
    """GitHub must have the large files first, and must not merge a warned or a stacked head."""
    assert notes.facts and notes.owed.pull
    upload_large_files(remote, notes.facts.head)
    is_rework = not notes.owed.pull.body
    if is_rework and (is_warned(notes.facts) or notes.facts.below):
        pull = tracker.pull_of(notes.owed.pull.branch)
        if pull and pull.auto_merge:
            patiently(lambda: pulls.disable_auto_merge(tracker.client, pull))


def upload_large_files(remote: Remote, commit: str) -> None:
    """Git's hooks are off, so the one that uploads LFS objects is stood in for."""

    def once() -> None:
        if (reply := remote.run("lfs", "push", remote.name, commit)).code:
            raise RemoteUnreachable(f"Cannot upload the LFS objects of {commit[:10]}: {reply.err}")

    git_dir = remote.git.text("rev-parse", "--git-dir")
    if os.path.isdir(f"{git_dir}/lfs/objects"):
        retry.retried(once, is_outage)
