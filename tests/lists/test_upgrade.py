"""An upgrade in the middle of a session: each format's state, and the commands that were wired."""

import subprocess
import sys

import pytest

from tasksync.lists.state import ListState
from tasksync.runner.history import past_runs
from tests.support.crowd import cached
from tests.support.desk import ROOT, Said
from tests.support.views import held

pytestmark = pytest.mark.usefixtures("unhurried")


def restore(desk, name):
    for path in (fixture := ROOT / "tests/fixtures" / name).rglob("*"):
        if path.is_file():
            target = desk.config / path.relative_to(fixture)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(path.read_text().replace("/home/dev", str(desk.home)))
    desk.repo.id = cached(desk).id


@pytest.fixture
def issues(desk):
    restore(desk, "state-1")
    held, _, noted, closed, _ = issues = desk.open(5)
    held.pulls[9] = "OPEN"
    noted.label("in-progress", by="you")
    closed.close()
    return issues


def wired(desk, name, *flags, **fields):
    command = [sys.executable, "-P", "-E", "-m", "tasksync", "hook", "--via=user", *flags]
    event = desk.event(name, **fields)
    ran = subprocess.run(command, input=event, env=desk.env, cwd=desk.cwd, capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert not (desk.state / "last-error.txt").exists()
    return Said.of(ran.stdout)


def test_the_wired_commands_go_on_with_no_new_start(desk, issues):
    held, wiped, noted, _, last = issues
    desk.edit(5, status="in_progress")
    for flags in ([], ["--async"]):
        wired(desk, "PostToolUse", *flags, **desk.update_event(5, status="in_progress"))
    assert "in-progress" in last.labels
    assert wired(desk, "Stop").user == ""
    assert (held.state, wiped.state, len(noted.comments)) == ("OPEN", "CLOSED", 1)
    assert not list(desk.state.rglob("*.damaged"))


def test_a_format_1_cache_and_journal_open_whole_and_a_pull_completes_the_cache(desk, issues):
    assert sorted(cached(desk).issues) == [1, 2, 3, 4, 5]
    planned = desk.cli("push", "--dry-run", "--json").json["lists"][0]["actions"]
    owed = {(one["kind"], one["issue"]) for one in planned if not one["kind"].endswith("_task")}
    assert owed == {("hold", 1), ("close", 2), ("comment", 3)}

    desk.cli("pull")
    warm = cached(desk)
    for path in desk.state.glob("repos/*/*/*.json"):
        path.unlink()
    desk.cli("pull")
    for number in (1, 2, 3, 5):
        assert warm.issues[number] == cached(desk).issues[number]


def test_format_1_is_stamped_anew_only_by_work_that_its_release_would_misread(desk, issues):
    desk.cli("list")
    assert (desk.state / "format").read_text() == "1"
    desk.cli("done", 5, "--reason", "not-planned")
    assert (desk.state / "format").read_text() == "3"


def test_format_2_opens_whole(desk):
    restore(desk, "state-2")
    unverified, declined, asked, started, on_hold = desk.open(5)
    for issue in (unverified, started):
        issue.label("in-progress", by="you")
    on_hold.label("on hold")
    desk.cli("sync")
    assert (unverified.state, declined.reason) == ("OPEN", "NOT_PLANNED")
    assert "Not needed." in declined.comments[0] and "Which format?" in asked.comments[0]
    listed = desk.cli("list", "--json").json["issues"]
    reasons = {one["number"]: one["reason"] for one in listed}
    assert reasons == {1: "unverified", 3: "waiting", 4: "started", 5: "skipped"}
    assert not list(desk.state.rglob("*.damaged"))


def test_a_list_is_not_shelved_behind_an_earlier_releases_back(desk):
    desk.open()
    desk.start()
    (desk.state / "format").write_text("2")
    desk.end()
    assert (desk.state / "format").read_text() == "3"


def test_format_3_opens_whole(desk, monkeypatch):
    restore(desk, "state-3")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(desk.config))
    (run,) = past_runs()
    assert [(one.number, one.outcome) for one in run.reports()] == [(4, "failed")]
    assert sorted(ListState("ended").snapshot().records) == [1, 2, 3, 4]
    completed, *rework = ListState("session-one").journal()
    assert [change.path for change in completed.proof.work.changes] == ["made"]
    assert {entry.kind for entry in rework} == {"completed", "reworked"}

    unlanded, reworked, *_ = desk.open(4)
    desk.repo.open_pr("The work", "Fixes #2", author="you")
    desk.cli("sync", "--all")
    assert (unlanded.state, reworked.state) == ("OPEN", "OPEN") and sorted(held(desk)) == [1, 2]
    assert not list(desk.state.rglob("*.damaged"))
