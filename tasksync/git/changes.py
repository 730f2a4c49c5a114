"""Changes to files, and whether one turns up again in another version of the file."""

from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from tasksync.git.command import Git, lines

_RAW = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
_BY_PRODUCTS = {".tasksync", "__pycache__", ".pytest_cache"}
_ALIKE = 0.7  # how alike a line and its edited form are, at least
_MOST_PAIRS = 2500  # of lines to compare for likeness in one file


class Change(NamedTuple):
    path: str
    old: str  # a blob, or "" for no file
    new: str
    commit: str = ""


def is_by_product(path: str) -> bool:
    # `git add -A` commits a subagent's worktree as if it were a submodule.
    return path.startswith(".claude/worktrees/") or not _BY_PRODUCTS.isdisjoint(path.split("/"))


def between(git: Git, old: str, new: str) -> list[Change]:
    """What differs between two trees or commits."""
    return [] if old == new else _parse(git.fields("diff-tree", *_RAW, old, new, "--"))


def history(git: Git, tips: Iterable[str], but_not: Iterable[str]) -> list[Change]:
    """What each commit changed that `tips` reach and `but_not` do not. Newest first."""
    return _log(git, [*tips, *(f"^{one}" for one in but_not)], "--diff-merges=first-parent")


def made_by(git: Git, commits: Iterable[str]) -> list[Change]:
    """What these commits changed, in their order. A merge changes nothing."""
    return _log(git, list(commits), "--no-walk=unsorted", "--diff-merges=off")


def net(changes: Iterable[Change]) -> list[Change]:
    """What a series of changes comes to, given oldest first."""
    total: dict[str, Change] = {}
    for change in changes:
        total[change.path] = total.get(change.path, change)._replace(new=change.new)
    return [change for change in total.values() if change.old != change.new]


def files_in(git: Git, tree: str) -> dict[str, str]:
    rows = (row.partition("\t") for row in git.fields("ls-tree", "-rz", "--full-tree", tree))
    return {path: about.split()[2] for about, _, path in rows}


def as_in(git: Git, tree: str, wanted: list[Change]) -> list[Change]:
    """The versions that `tree` has of the wanted files."""
    files = files_in(git, tree) if wanted else {}
    return [change._replace(new=files.get(change.path, "")) for change in wanted]


def missing(
    git: Git, wanted: list[Change], versions: Iterable[Change], *, exactly: bool = False
) -> list[Change]:
    """The wanted changes that none of the versions holds.

    A version holds a change if it gained at least half of the new text, give or take small edits
    to a line. With `exactly`, it must have gained and lost every line that the change did.
    """
    by_path: dict[str, list[Change]] = {}
    for version in versions:
        by_path.setdefault(version.path, []).append(version)
    left = [w for w in wanted if all(v.new != w.new for v in by_path.get(w.path, ()))]
    pairs = [
        (change, Change(change.path, old, version.new))
        for change in left
        for version in by_path.get(change.path, ())
        if change.new and version.new and version.new != change.old
        for old in {change.old, version.old}
    ]
    texts = _texts(git, {blob for pair in pairs for one in pair for blob in (one.old, one.new)})
    held = set()
    for change, version in pairs:
        blobs = (change.old, change.new, version.old, version.new)
        if change not in held and all(blob in texts for blob in blobs):
            old, new, before, after = (texts[blob] for blob in blobs)
            if _holds(new - old, old - new, after - before, before - after, exactly):
                held.add(change)
    return [change for change in left if change not in held]


def _holds(
    added: Counter[str], removed: Counter[str], gained: Counter[str], lost: Counter[str], all_: bool
) -> bool:
    if not added and not removed:
        return False  # lines only moved, which counting them cannot see
    if all_:
        return added <= gained and removed <= lost
    if not added:
        return 2 * _size(removed & lost) >= _size(removed)
    found, rest, others = added & gained, added - gained, gained - added
    if 2 * _size(found) < _size(added) and len(rest) * len(others + removed) <= _MOST_PAIRS:
        # An edited line must be nearer to the new line than the old one was. Otherwise anybody's
        # change to the same line would pass for this one.
        for line, count in rest.items():
            if _likeness(line, others) > max(_ALIKE, _likeness(line, removed)):
                found[line] += count
    return 2 * _size(found) >= _size(added)


def _size(text: Counter[str]) -> int:
    return sum((len(line.strip()) + 1) * count for line, count in text.items())


def _likeness(line: str, others: Iterable[str]) -> float:
    mine = line.strip()[:200]
    return max((SequenceMatcher(None, mine, o.strip()[:200]).ratio() for o in others), default=0)


def _texts(git: Git, blobs: set[str]) -> dict[str, Counter[str]]:
    """The lines of each blob that is text."""
    texts: dict[str, Counter[str]] = {"": Counter()}
    asked = blobs - {""}
    out, at = git.read("cat-file", "--batch", stdin=lines(asked)) if asked else b"", 0
    while at < len(out):
        end = out.index(b"\n", at)
        oid, kind, *size = out[at:end].decode().split()
        at = end + 1
        if size:  # a submodule's commit is "missing"
            data = out[at : at + int(size[0])]
            at += len(data) + 1
            if kind == "blob" and b"\0" not in data:
                texts[oid] = Counter(data.decode(errors="surrogateescape").splitlines())
    return texts


def _log(git: Git, revisions: list[str], *options: str) -> list[Change]:
    if not revisions:
        return []
    arguments = ("log", "--format=%H", "--root", *options, *_RAW, "--stdin")
    return _parse(git.fields(*arguments, stdin=lines(revisions)))


def _parse(output: list[str]) -> list[Change]:
    changes, commit, fields = [], "", iter(output)
    for field in fields:
        if not field.lstrip().startswith(":"):
            commit = field.strip()
            continue
        old, new = (oid if oid.strip("0") else "" for oid in field.split()[2:4])
        changes.append(Change(next(fields), old, new, commit))
    return [change for change in changes if not is_by_product(change.path)]
