"""What the workspace finds has its effect on a whole run."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.runner.test_clone import files_kept
from tests.runner.test_workspace import NO_TODO
from tests.support.confined import write
from tests.support.machines import wait_for


def test_an_ignored_file_of_the_agents_is_kept_and_named(team, issue):
    team.commit({".gitignore": "lib/\ndist/\n", "app/main.py": ""})
    team.script(1, "mkdir app/lib dist; echo mine | tee app/lib/helper.py dist/app.js; work")
    assert team.run(TASKSYNC_VERIFY="true") == {1: "delivered"}
    assert files_kept(team) == {"app/lib/helper.py": "mine\n"}
    assert "app/lib/helper.py" in team.prs()[0].body and "dist/" not in team.prs()[0].body


def purge(team):
    team.first.git("reset", "-q", "--hard", "HEAD~")
    team.first.git("push", "-qf", "origin", "main")


@pytest.mark.parametrize("when", ["at work", "saved", "open"])
def test_a_purged_commit_is_not_published_again(team, issue, when):
    team.commit({"leak": "hush\n"}, "Purged")
    if when == "open":
        team.run()
        purge(team)
        team.run()
    else:
        team.script(1, "echo mine > mine; pause; work")
        with team.running() as run:
            if when == "saved":
                run.send_signal(signal.SIGINT)
                run.wait()
            purge(team)
            team.let_go()
            run.wait()
        team.run()
    assert team.changed(team.head(1)) == {"file-1"} | (set() if when == "open" else {"mine"})
    assert "Purged" not in team.git("log", team.head(1))


def test_a_disk_that_fills_as_the_agent_finishes_costs_no_attempt_and_no_work(team, issue, mount):
    mount("-t", "tmpfs", "-o", "size=16m", "tmpfs", temp := team.first.env["TMPDIR"])
    team.script(1, "echo first > mine; work; cat /dev/zero > $TMPDIR/filler")
    ran = team.first.run("run", "--json")
    assert "is full" in ran.out and "unreadable" not in ran.out, ran
    assert not any(lease.attempts for lease in team.leases().values())
    kept = [*files_kept(team).values(), *(x.read_text() for x in Path(temp).glob("*/*/mine"))]
    assert "first\n" in kept
    Path(temp, "filler").unlink()
    team.script(1, "work")
    assert team.run() == {1: "delivered"}


def test_a_watch_goes_on_when_its_temporary_folder_is_removed(team, issue):
    team.first.settings("[run]\npoll = 1\n")
    with team.running("--watch", until="starts"):
        temp = Path(team.first.env["TMPDIR"])
        wait_for(lambda: team.prs() and len(list(temp.iterdir())) == 1)
        shutil.rmtree(temp, ignore_errors=True)
        team.repo.open("Later", "")
        wait_for(lambda: len(team.prs()) == 2)
    assert team.starts() == [1, 3]


@pytest.mark.parametrize("guard", ["pre-commit", "pre-push", "filter"])
def test_work_that_a_hook_or_a_filter_stops_is_kept_here_and_not_saved_there(team, issue, guard):
    if guard == "filter":
        team.commit({".gitattributes": "mine filter=crypt\n"})
    else:
        hook = NO_TODO if guard == "pre-commit" else "#!/bin/sh\n! git grep TODO HEAD\n"
        write(team.first.project / ".git/hooks", {guard: hook})
    team.script(1, "echo TODO > mine; finish")
    assert team.run(code=1) == {1: "failed"} and guard in team.read("prompt-1")
    assert "+TODO" not in team.git("log", "--all", "-p", "--format=")
    assert team.git("show", f"{team.kept(1)[0]}:mine", cwd=team.first.project) == "TODO"
