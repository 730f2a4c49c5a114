"""With no settings, an issue closes when its work has landed. On real git, through the hooks."""

import shutil
import time

import pytest

from tests.support.branches import add_remote_branches
from tests.support.crowd import cached
from tests.support.desk import NOTHING, REPO
from tests.support.workshop import Workshop

LINES = "\n".join(f"line_{number} = {number}" for number in range(20))
COMMIT = "git commit -qam Work"


@pytest.fixture
def shop(desk, unhurried):
    shop = Workshop(desk).furnish()
    shop.commit(text=LINES, push=True)
    return shop


def edit(number, name="fixed"):
    return f"sed -i s/^line_{number}\\ /{name}_{number}\\ / app.py"


def as_a_colleague(shop, line):
    """In a clone of their own, beginning on main."""
    shop.sh(
        "export GIT_{AUTHOR,COMMITTER}_EMAIL=colleague@example.invalid; cd $HOME"
        f" && rm -rf theirs && git clone -q --template= remote.git theirs && cd theirs && {line}"
    )


def state_after(shop, issue, line):
    assert issue.state == "OPEN"
    shop.sh(line)
    shop.desk.stop()
    return issue.state


# What holds


def test_one_uncommitted_file_holds_and_another_machine_does_not_build_on_it(shop, desk, tmp_path):
    first, second = desk.open(2)
    second.blockers.append(first)
    desk.start()
    shop.update(1, "in_progress")
    shop.write(name="new.py")
    told = shop.finish().user
    assert "'new.py'" in told and str(desk.project) in told
    elsewhere = type(desk)(tmp_path / "elsewhere", desk.github)
    ready = elsewhere.run("list", "--ready", "--json").json["issues"]
    assert second.number not in [one["number"] for one in ready]
    assert state_after(shop, first, f"git add . && {COMMIT}") == "OPEN"
    assert state_after(shop, first, "git push -q") == "CLOSED"


def test_a_pushed_branch_with_no_pull_request_holds(shop):
    issue = shop.begin()
    shop.commit("fix", push=True)
    assert "'app.py', as it is in the branch fix, is not on origin/main" in shop.finish().user
    assert state_after(shop, issue, "git push -q origin fix:main") == "CLOSED"


ODD_COMMITS = {
    "backdated": "git checkout -qb fix && {edit}"
    f" && GIT_COMMITTER_DATE={{earlier}} {COMMIT} --date={{earlier}} && git checkout -q main",
    "from a scratch clone": "git clone -q --template= . ../scratch"
    f" && (cd ../scratch && {{edit}} && {COMMIT})"
    " && git checkout -qb fix && git pull -q ../scratch main && git checkout -q main",
    "by commit-tree": "{edit} && git add . && made=$(git commit-tree -p @ -mWork $(git write-tree))"
    " && git update-ref refs/heads/fix $made && git reset -q --hard",
    "with an emptied reflog": f"git checkout -qb fix && {{edit}} && {COMMIT}"
    " && git checkout -q main && git reflog expire --expire=now --all && git checkout -qb other",
    "in a worktree with no reflog": "git config core.logAllRefUpdates false"
    f" && git worktree add -qb fix ../there && cd ../there && {{edit}} && {COMMIT}",
}


@pytest.mark.parametrize("made", ODD_COMMITS)
def test_a_commit_holds_however_it_was_made(shop, made):
    issue = shop.begin()
    shop.sh(ODD_COMMITS[made].format(edit=edit(1), earlier=f"@{int(time.time()) - 30}"))
    assert "the branch fix" in shop.finish().user
    assert state_after(shop, issue, "git push -q origin fix:main") == "CLOSED"


def test_an_edit_inside_a_submodule_holds_until_both_repositories_have_it(shop):
    shop.add_submodule()
    issue = shop.begin()
    shop.write("size = 1", "library/lib.py")
    assert "'library'" in shop.finish().user
    named = f"git -C library commit -qam Size && {COMMIT} && git push -q"
    assert state_after(shop, issue, named) == "OPEN"
    assert state_after(shop, issue, "git -C library push -q") == "CLOSED"


def test_an_edit_inside_a_submodule_makes_a_pass_stale(shop, desk):
    desk.settings('verify = "make test"\nclose = "unless-pr"')
    shop.add_submodule()
    issue = shop.begin()
    shop.write("size = 1", "library/lib.py")
    desk.cli("verify")
    shop.write("size = 2", "library/lib.py")
    assert "`tasksync verify` has not passed" in shop.finish().user
    assert state_after(shop, issue, "tasksync verify") == "CLOSED"


def test_a_merged_commit_that_is_amended_to_take_a_file_out_holds(shop):
    issue = shop.begin()
    shop.write(name="secret.py")
    shop.sh(f"git checkout -qb fix && {edit(1)} && git add . && {COMMIT}")
    shop.sh("git push -q origin fix:main")
    shop.sh("git rm -q secret.py && git commit -q --amend --no-edit")
    assert "'secret.py'" in shop.finish().user
    removal = (
        f"git checkout -q main && git pull -q && git rm -q secret.py && {COMMIT} && git push -q"
    )
    assert state_after(shop, issue, removal) == "CLOSED"


def test_many_remote_branches_start_no_more_git_processes(shop, desk):
    git, counts = shop.spy_on_git(), []
    for number, branches in ((1, 3), (2, 300)):
        desk.open()
        desk.start() if number == 1 else desk.cli("pull")
        shop.update(number, "in_progress")
        add_remote_branches(desk.project, branches, desk.env)
        shop.sh(f"{edit(number)} && {COMMIT}")
        shop.update(number, "completed")
        git()
        assert "is not on origin/main" in desk.stop().user
        judging = len(git())
        assert desk.stop() == NOTHING
        counts.append((judging, len(git())))
        shop.sh("git push -q")
        desk.stop()
    assert counts[0] == counts[1]
    assert counts[0][0] <= 40 and counts[0][1] <= 10


@pytest.mark.parametrize("by", ["its session", "a new session", "sync"])
def test_work_that_is_pushed_from_a_moved_checkout_closes(shop, desk, by):
    issue = shop.begin()
    shop.commit()
    shop.finish()
    desk.end()
    moved = desk.project.rename(desk.home / "moved")
    assert "is gone" in desk.other("", desk.home).run("sync", "--all").out
    there = Workshop(desk.other("later" if by == "a new session" else desk.session, moved))

    def look():
        if by == "sync":
            there.desk.run("sync", "--all")
        else:
            there.desk.start("resume" if by == "its session" else "startup")
            there.desk.stop()

    look()
    assert issue.state == "OPEN"
    there.sh("git push -q")
    look()
    assert (issue.state, there.kept_refs()) == ("CLOSED", set())


def test_another_clone_does_not_stand_in_for_a_checkout_that_is_gone(shop, desk):
    issue = shop.begin()
    shop.commit(push=True)
    shop.write(name="new.py")
    shop.finish()
    shop.sh("git clone -q --template= ../remote.git ../fresh")
    desk.project.rename(desk.home / "moved")
    desk.other("", desk.home / "fresh").run("sync", "--all")
    assert issue.state == "OPEN"


# What closes with no tidying up


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("how", ["as it was", "edited", "edited on its line", "rebased"])
def test_work_that_is_pushed_to_the_base_closes(shop, how, committed):
    issue = shop.begin()
    shop.sh(f"{edit(1)} && {COMMIT}" if committed else edit(1))
    shop.finish()
    if how == "rebased":
        as_a_colleague(shop, f"{edit(15, 'theirs')} && {COMMIT} && git push -q")
    more = {"edited": edit(10), "edited on its line": "sed -i s/fixed/better/ app.py"}
    line = f"{more.get(how, 'true')}; {COMMIT}; git pull -q --rebase && git push -q"
    assert state_after(shop, issue, line) == "CLOSED"


@pytest.mark.parametrize(("fixed", "seen_open"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_merged_pull_request_closes_while_its_branch_still_exists(
    shop, desk, how, fixed, seen_open
):
    issue = shop.begin()
    shop.sh(f"git checkout -qb fix && {edit(1)} && {COMMIT} && git push -q origin fix")
    pr = desk.repo.open_pr(head="fix") if seen_open else None
    shop.finish()
    pr = pr or desk.repo.open_pr(head="fix")
    if fixed:
        review = "git checkout -q fix && sed -i s/fixed/reviewed/ app.py"
        as_a_colleague(shop, f"{review} && {COMMIT} && git push -q")
    assert issue.state == "OPEN"
    pr.merge(how)
    desk.cli("sync")
    assert issue.state == "CLOSED"


def test_a_pull_request_that_was_merged_before_the_completion_closes_at_its_stop(shop, desk):
    issue = shop.begin()
    shop.sh(f"git checkout -qb fix && {edit(1)} && {COMMIT} && git push -q origin fix")
    desk.repo.open_pr(head="fix").merge("squash")  # and origin/main is not fetched
    assert (shop.finish().user, issue.state) == ("", "CLOSED")


def test_an_older_pull_requests_version_is_not_this_works(shop, desk):
    (issue,) = desk.open()
    shop.sh(f"git checkout -qb fix && {edit(1)} && {COMMIT} && git push -q origin fix")
    pr = desk.repo.open_pr(head="fix")
    pr.merge("squash")
    pr.updated_at -= 60
    shop.sh("git checkout -q main && git pull -q && git branch -qD fix")
    shop.sh(f"git push -q origin :fix && sed -i s/fixed/worse/ app.py && {COMMIT} && git push -q")
    desk.start()
    shop.update(1, "in_progress")
    shop.sh(f"git checkout -qb fix && sed -i s/worse/fixed/ app.py && {COMMIT}")
    assert "is not on origin/main" in shop.finish().user
    assert (pr.number in cached(desk).prs, issue.state) == (True, "OPEN")


@pytest.mark.parametrize("second", [edit(10), "sed -i s/fixed/better/ app.py"])
def test_two_tasks_edits_to_one_file_go_in_one_commit(shop, second):
    issues = shop.begin(2)
    shop.sh(edit(1))
    shop.finish()
    shop.update(2, "in_progress")
    shop.sh(second)
    shop.finish(2)
    assert state_after(shop, issues[0], f"{COMMIT} && git push -q") == issues[1].state == "CLOSED"


def test_the_next_task_has_already_edited_the_file_again(shop):
    first, _ = shop.begin(2)
    shop.sh(f"{edit(1)} && {COMMIT}")
    shop.finish()
    shop.update(2, "in_progress")
    shop.sh("sed -i s/fixed/better/ app.py")
    assert state_after(shop, first, "git push -q") == "CLOSED"


@pytest.mark.parametrize("whose", ["fetched", "checked out", "a run's"])
def test_other_peoples_branches_hold_nothing(shop, whose):
    issue = shop.begin()
    branch = "tasksync/7-4f2a9c" if whose == "a run's" else "theirs"
    as_user = "GIT_COMMITTER_EMAIL=test@example.invalid" if whose == "a run's" else ""
    as_a_colleague(shop, f"{edit(1, 'theirs')} && {as_user} {COMMIT} && git push origin @:{branch}")
    shop.sh("git fetch -q")
    if whose == "checked out":
        shop.sh("git checkout -q theirs && git checkout -q main")
    shop.sh(f"{edit(1)} && {COMMIT} && git push -q")
    assert (shop.finish().user, issue.state) == ("", "CLOSED")


def test_what_lay_there_before_the_start_holds_nothing(shop):
    shop.write(name="notes.txt")
    shop.sh("echo '# mine' >>Makefile")
    issue = shop.begin()
    shop.commit(push=True)
    assert (shop.finish().user, issue.state) == ("", "CLOSED")


@pytest.mark.parametrize("where", ["a checkout", "no repository", "no commit"])
def test_with_nothing_to_land_it_closes_at_once(desk, unhurried, where):
    shop = Workshop(desk)
    desk.env["GH_REPO"] = REPO
    if where == "a checkout":
        shop.furnish()
    elif where == "no repository":
        shutil.rmtree(desk.project / ".git")
    issue = shop.begin()
    assert (shop.finish(), issue.state) == (NOTHING, "CLOSED")


def with_origin(shop, name):
    """origin has an address on GitHub, and pushes go to the bare repository."""
    shop.sh(f"git remote set-url origin https://github.com/{name}.git")
    shop.sh(f"git remote set-url --push origin {shop.desk.repo.remote}")
    shop.desk.settings(f'repo = "{REPO}"')


@pytest.mark.parametrize("branch", ["main", "trunk"])
def test_where_repo_only_holds_the_issues_work_lands_in_the_checkouts_own_remote(shop, branch):
    with_origin(shop, "acme/engine")
    if branch == "trunk":
        shop.sh("git push -q origin @:trunk && git remote set-head origin trunk")
    issue = shop.begin()
    shop.commit()
    assert f"is not on origin/{branch}" in shop.finish().user
    assert state_after(shop, issue, f"git push -q origin @:{branch}") == "CLOSED"


def test_work_that_is_only_in_a_fork_has_not_landed(shop):
    with_origin(shop, "you/widgets")
    issue = shop.begin()
    shop.commit(push=True)
    assert f"has no remote for {REPO}" in shop.finish().user
    assert issue.state == "OPEN"


@pytest.mark.parametrize("by", ["push", "pull request"])
def test_work_lands_on_the_branch_that_base_names(shop, desk, by):
    shop.commit(text='base = "develop"', name=".tasksync.toml", push=True)
    shop.sh("git push -q origin main:develop")
    issue = shop.begin()
    shop.commit("fix", push=True)
    assert "is not on origin/develop" in shop.finish().user
    if by == "push":
        assert state_after(shop, issue, "git push -q origin fix:main") == "OPEN"
        assert state_after(shop, issue, "git push -q origin fix:develop") == "CLOSED"
        return
    pr = desk.repo.open_pr(head="fix", base="develop", body="Fixes #1")
    desk.cli("pull")
    pr.merge("squash")
    assert issue.state == "OPEN"  # GitHub obeys a keyword only on the default branch
    desk.cli("pull")
    desk.stop()
    assert (issue.state, issue.labels) == ("CLOSED", ["tasklist"])


# What is said about it


def test_a_file_that_was_thrown_away_is_named(shop):
    issue = shop.begin()
    shop.write(name="feature.py")
    shop.commit(name="notes.py")
    shop.finish()
    shop.sh("rm feature.py; git push -q")
    assert "without 'feature.py'" in shop.desk.stop().user and issue.state == "CLOSED"
    assert "Thrown away before the rest landed: `feature.py`" in issue.comments[-1]


def test_the_notice_of_a_hold_goes_with_the_hold(shop):
    desk, issue = shop.desk, shop.begin()
    shop.commit()
    shop.update(1, "completed")
    desk.cli("sync", "--all")
    assert desk.cli("status", "--json").json["lists"][0]["notices"]
    assert "#1 has yet to close" in desk.cli("uninstall").out
    shop.sh("git push -q")
    desk.cli("sync", "--all")
    assert issue.state == "CLOSED" and "stays open" not in desk.cli("status", "--json").out
