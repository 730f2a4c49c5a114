"""Trouble at an awkward moment must not lose work, undo a person's, or go on for ever."""

import json
from pathlib import Path

import pytest

from tasksync.fake_github.server import Response
from tasksync.git import commits
from tasksync.git.command import Git
from tests.support import faults
from tests.support.machines import wait_for
from tests.support.scripted_runs import FIX, ScriptedRuns


@pytest.fixture
def runs(tmp_path, github, forker):
    runs = ScriptedRuns(tmp_path, github, forker)
    runs.first.settings('verify = "true"')
    (runs.first.project / ".tasksync.toml").write_text("")
    runs.open()
    return runs


def test_work_that_cannot_be_saved_locally_stays_where_it_is_and_reaches_the_remote(runs):
    runs.turn(1, FIX, finishes=False)
    runs.turn(1, finishes=False)  # the reminder
    (runs.first.project / ".git/refs/heads/tasksync").write_text("no ref\n")
    assert runs.run(code=1) == {1: "failed"}
    (clone,) = Path(runs.first.env["TMPDIR"]).glob("tasksync-*/widgets")
    assert str(clone) in runs.last.err and "per_page - 1" in (clone / "paging.py").read_text()
    assert runs.first.cli("show", 1, "--json").json["attempts"][-1]["outcome"] == "failed"
    assert "paging.py" in runs.git(
        "log", "--name-only", "--format=", "refs/tasksync/saved/1", "^main"
    )


def test_a_pull_request_that_github_refuses_uses_up_the_attempts(runs):
    runs.turn(1, FIX)
    refusal = faults.error("UNPROCESSABLE", "Pull requests are not allowed here")
    faults.inject(runs.github, refusal, lambda request: request.name == "CreatePr")
    assert [runs.run(code=1) for _ in range(2)] == [{1: "failed"}, {1: "parked"}]
    assert len(runs.prompts(1)) == 1


def test_a_commit_that_a_person_took_off_stays_off_and_so_does_auto_merge(runs):
    runs.first.settings('verify = "true"\n[run]\nauto_merge = true')
    runs.turn(1, FIX)
    runs.run()
    pull = runs.pull(1)
    first = pull.tip.oid
    assert pull.auto_merge
    pull.auto_merge = False
    runs.push(pull.head, "echo oops > mistake")
    pull.review("CHANGES_REQUESTED", body="Add a note")

    def take_it_off():
        runs.git("update-ref", f"refs/heads/{pull.head}", first)

    runs.turn(1, "echo note > note", meanwhile=take_it_off)
    assert runs.run() == {1: "delivered"}
    files = runs.git("ls-tree", "--name-only", pull.head).split()
    assert "note" in files and "mistake" not in files and not pull.auto_merge


def test_saved_work_that_conflicts_is_never_delivered_without_an_agent(runs):
    issue, parent = runs.repo.issues[1], runs.open("The epic")
    issue.parent = parent

    def down(request, execute):
        return Response({"message": "Unavailable"}, 503)

    runs.turn(1, FIX)
    faults.inject(runs.github, down, lambda x: runs.read("1-1.prompt") and x.name != "Label")
    assert runs.run(1, code=3) == {1: "stopped"}
    runs.push("main", "sed -i 's|items // per_page|max(items // per_page, 1)|' paging.py")

    def is_for_the_prompt(request):
        is_at_work = any(lease.holder for lease in runs.leases().values())
        return is_at_work and parent.number in request.variables.values()

    faults.inject(runs.github, down, is_for_the_prompt)
    assert runs.run(1, code=3) == {1: "stopped"}
    faults.heal(runs.github)
    runs.turn(1, "sed -i '/^[<=>]\\{7\\}/d' paging.py")
    assert runs.run(1) == {1: "delivered"}
    assert "max(items" in runs.git("show", f"{runs.pull(1).head}:paging.py")


def test_an_issue_that_always_meets_an_outage_holds_up_no_other_and_stops_costing(runs):
    runs.first.settings('verify = "true"\n[run]\npoll = 1')
    runs.open("Another")
    for _ in range(5):
        runs.turn(1, finishes=False, terminal_reason="api_error")
    runs.turn(2, FIX)
    with runs.running("--watch", until="2-1.prompt") as process:
        wait_for(
            lambda: len(runs.prompts(1)) == 3 and not any(x.holder for x in runs.leases().values())
        )
        runs.turn(4, "touch third")
        runs.open("A third")
        wait_for(lambda: len(runs.prs()) == 2)
        process.terminate()
        rows = json.loads(process.communicate()[0])["issues"]
    assert [one["issue"] for one in rows] == [1, 2, 1, 1, 4]


def test_a_conflict_for_which_git_names_no_file_is_still_one(runs):
    runs.push("main", "mkdir d; echo one > d/a; echo two > d/b")
    runs.git("branch", "ours", "main")
    ours = runs.push("ours", "echo new > d/new")
    theirs = runs.push("main", "mkdir x y; mv d/a x; mv d/b y")
    assert commits.merge(Git.of(str(runs.bare)), ours, theirs).conflicts
