"""Keep the work of a job that did not deliver it, also after the run was killed."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from tasksync import files
from tasksync.claude.store import Store as TaskStore
from tasksync.git import commits
from tasksync.git.command import GitFailed
from tasksync.git.folder import remove
from tasksync.git.lease import RefUpdate
from tasksync.git.remote import Remote
from tasksync.github.model import Issue
from tasksync.proof.unfit import secret_in_text
from tasksync.runner import delivery, history, history_rules, saved
from tasksync.runner.clone import Clone, Collected, keep_folders
from tasksync.runner.history import PastRun
from tasksync.runner.model import Report, sentence
from tasksync.runner.run_state import RunState
from tasksync.runner.workplace import Workplace
from tasksync.runner.workspace import Unfinished, agents_list, channel_of

_MOST_BYTES = 10 * 2**20  # More than this of ignored files is what a build made, and no work.
_CACHES = ("__pycache__", "node_modules", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache")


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
    if report.work:
        kept = saved.keep_locally(place.git_dir, clone.git_dir, report.work, branch)
        report = report._replace(branch=kept)
    if collected is None:
        names = [name for name in os.listdir(clone.path) if name not in _CACHES]
    else:
        for index, commit in enumerate(collected.strays.values(), 1):
            saved.keep_locally(place.git_dir, clone.git_dir, commit, f"{branch}-other-{index}")
        worth = (name for name in ignored if _may_be_work(f"{clone.path}/{name}"))
        names = list(dict.fromkeys([*collected.nested, *collected.submodules, *worth]))
    keep_folders(clone.path, names, where)
    return report._replace(files=where) if os.path.isdir(where) else report


def sharing(
    remote: Remote, earlier: Sequence[Report], report: Report, published: Sequence[str]
) -> list[RefUpdate]:
    """What saves the report on the remote. Work with a secret or a huge file stays local."""
    git, start = remote.git, report.footing.start
    if report.work:
        unfit = history_rules.unfit_in(git, start, report.work, published)
        messages = (commit.message for commit in commits.listed(git, report.work, [start]))
        if any(problem.kind != "conflict" for problem in unfit) or any(
            map(secret_in_text, messages)
        ):
            report = report._replace(work="")
        else:
            with suppress(GitFailed):  # Without its large files, the rest is still worth saving.
                delivery.upload_large_files(remote, report.work)
    return [saved.sharing(git, earlier, report)]


def where_it_is(report: Report) -> str:
    if not report.work:
        return ""
    return (
        f"The work so far is saved. `tasksync start {report.number}` fetches it into a local "
        f"branch, and on {report.host} it is on the branch {report.branch}."
    )


def after_kills(run: RunState) -> None:
    """Save the work that killed runs have left on this machine, and remove their folders."""
    for past in history.past_runs(run.place.binding.repo):
        if past.record.ended or past.record.git_dir != run.place.git_dir:
            continue
        with files.open_lock(past.lock) as take:
            if take():
                _clear_away(run, past)


def _clear_away(run: RunState, past: PastRun) -> None:
    for naming, folder in past.job_folders().items():
        if left := files.load(Unfinished.path(folder), Unfinished):
            past.save(report := _rescued(run, past, folder, left))
            if report.work:
                words = (
                    f"The work of a killed run on #{report.number} is on the branch {report.branch}"
                )
                run.tell_once(sentence(words))
        if os.path.basename(folder).startswith("tasksync-"):
            remove(folder)
        files.remove(naming)
    remove(past.record.store)
    record = past.record._replace(ended=time.time(), stopped=history.KILLED)
    files.save(f"{past.folder}/run.json", record)


def _rescued(run: RunState, past: PastRun, folder: str, left: Unfinished) -> Report:
    report, list_id = left.report, agents_list(left.report.number, left.report.id)
    start = report.footing.start
    report = report._replace(outcome="stopped", detail="its run was killed")
    if left.is_agents_turn:
        issue = Issue(report.number, title=report.title)
        said = channel_of(folder, list_id, issue).read(report.claims)
        report = report._replace(
            claims=report.claims._replace(completed=said.completed and not said.reason)
        )
    remove(TaskStore(list_id).folder)
    clone, collected = None, None
    with suppress(GitFailed, OSError):
        clone = Clone(folder, run.place, run.store, run.committer, report.footing.branch)
        clone.recall(report.work or start, left.private)
        # At any other moment the clone may show another commit, or what a check has written.
        collected = Collected()
        if left.is_agents_turn:
            collected, message = None, f"Unfinished work on issue {report.number}"
            collected = clone.collect(start, left.published, message, report.number, ())
            is_same = commits.tree_of(clone.git, clone.head) == commits.tree_of(clone.git, start)
            report = report._replace(work="" if is_same else clone.head)
    if clone:
        where = f"{past.folder}/{report.number}-{report.id}-files"
        with suppress(GitFailed, OSError):
            return keep(run.place, clone, report, report.id, collected, (), where)
    return report._replace(work="")


def _may_be_work(path: str) -> bool:
    if os.path.basename(path) in _CACHES or os.path.islink(path):
        return False
    size = os.path.getsize(path)
    for folder, _, names in os.walk(path):
        size += sum(os.lstat(f"{folder}/{name}").st_size for name in names)
        if size > _MOST_BYTES:
            break
    return size <= _MOST_BYTES
