"""Issues, people and the clock."""

import time
from datetime import datetime
from email.utils import parsedate_to_datetime
from urllib.request import Request, urlopen

import pytest


def test_skew_moves_replies_and_the_date_header(github, repo, read):
    github.skew = 7200
    repo.open("Old", age=3600)
    at = datetime.fromisoformat(read("issue(number: 1) { updatedAt }")[0]["issue"]["updatedAt"])
    assert (at.timestamp(), at.microsecond) == (pytest.approx(time.time() + 3600, abs=60), 0)
    headers = {"Authorization": f"Bearer {github.token}"}
    with urlopen(Request(github.url, b'{"query": "{ viewer { id } }"}', headers)) as reply:
        (date,) = reply.headers.get_all("Date")
    assert parsedate_to_datetime(date).timestamp() == pytest.approx(time.time() + 7200, abs=60)


def test_edges_are_made_once_and_counted_without_moving_updated_at(github, repo, read, mutate):
    issue, other = repo.open("One", age=60), repo.open("Two")
    before = issue.updated_at
    for refusal in (None, "UNPROCESSABLE"):
        assert mutate("addBlockedBy", issueId=issue.id, blockingIssueId=other.id) == refusal
        assert mutate("addSubIssue", issueId=issue.id, subIssueId=other.id) == refusal
    mutate("closeIssue", issueId=other.id, stateReason="DUPLICATE", duplicateIssueId=issue.id)
    mutate("createIssue", repositoryId=repo.id, title="Three", parentIssueId=issue.id)
    private = github.repository("acme/private")
    private.readable = False
    issue.blockers.append(private.open("Secret"))
    private.issues[1].parent = issue
    data, errors = read("""issue(number: 1) { subIssues(first: 9) { nodes { number } }
        subIssuesSummary { total completed }
        issueDependenciesSummary { blockedBy totalBlockedBy } }""")
    assert list(data["issue"].values()) == [
        {"nodes": [{"number": 2}, {"number": 3}, None]},
        {"total": 3, "completed": 1},
        {"blockedBy": 1, "totalBlockedBy": 2},
    ]
    assert (errors, issue.updated_at, other.duplicate_of) == (["FORBIDDEN"], before, issue)


def test_priority_and_milestone_under_the_old_name(github, repo, read):
    issue = repo.open("One")
    issue.fields, issue.milestone, repo.due = {"Priority": "High"}, "v1", {"v1": 0}
    github.rename(repo, "acme/new")
    data, _ = read("""nameWithOwner issue(number: 1) { milestone { number dueOn }
        issueFieldValues(first: 9) { nodes { ... on IssueFieldSingleSelectValue {
            name field { ... on IssueFieldSingleSelect { name } } } } } }""")
    assert data["nameWithOwner"] == "acme/new"
    assert data["issue"] == {
        "milestone": {"number": 1, "dueOn": "1970-01-01T00:00:00Z"},
        "issueFieldValues": {"nodes": [{"name": "High", "field": {"name": "Priority"}}]},
    }


def test_comments_page_backwards(repo, read):
    issue = repo.open("One")
    for text in "abcde":
        issue.comment(text)
    before, seen = "null", []
    for more in (True, True, False):
        data, _ = read(f"""issue(number: 1) {{ comments(last: 2, before: {before}) {{
            nodes {{ body }} pageInfo {{ hasPreviousPage startCursor }} }} }}""")
        nodes, info = data["issue"]["comments"].values()
        assert info["hasPreviousPage"] == more
        before, seen = f'"{info["startCursor"]}"', [node["body"] for node in nodes] + seen
    assert seen == list("abcde")


def test_rights_follow_the_account(github, repo, read, mutate):
    github.accounts["second"], repo.people = "reader", {"reader": "READ"}
    query = 'collaborators(login: "Reader", first: 1) { edges { permission } }'
    assert read(query) == ({"collaborators": {"edges": [{"permission": "READ"}]}}, [])
    assert read(query, token="second") == ({"collaborators": None}, ["FORBIDDEN"])
    issue = repo.open("One")
    github.accounts[github.token] = "reader"
    assert mutate("addComment", subjectId=issue.id, body="Hello") is None
    issue.locked = True
    assert mutate("addComment", subjectId=issue.id, body="Again") == "UNPROCESSABLE"
    assert [comment.by for comment in issue.events("Comment")] == ["reader"]
