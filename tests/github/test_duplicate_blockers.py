"""A blocker that is closed as a duplicate hands its place to the original."""

import pytest

from tests.support.views import standing

pytestmark = pytest.mark.usefixtures("unhurried")


def blockers(desk, number):
    """As TaskList shows them, without the completed ones."""
    statuses = desk.statuses()
    return [id for id in desk.task(number)["blockedBy"] if statuses.get(int(id)) != "completed"]


def test_what_it_blocked_waits_for_the_original_of_the_original(desk):
    blocked, blocker, between = desk.open(3)
    (original,) = desk.open(labels=())
    blocked.blockers.append(blocker)
    desk.start()
    for duplicate, of in (blocker, between), (between, original):
        duplicate.duplicate_of = of
        duplicate.close("DUPLICATE")
    desk.start("resume")
    assert blockers(desk, 1) == ["4"]
    original.close()
    desk.start("resume")
    assert (blockers(desk, 1), standing(desk)[0]) == ([], "ready")


def test_a_close_from_this_list_frees_nothing_before_the_next_read(desk):
    blocked, blocker, original = desk.open(3)
    for issue in (blocked, original):
        issue.blockers.append(blocker)
    desk.start()
    desk.edit(2, metadata={"duplicate_of": 3})
    desk.finish(2)
    desk.refresh()
    assert blocker.duplicate_of is original
    assert [blockers(desk, number) for number in (1, 3)] == [["3"], []]
    desk.cli("pull")
    assert [blockers(desk, number) for number in (1, 3)] == [["3"], []]
