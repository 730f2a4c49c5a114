"""A run's writes to pull requests, over HTTP."""

import pytest

from tasksync.errors import RateLimited, Refused
from tasksync.github import hosts, pulls
from tasksync.github.model import Backlog
from tests.github.conftest import REPO
from tests.support import faults


@pytest.fixture
def create(connection, repo):
    backlog = Backlog(repo.name, repo.id, default_branch="main")
    return lambda branch="work", **more: pulls.create(
        connection, backlog, branch, "A Vec<T>", "Body <!-- kept -->", **more
    )


def test_a_branch_has_its_open_pull_request_or_else_its_newest(connection, repo, create):
    create()
    repo.pulls[1].close()
    made = create(base="lower")
    repo.open_pr(head="work").close("someone")
    assert pulls.of_branch(connection, REPO, "work") == made
    assert (made.body, made.base) == ("Body <!-- kept -->", "lower")
    pulls.update(connection, made, base="main")
    pull = repo.pulls[2]
    assert (pull.base, pull.body) == ("main", made.body)
    pulls.update(connection, made, body="")
    assert (pull.base, pull.body) == ("main", "")
    pull.close()
    newest = pulls.of_branch(connection, REPO, "work")
    assert (newest.number, newest.closed_by) == (3, "someone")
    repo.open_pr(head="work").merge()
    assert pulls.of_branch(connection, REPO, "work").merge_commit == repo.pulls[4].merge_commit.oid


@pytest.mark.parametrize("offered", [True, False])
def test_a_draft_is_one_by_its_title_where_there_are_none(connection, repo, create, offered):
    repo.drafts = offered
    assert create("first", draft=True).draft
    pulls.make_draft(connection, create("second"))
    pulls.make_draft(connection, again := pulls.of_branch(connection, REPO, "second"))
    assert again.draft
    expected = (True, "A Vec<T>") if offered else (False, "[Draft] A Vec<T>")
    assert [(pull.draft, pull.title) for pull in repo.pulls.values()] == [expected] * 2


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({}, "MERGE"),
        ({"merge_methods": ("REBASE",)}, "REBASE"),
        ({"linear_history": "ruleset"}, "SQUASH"),
        ({"linear_history": "protection", "merge_methods": ("MERGE", "REBASE")}, "REBASE"),
        ({"rule_methods": ("REBASE",)}, "REBASE"),
    ],
)
def test_auto_merge_asks_for_a_method_that_is_allowed(connection, repo, create, settings, method):
    vars(repo).update(settings)
    pulls.enable_auto_merge(connection, made := create())
    assert repo.pulls[1].auto_merge_method == method
    assert pulls.of_branch(connection, REPO, "work").auto_merge
    repo.forbidden = {"disablePullRequestAutoMerge"}
    with pytest.raises(Refused, match="Turn it off at"):
        pulls.disable_auto_merge(connection, made)
    repo.forbidden = set()
    for _ in range(2):
        pulls.disable_auto_merge(connection, made)
    assert not repo.pulls[1].auto_merge


def test_a_stack_is_made_once_and_grows_at_its_top(connection, github, repo, create):
    for base, branch in ("main", "a"), ("a", "b"), ("b", "c"), ("main", "apart"):
        create(branch, base=base)
    assert not pulls.add_to_stack(connection, REPO, [1, 2])
    repo.stacks = True
    for numbers in [1, 2], [1, 2], [2, 3], [1, 2, 3]:
        assert pulls.add_to_stack(connection, REPO, numbers)
    with pytest.raises(Refused, match="must form a stack"):
        pulls.add_to_stack(connection, REPO, [1, 2, 3, 4])
    assert [[pull.number for pull in stack] for stack in repo.stacked.values()] == [[1, 2, 3]]
    faults.inject(github, faults.status(403, retry_after=120), times=1)
    with pytest.raises(RateLimited):
        pulls.add_to_stack(connection, REPO, [1, 2])
    with pytest.raises(RateLimited):
        pulls.of_branch(connection, REPO, "a")


def test_a_redirect_is_followed_without_the_token(connection, github, repo):
    check = repo.open_pr().check("tests", "FAILURE")
    check.log = "It failed"
    assert connection.rest(f"repos/acme/app/actions/jobs/{check.job}/logs") == b"It failed"
    assert [request.token for request in github.requests] == [github.token, ""]


@pytest.mark.parametrize(
    ("host", "base"),
    [("github.com", "https://api.github.com"), ("git.example", "https://git.example/api/v3")],
)
def test_the_rest_address_follows_from_the_graphql_one(host, base):
    assert hosts.rest_endpoint(host) == base
