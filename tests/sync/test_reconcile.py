"""`sync --all` mends the repository's own drift, with no list and no Claude Code."""

import pytest

from tests.support import faults
from tests.support.desk import contents

pytestmark = pytest.mark.usefixtures("unhurried")


def sync_all(desk, *flags, code=0):
    ran = desk.run("sync", "--all", "--json", *flags, CLAUDE_PID=None)
    assert ran.code == code, ran
    actions = (action for row in ran.json["lists"] for action in row["actions"])
    return sorted((action["kind"], action["issue"]) for action in actions)


def merge(desk, issue, base="develop"):
    pull = desk.repo.open_pr("", f"Fixes #{issue.number}", base=base)
    pull.merge()
    return pull


@pytest.fixture
def on_develop(desk):
    desk.settings('base = "develop"')


def test_the_dry_run_shows_the_drift_and_the_real_run_mends_it(desk, on_develop):
    both = ["tasklist", "in-progress", "needs-input"]
    closed, merged, answered, waiting = desk.open(4, labels=both)
    unlabelled = desk.repo.open("Not ours", labels=both[1:])
    for issue in (closed, unlabelled):
        issue.close()
    merge(desk, merged)
    for issue in (answered, waiting):
        issue.comment("Why?\n\n<!-- tasksync:question-1 -->")
    answered.comment("Because.")

    before = contents(desk.home)
    desk.repo.permission = "READ"
    planned = sync_all(desk, "--dry-run", "--exit-code", code=1)
    assert contents(desk.home) == before and not desk.github.applied
    assert planned == [("close", 2), *(("unlabel", n) for n in (1, 1, 2, 2, 3))]
    assert "pull request #6 was merged" in desk.run("sync", "--all", "--dry-run").out

    desk.repo.permission = None
    assert sync_all(desk) == planned
    assert (closed.labels, merged.labels, merged.state) == (["tasklist"], ["tasklist"], "CLOSED")
    assert (answered.labels, waiting.labels, unlabelled.labels) == (both[:2], both, both[1:])
    assert sync_all(desk, "--dry-run", "--exit-code") == []
    assert "acme/widgets has not drifted" in desk.run("sync", "--all").out
    assert not merged.comments and not list(desk.config.glob("tasks/*"))
    assert not list(desk.state.glob("lists/*"))


def test_only_a_merge_that_nothing_has_overtaken_closes(desk, on_develop):
    reopened, relabelled, edited, aside, unlabelled, parent, child, again = desk.open(8)
    unlabelled.unlabel("tasklist")
    child.parent = parent
    again.close()
    again.reopen()
    again.timeline[-1].at -= 30
    for issue in (reopened, relabelled, unlabelled, parent, again):
        merge(desk, issue)
    merge(desk, aside, base="spike")
    reopened.close()
    reopened.reopen()
    relabelled.unlabel("tasklist")
    relabelled.label("tasklist")
    relabelled.timeline[-1].at += 5
    (pull := desk.repo.open_pr("", "Tidy up", base="develop")).merge()
    pull.edit(f"Fixes #{edited.number}")
    pull.timeline[-1].at += 5
    assert sync_all(desk) == [("close", 8), ("hold", 6)]


def test_a_reopening_just_before_the_write_wins(desk, on_develop):
    merged, closed = desk.open(2, labels=["tasklist", "in-progress"])
    merge(desk, merged)
    closed.close()

    def reopen(request, execute):
        merged.close()
        merged.reopen()
        closed.reopen()
        return execute()

    faults.inject(desk.github, reopen, lambda request: request.name == "Lookup", times=1)
    assert sync_all(desk) == []


def test_the_limits_of_a_list_hold(desk):
    issues = desk.open(3)
    for issue in issues:
        merge(desk, issue)
    desk.settings('base = "develop"\nclose = "never"')
    assert {kind for kind, _ in sync_all(desk, "--exit-code")} == {"hold"}
    desk.settings('base = "develop"\npush = false')
    assert sync_all(desk, "--exit-code") == []
    desk.settings('base = "develop"\nmax_closes = 2')
    ran = desk.run("sync", "--all", "--json")
    assert ran.code == 1 and "`tasksync sync --all --force --repo" in ran.out
    assert not desk.github.applied
    sync_all(desk, "--force", "--repo", "github.com/acme/widgets")
    assert {issue.state for issue in issues} == {"CLOSED"}


def test_a_lost_reply_is_settled_by_the_next_run(desk, on_develop):
    (issue,) = desk.open(labels=["tasklist", "in-progress"])
    merge(desk, issue)
    faults.inject(desk.github, faults.lost_reply, faults.mutations, times=1)
    sync_all(desk, code=3)
    assert sync_all(desk) == [("unlabel", 1)]
    assert (issue.state, issue.labels) == ("CLOSED", ["tasklist"])


def test_a_list_and_the_repository_send_each_write_once(desk, on_develop):
    (issue,) = desk.open()
    desk.start()
    desk.update(1, "in_progress")
    pull = desk.repo.open_pr("", "Fixes #1", base="develop")
    desk.finish(1)
    pull.merge()
    desk.github.applied.clear()
    sync_all(desk)
    assert [name for name, _ in desk.github.applied].count("closeIssue") == 1
    assert (issue.state, issue.labels) == ("CLOSED", ["tasklist"])


def test_it_needs_a_checkout_or_a_named_repository(desk):
    desk.open(labels=["tasklist", "in-progress"])[0].close()
    desk.cwd = desk.home
    assert sync_all(desk) == [] and desk.requests() == []
    assert sync_all(desk, "--repo", "acme/widgets") == [("unlabel", 1)]


def test_with_no_drift_it_costs_no_more_than_check(desk):
    desk.open(1_000)[0].label("needs-input")
    assert desk.run("check").code == 0
    points, requests = desk.github.points, len(desk.requests())
    assert sync_all(desk) == []
    assert desk.github.points <= 2 * points and len(desk.requests()) <= requests
