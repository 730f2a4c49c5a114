import shutil

import pytest

from tasksync.proof.landing import THROWN_AWAY, fetch, has_landed, is_carried_by, is_pushed
from tasksync.proof.work import begin, since
from tests.git.conftest import LINES, long_ago

NEW = "def total(items):\n    prices = [item.price for item in items]\n    return sum(prices)\n"


@pytest.fixture
def work(repo):
    """Two commits on the pushed branch `fix`."""
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix")
    repo.edit(10, "the first change")
    repo.commit("First")
    repo.edit(20, "the second change")
    repo.write("new.py", NEW)
    repo.commit("Second")
    repo.push("fix")
    return repo.work(start)


def why(work, *merged):
    fetch(work, "origin", "main", 20)
    verdict = has_landed(work, "origin", "main", merged)
    return "" if verdict.is_yes else verdict.because


def held(path, place):
    return f"{path!r}, as it is in {place}, is not on origin/main"


def carried(work, head, branch="fix"):
    return is_carried_by(work, head, branch, "origin", "main").is_yes


def merge(other, how, what="origin/fix"):
    other.git("fetch", "-q")
    if how == "squash":
        other.git("merge", "--squash", what)
        other.commit("Squashed")
    elif how == "rebase":
        other.git("cherry-pick", "-x", f"HEAD..{what}")
    else:
        other.git("merge", "--no-ff", "-m", "Merged", what)
    other.push()


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("close_by_before", [False, True])
@pytest.mark.parametrize("same_lines_after", [False, True])
def test_every_way_to_merge(work, other, how, close_by_before, same_lines_after):
    if close_by_before:
        other.edit(12, "close by")
        other.commit("Before")
        other.push()
    assert why(work) == held("app.py", "the branch fix")
    merge(other, how)
    if same_lines_after:
        other.edit(10, "rewritten")
        other.commit("After")
        other.push()
    # Only the pull request's head can tell where others changed the file before and after it.
    heads = work.commits[-1:] if close_by_before and same_lines_after else ()
    assert why(work, *heads) == ""


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_half_of_the_commits_is_not_enough(work, other, how):
    merge(other, how, work.commits[0])
    assert "not on origin/main" in why(work, work.commits[0], other.git("rev-parse", "HEAD"))


def test_a_late_close_lifts_when_the_old_branch_is_gone(work, repo, other):
    other.git("mv", "app.py", "main.py")
    other.commit("Rename")
    merge(other, "squash")
    assert why(work) == held("app.py", "the branch fix")
    repo.git("checkout", "-q", "main")
    repo.git("branch", "-D", "fix")
    assert why(work) == held("app.py", "the remote branch origin/fix")
    repo.git("push", "origin", ":fix")
    assert why(work) == ""


def test_a_merged_pull_request_settles_it(work, other):
    other.git("pull", "-q", "origin", "fix")
    other.edit(10, "a reviewer's own version")
    head = other.commit("Review")
    other.push("fix")
    assert why(work, head, "--all", "")
    fetch(work, "origin", "main", 20, [head])
    assert why(work, head) == ""


@pytest.mark.parametrize("options", [(), ("--amend",)])
def test_the_branch_goes_on_before_it_is_squashed(work, repo, other, options):
    repo.edit(20, "the second change, fixed")
    head = repo.commit("Fix", *options)
    repo.push("fix")
    assert why(work) and carried(work, head)
    merge(other, "squash")
    assert why(work) == ""


def test_an_earlier_form_of_a_commit_is_not_enough(repo, other):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix")
    repo.write("new.py", NEW)
    earlier = repo.commit("New")
    repo.push("fix")
    repo.write("new.py", NEW + "assert total([]) == 0\n")
    repo.commit("New", "--amend")
    work = repo.work(start)
    merge(other, "squash")
    assert why(work, earlier) == held("new.py", "the branch fix")


def test_a_commit_that_was_thrown_away_later_has_not_landed(work, repo, other):
    other.add("theirs.py")
    other.push()
    repo.git("fetch")
    repo.git("reset", "--hard", "origin/main")
    assert has_landed(work, "origin", "main").because == held(
        "app.py", "the remote branch origin/fix"
    )
    repo.git("push", "origin", ":fix")
    assert has_landed(work, "origin", "main") == THROWN_AWAY


def test_a_branch_with_a_wide_space_in_its_name_holds(work, repo, other):
    repo.git("push", "-q", "origin", ":fix", f"{work.commits[0]}:refs/heads/main")
    repo.git("branch", "-m", "wide\u3000space")
    assert has_landed(work, "origin", "main").because == held(
        "app.py", "the branch wide\u3000space"
    )


def test_somebody_elses_tag_does_not_hold_what_was_dropped(repo, other):
    start = begin(repo.root)
    repo.edit(5, "an idea")
    work = repo.work(start)
    repo.git("checkout", "-q", ".")
    other.edit(5, "a release")
    other.commit("Release")
    other.git("tag", "v1")
    other.git("push", "-q", "origin", "v1")
    repo.git("fetch", "-q", "--tags")
    assert has_landed(work, "origin", "main") == THROWN_AWAY


def debug(repo, what):
    """Commit a fix with a leftover on a pushed branch. Returns a function that takes that back."""
    repo.git("checkout", "-qb", "fix")
    repo.edit(10, "the fix")
    repo.write("debug.py") if what == "file" else repo.edit(20, "DEBUG = True")
    repo.commit("Fix")
    repo.push("fix")
    if what == "file":
        return (repo.path / "debug.py").unlink
    return lambda: repo.edit(20, "line number 20 of the app")


@pytest.mark.parametrize("what", ["file", "line"])
@pytest.mark.parametrize("committed", [False, True])
def test_work_that_only_takes_back_waits_for_its_branch(repo, other, what, committed):
    with long_ago():
        take_back = debug(repo, what)
    start = begin(repo.root)
    take_back()
    if committed:
        repo.commit("Tidy")
    work = repo.work(start)
    assert "is not on origin/main" in why(work)
    assert is_pushed(work, "origin", "main").answer == "no"
    repo.commit("Tidy", "--allow-empty")
    repo.push("fix")
    assert why(work) and is_pushed(work, "origin", "main").is_yes
    merge(other, "squash")
    assert why(work, repo.git("rev-parse", "HEAD")) == ""


@pytest.mark.parametrize("what", ["file", "line"])
@pytest.mark.parametrize("how", ["squash", "rebase"])
@pytest.mark.parametrize("then", ["lands", "is dropped"])
def test_a_leftover_has_landed_and_its_removal_has_not(repo, other, what, how, then):
    start = begin(repo.root)
    debug(repo, what)()
    removal = repo.commit("Tidy")
    work = repo.work(start)
    other.edit(1, "meanwhile")
    other.commit("Theirs")
    merge(other, how)
    assert "not on origin/main" in why(work)
    assert "not on origin/main" in why(work, work.commits[0])  # as the merged pull request's head
    repo.git("checkout", "-qB", "fix", "origin/main")
    if then == "lands":
        repo.git("cherry-pick", removal)
        assert "not on origin/main" in why(work)
        repo.push()
    repo.git("push", "origin", ":fix")
    assert why(work) == ""


@pytest.mark.parametrize("how", ["squash", "rebase"])
def test_a_leftover_has_landed_right_next_to_the_fix(repo, other, how):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix")
    repo.edit(10, "the fix")
    repo.commit("Fix")
    repo.edit(10, "the fix\nprint('here')")
    repo.commit("Debug")
    repo.push("fix")
    repo.git("revert", "--no-edit", "HEAD")
    merge(other, how)
    assert "not on origin/main" in why(repo.work(start))


def test_the_last_edit_is_set_back_after_the_squash(work, other):
    merge(other, "squash")
    other.edit(20, "line number 20 of the app")
    other.commit("Set back")
    other.push()
    assert why(work) == held("app.py", "the branch fix")


def test_a_conflict_was_settled_with_the_version_of_main(repo, other):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix")
    repo.write("new.py", NEW)
    for number in (3, 20):
        repo.edit(number, "generated")
        repo.commit("Generate")
    other.edit(3, "theirs")
    other.commit("Theirs")
    other.push()
    repo.git("fetch", "-q")
    repo.git("merge", "--no-commit", "-Xtheirs", "origin/main")
    repo.git("checkout", "origin/main", "app.py")
    repo.commit("Merge")
    repo.push("fix")
    merge(other, "squash")
    assert why(repo.work(start), repo.git("rev-parse", "HEAD")) == ""


@pytest.mark.parametrize("committed", [False, True])
def test_taking_back_what_main_brought_is_not_pushed(repo, other, committed):
    repo.git("checkout", "-qb", "fix")
    with long_ago():  # of two merge bases, git names the newer
        repo.add("feature.py")
    repo.push("fix")
    other.add("theirs.py")
    other.edit(5, "breaks the feature")
    other.commit("Theirs")
    other.push()
    repo.git("fetch", "-q")
    start = begin(repo.root)
    repo.git("merge", "--no-edit", "origin/main")
    repo.edit(5, "line number 5 of the app")
    if committed:
        repo.commit("Take back")
    work = repo.work(start)
    assert is_pushed(work, "origin", "main").answer == "no"
    repo.commit("Take back", "--allow-empty")
    repo.push("fix")
    assert is_pushed(work, "origin", "main").is_yes


@pytest.mark.parametrize("committed", [False, True])
def test_a_pull_request_from_the_same_base_does_not_carry_a_removal(repo, other, committed):
    take_back = debug(repo, "file")
    other.git("fetch", "-q")
    other.git("checkout", "-qb", "theirs", "origin/fix")
    head = other.add("theirs.py")
    other.push("theirs")
    repo.git("fetch", "-q")
    start = begin(repo.root)
    take_back()
    if committed:
        repo.commit("Tidy")
    assert not carried(repo.work(start), head, "theirs")


def test_an_amend_that_only_indents_is_not_the_commit_that_landed(repo, other):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix")
    repo.write("new.py", NEW.replace("    return", "        return"))
    repo.commit("New")
    repo.push("fix")
    merge(other, "squash")
    repo.write("new.py", NEW)
    repo.commit("New", "--amend")
    assert why(repo.work(start)) == held("new.py", "the branch fix")


def test_a_commit_is_picked_without_an_older_one_to_the_same_file(repo, other):
    repo.git("checkout", "-qb", "fix")
    repo.edit(1, "older")
    repo.commit("Older")
    start = begin(repo.root)
    repo.edit(20, "the fix")
    commit = repo.commit("Fix")
    repo.push("fix")
    other.git("fetch", "-q")
    other.git("cherry-pick", commit)
    other.push()
    assert why(repo.work(start)) == ""


@pytest.mark.parametrize("attributes", ["", "app.py merge=union"])
def test_somebody_elses_edit_to_a_line_is_not_its_deletion(repo, other, attributes):
    start = begin(repo.root)
    repo.write("app.py", LINES.replace("line number 5 of the app\n", ""))
    repo.commit("Delete")
    work = repo.work(start)
    repo.write(".git/info/attributes", attributes)
    other.edit(5, "theirs")
    other.commit("Theirs")
    other.push()
    assert "not on origin/main" in why(work)


def test_the_folder_and_the_branch_are_gone(repo, other, tmp_path):
    agent = repo.worktree(tmp_path / "agent", "fix")
    start = begin(agent.root)
    agent.add("a.py")
    work = agent.work(start)
    assert not is_pushed(work).is_yes
    agent.push("fix")
    repo.git("worktree", "remove", agent.root)
    repo.git("branch", "-D", "fix")
    assert is_pushed(work).is_yes and why(work)
    merge(other, "squash")
    assert why(work) == ""


@pytest.mark.parametrize("text", [NEW, NEW.replace("sum(", "fsum(") + "# A note.\n"])
def test_files_that_are_committed_later(repo, other, text):
    start = begin(repo.root)
    repo.write("new.py", NEW)
    repo.edit(5, "timeout = compute(20)")
    (repo.path / ".gitignore").unlink()
    work = repo.work(start)
    assert why(work) == held(".gitignore", f"the worktree {repo.root}")
    assert not is_pushed(work).is_yes
    repo.git("checkout", "-qb", "fix")
    repo.write("new.py", text)
    repo.edit(5, "timeout = compute(20) + 1")
    head = repo.commit("Later")
    repo.push("fix")
    assert why(work) and is_pushed(work).is_yes and carried(work, head)
    merge(other, "squash")
    other.write("new.py", "rewritten\n")
    other.commit("After")
    other.push()
    assert why(work) == ""
    assert not carried(work, head)


def test_the_only_change_is_edited_again_before_it_is_committed(repo):
    start = begin(repo.root)
    repo.edit(5, "timeout = 20")
    work = repo.work(start)
    repo.edit(5, "timeout = 30")
    repo.commit("Later")
    assert why(work) == held("app.py", "the branch main")
    repo.push()
    assert why(work) == ""


def test_somebody_elses_change_to_the_same_line_is_not_this_one(repo, other):
    start = begin(repo.root)
    repo.edit(5, "line number 6 of the app.")
    work = repo.work(start)
    other.edit(5, "line number 7 of the app")
    other.commit("Theirs")
    other.push()
    assert why(work) == held("app.py", f"the worktree {repo.root}")


def test_no_work_has_landed(repo):
    work = repo.work(begin(repo.root))
    assert has_landed(work, "nowhere", "main").is_yes


def test_what_git_cannot_tell_has_not_landed(work, repo, remote):
    assert has_landed(work, "origin", "trunk").because == "origin/trunk has not been fetched"
    shutil.rmtree(remote.path)
    assert why(work) == held("app.py", "the branch fix")
    shutil.rmtree(repo.path)
    assert has_landed(work, "origin", "main").answer == "unknown"
    assert not is_pushed(work).is_yes


def test_a_fetch_that_hangs_is_ended(work, repo, other):
    merge(other, "merge")
    repo.git("config", "remote.origin.uploadpack", "sleep 600; git-upload-pack")
    fetch(work, "origin", "main", 0.2)
    assert has_landed(work, "origin", "main").answer == "no"


def test_which_pull_request_carries_the_commits(work, repo, other):
    unknown = "1" * 40
    assert carried(work, work.commits[0], "any name")
    assert carried(work, unknown)
    assert not carried(work, unknown, "elsewhere")
    other.add("theirs.py")
    other.push("theirs")
    repo.git("fetch")
    assert not carried(work, other.git("rev-parse", "HEAD"), "theirs")
    merge(other, "merge")
    assert why(work) == ""
    assert not carried(work, repo.add("next.py"))


def test_a_forks_main_is_not_ours(repo):
    start = begin(repo.root)
    repo.add("a.py")
    assert not carried(repo.work(start), "1" * 40, "main")


def test_a_file_that_is_renamed_and_edited_after_the_completion_holds(repo):
    start = begin(repo.root)
    repo.add("a.py")
    repo.write("b.py", NEW)
    work = repo.work(start)
    repo.push()
    (repo.path / "b.py").unlink()
    repo.write("c.py", f"{NEW}# Moved.\n")
    assert why(work) == held("c.py", f"the worktree {repo.root}")
    (repo.path / "c.py").unlink()
    assert why(work) == ""


def test_a_pushed_branch_that_another_session_builds_on_holds(repo, tmp_path):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix")
    repo.add("a.py")
    repo.push("fix")
    theirs = repo.worktree(tmp_path / "theirs", "next")
    repo.git("checkout", "-q", "main")
    assert why(repo.work(start, theirs)) == held("a.py", "the branch fix")


def test_the_work_that_a_run_keeps_for_another_issue_does_not_hold(repo):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "tasksync/7-abc123")
    repo.add("half.py")
    repo.git("checkout", "-q", "main")
    assert since(start, repo.root, bool, issue=8).is_empty
    assert not since(start, repo.root, bool, issue=7).is_empty
