"""Evidence is a fact about a tree, and a check that failed holds the close."""

import shutil
import subprocess

import pytest

from tests.support.desk import BIN, NOTHING
from tests.support.workshop import Workshop

UNCHECKED, FAILED = "no check has passed since the last change", "`make test` failed"


@pytest.fixture
def shop(desk, script, unhurried):
    desk.settings('close = "unless-pr"')  # Here only evidence may hold an issue.
    return Workshop(desk, script).furnish()


@pytest.fixture(params=["hooks", "transcript"])
def seen_by(request, shop):
    """The plugin and older installs have no hook that sees a check end."""
    shop.bash_hooks = request.param == "hooks"


def test_failed_tests_hold_the_close_until_they_pass(shop, desk, seen_by):
    issue = shop.begin()
    shop.write("broken")
    shop.bash("make test")
    shop.bash("make lint")
    assert FAILED in shop.finish().refusal
    desk.stop(stop_hook_active=True)
    desk.requests()
    assert (desk.stop(), desk.requests()) == (NOTHING, [])
    assert FAILED in desk.cli("push").out
    desk.run("sync", "--all", TASKSYNC_DISCIPLINE="off")
    assert issue.state == "OPEN"

    shop.commit()
    shop.bash("make test")
    assert (desk.stop().refusal, issue.state, shop.kept_refs()) == ("", "CLOSED", set())
    assert "Commits: " in issue.comments[0]  # the fix is part of the work
    assert "make lint" not in issue.comments[0]


def test_a_check_that_fails_after_the_block_holds_too(shop, desk, seen_by):
    issue = shop.begin()
    shop.write("broken")
    assert UNCHECKED in shop.finish().refusal
    shop.bash("make test")
    desk.stop(stop_hook_active=True)
    shop.bash("make lint")
    desk.stop()
    assert issue.state == "OPEN"

    shop.update(1, "in_progress")
    shop.write()
    shop.bash("make test")
    assert (shop.finish().refusal, issue.state, shop.kept_refs()) == ("", "CLOSED", set())


def test_a_pass_without_the_work_lifts_nothing(shop, desk):
    issue = shop.begin()
    shop.commit("fix", "broken")
    shop.bash("make test")
    shop.finish()
    shop.bash("git checkout -q main")
    shop.bash("make test")
    desk.stop()
    assert issue.state == "OPEN"


def test_a_pass_while_the_work_is_stashed_lifts_nothing(shop):
    shop.begin()
    shop.write("broken")
    for line in ("make test", "git stash", "make test", "git stash pop"):
        shop.bash(line)
    assert FAILED in shop.finish().refusal


@pytest.mark.parametrize("place", [".claude/worktrees/there", "trees/there"])
def test_a_failure_told_by_the_transcript_of_a_nested_worktree_holds_nothing(shop, desk, place):
    (issue, _), there = shop.begin(2), shop.in_worktree("there", desk.project / place)
    there.script, there.bash_hooks = type(shop.script)(there.desk), False
    there.desk.start()
    there.write("broken")
    there.bash("make test")
    there.finish(2)
    assert (shop.finish().refusal, issue.state) == ("", "CLOSED")


def test_with_no_check_one_block_is_followed_by_a_close_with_a_notice(shop, desk, seen_by):
    issue = shop.begin()
    shop.write()
    shop.bash("npm() { :; }; npm ci")
    assert (UNCHECKED in shop.finish().refusal, issue.state) == (True, "OPEN")
    assert "no passing check" in desk.stop(stop_hook_active=True).user
    assert issue.state == "CLOSED"


def test_a_stash_makes_a_pass_stale(shop, seen_by):
    shop.begin()
    shop.write()
    shop.bash("make test")
    shop.bash("git stash")
    assert UNCHECKED in shop.finish().refusal


def test_a_change_that_no_hook_saw_makes_a_pass_stale(shop):
    shop.begin()
    shop.bash("make test")
    shop.sh("echo version = 2 > app.py")
    assert UNCHECKED in shop.finish().refusal


def test_a_folder_a_commit_an_empty_pull_and_prose_leave_a_pass_standing(shop):
    issue = shop.begin()
    shop.write()
    shop.bash("mise() { make test; }; mise run test")
    shop.bash("mkdir empty && git commit -qam Work && git pull -q")
    shop.write("A line.", "CHANGELOG.md")
    assert (shop.finish().refusal, issue.state) == ("", "CLOSED")
    assert "`mise run test`" in issue.comments[0]


def test_prose_needs_no_check(shop):
    issue = shop.begin()
    shop.write("A line.", "README.md")
    assert (shop.finish().refusal, issue.state) == ("", "CLOSED")


@pytest.mark.parametrize(("line", "start", "end"), [("cd sub", ".", "sub"), ("cd ..", "sub", ".")])
def test_a_check_after_cd_is_about_the_folder_that_it_ran_in(shop, desk, line, start, end):
    (desk.project / "sub").mkdir()
    issue, line = shop.begin(), f"{line} && pytest"
    shop.write()
    desk.bash(line, "PreToolUse", tool_use_id="call", cwd=str(desk.project / start))
    desk.bash(line, tool_use_id="call", cwd=str(desk.project / end))
    assert (shop.finish().refusal, issue.state) == ("", "CLOSED")


@pytest.mark.parametrize("hook_ran", [True, False])
def test_no_other_process_closes_it_before_its_own_stop(shop, desk, hook_ran):
    desk.env["CLAUDE_CODE_TASK_LIST_ID"] = "shared"
    issue = shop.begin()
    shop.write()
    if not hook_ran:
        desk.edit(1, status="completed")
        desk.run("sync", "--all")
    shop.update(1, "completed")
    desk.run("sync", "--all", TASKSYNC_DISCIPLINE="off")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        child = desk.other("child", CLAUDE_PID=str(process.pid))
        child.start()
        assert (child.stop().refusal, issue.state) == ("", "OPEN")
        child.end()
    desk.other("new", CLAUDE_CODE_TASK_LIST_ID="new").start()
    assert issue.state == "OPEN"
    assert UNCHECKED in desk.stop().refusal


def test_a_failure_outlasts_its_session_until_it_is_forced(shop, desk):
    issue = shop.begin()
    shop.write("broken")
    shop.bash("make test")
    assert FAILED in shop.update(1, "completed").model
    desk.end()
    later = desk.other("later", TASKSYNC_DISCIPLINE="off")
    later.start()
    later.cli("done", 1)
    later.stop()
    assert issue.state == "OPEN"
    later.cli("done", 1, "--force")
    assert "`done --force`" in later.stop().user
    assert issue.state == "CLOSED"
    assert "overridden" in issue.comments[0]


@pytest.mark.parametrize("ours", ["", "app.py", "README.md"])
def test_a_failure_in_another_sessions_worktree_holds_nothing_here(shop, desk, ours):
    (issue, _), there = shop.begin(2), shop.in_worktree("there")
    there.desk.start()
    there.update(2, "in_progress")
    there.write("broken")
    if ours:
        shop.write(name=ours)
    if ours == "app.py":
        shop.bash("make test")
    there.bash("make test")
    shop.update(1, "completed")
    there.bash("make test")
    assert (desk.stop().refusal, issue.state) == ("", "CLOSED")


@pytest.mark.parametrize("lacking", ["git", "repository"])
def test_without_git_the_transcript_decides(shop, desk, lacking):
    if lacking == "git":
        (tools := desk.home / "tools").mkdir()
        for name in ("bash", "make", "grep"):
            (tools / name).symlink_to(shutil.which(name))
        desk.env["PATH"] = f"{BIN}:{tools}"
    else:
        shutil.rmtree(desk.project / ".git")
    issue = shop.begin()
    desk.cli("verify", "--", "make", "test")
    shop.write()
    assert (UNCHECKED in shop.finish().refusal, issue.state) == (True, "OPEN")
    shop.bash("make test")
    assert (desk.stop(stop_hook_active=True), issue.state) == (NOTHING, "CLOSED")


def test_the_guards_go_on_while_git_refuses_the_folder(desk, script):
    desk.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    desk.start()
    task = script.create("Work")
    script.edit()
    script.update(task, "completed")
    assert UNCHECKED in desk.stop().refusal


def test_a_warning_is_not_given_for_a_fix_that_has_passed_since(shop, desk):
    desk.env["TASKSYNC_DISCIPLINE"] = "nudge"
    issue = shop.begin()
    shop.write("broken")
    shop.bash("make test")
    shop.update(1, "completed")
    shop.write()
    shop.bash("make test")
    assert (UNCHECKED in desk.stop().user, issue.state) == (False, "CLOSED")


def test_a_fingerprint_is_taken_only_at_a_start_a_check_and_a_completion(shop, desk):
    desk.settings('close = "never"')
    git = shop.spy_on_git()

    def fingerprints():
        return sum(" status " in line for line in git())

    shop.begin()
    assert fingerprints()
    shop.write()
    shop.bash("ls")
    desk.prompt()
    desk.stop()
    git()
    desk.prompt()
    desk.stop()
    assert git() == []
    shop.bash("make test")
    assert fingerprints() == 1
    shop.finish()
    assert fingerprints() == 3  # The landing rule looks at the uncommitted file too.
    desk.prompt()
    desk.stop()
    assert git() == []


def test_a_piped_verify_counts_for_a_task_that_is_no_issue(shop, desk):
    desk.start()
    own = desk.create("Tidy up")
    shop.script.call("TaskCreate", {"subject": "Tidy up"}, {"task": {"id": own}})
    shop.write()
    shop.bash(f"{BIN}/tasksync verify -- make test | tail -1")
    assert shop.finish(own).refusal == ""
