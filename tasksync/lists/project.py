"""A folder's checkout, settings and repository. Saved, so that hooks need not start git."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from tasksync import files, paths
from tasksync.errors import UsageError
from tasksync.github.repo import Repo
from tasksync.lists.model import ListBinding
from tasksync.settings import Settings

# Another shell's value for one of these would make a list mirror something else.
_NAMING = ("TASKSYNC_LABEL", "TASKSYNC_PROGRESS_LABEL", "TASKSYNC_REPO")


class Project(NamedTuple):
    folder: str
    environment: Mapping[str, str]
    stamps: Mapping[str, str]  # of the files that it was worked out from
    root: str
    settings: Settings = Settings()
    repo: Repo | None = None
    how: str = ""  # where the repository came from, or why there is none
    ignored: tuple[str, ...] = ()
    declared: bool = False  # the checkout has a settings file, so it means to use tasksync
    error: str = ""  # what is wrong with the settings
    main_root: str = ""  # the main checkout, if `root` is a linked worktree
    checkout_settings: str = ""
    notices: tuple[str, ...] = ()  # for the user, at the start of a session
    is_guess: bool = False  # git gave no answer, so it is asked again next time

    def checked(self) -> "Project":
        if self.error:
            raise UsageError(self.error)
        return self


def recall(folder: str) -> Project:
    """The project as last worked out, unless something that it rests on has changed."""
    saved = files.load(paths.project_file(folder), Project)
    if saved and paths.is_current(folder, saved.folder, saved.environment, saved.stamps):
        return saved
    return remember(work_out(folder))


def remember(project: Project) -> Project:
    if not project.is_guess:
        files.save(paths.project_file(project.folder), project)
    return project


def work_out(folder: str, repo: str = "") -> Project:
    # Imported here because they start programs, and `subprocess` alone costs half a start.
    from tasksync.git import checkout
    from tasksync.git.command import GitFailed

    folder = paths.slashed(folder)
    try:
        root, git_dir = checkout.find(folder) or (folder, f"{folder}/.git")
        return _in_checkout(folder, root, git_dir, repo, ask_git=True)
    except GitFailed as failure:
        root, git_dir = checkout.guess(folder)
        project, why = _in_checkout(folder, root, git_dir, repo, ask_git=False), str(failure)
        return project._replace(
            is_guess=True,
            how=project.how if project.repo else why,
            error=project.error and f"{why} {project.error}",
            notices=(*project.notices, why),
        )


def _in_checkout(folder: str, root: str, git_dir: str, repo: str, *, ask_git: bool) -> Project:
    from tasksync import config
    from tasksync.github import discovery, hosts

    main_root = os.path.dirname(git_dir) if os.path.basename(git_dir) == ".git" else root
    theirs = [f"{one}/{config.REPOSITORY_FILE}" for one in (root, main_root)]
    personal = map(os.path.expanduser, ("~/.gitconfig", "~/.ssh/config"))
    sources = (config.user_file(), *theirs, f"{git_dir}/config", hosts.hosts_file(), *personal)
    stamps = {path: paths.stamp(path) for path in sources}
    project = Project(folder, paths.project_environment(), stamps, root, main_root=main_root)
    project = project._replace(declared=any(stamps[path] for path in theirs))
    try:
        loaded = config.load(root, config.environment(), main_root=main_root)
        strangers = loaded.repo_from_checkout and not repo
        named = repo or loaded.settings.repo
        found = discovery.discover(folder if ask_git else None, named, must_be_remote=strangers)
    except UsageError as error:
        return project._replace(error=str(error))
    return project._replace(
        settings=loaded.settings,
        repo=found.repo,
        how=found.how,
        ignored=loaded.ignored,
        checkout_settings=loaded.checkout,
        notices=loaded.notices,
    )


def of_other_session(binding: ListBinding) -> Project:
    """Today's settings files, under the variables that the list's own session ran with."""
    from tasksync import config

    ours = {name: value for name, value in config.environment().items() if name not in _NAMING}
    variables, root = {**binding.variables, **ours}, binding.root or binding.folder
    project = Project(binding.folder, variables, {}, root, repo=binding.repo)
    project = project._replace(main_root=binding.main_root, how="the list's first session")
    remembered = None if os.path.isdir(root) else binding.checkout_settings or "{}"
    try:
        loaded = config.load(root, variables, main_root=binding.main_root, remembered=remembered)
    except UsageError as error:
        return project._replace(error=str(error))
    return project._replace(
        settings=loaded.settings, ignored=loaded.ignored, checkout_settings=loaded.checkout
    )
