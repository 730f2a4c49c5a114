"""From a plan to issues: `publish` with several tasks, and the views of what they wait for."""

import contextlib
import random

import pytest

from tasksync.fake_github.tracker import VIEWER
from tests.support import faults
from tests.support.desk import contents
from tests.support.machine.product import InProcess, dying_after, unpaced
from tests.support.views import logged, standing

pytestmark = pytest.mark.usefixtures("unhurried")

# A diamond, and each part's blockers. "Issue 2" is on GitHub from the start, like the epic.
PLAN = {"top": ["left", "right"], "left": ["base"], "right": ["base", "Issue 2"], "base": []}


def make_plan(desk):
    """Returns each task's id by its title."""
    desk.open(2)
    desk.start()
    ids = {title: desk.create(title) for title in PLAN} | {"Issue 2": "2"}
    for title, blockers in PLAN.items():
        for blocker in blockers:
            add_blocked_by(desk, ids[title], ids[blocker])
    return ids


def add_blocked_by(desk, waiting, blocker):
    desk.edit(waiting, blockedBy=[*desk.task(waiting)["blockedBy"], blocker])
    desk.edit(blocker, blocks=[*desk.task(blocker)["blocks"], waiting])


@pytest.fixture
def ids(desk):
    return make_plan(desk)


def parts(ids):
    return [ids[title] for title in PLAN]


def blockers(issue):
    return sorted(blocker.title for blocker in issue.blockers)


def assert_published(desk, ids, parent):
    made = list(desk.repo.issues.values())[2:]
    assert sorted(issue.title for issue in made) == sorted(PLAN)
    assert list(desk.tasks()) == ["1", "2", *parts(ids)]
    assert desk.repo.issues[1].blockers == []
    for issue in made:
        task = desk.task(ids[issue.title])
        assert (blockers(issue), issue.parent) == (sorted(PLAN[issue.title]), parent)
        assert (issue.labels, task["metadata"]["github_issue"]) == (["tasklist"], issue.number)
        assert sorted(task["blockedBy"]) == sorted(ids[title] for title in PLAN[issue.title])


def test_a_plan_becomes_an_epics_sub_issues(desk, ids):
    before = contents(desk.home)
    words = ("publish", *parts(ids), "--parent", 1)
    top, _, right, _ = desk.cli(*words, "--dry-run", "--json").json["tasks"]
    assert (top["blocked_by_tasks"], right["blocked_by"]) == ([ids["left"], ids["right"]], [2])
    assert f"waits for the issue of task {ids['base']}" in desk.cli(*words, "--dry-run").out
    assert (contents(desk.home), desk.github.applied) == (before, [])

    result = desk.cli(*words, "--json").json
    assert (result["task"], [task["issue"] for task in result["tasks"]]) == ("1001", [6, 4, 5, 3])
    assert_published(desk, ids, desk.repo.issues[1])
    assert [row["number"] for row in desk.cli("list", "--ready", "--json").json["issues"]] == [2, 3]

    desk.github.applied.clear()
    assert "It waits for #4, #5." in desk.cli(*words).out
    desk.cli("publish", ids["base"], ids["left"])  # nor do the edges that a pull made go back
    assert desk.github.applied == []


@pytest.mark.parametrize("seed", range(3))
def test_tasks_are_published_in_any_order_with_pulls_in_between(desk, ids, seed):
    order = random.Random(seed).sample(list(PLAN), len(PLAN))
    for at, title in enumerate(order):
        said = desk.cli("publish", ids[title]).out
        later = set(PLAN[title]).intersection(order[at:])
        assert {name for name in PLAN if f"waits for task {ids[name]} until" in said} == later
        desk.cli("pull")
    assert_published(desk, ids, None)


def test_each_write_loses_its_reply_and_no_issue_is_ready_before_its_edges(desk, ids):
    words, epic = ("publish", *parts(ids), "--parent", 1), desk.repo.issues[1]
    faults.inject(desk.github, faults.lost_reply, faults.mutations)
    for _ in range(4 + 5 + 4 + 4):  # issues, dependencies, sub-issues and labels
        assert "The same command finishes it" in desk.cli(*words, code=3).err
        if labelled := [issue for issue in list(desk.repo.issues.values())[2:] if issue.labels]:
            assert all(blockers(x) == sorted(PLAN[x.title]) and x.parent is epic for x in labelled)
            desk.cli("pull")
    assert f"tasksync publish {' '.join(parts(ids))} --list" in desk.cli("status").out
    desk.cli(*words)
    assert_published(desk, ids, epic)
    assert [issue for kind, issue, _ in logged(desk) if kind == "publish"] == [3, 4, 5, 6]


class Unwatched:
    def watching(self, out):
        return contextlib.nullcontext()


@pytest.mark.parametrize("writes", range(8, 69, 12))  # a whole run has 69
def test_after_a_kill_the_same_command_finishes_the_job(tmp_path, github, writes):
    desk = InProcess(tmp_path / "killed", github, Unwatched())
    ids = make_plan(desk)
    words = ("publish", *parts(ids), "--parent", "1", "--session", desk.session)
    with unpaced():
        with dying_after(writes):
            desk.run(*words)
        desk.run("pull", "--session", desk.session)
        assert desk.run(*words).code == 0
        desk.run("pull", "--session", desk.session)
    assert_published(desk, ids, desk.repo.issues[1])


def test_a_task_that_is_an_issue_gets_its_edges(desk):
    first, second, third = desk.open(3)
    desk.start()
    assert "It waits for #1." in desk.cli("publish", 2, "--blocked-by", 1).out
    assert (second.blockers, desk.task(2)["blockedBy"]) == ([first], ["1"])
    assert "would wait in a circle" in desk.cli("publish", 1, "--blocked-by", 2, code=2).err
    assert "its own parent" in desk.cli("publish", 1, "--parent", 1, code=2).err

    second.blockers.clear()  # a maintainer's word, which the list has yet to see
    add_blocked_by(desk, "2", "3")
    desk.cli("publish", 2)
    assert (second.blockers, desk.task(2)["blockedBy"]) == ([third], ["3"])


@pytest.mark.parametrize("trouble", ["circle", "secret", "no task"])
def test_one_bad_task_keeps_all_from_being_published(desk, ids, trouble):
    if trouble == "circle":
        add_blocked_by(desk, ids["base"], ids["top"])
    desk.edit(ids["top"], description=desk.github.token * (trouble == "secret"))
    more = ["77"] * (trouble == "no task")
    said = desk.cli("publish", *parts(ids), *more, code=1 if trouble == "secret" else 2).err
    assert (trouble in said, desk.github.applied) == (True, [])


def test_a_retry_labels_no_copy_and_puts_no_label_back(desk, ids):
    desk.repo.permission = None  # as for an app, whose issues cannot be asked for by its login
    faults.inject(desk.github, faults.lost_reply, faults.mutations, times=1)
    desk.cli("publish", ids["base"], code=3)
    ours = desk.repo.issues[3]
    copy = desk.repo.open("base", ours.body, labels=(), author="stranger")
    faults.inject(desk.github, faults.lost_reply, faults.mutations, times=1)
    desk.cli("publish", ids["base"], code=3)
    assert (ours.author, ours.labels, copy.labels) == (VIEWER, ["tasklist"], [])
    ours.unlabel("tasklist")
    assert "took the label off #3" in desk.cli("publish", ids["base"], code=1).err
    assert ours.labels == []


def test_check_warns_of_a_dependency_that_is_only_in_words(desk):
    blocker, closed = desk.open(2)
    closed.close()
    desk.repo.open("Unlabelled", "UNVOUCHED", labels=())
    warned = {
        "Blocked by #1": "#1",
        "**Depends on:** #1, #2 and #3.": "#1, #3",
        "## Blocked by\r\n- [ ] https://github.com/acme/widgets/issues/1\r\n- #3": "#1, #3",
    }
    silent = ["Depends on #2", "Not blocked by #1", "`blocked by #1`", "Depends on #99", "See #1"]
    bodies = {desk.repo.open("Says", body).number: body for body in (*warned, *silent)}
    desk.repo.open("Linked", "Blocked by #1").blockers.append(blocker)
    found = desk.cli("check", "--json").json["findings"]
    assert {finding["code"] for finding in found} == {"unlinked-blocker"}
    named = {
        bodies[x["issue"]]: x["message"].split("waits for ")[1].split(", but")[0] for x in found
    }
    assert (named, standing(desk, 4)) == (warned, ("ready", None))


def test_graph_draws_blockers_that_are_outside_the_backlog(desk):
    first, second = desk.open(2)
    first.blockers.append(desk.github.repository("other/lib").open("UNVOUCHED"))
    second.blockers.append(desk.repo.open("UNVOUCHED", labels=()))
    assert desk.cli("graph").out.splitlines()[1:] == [
        "· other/lib#1 (outside this backlog)",
        "└─ ◌ #1 Issue 1",
        "· #3 (outside this backlog)",
        "└─ ◌ #2 Issue 2",
    ]
    drawn = desk.cli("graph", "--format", "mermaid").out
    assert 'elsewhere1["other#47;lib#35;1 ' in drawn and "elsewhere1 --> n1" in drawn
    assert desk.cli("graph", "--json").json["issues"][0]["waits_elsewhere"] == ["other/lib#1"]
