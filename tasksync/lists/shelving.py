"""Shelve a list whose session is over and that has nothing left to send or to tell.

Hooks skip a shelved list, and commands only look whether its files have changed. Nothing of it is
lost: its records move to files that all lists share, and any write brings it back into use.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256

from tasksync import files, paths
from tasksync.claude import places
from tasksync.claude.task import PUBLISH_KEY
from tasksync.lists import journal, starts
from tasksync.lists.cache import Cache
from tasksync.lists.model import ListBinding, Local, Record
from tasksync.lists.state import ListState, every_list, shared_record, shelved_ids, unshelved_lists


def lists_to_look_at() -> Iterator[ListState]:
    """Those in use, and shelved ones that changed behind the hooks' back, as by a completion."""
    shelved = shelved_ids()
    for state in every_list():
        if state.id not in shelved or _has_mail(state) or not state.is_settled():
            yield state


def shelve_all() -> None:
    """For sessions that had no orderly end, and for lists that have since sent what they owed."""
    for state in unshelved_lists():
        shelve(state)


def shelve(state: ListState, *, dry: bool = False) -> bool:
    """Returns whether the list is finished. What only its task files show is journalled first."""
    if not _may_be_finished(state) or (binding := state.binding()) is None:
        return False
    snapshot_path = f"{state.folder}/snapshot.json"
    # Both stamps come before the read, so that a change during it counts as one after it.
    tasks_stamp, snapshot_stamp = places.store_stamp(state.id), paths.stamp(snapshot_path)
    local = journal.record_missed(state, binding, dry=dry)
    if local.journal or unfinished_publications(local) or _has_an_issue(local, binding):
        return False
    if any(start.tree and not start.is_set_aside for start in starts.every(state).values()):
        return False  # it was killed at work, and whoever completes that issue has to find the work
    if dry:
        return True
    shared = {number: _share(record) for number, record in local.snapshot.records.items()}
    with files.open_lock(Cache(binding).lock) as take:
        if not take() or paths.stamp(snapshot_path) != snapshot_stamp:
            return False  # another process is at work, so this waits for the next occasion
        if shared:
            files.save(snapshot_path, local.snapshot._replace(records={}, shared=shared))
        state.note("settled", tasks_stamp)
        files.make_dir(os.path.dirname(state.shelf_mark))
        files.write(state.shelf_mark, "")
    # A hook takes no lock. It removes the mark after its write, so one of the two sees the other.
    if not _may_be_finished(state):
        state.unshelve()
        return False
    _tidy(state)
    return True


def _tidy(state: ListState) -> None:
    """Remove what only a running session needs. Even an empty folder takes a block of the disk."""
    files.remove(f"{state.folder}/applied.json")
    files.remove(f"{paths.session_dir(state.id)}/running.lock")  # 64 KB of the last minute's events
    for box in ("journal", "notices", "whispers"):
        with suppress(OSError):  # it is not there, or not empty
            os.rmdir(f"{state.folder}/{box}")


def unfinished_publications(local: Local) -> list[str]:
    """The ids of the tasks whose `publish` began and did not finish."""
    tasks = local.listing.tasks.values()
    return [task.id for task in tasks if PUBLISH_KEY in task.metadata and not task.issue]


def _may_be_finished(state: ListState) -> bool:
    binding = None if _has_mail(state) else state.binding()
    return binding is not None and binding.is_over()


def _has_mail(state: ListState) -> bool:
    return state.has("journal") or state.has("notices")


def _has_an_issue(local: Local, binding: ListBinding) -> bool:
    """Other lists ask whose a progress label is, so a list stays in use until its label is off."""
    cache = Cache(binding)
    for number, record in local.snapshot.records.items():
        if record.tracked and record.labelled:
            backlog = cache.load()
            if not backlog or number not in backlog.issues or backlog.issues[number].in_progress:
                return True
        elif record.tracked and record.status == "in_progress":
            return True
    return False


def _share(record: Record) -> str:
    """Most lists of a repository have the same record of an issue, so it is stored once."""
    name = sha256(ascii(record).encode()).hexdigest()[:24]
    with suppress(FileNotFoundError):
        os.utime(shared_record(name))  # so that it is pruned no sooner than this list
        return name
    files.save(shared_record(name), record)
    return name
