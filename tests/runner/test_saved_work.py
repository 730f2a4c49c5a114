"""No work is paid for twice: what was not delivered is saved, and the next agent gets it."""

import os

from tests.support.machines import is_running, wait_for

SECRET = "ghp_" + "a1B2" * 9
SEE = "ls > $SHARED/saw-$N"


def test_another_machine_goes_on_from_the_work_unless_that_failed(team):
    asked, _, closed, *_ = team.first.open(5)
    second = team.machine("second")
    team.script(1, "touch half; tasksync ask 1 'Which blue?'")
    team.script(2, "echo half > half; touch red; finish")
    team.script(3, "touch half")
    team.script(4, f"echo {SECRET} > half; tasksync ask 4 'Is this the key?'")
    team.script(5, "touch half; REASON=api_error")
    verify = {"TASKSYNC_VERIFY": "! ls red || { echo Red with $(cat $SHARED/key); false; }"}
    (team.shared / "key").write_text(SECRET)
    outcomes = team.run(code=3, **verify)
    assert outcomes == {1: "asked", 2: "failed", 3: "failed", 4: "asked", 5: "stopped"}
    assert team.saved() == [1, 2, 3, 4, 5] and team.branches() == ["main"]
    assert SECRET not in team.git("log", "--all", "--patch", "--diff-merges=1")
    assert team.git("show", f"{team.kept(4)[0]}:half", cwd=team.first.project) == SECRET

    asked.comment("Navy")
    closed.close()
    team.script(1, f"{SEE}; work")
    team.script(2, f"{SEE}; git show origin/tasksync-earlier-attempt:half > copied; work")
    team.script(5, f"{SEE}; work")
    assert team.run(on=second, **verify) == dict.fromkeys((1, 2, 5), "delivered")
    for number in (1, 5):
        assert team.changed(team.head(number)) == {"half", f"file-{number}"}
        assert "is checked out. Go on" in team.read(f"prompt-{number}")
    assert "Navy" in team.read("prompt-1") and team.read("saw-2") == "README\n"
    told = team.read("prompt-2").rpartition("Work on GitHub issue")[2]
    assert all(words in told for words in ("start afresh", "Red with [redacted]", "Bye"))
    assert team.git("show", f"{team.head(2)}:copied") == "half"
    assert 3 not in team.saved() and 3 not in team.leases()

    team.prs()[0].merge()
    assert team.run(on=second) == {} and team.saved() == [2, 4, 5]


def test_a_killed_run_takes_its_processes_along_and_the_next_goes_on_from_its_work(team):
    issues, desk = team.first.open(2), team.first
    team.script(1, "sleep 300 & echo $! > $SHARED/child; echo 1 > half; pause")
    team.script(2, "until [ -e $SHARED/up-1 ]; do sleep 0.05; done; work")
    slow = "echo made > README; echo $$ > $SHARED/checking; sleep 300"
    env = {"TASKSYNC_VERIFY": slow, "TASKSYNC_RUN_SETUP": "touch litter"}
    with team.running("--workers", "2", until="checking", **env) as run:
        run.kill()
    wait_for(lambda: not any(is_running(team.read(x)) for x in ("up-1", "child", "checking")))
    desk.start()
    desk.cli("sync", "--all")
    assert team.run() == {1: "skipped", 2: "skipped"} and not os.listdir(desk.env["TMPDIR"])
    for number, name in ((1, "half"), (2, "file-2")):
        (kept,) = team.kept(number)
        assert team.git("diff", "--name-only", "main", kept, cwd=desk.project) == name
        assert kept in team.last.err
        team.expire(number)
    team.script(1, "work")
    assert team.run(TASKSYNC_VERIFY="true") == {1: "delivered", 2: "delivered"}
    assert team.changed(team.head(1)) == {"half", "file-1"} and sorted(team.starts()) == [1, 1, 2]
    assert all(issue.labels == ["tasklist"] for issue in issues)


def test_every_stash_of_the_agents_is_kept(team, issue):
    stashing = "for n in one two; do echo $n > $n; git stash -uq; done"
    team.script(1, f"{stashing}; tasksync ask 1 'Which one?'")
    assert team.run() == {1: "asked"}
    kept = [
        team.git("ls-tree", "--name-only", f"{x}^3", cwd=team.first.project) for x in team.kept(1)
    ]
    assert sorted(kept) == ["one", "two"]
