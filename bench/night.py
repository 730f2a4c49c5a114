"""A night of `run --watch`, in which a second stands for a minute. It reads /proc, as on Linux."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bench import running
from bench.rig import BODY, Bench, Row

_HOURS, _ISSUES = 8, 100
_SCALED = "ttl = 5\n[run]\npoll = 1\nlease = 60\n"


class Footprint(NamedTuple):
    threads: int
    files: int
    folders: int
    megabytes: float

    def __str__(self) -> str:
        return "{} threads, {} open files, {} folder(s), {:.0f} MB".format(*self)


@contextmanager
def _watching(b: Bench) -> Iterator[int]:
    with running.start(b, "--watch", "--workers", "2") as process:
        try:
            yield process.pid
        finally:
            process.send_signal(signal.SIGTERM)


def _footprint(b: Bench, pid: int) -> Footprint:
    """Each poll opens a connection and starts git, so the least of several looks counts."""
    looks = []
    for _ in range(30):
        folders = (f"/proc/{pid}/task", f"/proc/{pid}/fd", b.env["TMPDIR"])
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        looks.append((*map(len, map(os.listdir, folders)), pages * os.sysconf("SC_PAGESIZE") / 1e6))
        time.sleep(0.1)
    return Footprint(*map(min, zip(*looks, strict=True)))


def _wait_for_pulls(b: Bench, count: int) -> None:
    deadline = time.monotonic() + 300
    while len(b.repo.pulls) < count or any(x.labels[1:] for x in [*b.repo.issues.values()]):
        if time.monotonic() > deadline:
            raise RuntimeError(f"only {len(b.repo.pulls)} of {count} issues were delivered")
        time.sleep(0.2)


def night(b: Bench) -> Row:
    """Each hour brings its share of the issues, and the pull requests of the last are merged."""
    running.prepare(b, "night", 0, settings=_SCALED)
    hourly = []
    with _watching(b) as pid:
        for hour in range(1, _HOURS + 1):
            ends = time.monotonic() + 57
            for pull in [pull for pull in b.repo.pulls.values() if pull.state == "OPEN"]:
                pull.merge("squash")
            while len(b.repo.issues) < _ISSUES * hour // _HOURS:
                b.repo.open("An issue of the night", BODY)
            _wait_for_pulls(b, len(b.repo.issues))
            time.sleep(max(2, ends - time.monotonic()))
            hourly.append(_footprint(b, pid))
    first, last = hourly[0], hourly[-1]
    is_level = all(after <= before for before, after in zip(first[:3], last[:3], strict=True))
    met = is_level and last.megabytes <= 1.2 * first.megabytes
    return Row((f"{last}, against {first}",), "no growth, and 1.2 times the memory", met)


def _listings(b: Bench) -> int:
    first_pages = (x for x in [*b.github.requests] if not x.variables.get("after"))
    return sum(request.name in ("Changes", "Sweep") for request in first_pages)


def idle_hour(b: Bench) -> Row:
    """An hour is 60 polls, counted by their listings, so that a slow machine flatters nothing."""
    running.prepare(b, "idle", 300, settings=f"{_SCALED}max_open = 10")
    with _watching(b):
        _wait_for_pulls(b, 10)
        time.sleep(10)
        b.github.requests.clear()
        b.github.points = 0
        while _listings(b) < 60:
            time.sleep(0.1)
        points = b.github.points
    return Row((f"{points} points",), "300 points", points <= 300)


CASES: dict[str, Callable[[Bench], Row]] = {
    f"Night: the last of {_HOURS} hours with {_ISSUES} issues, against the first": night,
    "Night: an idle hour with 300 issues and 10 open pull requests": idle_hour,
}
