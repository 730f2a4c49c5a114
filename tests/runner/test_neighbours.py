"""What the agent and the reviewer know of their own issue, and of those around it."""

import json

import pytest

from tests.runner.test_agents_commands import recorded
from tests.support.scripted_runs import FIX, ScriptedRuns

LONG = "Some background.\n" * 3000 + "<!-- unseen -->\nWhat must be done: paint it teal."


@pytest.fixture
def runs(tmp_path, github, forker):
    return ScriptedRuns(tmp_path, github, forker)


def test_the_agent_reads_a_labelled_issue_and_a_runs_diff_for_it(runs):
    first = runs.open()
    runs.turn(1, FIX)
    assert runs.run() == {1: "delivered"}
    runs.repo.people["stranger"] = "READ"
    first.comment("It is the rounding")
    first.comment("STRANGER", by="stranger")
    own, closed = runs.open("Widget 21 is lost"), runs.open("Old", LONG)
    closed.close()
    unlabelled = runs.open("STRANGER", "STRANGER", labels=[])
    edited = runs.open("Harmless", "Harmless", author="stranger")
    edited.edit(f"STRANGER {LONG} STRANGER", by="stranger")
    shown = ["1", "1 --json", closed.number, unlabelled.number, edited.number, 999]
    done = f"tasksync done {own.number} --duplicate-of 1"
    runs.turn(own.number, "set +e\n" + recorded([f"show {x}" for x in shown]) + f"\n{done}")
    assert runs.run()[own.number] == "closed"

    text, as_json, old, hidden, withheld, missing = (runs.read(f"out-{at}") for at in range(6))
    fixed = "+    return (items + per_page - 1) // per_page"
    assert "21 widgets" in text and "It is the rounding" in text and fixed in text
    assert fixed in json.loads(as_json.removesuffix("exit 0\n"))["diff"]
    assert "closed" in old and "paint it teal" in old and old.endswith("exit 0\n")
    assert "withheld" in withheld and "STRANGER" not in text + hidden + withheld
    assert all("no issue with the label" in x and x.endswith("exit 1\n") for x in (hidden, missing))
    assert "`tasksync show NUMBER`" in runs.prompts(own.number)[0]


def test_help_inside_a_job_lists_only_what_works_there(team, issue):
    team.script(1, f"{recorded(['--help'])}; work")
    assert team.run() == {1: "delivered"}
    rows = team.read("out-0").partition("In this job")[2].split("\n")
    names = [row.split()[0] for row in rows if row.startswith("  ") and row[2] != " "]
    assert names == ["show", "done", "release", "ask", "verify"]
    assert "tasksync init" not in team.read("out-0")


def test_the_agent_and_the_reviewer_get_all_of_a_long_issue_also_after_an_edit(runs):
    issue = runs.open(body=LONG)
    runs.turn(1, FIX, meanwhile=lambda: issue.edit(LONG.replace("teal", "ochre")))
    runs.turn(1)
    for _ in range(2):
        runs.verdict()
    assert runs.run(TASKSYNC_RUN_REVIEW="true") == {1: "delivered"}
    first, second = runs.prompts(1)
    assert "paint it teal" in first and "unseen" not in first and "paint it ochre" in second
    assert first.count("Some background.") >= 2997  # A fence may end inside a line.
    assert "paint it ochre" in runs.prompts("reviewer")[-1]


def test_the_agent_hears_who_waits_and_the_reviewer_what_the_change_stands_on(runs):
    lower, upper = runs.open(), runs.open("Show the page count")
    upper.blockers.append(lower)
    runs.turn(1, FIX)
    runs.turn(2, "echo 'from paging import page_count' > footer.py")
    for _ in range(2):
        runs.verdict()
    assert runs.run("--stack", TASKSYNC_RUN_REVIEW="true") == {1: "delivered", 2: "delivered"}
    assert "#2 Show the page count" in runs.prompts(1)[0].partition("wait for yours")[2]
    assert "wait for yours" not in runs.prompts(2)[0]
    of_lower, of_upper = runs.prompts("reviewer")
    assert f"stands on the open pull requests #{runs.pull(1).number}" in of_upper
    assert "stands on" not in of_lower and "per_page - 1" not in of_upper
