"""The fingerprint of a working tree."""

import os
import shutil
import tempfile

from tasksync.git.changes import between, files_in, is_by_product
from tasksync.git.command import Git, GitFailed
from tasksync.git.model import Tree, is_prose

_INSTALLED = {"node_modules", ".venv"}  # left out unless they are tracked


def fingerprint(folder: str) -> Tree | None:
    """None with no git, outside a repository, before the first commit, and if git fails."""
    try:
        return _fingerprint(folder)
    except (GitFailed, OSError):
        return None


def same_code(git_dir: str, tree_id: str, other_id: str) -> bool:
    """Whether two fingerprints differ in prose at most. False if git cannot tell."""
    try:
        return all(is_prose(one.path) for one in between(Git.of(git_dir), tree_id, other_id))
    except GitFailed:
        return False


def has_edits(before: Tree, after: Tree) -> bool:
    """Whether code that was committed differs between two fingerprints. True if git cannot tell."""
    git = Git.of(after.git_dir)
    try:
        changed = {one.path for one in between(git, before.id, after.id) if not is_prose(one.path)}
        return bool(changed) and not changed.isdisjoint(files_in(git, after.head))
    except GitFailed:
        return True


def _fingerprint(folder: str) -> Tree:
    # A folder's name can hold a newline, so HEAD's id stands between the paths.
    questions = ("HEAD", "HEAD^{tree}", "--show-toplevel", "HEAD", "--git-common-dir", "HEAD")
    answers = Git(folder).text("rev-parse", *questions, "--git-path", "index")
    head, committed, paths = answers.split("\n", 2)
    root, git_dir, index = (
        os.path.realpath(os.path.join(folder, path)) for path in paths.split(f"\n{head}\n")
    )
    status = ("status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty")
    rows = [(row[:2], row[3:]) for row in Git(root).fields(*status)]
    rows = [(state, path) for state, path in rows if state != "??" or _is_source(path)]
    return Tree(root, git_dir, _write_tree(root, index, rows) if rows else committed, head)


def _is_source(untracked: str) -> bool:
    is_nested_checkout = untracked.endswith("/")
    is_installed = not _INSTALLED.isdisjoint(untracked.split("/"))
    return not (is_nested_checkout or is_installed or is_by_product(untracked))


def _write_tree(root: str, index: str, rows: list[tuple[str, str]]) -> str:
    gone = {path for state, path in rows if state[1] == "D" and state != "UD"}
    changed = {path for state, path in rows if state[1] != " "} - gone
    with tempfile.TemporaryDirectory(prefix="tasksync-") as scratch:
        git = Git(root, ("-c", "core.safecrlf=false"), {"GIT_INDEX_FILE": f"{scratch}/index"})
        # copy2 keeps the index's time, by which git knows which entries' times not to trust.
        if os.path.exists(index):
            shutil.copy2(index, f"{scratch}/index")
        for paths, how in ((gone, ["--force-remove"]), (changed, ["--add", "--remove"])):
            if paths:
                listed = "".join(f"{path}\0" for path in sorted(paths))
                git.read("update-index", *how, "--replace", "-z", "--stdin", stdin=listed)
        return git.text("write-tree")
