"""Which of a pull request's checks count as failing."""

import pytest

pytestmark = pytest.mark.usefixtures("unhurried")

CASES = {
    # The runs of the job "tests" on one commit, oldest first, and whether it is failing.
    "it passed at the second try": ([("CI", "FAILURE"), ("CI", "SUCCESS")], False),
    "it is running again": ([("CI", "FAILURE"), ("CI", None)], False),
    "it failed at the second try": ([("CI", "SUCCESS"), ("CI", "FAILURE")], True),
    "another workflow's job of that name passed": ([("CI", "FAILURE"), ("Docs", "SUCCESS")], True),
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_latest_run_of_a_check_counts(desk, name):
    runs, fails = CASES[name]
    desk.open()
    pull = desk.repo.open_pr(body="Fixes #1")
    for workflow, conclusion in runs:
        pull.check("tests", conclusion, workflow=workflow)
    listed = pull.checks[pull.tip.oid]
    listed[0].at -= 60
    listed.reverse()  # GitHub promises no order
    assert ("tests" in desk.cli("show", 1).out) == fails


def test_a_token_that_may_not_read_workflows_still_sees_a_failure(desk):
    desk.open()
    desk.repo.hidden = {"actions"}
    desk.repo.open_pr(body="Fixes #1").check("tests", "FAILURE")
    assert "tests" in desk.cli("show", 1).out
