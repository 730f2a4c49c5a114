"""New work that comes out of an issue: `publish` with edges, and `expand`."""

import pytest

from tests.support import faults
from tests.support.desk import contents
from tests.support.views import PUSHY, is_harmless, logged, planned, standing

pytestmark = pytest.mark.usefixtures("unhurried")

EDGES = ("--parent", 1, "--blocks", 2, "--blocked-by", "#3")


@pytest.fixture
def task(desk):
    desk.open(3)
    desk.start()
    return desk.create("Follow-up to #1: add metrics", description="Count the calls.")


def edges(desk):
    issues = desk.repo.issues.values()
    return {
        x.number: (x.parent and x.parent.number, [y.number for y in x.blockers]) for x in issues
    }


TIED = {1: (None, []), 2: (None, [4]), 3: (None, []), 4: (1, [3])}


def test_it_gets_githubs_own_edges(desk, task):
    work = desk.cli("publish", task, *EDGES, "--json").json
    assert (work["issue"], work["task"], work["main"], edges(desk)) == (4, task, True, TIED)
    assert desk.repo.issues[4].title == "Follow-up to #1: add metrics"
    assert (desk.task(task)["blockedBy"], desk.task(2)["blockedBy"]) == (["3"], [task])
    assert (standing(desk, 2), planned(desk)) == (("blocked", "blocked"), [])
    kinds = [kind for kind, _, _ in logged(desk)]
    assert kinds == ["publish", "add_blocker", "add_blocker", "add_sub_issue"]


@pytest.mark.parametrize("flag", ["--parent", "--blocks", "--blocked-by"])
def test_edges_go_to_labelled_issues_only(desk, task, flag):
    desk.repo.open("Not ours", labels=())
    for number in (4, 99):
        assert f"#{number} is not an issue" in desk.cli("publish", task, flag, number, code=2).err
    assert desk.github.applied == []


def test_an_issue_cannot_be_on_both_sides(desk, task):
    desk.cli("publish", task, "--blocks", 2, "--blocked-by", 2, code=2)
    assert desk.github.applied == []


def test_the_origin_may_be_closed_already(desk, task):
    desk.finish(3)
    desk.cli("publish", task, "--blocked-by", 3)
    assert (edges(desk)[4], standing(desk, 4)) == ((None, [3]), ("ready", None))


@pytest.mark.parametrize(
    ("subject", "refused"),
    [
        ("Follow-up to #1: add metrics", False),
        ("Add metrics (followup of issue 1)", False),
        ("Add metrics, split off from #1", False),
        ("Fix #1", True),
    ],
)
def test_a_follow_up_may_name_its_origin(desk, task, subject, refused):
    made = desk.create(subject)
    ran = desk.run("hook", stdin=desk.event("TaskCreated", task_id=made, task_subject=subject))
    assert ("already task 1" in ran.out + ran.err) == refused


def test_a_published_task_mentions_nobody_and_commands_no_bot(desk, task):
    desk.edit(task, subject="Ask @maintainer", description=PUSHY)
    desk.cli("publish", task)
    made = desk.repo.issues[4]
    assert is_harmless(made.title) and "maintainer" in made.title
    assert is_harmless(made.body) and "assign me" in made.body


def test_expand_keeps_namesakes_apart_and_the_text_whole(desk):
    body = "## Client\n- [ ] Add tests\n\n## Server\n- [ ] Add tests\n- [ ] Return `List<Item>`"
    desk.open(body=body)
    desk.start()
    steps = desk.cli("expand", 1, "--json").json["steps"]
    subjects = [step["subject"] for step in steps]
    assert subjects[:2] == ["[gh#1] Add tests (Client)", "[gh#1] Add tests (Server)"]
    assert "Return `List<Item>`" in desk.task(steps[2]["id"])["description"]
    assert desk.cli("expand", 1, "--json").json["steps"] == []


def test_expand_reads_the_whole_of_a_long_issue(desk):
    desk.open(body="- [ ] First\n\n" + "A line of a log.\n\n" * 2_000 + "- [ ] Last")
    steps = desk.cli("expand", 1, "--json").json["steps"]
    assert [step["subject"] for step in steps] == ["[gh#1] First", "[gh#1] Last"]


def test_expand_keeps_a_type_that_is_not_in_code(desk):
    desk.open(body="- [ ] Return List<Item> here")
    (step,) = desk.cli("expand", 1, "--json").json["steps"]
    assert "Return List<Item> here" in desk.task(step["id"])["description"]


def test_a_dry_run_shows_the_issue_and_writes_nothing(desk, task):
    before = contents(desk.home)
    shown = desk.cli("publish", task, *EDGES, "--dry-run", "--json").json
    assert (shown["title"], shown["body"]) == ("Follow-up to #1: add metrics", "Count the calls.")
    assert (shown["parent"], shown["blocks"], shown["blocked_by"]) == (1, [2], [3])
    assert "blocks #2" in desk.cli("publish", task, *EDGES, "--dry-run").out
    assert "#9 is not an issue" in desk.cli("publish", task, "--parent", 9, "--dry-run", code=2).err
    assert (contents(desk.home), desk.github.applied) == (before, [])


def test_status_shows_a_publication_until_it_is_finished(desk, task):
    faults.inject(desk.github, faults.lost_reply, faults.mutations, times=1)
    desk.cli("publish", task, code=3)
    assert desk.cli("status", "--json").json["lists"][0]["publishing"] == [task]
    assert f"tasksync publish {task} --list session-one" in desk.cli("status").out
    desk.cli("publish", task)
    assert desk.cli("status", "--json").json["lists"] == []
