"""Has a task's work landed, is it pushed, and does a pull request carry it?

1. The work is the versions of files that are new since the task began.
2. A version has landed if the base branch, or the head of a merged pull request, has had it since
   then, or if merging it into the base branch would add nothing.
3. For any other version, the close is held while a branch, tag, stash or worktree has a new version
   of that file that has not landed. If the file is gone, any new file may be it, renamed.
4. If none is left and nothing has landed, the base must show a trace of the work: a commit of the
   user's that changed the same lines. Otherwise the work was thrown away.

A late close names a file and a place, and lifts by itself. A wrong close would be silent.
"""

import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from tasksync.git import blobs, diff, places
from tasksync.git.command import FETCH, Git, GitFailed, fetch_branch, tracking
from tasksync.git.model import FileChange, Version, Work
from tasksync.git.tree import states_in
from tasksync.lists.model import Proof
from tasksync.proof.verdict import Verdict, no, unknown, yes
from tasksync.proof.versions import NewCommits, log, trees, uncommitted
from tasksync.proof.work import unknown_if_git_fails

NOTHING_TO_LAND = yes("the task changed nothing")
THROWN_AWAY = unknown("the work is gone from this checkout, and the base branch shows no trace")

_OID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@unknown_if_git_fails
def has_landed(work: Work, remote: str, branch: str, merged_heads: Iterable[str] = ()) -> Verdict:
    """By the remote's branch as last fetched, and the heads of pull requests merged into it."""
    if work.is_empty:
        return NOTHING_TO_LAND
    refs = places.refs(Git.of(work.git_dir))
    if not (base := refs.get(tracking(remote, branch))):
        return no(f"{remote}/{branch} has not been fetched")
    target = Target(work, [base, *filter(_OID.fullmatch, merged_heads)])
    return _judge(work, target, f"{remote}/{branch}", refs)


@unknown_if_git_fails
def is_pushed(work: Work, remote: str = "origin", branch: str = "HEAD") -> Verdict:
    """Whether all of the work is on some branch of a remote."""
    if work.is_empty:
        return NOTHING_TO_LAND
    refs = places.refs(Git.of(work.git_dir))
    if not (tips := places.Places(refs).under(places.REMOTE)):
        return no("nothing is pushed")
    target = Target(work, [refs.get(tracking(remote, branch), tips[0]), *tips])
    return _judge(work, target, "any remote", refs)


def of_completion(proof: Proof, of_work: Callable[[Work], Verdict]) -> Verdict:
    """Each stretch must have landed, and one that was thrown away leaves the answer to the rest."""
    if verdicts := [of_work(work) for work in proof.works if not work.is_empty]:
        return min(verdicts, key=lambda one: (one == THROWN_AWAY, one.is_yes, not one.but_for))
    # Empty work is no proof: the edits may have been made before the task was started.
    verdict = of_work(proof.nearby) if proof.nearby else NOTHING_TO_LAND
    if verdict.is_yes or verdict == THROWN_AWAY:
        return NOTHING_TO_LAND
    return verdict._replace(because=f"the task changed nothing, but in this list {verdict.because}")


@unknown_if_git_fails
def is_carried_by(work: Work, head_oid: str, its_branch: str, remote: str, branch: str) -> Verdict:
    """Whether a pull request has some of the work that `branch` lacks.

    If its head was never fetched, its branch as known here stands in.
    """
    git, base = Git.of(work.git_dir), tracking(remote, branch)
    names = list(filter(_OID.fullmatch, [head_oid]))
    if its_branch != branch:  # a fork's `main` is not ours
        names += [tracking(remote, its_branch), f"{places.LOCAL}{its_branch}"]
    known = git.resolve([base, *names])
    if not (head := next((known[name] for name in names if name in known), "")):
        return unknown("its head has not been fetched")
    below = [known[base]] if base in known else []
    if not git.commits([head], below).isdisjoint(work.commits):
        return yes("it has a commit of the work")
    pull, landed = Target(work, [head]), Target(work, below) if below else None
    if any(pull.has(version) and not (landed and landed.has(version)) for version in work.versions):
        return yes("it has a change of the work")
    return no("it has nothing of the work that is still to land")


def branches_near(work: Work) -> set[str]:
    """The branches that may carry the work: all local ones, and remote ones that had a commit."""
    names = {places.branch_of(ref) for ref in work.branches if ref.startswith(places.REMOTE)}
    with suppress(GitFailed):
        names.update(
            ref.removeprefix(places.LOCAL) for ref in Git.of(work.git_dir).refs(places.LOCAL)
        )
    return names


def fetch(work: Work, remote: str, branch: str, seconds: float, heads: Iterable[str] = ()) -> None:
    """Try to bring the remote's branch up to date, and then to get the pull requests' `heads`."""
    git, deadline = Git.of(work.git_dir, seconds), time.monotonic() + seconds
    with suppress(GitFailed):
        fetch_branch(git, remote, branch)
        wanted = set(filter(_OID.fullmatch, heads))
        lacking = sorted(wanted - git.resolve(wanted).keys()) if wanted else []
        if lacking and (left := deadline - time.monotonic()) > 0:
            git._replace(seconds=left).read(*FETCH, "--", remote, *lacking)


class Target:
    """The commits on which work is to land. Merges are tried against the first of them."""

    def __init__(self, work: Work, tips: Sequence[str]) -> None:
        self.tips, self._work, self._git = tips, work, Git.of(work.git_dir)
        revisions = [*tips, *(f"^{tip}" for tip in work.start.tips.split())]
        options = ("--ignore-missing", "--topo-order", "--diff-merges=first-parent")
        # Only changes since the start count, or going back to an old version would have landed.
        self._changes: dict[str, list[FileChange]] = defaultdict(list)
        for change in diff.in_log(self._git, revisions, *options):
            self._changes[change.path].append(change)

    def has(self, version: Version) -> bool:
        is_changed = bool(self._changes[version.path])
        return is_changed and (self.has_had(version) or self._merge(version) == "adds nothing")

    def has_had(self, version: Version) -> bool:
        """A task that returns to one of its own versions has not landed with the one between."""
        own = {version.state, *version.earlier[1:]}
        had = (change.after for change in self._changes[version.path] if change.after in own)
        return next(had, None) == version.state

    def is_at(self, version: Version) -> bool:
        return self._states.get(version.path, "") == version.state

    def shows_trace_of(self, version: Version) -> bool:
        commits = [change.commit for change in self._changes[version.path]]
        is_touched = any(map(self._users.__contains__, commits))
        last_step = version._replace(earlier=version.earlier[-1:])
        return is_touched and any(self._merge(one) != "adds" for one in {version, last_step})

    @cached_property
    def _states(self) -> dict[str, str]:
        return states_in(self._git, self.tips[0])

    @cached_property
    def _users(self) -> set[str]:
        found = log(self._git, self.tips, self._work.start.tips.split())
        user = self._work.user
        return {oid for oid, one in found.items() if user in ("", one.author, one.committer)}

    def _merge(self, version: Version) -> Literal["adds nothing", "adds", "conflicts"]:
        """Every earlier version is tried as the ancestor, since any of them may be what landed."""
        now = self._states.get(version.path, "")
        if now == version.state:
            return "adds nothing"
        if now in version.earlier:
            return "adds"
        states = (now, version.state, *version.earlier)
        if not all(state.startswith("100") for state in states[:2]):
            return "conflicts"  # a deletion, a link and a submodule have no lines to merge
        if version.state[:6] not in (now[:6], version.earlier[0][:6]):
            return "adds"  # its new mode is missing
        try:
            ids = [state[7:] for state in states]
            texts = {"": b"", **dict(blobs.contents(self._git, blobs.sizes(self._git, ids)))}
        except GitFailed:
            return "conflicts"  # a huge, unreadable or older untracked file was never stored
        with tempfile.TemporaryDirectory(prefix="tasksync-") as scratch:
            for blob, text in texts.items():
                Path(scratch, f"v{blob}").write_bytes(text)
            ours, theirs, *ancestors = (str(Path(scratch, f"v{blob}")) for blob in ids)
            for ancestor in ancestors:
                merged = self._git.run("merge-file", "--stdout", ours, ancestor, theirs)
                if merged.code or merged.out != texts[ids[0]]:
                    return "conflicts" if merged.code else "adds"
        return "adds nothing"


def _judge(work: Work, target: Target, name: str, refs: Mapping[str, str]) -> Verdict:
    missing = [version for version in work.versions if not target.has_had(version)]
    has_some = len(missing) < len(work.versions)
    if has_some:
        # Work that only takes back what its own branch brought looks as if the base had it. So a
        # version that the base always had counts only beside one that really arrived.
        missing = [version for version in missing if not target.is_at(version)]
    if left := _holding(missing, _left(work, target, refs), target) if missing else None:
        return no(f"{left.path!r}, as it is in {left.place}, is not on {name}")
    arrived = (target.is_at, target.has, target.shows_trace_of)
    gone = [version for version in missing if not any(sign(version) for sign in arrived)]
    if not has_some and gone == missing:
        return THROWN_AWAY
    paths = {version.path for version in gone} - {v.path for v in work.versions if v not in gone}
    return yes(f"the work is on {name}")._replace(but_for=tuple(sorted(paths)))


def _holding(missing: list[Version], left: Iterator[Version], target: Target) -> Version | None:
    """A version that is still only here, of a file whose work has not landed."""
    new_files = []
    for version in left:
        same = (one for one in missing if one.path == version.path)
        if any(not target.has(one) for one in same) and not target.has(version):
            return version
        new_files += [version] if version.state and not version.earlier[0] else []
    # A file of the work that has gone without a trace may live on under another name.
    written = (one for one in missing if one.state)
    if new_files and any(not (target.has(one) or target.shows_trace_of(one)) for one in written):
        return next((version for version in new_files if not target.has(version)), None)
    return None


def _left(work: Work, target: Target, refs: Mapping[str, str]) -> Iterator[Version]:
    """The new versions that are anywhere in the repository now. Each is found only when needed."""
    git, found = Git.of(work.git_dir), places.read(work.git_dir, work.tree.root, refs)
    new = NewCommits(git, work.start, found, work.user, known=work.commits, landed=target.tips)
    yield from new.versions()
    for tree in trees(found):
        yield from uncommitted(tree, work.start.lying)
    # The commit that an amend replaced may be on the base branch, so that is looked at as well.
    new = NewCommits(git, work.start, found, work.user, known=work.commits)
    yield from new.taken_out(set(found.under(places.LOCAL)) - set(target.tips))
