"""How many git processes a Stop starts for a completion whose work has not landed."""

import shutil
from collections.abc import Callable
from functools import partial

from bench.rig import Bench, Row
from bench.workplace import git
from tests.support.branches import add_remote_branches

COLUMNS = ("Judging Stop", "Idle Stop")

_MOST_JUDGING, _MOST_IDLE = 40, 10


def stops(branches: int, b: Bench) -> Row:
    b.move_in(10, name=f"judging{branches}")
    git(b.cwd, "config", "user.email", "bench@example.invalid")
    (b.cwd / "app.py").write_text("version = 0\n")
    git(b.cwd, "add", ".")
    git(b.cwd, "commit", "-qm", "First")
    git(b.cwd, "update-ref", "refs/remotes/origin/main", "HEAD")
    b.hook("SessionStart", source="startup")
    b.set_status(1, "in_progress")
    add_remote_branches(b.cwd, branches, b.env)
    (b.cwd / "app.py").write_text("version = 1\n")
    git(b.cwd, "commit", "-qam", "Work")
    # No hook sees the completion, so that the Stop has to find the work as well as judge it.
    task = b.store / "1.json"
    task.write_text(task.read_text().replace('"in_progress"', '"completed"'))

    log, spy = b.cwd.parent / "git.log", b.cwd.parent / "git"
    spy.write_text(f'#!/bin/sh\necho >>"{log}"\nexec "{shutil.which("git")}" "$@"\n')
    spy.chmod(0o755)
    b.env["PATH"], b.strict = f"{spy.parent}:{b.env['PATH']}", False
    counts, cells = [], []
    for _ in COLUMNS:
        log.write_text("")
        seconds = b.hook("Stop").seconds
        counts.append(len(log.read_text()))
        cells.append(f"{counts[-1]} processes, {seconds:.2f} s")
    if b.repo.issues[1].state != "OPEN" or not all(counts):
        raise RuntimeError("the completion was not held for its work")
    met = counts[0] <= _MOST_JUDGING and counts[1] <= _MOST_IDLE
    return Row(tuple(cells), f"{_MOST_JUDGING} and {_MOST_IDLE}", met)


CASES: dict[str, Callable[[Bench], Row]] = {
    f"Held completion, {count:,} remote branches": partial(stops, count) for count in (3, 3_000)
}
