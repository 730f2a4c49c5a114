import os
import shutil
import subprocess
import sys

import pytest

from tasksync.git.command import GitFailed
from tasksync.git.model import is_prose
from tasksync.git.tree import fingerprint, store
from tasksync.proof.work import is_same_code
from tests.git.conftest import LINES, Clone


def test_a_change_alters_it_and_a_commit_does_not(repo):
    clean = fingerprint(repo.root)
    repo.edit(1, "changed")
    repo.write("src/new.py")
    (repo.path / ".gitignore").unlink()
    dirty = fingerprint(f"{repo.root}/src")
    assert (dirty.root, dirty.git_dir, dirty.head) == (repo.root, repo.git_dir, clean.head)
    assert dirty.id != clean.id
    repo.commit("All")
    assert fingerprint(repo.root).id == dirty.id


def test_what_is_not_source_is_left_out(repo):
    clean = fingerprint(repo.root)
    for name in ("build/out", ".tasksync/progress/a.json", "src/__pycache__/a.pyc", ".venv/a"):
        repo.write(name)
    (repo.path / "empty").mkdir()
    repo.worktree(repo.path / ".claude/worktrees/agent", "agent").add("theirs.py")
    repo.git("init", "-q", "no-commit-yet")
    assert fingerprint(repo.root) == clean
    repo.git("add", ".claude", ".tasksync")
    assert is_same_code(clean, fingerprint(repo.root)).is_yes


def test_a_submodule_counts_by_its_commit_and_its_edits(repo, remote):
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", remote.root, "lib")
    repo.commit("Add the library")
    clean, lib = fingerprint(repo.root), Clone(repo.path / "lib")
    lib.edit(1, "changed")
    assert is_same_code(clean, fingerprint(repo.root)).answer == "no"
    lib.commit("Change the library")
    assert is_same_code(clean, fingerprint(repo.root)).answer == "no"


def test_the_index_is_untouched_and_no_hook_runs(repo, hooks_run):
    repo.edit(1, "changed")
    repo.write("new.py")
    index = (repo.path / ".git/index").read_bytes()
    assert fingerprint(repo.root)
    assert (repo.path / ".git/index").read_bytes() == index
    assert hooks_run() == []


def test_an_edit_in_the_instant_of_the_last_add_is_seen(repo):
    repo.git("config", "core.trustctime", "false")
    instant = (1_700_000_000, 1_700_000_000)
    os.utime(repo.path / "app.py", instant)
    repo.git("add", "app.py")
    repo.write("app.py", LINES.upper())
    for name in ("app.py", ".git/index"):
        os.utime(repo.path / name, instant)
    found = repo.git("rev-parse", f"{fingerprint(repo.root).id}:app.py")
    assert found == repo.git("hash-object", "app.py")


def test_files_and_folders_that_swap_places(repo):
    repo.add("lib/a.py")
    shutil.rmtree(repo.path / "lib")
    (repo.path / "lib").symlink_to("app.py")
    (repo.path / "app.py").unlink()
    repo.write("app.py/a.py")
    tree = fingerprint(repo.root)
    repo.commit("Swap")
    assert tree.id == repo.git("rev-parse", "HEAD^{tree}")


def test_in_the_middle_of_a_conflict(repo, other):
    for clone in (other, repo):
        clone.edit(1, clone.root)
        clone.commit("Edit")
    other.push()
    subprocess.run(["git", "pull", "--no-rebase"], cwd=repo.path, capture_output=True)
    store(repo.root, ["app.py"])
    assert "<<<<<<<" in repo.git("show", f"{fingerprint(repo.root).id}:app.py")


def test_a_folder_with_a_newline_in_its_name(repo, tmp_path):
    odd = repo.path.rename(tmp_path / "two\nlines ")
    assert fingerprint(str(odd))[:2] == (str(odd), f"{odd}/.git")


def test_it_stores_no_file_and_leaves_the_repository_sound(repo):
    repo.write("src/.env", "PASSWORD=hunter2\n")
    tree, blob = fingerprint(repo.root), repo.git("hash-object", "src/.env")
    assert repo.git("rev-parse", f"{tree.id}:src/.env") == blob
    for words in ("fsck --full", "gc -q", "gc -q --cruft", "fsck --full"):
        repo.git(*words.split())
    assert blob not in repo.git("cat-file", "--batch-all-objects", "--batch-check")
    repo.commit("All")
    repo.push()


def test_there_is_none_without_a_commit_and_a_git_that_fails_is_an_error(
    repo, tmp_path, monkeypatch
):
    Clone(tmp_path).git("init", "-q", "unborn")
    for name in ("home", "unborn", "gone", "remote.git"):
        assert fingerprint(str(tmp_path / name)) is None
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GitFailed):
        fingerprint(repo.root)


def test_same_code(repo):
    first = fingerprint(repo.root)
    repo.write("CHANGELOG")
    repo.write("docs/a guide.MD")
    assert is_same_code(first, fingerprint(repo.root)).is_yes
    repo.write("requirements.txt")
    assert is_same_code(first, fingerprint(repo.root)).answer == "no"
    assert is_same_code(first, first._replace(id="1" * 40)).answer == "unknown"


@pytest.mark.parametrize("path", ["CMakeLists.txt", "license.py", "bin/changelog", "a.md/b.c"])
def test_what_is_not_prose(path):
    assert not is_prose(path)


def test_the_stored_types_load_without_subprocess():
    code = "import sys, tasksync.git.model; sys.exit('subprocess' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0
