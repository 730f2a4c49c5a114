"""Lists whose session is over cost next to nothing, and lose nothing."""

import shutil

import pytest

from tests.lists.test_upgrade import restore
from tests.support.desk import contents
from tests.support.views import held, unpushed
from tests.support.workshop import Workshop

pytestmark = pytest.mark.usefixtures("unhurried")

BODY = "A body that is long enough to find."


@pytest.fixture
def ended(desk):
    """It closed the first of three issues."""
    desk.open(3, body=BODY)
    desk.start()
    desk.finish(1)
    desk.prompt()
    desk.end()
    return desk


def synced(desk, *flags):
    return [one["list"] for one in desk.cli("sync", "--all", "--json", *flags).json["lists"]]


def copies_of_the_body(desk):
    return sum(file[2].count(BODY.encode()) for file in contents(desk.state).values())


def test_ended_lists_share_their_text_and_are_not_synced(ended):
    second, third = ended.other("second"), ended.other("third")
    second.start(), second.end()
    copies = copies_of_the_body(ended)
    third.start(), third.end()
    ended.repo.issues[2].retitle("New"), ended.requests()
    ended.cwd = ended.home  # In a checkout, the repository itself would be read.
    assert (synced(ended), ended.requests(), copies_of_the_body(ended)) == ([], [], copies)
    assert "No list is in use" in ended.cli("sync", "--all").out


def test_a_resumed_session_goes_on_where_it_was(ended):
    ended.repo.issues[2].retitle("New")
    told = ended.start("resume").model
    assert "#2 retitled" in told and "#3 opened" not in told
    assert ended.statuses() == {1: "completed", 2: "pending", 3: "pending"}
    shutil.rmtree(ended.state / "records")  # as pruning would, a month on
    ended.update(3, description=ended.task(3)["description"] + "\nA note")
    ended.stop()
    (comment,) = ended.repo.issues[3].comments
    assert "A note" in comment and BODY not in comment
    assert synced(ended) == [ended.session]


def test_what_no_hook_saw_after_the_end_is_sent(ended):
    ended.edit(2, status="completed", description=ended.task(2)["description"] + "\nA note")
    before = contents(ended.home)
    assert unpushed(ended) == {("close", 2), ("comment", 2)}
    assert (synced(ended, "--dry-run"), contents(ended.home)) == ([ended.session], before)
    synced(ended)
    (comment,) = ended.repo.issues[2].comments
    assert (ended.repo.issues[2].state, "A note" in comment, BODY in comment) == ("CLOSED", 1, 0)


def test_a_list_whose_shared_records_are_lost_posts_nothing(ended):
    shutil.rmtree(ended.state / "records")
    ended.github.applied.clear()
    ended.start("resume"), ended.stop()
    assert (list(ended.tasks()), ended.github.applied) == (["1", "2", "3"], [])


def test_a_refresh_shelves_what_crashed_unless_it_has_work_or_a_label(desk):
    desk.open(2)
    with_process = {
        name: desk.other(name, CLAUDE_PID="4999999") for name in ("idle", "done", "busy")
    }
    for session in with_process.values():  # no process can have that id, so they are over
        session.start()
    desk.start()
    with_process["busy"].update(2, "in_progress")
    with_process["done"].edit(1, status="completed")
    desk.refresh()
    assert [path.name for path in (desk.state / "shelved").iterdir()] == ["idle"]
    desk.other("next").start()
    assert desk.repo.issues[1].state == "CLOSED"


def test_sync_all_prints_only_what_changed(desk):
    desk.open()
    for name in ("first", "second"):
        desk.other(name).start()
    assert desk.cli("sync", "--all").out == "2 lists, 2 unchanged, 0 failed.\n"


def test_an_earlier_releases_list_is_shelved_once_it_has_sent_its_work(desk):
    restore(desk, "state-1")
    issues = desk.open(5)
    desk.end()
    assert issues[1].state == "CLOSED"
    assert synced(desk) == [desk.session]  # it still holds #1 for a pull request, and has #3
    desk.start("resume"), desk.cli("release", 1), desk.cli("release", 3), desk.stop()
    statuses, writes = desk.statuses(), list(desk.github.applied)
    desk.end()
    assert synced(desk) == []
    desk.start("resume"), desk.stop()
    assert (desk.statuses(), desk.github.applied) == (statuses, writes)


def test_a_killed_sessions_work_still_holds_the_issue_after_its_label_is_taken_off(desk):
    desk.settings('close = "landed"')
    project = Workshop(desk).furnish()
    (issue,) = desk.open()
    killed = desk.other("killed", CLAUDE_PID="4999999")
    killed.start(), killed.update(1, "in_progress")
    project.commit("feature")
    project.sh("git checkout -q main")
    issue.unlabel("in-progress")
    desk.start(), desk.cli("pull"), synced(desk)
    desk.update(1, "in_progress")
    project.commit(text="version = 3", push=True, name="other.py")
    desk.finish(1)
    assert (issue.state, held(desk)) == ("OPEN", {1: "landed"})
