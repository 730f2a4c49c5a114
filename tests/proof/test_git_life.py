import json
import re
import subprocess
import sys

from tests.support.desk import ROOT
from tests.support.git_life import Life
from tests.support.machine.promises import require

SEEDS = 8


def test_no_issue_closes_before_its_work_has_landed_and_each_does_then():
    command = [sys.executable, "-m", "tests.support.git_life", "0", str(SEEDS)]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    broken = re.search(r"(?s)\.Broken: (.*)", ran.stderr)
    require(not broken, broken and broken[1])
    assert ran.returncode == 0, ran.stderr
    reached = json.loads(ran.stdout)
    assert {move.__name__ for move in (*Life.WRITES, *Life.MOVES)} <= reached.keys()
    assert {"odd date", "turn_reflogs_off", "submodule"} <= reached.keys()
    assert reached["unknown"] and reached["held"] >= 2 * SEEDS and reached["closed"] >= SEEDS
