"""A machine on which 500 sessions have ended, against one with two. Times are CPU time."""

import json
import shutil
import subprocess
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.rig import Bench, Row, cpu_of

COLUMNS = ("After 2", "After 500", "Ratio")
LIST = 50  # tasks in a full list, as by default
SESSIONS = 500

_RUNS = 7
_MACHINES: dict[int, Bench] = {}  # by how many sessions have ended there; the cases share them


def _machine(b: Bench, sessions: int) -> Bench:
    """One real session that finishes an issue and ends, its copies, and one that is running."""
    if sessions not in _MACHINES:
        _MACHINES[sessions] = b = b.another()
        b.move_in(LIST + 1, name=f"aged{sessions}")
        b.strict = False
        b.hook("SessionStart")
        b.hook("UserPromptSubmit", "--async")
        b.set_status(1, "in_progress", background=True)
        b.set_status(1, "completed")
        b.hook("Stop")
        for _ in range(sessions - 1):
            _copy_session(b)
        b.hook("SessionEnd", reason="other")
        b.session = uuid.uuid4().hex
        b.hook("SessionStart")
        _command(b, "sync", "--all")  # the copies had no SessionEnd, so this shelves them
    return _MACHINES[sessions]


def _copy_session(b: Bench) -> None:
    config, name = Path(b.env["CLAUDE_CONFIG_DIR"]), uuid.uuid4().hex
    for area in ("tasks", "tasksync/lists", "tasksync/sessions"):
        shutil.copytree(config / area / b.session, config / area / name)
    processes = config / "tasksync/processes"
    shutil.copy(processes / f"{b.env['CLAUDE_PID']}.json", processes / f"{name}.json")
    home = config / "tasksync/lists" / name / "home.json"
    home.write_text(json.dumps(json.loads(home.read_bytes()) | {"ended": True}))


def _command(b: Bench, *words: str) -> str:
    command = [b.python, "-m", "tasksync", *words]
    done = subprocess.run(command, env=b.env, cwd=b.cwd, capture_output=True, text=True, check=True)
    return done.stdout


def _compare(act: Callable[[Bench], object], most: float, b: Bench) -> Row:
    """The two machines take turns, so that a busy moment slows both."""
    machines = [_machine(b, 2), _machine(b, SESSIONS)]
    rounds = [[cpu_of(partial(act, machine)) for machine in machines] for _ in range(_RUNS)]
    young, old = map(min, zip(*rounds, strict=True))
    cells = (f"{young * 1000:.0f} ms", f"{old * 1000:.0f} ms", f"{old / young:.2f}")
    return Row(cells, f"{most} times", old <= most * young)


def _claim(b: Bench) -> None:
    b.hook(
        "PreToolUse", tool_name="TaskUpdate", tool_input={"taskId": "2", "status": "in_progress"}
    )


def printed_lines(b: Bench) -> Row:
    young, old = (_command(_machine(b, n), "sync", "--all").count("\n") for n in (2, SESSIONS))
    return Row((f"{young} lines", f"{old} lines", f"{old / young:.2f}"), "no more", old <= young)


def state_size(b: Bench) -> Row:
    """In whole blocks, as `du` counts."""
    folders = (Path(_machine(b, n).env["CLAUDE_CONFIG_DIR"], "tasksync") for n in (2, SESSIONS))
    young, old = (sum(x.stat().st_blocks for x in top.rglob("*")) * 512 / 1e6 for top in folders)
    return Row((f"{young:.1f} MB", f"{old:.1f} MB", f"{old / young:.0f}"), "25 MB", old <= 25)


CASES: dict[str, Callable[[Bench], Row]] = {
    "Ended sessions: status": partial(_compare, lambda b: _command(b, "status"), 1.5),
    "Ended sessions: sync --all": partial(_compare, lambda b: _command(b, "sync", "--all"), 3),
    "Ended sessions: what sync --all prints": printed_lines,
    "Ended sessions: SessionStart": partial(_compare, lambda b: b.hook("SessionStart"), 1.1),
    "Ended sessions: a claim": partial(_compare, _claim, 1.1),
    "Ended sessions: tasksync's state": state_size,
}
