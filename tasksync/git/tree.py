"""The fingerprint of a working tree: a git tree whose files are hashed, and not stored."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterable

from tasksync.git import checkout, diff
from tasksync.git.command import Git, GitFailed
from tasksync.git.model import BY_PRODUCTS, INSTALLED, FileChange, Tree
from tasksync.paths import real

_ANY_LINE_ENDS = ("-c", "core.safecrlf=false")
_HUGE = 32 * 2**20  # bytes
_HAS_COMMIT, _NO_COMMIT_YET = ("rev-parse", "-q", "--verify", "HEAD"), (1, b"", "")


def fingerprint(folder: str) -> Tree | None:
    """None outside a repository and before its first commit. Raises GitFailed if git fails."""
    # A folder's name can hold a newline, so HEAD's id stands between the paths.
    questions = ("HEAD", "HEAD^{tree}", "--show-toplevel", "HEAD", "--git-common-dir", "HEAD")
    try:
        answers = Git(folder).text("rev-parse", *questions, "--git-path", "index")
    except GitFailed:
        if checkout.find(folder) and Git(folder).run(*_HAS_COMMIT) != _NO_COMMIT_YET:
            raise
        return None
    head, committed, paths = answers.split("\n", 2)
    root, git_dir, index = (real(os.path.join(folder, path)) for path in paths.split(f"\n{head}\n"))
    status = ("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=none")
    rows = [(row[:2], row[3:]) for row in Git(root).fields(*status)]
    rows = [(state, path) for state, path in rows if state != "??" or _is_source(path)]
    try:
        return Tree(
            root, git_dir, _write_tree(root, index, rows, head) if rows else committed, head
        )
    except OSError as error:
        raise GitFailed(f"Cannot take a fingerprint of {root}: {error}.") from error


def fingerprint_of_check(folder: str) -> Tree | None:
    """A check is recorded even where git fails, with no tree, and then it proves nothing."""
    try:
        return fingerprint(folder)
    except GitFailed:
        return None


def store(root: str, paths: Iterable[str]) -> None:
    """Put these files into the repository, so that git can merge them later."""
    if readable := [path for path in paths if not _stand_in(f"{root}/{path}")]:
        with Git(root, _ANY_LINE_ENDS).with_scratch_index() as git:
            _update(git, readable, "--add", "--remove", "--stdin")


def changes(git: Git, old: str, new: str) -> list[FileChange]:
    """What differs between two fingerprints or commits, less what tools leave behind."""
    return without_by_products(diff.between(git, old, new))


def without_by_products(found: Iterable[FileChange]) -> list[FileChange]:
    return [change for change in found if not _is_by_product(change.path)]


def states_in(git: Git, tree: str) -> dict[str, str]:
    """The mode and blob of each file in a tree or a commit."""
    rows = (row.split("\t", 1) for row in git.fields("ls-tree", "-rz", "--full-tree", tree))
    return {path: " ".join(about.split()[::2]) for about, path in rows}


def _is_by_product(path: str) -> bool:
    # `git add -A` commits a subagent's worktree as if it were a submodule.
    return path.startswith(".claude/worktrees/") or not BY_PRODUCTS.isdisjoint(path.split("/"))


def _is_source(untracked: str) -> bool:
    is_nested_checkout = untracked.endswith("/")
    is_installed = not INSTALLED.isdisjoint(untracked.split("/"))
    return not (is_nested_checkout or is_installed or _is_by_product(untracked))


def _stand_in(path: str) -> str:
    """For a file that is huge or cannot be read, a hash of its size and time. Otherwise ""."""
    if os.path.islink(path) or not os.path.isfile(path):
        return ""
    info = os.stat(path)
    if info.st_size < _HUGE and os.access(path, os.R_OK):
        return ""
    return hashlib.sha256(f"{info.st_size} {info.st_mtime_ns}".encode()).hexdigest()


def _edited_submodule(path: str) -> str:
    """For a submodule with uncommitted changes, its fingerprint in place of its commit."""
    if os.path.islink(path) or not os.path.exists(f"{path}/.git") or not (its := fingerprint(path)):
        return ""
    return f"{diff.SUBMODULE} {its.id}" if changes(Git(path), its.head, its.id) else ""


def _write_tree(root: str, index: str, rows: list[tuple[str, str]], head: str) -> str:
    gone = {path for state, path in rows if state[1] == "D" and state != "UD"}
    changed = {path for state, path in rows if state[1] != " "} - gone
    unread = {
        path: f"100644 {blob[: len(head)]}"
        for path in changed
        if (blob := _stand_in(f"{root}/{path}"))
    }
    unread |= {path: state for path in changed if (state := _edited_submodule(f"{root}/{path}"))}
    with Git(root, _ANY_LINE_ENDS).with_scratch_index() as git:
        # copy2 keeps the index's time, by which git knows which entries' times not to trust.
        if os.path.exists(index):
            shutil.copy2(index, git.env["GIT_INDEX_FILE"])
        _update(git, gone, "--force-remove", "--stdin")
        _update(git, changed - unread.keys(), "--add", "--remove", "--info-only", "--stdin")
        _update(git, [f"{state}\t{path}" for path, state in unread.items()], "--index-info")
        return git.text("write-tree", "--missing-ok")


def _update(git: Git, rows: Collection[str], *how: str) -> None:
    if rows:
        listed = "".join(f"{row}\0" for row in sorted(rows))
        git.read("update-index", "--replace", "-z", *how, stdin=listed)
