"""Seeing what happened, from a shell outside any session."""

import json
import re
import subprocess
from datetime import date, timedelta

import pytest

from tests.support.agents import take

pytestmark = pytest.mark.usefixtures("unhurried")


@pytest.fixture
def shell(desk):
    """A terminal in the home folder, which is no checkout."""
    outside = desk.other("", cwd=desk.home)
    del outside.env["CLAUDE_PID"], outside.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"]
    return outside


def as_printed(shell, command):
    done = subprocess.run(command, shell=True, env=shell.env, cwd=shell.cwd, capture_output=True)
    assert done.returncode == 0, done


def the_hold(shell):
    (one,) = shell.cli("status", "--json").json["lists"]
    (hold,) = one["holds"]
    assert hold["remedy"] in shell.cli("status").out
    return hold


def test_who_works_on_what_and_what_is_unpushed(desk, agent, shell):
    assert "Nothing on this machine is in progress" in shell.cli("status").out
    desk.open(3)
    first, second = agent("first"), agent("second")
    take(first, 1)
    second.update(2, "completed", background=False)
    second.process.kill()
    second.process.wait()
    desk.requests()
    one, two = shell.cli("status", "--json").json["lists"]
    assert (one["list"], one["live"], one["unpushed"]) == ("first", True, [])
    assert [(work["issue"], bool(work["since"])) for work in one["working"]] == [(1, True)]
    close = {"issue": 2, "kind": "close", "reason": "completed", "duplicate_of": None}
    assert (two["live"], two["unpushed"]) == (False, [close])
    assert shell.cli("status", "--json", "--repo", "other/lib").json["lists"] == []
    printed = shell.cli("status").out
    assert "#1 Issue 1" in printed and desk.requests() == []
    assert "#2 closes when the next session starts" in printed
    as_printed(shell, printed.splitlines()[-1])
    assert desk.repo.issues[2].state == "CLOSED"
    assert len(shell.cli("status", "--json").json["lists"]) == 1


# Each brings a hold about, and returns what a person would do before its remedy.


def push(desk, issue):
    desk.settings("push = false")


def rights(desk, issue):
    desk.repo.permission = "READ"
    return lambda: setattr(desk.repo, "permission", "WRITE")


def refused(desk, issue):
    desk.repo.forbidden.add("closeIssue")
    return desk.repo.forbidden.clear


def pull(desk, issue):
    issue.pulls[9] = "OPEN"
    return lambda: issue.pulls.update({9: "MERGED"})


def sub_issues(desk, issue):
    child = desk.repo.open("Part", labels=())
    child.parent = issue
    return child.close


def max_closes(desk, issue):
    desk.settings("max_closes = 1")
    desk.finish(2)


def unverified(desk, issue):
    desk.settings('verify = "true"\ndiscipline = "enforce"\nclose = "unless-pr"')
    take(desk, 1)
    (desk.project / "code.py").write_text("x = 1\n")


def failing(desk, issue):
    desk.settings('discipline = "enforce"')
    take(desk, 1)
    (desk.project / "code.py").write_text("x = 1\n")
    desk.bash("pytest", "PostToolUseFailure", error="Exit code 1")


@pytest.mark.parametrize(
    "hold", [push, rights, refused, pull, sub_issues, max_closes, unverified, failing]
)
def test_a_holds_remedy_closes_the_issue_as_printed(desk, shell, hold):
    issue, _ = desk.open(2)
    desk.git("commit", "--allow-empty", "-m", "First")
    desk.start()
    mend = hold(desk, issue)
    desk.finish(1)
    held = the_hold(shell)
    assert (held["issue"], held["code"], issue.state) == (1, hold.__name__, "OPEN")
    if mend:
        mend()
    as_printed(shell, held["remedy"])
    assert issue.state == "CLOSED"


def test_the_remedy_for_a_duplicate_of_nothing(desk, shell):
    desk.open()
    desk.start()
    desk.update(1, "completed", metadata={"state_reason": "duplicate", "duplicate_of": 77})
    notice, remedy = desk.stop().user, the_hold(shell)["remedy"]
    assert f"`{remedy}`" in notice
    as_printed(shell, remedy)
    assert desk.statuses() == {1: "pending"}


def test_the_remedy_of_doctor_for_an_issue_with_no_task(desk, shell):
    first, _ = desk.open(2)
    first.assign("colleague")
    desk.settings("max_tasks = 1")
    desk.start()
    probes = shell.run("doctor", 1, "--json", "--list", desk.session).json["checks"]
    (probe,) = (one for one in probes if one["name"] == "issue #1")
    as_printed(shell, probe["remedy"].split("`")[1])
    assert desk.statuses()[1] == "in_progress"


def test_the_remedy_of_a_list_with_no_session_runs_there(desk, shell):
    desk.open()[0].assign("colleague")
    shell.cwd = desk.project
    (row,) = shell.cli("list", "--json").json["issues"]
    assert row["remedy"] == "tasksync start 1"
    assert "--list" in shell.cli("done", 1, code=2).err
    assert "tasksync release 1" in shell.cli("start", 1).out


def test_one_close_a_push_does_not_get_round_max_closes(desk, shell):
    issues = desk.open(4)
    desk.settings("max_closes = 2")
    desk.start()
    notices = [desk.finish(number).user for number in (1, 2, 3)]
    assert [issue.state for issue in issues[:3]] == ["CLOSED", "CLOSED", "OPEN"]
    assert notices[:2] == ["", ""] and "in five minutes" in notices[2]
    as_printed(shell, re.findall("`(.*?)`", notices[2])[0])
    assert issues[2].state == "CLOSED"


def test_closes_older_than_five_minutes_do_not_count(desk):
    _, second = desk.open(2)
    desk.settings("max_closes = 1")
    desk.start()
    desk.finish(1)
    assert "max_closes" in desk.finish(2).user
    snapshot = json.loads((path := desk.state / "lists/session-one/snapshot.json").read_text())
    snapshot["closes"]["1"] -= 301
    path.write_text(json.dumps(snapshot))
    desk.stop()
    assert second.state == "CLOSED"


def test_a_notice_waits_for_a_session_that_someone_attends(desk, agent, shell):
    desk.open()[0].pulls[9] = "OPEN"
    unattended = {"CLAUDE_CODE_SESSION_ATTENDED": "0"}
    first = agent("first", **unattended)
    first.finish(1)
    first.end()
    agent("second", **unattended).stop()
    assert "will close it" in shell.cli("status", "--json").json["lists"][0]["notices"][0]
    assert agent("third").opening.user.count("will close it") == 1
    assert agent("fourth").opening.user == ""


def test_log_since(desk):
    def since(when):
        return [one["issue"] for one in desk.cli("log", "--json", "--since", when).json["entries"]]

    desk.open(2)
    desk.start()
    desk.finish(1)
    (path,) = desk.state.glob("repos/*/log.jsonl")
    old = json.loads(path.read_text())
    path.write_text(json.dumps(old | {"at": old["at"] - 5 * 86_400}) + "\n")
    desk.finish(2)
    assert since("2h") == since(date.today() - timedelta(2)) == [2]
    assert since("6D") == since("2020-01-01T00:00Z") == [1, 2]
    assert "2h" in desk.cli("log", "--since", "lately", code=2).err


def test_an_ended_sessions_work_goes_once_it_is_released_elsewhere(desk, shell):
    desk.open()
    desk.start()
    desk.update(1, "in_progress")
    desk.end()
    assert "tasksync release 1 --list session-one" in shell.cli("status").out
    desk.other("next").cli("release", 1)
    assert "#1" not in shell.cli("status").out


def test_a_notice_from_before_a_new_completion_is_not_shown(desk, shell):
    (issue,) = desk.open()
    desk.settings('close = "never"')
    desk.start()
    desk.cli("done", 1)
    issue.close()
    issue.reopen()
    desk.cli("sync")
    assert "Complete its task again" in shell.cli("status").out
    desk.cli("done", 1)
    assert "Complete its task again" not in shell.cli("status").out


@pytest.mark.parametrize("flag", ["--list", "--session"])
def test_the_start_of_a_sessions_id_names_its_list(desk, shell, flag):
    desk.open()
    desk.session = "f6ceb0db-1111-4222-8333-444444444444"
    desk.start()
    shell.other("", cwd=desk.project).cli("start", 1, flag, "f6ceb0db")
    assert [path.name for path in (desk.config / "tasks").iterdir()] == [desk.session]
    assert desk.statuses() == {1: "in_progress"}
