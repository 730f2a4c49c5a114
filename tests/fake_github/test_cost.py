"""GitHub's formula for points, and the time that the fake GitHub takes for them."""

import pytest
from graphql import parse

from tests.support.github import server
from tests.support.github.cost import points

SEVEN = " ".join(f"c{n}: labels(first: 50) {{ nodes {{ name }} }}" for n in range(7))
BACKLOG = f"""
query($size: Int = 100, $opening: Boolean!) {{
  open: issues(first: $size) {{ nodes {{ ...Fields }} }}
  closed: issues(first: 25) @include(if: $opening) {{ nodes {{ ...Fields }} }}
}}
fragment Fields on Issue {{ comments {{ totalCount }} {SEVEN} }}
"""
LABELS = "labels(first: 9) { nodes { name } }"


def test_a_first_page_with_closed_issues_costs_nine_and_a_later_one_seven():
    assert points(parse(BACKLOG), {"opening": True}) == 9
    assert points(parse(BACKLOG), {"opening": False}) == 7
    assert points(parse(BACKLOG), {"opening": False, "size": 50}) == 4


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ("number", 1),
        (f"{LABELS} a: labels(first: 9) {{ totalCount }}", 1),
        (f"{LABELS} a: {LABELS}", 2),
        (f"{LABELS} ... on Issue {{ {LABELS} }}", 1),
        (f"{LABELS} ... @skip(if: true) {{ a: {LABELS} }}", 1),
        (f"{LABELS} a: {LABELS} blockedBy(last: 50) {{ nodes {{ {LABELS} }} }}", 53),
    ],
)
def test_a_page_of_a_hundred(fields, cost):
    assert points(parse(f"{{ issues(first: 100) {{ nodes {{ {fields} }} }} }}"), {}) == cost


def test_points_add_up_and_the_delay_holds_no_lock(github, repo, read, mutate, monkeypatch):
    slept = []
    monkeypatch.setattr(server.time, "sleep", lambda s: slept.append((s, github._turn.locked())))
    github.delay = True
    read(f"issues(first: 100) {{ nodes {{ {SEVEN} }} }}")
    mutate("closeIssue", issueId=repo.open("One").id)
    assert github.points == 8
    assert sum(seconds for seconds, _ in slept) == pytest.approx(2 * 0.3 + 8 * 0.2)
    assert not any(locked for _, locked in slept)
