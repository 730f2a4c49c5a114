"""The points and requests of docs/internals/speed.md. Times are for `make bench`."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("unhurried")


def cost(desk, act):
    desk.requests()
    before = desk.github.points
    act()
    return desk.github.points - before, desk.requests()


def test_a_backlog_of_100_is_one_round_trip_cold_or_warm(desk):
    desk.open(100)
    assert cost(desk, desk.start)[1] == ["Backlog"]
    assert cost(desk, lambda: desk.cli("pull")) == (3, ["Sweep"])
    assert cost(desk, desk.other("second").start) == (1, ["Changes"])


def test_a_later_start_a_pull_and_gh_commands_on_500_issues(desk):
    issues = desk.open(500)
    desk.start()
    issues[0].retitle("New")
    issues[1].close()
    issues[0].updated_at -= 2  # one from the second of a read is read once more
    points, requests = cost(desk, lambda: desk.start("resume"))
    assert (points <= 5, requests) == (True, ["Changes", "Lookup"])
    assert (desk.task(1)["subject"], desk.statuses()[2]) == ("[gh#1] New", "completed")

    assert cost(desk, lambda: desk.cli("pull")) == (15, ["Sweep"] * 5)

    elsewhere = (
        "gh api graphql -f query='{ viewer { login } }'",
        "gh issue comment 1 --repo acme/other --body Hello",
        "gh pr comment 900 --body Hello",
    )
    assert cost(desk, lambda: [desk.bash(command) for command in elsewhere])[0] <= 3

    issues[2].close()
    assert cost(desk, lambda: desk.bash("gh issue close 3"))[0] <= 3
    assert desk.statuses()[3] == "completed"


def test_20_pull_requests_that_have_not_changed_cost_one_point(desk):
    for issue in desk.open(20):
        pr = desk.repo.open_pr(body=f"Fixes #{issue.number}", head=f"tasksync/{issue.number}")
        pr.thread("a.py", "Why?")
    desk.cli("pull")
    assert cost(desk, lambda: desk.start("resume")) == (2, ["Changes", "PrSigns"])
    pr.threads[0].resolved = True
    assert cost(desk, lambda: desk.start("resume")) == (3, ["Changes", "PrSigns", "Pr"])


def five_minutes_pass(desk):
    (path,) = desk.state.glob("repos/*/*/status.json")
    status = json.loads(path.read_text())
    status |= {key: status[key] - 300 for key in ("fetched_at", "checked_at", "listed_at")}
    path.write_text(json.dumps(status))


def test_8_busy_sessions_on_300_issues_spend_at_most_500_points_an_hour(desk):
    """Each starts, comments on and finishes three issues. Every five minutes a person changes an
    issue, and two sessions have a prompt, of which only the first finds the cache stale."""
    issues = desk.open(300)
    crowd = [desk.other(f"session-{n}") for n in range(8)]
    for one in crowd:
        one.start()
    for turn in range(12):
        five_minutes_pass(desk)
        issues[200 + turn].comment("From a person")
        for index, one in enumerate(crowd):
            if index % 4 == turn % 4:
                one.refresh()
            number = 1 + index + turn // 4 * 8
            if turn % 4 == 0:
                one.update(number, "in_progress")
            elif turn % 4 == 1:
                issues[number - 1].comment("From gh", by="you")
                one.bash(f"gh issue comment {number} --body 'From gh'")
            elif turn % 4 == 2:
                one.edit(number, status="completed")
                one.stop()
    assert [issue.state for issue in issues[:25]] == ["CLOSED"] * 24 + ["OPEN"]
    assert desk.requests().count("Sweep") == 12 * 3
    assert desk.github.points <= 500
