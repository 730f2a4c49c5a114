"""Why a completed task's issue stays open: the first row of HOLDS that applies. Pure.

To add a hold, add a row. The plan, the notice, Stop and every view follow from it.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tasksync.lists.model import Entry, Line
from tasksync.settings import Settings
from tasksync.sync.model import Item, Reason, SyncInput

_SYNC = "tasksync sync --all"


class Waiting(NamedTuple):
    """What is known of a held completion without asking GitHub."""

    entry: Entry
    settings: Settings
    unlanded: str
    closes: int  # how many wait on max_closes


class Hold(NamedTuple):
    code: str  # stored in the journal, so never renamed
    waits_for: str
    test: Callable[[Item, Entry, SyncInput], str]  # the reason in words, or "" if it does not apply
    remedy: str = ""
    # Whether Stop should look again. A hold without this lifts only when a pull shows that it has.
    lifted: Callable[[Waiting], bool] = lambda _: False
    is_refusal: bool = False  # it makes `push` exit 1


def no_rights(given: SyncInput) -> str:
    """Why nothing at all may be written to the repository, or ""."""
    backlog = given.backlog
    if not backlog.read_only:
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
    return f"{item.issue.open_pulls[0]} will close it" if waits else ""


def _hidden_prs(item: Item, entry: Entry, given: SyncInput) -> str:
    if given.settings.close == "always" or not item.issue.prs_hidden:
        return ""
    return (
        "the token may not read pull requests, so one may be open. Give it read access to pull "
        'requests, or set close = "always"'
    )


def _unlanded(item: Item, entry: Entry, given: SyncInput) -> str:
    why = given.settings.close == "landed" and given.unlanded.get(item.number, "it is unchecked")
    return f"the work has not landed ({why}). It closes once it has" if why else ""


HOLDS = (
    Hold(
        "push",
        "`push` to be turned on",
        lambda item, entry, given: "" if given.settings.push else "`push` is off",
        lifted=lambda waiting: waiting.settings.push,
    ),
    Hold(
        "never",
        "a person to close it",
        lambda item, entry, given: '`close` is "never"' * (given.settings.close == "never"),
        "gh issue close {number}",
        lifted=lambda waiting: waiting.settings.close != "never",
    ),
    Hold(
        "rights",
        "the right to write",
        lambda item, entry, given: no_rights(given),
        _SYNC,
        is_refusal=True,
    ),
    Hold(
        "pull",
        "its pull request",
        _open_pr,
        lifted=lambda waiting: waiting.settings.close == "always",
    ),
    Hold(
        "hidden_prs",
        "a token that may read pull requests",
        _hidden_prs,
        _SYNC,
        lifted=lambda waiting: waiting.settings.close == "always",
    ),
    Hold("landed", "the work to land", _unlanded, lifted=lambda waiting: not waiting.unlanded),
    Hold("refused", "the right to write", _refused, _SYNC, is_refusal=True),
    # These two are about more than one issue, so `too_many` and `no_label` test them.
    Hold(
        "max_closes",
        "your word, since max_closes is reached",
        lambda item, entry, given: "",
        f"{_SYNC} --force",
        lifted=lambda waiting: waiting.closes <= waiting.settings.max_closes,
        is_refusal=True,
    ),
    Hold("label", "the label to exist", lambda item, entry, given: "", "tasksync doctor"),
)
_NONE = Hold("", "the next push", lambda item, entry, given: "", _SYNC, lambda _: True)
_BY_CODE = {hold.code: hold for hold in HOLDS}


def row(code: str) -> Hold:
    """A code from a later release counts as no hold, so the completion is judged afresh."""
    return _BY_CODE.get(code, _NONE)


def find(items: Iterable[Item], given: SyncInput) -> dict[int, Reason]:
    """The hold on each completion that has one."""
    held, free = {}, []
    for item in items:
        if completion := item.completion:
            tested = ((hold.code, hold.test(item, completion, given)) for hold in HOLDS)
            if found := next((pair for pair in tested if pair[1]), None):
                held[item.number] = _reason(*found, item.number, given.list_id)
            else:
                free.append(item.number)
    limit = given.settings.max_closes
    if len(free) > limit and not given.request.force:
        words = f"{len(free)} closes at once is over max_closes ({limit}), so none is made"
        held |= dict.fromkeys(free, _reason("max_closes", words, 0, given.list_id))
    return held


def no_label(number: int, given: SyncInput) -> Reason:
    words = f"there is no label {given.settings.label!r}. Check its name"
    return _reason("label", words, number, given.list_id)


def in_short(code: str, number: int, list_id: str) -> Reason:
    """A hold as a list of issues shows it."""
    return _reason(code or "unpushed", f"waits for {row(code).waits_for}", number, list_id)


def notice(completion: Entry, hold: Reason, given: SyncInput) -> Line:
    remedy = f" Then run `{hold.remedy}`." if hold.remedy and hold.code != "never" else ""
    if hold.code == "max_closes":  # one line for them all
        own = f"tasksync push --force --list {given.list_id}"
        words = f"{hold.words}. To close them, run `{own}`, or `{hold.remedy}` for every list."
        return Line(f"max-closes-{given.now}", words, for_user=True)
    topic = "read-only" if hold.code == "rights" else f"{hold.code}-{completion.name}"
    words = f"#{completion.issue} is completed here and stays open: {hold.words}.{remedy}"
    return Line(topic, words, completion.issue, for_user=True)


def worth_a_request(
    journal: Iterable[Entry], settings: Settings, unlanded: Mapping[int, str]
) -> list[Entry]:
    """The entries that a push could do something about now."""
    entries = list(journal)
    closes = sum(entry.held == "max_closes" for entry in entries)
    return [
        entry
        for entry in entries
        if row(entry.held).lifted(Waiting(entry, settings, unlanded.get(entry.issue, ""), closes))
    ]


def _reason(code: str, words: str, number: int, list_id: str) -> Reason:
    return Reason(code, words, row(code).remedy.format(number=number, list=list_id))
