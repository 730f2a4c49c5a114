"""Which parts of the hidden folders the tools on PATH need, so that they still run inside.

The answer names parts of an installation, never the folder around them, because `~/.cargo` holds
a token beside its `bin`, and `~/.local` holds a keyring.
"""

import os
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import tasksync
from tasksync import paths

_LIBRARIES = ("lib", "lib64", "libexec", "include", "pkg", "pyvenv.cfg")
_BESIDE = {
    "bin": _LIBRARIES,
    "shims": ("bin", *_LIBRARIES, "plugins", "installs", "versions", "version"),
}


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def search_path(path: str) -> str:
    """PATH with its links followed, since a link in a hidden folder is not there inside.

    A relative entry is left out. It would let a file in the clone stand in for `git` or `bwrap`.
    """
    folders = (os.path.realpath(entry) for entry in path.split(os.pathsep) if os.path.isabs(entry))
    return os.pathsep.join(dict.fromkeys(folders))


def needed(path: str, hidden: Sequence[str]) -> list[str]:
    """What must stay readable within `hidden`, for the tools on `path` and for tasksync itself."""
    folders = path.split(os.pathsep)
    python = [sys.executable, os.path.dirname(sys.executable), *site.getsitepackages()]
    waiting = [*folders, *python, *tasksync.__path__]
    waiting += [link for folder in folders for link in _linked_programs(folder)]
    seen, found = set(), set()
    while waiting:
        if (name := waiting.pop()) in seen or not os.path.exists(name):
            continue
        seen.add(name)
        waiting += _links_on_the_way(name)
        place = os.path.realpath(name)
        # A home folder that is on PATH stays hidden.
        if is_within(place, hidden) and not any(is_within(folder, [place]) for folder in hidden):
            found.add(place)
            waiting += _parts(place, hidden)
    return sorted(place for place in found if not is_within(os.path.dirname(place), found))


def uvs_pythons() -> str:
    """The folder of the interpreters that uv has installed for the user, if there are any."""
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    folder = os.environ.get("UV_PYTHON_INSTALL_DIR") or f"{data}/uv/python"
    return folder if paths.names_in(folder) else ""


def _parts(place: str, hidden: Sequence[str]) -> Iterator[str]:
    """The other places that a program, or a folder of programs, cannot run without."""
    parent, name = os.path.split(place)
    if "/node_modules/" in place:
        yield place.partition("/node_modules/")[0] + "/node_modules"
    if os.path.basename(parent) == "bin":
        yield parent
    if name in _BESIDE and parent not in hidden:
        yield from (f"{parent}/{sibling}" for sibling in _BESIDE[name])
    if name in _BESIDE:
        yield from _linked_programs(place)
    if name == "bin" and os.path.exists(f"{place}/rustup"):
        yield os.path.expanduser(os.environ.get("RUSTUP_HOME", "~/.rustup"))


def _linked_programs(folder: str) -> list[str]:
    names = paths.names_in(folder) if os.access(folder, os.R_OK) else []
    links = filter(os.path.islink, (f"{folder}/{name}" for name in names))
    return [link for link in links if os.path.isfile(link) and os.access(link, os.X_OK)]


def _links_on_the_way(name: str) -> Iterator[str]:
    """What else must be there for this name to lead where it does.

    A link shows only with the folder that holds it. That is safe for a `bin` folder, and for the
    folder in which a version manager keeps `3.12` as a link to `3.12.4`.
    """
    if os.path.islink(name):
        folder = os.path.realpath(os.path.dirname(name))
        yield os.path.normpath(os.path.join(folder, os.readlink(name)))
        if os.path.basename(folder) == "bin":
            yield folder
    for above in Path(name).parents:
        if above.is_symlink() and above.resolve().parent == above.parent.resolve():
            yield str(above.parent)
