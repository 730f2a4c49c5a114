"""Work out where an attempt starts: afresh, on a pull request, or from work that was saved."""

from collections.abc import Sequence

from tasksync.github.model import PullRequest
from tasksync.plan.model import Item
from tasksync.plan.runs import RunView
from tasksync.runner import footing, neighbours, prompt, saved
from tasksync.runner.attempt import Begin, seen_of
from tasksync.runner.model import Report
from tasksync.runner.notes import Notes
from tasksync.runner.run_state import RunState
from tasksync.runner.tracker import Tracker, patiently
from tasksync.runner.workspace.clone import Clone
from tasksync.sync import briefing

_EARLIER = "tasksync-earlier-attempt"  # as a branch of the remote, in the clone


def since_delivery(attempts: Sequence[Report], notes: Notes) -> list[Report]:
    """What was saved before the last delivery is of no use to the next attempt."""
    delivered_at = notes.facts.at if notes.facts else 0
    return [
        report for report in attempts if report.at > delivered_at and report.outcome != "delivered"
    ]


def begin(
    run: RunState,
    tracker: Tracker,
    clone: Clone,
    item: Item,
    view: RunView,
    whole: RunView,
    notes: Notes,
    earlier: Sequence[Report],
) -> Begin:
    """`view` is fresh and has the issue's stack. `whole` is the last look at all the issues."""
    number, default = item.number, view.backlog.default_branch
    pull, base = view.pulls.get(number), view.base_for(number)
    tips = run.store.branches(default, base)
    told = tracker.brief(item)
    stands_on = (
        footing.of_pull(clone.git, pull, notes.facts, tips)
        if pull
        else footing.of_new_work(clone.branch, base, tips)
    )
    start = Begin(item, view, told, tips, stands_on, stands_on.start, lambda: "")

    # Trouble of the project's that came before any agent did is no news for the next one.
    last = next((x for x in reversed(earlier) if x.session or x.outcome != "stopped"), None)
    worked = next((report for report in reversed(earlier) if report.work), None)
    if worked and not saved.bring_back(clone.git, run.place.git_dir, worked.work):
        worked = None
    if worked and all(x.goes_on for x in earlier if x.at >= worked.at) and _fits(worked, start):
        is_finished = worked.claims.completed and worked.seen == seen_of(item, told)
        start = start._replace(
            footing=worked.footing._replace(branch=stands_on.branch),
            head=worked.work,
            claims=worked.claims._replace(
                completed=is_finished, question="", notes=worked.claims.notes if is_finished else ()
            ),
            is_resumed=True,
        )
    reference = worked.work if worked and not start.is_resumed else tips.get(notes.earlier_branch)
    shown = {default: tips[default]}
    if (rejected := _rejected(notes, view)) and rejected.branch in tips:
        shown[rejected.branch] = tips[rejected.branch]
    name = notes.earlier_branch if reference and not worked else _EARLIER
    clone.show_branches(default, shown | ({name: reference} if reference else {}))

    def opening() -> str:
        past = prompt.Past(
            last, start.is_resumed, f"{run.place.remote}/{name}" if reference else ""
        )
        if rejected and not pull:
            said = patiently(lambda: briefing.of_closed_pr(tracker.reader, rejected.number))
            work_at = f"{run.place.remote}/{rejected.branch}" if rejected.branch in shown else ""
            past = past._replace(rejection=prompt.Rejection(rejected.number, said, work_at))
        around = neighbours.of(item.issue, tracker, run.store, whole, view.pulls, tips)
        below = view.below(number)
        return prompt.opening(
            item.issue,
            told,
            around,
            past,
            verify=run.settings.verify,
            pull=pull.number if pull else 0,
            base=below[-1].number if below and not pull else 0,
        )

    return start._replace(opening=opening)


def _rejected(notes: Notes, view: RunView) -> PullRequest | None:
    """The issue's last pull request, if a person has closed it unmerged."""
    last = view.backlog.prs.get(notes.pr)
    return last if last and last.state == "CLOSED" else None


def _fits(worked: Report, start: Begin) -> bool:
    """Work for one pull request is no start for another, or for none."""
    return worked.footing.pull == start.footing.pull
