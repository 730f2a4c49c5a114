"""State follows a repository by its id."""

import pytest

from tests.support.desk import NOTHING, REPO

pytestmark = pytest.mark.usefixtures("unhurried")


def rename(desk):
    desk.github.rename(desk.repo, "acme/gadgets")
    desk.git("remote", "set-url", "origin", "https://github.com/acme/gadgets.git")


@pytest.mark.parametrize("by", ["the same session", "a resumed session", "a new session", "sync"])
def test_a_completion_from_before_a_rename_closes(desk, by):
    desk.open(2)
    desk.start()
    desk.update(1, "completed", background=False)
    if by != "the same session":
        desk.other(desk.session, GH_TOKEN="expired").end()
    rename(desk)
    if by == "sync":
        assert desk.run("sync", "--all").code == 0
    else:
        desk = desk.other("new") if by == "a new session" else desk
        if by != "the same session":
            desk.start("resume" if by == "a resumed session" else "startup")
        desk.stop()
    assert desk.github.applied == [("closeIssue", 1)]
    desk.start("resume")
    desk.finish(2)
    assert desk.github.applied == [("closeIssue", 1), ("closeIssue", 2)]


def test_a_live_list_goes_on_after_another_session_has_moved_it(desk):
    _, second = desk.open(2)
    desk.start()
    pull = desk.repo.open_pr("Fix", "Fixes #1", base="main")
    desk.finish(1)
    desk.update(2, "in_progress")
    rename(desk)
    desk.other("new").start()
    assert desk.task(2)["metadata"]["github_repo"] == "acme/gadgets"
    assert desk.pull() == NOTHING
    assert desk.statuses() == {1: "completed", 2: "in_progress"}
    pull.merge()
    desk.finish(2)
    assert (second.state, second.labels) == ("CLOSED", ["tasklist"])
    assert desk.cli("log", "--json").json["entries"][0]["action"] == "label"


def test_a_hold_for_a_pull_request_outlives_a_rename_that_the_remote_does_not_know(desk):
    (issue,) = desk.open()
    desk.start()
    pull = desk.repo.open_pr("Fix", "Fixes #1")
    desk.finish(1)
    desk.github.rename(desk.repo, "acme/gadgets")
    pull.merge()
    issue.state = "OPEN"  # as in a repository where a merge closes nothing
    desk.cli("sync")
    assert (issue.state, desk.statuses()) == ("CLOSED", {1: "completed"})


@pytest.mark.parametrize("command", ["push", "sync"])
def test_a_new_repository_with_the_old_name_gets_no_write(desk, command):
    (ours,) = desk.open()
    desk.start()
    desk.update(1, "completed", background=False)
    desk.github.rename(desk.repo, "acme/gadgets")
    del desk.github.repositories[REPO]
    desk.github.repository(REPO).open("A stranger")
    assert "another repository" in desk.cli(command, code=2).err
    assert desk.github.applied == []

    rename(desk)
    desk.other("new").start()
    desk.stop()
    assert (ours.state, desk.github.applied) == ("CLOSED", [("closeIssue", 1)])
