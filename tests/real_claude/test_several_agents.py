"""Several agents on one backlog, and what the real TaskList shows of issues that are not free."""

import re
import threading

from tests.real_claude.test_round_trip import update
from tests.support.claude_rig import Text, ToolUse
from tests.support.crowd import at_once

LIST = ToolUse("TaskList")


def worker(model, lane, together, finished):
    """Takes the first row that is pending with no owner and no blocker, until there is none."""

    def step(_):
        results = model.tool_results(lane)
        last = results[-1] if results else None
        if last and last.name == "TaskList":
            if len(results) == 1:
                together.wait(120)  # so that all of them go for the same row
            free = re.search(r"(?m)^#(\d+) \[pending\] \[gh#\d+\] Issue \d+$", last.text)
            return update(free[1], "in_progress") if free else Text("done")
        if last and not last.is_error and last.input["status"] == "in_progress":
            finished.append(int(last.input["taskId"]))
            return update(last.input["taskId"], "completed")
        return LIST

    model.script(*[step] * 60, lane=lane)


def test_four_agents_finish_six_issues_with_none_done_twice(claude, desk, model):
    issues, rig = desk.open(6), claude()
    desk.cli("pull")  # a start on a busy machine can then fall back on the cache
    lanes, together, finished = [f"worker-{n}" for n in range(4)], threading.Barrier(4), []
    for lane in lanes:
        worker(model, lane, together, finished)
    rig.run("--version")  # the first run writes a file that all of them read
    assert [run.returncode for run in at_once(rig.run_print, lanes)] == [0] * 4

    assert sorted(finished) == [1, 2, 3, 4, 5, 6]
    denials = [one.text for lane in lanes for one in model.tool_results(lane) if one.is_error]
    assert len(denials) >= 3 and all("so leave it" in text for text in denials)
    desk.cli("sync", "--all")  # a Stop on a busy machine may leave its push for later
    assert {issue.state for issue in issues} == {"CLOSED"}
    assert sum(name == "closeIssue" for name, _ in desk.github.applied) == 6


def test_task_list_shows_why_an_issue_is_not_free(claude, desk, model):
    assigned, outside, elsewhere, doomed = desk.open(4)
    assigned.assign("colleague")
    outside.blockers.append(desk.repo.open("Unlabelled", labels=()))
    blocker = desk.github.repository("other/lib").open("Theirs")
    elsewhere.blockers.append(blocker)
    doomed.blockers.append(blocker)
    desk.cli("pull")
    model.script(
        LIST,
        ToolUse("TaskGet", {"taskId": "3"}),
        ToolUse("TaskUpdate", {"taskId": "3", "activeForm": "Waiting"}),
        update(4, "deleted"),
        LIST,
        Text("done"),
    )
    assert claude().run_print("look").returncode == 0

    before, *_, after = results = model.tool_results()
    assert not any(result.is_error for result in results)
    rows = [
        "#1 [pending] [gh#1] Issue 1 (not free: assigned to colleague)",
        "#2 [pending] [gh#2] Issue 2 [blocked by #5]",
        "#3 [pending] [gh#3] Issue 3 [blocked by #other/lib#1]",
        "#4 [pending] [gh#4] Issue 4 [blocked by #other/lib#1]",
    ]
    assert (before.text.splitlines()[:4], re.findall(r"(?m)^#\d.*", after.text)) == (rows, rows[:3])
    assert desk.github.applied == []
