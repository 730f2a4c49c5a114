"""Measure an installed wheel against its targets: `make bench`, or `make bench ARGS=Stop`."""

import os
import platform
import sys
import tempfile
import time
from pathlib import Path

from bench import (
    ageing,
    confining,
    draining,
    fingerprint,
    floors,
    judging,
    night,
    sharing,
    stacking,
)
from bench.rig import Bench, install
from tests.support.github.server import SECONDS_A_POINT, SECONDS_A_REQUEST, FakeGitHub

_DELAY = f"With a delay of {SECONDS_A_REQUEST} s a request and {SECONDS_A_POINT} s a point"
TABLES = (
    ("Without the server's time", floors.COLUMNS, floors.CASES),
    (_DELAY, sharing.COLUMNS, sharing.CASES),
    ("Unattended", draining.COLUMNS, draining.CASES | stacking.CASES | night.CASES),
    ("Confined", confining.COLUMNS, confining.CASES),
    ("In a large checkout", fingerprint.COLUMNS, fingerprint.CASES),
    ("Git processes", judging.COLUMNS, judging.CASES),
    ("With age, in CPU time", ageing.COLUMNS, ageing.CASES),
)


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main(words: list[str]) -> None:
    names = [name for *_, cases in TABLES for name in cases]
    chosen = {name for name in names if any(one.lower() in name.lower() for one in words or [""])}
    if not chosen:
        sys.exit("No case has such a word in its name. The cases are:\n" + "\n".join(names))
    print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} cores")
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, FakeGitHub() as github:
        python = install(Path(folder))
        for title, columns, cases in TABLES:
            if chosen.isdisjoint(cases):
                continue
            print(f"\n{title}\n")
            _print_row("Case", *columns, "Target", "Verdict")
            _print_row(*["---"] * (len(columns) + 3))
            for name in filter(chosen.__contains__, cases):
                github.delay, github.points = False, 0
                cells, target, met = cases[name](Bench(Path(folder), python, github))
                _print_row(name, *cells, target, "met" if met else "**missed**")
    print(f"\nThat took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
