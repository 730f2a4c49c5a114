"""Why a completed task's issue stays open: the first row of HOLDS that applies. Pure.

To add a hold, add a row. The plan, the notice, Stop and every view follow from it.
"""

import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tasksync.lists.model import Entry, Line, ListBinding, Local, Snapshot
from tasksync.plan import prs
from tasksync.plan.model import Delivery, Item, Reason, SyncInput
from tasksync.proof import checks
from tasksync.proof.checks import is_exempt
from tasksync.proof.verdict import Verdict
from tasksync.settings import Settings
from tasksync.text.wording import some

SYNC = "tasksync sync --all"
_FORCE = "tasksync done {number} --force --list {list} && tasksync sync --all"
_CLOSES_WINDOW = 300  # seconds


class Waiting(NamedTuple):
    """What is known of a held completion without asking GitHub."""

    entry: Entry
    settings: Settings
    landed: Verdict
    binding: ListBinding
    closes: int  # how many it has made lately, or has waiting on max_closes


class Hold(NamedTuple):
    code: str  # stored in the journal, so never renamed
    waits_for: str
    # The reason in words, or "" if it does not apply.
    test: Callable[[Item, Entry, SyncInput], str] = lambda item, entry, given: ""
    remedy: str = SYNC  # a command that runs in any shell
    # Whether Stop should look again. A hold without this lifts only when a pull shows that it has.
    lifted: Callable[[Waiting], bool] = lambda _: False
    is_refusal: bool = False  # it makes `push` exit 1
    is_on_work: bool = False  # `done --force` overrides it, and it spares work that was not done
    # What leads to the remedy in the notice; "" if it is the user's choice, or lifts by itself.
    advice: str = "Then run"
    is_silent: bool = False  # no notice, because Stop itself tells of it
    needs_git: bool = False  # `lifted` looks at `landed`


def no_rights(given: SyncInput) -> str:
    """Why nothing at all may be written to the repository, or ""."""
    backlog = given.backlog
    # A dry run in CI has a token that only reads, and is there to show the repository's drift.
    shows_drift = given.request.reconcile and given.request.dry and not backlog.archived
    if not backlog.read_only or shows_drift:
        return ""
    cause = "it is archived" if backlog.archived else "your access is read-only"
    return (
        f"tasksync may not write to {backlog.name} ({cause}), so it goes on pull-only. Completions "
        "are kept until you have triage rights"
    )


def _refused(item: Item, entry: Entry, given: SyncInput) -> str:
    if said := given.remote.refusals.get(("close", item.number)):
        return f"GitHub refused to close it ({said}). Check the token's rights"
    again = entry.held == "refused" and not given.request.retry
    return "GitHub refused to close it. Check the token's rights" if again else ""


def _open_pr(item: Item, entry: Entry, given: SyncInput) -> str:
    waits = given.settings.close != "always" and item.issue.open_pulls
    if not waits:
        return ""
    # GitHub closes the issue at the merge, whatever else is amiss, so that is said here.
    amiss = [_unless(checks.allow_close(entry.proof))]
    if not given.delivery(item.number).pushed:
        amiss.append("some of the work is only on this machine")
    although = "" if is_exempt(entry) else " and ".join(filter(None, amiss))
    url = item.issue.open_pulls[0]
    is_part = prs.is_only_part(url, item.number, given.backlog)
    words = f"{url} is only part of it" if is_part else f"{url} will close it"
    return f"{words}, although {although}" if although else words


def _hidden_prs(item: Item, entry: Entry, given: SyncInput) -> str:
    if given.settings.close == "always" or not item.issue.prs_hidden:
        return ""
    return (
        "the token may not read pull requests, so one may be open. Give it read access to pull "
        'requests, or set close = "always"'
    )


def _unless(verdict: Verdict) -> str:
    return "" if verdict.is_yes else verdict.because


def _cannot_tell(entry: Entry, landed: Verdict) -> str:
    verdicts = (checks.is_verified(entry.proof), landed)
    return next((verdict.because for verdict in verdicts if verdict.answer == "unknown"), "")


def _unlanded(item: Item, entry: Entry, given: SyncInput) -> str:
    why = _unless(given.delivery(item.number).landed)
    return why and (
        f"the work has not landed ({why}). It closes once it has, at the next Stop or `tasksync "
        f"sync --all`. If it has landed in another form, "
        f"delete what is left, or run `{given.command(f'done {item.number} --force')}`"
    )


def _rejected(item: Item, entry: Entry, given: SyncInput) -> str:
    """With no new work there is nothing to land, and yet the old work never did."""
    issue, work = item.issue, entry.proof and entry.proof.work
    nothing_new = work and work.is_empty and item.tracked.record.came_back
    unmerged = issue.closed_pulls and not issue.merged_pulls
    if given.settings.close == "landed" and nothing_new and unmerged:
        return "its pull request was closed unmerged, and no other work was done"
    return ""


def _no_original(item: Item, entry: Entry, given: SyncInput) -> str:
    if entry.reason != "duplicate":
        return ""
    original = entry.duplicate_of
    known = given.remote.originals.get(original, "" if entry.held == "duplicate" else "unasked")
    wrong = original in (0, item.number) or not known
    return "its `duplicate_of` names no other issue of this repository" if wrong else ""


def _open_children(item: Item, entry: Entry, given: SyncInput) -> str:
    names = [link.name for link in item.issue.children]
    return f"it has open sub-issues: {some(names)}. It closes once they have" if names else ""


def _held_elsewhere(item: Item, entry: Entry, given: SyncInput) -> str:
    """Completing an issue again, with no work of one's own, must not get round a hold."""
    work = entry.proof and entry.proof.work
    for theirs in () if work and not work.is_empty else item.elsewhere:
        # Their own Stop may be yet to come, so their proof is judged here too.
        code = theirs.held if checks.nothing_fails(theirs.proof).is_yes else "failing"
        hold = row(code if checks.is_verified(theirs.proof).is_yes else "unverified")
        if hold.is_on_work and hold.code != "elsewhere" and not is_exempt(theirs):
            return f"another session's work on it waits for {hold.waits_for}"
    return ""


HOLDS = (
    Hold(
        "push",
        "the setting `push` to be turned on",
        lambda item, entry, given: "" if given.settings.push else "the setting `push` is off",
        "TASKSYNC_PUSH=true tasksync push --list {list}",
        lifted=lambda waiting: waiting.settings.push,
        advice="",
    ),
    Hold(
        "never",
        "a person to close it",
        lambda item, entry, given: '`close` is "never"' if given.settings.close == "never" else "",
        "gh issue close {number} --repo {repo}",
        lifted=lambda waiting: waiting.settings.close != "never",
        advice="",
    ),
    Hold(
        "rights",
        "the right to write",
        lambda item, entry, given: no_rights(given),
        is_refusal=True,
    ),
    Hold(
        "pull",
        "its pull request",
        _open_pr,
        lifted=lambda waiting: waiting.settings.close == "always",
        advice="",
    ),
    Hold(
        "hidden_prs",
        "a token that may read pull requests",
        _hidden_prs,
        lifted=lambda waiting: waiting.settings.close == "always",
    ),
    Hold(
        "duplicate",
        "the number of its original",
        _no_original,
        "tasksync release {number} --list {list}",
    ),
    Hold("sub_issues", "its sub-issues", _open_children, advice=""),
    Hold(
        "failing",
        "a check that failed to pass",
        lambda item, entry, given: _unless(checks.nothing_fails(entry.proof)),
        _FORCE,
        lifted=lambda waiting: checks.nothing_fails(waiting.entry.proof).is_yes,
        is_on_work=True,
        advice="",
    ),
    Hold(
        "unknown",
        "work that git can find and read",
        lambda item, entry, given: _cannot_tell(entry, given.delivery(item.number).landed),
        _FORCE,
        lifted=lambda waiting: not _cannot_tell(waiting.entry, waiting.landed),
        needs_git=True,
        advice="To close it as it is, run",
        is_on_work=True,
    ),
    Hold(
        "unverified",
        "`tasksync verify` to pass",
        lambda item, entry, given: _unless(checks.is_verified(entry.proof)),
        "cd {folder} && tasksync verify && tasksync sync --all",
        lifted=lambda waiting: checks.is_verified(waiting.entry.proof).is_yes,
        advice="Mend whatever fails, and run",
        is_on_work=True,
    ),
    Hold(
        "unchecked",
        "a check, or the end of the turn",
        lambda item, entry, given: _unless(checks.needs_no_reminder(entry.proof, given.binding)),
        _FORCE,
        lifted=lambda waiting: (
            checks.needs_no_reminder(waiting.entry.proof, waiting.binding).is_yes
        ),
        is_on_work=True,
        is_silent=True,
    ),
    Hold("rejected", "work that lands", _rejected, _FORCE, is_on_work=True, advice=""),
    Hold(
        "landed",
        "the work to land",
        _unlanded,
        lifted=lambda waiting: waiting.landed.answer != "no",
        needs_git=True,
        is_on_work=True,
        advice="",
    ),
    Hold(
        "elsewhere",
        "another session's work on it",
        _held_elsewhere,
        _FORCE,
        is_on_work=True,
        advice="",
    ),
    Hold("refused", "the right to write", _refused, is_refusal=True),
    # These two are about more than one issue, so `find` and `no_label` test them.
    Hold(
        "max_closes",
        "your word, since max_closes is reached",
        remedy=f"{SYNC} --force",
        lifted=lambda waiting: waiting.closes <= waiting.settings.max_closes,
        is_refusal=True,
    ),
    Hold("label", "the label to exist", remedy="tasksync doctor --list {list}"),
)
_NONE = Hold("", "the end of the turn", lifted=lambda _: True)
_BY_CODE = {hold.code: hold for hold in HOLDS}


def row(code: str) -> Hold:
    return _BY_CODE.get(code, _NONE)


def is_only_on_its_way(completion: Entry, code: str) -> bool:
    """Whether the work is finished, and waits for nothing but to land or to be reviewed."""
    is_sound = not completion.reason and checks.allow_close(completion.proof).is_yes
    return is_sound and code in ("landed", "pull")


def remedy(code: str, completion: Entry, list_id: str) -> str:
    folder = shlex.quote(completion.folder)
    names = {"number": completion.issue, "repo": completion.repo, "folder": folder}
    return row(code).remedy.format(list=list_id, **names)


def find(items: Iterable[Item], given: SyncInput) -> dict[int, Reason]:
    """The hold on each completion that has one."""
    held, free = {}, {}
    for item in items:
        if completion := item.completion:
            rows = (hold for hold in HOLDS if not (hold.is_on_work and is_exempt(completion)))
            tested = ((hold.code, hold.test(item, completion, given)) for hold in rows)
            if found := next((pair for pair in tested if pair[1]), None):
                held[item.number] = Reason(*found, remedy(found[0], completion, given.list_id))
            else:
                free[item.number] = completion
    limit = given.settings.max_closes
    closes = len(free.keys() | recent_closes(given.local.snapshot, given.now))
    if free and closes > limit and not given.request.force:
        span = "at once" if closes == len(free) else "in five minutes"
        words = f"{closes} closes {span} is over max_closes ({limit}), so no more is made"
        held |= dict.fromkeys(free, Reason("max_closes", words, row("max_closes").remedy))
    return held


def overridden(item: Item, completion: Entry, given: SyncInput) -> list[str]:
    """What `done --force` did not wait for."""
    forced = completion.proof and completion.proof.forced and not completion.reason
    on_work = (hold for hold in HOLDS if forced and hold.is_on_work)
    return [hold.waits_for for hold in on_work if hold.test(item, completion, given)]


def recent_closes(snapshot: Snapshot, now: float) -> dict[int, float]:
    return {number: at for number, at in snapshot.closes.items() if abs(now - at) < _CLOSES_WINDOW}


def no_label(completion: Entry, given: SyncInput) -> Reason:
    words = f"there is no label {given.settings.label!r}. Check its name"
    return Reason("label", words, remedy("label", completion, given.list_id))


def notice(completion: Entry, hold: Reason, given: SyncInput) -> Line:
    if hold.code == "max_closes":  # one line for them all
        if given.request.reconcile:
            words = f"{hold.words}. To close them, run `{hold.remedy} --repo {completion.repo}`."
            return Line("max-closes", words, for_user=True)
        own = given.command("push --force")
        words = f"{hold.words}. To close them, run `{own}`, or `{hold.remedy}` for every list."
        return Line(f"max-closes-{given.now}", words, for_user=True)
    topic = "read-only" if hold.code == "rights" else f"{hold.code}-{completion.name}"
    then = f" {advice} `{hold.remedy}`." if (advice := row(hold.code).advice) else ""
    state = "has a merged pull request" if given.request.reconcile else "is completed here"
    words = f"#{completion.issue} {state} and stays open: {hold.words}.{then}"
    return Line(topic, words, completion.issue, for_user=True)


def worth_a_request(
    local: Local, binding: ListBinding, deliveries: Mapping[int, Delivery], now: float
) -> list[Entry]:
    """The entries that a push could do something about now."""
    over = {entry.issue for entry in local.journal if entry.held == "max_closes"}
    closes = len(over.union(recent_closes(local.snapshot, now)))

    def is_lifted(entry: Entry) -> bool:
        landed = deliveries.get(entry.issue, Delivery()).landed
        waiting = Waiting(entry, binding.settings, landed, binding, closes)
        hold = row(entry.held)
        return hold.lifted(waiting) or (hold.is_on_work and is_exempt(entry))

    return list(filter(is_lifted, local.journal))
