"""GitHub's git server as a lock: refs outside refs/heads, compare-and-swap and atomic pushes."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from tasksync.git.command import PushRefused
from tasksync.runner.lease_refs import PREFIX, RefUpdate
from tests.support.machines import leases_through, own_leases, with_fields

NOW, LATER = 1000, 2000


@pytest.fixture
def number(scratch, mine):
    """A new issue's, so that nobody else has its lease."""
    number = scratch.open()
    yield number
    mine.delete(f"{PREFIX}{number}")


def leases(clone):
    return leases_through(clone.git_dir, "origin")


def push(clone, lease, commit, branch):
    along = [RefUpdate(f"refs/heads/{branch}", commit)]
    return leases(clone).change(lease, with_fields(expires=LATER), along)


def test_a_ref_is_created_swapped_and_deleted_only_from_the_value_named(mine, number):
    def swap(old, new):
        options = ("--porcelain", f"--force-with-lease={ref}:{old}")
        reply = mine.git.run("push", *options, "origin", f"{new}:{ref}")
        assert (b"(stale info)" in reply.out) == bool(reply.code), reply
        return mine.listed(ref).get(ref)

    ref, first, second = f"{PREFIX}{number}", mine.commit("first"), mine.commit("second")
    assert swap("", first) == first
    assert swap("", second) == first
    assert swap(mine.start, second) == first
    assert swap(first, second) == second  # though it is no fast-forward
    assert swap(first, "") == second
    assert swap(second, "") is None


def test_the_server_refuses_a_swap_whose_ref_moved_after_git_had_looked(mine, theirs, number):
    """git checks `--force-with-lease` itself, and runs the pre-push hook before it sends."""
    ref, hook = f"{PREFIX}{number}", mine.folder / "pre-push"
    git = mine.git._replace(options=("-c", f"core.hooksPath={mine.folder}"))
    old = ""
    for round in ("create", "swap"):
        ours, rival = mine.commit(f"our {round}"), theirs.commit(f"their {round}")
        overtake = ["git", "-C", str(theirs.folder), "push", "-q", "origin", f"+{rival}:{ref}"]
        hook.write_text(f"#!/bin/sh\nunset GIT_DIR GIT_CONFIG_PARAMETERS\n{shlex.join(overtake)}\n")
        hook.chmod(0o755)
        options = ("--porcelain", f"--force-with-lease={ref}:{old}")
        assert b"[remote rejected]" in git.run("push", *options, "origin", f"{ours}:{ref}").out
        assert mine.listed(ref) == {ref: rival}
        old = rival


def test_a_lease_is_read_renewed_and_freed(mine, theirs, number):
    lease = leases(mine).take(number, "mine", LATER, NOW)
    theirs.git.read("fetch", "-q", "origin")
    assert not theirs.git.resolve([lease.oid])  # an ordinary fetch leaves it out
    assert leases(theirs).every()[number] == lease
    assert leases(theirs).take(number, "theirs", LATER, NOW) is None
    renewed = leases(mine).change(lease, with_fields(expires=LATER + 1))
    assert leases(theirs).read(number) == renewed != lease
    assert leases(mine).free(renewed)
    assert leases(theirs).read(number) is None


def test_a_race_has_one_winner(url, tmp_path, number):
    rivals = [own_leases(tmp_path, url) for _ in range(4)]
    for now in (NOW, LATER):  # to create it, then to take it over
        with ThreadPoolExecutor(len(rivals)) as pool:
            tries = [pool.submit(one.take, number, "rival", now + 1, now) for one in rivals]
        assert [one.result() for one in tries if one.result()] == [rivals[0].read(number)]


def test_a_branch_moves_with_the_lease_and_not_without_it(mine, theirs, number):
    branch, first = f"{mine.prefix}/work", mine.commit("first")
    lease = leases(mine).take(number, "mine", LATER, NOW)
    lease = push(mine, lease, first, branch)
    assert leases(theirs).read(number) == lease
    assert leases(theirs).take(number, "theirs", LATER + 1, LATER)
    assert push(mine, lease, mine.commit("second", onto=first), branch) is None
    assert mine.listed(f"refs/heads/{branch}") == {f"refs/heads/{branch}": first}


def test_a_branch_that_the_server_refuses_leaves_the_lease(mine, number):
    lease, commit = leases(mine).take(number, "mine", LATER, NOW), mine.commit("work")
    in_the_way = mine.push("work", commit)  # only the server knows that a branch is no folder
    with pytest.raises(PushRefused):
        push(mine, lease, commit, f"{in_the_way}/more")
    assert leases(mine).read(number) == lease
