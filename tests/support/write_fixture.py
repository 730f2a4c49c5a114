"""Write tests/fixtures/state-N for today's format: `python -m tests.support.write_fixture`.

Run it when a release's stored fields are final. A released format's fixture is never written again.
"""

import shutil
import tempfile
from pathlib import Path

from tasksync import files
from tests.support.desk import ROOT, Desk
from tests.support.github.server import FakeGitHub
from tests.support.workshop import Workshop


def play(desk):
    """Leave a shelved list, and a live one that has each kind of unfinished work."""
    shop, _ = Workshop(desk).furnish(), desk.open(6)
    ended = desk.other("ended")
    ended.start()
    ended.end()
    desk.start()

    shop.update(1, "in_progress")
    shop.commit("in-review", name="reviewed.py", push=True)
    desk.repo.open_pr("The work", "Fixes #1", "in-review")
    shop.finish(1)
    shop.sh("git checkout -q main")

    shop.update(2, "in_progress")
    shop.commit(name="committed.py")
    shop.write(name="uncommitted.py")
    desk.cli("verify", "--", "make", "lint")
    desk.cli("verify", "--", "false", code=1)
    shop.finish(2)

    shop.update(3, "in_progress")
    shop.commit(name="paused.py")
    shop.update(3, "pending")
    desk.update(4, "in_progress")

    desk.github.intercept = lambda request, execute: None  # GitHub is out of reach from here on
    desk.cli("done", 5, "--reason", "not-planned", "--note", "Not needed.")
    desk.cli("ask", 6, "Which format?")


def write(target):
    with tempfile.TemporaryDirectory() as folder, FakeGitHub() as github:
        play(desk := Desk(Path(folder).resolve(), github))
        shutil.rmtree(target, ignore_errors=True)
        for path in desk.config.rglob("*"):
            if path.is_file() and not path.name.endswith("lock"):
                copy = target / path.relative_to(desk.config)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(path.read_text().replace(str(desk.home), "/home/dev"))


if __name__ == "__main__":
    write(ROOT / f"tests/fixtures/state-{files.FORMAT}")
