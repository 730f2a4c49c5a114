"""The rules of docs/sync.md as a table. Each row starts from a list in step with #1, #2 and #3."""

from typing import NamedTuple

import pytest

from tasksync.github.model import Issue, Link
from tasksync.lists.model import Entry
from tasksync.lists.peers import Peers
from tests.support.scene import PULL, REPO, Scene


class Row(NamedTuple):
    story: object
    actions: str = ""  # "kind number", in the plan's order
    told: tuple = ()  # a part of each line for the model or the user
    then: object = lambda scene: True  # what holds afterwards


def status(id, expected):
    return lambda scene: scene.tasks[str(id)].status == expected


def edges(id, blocked_by=(), blocks=()):
    return lambda s: (s.tasks[str(id)].blocked_by, s.tasks[str(id)].blocks) == (blocked_by, blocks)


def both(*checks):
    return lambda scene: all(check(scene) for check in checks)


def own(scene):
    return scene.task(
        1, owner="me", rest={"activeForm": "Doing"}, metadata={"mine": 1}, blocks=("1001",)
    )


OWNERSHIP = {
    "nothing changed": Row(lambda s: s),
    "an opened issue becomes a task": Row(
        lambda s: s.issue(4),
        "create_task 4",
        ['#4 opened: "Title 4"'],
        lambda s: set(s.tasks["4"].metadata) == {"github_issue", "github_repo", "body_sha", "pushed_state"},
    ),
    "a closed issue never becomes a task": Row(lambda s: s.issue(4, open=False)),
    "the subject follows the title": Row(
        lambda s: s.task(1, subject="[gh#1] Mine").issue(1, title="New"),
        "update_task 1",
        ["#1 retitled"],
        lambda s: s.tasks["1"].subject == "[gh#1] New",
    ),
    "a local subject stays while only the body changes": Row(
        lambda s: s.task(1, subject="Mine").issue(1, body="New"),
        "update_task 1",
        then=lambda s: s.tasks["1"].subject == "Mine" and "\nNew\n" in s.tasks["1"].description,
    ),
    "a local description stays while only the title changes": Row(
        lambda s: s.settings(comment=False).note(1, "Mine").issue(1, title="New"),
        "update_task 1",
        ["#1 retitled"],
        lambda s: s.tasks["1"].description.endswith("Mine"),
    ),
    "a body edit is told if the work is in progress": Row(
        lambda s: s.start(1).sync().issue(1, body="New"), "update_task 1", ["#1 edited"]
    ),
    "closed on GitHub completes the task": Row(
        lambda s: s.issue(1, open=False, state_reason="not_planned"),
        "update_task 1",
        ["#1 closed as not planned"],
        both(status(1, "completed"), lambda s: s.tasks["1"].metadata["state_reason"] == "not_planned"),
    ),
    "a closed issue's task is always completed": Row(
        lambda s: s.issue(1, open=False).sync().start(1), "update_task 1", then=status(1, "completed")
    ),
    "reopened on GitHub sets pending": Row(
        lambda s: s.issue(1, open=False).sync().issue(1, open=True, reopened="E1"),
        "update_task 1",
        ["#1 reopened"],
        both(status(1, "pending"), lambda s: s.tasks["1"].metadata["pushed_state"] == "open"),
    ),
    "with no change the local status stays": Row(lambda s: s.start(1).sync(), then=status(1, "in_progress")),
    "a blocker is an edge on both sides": Row(
        lambda s: s.issue(2, blockers=(Link(1),)),
        "update_task 1, update_task 2",
        then=both(edges(2, blocked_by=("1",)), edges(1, blocks=("2",))),
    ),
    "a removed dependency goes from both sides": Row(
        lambda s: s.issue(2, blockers=(Link(1),)).sync().issue(2, blockers=()),
        "update_task 1, update_task 2",
        ["#2 unblocked"],
        both(edges(1), edges(2)),
    ),
    "a blocker elsewhere or unlabelled is an edge by its number": Row(
        lambda s: s.issue(2, blockers=(Link(1, elsewhere="other/lib"), Link(77), Link(78, open=False))),
        "update_task 2",
        then=edges(2, blocked_by=("other/lib#1", "77")),
    ),
    "a blocker that loses the label still blocks": Row(
        lambda s: s.issue(2, blockers=(Link(1),)).start(1).sync().unlabel(1),
        "update_task 2, update_task 1",
        ["#1 is no longer tracked"],
        both(edges(1), edges(2, blocked_by=("gh-1",))),
    ),
    "an edge to a wiped blocker does not dangle": Row(
        lambda s: s.issue(2, blockers=(Link(1),)).issue(1, open=False).sync().remove(1),
        "update_task 2",
        then=edges(2),
    ),
    "a parent waits for its sub-issue": Row(
        lambda s: s.issue(2, parent=Link(1)),
        "update_task 1, update_task 2",
        then=both(edges(1, blocked_by=("2",)), lambda s: s.tasks["2"].metadata["parent"] == 1),
    ),
    "unless that would close a cycle": Row(
        lambda s: s.issue(2, blockers=(Link(1),)).issue(3, blockers=(Link(2),), parent=Link(1)),
        "update_task 1, update_task 2, update_task 3",
        then=edges(1, blocks=("2",)),
    ),
    "what the list owns survives every change": Row(
        lambda s: own(s).issue(1, title="New", body="New", open=False),
        "update_task 1",
        ["#1 closed"],
        lambda s: own(Scene()).tasks["1"][4:7] == s.tasks["1"][4:7]
        and (s.tasks["1"].metadata["mine"], s.tasks["1"].rest) == (1, {"activeForm": "Doing"}),
    ),
    "in a team the lead owns a new task": Row(
        lambda s: s.set(binding=s.binding._replace(team=True)).issue(4),
        "create_task 4",
        ["#4 opened"],
        lambda s: s.tasks["4"].owner == "team-lead",
    ),
    "an untouched task goes with the label": Row(lambda s: s.unlabel(1), "remove_task 1", ["#1 is no longer"]),
    "a touched one stays": Row(lambda s: own(s).unlabel(1), told=["stays as a local one"]),
    "and is tied again": Row(
        lambda s: own(s).unlabel(1).sync().issue(1, title="Back"),
        "update_task 1",
        ["#1 is tracked again"],
        lambda s: s.tasks["1"].subject == "[gh#1] Back",
    ),
    "an issue in neither set is unknown": Row(lambda s: s.unknown(1)),
    "a missing file alone is refilled": Row(lambda s: s.remove(1), "create_task 1"),
    "a deleted task closes nothing and stays away": Row(lambda s: s.remove(1).journal("deleted", 1)),
    "until its issue changes": Row(
        lambda s: s.remove(1).journal("deleted", 1).sync().issue(1, body="New"), "create_task 1"
    ),
    "a taken id is left alone": Row(
        lambda s: s.task(4).issue(4),
        "create_task 4",
        ["#4 opened", "#4 is task 1001"],
        lambda s: (s.tasks["4"].subject, s.tasks["1001"].issue) == ("Local", 4),
    ),
    "a lost snapshot is rebuilt from the tasks": Row(lambda s: s.start(1).sync().forget(), then=status(1, "in_progress")),
    "an unreadable file is left alone": Row(
        lambda s: s.remove(1).store(unreadable=frozenset("1")).issue(1, title="New"), told=["1.json is not JSON"]
    ),
    "an unknown layout stops every write": Row(
        lambda s: s.store(foreign="7").issue(1, title="New").issue(4), told=["unknown layout"] * 2
    ),
    "over max_tasks: keep, then dependency order, oldest first": Row(
        lambda s: s.settings(max_tasks=4).issue(4, blockers=(Link(6),)).issue(5).issue(6),
        "create_task 5",
        ["#5 opened", "2 issues left out"],
    ),
    "filters leave issues out": Row(
        lambda s: s.settings(assignee="@me", milestone="V1").issue(1, assignees=("you",), milestone="v1").issue(2, assignees=("you",)),
        "remove_task 2, remove_task 3",
        ["#2 is no longer tracked", "#3 is no longer tracked"],
    ),
    "relabelled, and taken": Row(
        lambda s: s.issue(1, labels=("bug",)).issue(2, in_progress=True, progress_by="maintainer"),
        "update_task 2",
        ['#1 relabelled +"bug"', "#2 taken by maintainer"],
        lambda s: s.tasks["2"].owner == "not free: in progress by maintainer",
    ),
    "a comment is news only while in progress here": Row(
        lambda s: s.start(1).sync().issue(1, comments=2).issue(2, comments=1), told=["#1 has 2 new comments"]
    ),
}  # fmt: skip

PUSH = {
    "a completion closes": Row(lambda s: s.complete(1), "close 1"),
    "the label stays until it has": Row(lambda s: s.start(1).sync().complete(1), "close 1"),
    "and then goes": Row(
        lambda s: s.apply(s.start(1).sync().complete(1).plan().mutations), "update_task 1, unlabel 1"
    ),
    "its own close is no news, but what it frees is": Row(
        lambda s: s.issue(2, blockers=(Link(1),)).sync().complete(1).plan() and s.issue(1, open=False),
        "update_task 1",
        ["#2 unblocked"],
    ),
    "the journal alone is enough": Row(lambda s: s.remove(1).journal("completed", 1), "close 1"),
    "even with no snapshot": Row(lambda s: s.remove(1).journal("completed", 1).forget(), "close 1"),
    "deleting a completed task does not withdraw": Row(
        lambda s: s.remove(1).journal("completed", 1).journal("deleted", 1), "close 1"
    ),
    "going back to pending does": Row(lambda s: s.journal("completed", 1)),
    "no close if pushed_state says closed": Row(
        lambda s: s.complete(1).task(1, metadata={"pushed_state": "closed"}), "update_task 1", ["#1 reopened"]
    ),
    "no write without a read in this run": Row(lambda s: s.complete(1).start(2).set(fresh=frozenset())),
    "a reopening between two pulls wins": Row(
        lambda s: s.complete(1).issue(1, reopened="E1"),
        "update_task 1",
        ["#1 reopened", "#1 stays open"],
        status(1, "pending"),
    ),
    "and so does one after a lost reply": Row(
        lambda s: s.complete(1).plan() and s.issue(1, reopened="E1"),
        "update_task 1",
        ["#1 reopened", "#1 stays open"],
    ),
    "completing anew closes": Row(lambda s: s.issue(1, reopened="E1").sync().complete(1), "close 1"),
    "a lagging read is no reopening": Row(
        lambda s: s.complete(1).sync().issue(1, open=True), then=status(1, "completed")
    ),
    "the user hears of it even if the task file is unreadable": Row(
        lambda s: s.remove(1).journal("completed", 1).store(unreadable=frozenset("1")).issue(1, reopened="E1"),
        told=["#1 stays open", "1.json is not JSON"],
    ),
    "an unlabelled issue is never closed": Row(
        lambda s: s.complete(1).unlabel(1), told=["no longer tracked", "was not closed"]
    ),
    "the user is told even if it was last seen closed": Row(
        lambda s: s.issue(1, open=False).sync().unlabel(1).journal("started", 1), told=["was not closed"]
    ),
    "a completion that was given up does not close when the label returns": Row(
        lambda s: s.complete(1).unlabel(1).sync().issue(1), "update_task 1", ["has the label again"]
    ),
    "a label that does not exist drops no completion": Row(
        lambda s: s.complete(1).unlabel(1).github(label=None), "hold 1", ["there is no label"]
    ),
    "forged metadata grants nothing": Row(
        lambda s: s.task(1001, subject="[gh#2] X", status="completed", metadata=s.tasks["2"].metadata)
    ),
    "an open pull request holds": Row(
        lambda s: s.complete(1).issue(1, open_pulls=(PULL,)), "hold 1", [PULL], status(1, "completed")
    ),
    "a hold is told once": Row(lambda s: s.complete(1).issue(1, open_pulls=(PULL,)).sync(), "hold 1"),
    "always does not wait for it": Row(
        lambda s: s.settings(close="always").complete(1).issue(1, open_pulls=(PULL,)), "close 1"
    ),
    "closed unmerged, the task is pending again": Row(
        lambda s: s.complete(1).issue(1, open_pulls=(PULL,)).sync().remove(1).issue(1, open_pulls=(), closed_pulls=(PULL,)),
        "create_task 1",
        ["closed unmerged", "#1 stays open"],
        status(1, "pending"),
    ),
    "merged without closing it, it is closed": Row(
        lambda s: s.complete(1).issue(1, open_pulls=(PULL,)).sync().issue(1, open_pulls=(), merged_pulls=(PULL,)),
        "close 1",
    ),
    "never holds": Row(lambda s: s.settings(close="never").complete(1), "hold 1", ["never"]),
    "landed holds": Row(
        lambda s: s.settings(close="landed").complete(1).set(unlanded={1: "dirty"}), "label 1, hold 1", ["dirty"]
    ),
    "until it has": Row(lambda s: s.settings(close="landed").complete(1).set(unlanded={1: ""}), "close 1"),
    "push = false writes nothing": Row(
        lambda s: s.settings(push=False).complete(1).start(2).note(3, "Hi"), "hold 1", ["`push` is off"]
    ),
    "no rights keeps the completion": Row(
        lambda s: s.github(permission="READ").complete(1), "refuse 1", ["pull-only"], status(1, "completed")
    ),
    "over max_closes none is made": Row(
        lambda s: s.settings(max_closes=1).complete(1).complete(2), "refuse 1, refuse 2", ["--force"] * 2
    ),
    "until forced": Row(
        lambda s: s.settings(max_closes=1).complete(1).complete(2).sync().set(request=s.request._replace(force=True)),
        "close 1, close 2",
    ),
    "a completion held elsewhere keeps the issue out": Row(
        lambda s: s.issue(4).set(peers=Peers({4: [Entry("completed", REPO.key, 4, 1, held="never")]}))
    ),
    "but not past a reopening": Row(
        lambda s: s.issue(4, reopened="E1").set(peers=Peers({4: [Entry("completed", REPO.key, 4, 1)]})),
        "create_task 4",
        ["#4 opened"],
    ),
    "a start labels": Row(lambda s: s.start(1), "label 1"),
    "and assigns if asked": Row(lambda s: s.settings(assign=True).start(1), "assign 1, label 1"),
    "and creates the label if it may": Row(lambda s: s.github(progress_label=None).start(1), "create_label 1, label 1"),
    "or says that it may not": Row(
        lambda s: s.github(progress_label=None, permission="TRIAGE").start(1), told=["tasksync init"]
    ),
    "a person's removal stands": Row(lambda s: s.start(1).sync().issue(1, in_progress=False)),
    "even after a lost reply": Row(lambda s: s.start(1).plan() and s.issue(1, progress_event="E1")),
    "and over a start that was not pushed yet": Row(
        lambda s: s.start(1).journal("started", 1).issue(1, progress_event="E1", progress_at=s.now + 1)
    ),
    "a label that was not applied is sent again": Row(lambda s: s.start(1).plan() and s, "label 1"),
    "a closed issue is never labelled": Row(lambda s: s.start(1).issue(1, open=False), "update_task 1", ["closed"]),
    "a release takes its own label off": Row(
        lambda s: s.start(1).sync().task(1, status="pending"), "update_task 1, unlabel 1"
    ),
    "but not another's": Row(
        lambda s: s.issue(1, in_progress=True, progress_by="maintainer").start(1).sync().task(1, status="pending"),
        "update_task 1",
    ),
    "starting a step labels": Row(lambda s: s.step(1001, 1, "in_progress"), "label 1", then=status(1, "pending")),
    "completing a step neither closes nor releases": Row(
        lambda s: s.step(1001, 1, "in_progress").sync().step(1001, 1, "completed")
    ),
    "an edit is a comment": Row(lambda s: s.note(1, "Found it"), "comment 1"),
    "even if a pull overwrites it": Row(lambda s: s.note(1, "Found it").issue(1, body="New"), "update_task 1, comment 1"),
    "a removal is none": Row(lambda s: s.task(1, description="")),
    "a secret withholds it": Row(lambda s: s.note(1, "Use ghp_" + "a1" * 18), told=["secret"]),
}  # fmt: skip


@pytest.mark.parametrize("name", OWNERSHIP | PUSH)
def test_rule(name):
    row = (OWNERSHIP | PUSH)[name]
    scene = row.story(Scene())
    made = scene.plan()

    assert ", ".join(f"{action.kind} {action.issue}" for action in made.actions()) == row.actions
    assert len(made.all_lines) == len(row.told), made.all_lines
    assert all(part in line.text for part, line in zip(row.told, made.all_lines, strict=True))
    assert row.then(scene)
    if not made.mutations:
        again = scene.plan()
        assert ([c for c in again.changes if c.writes_task], again.all_lines) == ([], [])


@pytest.mark.parametrize(
    ("highest", "mark"), [(3, 1_000), (500, 1_000), (501, 10_000), (60_000, 10**6)]
)
def test_the_mark_clears_the_issues(highest, mark):
    assert Scene().github(highest=highest).plan().high_water == mark


def test_a_chain_of_5000_needs_no_stack():
    chain = {n: Issue(n, blockers=(Link(n + 1),), parent=Link(n + 1)) for n in range(1, 5_001)}
    scene = Scene().settings(max_tasks=5_000).github(issues=chain).sync()
    assert (len(scene.tasks), scene.tasks["2500"].blocked_by) == (5_000, ("2501",))
