"""Tell the untracked files that tools make from those that someone may have written."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

CACHES = ("node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")

_MADE_BY_TOOLS = (
    *CACHES,
    *(".cache", ".cc-writes", ".tasksync", ".gradle", ".hypothesis", ".next", ".turbo", ".tox"),
    *(".coverage*", "coverage.*", "htmlcov", ".nyc_output", ".eslintcache", ".DS_Store"),
    *("*.pyc", "*.o", "*.so", "*.class", "*.log", "*.egg-info", "*.tsbuildinfo"),
)
# These are output only at the top of a package. Elsewhere, `build/` may be a folder of sources.
_OUTPUT = ("build", "dist", "target", "out", "coverage")
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "pom.xml", "build.gradle")
_MOST_BYTES, _MOST_FILES = 10 * 2**20, 1000  # Nobody writes more than this by hand.


def one_by_one(root: str, paths: Iterable[str]) -> Iterator[str]:
    """Each file in these paths. A repository, an empty folder and a tool's output stay whole."""
    for path in paths:
        full = f"{root}/{path}"
        is_open = os.path.isdir(full) and not os.path.islink(full) and not is_output(root, path)
        names = sorted(os.listdir(full)) if is_open else []
        if names and ".git" not in names:
            yield from one_by_one(root, (f"{path}/{name}" for name in names))
        else:
            yield path


def may_be_work(root: str, path: str) -> bool:
    full = f"{root}/{path}"
    if os.path.islink(full) or not os.path.isfile(full):
        return False
    return os.path.getsize(full) > 0 and not is_output(root, path)


def is_output(root: str, path: str) -> bool:
    folder, name = os.path.split(path)
    is_top = not folder or any(os.path.exists(f"{root}/{folder}/{x}") for x in _MANIFESTS)
    if (name in _OUTPUT and is_top) or any(fnmatchcase(name, x) for x in _MADE_BY_TOOLS):
        return True
    size = 0
    for count, one in enumerate(_sizes(f"{root}/{path}")):
        if (size := size + one) > _MOST_BYTES or count >= _MOST_FILES:
            return True
    return False


def _sizes(path: str) -> Iterator[int]:
    """A cache does not count, or it would make output of the sources beside it."""
    try:
        if os.path.islink(path) or not os.path.isdir(path):
            yield os.lstat(path).st_size
        else:
            for name in set(os.listdir(path)) - set(CACHES):
                yield from _sizes(f"{path}/{name}")
    except OSError:  # A server that `setup` started has just removed it.
        return
