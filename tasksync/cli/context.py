"""From a command's options to the list that it works on."""

import os
import re
from typing import TYPE_CHECKING

from tasksync import config, migrate, paths
from tasksync.claude.task import number_in
from tasksync.cli.options import Where
from tasksync.errors import UsageError
from tasksync.lists import project, session
from tasksync.lists.state import NO_LIST, ListState, every_list
from tasksync.lists.task_list import TaskList, follow_session, open_list
from tasksync.text.incoming import quoted

if TYPE_CHECKING:
    from tasksync.plan.request import SyncRequest
    from tasksync.sync.engine import Outcome

_SESSION_ID_LENGTH = 36
_ISSUE_URL = r"(?i)https?://(.+)/issues/(\d+)(?:[/?#].*)?"


def session_id(where: Where) -> str:
    return where.session or os.environ.get("CLAUDE_CODE_SESSION_ID", "")


def find_list(where: Where, *, writes: bool, source: str = "") -> TaskList:
    """Unless the command `writes`, nothing is saved."""
    migrate.bring_up_to_date()
    own, carried, folder = None, 0, os.getcwd()
    where = where._replace(list_id=_in_full(where.list_id), session=_in_full(where.session))
    if where.list_id or not session_id(where):
        named = where.list_id or os.environ.get("CLAUDE_CODE_TASK_LIST_ID", "")
        list_id = paths.safe_name(named) or NO_LIST
    elif os.environ.get("CLAUDE_CODE_SESSION_ID", "") not in ("", session_id(where)):
        # One session asks about another, so this process and its team say nothing of that list.
        other = session.load_session(where.session)
        list_id = other.list_id if other else paths.safe_name(where.session)
    else:
        if writes:
            own, carried = follow_session(session_id(where), folder, source, patience=30)
        else:
            own = session.find(session_id(where), folder)
        list_id = own.list_id
    if writes and list_id == NO_LIST:
        raise UsageError(
            "There is no task list to work on. Run this inside Claude Code, or name one with "
            "--session ID or --list ID. `tasksync sync --all` takes every list."
        )

    tasks = open_list(list_id, session=own, folder=folder, repo=where.repo, label=where.label)
    tasks.carried, saved, asked = carried, ListState(list_id).binding(), tasks.project.repo
    if where.repo and saved and asked and asked.key != saved.repo.key:
        tasks.conflict = f"This list mirrors {saved.repo.name}. Use another for {asked.name}."
    if tasks.conflict and not (writes or where.list_id or where.session):
        return _repository_here(where)  # a view can do without a list
    if writes and saved and where.label.lower() not in ("", saved.settings.label.lower()):
        raise UsageError(
            f"This list mirrors the label {quoted(saved.settings.label)}. Use another list."
        )
    if writes and own and not where.repo:
        project.remember(tasks.project)
    return tasks


def _in_full(typed: str) -> str:
    """People shorten a session's id as they do a commit's, and that must not make a new list."""
    if not re.fullmatch(r"[0-9a-f]{8}[0-9a-f-]*", typed) or ListState(typed).is_bound():
        return typed
    ids = (state.id for state in every_list() if len(state.id) == _SESSION_ID_LENGTH)
    found = [one for one in ids if one.startswith(typed)]
    return found[0] if len(found) == 1 else typed


def locate(where: Where, *, writes: bool, source: str = "") -> TaskList:
    tasks = find_list(where, writes=writes, source=source).checked()
    config.check_labels(tasks.binding.settings)
    if writes and tasks.state.is_bound():
        tasks.state.touch()  # a command's flags and variables last one run; only hooks save theirs
    return tasks


def is_plain_shell(where: Where) -> bool:
    """Whether nothing names a list: no option, no session and no variable."""
    return not (where.list_id or session_id(where) or os.environ.get("CLAUDE_CODE_TASK_LIST_ID"))


def locate_for_work(where: Where, *, writes: bool = True, begins: bool = False) -> TaskList:
    """A person in a plain shell has one list for each repository, which `start` `begins`."""
    if is_plain_shell(where) and (repo := project.work_out(os.getcwd(), where.repo).repo):
        own = paths.safe_name(f"shell-{repo.name.lower()}-{paths.digest(repo.key)}")
        where = where._replace(list_id=own) if begins or ListState(own).binding() else where
    return locate(where, writes=writes)


def repository(where: Where) -> TaskList:
    """The empty list, for commands that are about the repository here, whatever list is live."""
    migrate.bring_up_to_date()
    tasks = _repository_here(where).checked()
    config.check_labels(tasks.binding.settings)
    return tasks


def _repository_here(where: Where) -> TaskList:
    return open_list(NO_LIST, folder=os.getcwd(), repo=where.repo, label=where.label)


def sync_one(tasks: TaskList, request: "SyncRequest") -> "Outcome":
    from tasksync.sync import engine  # `done` and `--help` can do without

    return engine.sync([tasks], request)


def issue_number(typed: str, tasks: TaskList) -> int:
    repo = tasks.binding.repo
    if number := number_named(typed, repo.key):
        return number
    if re.fullmatch(_ISSUE_URL, typed.strip()):
        raise UsageError(f"{quoted(typed, 200)} is not an issue of {repo.name}.")
    raise UsageError(f"{quoted(typed)} is not an issue. Type 12, '#12', gh-12 or its URL.")


def number_named(typed: str, repo_key: str) -> int:
    """0 unless it is an issue's number, or its URL in this repository."""
    if url := re.fullmatch(_ISSUE_URL, typed.strip()):
        return number_in(url[2]) if url[1].lower().removeprefix("www.") == repo_key else 0
    return number_in(typed)
