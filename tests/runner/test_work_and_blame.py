"""No work is lost, and an attempt is counted only for what the agent did."""

import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from tests.runner.test_clone import files_kept
from tests.support.confined import write
from tests.support.desk import COMMAND
from tests.support.machines import wait_for

BUG_IN_EVERY_CHECK = """
import sys
if "run" in sys.orig_argv:
    from tasksync.runner.workspace.check import Checker
    Checker.check = lambda *_: 1 / 0
"""


def attempts(team):
    return sum(lease.attempts for lease in team.leases().values())


def printing(*events):
    """A script that prints these events in the place of Claude Code's own."""
    return f"printf '%s\\n' {shlex.join(map(json.dumps, events))} >&3; exit"


def api_error(status, words):
    ending = {"type": "result", "terminal_reason": "api_error"}
    return ending | {"api_error_status": status, "result": words}


def test_files_that_no_commit_holds_outlast_pruning_until_the_issue_closes(team, issue):
    def a_month_later():
        (team.first.state / "pruned.json").unlink()
        for path in team.first.state.glob("runs/**/*"):
            os.utime(path, (then := time.time() - 31 * 86_400, then))
        team.run()

    team.script(1, "git init -q inner; echo mine > inner/only; tasksync ask 1 'Which way?'")
    assert team.run() == {1: "asked"}
    a_month_later()
    assert files_kept(team) == {"inner/only": "mine\n"}
    issue.close()
    team.run()
    a_month_later()
    assert not files_kept(team)


@pytest.mark.parametrize("record", ["tmp/*/.job.json", "home/.claude/tasksync/runs/*/jobs/*"])
def test_a_killed_runs_work_is_kept_and_named_although_a_record_is_damaged(team, issue, record):
    commit = "git add mine; git commit -qm Mine"
    team.script(1, f"echo first > mine; {commit}; pause")
    with team.running():
        (path,) = team.first.home.parent.glob(record)
    path.write_text('{"number": 1, "ti')
    team.run("--max-issues", 0)
    clones = Path(team.first.env["TMPDIR"]).glob("*/widgets")
    places = {str(clone): (clone, "HEAD") for clone in clones}
    places |= {branch: (team.first.project, branch) for branch in team.kept(1)}
    ((name, (folder, ref)),) = places.items()
    assert team.git("show", f"{ref}:mine", cwd=folder) == "first"
    assert name in team.last.err
    assert name in team.first.run(*["show", 1] if team.kept(1) else ["status"], COLUMNS="400").out


def test_a_bug_in_every_job_counts_no_attempt_and_the_second_stops_the_run(team, tmp_path):
    issues = team.first.open(3)
    write(tmp_path / "bug", {"sitecustomize.py": BUG_IN_EVERY_CHECK})
    env = team.first.env | {"PYTHONPATH": str(tmp_path / "bug"), "TASKSYNC_VERIFY": "true"}
    where = {"cwd": team.first.project, "env": env}
    ran = subprocess.run([COMMAND, "run", "--json"], capture_output=True, text=True, **where)
    assert ran.returncode == 3 and "met a bug" in json.loads(ran.stdout)["stopped"], ran
    assert team.starts() == team.saved() == [1, 2] and not attempts(team)
    assert all(issue.labels == ["tasklist"] and not issue.comments for issue in issues)


def test_an_account_that_is_out_of_extra_usage_is_nobodys_trouble(team, issue):
    tool = {"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Bash"}]}}
    team.script(1, f"echo > half; {printing(tool, api_error(400, 'You are out of extra usage'))}")
    assert team.run(code=3) == {1: "stopped"} and "extra usage" in team.detail(1)
    assert team.saved() == [1] and not attempts(team)


def test_with_extra_usage_on_a_failed_request_is_an_outage_and_no_limit(team, issue):
    info = {"status": "rejected", "isUsingOverage": True, "resetsAt": time.time() + 6 * 86_400}
    events = {"type": "rate_limit_event", "rate_limit_info": info}, api_error(500, "Server error")
    team.script(1, f"[ $TURN = 1 ] && {{ {printing(*events)}; }}; work")
    team.first.settings("[run]\npoll = 1\n")
    with team.running("--watch", until="starts"):
        wait_for(team.prs)
    assert team.starts() == [1, 1]


def test_one_refused_edit_in_the_auto_mode_stops_no_run_and_loses_no_question(team, issue):
    team.first.open()
    mode = {"type": "system", "subtype": "init", "permissionMode": "auto"}
    result = {"type": "result", "permission_denials": [{"tool_name": "Edit"}]}
    team.script(1, f"tasksync ask 1 'May I edit the lock file?'; {printing(mode, result)}")
    assert team.run() == {1: "asked", 2: "delivered"}
    assert "May I edit the lock file?" in issue.comments[0]


def test_an_agent_that_ends_its_turn_with_no_word_is_reminded_once(team):
    team.first.open(2)
    team.script(1, "[ $TURN = 1 ] && echo > first || finish")
    team.script(2, "echo > half")
    assert team.run(code=1) == {1: "delivered", 2: "failed"}
    assert team.starts() == [1, 1, 2, 2] and team.changed(team.head(1)) == {"first"}
    assert "without completing the task" in team.read("prompt-1") and attempts(team) == 1


def test_of_two_conflicting_jobs_that_push_at_once_one_names_the_other(team):
    team.first.open(2)
    both_push = f"""#!/bin/sh
        grep -q refs/heads/ || exit 0
        echo >> {team.shared}/pushes
        for _ in $(seq 600); do [ $(wc -l < {team.shared}/pushes) = 2 ] && break; sleep 0.1; done"""
    write(team.bare, {"hooks/pre-receive": both_push})
    for number in (1, 2):
        team.script(number, "echo $N > README; finish")
    assert team.run("--workers", 2) == {1: "delivered", 2: "delivered"}
    first, second = team.prs()
    pairs = ((first, second), (second, first))
    assert any(re.search(rf"(?i)conflict.*#{b.number}\b.*README", a.body) for a, b in pairs), pairs


def test_a_job_whose_branch_below_is_merged_and_deleted_starts_again_from_the_base(team, issue):
    team.first.settings('verify = "true"')
    team.run()
    (below,), (above,) = team.prs(), team.first.open()
    above.blockers.append(issue)

    def merge_once_the_job_has_read(_, execute):
        response = execute()
        if below.state == "OPEN" and (team.bare / f"refs/tasksync/claims/{above.number}").exists():
            below.merge("squash")
            below.delete_branch()
        return response

    team.github.intercept = merge_once_the_job_has_read
    assert team.run("--stack") == {above.number: "delivered"}
    assert team.prs()[1].base == "main" and team.changed(team.prs()[1].head) == {"file-3"}
    assert team.starts() == [1, 3] and not attempts(team)


def test_a_lease_that_makes_no_sense_is_reported_and_the_other_issues_go_on(team):
    team.first.open(4)
    huge = 99_999_999_999
    texts = ("not JSON", json.dumps({"pull": huge}), json.dumps({"notes": {"pr": str(huge)}}))
    for number, text in enumerate(texts, 1):
        team.first.git("commit", "-q", "--allow-empty", "-m", text)
        team.first.git("push", "-q", "origin", f"HEAD:refs/tasksync/claims/{number}")
    assert team.run() == {1: "skipped", 2: "skipped", 3: "skipped", 4: "delivered"}
    assert all("lease cannot be read" in team.detail(number) for number in (1, 2, 3))


def test_a_line_of_300_mb_from_the_agent_or_the_check_is_cut(team):
    team.first.open(2)
    flood = "head -c 300000000 /dev/zero"
    team.script(1, f"{flood} >&3; echo >&3; work")
    team.script(2, "pause")
    with team.running(until="up-2", TASKSYNC_VERIFY=flood) as run:
        wait_for(team.prs)
        most = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{run.pid}/status").read_text())
    assert int(most[1]) < 250_000
    assert all(log.stat().st_size < 2**21 for log in team.first.state.glob("runs/*/*.log"))


def test_a_run_for_an_issue_that_is_not_ready_fails(team, issue):
    team.first.open()[0].blockers.append(issue)
    assert team.run(2, code=1) == {2: "skipped"} and "#1" in team.detail(2)


def test_a_machine_that_has_never_run_shows_the_pull_requests_and_fetches_saved_work(team):
    team.first.open(2)
    team.script(1, "echo mine > half; tasksync ask 1 'Which way?'")
    assert team.run() == {1: "asked", 2: "delivered"}
    second = team.machine("second")
    second.run("list")
    status = second.run("status", COLUMNS="400")
    assert team.prs()[0].url in status.out and "has not read" not in status.out + status.err, status

    team.repo.issues[1].comment("Left")
    second.env |= {"CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}
    second.start()
    started = second.cli("start", 1)
    (branch,) = team.kept(1, on=second)
    assert branch in started.out + started.err
    assert team.git("show", f"{branch}:half", cwd=second.project) == "mine"
