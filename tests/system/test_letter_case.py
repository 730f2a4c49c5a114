"""A run whose jobs lie on a disk that ignores letter case, as a Mac's does."""

import os
import subprocess

import pytest

from tests.conftest import ISOLATED
from tests.support.desk import ROOT
from tests.support.machines import Machines, wait_for

COMMIT = "git add -A; git -c user.name=a -c user.email=a@example.invalid commit -qm Mine"


@pytest.fixture
def team(tmp_path, github, forker):
    if not ISOLATED or subprocess.call(["/usr/bin/python3", "-c", "import fusepy"]):
        pytest.skip("needs a mount namespace and python3-fusepy: run `make test` on Linux")
    team = Machines(tmp_path, github, forker)
    jobs = team.first.env["TMPDIR"]
    (beneath := tmp_path / "beneath").mkdir()
    script = ROOT / "tests/support/folding_disk.py"
    with subprocess.Popen(["/usr/bin/python3", "-I", script, beneath, jobs]) as disk:
        try:
            wait_for(lambda: os.path.ismount(jobs) or disk.poll() is not None)
            assert disk.poll() is None
            yield team
        finally:
            subprocess.run(["umount", "-l", jobs])
            disk.kill()


def test_names_that_differ_only_in_case_are_left_alone(team):
    team.commit({"NOTES.md": "loud\n", "notes.md": "quiet\n", "Docs/a": "a\n", "docs/b": "b\n"})
    team.first.open(2)
    team.script(1, "echo more >> docs/b; echo more >> notes.md; work")
    team.script(2, f"work; {COMMIT}")
    assert team.run() == {1: "delivered", 2: "delivered"}
    assert team.changed(team.head(1)) == {"file-1", "docs/b", "notes.md"}
    assert team.changed(team.head(2)) == {"file-2"}


def test_a_rename_that_changes_only_the_case_is_delivered(team):
    team.commit({"Button.txt": "press\n", "Src/a": "a\n", ".gitignore": "*.log\n"})
    team.first.git("config", "core.ignorecase", "true")
    team.first.open()
    team.script(1, "mv Button.txt b; mv b button.txt; mv Src s; mv s src; touch src/A.LOG; work")
    assert team.run() == {1: "delivered"}
    delivered = team.git("ls-tree", "-r", "--name-only", team.head(1)).split()
    assert delivered == [".gitignore", "README", "button.txt", "file-1", "src/a"]
