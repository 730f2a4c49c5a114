"""What a run does about an issue, or why it leaves it alone: the first row of RULES. Pure.

`run`, `list`, `status` and `doctor` all ask here. To add a reason, add a row.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from tasksync.git.run_branches import issue_of
from tasksync.github.model import Backlog, Link, PullRequest, pr_name
from tasksync.plan import stacks
from tasksync.plan.model import Item, Reason
from tasksync.plan.stacks import Chain, Stack
from tasksync.plan.states import put_on_hold
from tasksync.settings import Settings
from tasksync.text.incoming import quoted
from tasksync.text.wording import counted, some

Work = Literal["new", "rework", "restack"]


class Delivered(NamedTuple):
    """What a run remembers of the last head that it checked for a pull request."""

    base: str  # the branch that it was checked on top of
    fork: str  # the commit at which its own change begins
    is_warned: bool
    below: tuple[int, ...]  # the pull requests that its body names as below it
    is_purged: bool = False  # A forced push has taken `fork` out of its base.


class RunView(NamedTuple):
    """The backlog as a run sees it. A view that has not read the leases leaves those out."""

    items: Mapping[int, Item]
    backlog: Backlog
    settings: Settings
    pulls: Mapping[int, PullRequest]
    stacks: Mapping[int, Stack]
    holders: Mapping[int, str] = {}  # who has each live lease
    delivered: Mapping[int, Delivered] = {}
    named: frozenset[int] = frozenset()  # the issues that the run was given by number
    assigned_by_runs: frozenset[int] = frozenset()
    unreadable: frozenset[int] = frozenset()  # those whose lease cannot be read

    @classmethod
    def of(cls, items: Mapping[int, Item], backlog: Backlog, settings: Settings) -> "RunView":
        found = stacks.find(items, backlog, building=settings.run.stack)
        return cls(items, backlog, settings, stacks.run_pulls(backlog), found)

    @property
    def base(self) -> str:
        """The branch on which work lands."""
        return self.settings.base or self.backlog.default_branch

    def below(self, number: int) -> Chain:
        if (stack := self.stacks.get(number)) is None:
            return ()
        if stack.is_growing and number in stack.pulls and _why_unfit(stack.main, self):
            stack = stack._replace(is_growing=False)  # No other chain is moved onto it for now.
        return stack.below(number)

    def base_for(self, number: int) -> str:
        """The branch that the issue's pull request should be on. A person may have chosen one."""
        if below := self.below(number):
            return below[-1].branch
        pull = self.pulls.get(number)
        is_chosen = pull and not issue_of(pull.base)
        return pull.base if pull and is_chosen else self.base

    def is_behind(self, number: int) -> bool:
        """Whether what the issue's pull request stands on has changed since it was checked."""
        if (pull := self.pulls.get(number)) is None or pull.queued:
            return False
        if pull.base != self.base_for(number):
            return True
        if (last := self.delivered.get(number)) is None:
            return False
        below = self.below(number)
        was_retargeted = last.base != pull.base and bool(issue_of(last.base))
        has_another_place = last.below != tuple(lower.number for lower in below)
        is_left_behind = bool(below and last.fork != below[-1].head)
        return was_retargeted or has_another_place or is_left_behind or last.is_purged


def work_for(item: Item, view: RunView) -> Work | None:
    """What there is for a run to do, whether or not it may start now."""
    code, pull = item.reason.code, view.pulls.get(item.number)
    if item.state != "ready" and code not in ("blocked", "in_review"):
        return None
    if pull and any(pr.number == pull.number for pr, _ in item.feedback):
        return "rework"
    if pull:
        return "restack" if view.is_behind(item.number) else None
    if item.state == "ready":
        return "new"
    return "new" if code == "blocked" and _is_stackable(item, view) else None


def why_not(item: Item, view: RunView) -> Reason | None:
    return next(filter(None, (rule(item, view) for rule in RULES)), None)


def left_alone(item: Item, view: RunView) -> Reason | None:
    """For a view: why a run skips the issue, where its state does not say so already."""
    is_news = item.state == "ready" or work_for(item, view) or _on_rejected(item, view)
    return why_not(item, view) if is_news else None


def pull_state(item: Item, view: RunView) -> Reason:
    """Which of three states the open pull request of a run's is in."""
    if item.reason.code == "waiting":
        return Reason("answer", f"waits for an answer on #{item.number}")
    if stranded := _on_rejected(item, view):
        return Reason("answer", stranded.words)
    work = work_for(item, view)
    if item.state == "in_progress" or work == "rework":
        return Reason("work", f"will be worked on: {item.reason.words}")
    if work:
        return Reason("work", "will be rebased, since the pull request below it has changed")
    if item.feedback:  # Something that a person has set, such as a skip label, keeps runs off it.
        return Reason("answer", f"waits for a person: it needs work, and is {item.reason.words}")
    is_draft = item.number in view.pulls and view.pulls[item.number].draft
    return Reason("review", f"waits for review{', as a draft' if is_draft else ''}")


def lost_footing(item: Item, view: RunView) -> Reason | None:
    """Why work that was begun on a stack has nothing to stand on any more."""
    if item.number in view.pulls:
        return _on_rejected(item, view)
    if apart := _lacking([item], view.below(item.number), view):
        words = f"the work for {some(apart)}, which it needs, is in no pull request to build on"
        return Reason("stack_unfit", words)
    return None


def why_unwanted(number: int, view: RunView) -> str:
    """Why the issue wants no work at all any more, or ""."""
    if (item := view.items.get(number)) is None:
        return view.backlog.gone.get(number, "it is gone")
    if not item.issue.open:
        return "it is closed"
    if held := put_on_hold(item.issue, view.settings):
        return f"it is now {held}"
    return ""


def why_withdrawn(number: int, view: RunView, pull: int) -> str:
    """Why the issue no longer wants this work, or "". `pull` is the one that it is for."""
    if why := why_unwanted(number, view):
        return why
    item = view.items[number]
    if item.issue.suspect:
        return f"it was {item.issue.suspect}"
    own = view.pulls.get(number)
    if pull and (own is None or own.number != pull):
        return f"pull request #{pull} is no longer open"
    if own and own.queued:
        return f"pull request #{own.number} is in the merge queue"
    if not pull and (own or item.issue.open_pulls):
        return "it has got another pull request meanwhile"
    stranded = lost_footing(item, view)
    return stranded.words if stranded else ""


def growth(first: Item, view: RunView) -> Iterator[tuple[Item, int]]:
    """The issues that would be built from `first` on, each with the issue that it would be on."""
    stack, below = view.stacks.get(first.number), view.below(first.number)
    members = [view.items[number] for number in stack.issues] if stack else []
    top = issue_of(below[-1].branch) if below else 0
    done = {item.number for item in members if stacks.carrier(item.issue, view.pulls) in below}
    for item in (first, *members):
        is_free = item.state == "ready" or item.reason.code == "blocked"
        is_open = is_free and not (
            item.issue.open_pulls or item.issue.children or item.issue.suspect
        )
        has_footing = all(not x.elsewhere and x.number in done for x in item.waits_for)
        is_asked_for = item.number in view.named if view.named else not _not_meant(item, view)
        if item.number not in done and (
            item is first or (is_open and has_footing and is_asked_for)
        ):
            yield item, top
            done.add(top := item.number)


def _lacking(items: Iterable[Item], chain: Chain, view: RunView) -> list[str]:
    """The stacked issues that these wait for, and whose work is not in the chain."""
    needed = {x.number for item in items for x in item.waits_for if not x.elsewhere}
    lower = (view.items[number].issue for number in sorted(needed) if number in view.stacks)
    return [f"#{x.number}" for x in lower if stacks.carrier(x, view.pulls) not in chain]


def _is_stackable(item: Item, view: RunView) -> bool:
    """Whether all that it waits for is blockers whose work is in a run's open pull request."""
    if not view.settings.run.stack or item.issue.children or item.issue.open_pulls:
        return False
    return all(
        not link.elsewhere
        and link.number in view.items
        and stacks.carrier(view.items[link.number].issue, view.pulls)
        for link in item.waits_for
    )


def _leased(item: Item, view: RunView) -> Reason | None:
    holder = view.holders.get(item.number)
    return Reason("leased", f"{holder} has its lease") if holder else None


def _unreadable(item: Item, view: RunView) -> Reason | None:
    if item.number not in view.unreadable:
        return None
    forget = f"git push origin :refs/tasksync/claims/{item.number}"
    return Reason("unreadable", f"its lease cannot be read. If no run is at work on it: `{forget}`")


def _not_meant(item: Item, view: RunView) -> Reason | None:
    """A run begins only what is meant for it. A pull request of its own it always follows up."""
    issue, settings, queue = item.issue, view.settings, view.settings.run.queue_label
    if item.number in view.named or item.number in view.pulls or issue.has(queue):
        return None
    if queue:
        return Reason("not_queued", f"it lacks the label {quoted(queue)} (`queue_label`)")
    if issue.assignees and not settings.assignee and item.number not in view.assigned_by_runs:
        words = f"it is assigned to {some(issue.assignees)}. `tasksync run {item.number}` takes it"
        return Reason("assigned", words)
    return None


def _withheld(item: Item, view: RunView) -> Reason | None:
    if not item.issue.suspect or not item.is_listed:
        return None
    words = f"its text is withheld until a maintainer labels it again ({item.issue.suspect})"
    return Reason("withheld", words)


def _on_rejected(item: Item, view: RunView) -> Reason | None:
    """A chain whose base has no open pull request moves only once all that it needs has a place."""
    stack = view.stacks.get(item.number)
    if not stack or not (chain := stack.chains.get(item.number)):
        return None
    if not (under := issue_of(chain[0].base)):
        return None
    members = [view.items[n] for n, other in stack.chains.items() if other[0] == chain[0]]
    if lower := view.items.get(under):
        is_missing = lower.issue.open and not stacks.carrier(lower.issue, view.pulls)
    else:
        is_missing = any(Link(under) in member.waits_for for member in members)
    if is_missing:
        words = f"it stands on the work for #{under}, which has no open pull request any more"
        return Reason("on_rejected", words)
    together = (*stack.main, *(view.pulls[member.number] for member in members))
    if apart := _lacking(members, together, view):
        words = f"it cannot be rebased until the work for {some(apart)} is in the stack below it"
        return Reason("on_rejected", words)
    return None


def _no_work(item: Item, view: RunView) -> Reason | None:
    if work_for(item, view):
        return None
    return Reason("no_work", item.standing if item.state != "ready" else "it waits for review")


def _not_its_own(item: Item, view: RunView) -> Reason | None:
    if not item.issue.open_pulls or item.number in view.pulls:
        return None
    name = pr_name(item.issue.open_pulls[0])
    return Reason(
        "not_a_runs", f"{name} needs work, and its branch is not one that a run made for it"
    )


def _stack_is_busy(item: Item, view: RunView) -> Reason | None:
    """One job at a time in a stack, so two machines never build on the same top."""
    stack = view.stacks.get(item.number)
    busy = [number for number in view.holders if stack and view.stacks.get(number) is stack]
    return Reason("stack_busy", f"a run is at work on #{busy[0]}, in its stack") if busy else None


def _stack_is_behind(item: Item, view: RunView) -> Reason | None:
    """A stack is brought up to date from the bottom, and before anything is put on top."""
    if (stack := view.stacks.get(item.number)) is None:
        return None
    below = view.below(item.number)
    for number, pull in stack.pulls.items():
        if item.number in view.pulls and pull not in below:
            continue
        if view.is_behind(number) and not _on_rejected(view.items[number], view):
            words = f"pull request #{pull.number}, in its stack, has to be rebased first"
            return Reason("stack_behind", words)
    return None


def _top_is_unfit(item: Item, view: RunView) -> Reason | None:
    if item.number in view.pulls:
        return None
    words = _why_unfit(view.below(item.number), view)
    return Reason("stack_unfit", words) if words else lost_footing(item, view)


def _why_unfit(chain: Chain, view: RunView) -> str:
    for pull in chain:
        number = issue_of(pull.branch)
        lower, last = view.items.get(number), view.delivered.get(number)
        if (pull.draft and not view.settings.run.draft) or (last and last.is_warned):
            return f"pull request #{pull.number} below it is a draft with a warning"
        if lower.feedback if lower and lower.is_listed else pull.feedback:
            return f"pull request #{pull.number} below it has feedback to work on"
    return ""


def _at_cap(item: Item, view: RunView) -> Reason | None:
    """Each lease with no pull request yet is about to become one."""
    cap, count = view.settings.run.max_open, len(view.pulls.keys() | view.holders.keys())
    if not cap or count < cap or item.number in view.pulls:
        return None
    words = f"runs have {counted(count, 'pull request')} open or under way, and max_open is {cap}"
    return Reason("max_open", words)


RULES: tuple[Callable[[Item, RunView], Reason | None], ...] = (
    _leased,
    _unreadable,
    _withheld,
    _on_rejected,
    _no_work,
    _not_meant,
    _not_its_own,
    _stack_is_busy,
    _stack_is_behind,
    _top_is_unfit,
    _at_cap,
)
