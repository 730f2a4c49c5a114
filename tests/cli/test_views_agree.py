"""`list`, `show`, `doctor N`, the opening list and the task files say the same of every issue."""

import os
import random
import re

import pytest

pytestmark = pytest.mark.usefixtures("unhurried")


ISSUES = 8
BY_REASON = {"in_review": "in review", "assigned": "assigned", "waiting": "needs input"}
SPOKEN = {"done": "done but still open", "in_progress": "in progress"}
SETTINGS = ["", 'milestone = "Now"', "max_tasks = 5"]


def generate(desk, seed):
    dice, issues = random.Random(seed), desk.open(ISSUES)
    outside = desk.repo.open("Unlabelled", labels=[])
    elsewhere = desk.github.repository("acme/other").open("Elsewhere")
    desk.settings(SETTINGS[seed % len(SETTINGS)])

    def change(issue):
        other = dice.choice([one for one in issues if one is not issue])
        dice.choice(
            [
                lambda: issue.blockers.append(other),
                lambda: issue.blockers.append(dice.choice([outside, elsewhere])),
                lambda: setattr(issue, "parent", other),
                lambda: issue.assign(dice.choice(["you", "someone"])),
                lambda: issue.label("blocked"),
                lambda: issue.label("in-progress"),
                lambda: desk.repo.open_pr("Fix", f"Fixes #{issue.number}"),
                issue.close,
            ]
        )()

    for issue in issues:
        issue.milestone = dice.choice(["Now", "Now", "Now", "Later"])
    for issue in dice.sample(issues, 3):
        change(issue)
    desk.start()
    started, held, unpushed = dice.sample(list(desk.tasks()), 3)
    desk.edit(started, status="in_progress")
    desk.repo.open_pr("Fix", f"Fixes #{held}")
    desk.edit(held, status="completed")
    desk.stop()
    desk.edit(unpushed, status="completed")
    for issue in dice.sample(issues, 3):
        change(issue)
    desk.cli("pull")


def is_free(task, tasks):
    """As a model reads TaskList, which hides completed blockers."""
    blockers = [id for id in task["blockedBy"] if tasks.get(id, {}).get("status") != "completed"]
    held = task.get("owner", "").startswith("not free: ")
    return task["status"] == "pending" and not blockers and not held


@pytest.mark.parametrize("seed", range(3 * int(os.environ.get("PYTEST_MORE_SEEDS", "1"))))
def test_every_view_agrees_on_every_issue(desk, seed):
    generate(desk, seed)
    opening = dict(re.findall(r'(?m)^#(\d+) "Issue \d+": (.*)$', desk.start("resume").model))
    listed = {row["number"]: row for row in desk.cli("list", "--json").json["issues"]}
    tasks = desk.tasks()
    assert len({row["state"] for row in listed.values()}) > 1

    for number in range(1, ISSUES + 1):
        shown, task = desk.cli("show", number, "--json").json, tasks.get(str(number))
        state, note = shown["state"], shown["note"]
        doctor = desk.run("doctor", number, "--json", CLAUDE_CODE_SESSION_ID=desk.session).json
        (said,) = (one["detail"] for one in doctor["checks"] if one["name"] == f"issue #{number}")
        assert shown["task"] == (task and task["id"])
        assert (state == "closed") == (desk.repo.issues[number].state == "CLOSED")
        if state in ("closed", "left_out"):
            assert number not in listed and str(number) not in opening
            assert ("closed" if state == "closed" else note) in said
            assert not task or not is_free(task, tasks)
            continue

        assert listed[number].items() <= shown.items()
        words = BY_REASON.get(shown["reason"], state.replace("_", " "))
        assert words in said and note in said
        assert said.startswith(f"it is task {number}") == bool(task)
        if task or str(number) in opening:
            assert opening[str(number)].startswith(SPOKEN.get(state, words))
            assert note in opening[str(number)]
        if task:
            assert (task["status"] == "completed") == (state == "done")
            assert is_free(task, tasks) == (state == "ready"), (task, shown)
