"""Which parts of the hidden folders the tools on PATH need, so that they still run inside.

The answer names parts of an installation, never the folder around them, because `~/.cargo` holds
a token beside its `bin`, and `~/.local` holds a keyring.
"""

import os
import site
import sys
from collections.abc import Iterable, Iterator, Sequence

import tasksync
from tasksync import paths

_LIBRARIES = ("lib", "lib64", "libexec", "include", "pkg", "pyvenv.cfg")
_BESIDE = {
    "bin": _LIBRARIES,
    "shims": ("bin", *_LIBRARIES, "plugins", "installs", "versions", "version"),
}


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(os.path.commonpath([path, folder]) == folder for folder in folders)


def search_path(path: str) -> str:
    """PATH with its links followed, since a link in a hidden folder is not there inside.

    A relative entry is left out. It would let a file in the clone stand in for `git` or `bwrap`.
    """
    folders = (os.path.realpath(entry) for entry in path.split(os.pathsep) if os.path.isabs(entry))
    return os.pathsep.join(dict.fromkeys(folders))


def needed(path: str, hidden: Sequence[str]) -> list[str]:
    """What must stay readable within `hidden`, for the tools on `path` and for tasksync itself."""
    python = [os.path.dirname(sys.executable), f"{sys.base_prefix}/bin", *site.getsitepackages()]
    waiting = [*path.split(os.pathsep), *python, *tasksync.__path__]
    found: set[str] = set()
    while waiting:
        place = os.path.realpath(waiting.pop())
        if place in found or not os.path.exists(place):
            continue
        if any(is_within(folder, [place]) for folder in hidden):
            continue  # A home folder that is on PATH stays hidden.
        found.add(place)
        if is_within(place, hidden):
            waiting += _parts(place, hidden)
    inside = [place for place in found if is_within(place, hidden)]
    return sorted(place for place in inside if not is_within(os.path.dirname(place), inside))


def _parts(place: str, hidden: Sequence[str]) -> Iterator[str]:
    """The other places that a program, or a folder of programs, cannot run without."""
    parent, name = os.path.split(place)
    if "/node_modules/" in place:
        yield place.partition("/node_modules/")[0] + "/node_modules"
    if os.path.basename(parent) == "bin":
        yield parent
    if name in _BESIDE and parent not in hidden:
        yield from (f"{parent}/{sibling}" for sibling in _BESIDE[name])
    if name == "rustup":
        yield os.path.expanduser("~/.rustup")
    for program in (f"{place}/{entry}" for entry in paths.names_in(place)):
        if os.path.isfile(program) and os.access(program, os.X_OK):
            yield program
