from concurrent.futures import ThreadPoolExecutor

import pytest

from tasksync.git import worktree
from tasksync.git.command import GitFailed, PushRefused, RemoteUnreachable
from tasksync.git.lease import Leases
from tests.git.conftest import Clone


@pytest.fixture
def mine(repo):
    return Leases(repo.git_dir, "origin")


@pytest.fixture
def theirs(other):
    return Leases(other.git_dir, "origin")


def test_a_race_has_one_winner(mine, theirs):
    with ThreadPoolExecutor(6) as pool:
        taken = pool.map(lambda leases: leases.take(1, "same", 100, 0), [mine, theirs] * 3)
    (winner,) = filter(None, taken)
    assert mine.list() == theirs.list() == {1: winner}


def test_an_expired_lease_is_taken_over_and_delivers_nothing(mine, theirs, repo, remote):
    lease = mine.renew(mine.take(1, "me", 100, 0), 200, attempts=1)
    assert theirs.take(1, "them", 300, 199) is None
    taken = theirs.take(1, "them", 300, 200)
    assert taken.record.attempts == 1
    assert mine.push(lease, 400, repo.add("a.py"), "fix") is None
    assert mine.renew(lease, 400) is None and not mine.free(lease)
    assert mine.read(1) == taken and remote.git("branch") == "* main"


def test_a_freed_lease_keeps_only_attempts_and_notes(mine, theirs, remote):
    assert mine.free(mine.take(1, "me", 100, 0), attempts=2, notes={"why": 'é\n"'})
    lease = theirs.take(1, "them", 100, 0)
    assert lease.record[:4] == ("them", 100, 2, {"why": 'é\n"'})
    assert theirs.free(lease, attempts=0, notes={})
    assert remote.git("for-each-ref", "refs/tasksync") == ""


def test_a_push_after_another_thread_renewed(mine, repo, remote):
    lease, commit = mine.take(1, "me", 100, 0), repo.add("a.py")
    mine.renew(lease, 200, attempts=1)
    assert mine.push(lease, 300, commit, "fix", notes={"a": "b"}).record[1:4] == (
        300,
        1,
        {"a": "b"},
    )
    assert remote.git("rev-parse", "fix") == commit


def test_a_refused_branch_leaves_the_lease(mine, repo, other):
    lease, commit, before = mine.take(1, "me", 100, 0), repo.add("a.py"), other.add("b.py")
    other.push("fix")
    with pytest.raises(PushRefused, match="refs/heads/fix"):
        mine.push(lease, 200, commit, "fix")
    assert mine.read(1) == lease
    assert mine.push(lease, 200, commit, "fix", replaces=before)


def test_lost_replies_are_settled_by_reading(mine, repo, remote):
    remote.write("hooks/reference-transaction", "#!/bin/sh\n[ $1 != committed ] || kill -9 $PPID\n")
    (remote.path / "hooks/reference-transaction").chmod(0o755)
    commit = repo.add("a.py")
    lease = mine.push(mine.take(1, "me", 100, 0), 200, commit, "fix")
    assert lease == mine.read(1) and remote.git("rev-parse", "fix") == commit
    assert mine.free(lease) and mine.list() == {}


def test_an_unreachable_remote_is_not_a_lost_race(mine, repo, remote):
    lease = mine.take(1, "me", 100, 0)
    repo.git("config", "remote.origin.receivepack", "false")
    with pytest.raises(RemoteUnreachable):
        mine.renew(lease, 200)
    remote.path.rename(remote.path.with_name("away"))
    for step in (mine.list, lambda: worktree.fetch(repo.git_dir, "origin", "main")):
        with pytest.raises(RemoteUnreachable):
            step()


def test_workers_deliver_side_by_side_and_leave_the_checkout_alone(
    mine, repo, other, remote, tmp_path, hooks_run
):
    base = other.add("fresh.py")
    other.push()
    (tmp_path / "home/.gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    before = (
        (repo.path / ".git/index").read_bytes(),
        repo.git("branch", "-v", "--format=%(refname) %(objectname)"),
    )

    def deliver(number):
        lease, folder = mine.take(number, "me", 100, 0), Clone(tmp_path / "run" / str(number))
        tip = worktree.fetch(repo.git_dir, "origin", "main")
        branch = worktree.add(repo.git_dir, folder.root, f"issue-{number}", tip)
        assert worktree.commit_all(folder.root, "Nothing") == base
        folder.write(f"{number}.py")
        folder.write(".tasksync/progress.md")
        lease = mine.push(lease, 200, worktree.commit_all(folder.root, "# Fix"), branch)
        worktree.remove(repo.git_dir, folder.root, branch)
        return mine.free(lease)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(deliver, range(1, 5)))
    assert remote.git("log", "--format=%s", "--name-only", "main..issue-3") == "# Fix\n\n3.py"
    assert before == (
        (repo.path / ".git/index").read_bytes(),
        repo.git("branch", "-v", "--format=%(refname) %(objectname)"),
    )
    assert hooks_run() == [] and list((tmp_path / "run").iterdir()) == []


def test_what_exists_is_left_alone(repo, tmp_path):
    assert worktree.fetch(repo.git_dir, "origin", "no-such-branch") is None
    assert worktree.add(repo.git_dir, str(tmp_path / "new"), "main", "HEAD") == "main-2"
    with pytest.raises(GitFailed):
        worktree.remove(repo.git_dir, repo.root)
    assert (repo.path / "app.py").exists()
