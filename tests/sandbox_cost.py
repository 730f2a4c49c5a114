"""Print the seconds that an issue takes without the sandbox and in it, for `make bench`.

The agent is the real Claude Code with a scripted model, so this runs under `tests.isolated`.
"""

import contextlib
import io
import statistics
import time

from tests.real_claude.conftest import NEW, binary
from tests.support.claude_rig import MockModel, Text, ToolUse
from tests.support.confined import Confined, short_folder
from tests.support.github.server import FakeGitHub

ROUNDS, ISSUES, COMMANDS = 3, 3, 3


def seconds_an_issue(sandbox):
    with FakeGitHub() as github, MockModel() as model, short_folder() as root:
        confined = Confined(root, github, None, binary(NEW), model)
        confined.settings(setup="true", verify="ls file-*")
        for issue in confined.desk.open(ISSUES):
            work = ToolUse("Bash", {"command": f"echo more >> file-{issue.number}"})
            end = ToolUse("TaskUpdate", {"taskId": str(issue.number), "status": "completed"})
            model.script(*[work] * COMMANDS, end, Text("Done."))
        began = time.monotonic()
        outcomes = confined.machines.run(TASKSYNC_RUN_SANDBOX=str(sandbox))
        assert list(outcomes.values()) == ["delivered"] * ISSUES, outcomes
        return (time.monotonic() - began) / ISSUES


if __name__ == "__main__":
    with contextlib.redirect_stdout(io.StringIO()):  # The rig echoes each run's progress.
        rounds = [(seconds_an_issue(False), seconds_an_issue(True)) for _ in range(ROUNDS)]
    print(*map(statistics.median, zip(*rounds, strict=True)))
