"""Give the judge what the settings and GitHub say, and ask where each completion's work is."""

from collections.abc import Iterable

from tasksync.git.model import Work
from tasksync.github.discovery import remote_for
from tasksync.github.model import Backlog
from tasksync.lists.model import Entry, ListBinding, Proof
from tasksync.lists.tracked import completions
from tasksync.plan import prs
from tasksync.plan.model import Delivery
from tasksync.proof import landing
from tasksync.proof.verdict import Verdict, no, unknown

_MOST_PRS = 10  # each takes a few git commands
_FETCH_SECONDS = 20


def ask_git(
    binding: ListBinding, journal: Iterable[Entry], backlog: Backlog | None, *, fetch: bool = False
) -> dict[int, Delivery]:
    """With `fetch`, work that seems not to have landed is worth a `git fetch`."""
    known = backlog or Backlog(binding.repo.name)
    return {
        number: Delivery() if entry.reason else _delivery(entry, binding, known, fetch)
        for number, entry in completions(journal).items()
        if entry.reason or entry.proof is None or entry.proof.captured
    }


def landings(
    binding: ListBinding, waiting: Iterable[Entry], backlog: Backlog | None
) -> dict[int, Delivery]:
    """Only what can lift a hold, since every Stop asks this while one lasts."""
    known = backlog or Backlog(binding.repo.name)
    judged = waiting if binding.settings.close == "landed" else ()
    return {entry.issue: Delivery(has_landed(entry, binding, known)) for entry in judged}


def has_landed(
    entry: Entry, binding: ListBinding, backlog: Backlog, fetch: bool = False
) -> Verdict:
    proof, branch = (
        entry.proof or Proof(),
        binding.settings.base or backlog.default_branch or "HEAD",
    )
    pr = prs.known(entry.pull, backlog)
    merged = [pr.head] if pr and (pr.state, pr.base) == ("MERGED", branch) else []

    def of_work(work: Work) -> Verdict:
        if not (remote := remote_for(binding.repo, work.git_dir)):
            return no(f"its checkout has no remote for {binding.repo.name}")
        verdict = landing.has_landed(work, remote, branch, merged)
        if fetch and not verdict.is_yes:
            landing.fetch(work, remote, branch, _FETCH_SECONDS, merged)
            return landing.has_landed(work, remote, branch, merged)
        return verdict

    if proof.unknown:
        return unknown(proof.unknown)
    return landing.of_completion(proof, of_work)


def _delivery(entry: Entry, binding: ListBinding, backlog: Backlog, fetch: bool) -> Delivery:
    found, branch = Delivery(), binding.settings.base or backlog.default_branch or "HEAD"
    if binding.settings.close == "landed":
        found = Delivery(has_landed(entry, binding, backlog, fetch))
        if found.landed.is_yes:
            return found
    pr = prs.known(entry.pull, backlog)
    for work in (work for work in (entry.proof or Proof()).works if not work.is_empty):
        remote = remote_for(binding.repo, work.git_dir) or "origin"
        pushed = (pr and pr.state == "MERGED") or landing.is_pushed(work, remote, branch).is_yes
        carrying = (*found.carried_by, *_carrying(work, backlog, remote, branch))
        found = found._replace(pushed=found.pushed and pushed, carried_by=carrying)
    return found


def _carrying(work: Work, backlog: Backlog, remote: str, branch: str) -> Iterable[str]:
    opened = [pr for pr in backlog.prs.values() if pr.state == "OPEN"]
    near = landing.branches_near(work) if opened else set()
    likely = [pr for pr in opened if pr.head in work.commits or pr.branch in near]
    likely.sort(key=lambda pr: (pr.head not in work.commits, -pr.number))
    for pr in likely[:_MOST_PRS]:
        if landing.is_carried_by(work, pr.head, pr.branch, remote, branch).is_yes:
            yield pr.url
