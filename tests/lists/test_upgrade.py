"""An upgrade in the middle of a session: each format's state, and the commands that were wired."""

import itertools
import json
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from tasksync import files, migrate
from tasksync.lists import starts
from tasksync.lists.project import of_other_session
from tasksync.lists.state import ListState
from tasksync.lists.tracked import completions
from tasksync.runner.history import past_runs
from tests.support.crowd import at_once, cached
from tests.support.desk import ROOT, Said, contents
from tests.support.views import held
from tests.support.workshop import Workshop

pytestmark = pytest.mark.usefixtures("unhurried")


def restore(desk, name):
    for path in (fixture := ROOT / "tests/fixtures" / name).rglob("*"):
        if path.is_file():
            target = desk.config / path.relative_to(fixture)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(path.read_text().replace("/home/dev", str(desk.home)))
    (cache,) = desk.state.glob("repos/*/*/cache.json")
    desk.repo.id = json.loads(cache.read_text())["id"]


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


def test_a_format_1_journal_opens_whole(desk, issues):
    planned = desk.cli("push", "--dry-run", "--json").json["lists"][0]["actions"]
    owed = {(one["kind"], one["issue"]) for one in planned if not one["kind"].endswith("_task")}
    assert owed == {("hold", 1), ("close", 2), ("comment", 3)}
    desk.cli("pull")
    assert {1, 2, 3, 5} <= cached(desk).issues.keys()


def test_a_format_1_list_keeps_its_repositorys_id_and_the_settings_of_a_folder_that_is_gone(desk):
    restore(desk, "state-1")
    home = desk.state / "lists/session-one/home.json"
    home.write_text(home.read_text().replace('"max_closes": 10', '"max_closes": 3'))
    used_at = home.stat().st_mtime_ns
    migrate.bring_up_to_date()
    binding = ListState("session-one").binding()
    assert (binding.repo_id, home.stat().st_mtime_ns) == (desk.repo.id, used_at)
    gone = of_other_session(binding._replace(root="/gone")).checked()
    assert (gone.settings.max_closes, gone.ignored) == (3, ())


@pytest.mark.parametrize("name", ["state-1", "state-2", "state-3"])
def test_a_migration_that_is_killed_at_any_write_is_finished_by_the_next(desk, monkeypatch, name):
    def stored():
        return {path: kept[2] for path, kept in contents(desk.state).items()}

    def dying(real, left):
        def act(*arguments, **options):
            if not next(left):
                raise KeyboardInterrupt
            return real(*arguments, **options)

        return act

    restore(desk, name)
    before = stored()
    migrate.bring_up_to_date()
    whole = stored()
    assert (desk.state / "format").read_text() == str(files.FORMAT)
    for last in itertools.count():
        shutil.rmtree(desk.state)
        restore(desk, name)
        left = itertools.count(last, -1)
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(files, "write", dying(files.write, left))
            patch.setattr(files, "remove", dying(files.remove, left))
            migrate.bring_up_to_date()
            break
        # An earlier release goes by the stamp, so nothing of its own may change before that does.
        if (desk.state / "format").read_text() != str(files.FORMAT):
            assert before.items() <= stored().items()
        migrate.bring_up_to_date()
        assert stored() == whole
    assert last > 3


def test_several_processes_meet_the_old_state_at_once(desk, issues):
    at_once(lambda _: desk.cli("status", cold=True), range(3))
    assert [entry.issue for entry in ListState("session-one").journal()] == [1, 2, 3]
    assert not (desk.state / "migrating").exists()


def test_a_damaged_file_does_not_stop_the_migration(desk, issues):
    (entry,) = desk.state.glob("lists/*/journal/*-2-completed.json")
    entry.write_text('{"proof": 7}')
    assert "damaged file was set aside" in desk.stop().user
    assert len(issues[2].comments) == 1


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


def test_format_3_opens_whole(desk):
    restore(desk, "state-3")
    migrate.bring_up_to_date()
    (run,) = past_runs()
    assert [(one.number, one.outcome) for one in run.reports()] == [(4, "failed")]
    assert sorted(ListState("ended").snapshot().records) == [1, 2, 3, 4]
    completed, *rework = ListState("session-one").journal()
    assert [version.path for version in completed.proof.work.versions] == ["made"]
    assert {entry.kind for entry in rework} == {"completed", "reworked"}

    unlanded, reworked, *_ = desk.open(4)
    desk.repo.open_pr("The work", "Fixes #2", author="you")
    desk.cli("sync", "--all")
    assert (unlanded.state, reworked.state) == ("OPEN", "OPEN") and sorted(held(desk)) == [1, 2]
    assert not list(desk.state.rglob("*.damaged"))


def test_format_4_opens_whole(desk):
    restore(desk, "state-4")
    migrate.bring_up_to_date()
    assert sorted(ListState("ended").snapshot().records) == [1, 2, 3, 4, 5, 6]
    live = ListState("session-one")
    proof = completions(live.journal())[2].proof
    assert {version.path for version in proof.work.versions} == {"committed.py", "uncommitted.py"}
    assert (proof.passed, proof.failed_verify) == (("make lint",), ("false",))
    (paused,) = starts.work_set_aside(live.binding().repo, 3)
    assert [version.path for version in paused.versions] == ["paused.py"]
    assert [version.path for version in starts.load(live, 4).lying] == ["uncommitted.py"]

    in_review, failing, _, started, declined, asked = desk.open(6)
    started.label("in-progress", by="you")
    desk.repo.open_pr("The work", "Fixes #1", author="you")
    desk.cli("sync", "--all")
    assert (in_review.state, failing.state, sorted(held(desk))) == ("OPEN", "OPEN", [1, 2])
    assert declined.reason == "NOT_PLANNED" and "Not needed." in declined.comments[0]
    assert "Which format?" in asked.comments[0]
    assert not list(desk.state.rglob("*.damaged"))


def as_format_3(desk, commits=(), changes=()):
    """Put the list's starts and its completion into the forms that format 3 had."""

    def old_start(start):
        tree = None if start["is_of_list"] else start["tree"]
        kept = {key: start[key] for key in ("at", "branches", "is_set_aside")}
        return kept | {"tree": tree, "earlier": []}

    for path in desk.state.glob("lists/*/starts/*.json"):
        path.write_text(json.dumps(old_start(json.loads(path.read_text()))))
    for path in desk.state.glob("lists/*/journal/*-completed.json"):
        proof = (entry := json.loads(path.read_text()))["proof"]
        proof["start"], work = old_start(proof["start"]), proof["work"]
        for key in ("start", "versions", "user", "uncommitted"):
            del work[key]
        work |= {"began": proof["start"]["at"], "commits": commits, "tips": commits[-1:]}
        work |= {"changes": changes, "files": {one["path"]: one["new"] for one in changes}}
        path.write_text(json.dumps(entry))
    shutil.rmtree(next(desk.state.glob("repos/*")) / "work", ignore_errors=True)
    shutil.rmtree(desk.state / "places")
    (desk.state / "format").write_text("3")


@pytest.fixture
def shop(desk):
    """It has an older branch and an untracked file, which are no task's work."""
    shop = Workshop(desk).furnish()
    shop.write(name="notes.txt")
    shop.sh(
        "git checkout -qb older && echo older >app.py"
        " && GIT_COMMITTER_DATE=2021-01-01T00:00:00Z git commit -qam Older && git checkout -q main"
    )
    return shop


@pytest.mark.parametrize("started", [True, False])
def test_work_that_began_under_format_3_is_found(shop, desk, started):
    (issue,) = desk.open()
    desk.start()
    if started:
        shop.update(1, "in_progress")
    shop.commit("fix")
    shop.write(name="new.py")
    as_format_3(desk)
    assert "the branch fix" in shop.finish().user
    shop.sh("git push -q origin fix:main")
    desk.stop()
    assert issue.state == "OPEN"
    shop.sh("git add new.py && git commit -qm New && git push -q origin fix:main")
    desk.stop()
    assert issue.state == "CLOSED"


def test_a_completion_that_format_3_held_closes_once_all_of_it_has_landed(shop, desk):
    issue = shop.begin()
    commits = [shop.commit("fix"), shop.commit(text="version = 2")]
    shop.write(name="new.py")
    shop.finish()
    blob = shop.sh("git hash-object new.py")
    as_format_3(desk, commits, [{"path": "new.py", "old": "", "new": blob, "new_mode": "100644"}])
    for line in ("git push -q origin fix~:refs/heads/main", "git push -q origin fix:main"):
        shop.sh(line)
        desk.stop()
        assert issue.state == "OPEN"
    shop.sh("git add new.py && git commit -qm New && git push -q origin fix:main")
    desk.stop()
    assert (issue.state, shop.kept_refs()) == ("CLOSED", set())


def test_format_3s_work_whose_commits_cannot_be_read_is_unknown(shop, desk):
    issue = shop.begin()
    shop.commit("fix")
    shop.finish()
    as_format_3(desk, ["1" * 40])
    assert "done 1 --force" in desk.stop().user
    assert issue.state == "OPEN"


def test_a_completion_of_format_1_waits_for_all_that_the_base_branch_lacks(desk):
    shop = Workshop(desk).furnish()
    issue = shop.begin()
    shop.commit("fix")
    shop.update(1, "completed")
    (path,) = desk.state.glob("lists/*/journal/*-completed.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"proof": None}))
    for made_later in ("places", "lists/session-one/starts"):
        shutil.rmtree(desk.state / made_later)
    (desk.state / "format").write_text("1")
    assert "the branch fix" in desk.stop().user
    shop.sh("git push -q origin fix:main")
    desk.stop()
    assert issue.state == "CLOSED"
