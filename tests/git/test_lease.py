from concurrent.futures import ThreadPoolExecutor

import pytest

from tasksync import retry
from tasksync.git.command import RemoteUnreachable
from tasksync.git.remote import Outdated
from tasksync.runner.lease import Lease
from tasksync.runner.lease_refs import RefUpdate
from tests.support.machines import leases_through, own_leases, with_fields


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", (0, 0))


@pytest.fixture
def mine(repo):
    return leases_through(repo.git_dir, "origin")


@pytest.fixture
def theirs(other):
    return leases_through(other.git_dir, "origin")


def branch(commit, replaces=""):
    return [RefUpdate("refs/heads/fix", commit, replaces)]


def test_a_race_has_one_winner(mine, theirs, remote, tmp_path):
    rivals = [own_leases(tmp_path, remote.root) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        taken = pool.map(lambda leases: leases.take(1, "same", 100, 0), rivals)
    (winner,) = filter(None, taken)
    assert mine.every() == theirs.every() == {1: winner}


def test_an_expired_lease_is_taken_over_and_delivers_nothing(mine, theirs, repo, remote):
    lease = mine.change(mine.take(1, "me", 100, 0), with_fields(expires=200, attempts=1))
    assert theirs.take(1, "them", 300, 199) is None
    taken = theirs.take(1, "them", 300, 200)
    assert taken.record.attempts == 1
    assert mine.change(lease, with_fields(expires=400), branch(repo.add("a.py"))) is None
    assert mine.change(lease, with_fields(expires=400)) is None and not mine.free(lease)
    assert mine.read(1) == taken and remote.git("branch") == "* main"


def test_a_freed_lease_keeps_only_what_there_is_to_remember(mine, theirs, remote):
    assert mine.free(mine.take(1, "me", 100, 0), with_fields(attempts=2, reopened='é\n"'))
    lease = theirs.take(1, "them", 100, 0)
    assert lease.record._replace(term="") == Lease("them", 100, attempts=2, reopened='é\n"')
    assert theirs.free(lease, with_fields(attempts=0, reopened=""))
    assert remote.git("for-each-ref", "refs/tasksync") == ""


def test_a_push_after_another_thread_renewed(mine, repo, remote):
    lease, commit = mine.take(1, "me", 100, 0), repo.add("a.py")
    mine.change(lease, with_fields(expires=200, attempts=1))
    pushed = mine.change(lease, with_fields(expires=300, pull=7), branch(commit))
    assert pushed.record._replace(term="") == Lease("me", 300, attempts=1, pull=7)
    assert remote.git("rev-parse", "fix") == commit


def test_a_refused_branch_leaves_the_lease(mine, repo, other):
    lease, commit, before = mine.take(1, "me", 100, 0), repo.add("a.py"), other.add("b.py")
    other.push("fix")
    with pytest.raises(Outdated, match="refs/heads/fix"):
        mine.change(lease, with_fields(expires=200), branch(commit))
    assert mine.read(1) == lease
    assert mine.change(lease, with_fields(expires=200), branch(commit, replaces=before))


def test_lost_replies_are_settled_by_reading(mine, repo, remote):
    remote.write("hooks/reference-transaction", "#!/bin/sh\n[ $1 != committed ] || kill -9 $PPID\n")
    (remote.path / "hooks/reference-transaction").chmod(0o755)
    commit = repo.add("a.py")
    lease = mine.change(mine.take(1, "me", 100, 0), with_fields(expires=200), branch(commit))
    assert lease == mine.read(1) and remote.git("rev-parse", "fix") == commit
    assert mine.free(lease) and mine.every() == {}


def test_an_unreachable_remote_is_not_a_lost_race(mine, repo, remote):
    lease = mine.take(1, "me", 100, 0)
    repo.git("config", "remote.origin.receivepack", "false")
    with pytest.raises(RemoteUnreachable):
        mine.change(lease, with_fields(expires=200))
    remote.path.rename(remote.path.with_name("away"))
    for step in (mine.every, lambda: mine.remote.fetch("refs/heads/main*")):
        with pytest.raises(RemoteUnreachable):
            step()
