"""Rights, costs, pages, and the shape of a failure."""

import time

import pytest
from gql import GraphQLRequest

from tasksync.errors import Denied
from tasksync.github import documents
from tasksync.github.client import Client
from tasksync.github.queries import Queries


def test_a_token_that_may_push_learns_who_the_maintainers_are(scratch):
    facts = scratch.facts
    assert facts["permission"] in ("WRITE", "MAINTAIN", "ADMIN")
    assert facts["maintainers"][facts["viewer"].lower()]
    assert facts["default_branch"] and facts["lacks"] == ()
    found = scratch.read("permission", login=facts["viewer"].lower()).data["repository"]
    (edge,) = found["collaborators"]["edges"]
    assert edge == {"permission": facts["permission"], "node": {"login": facts["viewer"]}}


def test_a_label_is_found_in_any_case_and_exists_once(scratch, soon):
    id, shouted = scratch.label_id(scratch.label), scratch.label.upper()
    soon(lambda: scratch.reader.label(shouted), (id, scratch.label))
    assert scratch.refusal("create_label", **scratch.new_label(shouted)) == ["UNPROCESSABLE"]


@pytest.mark.parametrize(("operation", "most"), [("backlog", 10), ("sweep", 3), ("changes", 1)])
def test_what_a_full_page_costs(scratch, maintainer, operation, most):
    assert 1 <= maintainer.cost_of(operation, **scratch.listing(100)) <= most


def test_a_page_does_not_slip_when_an_earlier_issue_closes(scratch, soon):
    def page(after):
        data = scratch.read("sweep", **scratch.listing(1, after, opening=False)).data
        return data["repository"]["label"]["open"]

    numbers = [scratch.open() for _ in range(3)]
    soon(lambda: page(None)["totalCount"], 3)
    first = page(None)
    scratch.write("close", issue=scratch.ids[numbers[0]], reason="COMPLETED")
    soon(lambda: page(None)["totalCount"], 2)
    second = page(first["pageInfo"]["endCursor"])
    assert [one["nodes"][0]["number"] for one in (first, second)] == numbers[:2]


def test_a_missing_issue_spoils_no_other_in_its_request(scratch):
    number = scratch.open()
    (read,) = scratch.reader.look_up([number, 999_999_999])
    assert (list(read.issues), list(read.gone)) == ([number], [999_999_999])


def test_a_failed_write_spoils_no_other_in_its_request(scratch, soon):
    number = scratch.open()
    id = scratch.ids[number]
    calls = [
        ("comment", {"issue": id, "body": "First"}),
        ("add_blocker", {"issue": id, "other": id}),
        ("comment", {"issue": id, "body": "Second"}),
    ]
    answer = scratch.client.write(documents.batch(calls))
    assert [error["path"] for error in answer.errors] == [[documents.alias(1)]]
    soon(lambda: [one.body for one in scratch.reader.comments(number)], ["First", "Second"])


def test_a_field_that_the_server_lacks_is_named_in_the_error(scratch, monkeypatch):
    """This is how an older Enterprise Server is recognised."""
    query = '{ repository(owner: "a", name: "b") { issue(number: 1) { noSuchField } } }'
    monkeypatch.setattr("tasksync.github.queries._OPTIONAL_FIELDS", ("noSuchField",))
    queries = Queries(scratch.client, scratch.repo)
    assert queries._checked(scratch.client.read(GraphQLRequest(f"query Old {query}"))) is None
    assert queries.lacks == ("noSuchField",)


def test_a_wrong_token_gets_401(scratch, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "made-up-and-wrong")
    with (
        Client("github.com", time.monotonic() + 60, "", remember=False) as client,
        pytest.raises(Denied, match="rejected the token"),
    ):
        client.read(documents.single(("open_prs", scratch.where)))
