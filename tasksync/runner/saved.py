"""Work that was not delivered: on a local branch, and under refs/tasksync/saved on the remote.

The remote's ref is at a commit whose message has the issue's latest reports, and whose parents are
their work. So any machine can show what failed, and go on from the work.
"""

import json
from collections.abc import Sequence
from contextlib import suppress

from tasksync.codec import decode, encode
from tasksync.git import own_repo
from tasksync.git.command import FETCH, Git
from tasksync.git.folder import copy_files
from tasksync.git.lease import RefUpdate
from tasksync.git.remote import Remote
from tasksync.github.model import RUN_BRANCH
from tasksync.github.repo import Repo
from tasksync.runner import history
from tasksync.runner.model import Report
from tasksync.runner.reporting import Claims
from tasksync.text import screen

PREFIX = "refs/tasksync/saved/"

_MOST_REPORTS = 10
_MOST_WORDS = 20_000


def on_remote(remote: Remote, number: int) -> list[Report]:
    ref = f"{PREFIX}{number}"
    if commit := remote.fetch(f"{ref}*").get(ref):
        with suppress(ValueError):
            return decode(
                list[Report], json.loads(remote.git.text("log", "-1", "--format=%B", commit))
            )
    return []


def attempts(repo: Repo, number: int, shared: Sequence[Report]) -> list[Report]:
    """All that are known, oldest first. This machine's own report of one has more."""
    found = {report.id: report for report in (*shared, *history.reports_on(repo, number))}
    return sorted((report for report in found.values() if report.host), key=lambda x: x.at)


def sharing(git: Git, earlier: Sequence[Report], report: Report) -> RefUpdate:
    """The change to the remote's ref that adds this report. `earlier` came from that ref."""
    kept = [other for other in earlier if other.id != report.id][-_MOST_REPORTS + 1 :]
    reports = [*kept, report._replace(log="", files="", claims=blanked(report.claims))]
    works = list(git.resolve(other.work for other in reversed(reports) if other.work).values())
    tree = f"{works[0]}^{{tree}}" if works else own_repo.EMPTY_TREE
    commit = own_repo.note(git, json.dumps(encode(reports)), tree, works)
    return RefUpdate(f"{PREFIX}{report.number}", commit)


def blanked(claims: Claims) -> Claims:
    def blank(text: str) -> str:
        return screen.screened(text)[:_MOST_WORDS]

    return claims._replace(
        title=blank(claims.title),
        description=blank(claims.description),
        question=blank(claims.question),
        notes=tuple(map(blank, claims.notes)),
        follow_ups=tuple(map(blank, claims.follow_ups)),
    )


def branch_name(number: int, job_id: str) -> str:
    return f"{RUN_BRANCH}{number}-{job_id}"


def keep_locally(users_git_dir: str, source: str, commit: str, branch: str) -> str:
    """Make a branch in the user's repository, from a bare one of tasksync's own. Returns its name.

    A branch of that name which has moved on is the user's by now, and stays as it is.
    """
    users = Git.of(users_git_dir, 600)
    in_the_way = f"refs/heads/{RUN_BRANCH.removesuffix('/')}"
    if in_the_way in users.refs(in_the_way):  # A branch cannot also be a folder of branches.
        branch = branch.replace("/", "-")
    if not users.refs(f"refs/heads/{branch}"):
        options = (*users.options, "-c", "protocol.file.allow=always", "-c", "protocol.version=2")
        users._replace(options=options).read(*FETCH, "--", source, f"{commit}:refs/heads/{branch}")
        copy_files(f"{source}/lfs/objects", f"{users_git_dir}/lfs/objects")
    return branch


def bring_back(git: Git, users_git_dir: str, commit: str) -> bool:
    """Whether the commit is in this repository now. It may be only on a local branch."""
    if not git.resolve([commit]):
        git.run("-c", "protocol.version=2", *FETCH, "--", users_git_dir, commit)
    return bool(git.resolve([commit]))
