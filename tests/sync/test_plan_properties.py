"""What holds of the pure plan after any story."""

import copy
import os
import random
from collections import Counter

import pytest

from tasksync.github.model import Link
from tests.support.desk import contents
from tests.support.scene import PULL, Scene

MORE = int(os.environ.get("PYTEST_MORE_SEEDS", "1"))  # a factor, for a longer hunt
SEEDS = range(250 * MORE)


def moves(scene, dice):
    number, other = dice.sample(range(1, 6), 2)
    word = f"word{dice.randrange(1000)}"
    on_github = {
        "open": lambda: scene.issue(number),
        "retitle": lambda: scene.issue(number, title=word),
        "edit": lambda: scene.issue(number, body=word),
        "close": lambda: scene.issue(number, open=False),
        "reopen": lambda: scene.issue(number, open=True, reopened=word),
        "unlabel": lambda: scene.unknown(number).github(
            gone={**scene.backlog.gone, number: "it does not carry the label"}
        ),
        "block": lambda: scene.issue(number, blockers=(Link(other),)),
        "block from outside": lambda: scene.issue(number, blockers=(Link(77),)),
        "unblock": lambda: scene.issue(number, blockers=()),
        "pull request": lambda: scene.issue(number, open_pulls=(PULL,)),
        "merge": lambda: scene.issue(number, open_pulls=(), merged_pulls=(PULL,)),
        "assign": lambda: scene.issue(number, assignees=(dice.choice(["you", "someone"]),)),
        "label as blocked": lambda: scene.issue(number, labels=("blocked",)),
        "take": lambda: scene.issue(
            number, in_progress=True, progress_by="someone", progress_event=word
        ),
        "give back": lambda: scene.issue(number, in_progress=False),
        "settings": lambda: scene.settings(
            max_tasks=dice.choice([2, 50]),
            assign=dice.random() < 0.3,
            close=dice.choice(["always", "unless-pr", "never"]),
        ),
        "sync": scene.sync,
    }
    if str(number) not in scene.tasks:
        return on_github
    return on_github | {
        "start": lambda: scene.start(number),
        "complete": lambda: scene.complete(number),
        "complete and wipe": lambda: scene.journal("completed", number).remove(number),
        "release": lambda: scene.task(number, status="pending"),
        "delete": lambda: scene.journal("deleted", number).remove(number),
        "note": lambda: scene.note(number, word),
        "step": lambda: scene.step(1100 + number, number, dice.choice(["pending", "in_progress"])),
        "own task": lambda: scene.task(1001, subject=word, blocked_by=(str(number),)),
        "claim": lambda: scene.task(
            number, owner="me", rest={"activeForm": word}, metadata={"mine": word}, blocks=("1001",)
        ),
    }


def story(seed):
    scene, dice = Scene(), random.Random(seed)
    for _ in range(dice.randint(1, 25)):
        possible = moves(scene, dice)
        print(seed, name := dice.choice(list(possible)))
        possible[name]()
    return scene


def test_planning_after_applying_gives_nothing():
    reached = Counter()
    for seed in SEEDS:
        scene = story(seed)
        for _ in range(8):
            if not (mutations := scene.plan().mutations):
                break
            reached.update(mutation.kind for mutation in mutations)
            scene.apply(mutations)
        before, again = scene.local, scene.plan()
        assert [one for one in again.actions() if one.kind not in ("hold", "refuse")] == [], seed
        assert (again.all_lines, scene.local) == ([], before), seed
    assert min(reached[kind] for kind in ("close", "label", "unlabel", "comment")) >= 5, reached


def test_a_dry_plan_is_the_real_plan():
    for seed in SEEDS:
        real = story(seed)
        dry = copy.copy(real).set(request=real.request._replace(dry=True))
        assert dry.plan() == real.plan(), seed


def owned(task):
    edges = [id for id in (*task.blocks, *task.blocked_by) if id == "1001"]
    return task.owner, task.rest, task.metadata.get("mine"), edges


def test_what_the_list_owns_survives():
    claims = 0
    for seed in SEEDS:
        scene = story(seed)
        before = scene.tasks
        after = scene.sync().tasks
        for id, task in before.items():
            if int(id) > 1000:
                assert after[id] == task, seed
            elif "mine" in task.metadata:
                assert owned(after[id]) == owned(task), seed
                claims += 1
    assert claims >= 30


@pytest.mark.usefixtures("unhurried")
@pytest.mark.parametrize("seed", range(3 * MORE))
def test_a_dry_run_lists_exactly_the_real_runs_writes(desk, seed):
    """Through the command, since a close is followed by writes that only a second round plans."""
    dice, issues = random.Random(seed), desk.open(8)
    desk.settings("assign = true")
    desk.start()
    for number in dice.sample(range(1, 9), 4):
        desk.edit(number, status="in_progress")
    desk.cli("push")
    for issue in issues:
        other = dice.choice([one for one in issues if one is not issue])
        desk.edit(issue.number, status=dice.choice(["pending", "in_progress", *["completed"] * 2]))
        if dice.random() < 0.4:
            desk.edit(issue.number, description=desk.task(issue.number)["description"] + "\nNote")
        match dice.randrange(10):
            case 0:
                issue.close()
            case 1:
                desk.repo.open_pr("Fix", f"Fixes #{issue.number}")
            case 2:
                issue.unlabel("tasklist")
            case 3:
                issue.parent = other
            case 4:
                issue.blockers.append(other)

    def actions(*flags):
        (listed,) = desk.cli("sync", "--json", *flags).json["lists"]
        return [(one["kind"], one["issue"], one["reason"]) for one in listed["actions"]]

    desk.github.applied.clear()
    before, planned = contents(desk.config), actions("--dry-run")
    assert (desk.github.applied, contents(desk.config)) == ([], before)
    assert planned == actions()
    writes = [n for kind, n, _ in planned if not kind.endswith(("_task", "hold", "refuse"))]
    assert sorted(writes) == sorted(number for _, number in desk.github.applied) != []
