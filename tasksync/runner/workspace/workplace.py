"""What a run needs before it starts: programs, a checkout, its remote and the right to write."""

import os
import shutil
from typing import NamedTuple

from tasksync.claude.process import process_of
from tasksync.errors import Refused, UsageError
from tasksync.git import checkout
from tasksync.github.discovery import remote_for
from tasksync.github.model import Backlog
from tasksync.lists.model import ListBinding
from tasksync.lists.project import Project
from tasksync.lists.state import RUN_LIST, ListState
from tasksync.lists.task_list import TaskList
from tasksync.settings import Settings
from tasksync.text.incoming import quoted


class Workplace(NamedTuple):
    """The settings are read once, from the user's checkout, so no agent can change them."""

    project: Project
    binding: ListBinding
    root: str
    git_dir: str
    remote: str

    @property
    def settings(self) -> Settings:
        return self.binding.settings

    @property
    def no_tasks(self) -> TaskList:
        """A run keeps no task list, and the planner is given this empty one."""
        return TaskList(ListState(RUN_LIST), self.project, self.binding)


def require_programs(*names: str) -> None:
    if missing := [f"`{name}`" for name in names if not shutil.which(name)]:
        raise UsageError(
            f"`tasksync run` needs {' and '.join(missing)} on PATH. Install what is missing, or "
            "add its folder to PATH."
        )


def find(tasks: TaskList, *, stack: bool = False) -> Workplace:
    binding = tasks.binding
    if not (found := checkout.find(binding.folder)):
        raise UsageError(
            f"`tasksync run` needs a git checkout. Run it in one of {binding.repo.name}."
        )
    if not (remote := remote_for(binding.repo, binding.folder)):
        address = f"https://{binding.repo.host}/{binding.repo.name}.git"
        raise UsageError(
            f"No remote of this checkout leads to {binding.repo.name}. Add one: "
            f"`git remote add tasksync {address}`."
        )
    settings = binding.settings._replace(trust="strict")  # nobody reads along
    settings = settings._replace(run=settings.run._replace(stack=stack or settings.run.stack))
    binding = binding._replace(settings=settings, process=process_of(os.getpid()), storeless=True)
    return Workplace(tasks.project, binding, *found, remote)


def require_push(settings: Settings) -> None:
    if not settings.push:
        raise Refused(
            "`push` is off, and `tasksync run` has to write to GitHub. Turn it on, or see what "
            "would be done: `tasksync run --dry-run`."
        )


def require_rights(backlog: Backlog) -> None:
    if backlog.read_only or not backlog.may_push:
        cause = "it is archived" if backlog.archived else "this token has none"
        raise Refused(
            f"`tasksync run` needs write access to {backlog.name}, and {cause}. Use a token that "
            "may push and open pull requests."
        )


def require_label(backlog: Backlog, settings: Settings) -> None:
    if backlog.label is None:
        raise UsageError(
            f"{backlog.name} has no label {quoted(settings.label)}. Create it: `tasksync init`."
        )
