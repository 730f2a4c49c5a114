"""A run that stays: what it picks up, what it waits out, and which agents it stops."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tasksync.fake_github.server import Response
from tasksync.runner.endings import ENDINGS
from tasksync.runner.schedule import Schedule
from tests.support import faults
from tests.support.machines import outcomes, wait_for

QUICK = "[run]\npoll = 1\n"


def rows(process):
    return [(x["issue"], x["outcome"]) for x in json.loads(process.communicate()[0])["issues"]]


def wait_for_requests(team, count):
    before = len(team.github.requests)
    wait_for(lambda: len(team.github.requests) >= before + count)


def test_a_failed_issue_gets_its_next_attempt_and_a_new_issue_is_found(team, issue):
    team.first.settings(QUICK)
    team.script(1, "[ $TURN -lt 3 ] || work")  # The second turn is the reminder.
    with team.running("--watch", until="starts") as process:
        wait_for(team.prs)
        team.repo.open("Later", "")
        wait_for(lambda: len(team.prs()) == 2 and not team.repo.issues[3].labels[1:])
        process.send_signal(signal.SIGINT)
        assert rows(process) == [(1, "failed"), (1, "delivered"), (3, "delivered")]
    assert process.returncode == 130 and team.starts() == [1, 1, 1, 3]


@pytest.mark.parametrize("limit", [("--budget", "0.5"), ("--max-issues", "2")])
def test_a_limit_ends_a_watch_and_the_cache_is_not_trusted_after_it(team, limit):
    team.first.open(3)
    team.first.settings(QUICK)
    assert team.run("--watch", *limit) == {1: "delivered", 2: "delivered"}
    listed = team.first.cli("list", "--json").json["issues"]
    assert [one["number"] for one in listed if one["state"] == "ready"] == [3]


@pytest.mark.parametrize("change", ["close", "unlabel"])
def test_an_agent_whose_issue_is_withdrawn_is_stopped_and_its_work_kept(team, issue, change):
    team.first.settings(QUICK)
    team.script(1, "echo half > half; pause; work")
    with team.running() as process:
        issue.close() if change == "close" else issue.unlabel("tasklist")
        assert rows(process) == [(1, "withdrawn")]
    assert not Path("/proc", team.read("up-1").strip()).exists()
    (kept,) = set(team.branches(team.first.project)) - {"main"}
    assert team.git("show", f"{kept}:half", cwd=team.first.project) == "half"
    assert process.returncode == 0 and not team.prs()
    # Nothing is written to an issue that has lost the label.
    assert issue.labels == (["tasklist"] if change == "close" else ["in-progress"])


def test_a_silent_agent_is_stopped(team, issue):
    team.first.settings("[run]\nstall = 1")
    team.script(1, "pause")
    assert team.run(code=1) == {1: "failed"}
    assert "silent for 1 s (`stall`)" in team.last.err


def test_an_outage_is_waited_out_from_the_start_and_a_bad_token_is_not(team, issue):
    team.first.settings(QUICK)
    assert team.run("--watch", code=3, GH_TOKEN="made-up-and-refused") == {}

    def down(request, execute):
        (team.shared / "asked").write_text("yes")
        return Response({"message": "Unavailable"}, 503)

    team.github.intercept = down
    with team.running("--watch", "--max-issues", "1", until="asked") as process:
        wait_for_requests(team, 3)
        team.github.intercept = lambda _, execute: execute()
        assert rows(process) == [(1, "delivered")]
    assert process.returncode == 0


def test_waits_double_up_to_five_polls_and_start_again_after_a_success(monkeypatch):
    now, pause = [0.0], Schedule(60, watch=True)
    monkeypatch.setattr("time.monotonic", lambda: now[0])

    def wait():
        pause.pause(ENDINGS["outage"], (), "", 0)
        pause.pause(ENDINGS["outage"], (), "", 0)  # A second worker meets the same outage.
        began, now[0] = now[0], pause.not_before
        return now[0] - began

    assert [wait() for _ in range(5)] == [60, 120, 240, 300, 300]
    pause.went_well(1)
    assert wait() == 60


def test_a_red_default_branch_pauses_the_run_until_it_changes(team):
    first, second = team.first.open(2)
    team.first.settings(f'verify = "test -e mended"\n{QUICK}')
    with team.running("--watch", until="starts") as process:
        wait_for(lambda: not any(x.holder for x in team.leases().values()))
        wait_for_requests(team, 3)
        assert team.starts().count(2) == 0 and not any(x.attempts for x in team.leases().values())
        other = team.machine("other")
        (other.project / "mended").touch()
        for words in ("add .", "commit -qm Mend", "push -q origin HEAD:main"):
            other.git(*words.split())
        wait_for(lambda: len(team.prs()) == 2 and first.labels == second.labels == ["tasklist"])
        process.send_signal(signal.SIGINT)
        assert sorted(rows(process)) == [(1, "delivered"), (1, "stopped"), (2, "delivered")]


def test_chosen_issues_alone_are_worked_on_and_each_other_gets_its_reason(team):
    first, _, blocked, _, closed = team.first.open(5)
    blocked.blockers.append(first)
    closed.close()
    team.repo.open("No label", "").unlabel("tasklist")
    found = team.run(4, "#2", 3, 5, 6, 99, code=1)
    assert found == {2: "delivered", 4: "delivered"} | dict.fromkeys((3, 5, 6, 99), "skipped")
    why = {one["issue"]: one["detail"] for one in json.loads(team.last.out)["issues"]}
    assert "#1" in why[3] and "closed" in why[5] and "label" in why[6] and why[99]
    assert sorted(team.starts()) == [2, 4]


def test_a_usage_limit_after_finished_work_ends_a_plain_run_and_says_why(team):
    team.first.open(2)
    team.script(1, """work; REASON='api_error", "api_error": "usage_limit_reached'""")
    assert team.run() == {1: "delivered"} and "usage limit" in team.last.err


def test_the_live_table_shows_what_the_agent_is_doing(team, issue):
    call = {"type": "tool_use", "name": "Bash", "input": {"command": "make lint-the-widgets"}}
    event = json.dumps({"type": "assistant", "message": {"content": [call]}})
    team.script(1, f"echo '{event}' >&3; pause; work")
    screen, terminal = pty.openpty()
    env = team.first.env | {"TERM": "xterm", "COLUMNS": "120"}
    command, shown = [sys.executable, "-m", "tasksync", "run", "--json"], b""
    where = {"cwd": team.first.project, "env": env, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(command, **where) as process, suppress(OSError):
        os.close(terminal)
        while chunk := os.read(screen, 4096):
            shown += chunk
            if b"make lint-the-widgets" in shown or len(shown) > 100_000:
                team.let_go()
        assert outcomes(process.stdout.read()) == {1: "delivered"}
    os.close(screen)
    assert b"make lint-the-widgets" in shown


def test_a_rate_limit_is_waited_out(team, issue):
    team.first.settings(QUICK)
    team.script(1, "pause; work")
    with team.running("--watch") as process:
        faults.inject(team.github, faults.status(429, retry_after=3), faults.mutations, times=1)
        team.let_go()
        wait_for(lambda: team.prs() and issue.labels == ["tasklist"])
        process.send_signal(signal.SIGINT)
        assert rows(process) == [(1, "stopped"), (1, "delivered")]
    assert team.starts() == [1] and not any(x.attempts for x in team.leases().values())


def test_all_workers_wait_for_the_reset_of_a_usage_limit_however_short_the_timeout(team):
    team.first.open(2)
    team.first.settings(f'verify = "test ! -e wrong"\n{QUICK}timeout = 12')
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 0}}
    meets_it = (
        "echo $(($(date +%s) + 13)) > $SHARED/reset; REASON=api_error\n"
        f"echo '{json.dumps(limit)}' | sed \"s/0/$(cat $SHARED/reset)/\" >&3"
    )
    goes_on = "date +%s >> $SHARED/went-on; sleep 0.5; rm -f wrong; work"
    team.script(1, f"if [ $TURN = 1 ]; then {meets_it}; else {goes_on}; fi")
    team.script(2, f"if [ $TURN = 1 ]; then pause; touch wrong; finish; else {goes_on}; fi")
    with team.running("--watch", "--workers", "2", "--max-issues", "2", until="up-2") as process:
        logs = team.first.state / "runs"
        wait_for(lambda: any("ended (api_error)" in x.read_text() for x in logs.rglob("1-*.log")))
        team.let_go()
        assert sorted(rows(process)) == [(1, "delivered"), (2, "delivered")]
    first, second = map(int, team.read("went-on").split())
    assert min(first, second) >= int(team.read("reset"))


def test_a_run_says_once_that_it_is_unconfined_and_cannot_read_checks(team, issue):
    team.run()
    assert team.last.err.count("The sandbox is off") == 1
    team.repo.hidden.add("checks")
    team.prs()[0].check("lint", "FAILURE")
    team.first.open(2)
    assert len(team.run()) == 2 and team.last.err.count("may not read check runs") == 1
