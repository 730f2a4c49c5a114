"""A run goes on from what runs of release 0.2 have left, on the remote and on this machine.

Real runs of that release wrote the fixture, so it is never edited. `remote.txt` is their remote, as
`git fast-export` prints it, and `lists` is of the run that was killed, with two paths replaced.
"""

import json
import os
import shutil
import subprocess

from tasksync.claude.process import process_of
from tests.support.desk import ROOT

FIXTURE = ROOT / "tests/fixtures/leases-2"


def test_a_run_goes_on_from_each_kind_of_lease(team):
    with open(FIXTURE / "remote.txt") as stream:
        subprocess.run(["git", "fast-import", "--quiet", "--force"], stdin=stream, cwd=team.bare)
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
    shutil.copytree(FIXTURE / "lists", lists)
    own, agents = sorted(lists.iterdir())

    def bind(folder, **changes):
        text = (FIXTURE / "lists" / folder.name / "home.json").read_text()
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
