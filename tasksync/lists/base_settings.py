"""The settings of a run, with the repository's file taken from the base branch."""

import os
from collections.abc import Callable

from tasksync import config
from tasksync.config import REPOSITORY_FILE
from tasksync.git import base_file
from tasksync.git.command import Git
from tasksync.lists.project import Project

_DIFFERS = (
    f"This checkout's {REPOSITORY_FILE} differs from the one on {{}}, and a run goes by that. "
    "A change counts while it is uncommitted, and once it is pushed there."
)


def for_run(project: Project, git: Git, tip_of: Callable[[str], str]) -> Project:
    """The project with a run's `settings`, `ignored` and `notices`. Flags are not applied.

    `tip_of` gives a branch's commit in `git`, and for "" that of the default branch. The file of
    the default branch names `base`, since the checkout's could name a branch of a stranger's.
    """
    root = os.path.dirname(config.repository_file(project.root, project.main_root))
    variables = config.environment()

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
    notices = [_DIFFERS.format(branch or "the default branch")] if file.differs else []
    settings = loaded.settings._replace(base=base)
    return project._replace(settings=settings, ignored=loaded.ignored, notices=tuple(notices))
