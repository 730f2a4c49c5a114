"""What `install` found in a Claude Code folder, so that `uninstall` can leave it that way.

The record is kept in the user's config directory, because a project's folder gets committed. It
has no copy of the settings, which may hold secrets.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tasksync import files, paths
from tasksync.codec import encode


class Found(NamedTuple):
    """One settings file before `install`."""

    existed: bool = True
    empties: Mapping[str, str] = {}  # see `json_text.Empties`
    replaced: Mapping[str, str | None] = {}  # variables that `install` set; None if it was unset


class Record(NamedTuple):
    """Project and local scope share a folder, and so a record."""

    settings: Mapping[str, Found] = {}  # by file name
    made: tuple[str, ...] = ()  # folders


def _path(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(folder))).hexdigest()[:16]
    return Path(paths.config_dir(), "tasksync-installs", f"{name}.json")


def load(folder: Path) -> Record:
    return files.load(str(_path(folder)), Record) or Record()


def save(folder: Path, record: Record, about_to_write: Iterable[Path] = ()) -> None:
    """Call this before the writes, while it can still see which folders they will make."""
    path = _path(folder)
    parents = (one for file in (path, *about_to_write) for one in file.resolve().parents)
    made = {*record.made, *(str(parent) for parent in parents if not parent.exists())}
    record = record._replace(made=tuple(sorted(made)))
    if record != load(folder):
        # A project can be wired where the config directory is read-only, as in a sandbox.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write(str(path), json.dumps(encode(record)))


def forget(folder: Path, made: Iterable[str]) -> None:
    """Remove the record, and those of the folders that are empty."""
    path = _path(folder)
    with suppress(OSError):
        path.unlink()
    for one in sorted({str(path.parent.resolve()), *made}, reverse=True):
        with suppress(OSError):
            os.rmdir(one)
