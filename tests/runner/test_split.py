"""An agent proposes tasks, and a maintainer's `/tasksync split` makes them sub-issues."""

import json
import shlex

import pytest

from tests.support import faults
from tests.support.machines import wait_for

# The second waits for the third, so the issues' numbers cannot simply follow the tasks'.
TASKS = {
    "Add the schema": ("Two tables.\n\n- `widgets`\n- `prices`<!-- unseen --> for @you", []),
    "Add the page": ("It lists them.", [3]),
    "Add the importer": ("It reads CSV.", [1]),
}
ASK = "tasksync ask $N 'Shall I split this?'"


def proposing(tasks=TASKS):
    rows = []
    for place, (subject, (description, after)) in enumerate(tasks.items(), 1):
        task = {"id": f"{100 + place}", "subject": subject, "description": description}
        task |= {"status": "pending", "blocks": [], "blockedBy": [f"{100 + n}" for n in after]}
        path = f'"$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID/{task["id"]}.json"'
        rows.append(f"printf %s {shlex.quote(json.dumps(task))} > {path}\n")
    return "".join(rows)


@pytest.fixture
def asked(team, issue):
    team.script(1, proposing() + ASK)
    assert team.run() == {1: "asked"}
    return issue


@pytest.fixture
def pull(team, issue):
    team.script(1, proposing() + "work")
    assert team.run() == {1: "delivered"}
    return team.prs()[0]


def assert_is_split(team, labels=("tasklist",)):
    parent, *parts = team.repo.issues.values()
    assert [x.title for x in parts] == ["Add the schema", "Add the importer", "Add the page"]
    assert [x.blockers for x in parts] == [[], [parts[0]], [parts[1]]]
    assert all(x.parent is parent and sorted(x.labels) == sorted(labels) for x in parts)
    assert "needs-input" not in parent.labels and team.starts() == [1]
    return parts


def tidy(team, **options):
    """A run that starts no agent."""
    outcomes = team.run("--max-issues", 0, **options)
    return {number: outcome for number, outcome in outcomes.items() if outcome != "skipped"}


def test_the_question_has_the_tasks_in_full_and_says_how_to_have_them(asked):
    (question,) = asked.comments
    rows = [row.removeprefix(">").strip() for row in question.split("\n")]
    for row in ("1. Add the schema", "- `widgets`", "2. Add the page (after 3)", "It reads CSV."):
        assert row in rows
    assert sum("`/tasksync split`" in row for row in rows) == 1 and "@" not in question


def test_the_word_publishes_them_once_on_any_machine(team, asked):
    asked.comment("/tasksync split")
    assert tidy(team, on=team.machine("second")) == {1: "split"}
    assert team.detail(1) == "it has been split into #2, #3, #4"
    first, *_ = assert_is_split(team)
    assert first.body.startswith("Two tables.\n\n- `widgets`\n") and "unseen" not in first.body
    assert "@" not in first.body
    asked.comment("/tasksync split")
    assert tidy(team) == {} and assert_is_split(team)


def test_the_same_run_goes_on_with_the_first_part_and_keeps_the_queue_label(team, asked):
    team.first.settings('[run]\nqueue_label = "Night"')
    asked.label("night")
    asked.comment("  /TaskSync  split.\r\nThank you")
    assert team.run() == {1: "split", 2: "delivered"} and team.starts() == [1, 2]
    assert all(sorted(x.labels) == ["night", "tasklist"] for x in team.repo.issues.values())


def test_with_an_apps_token_the_row_says_that_the_parts_are_withheld(team, asked):
    asked.comment("/tasksync split")
    team.repo.permission = None
    team.github.accounts[team.first.env["GH_TOKEN"]] = "night-shift[bot]"
    assert team.run() == {1: "split", 2: "skipped", 3: "skipped", 4: "skipped"}
    assert "`trusted_bots`" in team.detail(1) and "withheld" in team.detail(2)


def test_other_words_and_other_people_split_nothing(team, asked):
    team.repo.people["stranger"] = "READ"
    asked.comment("/tasksync split", by="stranger")
    assert tidy(team) == {}
    for words in ("/tasksync split the long function", "Do not say\n/tasksync split"):
        asked.comment(words)
    team.script(1, "work")
    assert team.run() == {1: "delivered"} and len(team.repo.issues) == 1
    assert "the long function" in team.read("prompt-1")


def test_a_word_from_before_the_proposal_does_not_count(team, issue):
    issue.comment("/tasksync split")
    issue.timeline[-1].at -= 60
    team.script(1, proposing() + ASK)
    assert team.run() == {1: "asked"}
    issue.comment("Let me think")
    assert tidy(team) == {} and len(team.repo.issues) == 1
    before = team.git("rev-parse", "refs/tasksync/claims/1")
    assert tidy(team) == {} and team.git("rev-parse", "refs/tasksync/claims/1") == before


def test_on_a_pull_request_it_is_answered_and_starts_no_agent(team, pull):
    assert "Add the importer (after 1)" in pull.body and "`/tasksync split`" in pull.body
    pull.comment("/tasksync split", by="you")
    assert tidy(team) == {1: "split"}
    first, *_ = assert_is_split(team)
    assert team.run(1, code=1) == {1: "skipped"} and team.starts() == [1]
    _, answer = pull.comments
    assert answer.startswith(f"The proposed tasks are now #{first.number}, ")


@pytest.mark.parametrize("words", ["/tasksync split", "Thanks"])
def test_a_merge_right_after_the_word_does_not_lose_it(team, pull, words):
    pull.comment(words)
    pull.merge("squash")
    if words == "Thanks":
        assert tidy(team) == {} and len(team.repo.issues) == 1
    else:
        assert tidy(team) == {1: "split"} and assert_is_split(team)
    assert not team.leases()


@pytest.mark.parametrize("write", ["createIssue", "addBlockedBy", "addLabelsToLabelable"])
def test_another_machine_finishes_what_a_killed_run_began(team, asked, write):
    asked.comment("/tasksync split")
    seen = []

    def hang(request, execute):
        response = execute()
        if write in request.query and seen.append(request) is None and len(seen) == 2:
            (team.shared / "halfway").write_text("yes")
            wait_for(lambda: (team.shared / "go").exists())
        return response

    team.github.intercept = hang
    with team.running(until="halfway"):
        pass
    team.let_go()
    team.expire(1)
    assert tidy(team, on=team.machine("second")) == {1: "split"} and assert_is_split(team)


def test_a_lost_reply_makes_no_issue_twice(team, asked):
    asked.comment("/tasksync split")
    faults.inject(team.github, faults.applied_then_502, lambda x: "createIssue" in x.query, 1)
    assert tidy(team, code=3) == {1: "stopped"}
    assert tidy(team) == {1: "split"} and assert_is_split(team)


def test_tasks_that_wait_in_a_circle_are_a_question_and_stop_no_run(team, issue):
    team.script(1, proposing({"Hen": ("", [2]), "Egg": ("", [1])}) + ASK)
    assert team.run() == {1: "asked"}
    issue.comment("/tasksync split")
    assert team.run() == {1: "asked"} and len(team.repo.issues) == 1 and team.starts() == [1]
    assert "could not split" in issue.comments[-1] and "in a circle" in issue.comments[-1]
    assert "needs-input" in issue.labels and tidy(team) == {}
