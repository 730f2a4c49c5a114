"""Real clones of a real bare repository."""

import subprocess
from contextlib import contextmanager

import pytest

from tasksync.proof.work import keep, since, store_files

LINES = "".join(f"line number {n} of the app\n" for n in range(1, 31))


@contextmanager
def long_ago():
    """Commits made inside are older than any task's start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        yield


class Clone:
    def __init__(self, path):
        self.path, self.root, self.git_dir = path, str(path), str(path / ".git")

    def git(self, *arguments):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.path, capture_output=True)
        assert done.returncode == 0, done
        return done.stdout.decode().strip()

    def write(self, name, text="some new text\n"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def edit(self, number, text):
        rows = (self.path / "app.py").read_text().splitlines()
        rows[number - 1] = text
        self.write("app.py", "\n".join(rows) + "\n")

    def commit(self, message, *options):
        self.git("add", "-A")
        self.git("commit", "-qm", message, *options)
        return self.git("rev-parse", "HEAD")

    def add(self, name):
        self.write(name, f"all about {name}\n")
        return self.commit(f"Add {name}")

    def push(self, branch="main"):
        self.git("push", "-qf", "origin", f"HEAD:refs/heads/{branch}")

    def worktree(self, path, branch):
        self.git("worktree", "add", "-qb", branch, path)
        return Clone(path)

    def work(self, start, *foreign):
        work = since(start, self.root, lambda root: root in [one.root for one in foreign])
        store_files(work)
        return keep(work)


@pytest.fixture
def remote(tmp_path, scrubbed):
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home" / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    top = Clone(tmp_path)
    top.git("init", "-q", "--bare", "--template=", "remote.git")
    top.git("clone", "-q", "--template=", "remote.git", "other")
    first = Clone(tmp_path / "other")
    first.git("config", "user.email", "other@example.invalid")
    first.write("app.py", LINES)
    first.write(".gitignore", "build/\n")
    first.commit("Begin")
    first.push()
    return Clone(tmp_path / "remote.git")


@pytest.fixture
def other(tmp_path, remote):
    """Somebody else's clone, which also stands in for GitHub's merge button."""
    return Clone(tmp_path / "other")


@pytest.fixture
def repo(tmp_path, remote):
    Clone(tmp_path).git("clone", "-q", "--template=", "remote.git", "my clone")
    return Clone(tmp_path / "my clone")


@pytest.fixture
def hooks_run(repo, tmp_path):
    """Wire every hook that git could run, and give a function that names those that ran."""
    log = tmp_path / "hooks.log"
    log.touch()
    for name in (
        *("reference-transaction", "post-index-change", "pre-push", "post-checkout"),
        *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    ):
        repo.write(f".git/hooks/{name}", f"#!/bin/sh\necho {name} >> '{log}'\n")
        (repo.path / ".git/hooks" / name).chmod(0o755)
    return lambda: log.read_text().split()
