"""Give the judge what the settings and GitHub say, and ask where each completion's work is."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tasksync.git.command import Git, GitFailed, tracking
from tasksync.git.model import Work
from tasksync.git.places import LOCAL, REMOTE, branch_of
from tasksync.github import discovery
from tasksync.github.model import Backlog
from tasksync.lists.model import Entry, ListBinding, Proof
from tasksync.lists.tracked import completions
from tasksync.plan import prs
from tasksync.plan.model import Delivery
from tasksync.proof import landing
from tasksync.proof.verdict import Verdict, no, unknown

_MOST_PRS = 10  # each takes a few git commands
_FETCH_SECONDS = 20


class Base(NamedTuple):
    """Where a piece of work is to land."""

    remote: str
    branch: str


def ask_git(
    binding: ListBinding, journal: Iterable[Entry], backlog: Backlog | None, *, fetch: bool = False
) -> dict[int, Delivery]:
    """With `fetch`, work that seems not to have landed is worth a `git fetch`."""
    known = backlog or Backlog(binding.repo.name)
    return {
        number: Delivery() if entry.reason else _delivery(entry, binding, known, fetch)
        for number, entry in completions(journal).items()
        if entry.reason or (entry.proof and entry.proof.captured)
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
    def of_work(work: Work) -> Verdict:
        if not os.path.isdir(work.git_dir):
            return unknown(
                f"its checkout {work.tree.root} is gone. If that was moved, run "
                "`tasksync sync --all` in its new place"
            )
        if not (base := _base(work, binding, backlog)):
            return no(f"its checkout has no remote for {binding.repo.name}")
        # An older pull request may have had the very version that this work goes back to.
        since = work.began + backlog.clock_offset - 2
        pulls = (pr for pr in backlog.prs.values() if pr.url == entry.pull or pr.updated_at > since)
        merged = [pr.head for pr in pulls if (pr.state, pr.base) == ("MERGED", base.branch)]
        verdict = landing.has_landed(work, *base, merged)
        if fetch and not verdict.is_yes:
            landing.fetch(work, *base, _FETCH_SECONDS, merged)
            return landing.has_landed(work, *base, merged)
        return verdict

    proof = entry.proof or Proof()
    return unknown(proof.unknown) if proof.unknown else landing.of_completion(proof, of_work)


def unmerged_branches(entry: Entry, binding: ListBinding, backlog: Backlog) -> list[str]:
    """The branches that may have this work in a pull request that was merged out of sight."""
    names = []
    for work in entry.proof.works if entry.proof else ():
        if not work.is_empty and (base := _base(work, binding, backlog)):
            with suppress(GitFailed):
                asked = (f"--no-merged={tracking(*base)}", "--sort=-committerdate", LOCAL)
                local, old = Git.of(work.git_dir).refs(*asked), set(work.start.tips.split())
                # A branch can be made after the completion, and pushed under another name.
                new = [ref for ref, commit in local.items() if commit not in old]
                new.sort(key=lambda ref: ref not in work.branches)
                pushed = [branch_of(ref) for ref in work.branches if ref.startswith(REMOTE)]
                found = [*pushed, *(ref.removeprefix(LOCAL) for ref in new)]
                names += [name for name in found if name not in (base.branch, "HEAD")]
    return list(dict.fromkeys(names))


def _base(work: Work, binding: ListBinding, backlog: Backlog) -> Base | None:
    branch = binding.settings.base
    if remote := discovery.remote_for(binding.repo, work.git_dir):
        branch = branch or backlog.default_branch
    elif not (remote := _own_remote(work, binding)):
        return None
    return Base(remote, branch or _default_branch(work, remote))


def _own_remote(work: Work, binding: ListBinding) -> str:
    """Where the mirrored repository only holds the issues. One of the same name is a fork of it."""
    with suppress(GitFailed):
        for remote, repo in discovery.remotes(work.git_dir).items():
            is_fork = repo.key.split("/")[-1] == binding.repo.key.split("/")[-1]
            return "" if is_fork else remote
    return ""


def _default_branch(work: Work, remote: str) -> str:
    """As git knows it. Only a clone notes the remote's HEAD."""
    prefix, git = tracking(remote, ""), Git.of(work.git_dir)
    with suppress(GitFailed):
        usual = (f"{prefix}{name}" for name in ("HEAD", "main", "master"))
        form = "--format=%(symref) %(refname)"
        for ref in git.text("for-each-ref", form, *usual).split()[:1]:
            return ref.removeprefix(prefix)
    return "main"


def _delivery(entry: Entry, binding: ListBinding, backlog: Backlog, fetch: bool) -> Delivery:
    found = Delivery()
    if binding.settings.close == "landed":
        found = Delivery(has_landed(entry, binding, backlog, fetch))
        if found.landed.is_yes:
            return found
    pr = prs.known(entry.pull, backlog)
    for work in (work for work in (entry.proof or Proof()).works if not work.is_empty):
        base = _base(work, binding, backlog) or Base("origin", backlog.default_branch)
        pushed = (pr and pr.state == "MERGED") or landing.is_pushed(work, *base).is_yes
        carrying = (*found.carried_by, *_carrying(work, backlog, base))
        found = found._replace(pushed=found.pushed and pushed, carried_by=carrying)
    return found


def _carrying(work: Work, backlog: Backlog, base: Base) -> Iterable[str]:
    opened = [pr for pr in backlog.prs.values() if pr.state == "OPEN"]
    near = landing.branches_near(work) if opened else set()
    likely = [pr for pr in opened if pr.head in work.commits or pr.branch in near]
    likely.sort(key=lambda pr: (pr.head not in work.commits, -pr.number))
    for pr in likely[:_MOST_PRS]:
        if landing.is_carried_by(work, pr.head, pr.branch, *base).is_yes:
            yield pr.url
