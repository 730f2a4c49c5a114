"""Each row of "When it goes wrong" in docs/run.md."""

import signal

import pytest

from tasksync.fake_github.server import Response
from tests.support import faults
from tests.support.machines import is_running, outcomes, wait_for


def is_given_back(team, issue):
    return issue.labels == ["tasklist"] and not team.prs() and not issue.comments


def test_a_failure_counts_one_attempt(team):
    issues = team.first.open(3)
    team.script(1, "finish")
    team.script(2, "touch red; work")
    team.script(3, "touch half")
    env = {"TASKSYNC_RUN_SETUP": "touch litter", "TASKSYNC_VERIFY": "test ! -e red | cat"}
    assert team.run(code=1, **env) == dict.fromkeys((1, 2, 3), "failed")
    assert "changed nothing" in team.detail(1) and "still failed after 3 tries" in team.detail(2)
    assert "without completing its task" in team.detail(3)
    issues += team.first.open()
    team.script(4, "pause")
    assert team.run(4, code=1, TASKSYNC_RUN_TIMEOUT="1") == {4: "failed"}
    assert "timeout" in team.detail(4) and team.branches() == ["main"]
    assert all(is_given_back(team, issue) for issue in issues)
    assert [(lease.holder, lease.attempts) for lease in team.leases().values()] == [("", 1)] * 4


def test_the_last_attempt_parks_it_until_a_maintainer_answers(team, issue):
    second = team.machine("second")
    verify = "echo @all $PWD/x $MY_KEY; test ! -e file-1"
    red = {"TASKSYNC_VERIFY": verify, "MY_KEY": "made-up-and-private"}
    team.run(code=1, **red)
    assert team.run(on=second, code=1, **red) == {1: "parked"}
    (comment,), (kept,) = issue.comments, team.kept(1, on=second)
    assert issue.labels == ["tasklist", "needs-input"] and not team.prs()
    assert "still failed" in comment and kept in comment and " ./x [redacted]" in comment
    assert "@all" not in comment and team.git("show", "refs/tasksync/saved/1^:file-1")
    assert team.branches() == ["main"] and team.run() == {}
    issue.comment("Try again")
    assert team.run(code=1, **red) == {1: "failed"} and team.leases()[1].attempts == 1
    assert issue.labels == ["tasklist"] and "tasksync-earlier-attempt" in team.read("prompt-1")


def test_with_comments_off_it_is_parked_by_the_label_alone(team, issue):
    team.script(1, "finish")
    assert team.run(code=1, TASKSYNC_COMMENT="false", TASKSYNC_RUN_ATTEMPTS="1") == {1: "parked"}
    assert (issue.labels, issue.comments) == (["tasklist", "needs-input"], [])


def test_a_question_parks_it(team, issue):
    team.script(1, "touch half; tasksync ask 1 'Which blue?'")
    ran = team.first.run("run")
    assert ran.code == 0 and "#1 asked" in ran.err and "Which blue? The work is on" in ran.out
    (comment,) = issue.comments
    assert "Which blue?" in comment and issue.labels == ["tasklist", "needs-input"]
    assert team.kept(1)[0] in comment and "`tasksync start 1`" in comment and team.saved() == [1]
    assert not team.prs() and team.leases() == {} and "End your turn" in team.read("said")


@pytest.mark.parametrize(
    ("script", "env", "code", "words"),
    [
        ("exit 1", {}, 3, "did not start"),
        ("work", {"TASKSYNC_RUN_SETUP": "echo no compiler; false"}, 1, "no compiler"),
    ],
)
def test_what_is_no_fault_of_the_issue_stops_the_run(team, issue, script, env, code, words):
    team.first.open()
    team.script(1, script)
    assert team.run(code=code, **env) == {1: "stopped"} and words in team.last.err
    assert is_given_back(team, issue) and team.leases() == {}


def test_when_github_goes_away_the_lease_is_freed_and_the_label_is_no_obstacle(team, issue):
    team.github.intercept = lambda _, execute: (
        Response({}, 503) if "in-progress" in issue.labels else execute()
    )
    assert team.run(code=3) == {1: "stopped"} and "in-progress" in issue.labels
    assert (team.leases()[1].holder, team.leases()[1].attempts) == ("", 0)
    team.github.intercept = lambda _, execute: execute()
    assert team.run(on=team.machine("second")) == {1: "delivered"}
    assert issue.labels == ["tasklist"]


def test_while_github_takes_no_write_no_agent_starts(team, issue):
    faults.inject(team.github, faults.status(503), faults.mutations)
    assert team.run(code=3) == {1: "stopped"} and not team.starts()
    faults.heal(team.github)
    assert team.run() == {1: "delivered"}
    assert (team.starts(), issue.labels) == ([1], ["tasklist"])


def test_a_pull_request_that_github_opens_after_a_timeout_is_the_runs_own(team, issue):
    late = []

    def after_the_next_look(request, execute):
        late.append(execute)
        return Response(b"", 502) if len(late) == 1 else late[0]() and execute()

    faults.inject(team.github, after_the_next_look, lambda request: request.name == "CreatePr")
    assert team.run() == {1: "delivered"} and (len(late), len(team.prs())) == (2, 1)


def test_an_answered_issue_is_read_again_just_before_its_label(team, issue):
    team.script(1, "tasksync ask 1 'Which blue?'")
    team.run()
    issue.comment("Navy.")

    def taken_after_the_read(request, execute):
        response = execute()
        if 1 in team.leases() and team.leases()[1].holder and "in-progress" not in issue.labels:
            issue.label("in-progress", by="maintainer")
        return response

    team.github.intercept = taken_after_the_read
    assert team.run() == {1: "skipped"} and "someone else has just started it" in team.detail(1)
    assert "in-progress" in issue.labels and team.starts() == [1]


def test_a_question_that_cannot_be_posted_goes_out_with_the_next_run(team, issue):
    team.script(1, "tasksync ask 1 'Which blue?'")
    faults.inject(team.github, faults.status(503), lambda x: x.is_mutation and team.starts())
    team.run(code=3)
    team.github.intercept = lambda _, execute: execute()
    team.run()
    assert (len(issue.comments), issue.labels) == (1, ["tasklist", "needs-input"])
    assert team.starts() == [1]


def test_ctrl_c(team, issue):
    team.first.open()
    team.script(1, "touch half; pause")
    with team.running() as run:
        wait_for(lambda: "in-progress" in issue.labels)
        run.send_signal(signal.SIGINT)
        assert outcomes(run.communicate()[0]) == {1: "stopped"} and run.returncode == 130
    assert not is_running(team.read("up-1")) and is_given_back(team, issue)
    assert team.leases() == {} and len(team.branches(team.first.project)) == 2


@pytest.mark.parametrize("elsewhere", [True, False])
def test_one_that_wakes_after_a_takeover_delivers_nothing(team, issue, elsewhere):
    team.script(1, "pause; touch stale; finish")
    other = team.machine("second") if elsewhere else team.first
    team.github.accounts["another-made-up-token"] = "colleague"
    team.repo.people["colleague"] = "WRITE"
    with team.running() as run:
        wait_for(lambda: "in-progress" in issue.labels)
        run.send_signal(signal.SIGSTOP)
        team.let_go()
        wait_for(lambda: not is_running(team.read("up-1")))
        team.expire(1)
        team.script(1, "work")
        assert team.run(on=other, GH_TOKEN="another-made-up-token") == {1: "delivered"}
        before = list(team.github.applied), team.git("for-each-ref")
        run.send_signal(signal.SIGCONT)
        assert outcomes(run.communicate()[0]) == {1: "lost"} and run.returncode == 1
    assert (team.github.applied, team.git("for-each-ref")) == before
    assert issue.labels == ["tasklist"] and len(team.prs()) == 1


def test_a_takeover_in_the_last_moment_stops_the_push(team, issue):
    def take_over_during_the_last_read(request, execute):
        if team.starts() and 1 in team.leases():
            team.git("update-ref", "-d", "refs/tasksync/claims/1")
        return execute()

    team.github.intercept = take_over_during_the_last_read
    assert team.run(code=1) == {1: "lost"} and team.branches() == ["main"]


def test_closed_unlabelled_put_on_hold_or_given_a_pull_request_meanwhile(team):
    closed, unlabelled, held, _ = issues = team.first.open(4)
    changes = {1: closed.close, 2: lambda: unlabelled.unlabel("tasklist")}
    changes[3] = lambda: held.label("on hold")
    changes[4] = lambda: team.repo.open_pr("Mine", "Fixes #4", author="maintainer")

    def meanwhile(request, execute):
        for number in changes.keys() & team.starts():
            changes.pop(number)()
        return execute()

    team.github.intercept = meanwhile
    assert team.run() == dict.fromkeys((1, 2, 3, 4), "withdrawn") and "on hold" in team.detail(3)
    assert team.branches() == ["main"] and [pr.title for pr in team.prs()] == ["Mine"]
    assert all(map(team.kept, (1, 2, 3, 4))) and not any(issue.comments for issue in issues)
    assert closed.labels == ["tasklist"] and 1 not in team.leases()


@pytest.mark.parametrize("arrived", [True, False])
def test_a_lost_reply_to_the_pull_request(team, issue, arrived):
    def drop(request, execute):
        if request.name != "CreatePr":
            return execute()
        return execute() and None if arrived else None

    team.github.intercept = drop
    if not arrived:  # Otherwise the run finds the pull request when it tries again.
        team.run(code=3)
        team.github.intercept = lambda _, execute: execute()
    assert team.run(on=team.machine("second")) == {1: "delivered"}
    assert (len(team.prs()), team.starts(), issue.labels) == (1, [1], ["tasklist"])
    assert team.run() == {}


def test_a_kill_between_the_push_and_the_pull_request(team, issue):
    team.script(1, "pause; work")
    with team.running(TASKSYNC_VERIFY="true") as run:
        team.github.intercept = lambda request, execute: (
            run.kill() if request.name == "CreatePr" else execute()
        )
        team.let_go()
        assert run.wait() == -signal.SIGKILL
    team.github.intercept = lambda _, execute: execute()
    team.expire(1)
    assert team.run(on=team.machine("second")) == {1: "delivered"}
    (pr,) = team.prs()
    assert "`true`" in pr.body and team.starts() == [1] and issue.labels == ["tasklist"]


def test_a_token_that_may_not_open_pull_requests_loses_no_work(team, issue):
    team.repo.forbidden.add("createPullRequest")
    assert team.run(code=1) == {1: "stopped"} and "may write pull requests" in team.last.err
    team.repo.forbidden.clear()
    assert team.run() == {1: "delivered"} and team.starts() == [1]


def test_a_spent_budget_starts_no_new_issue(team):
    team.first.open(3)
    assert team.run("--budget", "0.4") == {1: "delivered", 2: "delivered"}
    assert "budget of $0.4 is spent" in team.last.err


def test_the_label_of_a_killed_run_goes_even_if_the_issue_has_closed(team, issue):
    team.script(1, "pause")
    with team.running() as run:
        run.kill()
    issue.close()
    team.expire(1)
    assert team.run(on=team.machine("second")) == {}
    assert (issue.labels, team.leases()) == (["tasklist"], {})


def test_a_lost_reply_to_the_push(team, issue):
    """The push lands, and the remote then fails it and all that follows."""
    git = team.shared / "git"
    git.write_text(
        '#!/bin/sh\ncase "$*" in *--atomic*) /usr/bin/git "$@" > "$SHARED/down"; exit 128;; esac\n'
        'case "$*" in *" origin +refs/"*) test -e "$SHARED/down" && exit 128;; esac\n'
        'exec /usr/bin/git "$@"\n'
    )
    git.chmod(0o755)
    assert team.run(code=3) == {1: "stopped"}
    git.unlink()
    team.expire(1)
    assert team.run() == {1: "delivered"} and team.starts() == [1]


def test_what_was_pushed_waits_out_a_hold_and_keeps_the_agents_note(team, issue):
    def down_after_the_push(request, execute):
        return execute() if len(team.branches()) == 1 else Response(502, b"")

    team.script(1, "echo more > file; tasksync done 1 --note 'Mind the cache'")
    team.github.intercept = down_after_the_push
    team.run(code=3)
    team.github.intercept = lambda _, execute: execute()
    issue.label("on hold")
    team.run()
    assert not team.prs()
    issue.unlabel("on hold")
    assert team.run() == {1: "delivered"} and team.starts() == [1]
    (note,) = issue.comments
    assert "Mind the cache" in note


def test_a_label_that_another_worker_makes_in_the_same_moment_is_used(team, issue):
    del team.repo.labels["in-progress"]
    made = []

    def made_first(request, execute):
        made.append(name := request.variables["name_0"])
        team.repo.add_label(name)
        return execute()

    faults.inject(team.first.github, made_first, lambda request: request.name == "CreateLabel")
    team.script(1, "tasksync ask 1 'Which blue?'")
    assert team.run() == {1: "asked"}
    assert made == ["in-progress", "needs-input"]
    assert [event.what for event in issue.events("LabeledEvent")] == ["tasklist", *made]
    assert issue.labels == ["tasklist", "needs-input"]
