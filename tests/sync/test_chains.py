"""A blocker that only waits to land does not block in the checkout that has its work."""

import pytest

from tests.support.agents import denial, ready
from tests.support.desk import Desk
from tests.support.workshop import Workshop

pytestmark = pytest.mark.usefixtures("unhurried")


@pytest.fixture
def shop(desk):
    """#2 waits for #1, whose work is a commit on the branch `first`."""
    shop = Workshop(desk).furnish()
    first, second = shop.begin(2)
    second.blockers.append(first)
    desk.cli("pull")
    shop.commit("first")
    return shop


@pytest.mark.parametrize("waits_for", ["landing", "review"])
def test_the_chain_flows_where_the_work_is_and_nowhere_else(shop, tmp_path, forker, waits_for):
    desk = shop.desk
    if waits_for == "review":
        shop.sh("git push -q origin first")
        desk.repo.open_pr("", "Fixes #1", "first")
    assert "stays open" in shop.finish().user
    assert "#2 unblocked" in desk.pull().model
    assert (ready(desk), desk.task(2)["blockedBy"]) == ([2], ["1"])

    beside = desk.other("beside", CLAUDE_PID="1")
    beside.start()
    assert (ready(beside), "1" in beside.task(2)["blockedBy"]) == ([2], False)

    apart = shop.in_worktree("apart").desk
    apart.start()
    assert ready(apart) == [] and "waits for #1" in denial(apart, 2)
    assert "waits for #1" in denial(desk.other(desk.session, apart.cwd), 2)
    assert ready(Desk(tmp_path / "another machine", desk.github, forker)) == []

    shop.sh("git checkout -q main")
    assert "waits for #1" in denial(desk, 2)
    shop.sh("git checkout -q first")
    assert desk.cli("next", "--json").json["issue"] == 2
    desk.prompt()
    shop.write("version = 2")
    assert "unblocked" not in desk.pull().model


def test_work_that_waits_to_land_has_the_label_unless_a_person_takes_it_off(shop):
    issue = shop.desk.repo.issues[1]
    shop.finish()
    assert "in-progress" in issue.labels
    issue.unlabel("in-progress")
    shop.desk.cli("sync")
    assert "in-progress" not in issue.labels


def test_a_run_never_builds_on_it(shop):

    shop.finish()
    assert ready(shop.desk) == [2]
    assert shop.desk.run("run", "--dry-run", "--json").json["issues"] == []


@pytest.mark.parametrize("why", ["a failed check", "a request for changes"])
def test_work_that_is_not_finished_still_blocks(shop, why):
    desk = shop.desk
    shop.sh("git push -q origin first")
    pull = desk.repo.open_pr("", "Fixes #1", "first")
    if why == "a failed check":
        desk.cli("verify", "--", "false", code=1)
    shop.finish()
    if why == "a request for changes":
        pull.review("CHANGES_REQUESTED", body="Not so.")
    desk.cli("pull")
    assert 2 not in ready(desk)


def test_git_is_asked_only_about_an_issue_that_blocks_another(shop):
    shop.finish()
    other = shop.desk.other("beside", CLAUDE_PID="1")
    other.start()
    calls = Workshop(other).spy_on_git()
    other.cli("pull")
    assert any("status" in call for call in calls())
    shop.desk.repo.issues[2].blockers.clear()
    other.cli("pull")
    assert not any("status" in call for call in calls())
