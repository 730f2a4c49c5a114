"""Ask git where a completion's work has got to."""

from collections.abc import Iterable

from tasksync.git import checkout, landing
from tasksync.git.model import Work
from tasksync.github.discovery import remote_for
from tasksync.github.model import Backlog
from tasksync.lists.model import Entry, ListBinding
from tasksync.lists.tracked import completions
from tasksync.plan import prs
from tasksync.plan.model import Delivery

_MOST_PRS = 10  # each takes a few git commands
_FETCH_SECONDS = 20


def ask_git(
    binding: ListBinding, journal: Iterable[Entry], backlog: Backlog | None, *, fetch: bool = False
) -> dict[int, Delivery]:
    """With `fetch`, work that seems not to have landed is worth a `git fetch`."""
    found, known = {}, backlog or Backlog(binding.repo.name)
    for number, entry in completions(journal).items():
        if entry.reason:
            found[number] = Delivery()
        elif entry.proof and entry.proof.work:
            found[number] = _of_work(entry.proof.work, entry, binding, known, fetch)
        elif entry.proof is None or entry.proof.captured:
            found[number] = Delivery(_by_head(entry, binding, known.default_branch))
    return found


def _of_work(
    work: Work, entry: Entry, binding: ListBinding, backlog: Backlog, fetch: bool
) -> Delivery:
    if work.is_empty:
        return Delivery()
    remote, branch = remote_for(binding.repo, work.git_dir), backlog.default_branch or "HEAD"
    pr = prs.known(entry.pull, backlog)
    merged = [pr.head] if pr and (pr.state, pr.base) == ("MERGED", branch) else []
    pushed = bool(pr and pr.state == "MERGED") or landing.is_pushed(work)
    unlanded = ""
    if binding.settings.close == "landed" and not remote:
        unlanded = f"its checkout has no remote for {binding.repo.name}"
    elif binding.settings.close == "landed":
        unlanded = landing.why_not_landed(work, remote, branch, merged)
        if unlanded and fetch and landing.fetch(work, remote, branch, _FETCH_SECONDS, merged):
            unlanded = landing.why_not_landed(work, remote, branch, merged)
    return Delivery(unlanded, pushed, _carrying(work, backlog, remote or "origin", branch))


def _carrying(work: Work, backlog: Backlog, remote: str, branch: str) -> tuple[str, ...]:
    opened = [pr for pr in backlog.prs.values() if pr.state == "OPEN"]
    near = landing.branches_near(work) if opened else set()
    likely = [pr for pr in opened if pr.head in work.commits or pr.branch in near]
    likely.sort(key=lambda pr: (pr.head not in work.commits, -pr.number))
    return tuple(
        pr.url
        for pr in likely[:_MOST_PRS]
        if landing.is_carried_by(work, pr.head, pr.branch, remote, branch)
    )


def _by_head(entry: Entry, binding: ListBinding, branch: str) -> str:
    """For a completion that knows no commits: the checkout must be clean and on the branch."""
    if binding.settings.close != "landed":
        return ""
    for folder in filter(None, (entry.folder, binding.folder)):
        if remote := remote_for(binding.repo, folder):
            return checkout.why_not_landed(folder, remote, branch or "HEAD")
    return f"no checkout with {binding.repo.name} as a remote was found"
