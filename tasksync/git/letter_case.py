"""On a disk that ignores letter case, as a Mac's does, git cannot tell which name a file has."""

import os
import sys
import unicodedata
from collections import Counter
from functools import cache

from tasksync.git.command import Git


def config(git_dir: str) -> list[tuple[str, str]]:
    """What `git init` would find out about the disk of this repository."""
    precomposes = [("core.precomposeunicode", "true")] if sys.platform == "darwin" else []
    return [("core.ignorecase", str(_is_ignored(git_dir)).lower()), *precomposes]


def name_as_in_index(git: Git, git_dir: str) -> None:
    """After a checkout, in which a folder that was not emptied has kept its old name."""
    for path, name, _ in _renamed(git, git_dir):
        wanted, found = path.split("/"), name.split("/")
        for depth in (at + 1 for at in range(len(wanted)) if wanted[at] != found[at]):
            old, new = ("/".join([git.folder, *parts[:depth]]) for parts in (found, wanted))
            os.rename(old, new)


def name_as_on_disk(git: Git, git_dir: str) -> None:
    """Before a look at the files: one whose name has another case now has been renamed."""
    rows = "".join(
        f"0 {entry.split()[1]}\t{path}\0{entry}\t{name}\0"
        for path, name, entry in _renamed(git, git_dir)
    )
    if rows:
        exactly(git).read("update-index", "-z", "--index-info", stdin=rows)


def exactly(git: Git) -> Git:
    """For a command that is given names as they are spelt."""
    return git._replace(options=(*git.options, "-c", "core.ignorecase=false"))


def _renamed(git: Git, git_dir: str) -> list[tuple[str, str, str]]:
    """Each path of the index that is spelt otherwise on the disk, with that name and its entry.

    Of tracked names that differ only in case, the disk has one. That is no rename. The others are
    marked as unchanged in the index, or they would be given its content.
    """
    if not _is_ignored(git_dir):
        return []
    rows = [row.split("\t", 1) for row in git.fields("ls-files", "-z", "--stage")]
    entries = {path: entry for entry, path in rows}
    on_disk = _names_on_disk(git.folder, list(entries))
    counts = Counter(map(_folded, entries))
    twins = {path for path in entries if counts[_folded(path)] > 1}
    hidden = {path for path in twins if on_disk[path] != path and on_disk[path] in entries}
    for how, some in (("--assume-unchanged", hidden), ("--no-assume-unchanged", twins - hidden)):
        if listed := "".join(f"{path}\0" for path in some):
            exactly(git).read("update-index", how, "-z", "--stdin", stdin=listed)
    folders = {path[:at] for path in entries for at, char in enumerate(path) if char == "/"}
    names = {path: _name_now(path, on_disk[path], folders) for path in entries.keys() - twins}
    return [(path, name, entries[path]) for path, name in names.items() if name != path]


def _is_ignored(git_dir: str) -> bool:
    return os.path.exists(f"{git_dir}/head")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names_on_disk(root: str, paths: list[str]) -> dict[str, str]:
    """How the disk spells each path. A part that is not there stays as it is."""

    @cache
    def names_in(folder: str) -> dict[str, str]:
        try:
            return {_folded(name): name for name in os.listdir(f"{root}/{folder}")}
        except OSError:
            return {}

    @cache
    def spelt(path: str) -> str:
        folder, slash, name = path.rpartition("/")
        found = unicodedata.normalize("NFC", names_in(folder).get(_folded(name), name))
        is_same = found == unicodedata.normalize("NFC", name)
        return f"{folder and spelt(folder)}{slash}{name if is_same else found}"

    return {path: spelt(path) for path in paths}


def _name_now(path: str, on_disk: str, tracked_folders: set[str]) -> str:
    """The file's name now. A file of docs/ lies in Docs/ if that is tracked too, and stays."""
    old, new = path.split("/"), on_disk.split("/")
    kept = sum("/".join(new[:depth]) in tracked_folders for depth in range(1, len(new)))
    return "/".join([*old[:kept], *new[kept:]])
