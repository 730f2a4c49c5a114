"""The check sees the commit that is pushed, with what `setup` made, and nothing else."""

import os

from tests.support.machines import is_running

CHECK = """
set -e
kill -0 $(cat $SHARED/server)
grep -x KEY=1 .env
test -e .cache/tool -a ! -e private.tmp
if [ -e needs ]; then cat $(cat needs); fi
if [ -e untidy ]; then sed -i s/untidy/tidy/ untidy; cat untidy >> $SHARED/tidied; fi
if [ -e long ]; then seq 1000 1350; echo 'FAILED test_blue - not navy'; seq 2000 2350; false; fi
"""
SETUP = "mkdir .cache; touch .cache/tool; sleep 300 & echo $! | tee -a $SHARED/all > $SHARED/server"


def test_what_passed_is_what_is_pushed(team):
    desk = team.first
    desk.open(4)
    ignored = ".env\n*.tmp\n.cache\n"
    team.commit({"check": CHECK, ".gitignore": ignored, ".worktreeinclude": ".env\r\n"})
    (desk.project / ".env").write_text("KEY=1\n")
    (desk.project / "private.tmp").touch()
    team.script(1, "echo untidy > untidy; git add -f .env; git commit -m Mine; finish")
    team.script(
        2, "echo a.tmp > needs; touch a.tmp; [ $TURN = 1 ] || git add --force a.tmp; finish"
    )
    team.script(
        3,
        "case $TURN in 1) touch long;; *) rm long\n"
        "  cp $(grep -o '/[^ ]*check.txt' $SHARED/prompt-3) $SHARED/whole;; esac; work",
    )
    team.script(4, "kill $(cat $SHARED/shell); work")
    setup = f"{SETUP}; echo $PPID > $SHARED/shell"
    outcomes = team.run(TASKSYNC_RUN_SETUP=setup, TASKSYNC_VERIFY="sh check")
    assert outcomes == dict.fromkeys((1, 2, 3, 4), "delivered")
    assert team.starts() == [1, 2, 2, 3, 3, 4]

    assert team.git("show", f"{team.head(1)}:untidy") == "tidy"
    assert team.read("tidied") == "tidy\ntidy\n" and team.changed(team.head(1)) == {"untidy"}
    assert team.git("rev-parse", team.head(1))[:10] in team.prs()[0].body
    assert 'did not see these ignored files of yours: "a.tmp"' in team.read("prompt-2")
    assert team.changed(team.head(2)) == {"needs", "a.tmp"}
    assert "FAILED test_blue" in team.read("prompt-3") and "\n1100\n" in team.read("whole")
    (log,) = desk.state.glob("runs/*/3-*.log")
    assert all(f"\n{line}\n" in log.read_text() for line in (1000, 1350, 2000, 2350))
    assert not any(map(is_running, team.read("all").split()))
    assert not os.listdir(desk.env["TMPDIR"])


def test_a_red_default_branch_stops_the_run_and_an_issue_that_mends_it_is_delivered(team):
    first, *_ = team.first.open(3)
    team.script(3, "touch mended; finish")
    assert team.run(code=1, TASKSYNC_VERIFY="test -e mended") == {1: "stopped"}
    assert "on the default branch too" in team.detail(1) and team.leases() == {}
    assert team.run(3, TASKSYNC_VERIFY="test -e mended") == {3: "delivered"}
    team.prs()[0].merge()
    assert team.run(1, TASKSYNC_VERIFY="test -e mended") == {1: "delivered"}
    assert team.starts() == [1, 1, 1, 3] and (first.labels, first.comments) == (["tasklist"], [])


def test_plain_runs_come_to_the_issue_that_mends_a_red_default_branch(team):
    team.first.open(3)
    team.script(3, "touch mended; finish")
    nights = [team.run(code=1, TASKSYNC_VERIFY="test -e mended") for _ in range(3)]
    assert nights == [{1: "stopped"}, {2: "stopped"}, {3: "delivered", 1: "stopped"}]


def test_setup_runs_on_the_commit_that_is_checked(team):
    team.first.open(2)
    team.commit({"source": "sound\n", ".gitignore": "built\n"})
    team.script(2, "echo broken > source; finish")
    env = {
        "TASKSYNC_RUN_SETUP": "mkdir built; cp source built",
        "TASKSYNC_VERIFY": "grep -r sound built",
    }
    assert team.run(code=1, **env) == {1: "delivered", 2: "failed"}
