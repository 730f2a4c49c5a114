"""Which pull requests belong to an issue, and what they need. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tasksync.github.model import Backlog, Feedback, Issue, PullRequest, pr_number
from tasksync.lists.model import Entry
from tasksync.plan.model import Item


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


def _home(issue: Issue) -> str:
    return f"{issue.url.rpartition('/issues/')[0]}/pull/"


def known(url: str, backlog: Backlog) -> PullRequest | None:
    pr = backlog.prs.get(pr_number(url))
    return pr if pr and pr.url == url else None


def feedback_on(
    issue: Issue, backlog: Backlog, completion: Entry | None
) -> Iterator[tuple[PullRequest, Feedback]]:
    """What has yet to be acted on. A push answers what came before it, and so does a completion."""
    for pr in filter(None, (known(url, backlog) for url in issue.open_pulls)):
        if pr.from_fork and (not pr.author or pr.author != backlog.viewer):
            continue  # someone else's, which no agent here could push to
        for one in pr.feedback:
            is_later = completion and one.at - backlog.clock_offset > completion.at
            if (one.on_head or is_later) and not (completion and one.key in completion.feedback):
                yield pr, one


def in_words(feedback: Iterable[tuple[PullRequest, Feedback]]) -> str:
    pairs = list(feedback)
    if not pairs:
        return ""
    whats = dict.fromkeys(one.what for pr, one in pairs if pr == pairs[0][0])
    return f"{' and '.join(whats)} on pull request #{pairs[0][0].number}"


def watched(item: Item, viewer: str) -> list[int]:
    """Feedback is read only for an issue that this list has, or that this account has claimed."""
    issue = item.issue
    claimed = issue.in_progress and issue.progress_by == viewer
    # Quick work is completed before its label is set, and then only a journal has the claim.
    ours = item.task or item.tracked.record.tracked or claimed or item.state == "done"
    return open_here(issue) if issue.open and ours else []
