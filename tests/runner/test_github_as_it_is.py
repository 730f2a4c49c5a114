"""Runs against a GitHub that lags, refuses for a moment and acts by itself."""

import pytest

from tests.support.stacks import Stackers

FOR_LONG = 10_000  # requests
EDITS_A_WORKFLOW = "mkdir -p .github/workflows; echo $N > .github/workflows/ci-$N.yml; work"


@pytest.fixture
def team(tmp_path, github, forker):
    return Stackers(tmp_path, github, forker)


def chain(team, length):
    team.plan({n: [n - 1] * (n > 1) for n in range(1, length + 1)})
    assert set(team.stack().values()) == {"delivered"}
    return team.open_prs()


def attempts(team):
    return sum(record.attempts for record in team.leases().values())


def test_a_check_is_repaired_once_although_the_head_lags(team):
    team.repo.lags["head"] = FOR_LONG
    pr = chain(team, 1)[1]
    pr.check("tests", "FAILURE")
    assert team.stack() == {1: "delivered"} and pr.shown_tip != pr.tip
    team.stack()
    assert team.starts() == [1, 1]


def test_a_stack_is_rebased_although_the_head_below_lags(team):
    team.repo.lags["head"] = FOR_LONG
    prs = chain(team, 2)
    team.person_commits(prs[1].head, "theirs")
    assert team.stack() == {2: "delivered"}
    assert "theirs" in team.files(prs[2].head) and team.stack() == {}


@pytest.mark.parametrize(
    ("method", "deletes"), [("squash", False), ("merge", False), ("merge", True)]
)
def test_the_next_of_a_stack_gets_ci_when_it_reaches_the_base(team, method, deletes):
    team.repo.ci_branches = ("main",)
    prs = chain(team, 2)
    assert not prs[2].checks
    prs[1].merge(method)
    if deletes:
        prs[1].delete_branch()
    team.stack()
    prs[2].notice_push()
    assert prs[2].base == "main" and prs[2].tip.oid in prs[2].checks


def test_a_pull_request_that_github_closed_with_its_base_is_opened_anew(team):
    prs = chain(team, 3)
    prs[1].merge("squash")
    prs[1].delete_branch(by_git=True)
    assert prs[2].state == "CLOSED"
    assert team.stack() == {2: "delivered", 3: "delivered"}
    assert (team.chain(), team.starts(), team.waiting()) == ([2, 3], [1, 2, 3], [])
    team.assert_is_sound()
    assert team.open_prs()[2].closes == [team.repo.issues[2]]


def test_a_conflict_that_git_does_not_find_holds_nothing_up(team):
    team.repo.stale_conflicts = True
    chain(team, 3)
    assert team.stack() == {} and team.chain() == team.starts() == [1, 2, 3]


def test_a_pull_request_in_the_merge_queue_is_left_alone(team):
    pr = chain(team, 1)[1]
    pr.check("optional", "FAILURE")
    pr.enqueue()
    written = list(team.github.applied)
    team.stack()
    assert (team.starts(), team.github.applied) == ([1], written)
    pr.enqueue(False)
    assert team.stack() == {1: "delivered"}


def test_one_that_joins_the_queue_during_its_repair_costs_no_attempt(team):
    pr = chain(team, 1)[1]
    pr.check("optional", "FAILURE")

    def enqueues(_, execute):
        pr.enqueue(len(team.starts()) > 1)
        return execute()

    team.github.intercept, head = enqueues, pr.tip
    team.first.run("run")
    assert (pr.tip, team.starts(), attempts(team), team.waiting()) == (head, [1, 1], 0, [])


@pytest.mark.parametrize("mutation", ["createPullRequest", "enablePullRequestAutoMerge"])
def test_a_write_that_is_refused_for_now_stays_owed(team, mutation):
    team.settings("auto_merge = true")
    team.plan({1: []})
    team.repo.refusals[mutation] = FOR_LONG
    team.first.run("run")
    assert not attempts(team) and not any(pr.auto_merge for pr in team.prs())
    team.repo.refusals.clear()
    team.run(on=team.desks[1])
    assert ([pr.auto_merge for pr in team.prs()], team.starts()) == ([True], [1])


def test_work_on_a_workflow_that_the_token_may_not_push_waits_and_is_saved(team):
    issues = team.plan({1: [], 2: [], 3: []})
    team.repo.refuse_workflows()
    team.script(1, EDITS_A_WORKFLOW)
    team.script(2, EDITS_A_WORKFLOW)
    team.first.run("run")
    assert (team.starts(), team.waiting(), list(team.open_prs())) == ([1, 2, 3], [1, 2], [3])
    assert "refusing to allow" in issues[1].comments[-1] and team.saved() == [1, 2]
    team.repo.refuse_workflows(False)
    team.answer(1)
    team.script(1, "finish")
    assert team.run(1, on=team.desks[1]) == {1: "delivered"}
    assert team.shown(team.open_prs()[1]) == {"file-1", ".github/workflows/ci-1.yml"}


def test_a_rule_that_names_a_file_about_timeouts_is_no_outage(team):
    team.plan({1: []})
    said = "GH013: File path is restricted: test_timeout.py"
    hook = team.bare / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\ngrep -q refs/heads/ || exit 0\necho '{said}'; exit 1\n")
    hook.chmod(0o755)
    ran = team.first.run("run")
    assert attempts(team) == 1 and said in " ".join((ran.out + ran.err).split())


def test_a_run_asks_for_fewer_pull_requests_when_github_times_out(team):
    team.plan({n: [] for n in range(1, 4)})
    team.run()
    team.repo.most_prs = 1
    team.open_prs()[3].check("tests", "FAILURE")
    assert team.run(on=team.desks[1]) == {3: "delivered"}


def test_each_of_150_threads_is_answered(team):
    pr = chain(team, 1)[1]
    for n in range(150):
        pr.thread("file-1", f"Remark {n}.")
    # They do not fit in one prompt, so it takes several rounds.
    assert any(team.run() == {} for _ in range(5))
    assert all(f"Remark {n}." in team.read("prompt-1") for n in range(150))
    assert [len(thread.comments) for thread in pr.threads] == [2] * 150 and not team.waiting()


def test_a_renamed_repositorys_stack_is_registered(team):
    team.repo.stacks = True
    team.github.rename(team.repo, "acme/gadgets")
    prs = chain(team, 2)
    assert prs[1].stack == [prs[1], prs[2]]
