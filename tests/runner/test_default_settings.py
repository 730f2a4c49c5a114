"""Whose settings a run obeys, and what makes its pull request a draft when nothing is set."""

import pytest

from tests.support.scripted_runs import FIX, ScriptedRuns


@pytest.fixture
def runs(tmp_path, github, forker):
    return ScriptedRuns(tmp_path, github, forker)


def test_a_contributors_checked_out_branch_does_not_steer_the_run(runs):
    desk = runs.first
    runs.open(), runs.open()
    desk.git("checkout", "-qb", "contributor")
    theirs = "verify = 'true'\n[run]\nsetup = 'touch $SHARED/obeyed'\nallow_write = ['/']\n"
    (desk.project / ".tasksync.toml").write_text(theirs)
    desk.git("commit", "-qam", "Theirs")
    runs.turn(1, FIX)
    assert runs.run(1) == {1: "delivered"} and "`make test`" in runs.pull(1).body
    assert "differs from the one on" in runs.last.err and not (runs.shared / "obeyed").exists()

    (desk.project / ".tasksync.toml").write_text("verify = 'test -e mine.py'")
    runs.turn(2, "touch mine.py")
    assert runs.run(2) == {2: "delivered"} and "`test -e mine.py`" in runs.pull(2).body
    assert "differs" not in runs.last.err


def test_a_new_pytest_ini_or_no_check_makes_a_draft(runs):
    runs.open(), runs.open()
    runs.turn(1, f"{FIX}; printf '[pytest]\\naddopts = -k nothing' > pytest.ini")
    assert runs.run(1) == {1: "delivered"}
    runs.add_files({".tasksync.toml": ""})
    runs.turn(2, "touch pager.py")
    assert runs.run(2) == {2: "delivered"}
    assert runs.pull(1).draft and "`pytest.ini`: a test runner's settings" in runs.pull(1).body
    assert runs.pull(2).draft and "No check is set" in runs.pull(2).body


def test_neither_the_issues_title_nor_the_agents_commit_turns_ci_off(runs):
    runs.open("Round up [skip ci]")
    runs.turn(1, f"{FIX}; git commit -qam 'Begin [ci skip]'; touch pager.py")
    runs.run()
    pull = runs.pull(1)
    messages = runs.git("log", "--format=%B", f"main..{pull.head}")
    assert "(skip ci)" in messages and "(ci skip)" in messages and "[" not in messages + pull.title


def test_an_ignored_file_of_the_agents_is_named_and_status_says_where_it_is(runs):
    runs.add_files({".gitignore": "__pycache__/\nlib/\n"})
    runs.open()
    runs.turn(1, f"{FIX}; mkdir -p app/lib; echo 'HELP = 1' > app/lib/helper.py")
    runs.run()
    assert "`app/lib/helper.py`, which git ignores" in runs.pull(1).body
    (copy,) = runs.first.state.rglob("helper.py")
    status = runs.first.run("status", COLUMNS="400").out
    assert str(copy).removesuffix("/app/lib/helper.py") in status
