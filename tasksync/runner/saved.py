"""Work that was not delivered: on a local branch, and under refs/tasksync/saved on the remote.

The remote's ref is at a commit whose message has the states of the issue's latest attempts, and
whose parents are their work. So any machine can show what failed, and go on from the work. Work is
deleted only when its issue has closed or it is in a pull request.
"""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tasksync import migrate, retry
from tasksync.codec import decode, encode
from tasksync.git import own_repo
from tasksync.git.command import FETCH, Git, GitFailed, RemoteUnreachable, lines
from tasksync.git.folder import copy_files
from tasksync.git.remote import Remote, fetched_as, is_outage
from tasksync.git.run_branches import FLAT_RUN_BRANCH, RUN_BRANCH, branch_name
from tasksync.github.repo import Repo
from tasksync.runner import history, lease
from tasksync.runner.attempt.state import AttemptState
from tasksync.runner.lease import Lease
from tasksync.runner.lease_refs import RefUpdate
from tasksync.runner.workspace.clone import CACHES, Clone, Collected, keep_folders
from tasksync.runner.workspace.workplace import Workplace
from tasksync.text import screen

PREFIX = "refs/tasksync/saved/"

_MOST_STATES = 10
_MOST_WORDS = 20_000
_IDS = (*lease.IDS, "id", "machine", "work", "start", "pushed", "seen", "outcome", "url", "pr")


def on_remote(remote: Remote, number: int) -> list[AttemptState]:
    """The states that the remote has. Their work is in this repository afterwards."""
    ref, git = f"{PREFIX}{number}", remote.git
    if not (commit := remote.fetch(f"{ref}*").get(ref)):
        return []
    try:
        listed = json.loads(git.text("log", "-1", "--format=%B", commit))
        states = decode(list[AttemptState], [migrate.attempt(one) for one in listed])
    except (ValueError, TypeError, AttributeError):
        return []
    for state in (state for state in states if state.is_bundled and is_hex(state.work)):
        with suppress(GitFailed), tempfile.TemporaryDirectory(prefix="tasksync-") as folder:
            Path(folder, "work").write_bytes(git.read("cat-file", "blob", f"{commit}:{state.work}"))
            git.read("bundle", "unbundle", f"{folder}/work")
    return states


def attempts(repo: Repo, number: int, shared: Sequence[AttemptState]) -> list[AttemptState]:
    """All that are known, oldest first. This machine's own state of one has more."""
    found = {state.id: state for state in (*shared, *history.reports_on(repo, number))}
    return sorted((state for state in found.values() if state.machine), key=lambda x: x.at)


def since_delivery(known: Sequence[AttemptState], of: Lease) -> list[AttemptState]:
    """What was saved before the last delivery is of no use to the next attempt."""
    delivered_at = of.facts.at if of.facts else 0
    later = (state for state in known if state.at > delivered_at)
    return [state for state in later if state.outcome not in ("delivered", "answered")]


def sharing(git: Git, earlier: Sequence[AttemptState], state: AttemptState) -> RefUpdate:
    """The change to the remote's ref that adds this state. `earlier` came from that ref."""
    others = [other for other in earlier if other.id != state.id]
    # An older state stays for as long as it is the one that names its work.
    states = [x for x in others if x.work or x in others[-_MOST_STATES + 1 :]] + [state]
    here = git.resolve(one.work for one in states if is_hex(one.work))
    usable = [one for one in reversed(states) if one.work in here]
    works = list(dict.fromkeys(x.footing.fork if x.is_bundled else x.work for x in usable))
    tree = f"{works[0]}^{{tree}}" if works else own_repo.EMPTY_TREE
    if bundles := {one.work: _bundle(git, one) for one in usable if one.is_bundled}:
        files = (f"100644 blob {blob}\t{name}" for name, blob in bundles.items())
        # With the rest of the tree as it was, no workflow seems to be removed either.
        rest = git.text("ls-tree", tree).split("\n")
        tree = git.text("mktree", stdin=lines([*filter(None, rest), *files]))
    ref = f"{PREFIX}{state.number}"
    if before := git.resolve([fetched_as(ref)]).get(fetched_as(ref)):
        # What no readable state accounts for may be the only copy of some work, so it stays.
        parents = git.text("rev-parse", f"{before}^@").split() if earlier else [before]
        named = {commit for one in earlier for commit in (one.work, one.footing.fork)}
        works += (commit for commit in parents if commit not in named)
    message = json.dumps(screen.screened_record([*map(encode, map(_for_others, states))], _IDS))
    return RefUpdate(ref, own_repo.note(git, message, tree, works))


def keep_here(
    place: Workplace,
    clone: Clone,
    state: AttemptState,
    job_id: str,
    collected: Collected | None,
    where: str,
) -> AttemptState:
    """Commits go to local branches, and what no commit can hold to the folder `where`.

    With nothing `collected`, git could not read the clone, so all of its files are kept.
    """
    branch = branch_name(state.number, job_id)
    try:
        if state.work:
            state = state._replace(branch=keep_locally(place, clone.git_dir, state.work, branch))
        if collected is None:
            names = [name for name in os.listdir(clone.path) if name not in CACHES]
        else:
            for commit in collected.strays.values():
                keep_locally(place, clone.git_dir, commit, f"{branch}-other-{commit[:7]}")
            names = [*collected.nested, *collected.submodules, *clone.ignored_work()]
        keep_folders(clone.path, names, where)
    except (GitFailed, OSError):  # Then the clone may be the only copy, and it has to stay.
        return state._replace(files=clone.path if os.path.isdir(clone.path) else "")
    return state._replace(files=where if os.path.isdir(where) else "")


def keep_locally(place: Workplace, source: str, commit: str, branch: str) -> str:
    """Make a branch in the user's repository, from a bare one of tasksync's own. Returns its name.

    A branch of that name which has moved on is the user's by now, and stays as it is.
    """
    users = Git.of(place.git_dir, 600)
    in_the_way = f"refs/heads/{RUN_BRANCH.removesuffix('/')}"
    if in_the_way in users.refs(in_the_way):
        branch = branch.replace(RUN_BRANCH, FLAT_RUN_BRANCH)
    if not users.refs(f"refs/heads/{branch}"):
        options = (*users.options, "-c", "protocol.file.allow=always", "-c", "protocol.version=2")
        users._replace(options=options).read(*FETCH, "--", source, f"{commit}:refs/heads/{branch}")
        copy_files(f"{source}/lfs/objects", f"{place.git_dir}/lfs/objects")
    return branch


def bring_back(git: Git, users_git_dir: str, commit: str) -> bool:
    """Whether the commit is in this repository now. It may be only on a local branch."""
    if is_hex(commit) and not git.resolve([commit]):
        git.run("-c", "protocol.version=2", *FETCH, "--", users_git_dir, commit)
    return is_hex(commit) and bool(git.resolve([commit]))


def upload_large_files(remote: Remote, commit: str) -> None:
    """Git's own hooks are off for a push, so the one that uploads LFS objects is stood in for."""

    def once() -> None:
        if (reply := remote.run("lfs", "push", remote.name, commit)).code:
            raise RemoteUnreachable(f"Cannot upload the LFS objects of {commit[:10]}: {reply.err}")

    git_dir = remote.git.text("rev-parse", "--git-dir")
    if os.path.isdir(f"{git_dir}/lfs/objects"):
        retry.retried(once, is_outage)


def is_hex(text: str) -> bool:
    """Anyone who may push can write a saved state, so its ids are checked before git sees them."""
    return bool(re.fullmatch(r"[0-9a-f]{1,64}", text))


def _for_others(state: AttemptState) -> AttemptState:
    claims = state.claims
    claims = claims._replace(
        description=screen.screened(claims.description)[:_MOST_WORDS],
        question=screen.screened(claims.question)[:_MOST_WORDS],
    )
    return state.without_clone()._replace(session="", log="", files="", claims=claims)


def _bundle(git: Git, state: AttemptState) -> str:
    """A blob that holds the work. GitHub guards workflows in every commit, but not in a file."""
    git.read("update-ref", "refs/bundled", state.work)
    with tempfile.TemporaryDirectory(prefix="tasksync-") as folder:
        git.read("bundle", "create", f"{folder}/work", "refs/bundled", f"^{state.footing.fork}")
        return git.text("hash-object", "-w", "--no-filters", f"{folder}/work")
