"""A run goes on from what runs of earlier releases have left, on the remote and on this machine.

Real runs wrote the fixtures, so they are never edited. `remote.txt` is their remote, as
`git fast-export` prints it. `lists` of release 0.2 and each `machine.json` are what a killed run
left on its machine, with the paths replaced.
"""

import base64
import json
import os
import shutil
import subprocess
import time

import pytest

from tasksync.claude.process import process_of
from tests.support.desk import ROOT

SECOND = ROOT / "tests/fixtures/leases-2"


def restore_remote(team, fixture):
    with open(fixture / "remote.txt") as stream:
        command = ["git", "fast-import", "--quiet", "--force"]
        subprocess.run(command, stdin=stream, cwd=team.bare, check=True)


def restore_machine(team, fixture):
    team.first.git("fetch", "-q", "origin", "main")
    team.first.git("reset", "-q", "--hard", "FETCH_HEAD")
    root = team.first.home.parent
    for name, content in json.loads((fixture / "machine.json").read_text()).items():
        (root / name if content is None else (root / name).parent).mkdir(
            parents=True, exist_ok=True
        )
        if isinstance(content, str):
            (root / name).write_text(content.replace("<ROOT>", str(root.parent)))
        elif content:
            (root / name).write_bytes(base64.b64decode(content["base64"]))


@pytest.mark.parametrize(
    ("number", "branch", "checked", "answered"),
    [
        (3, "tasksync/1-84521d", "4a262524d6", "435d00bb8c"),
        (4, "tasksync/1-e6871a", "d337bebf1d", "5dc079c762"),
    ],
)
def test_a_run_sends_what_stored_leases_owe_and_goes_on_from_their_work(
    team, number, branch, checked, answered
):
    restore_remote(team, fixture := ROOT / f"tests/fixtures/leases-{number}")
    restore_machine(team, fixture)
    _, _, asked, *_, killed = issues = team.first.open(6)
    known = json.loads((fixture / "pull.json").read_text())
    reworked = team.repo.open_pr(known["title"], known["body"], known["head"])
    reworked.review("CHANGES_REQUESTED", body="Darker").id = known["review"]
    killed.label("in-progress", by="you")
    team.expire(6)
    team.script(5, "git show origin/tasksync-earlier-attempt:half > $SHARED/seen")

    outcomes = team.run(code=1, TASKSYNC_VERIFY="true")
    assert outcomes.items() >= {1: "delivered", 4: "delivered", 5: "parked", 6: "delivered"}.items()
    assert set(team.starts()) == {4, 5, 6} and team.read("seen") == "half\n"
    assert team.head(1) == branch and f"passed on commit {checked}" in team.prs()[1].body
    assert len(reworked.comments) == 1 and f"now at {answered}" in reworked.comments[0]
    assert len(asked.comments) == 1 and "Which blue?" in asked.comments[0]
    assert team.changed(team.head(4)) == {"half", "file-4"} and "attempt 2 of 2" in team.detail(5)
    assert team.changed(team.head(6)) == {"committed", "half", "file-6"}
    assert [one.number for one in issues if one.labels != ["tasklist"]] == [3, 5]
    assert not os.listdir(team.first.env["TMPDIR"])
    assert not any(lease.owes for lease in team.leases().values())


def test_a_lease_says_who_holds_it_in_the_fields_that_earlier_releases_read(team, issue):
    team.script(1, "pause")
    with team.running():
        stored = json.loads(team.git("log", "-1", "--format=%B", "refs/tasksync/claims/1"))
    assert stored["holder"] and stored["term"] and stored["expires"] > time.time()
    assert stored["attempts"] == 0 and "notes" not in stored


def test_a_run_goes_on_from_each_kind_of_lease(team):
    restore_remote(team, SECOND)
    *_, parked, _, killed = issues = team.first.open(6)
    delivered = team.repo.open_pr("Issue 2", "Fixes #2", "tasksync/2-acbb2d", link=False)
    reworked = team.repo.open_pr("Issue 5", "Fixes #5", "tasksync/5-a5eb63")
    reworked.review("CHANGES_REQUESTED", body="Darker").id = "PRR_40"
    parked.comment("Which blue?\n\n<!-- tasksync:question-7e8e95b6476ff43e -->", by="you")
    parked.label("needs-input", by="you")
    parked.comment("Navy")
    killed.label("in-progress", by="you")
    team.expire(6)
    team.script(1, "touch half")
    team.script(4, "git show origin/tasksync/4-be5726:half > copied; finish")

    assert team.run(code=1) == {1: "parked", 3: "delivered", 4: "delivered", 6: "delivered"}
    assert set(team.starts()) == {1, 4, 6} and "attempt 2 of 2" in team.detail(1)
    assert (team.head(2), team.head(3)) == (delivered.head, "tasksync/3-63c618")
    assert any("Fixes #3" in pr.body and "9d377fdbe7" in pr.body for pr in team.prs())
    assert "origin/tasksync/4-be5726" in team.read("prompt-4")
    assert team.git("show", f"{team.head(4)}:copied") == "half"
    assert "worked on earlier" in reworked.comments[0]
    assert all(issue.labels == ["tasklist"] for issue in issues[1:])


def test_a_killed_runs_worktree_and_lists_go_and_its_work_and_question_stay(team):
    desk, lists = team.first, team.first.state / "lists"
    issue = desk.open(6)[-1]
    worktree = desk.home.parent / "tmp/tasksync-s9e9ok72/widgets"
    desk.git("worktree", "add", "-qb", "tasksync/6-f0306b", worktree)
    (worktree / "half").write_text("half\n")
    shutil.copytree(SECOND / "lists", lists)
    own, agents = sorted(lists.iterdir())

    def bind(folder, **changes):
        text = (SECOND / "lists" / folder.name / "home.json").read_text()
        text = text.replace("WORKTREE", str(worktree)).replace("CHECKOUT", str(desk.project))
        (folder / "home.json").write_text(json.dumps(json.loads(text) | changes))

    # A run that is still at work keeps them, also between two turns of its agent.
    alive = process_of(os.getpid())._asdict()
    bind(own, process=alive)
    bind(agents, process=alive, ended=True)
    team.run("--max-issues", 0)
    assert own.exists() and agents.exists() and (worktree / "half").exists()

    bind(own, repo_id="R_of_another")
    bind(agents)
    asked = {"kind": "asked", "repo": "github.com/acme/widgets", "issue": 6, "at": 1798379120.0}
    (own / "journal").mkdir()
    (own / "journal/1798379120.000000-6-asked.json").write_text(json.dumps(asked | {"text": "Eh?"}))
    team.run("--max-issues", 0)  # A question that cannot be posted is kept, and stops no run.
    assert own.exists() and not issue.comments

    bind(own, repo_id=desk.repo.id)
    team.run("--max-issues", 0)
    assert team.git("show", "tasksync/6-f0306b:half", cwd=desk.project) == "half"
    assert not [*lists.iterdir(), *os.listdir(desk.env["TMPDIR"])]
    assert "tasksync/6" not in team.git("worktree", "list", cwd=desk.project)
    assert "Eh?" in issue.comments[0] and "needs-input" in issue.labels
