"""Writes of several threads, as a run's jobs make them, over HTTP."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tasksync.errors import Refused, Unreachable
from tasksync.github import pulls
from tasksync.github.client import Client
from tasksync.github.model import Backlog
from tests.support import faults
from tests.support.machines import wait_for


@pytest.fixture
def create(connection, repo):
    def later(branch, where=repo):
        backlog = Backlog(where.name, where.id, default_branch="main")
        return partial(pulls.create, connection, backlog, branch, f"Title of {branch}", "Body")

    return later


@pytest.fixture
def queued(github, create):
    """Each write begins while a first one is under way. Returns what became of each."""

    def play(*writes, fault=lambda _, execute: execute()):
        all_wait = threading.Event()

        def intercept(request, execute):
            all_wait.wait()
            return fault(request, execute) if len(github.requests) == 2 else execute()

        github.intercept, futures = intercept, []
        with ThreadPoolExecutor(1 + len(writes)) as threads:
            for write in (create("first"), *writes):
                futures.append(threads.submit(write))
                wait_for(lambda: github.requests and len(Client._queue._waiting) == len(futures))
            all_wait.set()
        return [future.exception() or future.result() for future in futures[1:]]

    return play


def branches_by_request(github):
    values = (request.variables.items() for request in github.requests[1:])
    return ["".join(value for key, value in items if key.startswith("branch")) for items in values]


def test_waiting_writes_go_five_to_a_request_and_each_gets_its_own_answer(github, queued, create):
    made = queued(*map(create, "abcdefg"))
    assert branches_by_request(github) == ["abcde", "fg"]
    assert [(pr.branch, pr.title) for pr in made] == [(x, f"Title of {x}") for x in "abcdefg"]


def test_a_refusal_reaches_only_the_write_that_it_names(github, queued, create):
    before, twice, after = queued(create("a"), create("first"), create("b"))
    assert branches_by_request(github) == ["afirstb"]
    assert isinstance(twice, pulls.Unprocessable) and (before.branch, after.branch) == ("a", "b")


@pytest.mark.parametrize(
    ("fault", "failure", "opened"),
    [(faults.lost_reply, Unreachable, 3), (faults.error("INSUFFICIENT_SCOPES"), Refused, 1)],
)
def test_a_request_that_fails_as_a_whole_fails_each_write_and_is_not_sent_again(
    github, repo, queued, create, fault, failure, opened
):
    results = queued(create("a"), create("b"), fault=fault)
    assert [isinstance(result, failure) for result in results] == [True, True]
    assert (branches_by_request(github), len(repo.pulls)) == (["ab"], opened)


def test_other_kinds_and_repositories_have_requests_of_their_own(
    github, connection, repo, queued, create
):
    issue, other = repo.open("An issue"), github.repository("acme/other")
    call = ("comment", {"issue": issue.id, "body": "Hello"})
    comment = partial(connection.write_calls, repo.id, [call])
    queued(create("a"), comment, create("b", other), create("c"))
    assert branches_by_request(github) == ["ac", "", "b"] and issue.comments == ["Hello"]


def test_a_write_of_several_calls_stays_whole_and_in_order(github, connection, repo, queued):
    issues = [repo.open(f"Issue {number}") for number in range(3)]

    def two_comments(issue_id):
        calls = [("comment", {"issue": issue_id, "body": body}) for body in ("One", "Two")]
        return partial(connection.write_calls, repo.id, calls)

    first, unknown, last = queued(*map(two_comments, (issues[0].id, "none", issues[2].id)))
    assert [len(request.variables) for request in github.requests[1:]] == [8, 4]
    assert [issue.comments for issue in issues] == [["One", "Two"], [], ["One", "Two"]]
    assert (first.errors, last.errors, list(first.data)) == ([], [], ["call0", "call1"])
    assert [error["path"] for error in unknown.errors] == [["call0"], ["call1"]]
