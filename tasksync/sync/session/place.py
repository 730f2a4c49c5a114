"""What a folder means: its checkout, settings and repository. Remembered, so hooks need not ask."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from tasksync import files, paths
from tasksync.errors import UsageError
from tasksync.github.model import Repo
from tasksync.settings import Settings


class Place(NamedTuple):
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

    def checked(self) -> "Place":
        if self.error:
            raise UsageError(self.error)
        return self


def recall(folder: str) -> Place:
    """The place as last worked out, unless something that it rests on has changed."""
    place = files.load(paths.place_file(folder), Place)
    if place and paths.is_current(folder, place.folder, place.environment, place.stamps):
        return place
    return remember(work_out(folder))


def remember(place: Place) -> Place:
    files.save(paths.place_file(place.folder), place)
    return place


def work_out(folder: str, repo: str = "") -> Place:
    # Imported here because they start programs, and `subprocess` alone costs half a start.
    from tasksync import config
    from tasksync.git import checkout
    from tasksync.github import discovery, hosts

    root, git_config = checkout.find(folder) or (folder, f"{folder}/.git")
    theirs = f"{root}/{config.REPOSITORY_FILE}"
    personal = map(os.path.expanduser, ("~/.gitconfig", "~/.ssh/config"))
    sources = (config.user_file(), theirs, git_config, hosts.hosts_file(), *personal)
    stamps = {path: paths.stamp(path) for path in sources}
    place = Place(folder, paths.place_environment(), stamps, root, declared=bool(stamps[theirs]))
    try:
        settings, ignored, from_checkout = config.load(root, config.environment())[:3]
        strangers = from_checkout and not repo
        found = discovery.discover(folder, repo or settings.repo, must_be_remote=strangers)
    except UsageError as error:
        return place._replace(error=str(error))
    return place._replace(settings=settings, repo=found.repo, how=found.how, ignored=ignored)
