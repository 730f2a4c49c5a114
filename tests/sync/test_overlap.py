"""Many sessions and a slow GitHub."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tasksync.lists.task_list import open_list
from tasksync.plan.request import SyncRequest
from tasksync.sync import engine
from tests.support import faults
from tests.support.crowd import at_once, cached, stalled
from tests.support.desk import NOTHING

pytestmark = pytest.mark.usefixtures("unhurried")


def sessions(desk, count):
    return [desk.other(f"session-{n}") for n in range(1, count + 1)]


def test_16_starts_share_one_fetch_and_16_stops_each_close_once(desk):
    desk.open(16)
    crowd, desk.github.delay = sessions(desk, 16), True
    at_once(lambda one: one.start(), crowd)
    assert [len(one.tasks()) for one in crowd] == [16] * 16
    assert desk.requests().count("Backlog") == 1

    for number, one in enumerate(crowd, 1):
        one.edit(number, status="completed")
    # No close is answered until all are under way, so none can have waited for another.
    together = threading.Barrier(16, timeout=50)
    faults.inject(desk.github, lambda _, execute: (together.wait(), execute())[1], faults.mutations)
    assert at_once(lambda one: one.stop(), crowd) == [NOTHING] * 16
    assert sorted(desk.github.applied) == [("closeIssue", n) for n in range(1, 17)]
    assert not any(issue.open for issue in cached(desk).issues.values())


@pytest.mark.parametrize("same_list", [True, False])
def test_no_write_goes_out_twice_when_two_push_one_issue(desk, same_list):
    desk.open()
    pair = [desk, desk if same_list else desk.other("second")]
    for one in dict.fromkeys(pair):
        one.start()
        one.edit(1, description=one.task(1)["description"] + "\nA note", status="completed")
    desk.github.delay = True
    at_once(lambda one: one.cli("push"), pair)
    assert desk.github.applied == [("addComment", 1), ("closeIssue", 1)]
    assert not list(desk.state.glob("lists/*/journal/*.json"))


def test_a_close_does_not_wait_behind_a_refresh_which_then_undoes_nothing(desk):
    first, _ = desk.open(2)
    other = desk.other("other")
    desk.start()
    other.start()
    first.retitle("Read just before the close")
    with stalled(desk.github, lambda: other.cli("pull"), "Lookup"):
        assert desk.finish(1).user == ""
        assert first.state == "CLOSED"
    assert not cached(desk).issues[1].open
    assert desk.statuses() == other.statuses() == {1: "completed", 2: "pending"}
    assert [desk.stop(), other.stop()] == [NOTHING] * 2
    assert desk.github.applied == [("closeIssue", 1)]


def test_an_older_read_that_arrives_after_a_newer_one_undoes_nothing(desk):
    (issue,) = desk.open()
    desk.start()
    issue.retitle("Older")
    with stalled(desk.github, lambda: desk.cli("pull"), "Lookup"):
        issue.retitle("Newer")
        desk.cli("start", 1)
        assert desk.task(1)["subject"] == "[gh#1] Newer"
    assert (desk.task(1)["subject"], desk.statuses()) == ("[gh#1] Newer", {1: "in_progress"})
    assert cached(desk).issues[1].in_progress
    desk.stop()
    assert desk.github.applied == [("addLabelsToLabelable", 1)]


def test_an_older_read_that_found_no_label_takes_no_task_away(desk):
    desk.repo.labels.clear()
    desk.start()
    with stalled(desk.github, lambda: desk.cli("pull"), "Backlog"):
        desk.open()
        desk.cli("pull")
        assert list(desk.tasks()) == ["1"]
    assert (list(cached(desk).issues), list(desk.tasks())) == ([1], ["1"])
    assert cached(desk).label


def test_a_start_beside_a_stalled_first_fill_takes_the_pages_so_far(desk):
    desk.open(110)
    second, said = desk.other("second"), []

    def start_meanwhile(request, execute):
        said.append(second.start())
        return execute()

    faults.inject(desk.github, start_meanwhile, lambda r: r.variables.get("after"), times=1)
    desk.start()
    assert "read so far, of 110" in said[0].model
    assert len(second.tasks()) == len(desk.tasks()) == 50


def test_a_first_fill_gives_tasks_at_once_and_resumes_where_it_stopped(desk):
    issues = desk.open(130)
    faults.inject(desk.github, faults.status(503), lambda request: request.variables["after"])
    desk.start()
    assert len(desk.tasks()) == 50

    faults.heal(desk.github)
    desk.requests()
    issues[0].close()
    issues[1].retitle("Changed meanwhile")
    desk.refresh()
    fills = [one.variables["after"] for one in desk.github.requests if one.name == "Backlog"]
    assert fills == ["100"]
    backlog = cached(desk)
    assert (backlog.filling, sum(one.open for one in backlog.issues.values())) == (False, 129)
    assert (desk.statuses()[1], desk.task(2)["subject"]) == (
        "completed",
        "[gh#2] Changed meanwhile",
    )


def test_a_start_stops_before_a_page_that_would_come_too_late(desk, monkeypatch):
    """As for `claude -p`, which has no second prompt: the first page must give the tasks."""
    desk.open(110)
    for name, value in desk.env.items():
        monkeypatch.setenv(name, value)
    real, lost = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(lost))
    faults.inject(desk.github, lambda _, execute: lost.append(100) or execute())
    tasks = open_list(desk.session, folder=str(desk.project))
    outcome = engine.sync([tasks], SyncRequest("start", patience=120, hurry="pull"))
    assert (desk.requests(), outcome.backlog.filling, len(desk.tasks())) == (["Backlog"], True, 50)


def test_a_partial_fill_takes_nothing_from_a_list(desk):
    desk.open(110)
    desk.start()
    desk.cli("start", 110)
    for path in desk.state.glob("repos/*/*/*.json"):
        path.unlink()
    before = desk.tasks()
    faults.inject(desk.github, faults.status(503), lambda r: r.variables.get("after"))
    desk.start("resume")
    assert cached(desk).filling
    assert desk.tasks() == before


def test_a_slow_start_does_not_make_the_next_stop_skip_github(desk):
    (issue,) = desk.open()
    desk.start()
    (desk.state / "hosts").mkdir(exist_ok=True)
    slow = {"slow_until": time.time() + 600, "strikes": 1}
    (desk.state / "hosts/github.com.json").write_text(json.dumps(slow))
    assert "did not answer in time" in desk.other("second").start().user
    desk.finish(1)
    assert issue.state == "CLOSED"


def test_the_page_size_that_worked_is_remembered_for_a_day(desk):
    desk.open(60)
    faults.inject(desk.github, faults.status(504), lambda r: r.variables.get("size", 0) > 50)
    desk.start()
    desk.requests()
    desk.other("second").start()
    desk.cli("pull")
    assert max(request.variables["size"] for request in desk.github.requests) == 50

    faults.heal(desk.github)
    desk.requests()
    (path,) = desk.state.glob("repos/*/*/status.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"page_size_at": time.time() - 9e4}))
    desk.cli("pull")
    assert desk.requests() == ["Sweep"]


@pytest.mark.parametrize("skew", [300, -300])
def test_with_a_wrong_clock_the_label_comes_and_goes_as_with_a_true_one(desk, skew):
    desk.github.skew = skew
    used_before, removed = desk.open(2)
    used_before.label("in-progress")
    used_before.unlabel("in-progress")
    for event in used_before.timeline:
        event.at -= 30
    desk.start()
    desk.update(1, "in_progress")
    assert "in-progress" in used_before.labels

    desk.update(2, "in_progress", background=False)
    removed.label("in-progress")
    removed.unlabel("in-progress")
    desk.stop()
    assert "in-progress" not in removed.labels


@pytest.mark.parametrize("skew", [300, -300])
def test_with_a_wrong_clock_a_start_sees_what_changed(desk, skew):
    desk.github.skew = skew
    issue, _ = desk.open(2)
    desk.start()
    issue.retitle("New")
    desk.requests()
    desk.start("resume")
    assert (desk.task(1)["subject"], desk.requests()) == ("[gh#1] New", ["Changes", "Lookup"])


def test_a_background_refresh_leaves_the_sweep_to_one_that_is_under_way(desk):
    desk.open()
    desk.settings("ttl = 0")
    desk.start()
    desk.requests()
    with stalled(desk.github, lambda: desk.other("other").cli("pull"), "Sweep"):
        desk.refresh()
    assert desk.requests() == ["Sweep"]


@pytest.mark.parametrize("what", ["a deletion", "more updates than a page shows"])
def test_a_start_leaves_a_long_sweep_to_the_next_prompt(desk, what):
    first, second, *_ = desk.open(25)
    desk.start()
    (path,) = desk.state.glob("repos/*/*/status.json")
    small = {"page_size": 10, "page_size_at": time.time()}
    path.write_text(json.dumps(json.loads(path.read_text()) | small))
    if what == "a deletion":
        first.delete()
    else:
        first.unlabel("tasklist")
        desk.open(10, labels=[], age=0)
    second.retitle("New")
    desk.requests()
    assert desk.start("resume").user == ""
    assert (desk.requests(), desk.task(2)["subject"]) == (["Changes", "Lookup"], "[gh#2] New")
    desk.refresh()
    assert "1" not in desk.tasks()


def test_a_late_reply_to_a_close_does_not_hide_a_reopening_that_was_read_meanwhile(desk):
    (issue,) = desk.open()
    other = desk.other("other")
    desk.start()
    other.start()

    def reopened_before_the_reply(_, execute):
        response = execute()
        issue.reopen()
        other.cli("pull")
        return response

    faults.inject(desk.github, reopened_before_the_reply, faults.mutations, times=1)
    assert "it was reopened" in desk.finish(1).user
    assert cached(desk).issues[1].open
    assert (issue.state, desk.statuses()) == ("OPEN", {1: "pending"})


def test_a_question_is_not_dropped_for_a_close_that_was_undone_before_it(desk):
    (issue,) = desk.open()
    desk.start()
    with ThreadPoolExecutor(1) as pool:
        with stalled(desk.github, lambda: desk.finish(1), "Close"):
            issue.reopen()
            asking = pool.submit(desk.cli, "ask", 1, "Which one?")
            while desk.statuses() != {1: "pending"} and not asking.done():
                time.sleep(0.02)
        asking.result()
    desk.stop()
    assert ["Which one?" in comment for comment in issue.comments] == [True]
    assert (issue.state, "needs-input" in issue.labels) == ("OPEN", True)


def test_an_issue_that_loses_its_label_while_a_stop_reads_it_is_left_alone(desk):
    (issue,) = desk.open()
    issue.comment("So that its comments are read")
    other = desk.other("other")
    desk.start()
    other.start()
    desk.edit(1, description=desk.task(1)["description"] + "\nA note", status="completed")
    with stalled(desk.github, desk.stop, "Comments"):
        issue.unlabel("tasklist")
        other.cli("pull")
    assert issue.state == "OPEN" and desk.github.applied == []
