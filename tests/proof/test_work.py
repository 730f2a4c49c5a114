import json
import os
import shutil

import pytest

from tasksync.codec import decode, encode
from tasksync.git.command import GitFailed
from tasksync.git.model import Start, Work
from tasksync.git.tree import fingerprint
from tasksync.proof.work import begin, forget, is_in, is_only_prose, since
from tests.git.conftest import Clone, long_ago


def test_files_that_lay_there_before_do_not_count(repo):
    for name in ("notes.txt", "draft.py"):
        repo.write(name)
    repo.add("before.py")
    repo.write("lying.txt")
    repo.edit(1, "an old edit")
    start = begin(repo.root)
    os.utime(repo.path / "lying.txt")
    assert repo.work(start).is_empty

    repo.write("draft.py", "more\n")
    (repo.path / "notes.txt").unlink()
    repo.write("new.py")
    work = repo.work(start)
    assert (set(work.uncommitted), work.commits) == ({"draft.py", "notes.txt", "new.py"}, ())


def test_odd_names_are_stored_intact(repo):
    start = begin(repo.root)
    names = {"two\nlines", " space ", ":(top)*", "-n", 'é"\\', os.fsdecode(b"\xff.py")}
    for name in names:
        repo.write(name)
    work = repo.work(start)
    assert set(work.uncommitted) == names
    assert decode(Work, json.loads(json.dumps(encode(work)))) == work
    assert decode(Start, json.loads(json.dumps(encode(start)))) == start


def test_commits_count_whatever_is_checked_out(repo):
    start = begin(repo.root)
    pushed = repo.add("a.py")
    repo.push()
    repo.git("checkout", "-qb", "fix")
    commits = (pushed, repo.add("b.py"), repo.add("c.py"))
    repo.git("checkout", "-q", "main")
    work = repo.work(start)
    assert (work.commits, work.uncommitted) == (commits, ())


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_commits_that_only_arrived_do_not_count(repo, other, how):
    repo.add("older.py")
    repo.push()
    other.git("pull", "-q", "origin", "main")
    start = begin(repo.root)
    other.add("theirs.py")
    other.push()
    other.add("branch.py")
    other.push("theirs")
    repo.git("pull", "-q", how)
    repo.git("checkout", "-q", "theirs")
    repo.git("checkout", "-qb", "behind", "HEAD~2")
    repo.git("merge", "-q", "theirs")
    repo.git("checkout", "-q", "main")
    assert repo.work(start).is_empty


def test_commits_with_no_local_branch(repo):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix", "main")
    pushed = repo.add("b.py")
    repo.push("fix")
    repo.add("thrown away.py")
    repo.git("checkout", "-q", "main")
    repo.git("branch", "-D", "fix")
    assert set(repo.work(start).commits) == {pushed}


def test_a_subagents_worktree(repo):
    start = begin(repo.root)
    agent = repo.worktree(repo.path / ".claude/worktrees/agent", "agent")
    commit = agent.add("a.py")
    agent.write("b.py")
    work = repo.work(start)
    assert (work.commits, list(work.uncommitted)) == ((commit,), ["b.py"])
    assert (work.tree, work.folders) == (fingerprint(agent.root), (agent.root,))
    shutil.rmtree(agent.path)
    assert repo.work(start).commits == (commit,)
    repo.git("worktree", "prune")
    work = repo.work(start)
    assert (work.commits, work.tree.root) == ((commit,), repo.root)


def test_another_sessions_worktree_does_not_count(repo, tmp_path):
    theirs = repo.worktree(tmp_path / "theirs", "first")
    removed = repo.worktree(tmp_path / "removed", "removed")
    start = begin(repo.root)
    removed.add("r.py")
    repo.git("worktree", "remove", removed.root)
    theirs.add("a.py")
    theirs.add("b.py")
    theirs.edit(1, "stashed")
    theirs.git("stash")
    theirs.write("c.py")
    assert repo.work(start, theirs, removed).is_empty
    mine = repo.add("mine.py")
    assert repo.work(start, theirs, removed, repo).commits == (mine,)
    assert len(theirs.work(start, repo, removed).commits) == 2


def test_a_session_that_has_moved_to_another_repository(repo, other):
    start = begin(repo.root)
    commit = repo.add("a.py")
    assert other.work(start).commits == (commit,)


def test_stashed_work_counts(repo):
    repo.write("lying.txt")
    start = begin(repo.root)
    repo.edit(1, "changed")
    repo.write("new.py")
    repo.git("stash", "-u")
    work = repo.work(start)
    assert set(work.uncommitted) == {"app.py", "new.py"}
    assert is_in(work, work.tree).answer == "no"
    repo.git("stash", "apply")
    repo.commit("All")
    repo.git("stash", "drop")
    assert repo.work(start).uncommitted == ()


def test_with_no_noted_start_all_that_the_base_lacks_is_work(repo):
    commit = repo.add("old.py")
    repo.write("lying.txt")
    work = repo.work(Start(at=0))
    assert (work.commits, work.uncommitted) == ((commit,), ("lying.txt",))
    stored = repo.git("cat-file", "--batch-all-objects", "--batch-check")
    assert repo.git("hash-object", "lying.txt") not in stored


def test_a_folder_that_is_gone_is_not_nothing(tmp_path, scrubbed):
    assert begin(str(tmp_path)).tree is None
    assert since(Start(at=0), str(tmp_path), bool) is None
    with pytest.raises(GitFailed, match="is gone"):
        since(Start(at=0), str(tmp_path / "gone"), bool)


def test_a_reflog_that_had_expired_before_the_start_is_no_obstacle(repo):
    with long_ago():
        repo.commit("Long ago", "--amend")
    repo.git("reflog", "expire", "--expire=now", "--all")
    start = begin(repo.root)
    repo.write("new.py")
    assert set(repo.work(start).uncommitted) == {"new.py"}


def test_a_bare_repository_fetches_a_branch_with_no_reflog(remote, other, tmp_path):
    Clone(tmp_path).git("clone", "-q", "--bare", "--template=", remote.root, "bare.git")
    bare = Clone(tmp_path / "bare.git")
    repo = bare.worktree(tmp_path / "fix", "fix")
    start = begin(repo.root)
    commit = repo.add("a.py")
    other.add("theirs.py")
    other.push()
    bare.git("fetch", "-q", "origin", "main:refs/remotes/origin/main")
    assert repo.work(start).commits == (commit,)


def test_work_is_kept_until_it_is_forgotten(repo, tmp_path):
    start = begin(repo.root)
    agent = repo.worktree(tmp_path / "agent", "agent")
    commit = agent.add("a.py")
    agent.write("b.py")
    repo.write("c.py", "mine\n")
    work = repo.work(start)
    repo.git("worktree", "remove", "--force", agent.root)
    repo.git("branch", "-D", "agent")

    def left():
        repo.git("gc", "-q", "--prune=now")
        return repo.git("cat-file", "--batch-all-objects", "--batch-check")

    assert commit in left() and repo.git("hash-object", "c.py") in left()
    assert repo.git("branch", "--format=%(refname)") == "refs/heads/main"
    forget(work)
    assert commit not in left()


def test_no_hook_runs(repo, hooks_run):
    start = begin(repo.root)
    repo.write("a.py")
    forget(repo.work(start))
    assert hooks_run() == []


def test_only_prose(repo):
    start = begin(repo.root)
    repo.add("README.md")
    repo.write("LICENSE")
    assert is_only_prose(repo.work(start)).is_yes
    repo.write("a.py")
    assert is_only_prose(repo.work(start)).answer == "no"
    repo.commit("Code")
    assert is_only_prose(repo.work(start)).answer == "no"


def test_commits_are_in_a_tree_until_main_is_checked_out(repo):
    start = begin(repo.root)
    repo.git("checkout", "-qb", "fix")
    repo.edit(1, "x = 2")
    repo.commit("Fix")
    work = repo.work(start)
    repo.edit(1, "something else entirely")
    assert is_in(work, fingerprint(repo.root)).is_yes
    repo.commit("Fix", "--amend")
    assert is_in(work, fingerprint(repo.root)).is_yes
    repo.git("checkout", "-q", "main")
    assert is_in(work, fingerprint(repo.root)).answer == "no"
    repo.edit(1, "another task's change")
    repo.commit("Other")
    assert is_in(work, fingerprint(repo.root)).answer == "no"


def test_files_are_in_a_tree_until_they_are_stashed(repo):
    start = begin(repo.root)
    repo.edit(1, "x = 2")
    repo.write("new.py")
    repo.write("scratch.py")
    work = repo.work(start)
    repo.git("stash")
    assert is_in(work, fingerprint(repo.root)).answer == "no"
    repo.git("stash", "pop")
    repo.edit(1, "something else entirely")
    (repo.path / "scratch.py").unlink()
    assert is_in(work, fingerprint(repo.root)).is_yes
    repo.git("checkout", "-qb", "fix")
    repo.commit("Fix")
    assert is_in(work, fingerprint(repo.root)).is_yes
    repo.git("checkout", "-q", "main")
    assert is_in(work, fingerprint(repo.root)).answer == "no"
