"""A run in a backlog that a team shares."""

from tests.support.agents import take


def test_a_run_takes_only_the_part_that_its_epic_waits_for(team):
    epic, needed, other, blocker = team.first.open(4)
    needed.parent = other.parent = epic
    epic.blockers.append(blocker)
    blocker.blockers.append(needed)
    assert team.run() == {2: "delivered"}


def test_a_run_leaves_alone_what_an_ended_session_left(team):
    team.first.open()
    session = team.first.other("evening", CLAUDE_PID="1", CLAUDE_CODE_ENABLE_TODO_TOOLS="1")
    session.start()
    take(session, 1)
    session.end()
    team.run()
    assert team.starts() == []


def test_the_waiting_label_goes_when_the_pull_request_is_merged(team):
    (issue,) = team.first.open()
    team.run()
    issue.label("needs-input")
    team.prs()[0].merge()
    team.run()
    assert (issue.state, issue.labels) == ("CLOSED", ["tasklist"])
