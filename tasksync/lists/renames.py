"""State is kept by a repository's name, and follows its id when the name changes."""

from tasksync import files
from tasksync.claude.store import Store
from tasksync.errors import UsageError
from tasksync.github.model import Backlog
from tasksync.github.repo import Repo
from tasksync.lists import log
from tasksync.lists.cache import Cache
from tasksync.lists.model import ListBinding
from tasksync.lists.state import ListState, every_list, unshelved_lists


def follow(binding: ListBinding, backlog: Backlog, *, name_is_new: bool) -> None:
    """Move the lists that know this repository by an earlier name to the one that it has now.

    Shelved lists are many, so they are looked at only when this machine first meets the name.
    """
    new = binding.repo
    if not backlog.id or backlog.name.lower() != new.name.lower():
        return
    for state in every_list() if name_is_new else unshelved_lists():
        old = state.binding()
        if not old or old.repo.key == new.key or old.repo.host != new.host:
            continue
        if old.redirected == binding.redirected and _id_of(old) == backlog.id:
            with files.locked(Cache(old).lock, 30):
                _move(state, old, new)


def check_same_repository(binding: ListBinding, backlog: Backlog) -> None:
    if binding.repo_id not in ("", backlog.id):
        raise UsageError(
            f"The name {binding.repo.name} now belongs to another repository than the one that "
            "this list mirrors. Start a session in a checkout of the renamed one, and the list "
            "follows it."
        )


def _id_of(binding: ListBinding) -> str:
    return binding.repo_id or Cache(binding).status().repo_id


def _move(state: ListState, old: ListBinding, new: Repo) -> None:
    """The binding goes last, so that after a kill the move is done again."""
    before, after = f"/{old.repo.name}/pull/", f"/{new.name}/pull/"
    state.record(
        entry._replace(repo=new.key, pull=entry.pull.replace(before, after))
        for entry in state.journal()
    )
    _rename_in_tasks(state.store, old.repo, new)
    log.move(old.repo, new)
    state.bind(old._replace(repo=new))


def _rename_in_tasks(store: Store, old: Repo, new: Repo) -> None:
    for task in store.read().tasks.values():
        if str(task.metadata.get("github_repo")).lower() == old.name.lower():
            store.update(
                task.id,
                lambda one: one._replace(metadata={**one.metadata, "github_repo": new.name}),
            )
