"""The settings of a run, with the repository's file taken from the base branch."""

import os
import tempfile
from collections.abc import Callable, Mapping
from functools import cache

from tasksync import config
from tasksync.config import REPOSITORY_FILE
from tasksync.git import base_file, included
from tasksync.git.command import Git
from tasksync.lists.project import Project
from tasksync.lists.task_list import TaskList
from tasksync.runner.workspace import workplace
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace


def place_for_run(tasks: TaskList, *, stack: bool = False) -> Workplace:
    """This asks the remote. Whatever the user should be told is in its `project.notices`."""
    with tempfile.TemporaryDirectory(prefix="tasksync-run-") as folder:
        store = Store(workplace.find(tasks), folder, for_work=False)
        return workplace.find(on_base(tasks, store), stack=stack)


def on_base(tasks: TaskList, store: Store) -> TaskList:
    @cache
    def tip_of(branch: str) -> str:
        return store.branches(branch)[branch] if branch else store.remote.fetch("HEAD")["refs/HEAD"]

    project = believed(tasks.project, tasks.binding.variables, store.git, tip_of)
    return TaskList(tasks.state, project, tasks.binding._replace(settings=project.settings))


def believed(
    project: Project, variables: Mapping[str, str], git: Git, tip_of: Callable[[str], str]
) -> Project:
    """`tip_of` gives a branch's commit in `git`, and for "" that of the default branch.

    The default branch's file names `base`, since the checkout's could name a stranger's branch.
    """
    root = os.path.dirname(config.repository_file(project.root, project.main_root))

    def on(branch: str) -> tuple[base_file.BaseFile, config.Loaded]:
        file = base_file.read(root, REPOSITORY_FILE, git, tip_of(branch))
        where = "" if file.is_uncommitted else f" on {branch or 'the default branch'}"
        values = config.parse(file.content or b"", REPOSITORY_FILE + where)
        return file, config.combine(values, variables)

    branch = config.combine({}, variables).settings.base
    file, loaded = on(branch)
    base = loaded.settings.base
    if base != branch and (theirs := on(base))[0].content is not None:
        branch, (file, loaded) = base, theirs

    notices = [_differs(REPOSITORY_FILE, branch)] if file.differs else []
    if base_file.read(project.root, included.NAME, git, tip_of(base)).differs:
        notices.append(_differs(included.NAME, base))
    if loaded.ignored:
        notices.append(
            f"{REPOSITORY_FILE} may not loosen {', '.join(loaded.ignored)}. If you agree, set that "
            f"in {config.user_file()}."
        )
    return project._replace(settings=loaded.settings._replace(base=base), notices=tuple(notices))


def _differs(name: str, branch: str) -> str:
    return (
        f"This checkout's {name} differs from the one on {branch or 'the default branch'}, and a "
        "run goes by that. A change counts while it is uncommitted, and once it is pushed there."
    )
