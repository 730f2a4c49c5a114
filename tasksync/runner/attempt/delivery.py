"""The last step: push what was checked, together with the lease that owes the writes to follow."""

import time
from collections.abc import Collection, Sequence
from typing import Any

from tasksync.git import commits
from tasksync.git.command import PushRefused
from tasksync.git.remote import Outdated, Queued, WorkflowRefused
from tasksync.git.run_branches import issue_of
from tasksync.github import pulls
from tasksync.github.model import Feedback
from tasksync.lists.model import Entry
from tasksync.proof.run_check import as_written
from tasksync.runner import saved
from tasksync.runner.attempt import neighbours, prompt
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.endings import Ending
from tasksync.runner.issue import patiently
from tasksync.runner.lease import OwedPull
from tasksync.runner.lease_refs import RefUpdate
from tasksync.runner.pull_request import body
from tasksync.runner.pull_request.facts import Facts, is_warned, warnings
from tasksync.runner.pull_request.weakening import weakenings
from tasksync.runner.settle import change_base, settle
from tasksync.text import incoming, screen


def deliver(a: Attempt) -> Ending | None:
    """None if someone has pushed to the branch in the last moment."""
    a.checker.close()  # Its servers end now, since the next job may want their ports.
    a.job.set_step("deliver")
    footing, facts = a.footing, _facts(a)
    changes = _lease_after(a, facts)
    along = [RefUpdate(f"refs/heads/{footing.branch}", facts.head, footing.pushed)]
    if a.is_on_remote:
        state = a.as_it_stands(a.state)._replace(outcome="delivered", work="")
        along.append(saved.sharing(a.remote.git, a.shared, state._replace(detail="it was pushed")))
    a.facts = facts
    try:
        _before_the_push(a, facts, changes["owed_pull"])
        a.issue.held.save(along, **changes)
    except Outdated:
        return None
    except Queued:
        return Ending("withdrawn", f"pull request #{footing.pull} is in the merge queue")
    except WorkflowRefused as refusal:
        return Ending("workflow_refused", str(refusal))
    except PushRefused as refusal:
        said = incoming.line(screen.screened(str(refusal)).partition("refused the push: ")[2], 300)
        return Ending("push_refused", f"the push was refused ({said})", str(refusal))
    a.run.met_once.clear()
    ending = settle(a.issue, is_just_pushed=True)
    if a.issue.pull and a.issue.pull.state == "OPEN":
        _note_late_conflicts(a, facts)
    return ending


def answer_without_change(a: Attempt) -> None:
    """Only a person's words count as answered by words. Whatever else was asked still stands."""
    keys = [asked.key for asked in a.feedback if asked.is_review and asked.by_person]
    lease = a.issue.lease
    handled = lease.handled_with(keys)
    entries = (*lease.entries, *_answers(a, "", keys), *a.issue.notes(a.claims.notes))
    a.issue.held.save(entries=entries, handled=handled, has_tried_base=False)
    a.update_claims(notes=())


def _facts(a: Attempt) -> Facts:
    view, git, head, fork = a.issue.view, a.clone.git, a.clone.head, a.fork
    jobs, stack = [*a.earlier, a.as_it_stands(a.state)], view.stacks.get(a.number)
    last = a.issue.lease.facts
    before = last if last and a.footing.pushed else Facts("", "", "", 0)
    if before.review == "approved" and a.footing.pushed != before.head:
        before = before._replace(review="")  # It has not seen what others have pushed since.
    opinion = a.facts if a.claims.completed else before
    rows = git.text("diff-tree", "-r", "-M", "--numstat", fork, head).split("\n")
    counts = [[int(n) if n.isdigit() else 0 for n in row.split("\t")[:2]] for row in rows if row]
    verify, protected = a.settings.verify, a.settings.run.protected
    others = [pull for n, pull in view.pulls.items() if n not in _own_stack(a)]
    return Facts(
        head,
        a.footing.base,
        fork,
        time.time(),
        check=as_written(verify) if verify else "",
        commits=len(git.commits([head], [fork])),
        files=len(counts),
        added=sum(added for added, _ in counts),
        removed=sum(removed for _, removed in counts),
        attempts=before.attempts + sum(job.had_agent for job in jobs),
        seconds=before.seconds + sum(job.seconds for job in jobs),
        cost=before.cost + sum(job.cost for job in jobs),
        tests=a.facts.tests,
        weakened=tuple(weakenings(git, fork, head, verify=verify, protected=protected)),
        review=opinion.review,
        findings=opinion.findings,
        conflicts=neighbours.conflicts(a, others, a.tips),
        below=tuple(pull.number for pull in view.below(a.number)),
        is_stacked=bool(stack and len(stack.issues) > 1),
        refused=tuple(sorted({*before.refused, *a.agent.refused})),
        ignored=tuple(dict.fromkeys([*before.ignored, *a.clone.ignored_work()]))[:100],
    )


def _own_stack(a: Attempt) -> Collection[int]:
    stack = a.issue.view.stacks.get(a.number)
    return stack.issues if stack else [a.number]


def _lease_after(a: Attempt, facts: Facts) -> dict[str, Any]:
    """What changes in the lease from the moment that the branch is pushed."""
    old, claims, footing, view = a.issue.lease, a.claims, a.footing, a.issue.view
    # A person may have accepted the old warnings, and only an agent's work asks them again.
    known = (
        set(warnings(old.facts)) if old.facts and footing.pushed and not claims.completed else ()
    )
    draft = any(warning not in known for warning in warnings(facts))
    # A rework is delivered where it was made. If its base has ended meanwhile, a rebase follows.
    base = footing.base if footing.base == view.base_for(a.number) else ""
    pull = OwedPull(footing.branch, base=base, draft=draft)
    has_new_base = not footing.pull or bool(old.facts and old.facts.base != facts.base)
    wants_auto_merge = a.settings.run.auto_merge and (has_new_base or old.owes_auto_merge)
    changes: dict[str, Any] = {
        "facts": facts,
        "reopened": a.item.issue.reopened,
        "earlier_branch": "",
        "owes_auto_merge": wants_auto_merge and facts.base == view.base and not is_warned(facts),
        "has_tried_base": not claims.completed and (old.has_tried_base or bool(a.item.feedback)),
        "entries": a.issue.notes(a.claims.notes),
    }
    if claims.proposed:
        changes |= a.issue.proposing(claims.proposed)
    if orphan := a.orphan:
        text = body.with_facts(orphan.body, facts)
        pull = pull._replace(title=orphan.title, body=text, draft=draft or orphan.draft)
    elif not footing.pull:
        own = commits.listed(a.clone.git, facts.head, [facts.fork])
        subjects = [a.clone.subjects[one.oid] for one in own if one.oid in a.clone.subjects]
        pull = pull._replace(
            title=body.title_of(a.item.issue, claims.title, subjects),
            body=body.body_of(a.number, claims.description, facts, claims.proposed),
            draft=draft or a.settings.run.draft,
        )
        changes |= {"handled": (), "repairs": 0}
    elif claims.completed:  # If not, it was only rebased or merged, and no agent has read anything.
        asked = a.feedback
        keys = [one.key for one in asked if one.is_review]
        changes["entries"] += _answers(a, facts.head, keys)
        changes["handled"] = old.handled_with(keys)
        changes["repairs"] = 0 if any(x.by_person for x in asked) else old.repairs + bool(asked)
    return changes | {"owed_pull": pull}


def _answers(a: Attempt, head: str, keys: Sequence[str]) -> tuple[Entry, ...]:
    """One for each inline thread, and one for all the rest. They mark `keys` as answered."""
    asked, pull = a.feedback, a.footing.pull
    threads = prompt.threads_of(a.briefing(), pull)
    general, sections = body.sections(a.claims.description, threads.keys())
    entries, rest = list[Entry](), list(asked)

    def answer(said: str, to: Sequence[Feedback], thread: str) -> Entry:
        marked = [one.key for one in to if one.key in keys]
        text = body.answer(said, head, marked, () if thread else a.claims.proposed)
        key = f"rework-{a.state.id}" + (f"-{len(entries)}" if thread else "")
        return a.issue.entry("answered", pull=str(pull), thread=thread, text=text, key=key)

    for place, comments in threads.items():
        own = {said.key for said in comments}
        if inside := [one for one in asked if one.thread and one.key in own]:
            entries.append(answer(sections.get(place) or general, inside, inside[0].thread))
            rest = [one for one in rest if one not in inside]
    if rest or not entries or (sections and general) or a.claims.proposed:
        entries.append(answer(general or a.claims.description, rest, ""))
    return tuple(entries)


def _before_the_push(a: Attempt, facts: Facts, owed: OwedPull) -> None:
    """GitHub needs the large files and the new base first, and must not merge a head unasked."""
    saved.upload_large_files(a.remote, facts.head)
    if not (known := a.issue.view.pulls.get(a.number)):
        return
    may_not_merge = is_warned(facts) or facts.below
    has_new_base = owed.base not in ("", known.base)
    if (may_not_merge or has_new_base) and (pull := a.issue.pull_of(owed.branch)):
        if may_not_merge and pull.auto_merge:
            patiently(lambda: pulls.disable_auto_merge(a.issue.client, pull))
        # Onto a run's branch it moves only with its new head, or it would show the wrong commits.
        if has_new_base and not issue_of(owed.base) and pull.state == "OPEN":
            change_base(a.issue, pull, owed.base)


def _note_late_conflicts(a: Attempt, facts: Facts) -> None:
    """Of two pull requests that are opened at once, the later one sees the other's branch here."""
    tips, known = a.run.store.branches(a.issue.view.base), a.issue.view.pulls
    late = [
        branch
        for branch in tips.keys() - a.first_tips.keys()
        if issue_of(branch) not in (0, *known, *_own_stack(a))
        if commits.merge(a.clone.git, facts.head, tips[branch]).conflicts
    ]
    opened = [pull for pull in map(a.issue.pull_of, sorted(late)) if pull and pull.state == "OPEN"]
    if conflicts := neighbours.conflicts(a, opened, tips):
        facts = facts._replace(conflicts=(*facts.conflicts, *conflicts))
        a.issue.held.save(facts=facts, owed_pull=OwedPull(a.footing.branch))
        settle(a.issue, is_just_pushed=True)
