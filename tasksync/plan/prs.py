"""Which pull requests belong to an issue, and what they need. Pure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from tasksync.git.run_branches import RUN_BRANCH
from tasksync.github.model import (
    MOST_OPEN_PRS,
    Backlog,
    Feedback,
    Issue,
    PullRequest,
    failing_check,
    merge_conflict,
    pr_number,
)
from tasksync.lists.model import Entry
from tasksync.plan.model import Item

_REMEMBERED = 20  # a conflict, for one, is out of sight while GitHub works it out anew


def by_keyword(backlog: Backlog) -> dict[int, list[str]]:
    """For each issue, the pull requests whose body says that they close it."""
    found = defaultdict(list)
    for pr in backlog.prs.values():
        for number in pr.closes:
            found[number].append(pr.url)
    return found


def with_prs(issue: Issue, backlog: Backlog, others: Iterable[str]) -> Issue:
    """The issue with `others` beside those that GitHub links, each as it was last read.

    One whose state is unknown counts as open, so nothing is decided on a guess.
    """
    linked = {"OPEN": issue.open_pulls, "MERGED": issue.merged_pulls, "CLOSED": issue.closed_pulls}
    states = {url: state for state, urls in linked.items() for url in urls}
    here = (url for url in others if url.startswith(_home(issue)))
    if not (urls := dict.fromkeys([*states, *here])):
        return issue
    for url in urls:
        pr = known(url, backlog)
        if pr and (url not in states or pr.read_at > backlog.read_at.get(issue.number, 0)):
            states[url] = pr.state
    opened, merged, closed = (
        tuple(url for url in urls if states.get(url, "OPEN") == state) for state in linked
    )
    return issue._replace(open_pulls=opened, merged_pulls=merged, closed_pulls=closed)


def open_here(issue: Issue) -> list[int]:
    """The numbers of its open pull requests that are in its own repository."""
    return [pr_number(url) for url in issue.open_pulls if url.startswith(_home(issue))]


def last_rejected(issue: Issue) -> list[int]:
    """The number of its newest pull request that was closed unmerged, unless one is open."""
    closed = () if issue.open_pulls else issue.closed_pulls
    return sorted(pr_number(url) for url in closed if url.startswith(_home(issue)))[-1:]


def _home(issue: Issue) -> str:
    return f"{issue.url.rpartition('/issues/')[0]}/pull/"


def known(url: str, backlog: Backlog) -> PullRequest | None:
    pr = backlog.prs.get(pr_number(url))
    return pr if pr and pr.url == url else None


def is_only_part(url: str, number: int, backlog: Backlog) -> bool:
    pr = known(url, backlog)
    return pr is not None and number in pr.part_of and number not in pr.closes


def feedback_on(
    issue: Issue, backlog: Backlog, completion: Entry | None
) -> Iterator[tuple[PullRequest, Feedback]]:
    """What has yet to be acted on. A completion covers the feedback that its list was told of."""
    for pr in filter(None, (known(url, backlog) for url in issue.open_pulls)):
        if pr.from_fork and (not pr.author or pr.author != backlog.viewer):
            continue  # someone else's, which no agent here could push to
        if pr.queued:
            continue  # It takes no push, and its reviewers have made up their minds.
        for feedback in pr.feedback:
            if not (completion and feedback.key in completion.feedback):
                yield pr, feedback


def unanswered(pr: PullRequest, keys: Collection[str]) -> list[str]:
    """Those of the keys that a comment has yet to answer. No comment mends a check."""
    return [asked.key for asked in pr.feedback if asked.is_review and asked.key in keys]


def remembered(told: Sequence[str], item: Item, backlog: Backlog) -> tuple[str, ...]:
    """The keys that a list has been told of: all that still stand, and the latest of the rest."""
    standing = {feedback.key for _, feedback in feedback_on(item.issue, backlog, None)}
    kept = (key for key in told if key in standing or key in told[-_REMEMBERED:])
    return tuple(dict.fromkeys([*kept, *(feedback.key for _, feedback in item.feedback)]))


def in_words(feedback: Iterable[tuple[PullRequest, Feedback]]) -> str:
    pairs = list(feedback)
    if not pairs:
        return ""
    whats = dict.fromkeys(one.what for pr, one in pairs if pr == pairs[0][0])
    return f"{' and '.join(whats)} on pull request #{pairs[0][0].number}"


def is_of_a_run(pr: PullRequest) -> bool:
    return pr.branch.startswith(RUN_BRANCH) and not pr.from_fork


def as_in_git(
    items: Mapping[int, Item],
    backlog: Backlog,
    tips: Mapping[str, str],
    has_conflict: Callable[[str, str], bool],
) -> tuple[dict[int, Item], Backlog]:
    """Both, with git's word in place of GitHub's on the open pull requests of runs.

    GitHub's head lags a push, and its word on a conflict can stay wrong. `tips` has the commit of
    each branch on the remote, and `has_conflict` takes the commits of a head and of its base.
    """
    fresh = {
        pr.number: _at_tip(pr, tip, pr.base in tips and has_conflict(tip, tips[pr.base]))
        for pr in backlog.prs.values()
        if pr.state == "OPEN" and is_of_a_run(pr) and (tip := tips.get(pr.branch))
    }

    backlog = backlog._replace(prs={**backlog.prs, **fresh})
    changed = {
        number: item._replace(feedback=tuple(feedback_on(item.issue, backlog, None)))
        for number, item in items.items()
        if item.status != "completed" and not fresh.keys().isdisjoint(open_here(item.issue))
    }
    return {**items, **changed}, backlog


def _at_tip(pr: PullRequest, tip: str, conflicts: bool) -> PullRequest:
    standing = [one for one in pr.feedback if one.is_review or one.key == failing_check(tip).key]
    return pr._replace(
        head=tip,
        feedback=(*standing, *([merge_conflict(tip)] if conflicts else [])),
    )


def watched(items: Iterable[Item], backlog: Backlog) -> set[int]:
    """The pull requests whose feedback is read: every run's, and those of this list's issues."""
    found = {pr.number for pr in backlog.prs.values() if pr.state == "OPEN" and is_of_a_run(pr)}
    for item in items:
        issue = item.issue
        claimed = issue.in_progress and issue.progress_by == backlog.viewer
        # Quick work is completed before its label is set, and then only a journal has the claim.
        ours = item.task or item.tracked.record.tracked or claimed or item.state == "done"
        found.update(open_here(issue) if issue.open and ours else ())
    return found


def why_some_are_unseen(backlog: Backlog) -> str:
    """For the user, or "" unless the repository has more open pull requests than a sync reads."""
    if not backlog.unread_prs or len(backlog.prs) + backlog.unread_prs <= MOST_OPEN_PRS:
        return ""
    return (
        f"Only the newest {MOST_OPEN_PRS:,} open pull requests are read. An older one counts for "
        "its issue only if GitHub links the two."
    )


def why_checks_are_unseen(backlog: Backlog) -> str:
    """For the user, or "" if the token has not been refused a check run."""
    if not any(pr.checks_hidden for pr in backlog.prs.values()):
        return ""
    return (
        "This token may not read check runs, so a pull request whose CI fails is not sent back "
        "for work. Use gh's login, a classic token, or an app's token with `checks: read`."
    )
