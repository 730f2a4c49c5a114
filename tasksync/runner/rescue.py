"""Keep the work of a job that did not deliver it."""

import os
from collections.abc import Sequence
from contextlib import suppress

from tasksync.git import commits
from tasksync.git.command import GitFailed
from tasksync.git.remote import Remote
from tasksync.runner import delivery, saved
from tasksync.runner.model import Report
from tasksync.runner.workspace import history_rules
from tasksync.runner.workspace.clone import CACHES, Clone, Collected, keep_folders
from tasksync.runner.workspace.workplace import Workplace
from tasksync.text import screen

_MOST_BYTES = 10 * 2**20  # More than this of ignored files is what a build made, and no work.


def keep(
    place: Workplace,
    clone: Clone,
    report: Report,
    job_id: str,
    collected: Collected | None,
    ignored: Sequence[str],
    where: str,
) -> Report:
    """Commits go to local branches, and what no commit can hold to the folder `where`.

    With nothing `collected`, git could not read the clone, so all of its files are kept.
    """
    branch = saved.branch_name(report.number, job_id)
    try:
        if report.work:
            kept = saved.keep_locally(place.git_dir, clone.git_dir, report.work, branch)
            report = report._replace(branch=kept)
        if collected is None:
            names = [name for name in os.listdir(clone.path) if name not in CACHES]
        else:
            for index, commit in enumerate(collected.strays.values(), 1):
                saved.keep_locally(place.git_dir, clone.git_dir, commit, f"{branch}-other-{index}")
            worth = (name for name in ignored if _may_be_work(f"{clone.path}/{name}"))
            names = list(dict.fromkeys([*collected.nested, *collected.submodules, *worth]))
        keep_folders(clone.path, names, where)
    except (GitFailed, OSError):  # Then the clone may be the only copy, and it has to stay.
        return report._replace(files=clone.path)
    return report._replace(files=where) if os.path.isdir(where) else report


def is_left_in(job_folder: str, report: Report) -> bool:
    return report.files.startswith(f"{job_folder}/")


def fit_to_share(remote: Remote, report: Report, published: Sequence[str]) -> Report:
    """The report as it may go to the remote. Work with a secret or a huge file stays local."""
    git, start = remote.git, report.footing.start
    if not report.work:
        return report
    unfit = history_rules.unfit_in(git, start, report.work, published)
    messages = (commit.message for commit in commits.listed(git, report.work, [start]))
    if any(problem.kind != "conflict" for problem in unfit) or any(
        map(screen.holds_secret, messages)
    ):
        return report._replace(work="")
    with suppress(GitFailed):  # Without its large files, the rest is still worth saving.
        delivery.upload_large_files(remote, report.work)
    return report


def where_it_is(report: Report, *, is_shared: bool) -> str:
    local = f"on {report.host} it is on the branch {report.branch}" if report.branch else ""
    if not report.work or not is_shared:
        return f"The work so far is not on the remote, but {local}." if local else ""
    fetch = f"`tasksync start {report.number}` fetches it into a local branch"
    return f"The work so far is saved. {', and '.join(filter(None, (fetch, local)))}."


def _may_be_work(path: str) -> bool:
    if os.path.basename(path) in CACHES or os.path.islink(path):
        return False
    size = os.path.getsize(path)
    for folder, _, names in os.walk(path):
        size += sum(os.lstat(f"{folder}/{name}").st_size for name in names)
        if size > _MOST_BYTES:
            break
    return size <= _MOST_BYTES
