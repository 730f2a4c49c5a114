"""A GitHub with the fake GitHub's delay, and many sessions that share it: waits and points."""

import json
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench.rig import Bench, Row

COLUMNS = ("Found",)
LIST = 50  # tasks in a full list, as by default

_ELSEWHERE = (
    "gh api graphql -f query='{ viewer { login } }'",
    "gh issue comment 3 --repo acme/elsewhere --body Done",
    "gh pr comment 9000 --body Done",
)


def _move_in(b: Bench, issues: int, name: str = "") -> None:
    b.move_in(issues, name=name)
    (b.cwd / ".tasksync.toml").write_text(f"max_tasks = {LIST}")
    b.strict = False


def _warm(b: Bench, issues: int, name: str = "") -> None:
    """A whole cache and a list. From here on there is a delay, and points are counted."""
    _move_in(b, issues, name)
    _pull(b)
    b.hook("SessionStart")
    b.github.delay, b.github.points = True, 0


def _pull(b: Bench) -> None:
    b.run("-m", "tasksync", "pull", "--session", b.session)


def _bash(b: Bench, command: str) -> None:
    b.hook("PostToolUse", tool_name="Bash", tool_input={"command": command})


def _at_once(sessions: Sequence[Bench], act: Callable[[Bench], object]) -> None:
    with ThreadPoolExecutor(len(sessions)) as pool:
        list(pool.map(act, sessions))


def _points(b: Bench, most: int) -> Row:
    return Row((f"{b.github.points} points",), f"{most} points", b.github.points <= most)


def first_start(issues: int, b: Bench) -> Row:
    _move_in(b, issues)
    b.github.delay = True
    seconds, tasks = b.hook("SessionStart").elapsed, len(b.tasks())
    met = tasks == LIST and seconds <= 5
    return Row((f"{tasks} tasks in {seconds:.1f} s",), f"{LIST} tasks in 5 s", met)


def later_start(b: Bench) -> Row:
    _warm(b, 500, "later")
    for number in (1, 2):
        b.repo.issues[number].retitle("A new title")
    later = b.another()
    later.hook("SessionStart")
    points, seen = b.github.points, sum("A new title" in one["subject"] for one in later.tasks())
    met = points <= 5 and seen == 2
    return Row((f"{points} points, {seen} changes",), "5 points, 2 changes", met)


def unchanged_pull(b: Bench) -> Row:
    _warm(b, 500)
    _pull(b)
    return _points(b, 15)


def harmless_commands(b: Bench) -> Row:
    _warm(b, 300)
    for command in _ELSEWHERE:
        _bash(b, command)
    return _points(b, 10)


def many_starts(b: Bench) -> Row:
    _move_in(b, 100)
    b.github.delay = True
    sessions = [b.another() for _ in range(16)]
    _at_once(sessions, lambda one: one.hook("SessionStart"))
    full = sum(len(one.tasks()) == LIST for one in sessions)
    return Row((f"{full} have their tasks, {b.github.points} points",), "16", full == 16)


def many_stops(b: Bench) -> Row:
    _move_in(b, LIST, "stops")
    sessions = [b.another() for _ in range(16)]
    _pull(b)
    _at_once(sessions, lambda one: one.hook("SessionStart"))
    for number, one in enumerate(sessions, 1):
        one.set_status(number, "completed")
    b.github.delay = True
    _at_once(sessions, lambda one: one.hook("Stop"))
    closed = sum(issue.state == "CLOSED" for issue in b.repo.issues.values())
    return Row((f"{closed} close",), "16", closed == 16)


def busy_hour(b: Bench) -> Row:
    """Each session has a turn with a `gh` command every five minutes, and finishes three issues."""
    _move_in(b, 300, "busy")
    b.github.delay = True
    sessions = [b.another() for _ in range(8)]
    _at_once(sessions, lambda one: one.hook("SessionStart"))

    free = [number for number, issue in b.repo.issues.items() if not issue.blockers]

    def turn(count: int, one: Bench) -> None:
        number = free[count // 4 * 8 + sessions.index(one)]
        one.hook("UserPromptSubmit", "--async")
        if count % 4 == 0:
            one.set_status(number, "in_progress", background=True)
        if count % 4 == 1:
            b.repo.issues[number].comment("Half done")
            _bash(one, f"gh issue comment {number} --body 'Half done'")
        else:
            _bash(one, _ELSEWHERE[count % 3])
        if count % 4 == 3:
            one.set_status(number, "completed")
        one.hook("Stop")

    for count in range(12):
        _at_once(sessions, partial(turn, count))
        _let_pass(b, 300)
    points = b.github.points
    closed = sum(issue.state == "CLOSED" for issue in b.repo.issues.values())
    met = points <= 500 and closed == 24
    return Row((f"{points} points, {closed} close",), "500 points, 24 close", met)


def _let_pass(b: Bench, seconds: int) -> None:
    """Make the last fetch that much older, and forget the last minute's writes."""
    state = Path(b.env["CLAUDE_CONFIG_DIR"], "tasksync")
    shutil.rmtree(state / "hosts", ignore_errors=True)
    (path,) = state.glob("repos/*/*/status.json")
    status = json.loads(path.read_bytes())
    for name in ("fetched_at", "checked_at", "listed_at"):
        status[name] = max(0, status[name] - seconds)
    path.write_text(json.dumps(status))


CASES: dict[str, Callable[[Bench], Row]] = {
    "First start, 500 issues": partial(first_start, 500),
    "First start, 5,000 issues": partial(first_start, 5_000),
    "Later start, 500 issues, two changed": later_start,
    "Pull of 500, nothing changed": unchanged_pull,
    "Three gh commands that change no issue here, 300 issues": harmless_commands,
    "16 starts at once": many_starts,
    "16 Stops at once, one completion each": many_stops,
    "8 busy sessions, 300 issues, a simulated hour": busy_hour,
}
