"""What a run would do and what it leaves alone, as rows of its summary."""

from collections.abc import Collection, Iterator

from tasksync.plan import runs
from tasksync.plan.model import Item
from tasksync.plan.runs import RunView
from tasksync.runner.endings import Outcome
from tasksync.runner.model import Report
from tasksync.runner.survey import Survey


def skipped(view: RunView, only: Collection[int]) -> dict[int, Report]:
    """An issue that is simply not ready gets a row only if it was asked for by number."""
    found = {}
    for number in only or view.items:
        if (item := view.items.get(number)) is None:
            why = view.backlog.gone.get(number, "it is gone")
            found[number] = Report(number, "", "", "skipped", why)
        elif reason := runs.why_not(item, view):
            is_wanted = runs.work_for(item, view) or item.state == "in_progress"
            is_news = reason.code != "no_work" and (reason.code != "leased" or is_wanted)
            if only or (is_news and item.is_listed):
                found[number] = _report(item, "skipped", reason.words)
    return found


def planned(seen: Survey, only: Collection[int]) -> Iterator[Report]:
    """In order. A stack shows all the issues that it would grow by, if each were delivered."""
    view, had = seen.view, set[int]()
    room = view.settings.run.max_open - len(view.pulls.keys() | view.holders.keys())
    for duty in seen.duties:
        if not duty.work or duty.number in had or runs.why_not(duty.item, view):
            continue
        if duty.work != "new":
            words = duty.item.reason.words if duty.work == "rework" else "it has to be rebased"
            yield _report(duty.item, "planned", words)
            continue
        for item, lower in runs.growth(duty.item, view, only):
            if view.settings.run.max_open and len(had) >= room:
                break
            had.add(item.number)
            place = f"on top of #{lower}" if lower else "at the bottom of a stack"
            yield _report(
                item, "planned", place if item.number in view.stacks else item.reason.words
            )


def _report(item: Item, outcome: Outcome, detail: str) -> Report:
    return Report(item.number, item.issue.title, item.issue.url, outcome, detail)
