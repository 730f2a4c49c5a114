"""Save the work that killed runs have left on this machine, and remove their folders."""

import os
import time
from contextlib import suppress

from tasksync import files
from tasksync.claude.store import Store as TaskStore
from tasksync.git.command import GitFailed
from tasksync.git.folder import remove
from tasksync.github.model import Issue
from tasksync.runner import history, rescue
from tasksync.runner.agent_space import Unfinished, agents_list, channel_of
from tasksync.runner.history import PastRun
from tasksync.runner.model import Report
from tasksync.runner.run_state import RunState
from tasksync.runner.workspace.clone import Clone, Collected, path_in


def clear_away(run: RunState) -> None:
    for past in history.past_runs(run.place.binding.repo):
        if past.record.ended or past.record.git_dir != run.place.git_dir:
            continue
        with files.open_lock(past.lock) as take:
            if take():
                _clear_one(run, past)


def _clear_one(run: RunState, past: PastRun) -> None:
    for naming, folder in past.job_folders().items():
        report = None
        if left := files.load(Unfinished.path(folder), Unfinished):
            past.save(report := _rescued(run, past, folder, left))
            subject = f"The work of a killed run on #{report.number}"
            if rescue.is_left_in(folder, report):
                run.tell_once(f"{subject} could not be saved, so it is left in {report.files}.")
            elif report.work:
                run.tell_once(f"{subject} is on the branch {report.branch}.")
        is_needed = report and rescue.is_left_in(folder, report)
        if os.path.basename(folder).startswith("tasksync-") and not is_needed:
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
            report = report._replace(work=clone.head if clone.has_work_since(start) else "")
    if clone is None:
        return report._replace(work="", files=path_in(folder, run.place))
    if collected and collected.has_loose_ends:
        report = report._replace(claims=report.claims._replace(completed=False))
    where = f"{past.folder}/{report.number}-{report.id}-files"
    report = rescue.keep(run.place, clone, report, report.id, collected, (), where)
    return report._replace(work="") if rescue.is_left_in(folder, report) else report
