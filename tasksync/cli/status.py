"""`status`: what this machine's lists and runs are doing. It asks GitHub's API nothing."""

import os
from datetime import datetime

from tasksync import migrate
from tasksync.cli import leases, past_runs, results
from tasksync.cli.options import JsonOption, RepoOption
from tasksync.cli.terminal import emit, iso, say, verbatim
from tasksync.lists import claims, journal, shelving
from tasksync.lists.cache import Cache
from tasksync.lists.model import Entry, ListBinding
from tasksync.lists.state import NO_LIST, ListState, queued_at
from tasksync.lists.task_list import open_list
from tasksync.lists.tracked import Tracked, completions, tracked_issues
from tasksync.plan import holds, news
from tasksync.runner import overview
from tasksync.sync.due import OWED, due


def status(repo: RepoOption = "", as_json: JsonOption = False) -> None:
    """Show who works on what, what is held or unsent, and what the recent runs have done.

    Example: tasksync status --json
    """
    migrate.bring_up_to_date()
    bound = ((state, state.binding()) for state in shelving.lists_to_look_at())
    found = [
        _list_status(state, binding)
        for state, binding in bound
        if binding and binding.repo.is_named(repo)
    ]
    busy = [
        one
        for one in found
        if one.working or one.unpushed or one.publishing or one.holds or one.notices
    ]
    result = results.Status(lists=busy)
    of_runs = overview.overview(open_list(NO_LIST, folder=os.getcwd(), repo=repo), repo)
    past_runs.add_to(result, of_runs)
    leases.add_to(result, of_runs)
    emit(result, as_json, _render)


def _list_status(state: ListState, binding: ListBinding) -> results.ListStatus:
    claimed, local = claims.live(binding.repo), journal.record_missed(state, binding, dry=True)
    result = results.ListStatus(
        list_id=state.id,
        repo=binding.repo.name,
        folder=binding.folder,
        live=not binding.is_orphaned(),
        sent_when=news.when_sent(binding),
        notices=_notices(state, completions(local.journal)),
        publishing=shelving.unfinished_publications(local),
    )
    # The commits of a held completion may have landed since the hold was recorded.
    unlanded = tuple(entry for entry in local.journal if holds.row(entry.held).needs_git)
    landed = due(binding, local._replace(journal=unlanded))
    entries = tuple(
        entry._replace(held="") if entry in landed else entry for entry in local.journal
    )
    local = local._replace(journal=entries)
    for number, one in tracked_issues(local, binding.repo).items():
        progress = one.progress()
        if progress.status == "in_progress" and one.record.tracked and _is_kept(one, binding):
            claim = claimed.get(number)
            since = iso(claim.at) if claim and claim.list_id == state.id else None
            result.working.append(
                results.Working(issue=number, title=one.record.title, since=since)
            )
        if progress.completion and progress.completion.held:
            result.holds.append(_held(one, progress.completion, state.id))
        result.unpushed += (_unsent(number, kind, progress.completion) for kind in _owed(one))
    return result


def _is_kept(one: Tracked, binding: ListBinding) -> bool:
    """An ended session has an issue only until someone takes its label off."""
    if not (binding.is_over() and one.record.labelled and (cached := Cache(binding).load())):
        return True
    issue = cached.issues.get(one.number)
    return issue is not None and issue.open and issue.in_progress


def _notices(state: ListState, completed: dict[int, Entry]) -> list[str]:
    """A new completion outdates what was said of the issue before it."""
    current = (
        line.text
        for path, batch in state.waiting("notices").items()
        for line in batch
        if line.issue not in completed or queued_at(path) >= completed[line.issue].at
    )
    return list(dict.fromkeys(current))


def _held(one: Tracked, completion: Entry, list_id: str) -> results.Held:
    return results.Held(
        issue=one.number,
        title=one.record.title,
        code=completion.held,
        reason=completion.why or f"it waits for {holds.row(completion.held).waits_for}",
        remedy=holds.remedy(completion.held, completion, list_id),
    )


def _unsent(number: int, kind: str, completion: Entry | None) -> results.Unpushed:
    write = results.Unpushed(issue=number, kind=kind)
    if kind == "close" and completion:
        write.reason = completion.reason or "completed"
        write.duplicate_of = completion.duplicate_of or None
    return write


def _owed(one: Tracked) -> list[str]:
    """Only the last word on the status counts: a start that was taken back owes nothing."""
    progress = one.progress()
    wanted = {
        "label": progress.status == "in_progress",
        "unlabel": (one.record.labelled and progress.status != "in_progress")
        or any(entry.kind == "unwait" for entry in one.entries),
        "close": progress.completion is not None and not progress.completion.held,
    }
    kinds = (OWED[entry.kind].name for entry in one.entries)
    return [kind for kind in dict.fromkeys(kinds) if wanted.get(kind, True)]


@verbatim()
def _render(result: results.Status) -> None:
    past_runs.render(result)
    leases.render(result)
    if not (result.lists or result.runs or result.leases or result.pull_requests):
        say("Nothing on this machine is in progress, held or waiting to go to GitHub.")
    for one in result.lists:
        session = "running" if one.live else "no session is running"
        say((one.repo, "bold"), (f"  list {one.list_id} ({session}), in {one.folder}", "dim"))
        for work in one.working:
            at = work.since and datetime.fromisoformat(work.since).astimezone()
            since = f"  since {at:%H:%M}" if at else ""
            say(("  in progress ", "yellow"), f"#{work.issue} {work.title}", (since, "dim"))
            if not one.live:
                release = f"tasksync release {work.issue} --list {one.list_id}"
                say(" " * 14, "to give it back: ", (release, "bold"))
        for held in one.holds:
            say(("  held        ", "cyan"), f"#{held.issue} {held.title}: {held.reason}.")
            when = "after that: " if held.remedy == holds.SYNC else ""
            say(" " * 14, when, (held.remedy, "bold"))
        _render_unsent(one)
        if ids := " ".join(one.publishing):
            say(("  unfinished  ", "red"), "`publish` broke off. With the options that it had, run")
            say(" " * 14, (f"tasksync publish {ids} --list {one.list_id}", "bold"))
        for notice in one.notices:
            if not any(held.reason in notice for held in one.holds):
                say(("  notice      ", "magenta"), notice)


def _render_unsent(status: results.ListStatus) -> None:
    for write in status.unpushed:
        if write.reason:
            closes = news.closes_as(write.reason, write.duplicate_of or 0)
            words = f"#{write.issue} {closes} {status.sent_when}, unless something holds it."
            say(("  completed   ", "green"), words)
    if others := [f"{write.kind} #{write.issue}" for write in status.unpushed if not write.reason]:
        say(("  to send     ", "yellow"), f"{', '.join(others)}, {status.sent_when}.")
    if status.unpushed:
        say(" " * 14, "To tell GitHub now, run\n", " " * 14, (holds.SYNC, "bold"))
