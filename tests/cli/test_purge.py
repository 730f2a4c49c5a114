"""`uninstall` says what it leaves, and `--purge` loses no work."""

import re
import shutil

import pytest

from tasksync import files
from tests.support.desk import contents
from tests.support.machines import Machines
from tests.support.workshop import Workshop


@pytest.fixture
def used(desk):
    desk.open()
    desk.cli("install")
    desk.start()
    return desk


def test_uninstall_says_what_stays(used):
    used.cli("install", "--scope", "project")
    said = used.cli("uninstall").out
    assert f"Kept the state in {used.state}" in said and "--scope project" in said
    assert used.state.exists()


def test_purge_removes_the_state_and_keeps_the_tasks(used):
    before = contents(used.config)
    planned = used.cli("uninstall", "--purge", "--dry-run", "--json").json["changes"]
    assert {"path": str(used.state), "action": "remove"} in planned
    assert contents(used.config) == before
    used.cli("uninstall", "--purge")
    assert (used.state.exists(), list(used.tasks())) == (False, ["1"])
    assert "Nothing to change" in used.cli("uninstall", "--purge").out


@pytest.mark.parametrize("seen_by_a_hook", [True, False])
def test_purge_waits_for_what_is_unsent(used, seen_by_a_hook):
    if seen_by_a_hook:
        used.update(1, "completed", background=False)
    else:
        used.edit(1, status="completed")
    before = contents(used.config)
    assert "`tasksync sync --all`" in used.cli("uninstall", "--purge", code=1).err
    assert contents(used.config) == before
    used.cli("sync", "--all")
    used.cli("uninstall", "--purge")
    assert (used.repo.issues[1].state, used.state.exists()) == ("CLOSED", False)


def test_purge_waits_for_the_work_of_an_issue_that_was_given_back(desk):
    shop = Workshop(desk).furnish()
    shop.begin()
    shop.commit()
    desk.cli("release", 1)
    said = desk.cli("uninstall", "--purge", code=1).err
    assert "#1" in said and "'app.py'" in said
    shop.sh("git push -q")
    desk.cli("uninstall", "--purge")
    assert not desk.state.exists()


def test_purge_leaves_a_later_releases_state_alone(used):
    (used.state / "format").write_text(str(files.FORMAT + 1))
    assert "Upgrade tasksync" in used.cli("uninstall", "--purge", code=3).err
    assert used.state.exists()


@pytest.fixture
def team(tmp_path, github, forker):
    team = Machines(tmp_path, github, forker)
    team.first.open()
    return team


def test_purge_waits_for_a_run_and_for_what_a_killed_one_left(team):
    team.script(1, "echo half > file-1; pause")
    with team.running():
        assert "is at work" in team.first.cli("uninstall", "--purge", code=1).err
    said = team.first.cli("uninstall", "--purge", code=1).err
    team.first.run(*said.split("`")[1].split()[1:])
    assert team.kept(1)
    team.first.cli("uninstall", "--purge")
    assert not team.first.state.exists()


def test_purge_waits_for_files_that_no_commit_holds(team):
    team.script(1, "git init -q inner; echo mine > inner/file; work")
    team.first.run("run", TASKSYNC_RUN_ATTEMPTS="1")
    said = team.first.cli("uninstall", "--purge", code=1).err
    shutil.rmtree(re.search(r"holds in (\S+)\. ", said)[1])
    team.first.cli("uninstall", "--purge")


def test_purge_names_an_issue_in_progress_and_its_remedy_works(used):
    used.update(1, "in_progress")
    said = used.cli("uninstall", "--purge", code=1).err
    used.cli(*re.search(r"`tasksync (release .*?)`", said)[1].split())
    used.cli("uninstall", "--purge")
    assert used.repo.issues[1].labels == ["tasklist"] and not used.state.exists()
