"""What `tasksync run` costs over a backlog: in time, points, CPU time and pushes."""

import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from timeit import timeit

from bench import running
from bench.rig import Bench, Row, cpu_of
from bench.workplace import add_files, git

COLUMNS = ("Result",)
ISSUES, WORKERS, SECONDS = 12, 4, 20


def drain(b: Bench) -> Row:
    running.prepare(b, "drained", ISSUES, SECONDS)
    b.github.delay = True
    took = timeit(partial(running.finish, b, "--workers", str(WORKERS), gaps=True), number=1)
    points, opened = b.github.points / ISSUES, len(b.repo.pulls)
    limit = 1.4 * SECONDS * ISSUES / WORKERS
    found = f"{took:.0f} s, {points:.1f} points an issue, {opened} pull requests"
    met = took <= limit and points <= 15 and opened == ISSUES
    return Row((found,), f"{limit:.0f} s, 15 points an issue", met)


def clone(b: Bench) -> Row:
    """From a job's `prepare` line to its `work` line, so the fetch and the prompt count too."""
    running.prepare(b, "cloned", 5)
    add_files(b.cwd, 20_000)
    git(b.cwd, "push", "-q", "origin", "HEAD:refs/heads/main")
    worktree, clones, worktrees = b.cwd.parent / "tmp/worktree", [], []
    for number in b.repo.issues.copy():
        with running.start(b, str(number), progress=subprocess.PIPE) as process:
            at = {line.split()[1]: time.monotonic() for line in process.stderr or ()}
        clones.append(at["work"] - at["prepare"])
        add = partial(git, b.cwd, "worktree", "add", "-f", "--detach", str(worktree))
        worktrees.append(timeit(add, number=1))
        shutil.rmtree(worktree)
    ours, theirs = median(clones), median(worktrees)
    found = f"{ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f} times"
    return Row((found,), "1.5 times `git worktree add`", ours <= 1.5 * theirs)


def start_up(b: Bench) -> Row:
    """The cache is warm, and the run looks at the backlog and starts nothing."""
    machines = [b.another(), b.another()]
    for machine, issues in zip(machines, (6, 2_000), strict=True):
        running.prepare(machine, f"backlog{issues}", issues)
    looks = [partial(running.finish, machine, "--max-issues", "0") for machine in machines]
    small, large = map(min, zip(*([*map(cpu_of, looks)] for _ in range(5)), strict=True))
    found = f"{large:.2f} s against {small:.2f} s, {large / small:.2f} times"
    return Row((found,), "2 times", large <= 2 * small)


def each_issue(b: Bench) -> Row:
    """Git and the stand-in agent are included."""
    seconds = []
    for issues in (20, 200):
        running.prepare(b, f"each{issues}", issues)
        seconds.append(cpu_of(partial(running.finish, b, "--workers", "2")) / issues)
        if len(b.repo.pulls) != issues:
            raise RuntimeError(f"{len(b.repo.pulls)} of {issues} issues were delivered")
    few, many = seconds
    return Row((f"{many:.2f} s against {few:.2f} s",), "1.5 s, and no more", many <= min(1.5, few))


def tidying(b: Bench) -> Row:
    running.prepare(b, "tidied", 100)
    running.finish(b, "--workers", "2")
    for pull in b.repo.pulls.values():
        pull.merge("squash")
    bare, pushes = b.cwd.parent / "remote.git", b.cwd.parent / "pushes"
    (hook := bare / "hooks/pre-receive").write_text(f"#!/bin/sh\necho >> '{pushes}'\n")
    hook.chmod(0o755)
    running.finish(b)
    count, left = pushes.read_text().count("\n"), git(bare, "for-each-ref", "refs/tasksync")
    found = f"{count} push(es), {len(left.splitlines())} refs left"
    return Row((found,), "5 pushes", count <= 5 and not left)


CASES: dict[str, Callable[[Bench], Row]] = {
    f"run: {ISSUES} issues on {WORKERS} workers, an agent of {SECONDS} s and the delay": drain,
    "run: a clone of 20,000 files": clone,
    "run: CPU time of a start with 2,000 issues, against 6": start_up,
    "run: CPU time for each of 200 issues, against 20": each_issue,
    "run: tidying after 100 merges": tidying,
}
