"""The fingerprint of a large working tree, against `git status`."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median
from timeit import timeit
from unittest import mock

from bench.rig import Bench, Row
from bench.workplace import add_files, checkout, git
from tasksync.git.tree import fingerprint

COLUMNS = ("Median", "git status", "Ratio")


@cache
def _large_checkout(folder: Path) -> Path:
    add_files(checkout(folder, "acme/large"), 20_000)
    return folder


def compare(changes: int, b: Bench) -> Row:
    with mock.patch.dict(os.environ, b.env, clear=True):
        folder = _large_checkout(b.folder / "large")
        clean = fingerprint(str(folder))
        for package in range(changes):
            (folder / f"p{package}/m0.py").write_text("changed = True\n")
            (folder / f"p{package}/new.py").write_text("new = True\n")
        if not clean or (fingerprint(str(folder)) != clean) != bool(changes):
            raise RuntimeError("the fingerprint does not follow the tree")
        both = partial(git, folder, "status"), partial(fingerprint, str(folder))
        pairs = [[timeit(one, number=1) for one in both] for _ in range(15)]
    base, seconds = map(median, zip(*pairs, strict=True))
    cells = (f"{seconds * 1e3:.0f} ms", f"{base * 1e3:.0f} ms", f"{seconds / base:.2f}")
    return Row(cells, "3", seconds <= 3 * base)


CASES: dict[str, Callable[[Bench], Row]] = {
    "Fingerprint of 20,000 files, clean": partial(compare, 0),
    "Fingerprint of 20,000 files, three changed and three new": partial(compare, 3),
}
