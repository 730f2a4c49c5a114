"""Files that git would store without their filter, which may be the one that encrypts them."""

from tasksync.git import diff
from tasksync.git.command import Git
from tasksync.proof.unfit import Unfit

_NO_FILTER = ("unspecified", "unset", "set", "lfs")  # Without Git LFS, a file is merely large.


def unfiltered(git: Git, old: str, new: str) -> list[Unfit]:
    """What the commits up to `new` put under a filter that this repository does not run.

    The attributes of `old` count too, since the work may have changed them.
    """
    changes = diff.between(git, old, new) + diff.in_log(git, [new, f"^{old}"])
    known = {change.old for change in diff.between(git, old, new)}
    paths = {change.path for change in changes if change.new and change.new not in known}
    filters = _filters(git, new, paths) | _filters(git, old, paths) if paths else {}
    off = {name for name in set(filters.values()) if not _is_run(git, name)}
    return [
        Unfit(
            path,
            "secret",
            f"{path} is under the git filter `{name}`, which cannot run here, so it would be "
            "pushed unfiltered. Take that change out of every commit, or ask a maintainer.",
        )
        for path, name in sorted(filters.items())
        if name in off
    ]


def _filters(git: Git, commit: str, paths: set[str]) -> dict[str, str]:
    with git.with_scratch_index() as git:
        git.read("read-tree", commit)
        asked = "".join(f"{path}\0" for path in paths)
        rows = git.fields("check-attr", "--cached", "-z", "--stdin", "filter", stdin=asked)
    pairs = zip(rows[::3], rows[2::3], strict=True)
    return {path: name for path, name in pairs if name not in _NO_FILTER}


def _is_run(git: Git, name: str) -> bool:
    return any(git.run("config", f"filter.{name}.{key}").out for key in ("clean", "process"))
