"""An issue closes when its work is delivered, as git and GitHub tell."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.desk import NOTHING
from tests.support.workshop import Workshop


@pytest.fixture
def shop(desk, unhurried):
    return Workshop(desk).furnish()


def test_a_commit_on_a_branch_holds_whatever_is_checked_out(shop, desk):
    issue = shop.begin()
    shop.commit("fix")
    shop.update(1, "completed")
    shop.sh("git checkout -q main")
    assert "'app.py', as it is in the branch fix, is not on origin/main" in desk.stop().user
    desk.requests()
    assert (desk.stop(), desk.requests(), issue.state) == (NOTHING, [], "OPEN")

    shop.sh("git push -q origin fix:main")
    desk.stop()
    assert (issue.state, shop.kept_refs()) == ("CLOSED", set())


@pytest.mark.parametrize("started", [True, False])
def test_a_new_file_that_was_never_added_holds(shop, desk, started):
    shop.write(name="lying_about.py")
    (issue,) = desk.open()
    desk.start()
    if started:
        shop.update(1, "in_progress")
    desk.prompt()
    shop.write(name="new.py")
    assert "'new.py', as it is in the worktree" in shop.finish().user
    shop.commit(name="new.py", push=True)
    desk.stop()
    assert issue.state == "CLOSED"


def test_a_task_that_changed_nothing_closes_beside_older_work(shop):
    shop.commit("older")
    shop.write("version = 2")
    shop.write(name="lying_about.py")
    issue = shop.begin()
    assert shop.finish() == NOTHING
    assert (issue.state, issue.comments) == ("CLOSED", [])


def test_work_is_judged_after_its_folder_and_branch_are_gone(shop, desk):
    (issue,), there = desk.open(), shop.in_worktree("there")
    there.desk.start()
    there.update(1, "in_progress")
    commit = there.commit()
    there.update(1, "completed")
    shutil.rmtree(there.desk.cwd)
    shop.sh("git worktree prune && git branch -D there && git reflog expire --expire=now --all")
    shop.sh("git gc -q --prune=now")
    desk.run("sync", "--all")
    assert issue.state == "OPEN"
    shop.sh(f"git push -q origin {commit}:refs/heads/main")
    desk.run("sync", "--all")
    assert issue.state == "CLOSED"


def test_two_worktrees_do_not_hold_each_others_closes(shop, desk):
    (ours, theirs), there = shop.begin(2), shop.in_worktree("there")
    there.desk.start()
    there.update(2, "in_progress")
    there.commit(name="theirs.py")
    there.write(name="unsaved.py")
    shop.commit(push=True)
    shop.finish()
    there.finish(2)
    assert (ours.state, theirs.state) == ("CLOSED", "OPEN")


def test_the_next_tasks_work_does_not_hold_the_one_before(shop, desk):
    first, _ = shop.begin(2)
    shop.commit()
    shop.finish()
    shop.update(2, "in_progress")
    shop.write(name="next.py")
    desk.cli("verify", "--", "make", "test")
    desk.stop()
    shop.sh("git push -q")
    desk.stop()
    assert first.state == "CLOSED"


def test_a_task_that_is_taken_up_again_keeps_its_earlier_work(shop, desk):
    issue = shop.begin()
    for text in ("version = 1", "version = 2"):
        shop.commit(text=text)
        shop.finish()
        assert len(shop.kept_refs()) == 1
        shop.update(1, "in_progress")
    assert "is not on origin/main" in shop.finish().user
    desk.cli("release", 1)
    assert (issue.state, shop.kept_refs()) == ("OPEN", set())


def test_completing_it_again_in_a_new_list_does_not_close_it(shop, desk):
    issue = shop.begin()
    shop.commit("fix")
    shop.finish()
    shop.sh("git checkout -q main")
    desk.end()
    later = desk.other("later")
    later.start()
    later.cli("done", 1)
    later.stop()
    assert issue.state == "OPEN"


def by_refresh(desk):
    desk.env["TASKSYNC_TTL"] = "0"
    desk.refresh()
    desk.stop()


def by_new_session(desk):
    desk.end()
    desk.other("later").start()


def by_push(desk):
    desk.cli("push")


@pytest.mark.parametrize(
    ("pull", "notice"),
    [
        ({"body": "Fixes #1"}, by_refresh),
        ({"body": "Fixes #1", "link": False}, by_new_session),
        *(
            (pull, notice)
            for pull in ({"body": "resolves: acme/widgets#1", "base": "develop"}, {})
            for notice in (by_refresh, by_new_session, by_push)
        ),
    ],
)
def test_a_pull_request_holds_the_close_until_its_merge(shop, desk, pull, notice):
    desk.settings(f'base = "{pull["base"]}"' if "base" in pull else "")
    (issue,) = desk.open()
    desk.start()
    desk.update(1, "in_progress")
    shop.sh("git push -q origin main:develop")
    shop.commit("fix", push=True)
    pr = desk.repo.open_pr(head="fix", **pull)
    assert "/pull/2 will close it" in shop.finish().user
    desk.requests()
    assert (desk.stop(), desk.requests()) == (NOTHING, [])
    assert (issue.state, issue.labels) == ("OPEN", ["tasklist", "in-progress"])

    pr.merge("squash")
    notice(desk)
    assert (issue.state, issue.labels, shop.kept_refs()) == ("CLOSED", ["tasklist"], set())
    if not pr.closes:  # otherwise GitHub closed it
        assert "Pull request: #2" in issue.comments[0]


def test_work_that_a_review_sent_back_closes_once_it_is_fixed_and_merged(shop, desk):
    issue = shop.begin()
    shop.commit("fix", push=True)
    pr = desk.repo.open_pr(head="fix")
    shop.finish()
    pr.review("CHANGES_REQUESTED")
    desk.pull()
    assert (desk.statuses(), shop.kept_refs()) == ({1: "pending"}, set())

    shop.update(1, "in_progress")
    fix = shop.commit(text="version = 2", push=True)
    shop.finish()
    assert (issue.state, desk.statuses()) == ("OPEN", {1: "completed"})
    pr.merge("squash")
    desk.cli("push")
    assert issue.state == "CLOSED"
    assert fix[:10] in issue.comments[0]


def test_someone_elses_pull_request_holds_nothing(shop, desk):
    shop.commit("other", name="other.py", push=True)
    shop.sh("git checkout -q main")
    issue = shop.begin()
    desk.repo.open_pr(head="other", body="Like #1. Fixes other/widgets#1, and prefixes #1")
    shop.commit(push=True)
    shop.finish()
    assert issue.state == "CLOSED"


def test_a_merge_into_another_branch_has_not_landed(shop, desk):
    issue = shop.begin()
    shop.sh("git push -q origin main:develop")
    shop.commit("fix", push=True)
    pr = desk.repo.open_pr(head="fix", base="develop", body="Fixes #1")
    shop.finish()
    pr.merge("squash")
    desk.cli("push")
    assert issue.state == "OPEN"
    desk.repo.open_pr(head="develop").merge()
    desk.cli("push")
    assert issue.state == "CLOSED"


def test_an_open_sub_issue_holds_its_parent(shop, desk):
    parent, child = desk.open(2)
    child.parent = parent
    desk.start()
    assert "open sub-issues: #2" in shop.finish().user
    assert parent.state == "OPEN"
    shop.finish(2)
    assert (parent.state, child.state) == ("CLOSED", "CLOSED")


def test_closing_on_local_work_is_told_once_and_names_the_setting(shop, desk):
    desk.settings('close = "unless-pr"')
    issue = shop.begin()
    shop.commit()
    assert 'set close = "landed"' in shop.finish().user
    assert (issue.state, desk.stop(), desk.prompt()) == ("CLOSED", NOTHING, NOTHING)


def test_a_dry_run_lists_the_real_runs_writes_and_keeps_no_ref(shop, desk):
    issue = shop.begin()
    shop.commit(push=True)
    desk.edit(1, status="completed")  # no hook has asked git yet
    dry = desk.cli("push", "--dry-run", "--json").json
    assert (issue.state, shop.kept_refs()) == ("OPEN", set())
    real = desk.cli("push", "--json").json
    assert (issue.state, len(issue.comments), shop.kept_refs()) == ("CLOSED", 1, set())
    would, did = ([x["kind"] for x in one["lists"][0]["actions"]] for one in (dry, real))
    assert would == did


def test_runs_that_find_a_completion_at_once_keep_its_work_once(shop, desk):
    issue = shop.begin()
    shop.commit()
    desk.edit(1, status="completed")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: desk.cli("push"), range(3)))
    assert issue.state == "OPEN"
    shop.sh("git push -q")
    desk.cli("push")
    assert (issue.state, len(issue.comments), shop.kept_refs()) == ("CLOSED", 1, set())


def test_git_refusing_the_folder_is_told_once_and_not_remembered(desk):
    desk.open()
    refused = desk.other(desk.session, GIT_TEST_ASSUME_DIFFERENT_OWNER="1")
    told = refused.start().user
    assert "dubious ownership" in told
    assert f"git config --global --add safe.directory {desk.project}" in told
    assert (refused.prompt(), refused.stop()) == (NOTHING, NOTHING)
    assert "safe.directory" in refused.cli("list", code=2).err
    desk.refresh()
    assert desk.statuses() == {1: "pending"}


def test_a_named_repository_is_synced_under_its_settings_though_git_refuses(shop, desk):
    (issue,), there = desk.open(), shop.in_worktree("there")
    shop.write('verify = "true"', ".tasksync.toml")  # in the main checkout alone
    desk.settings('close = "unless-pr"')
    there.desk.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    assert "safe.directory" in there.desk.start().user
    told = there.finish().user
    assert "could not be read (git refuses" in told and "tasksync done 1 --force" in told
    assert issue.state == "OPEN"


@pytest.mark.parametrize("command", ["rev-parse", "remote", "config"])
def test_a_git_that_fails_once_is_not_remembered(desk, command):
    desk.open()
    dies = f'case " $* " in *" {command} "*) kill -9 $$;; esac'
    (fake := desk.home / "git").write_text(f'#!/bin/sh\n{dies}\nexec {shutil.which("git")} "$@"\n')
    fake.chmod(0o755)
    assert "git" in desk.other(desk.session, PATH=f"{desk.home}:{desk.env['PATH']}").start().user
    desk.refresh()
    assert desk.statuses() == {1: "pending"}


def test_completing_again_does_not_deliver_a_rejected_pull_request(shop, desk):
    issue = shop.begin()
    shop.commit("fix", push=True)
    pr = desk.repo.open_pr("Fix", "Fixes #1", "fix")
    shop.finish()
    pr.close()
    desk.cli("sync")
    shop.update(1, "in_progress")
    assert "closed unmerged" in shop.finish().user
    assert issue.state == "OPEN"
    desk.cli("done", 1, "--force")
    desk.stop()
    assert issue.state == "CLOSED"


def test_a_fix_that_its_pull_request_lacks_is_told_of(shop, desk):
    shop.begin()
    shop.commit("fix", push=True)
    pr = desk.repo.open_pr("Fix", "Fixes #1", "fix")
    assert "only on this machine" not in shop.finish().user
    pr.review("CHANGES_REQUESTED")
    desk.cli("sync")
    shop.update(1, "in_progress")
    shop.commit(text="version = 2")
    assert "Commit and push it" in shop.update(1, "completed").model
    assert "only on this machine" in desk.stop().user


def test_a_pull_request_does_not_hide_a_failed_check(shop, desk):
    desk.settings('verify = "false"')
    shop.begin()
    shop.commit("fix", push=True)
    desk.repo.open_pr("Fix", "Fixes #1", "fix")
    shop.finish()
    assert "will close it, although `tasksync verify` has not passed" in desk.cli("status").out
