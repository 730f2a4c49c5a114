"""Which list, which repository, which settings: `open_list` answers for every caller."""

import os
from contextlib import suppress

from tasksync import paths
from tasksync.claude.store import has_store
from tasksync.errors import Busy, UsageError
from tasksync.lists import project as projects
from tasksync.lists import session as sessions
from tasksync.lists.model import ListBinding
from tasksync.lists.project import Project
from tasksync.lists.session import Session
from tasksync.lists.state import AGENT_PREFIX, ListState, unshelved_lists


class TaskList:
    """One list's state on disk, with today's settings."""

    def __init__(self, state: ListState, project: Project, binding: ListBinding | None) -> None:
        self.id, self.state, self.project = state.id, state, project
        self.has_repo = binding is not None
        self.conflict = ""  # why this session must not use the list
        self.push_only = False  # it is an orphaned list that another one has taken over
        self.session_id = ""  # set if its own session opened it
        self.carried = 0  # how many tasks were just carried into it
        self._binding = binding

    @property
    def binding(self) -> ListBinding:
        if self._binding is None:
            raise UsageError(self.project.error or self.project.how)
        return self._binding

    @property
    def checkout(self) -> str:
        """The main checkout, which its worktrees share their checks with."""
        return self.project.main_root or self.project.root

    def checked(self) -> "TaskList":
        """The list, if it is fit to be synced."""
        self.project.checked()
        if self.conflict:
            raise UsageError(self.conflict)
        return self

    def save(self, *, ended: bool | None = None) -> None:
        """Store today's settings and session with a list that has been synced before."""
        if self._binding and not self.conflict and (saved := self.state.binding()):
            if ended is not None:
                self._binding = self._binding._replace(ended=ended)
            if saved != self._binding or not self.state.is_bound():
                self.state.bind(self._binding)
            self.state.touch()


def open_list(
    list_id: str,
    *,
    session: Session | None = None,
    folder: str = "",
    repo: str = "",
    label: str = "",
    recall: bool = False,
) -> TaskList:
    """Open a list for its own `session`, for a command typed in `folder`, or for neither.

    A list keeps the repository and the folder that it began with. `repo` and `label` are flags.
    With `recall`, the project is taken from the last run if nothing has changed.
    """

    def project_in(folder: str) -> Project:
        return projects.recall(folder) if recall else projects.work_out(folder, repo)

    state = ListState(list_id)
    saved, here = state.binding(), paths.slashed(session.folder if session else folder)
    if list_id.startswith(AGENT_PREFIX):  # It mirrors nothing, so only the guards act on it.
        how = "Under `tasksync run`, only the run talks to GitHub. Use `show`, `done` or `ask`."
        return TaskList(state, project_in(here or os.getcwd())._replace(repo=None, how=how), None)
    if saved is None:
        project = project_in(here)
    elif repo or ((session or (folder and not saved.process.pid)) and os.path.isdir(saved.folder)):
        project = project_in(saved.folder if os.path.isdir(saved.folder) else here)
    elif session and (project := project_in(here)).repo == saved.repo:
        pass  # its worktree is gone, and the session goes on in another
    else:
        project = projects.of_other_session(saved)

    tasks = TaskList(state, project, _today(saved, project, session, label))
    tasks.session_id = session.id if session else ""
    if saved and here and here != saved.folder and _is_named_for_all(list_id):
        tasks.conflict = _conflict(list_id, saved, project_in(here))
    return tasks


def _today(
    saved: ListBinding | None, project: Project, session: Session | None, label: str
) -> ListBinding | None:
    binding = saved
    if binding is None:
        if project.repo is None:
            return None
        from tasksync.github.hosts import is_redirected

        redirected = is_redirected(project.repo.host)
        binding = ListBinding(project.repo, project.folder, redirected=redirected)
    if session and session.process.replaces(binding.process):
        binding = binding._replace(process=session.process, ended=False)
    if session and (session.process.pid or saved is None):
        binding = binding._replace(team=session.rule == "team", storeless=not has_store())
    if project.error:
        return binding

    variables = {k: v for k, v in project.environment.items() if k.startswith("TASKSYNC_") and v}
    # A label that was named by flag or variable stays with the list. Under another one, its
    # issues would all seem to have lost the label.
    label = label or variables.get("TASKSYNC_LABEL") or binding.variables.get("TASKSYNC_LABEL", "")
    if label:
        variables["TASKSYNC_LABEL"] = label
    return binding._replace(
        folder=project.folder,
        root=project.root,
        main_root=project.main_root,
        checkout_settings=project.checkout_settings,
        settings=project.settings._replace(label=label.strip() or project.settings.label),
        variables=variables,
    )


def _is_named_for_all(list_id: str) -> bool:
    return list_id == paths.safe_name(os.environ.get("CLAUDE_CODE_TASK_LIST_ID", ""))


def _conflict(list_id: str, saved: ListBinding, here: Project) -> str:
    """A list that a variable names can follow the user into another repository."""
    if here.repo is None or here.repo.key == saved.repo.key:
        return ""
    from tasksync.lists.cache import Cache

    if Cache(saved).status().name.lower() == here.repo.name.lower():  # it was renamed
        return ""
    return (
        f"The task list {list_id} mirrors {saved.repo.name}, but this folder is {here.repo.name}, "
        "so tasksync does nothing here. Unset CLAUDE_CODE_TASK_LIST_ID, or give each repository "
        "its own, and start Claude Code again."
    )


def follow_session(
    session_id: str, folder: str, source: str, patience: float
) -> tuple[Session, int]:
    """Find the session's list and remember it. Also returns how many tasks were carried there."""
    session, carried = sessions.find(session_id, folder, source), 0
    if session != sessions.load_session(session_id):
        sessions.save_session(session)
    if session.carry_from:
        from tasksync.lists.carry import carry

        with suppress(Busy):  # it stays in the session's record, and the next hook tries again
            carried = carry(session, patience)
            sessions.save_session(session := session._replace(carry_from=""))
    return session, carried


def orphaned_lists(tasks: TaskList, *, search: bool = False) -> list[TaskList]:
    """The repository's lists whose session is over, and that have something to push or tell.

    They are those that `tasks` has taken over, unless `search` says to look through all.
    """
    found: list[TaskList] = []
    for state in unshelved_lists() if search else tasks.state.taken_over():
        owes = state.id != tasks.id and (state.has("journal") or state.has("notices"))
        saved = state.binding() if owes else None
        if saved and saved.is_orphaned() and saved.shares_tracker(tasks.binding):
            found.append(orphan := open_list(state.id))
            orphan.push_only = True
    return found


def take_over_orphans(tasks: TaskList) -> list[TaskList]:
    orphans = orphaned_lists(tasks, search=True)
    for orphan in orphans:
        if not orphan.state.is_bound():
            orphan.state.bind(orphan.binding)
    if orphans or tasks.state.taken_over():
        tasks.state.take_over([orphan.id for orphan in orphans])
    return orphans


def with_unpushed_work(lists: list[TaskList]) -> list[TaskList]:
    """A broken settings file in another folder holds up that folder's lists alone."""
    return [one for one in lists if one.state.has("journal") and not one.project.error]
