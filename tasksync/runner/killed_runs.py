"""Save the work that a kill or a full disk has left on this machine, and remove its folders.

Whatever cannot be read or saved stays where it is, and `status` names it.
"""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from tasksync import files, migrate
from tasksync.claude.store import Store as TaskStore
from tasksync.codec import decode
from tasksync.git.command import GitFailed
from tasksync.git.folder import remove
from tasksync.github.model import Issue
from tasksync.runner import history, saved
from tasksync.runner.attempt.channel import Channel, agents_list
from tasksync.runner.attempt.context import STATE_FILE
from tasksync.runner.attempt.state import AttemptState
from tasksync.runner.history import PastRun
from tasksync.runner.shared import Run
from tasksync.runner.workspace.clone import Clone, path_in
from tasksync.runner.workspace.space import remove_job_folder
from tasksync.text import screen


def clear_away(run: Run) -> None:
    """What the earlier runs of this checkout have left."""
    for past in history.past_runs(run.place.binding.repo):
        record = past.record
        if record.git_dir != run.place.git_dir or (record.ended and not past.job_folders()):
            continue
        with files.open_lock(past.lock) as take:
            if not take():
                continue
            _clear(run, past, past.job_folders())
            if not past.job_folders():  # A clone that is left borrows commits from the store.
                remove(record.store)
            if not record.ended:
                record = record._replace(ended=time.time(), stopped=history.KILLED)
                files.save(f"{past.folder}/run.json", record)


def clear_own(run: Run) -> None:
    """What this run's finished jobs could not save. The disk may have room again by now."""
    named = run.history.run.job_folders().items()
    with suppress(OSError):
        _clear(run, run.history.run, {n: x for n, x in named if x in run.history.left_behind})


def _clear(run: Run, past: PastRun, folders: Mapping[str, str]) -> None:
    for naming, named in folders.items():
        folder = named or f"{os.path.dirname(past.record.store)}/{os.path.basename(naming)}"
        if state := _rescued(run, past, folder):
            # A job that came to its end has said best how it went.
            for own in (x for x in past.reports() if x.id == state.id and x.machine):
                state = own._replace(
                    work=state.work or own.work, branch=state.branch, files=state.files
                )
            past.save(state)
            cause = "a killed run" if _was_killed(run, past) else "an earlier job"
            subject = f"The work of {cause} on #{state.number}"
            if state.files.startswith(f"{folder}/"):
                run.tell_once(f"{subject} could not be saved, so it is left in {state.files}.")
                continue
            if state.work:
                run.tell_once(f"{subject} is on the branch {state.branch}.")
        if os.path.basename(folder).startswith("tasksync-"):
            remove_job_folder(folder)
        files.remove(naming)


def _was_killed(run: Run, past: PastRun) -> bool:
    return not past.record.ended and past != run.history.run


def _rescued(run: Run, past: PastRun, folder: str) -> AttemptState | None:
    """None if the job had not got as far as a clone with files."""
    path = path_in(folder, run.place)
    how = "its run was killed" if _was_killed(run, past) else "its job was cut short"
    try:
        stored = files.load(f"{folder}/{STATE_FILE}", migrate.Stored)
        state = decode(AttemptState, migrate.attempt(stored or {}))
    except (ValueError, TypeError, AttributeError):
        if not (os.path.isdir(path) and os.listdir(path)):
            return None
        found = re.match(r"tasksync-(?:(\d+)-)?(.*)", os.path.basename(folder))
        number, job_id = (int(found[1] or 0), found[2]) if found else (0, "")
        words = f"{how}, and the record of its job cannot be read"
        return AttemptState(number, "", "", "stopped", words, id=job_id, at=time.time(), files=path)
    state = state._replace(outcome="stopped", detail=how)
    list_id, start = agents_list(state.number, state.id), state.footing.start
    if not state.is_collected:
        said = Channel(folder, list_id, Issue(state.number, title=state.title)).read(state.claims)
        is_finished = said.completed and not said.reason
        state = state._replace(claims=state.claims._replace(completed=is_finished))
    remove(TaskStore(list_id).folder)
    clone, collected = None, None
    with suppress(GitFailed, OSError):
        clone = Clone(folder, run.place, run.store, run.committer, state.footing.branch)
        screen.learn_files(f"{run.place.root}/{name}" for name in state.private.included)
        clone.recall(state.work or start, state.private)
        # Unless it was the agent's turn, the clone may show another commit, or a check's edits.
        collected = state.collected if state.is_collected else None
        if collected is None:
            message = f"Unfinished work on issue {state.number}"
            collected = clone.collect(start, state.remote_tips, message, state.number, ())
            state = state._replace(work=clone.head if clone.has_work_since(start) else "")
    if clone is None:
        return state._replace(work="", files=path)
    if collected and collected.has_loose_ends:
        state = state._replace(claims=state.claims._replace(completed=False))
    where = f"{past.folder}/{state.number}-{state.id}-files"
    state = saved.keep_here(run.place, clone, state, state.id, collected, where)
    return state._replace(work="") if state.files == clone.path else state
