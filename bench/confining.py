"""What the sandbox adds to an issue of `tasksync run`, with the real srt and Claude Code."""

import subprocess
import sys
from collections.abc import Callable

from bench.rig import ROOT, Bench, Row

COLUMNS = ("Without", "With", "Added")
LIMIT = 3  # seconds


def added(_: Bench) -> Row:
    command = [sys.executable, "-m", "tests.isolated", sys.executable, "-m", "tests.sandbox_cost"]
    without, within = map(float, subprocess.check_output(command, cwd=ROOT).split())
    cells = tuple(f"{seconds:.1f} s" for seconds in (without, within, within - without))
    return Row(cells, f"{LIMIT} s added", within - without <= LIMIT)


CASES: dict[str, Callable[[Bench], Row]] = {
    "sandbox: an issue with setup, three commands of the agent's and a check": added
}
