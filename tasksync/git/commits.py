"""Make, merge and move commits with no working tree, so that no checkout's settings take part."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from tasksync.git import own_repo
from tasksync.git.command import Git, GitFailed, lines

_SIGNING_SECONDS = 10
_NO_PROMPT = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "GPG_TTY"), "")


class Commit(NamedTuple):
    oid: str
    tree: str
    parents: tuple[str, ...]
    message: str
    author: Mapping[str, str] = {}  # as git's variables; empty for the user, now


class Merge(NamedTuple):
    tree: str  # with markers where it conflicts
    conflicts: tuple[str, ...]


class Committer:
    """Commits as the user, and signs for as long as that works with nobody there."""

    def __init__(self, *, signs: bool, on_unsigned: Callable[[str], None]) -> None:
        self.signs, self._on_unsigned = signs, on_unsigned

    def write(self, git: Git, commit: Commit) -> str:
        git = git._replace(env={**git.env, **commit.author})
        arguments = [word for parent in commit.parents for word in ("-p", parent)]
        message = commit.message.rstrip("\n") + "\n"
        if self.signs:
            signer = git._replace(env={**git.env, **_NO_PROMPT}, seconds=_SIGNING_SECONDS)
            try:
                return signer.text("commit-tree", "-S", *arguments, commit.tree, stdin=message)
            except GitFailed as error:
                self.signs = False
                self._on_unsigned(str(error))
        return git.text("commit-tree", "--no-gpg-sign", *arguments, commit.tree, stdin=message)


def listed(git: Git, tip: str, but_not: Iterable[str]) -> list[Commit]:
    """The commits that `tip` reaches and `but_not` do not, parents first."""
    shape = "--format=%H%n%T%n%P%n%an%n%ae%n%ad%n%B"
    options = ("-z", "--reverse", "--topo-order", "--date=raw", "--no-use-mailmap", "--no-notes")
    revisions = lines([tip, *(f"^{other}" for other in but_not)])
    found = []
    for row in git.fields("log", *options, shape, "--ignore-missing", "--stdin", stdin=revisions):
        oid, tree, parents, name, email, date, message = row.split("\n", 6)
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
        found.append(Commit(oid, tree, tuple(parents.split()), message, author))
    return found


def tree_of(git: Git, commit: str) -> str:
    return git.text("rev-parse", f"{commit}^{{tree}}")


def merge_base(git: Git, first: str, second: str) -> str:
    """Empty if they have none, or if one of them is not here."""
    return git.run("merge-base", first, second).text


def with_files(git: Git, tree: str, files: Mapping[str, tuple[str, str]]) -> str:
    """The tree with these paths set to a mode and a blob. An empty blob removes the path."""
    if not files:
        return tree
    with git.with_scratch_index() as git:
        git.read("read-tree", tree)
        rows = (f"{mode or 0} {blob or '0' * 40}\t{path}\0" for path, (mode, blob) in files.items())
        git.read("update-index", "-z", "--index-info", stdin="".join(rows))
        return git.text("write-tree")


def merge(git: Git, ours: str, theirs: str) -> Merge:
    reply = git.run(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs
    )
    if reply.code > 1 or not reply.out:
        raise GitFailed(f"git merge-tree failed, and it needs git 2.38 or later: {reply.err}")
    tree, *paths = reply.fields
    if reply.code and not paths:  # Git names no file for some conflicts between folders.
        paths = ["(a folder that one side has split or renamed)"]
    return Merge(tree, tuple(dict.fromkeys(paths)))


def move(
    git: Git, head: str, onto: str, below: Sequence[str], committer: Committer
) -> tuple[str, Merge]:
    """Rebase what `head` has beyond the commits `below`. Returns the new head and the final files.

    The files are merged once, as a whole, so a conflict is resolved once and what a merge commit
    held is kept. Each commit is carried along with its author. Where one does not apply, it keeps
    its own version of the file, and the final files put that right.
    """
    forks = [fork for commit in below if (fork := merge_base(git, head, commit))]
    final = merge(git, head, _stand_in(git, onto, [onto, *forks]))
    tip = onto
    for commit in listed(git, head, [onto, *forks]):
        if len(commit.parents) == 1:
            picked = merge(git, commit.oid, _stand_in(git, tip, commit.parents))
            tree = with_files(git, picked.tree, _versions(git, commit.oid, picked.conflicts))
            if tree != tree_of(git, tip):
                tip = committer.write(git, commit._replace(tree=tree, parents=(tip,)))
    return tip, final


def last_copy(git: Git, head: str, onto: str, below: Sequence[str]) -> str:
    """Where `head`'s own commits begin, if those before them are copies of commits of `below`.

    Such copies are left when someone else has rebased both branches, and the lower one moved again.
    """
    listings = (git.run("rev-list", "--cherry-mark", f"{other}...{head}").text for other in below)
    copies = {row[1:] for rows in listings for row in rows.split() if row[0] == "="}
    beyond = (commit.oid for commit in listed(git, head, [onto, *below]))
    return ["", *takewhile(copies.__contains__, beyond)][-1]


def _stand_in(git: Git, files_of: str, parents: Sequence[str]) -> str:
    """Before git 2.40, a merge's base can only be chosen by giving one side other parents."""
    return own_repo.note(git, "Stand-in", f"{files_of}^{{tree}}", dict.fromkeys(parents))


def _versions(git: Git, commit: str, paths: Sequence[str]) -> dict[str, tuple[str, str]]:
    found = dict.fromkeys(paths, ("", ""))
    for row in git.fields("ls-tree", "-rz", "--full-tree", commit, "--", *paths) if paths else ():
        about, _, path = row.partition("\t")
        mode, _, blob = about.split()
        found[path] = mode, blob
    return found
