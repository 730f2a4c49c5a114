"""Review as a conversation: what asks a run for work, and what the agent and the reviewer get."""

import re

import pytest

from tests.support import faults
from tests.support.desk import a_minute_passes
from tests.support.scripted_runs import FIX, FIX_WITH_TEST, ScriptedRuns

BOT = "critic[bot]"


@pytest.fixture
def runs(tmp_path, github, forker):
    runs = ScriptedRuns(tmp_path, github, forker)
    runs.open()
    return runs


@pytest.fixture
def pull(runs):
    runs.turn(1, f"{FIX}; echo 'SIZE = 10' > sizes.py", "It rounds up.")
    assert runs.run() == {1: "delivered"}
    return runs.pull(1)


def answers(pull):
    return [said.what for said in pull.events("Comment") if "<!-- tasksync:" in said.what]


def has_nothing_to_do(runs, **options):
    turns = len(runs.prompts(1))
    return set(runs.run(**options).values()) <= {"skipped"} and len(runs.prompts(1)) == turns


def answer_the_question(issue, words):
    a_minute_passes(issue)
    issue.comment(words)


def test_feedback_stands_until_it_is_answered_once_on_any_machine(runs, pull):
    runs.repo.people["stranger"] = "READ"
    pull.comment("The pager is in views.py")
    pull.comment("/tasksync STRANGER", by="stranger")
    pull.thread("sizes.py", "A nit, for later", "you", resolved=True)
    assert has_nothing_to_do(runs)

    pull.review("CHANGES_REQUESTED", body="Add a test")
    pull.thread("paging.py", "Is zero handled?", by="you")
    runs.push("main", "touch later.py")
    pull.update_branch()
    updated = pull.tip.oid
    runs.turn(1, FIX_WITH_TEST, "I added a test. Zero gives 0, @maintainer.")
    assert runs.run(on=runs.machine("second")) == {1: "delivered"}

    prompt = runs.prompts(1)[1]
    for words in ("Add a test", '"paging.py", line 1', "Is zero handled?", "is in views.py"):
        assert words in prompt
    assert "STRANGER" not in prompt and "A nit" not in prompt and "as your answer" in prompt
    (answer,) = answers(pull)
    assert "I added a test." in answer and pull.tip.oid[:10] in answer and "@" not in answer
    assert runs.git("rev-parse", f"{pull.head}~") == updated and not pull.threads[1].resolved
    assert has_nothing_to_do(runs) and len(answers(pull)) == len(runs.prs()) == 1


def test_a_repair_that_changes_nothing_is_answered_tried_again_and_then_waits(runs, pull):
    issue, head = runs.repo.issues[1], pull.tip.oid
    pull.check("use math.ceil", "FAILURE")
    runs.turn(1, says="Floats would lose precision.")
    runs.turn(1, "tasksync done 1 --reason not-planned", "I still disagree.")
    assert runs.run(code=1) == {1: "failed"} and not issue.comments
    assert runs.run(code=1) == {1: "parked"} and issue.state == "OPEN"
    first, second = answers(pull)
    assert "changed nothing" in first and "lose precision" in first and "disagree" in second
    assert "use math.ceil" in runs.prompts(1)[2] and pull.tip.oid == head
    assert runs.prompts(1)[2].count("lose precision") == 1
    assert len(issue.comments) == 1 and f"#{pull.number}" in issue.comments[0]
    assert has_nothing_to_do(runs)

    answer_the_question(issue, "The numbers are small. Do it.")
    runs.turn(1, "echo 'import math' >> paging.py")
    assert runs.run() == {1: "delivered"} and issue.labels == ["tasklist"]
    assert "use math.ceil" in runs.prompts(1)[3] and "are small" in runs.prompts(1)[3]


def test_the_facts_follow_the_head_and_a_persons_edits_stay(runs, pull):
    old = pull.tip.oid[:10]
    body = pull.body.replace("It rounds up.", "It rounds up, says @maintainer.")
    body = body.replace("- The check passed", "- I tried it on staging.\n- The check passed")
    pull.edit(f"{body}\n\n- [x] Tell support".replace("\n", "\r\n"), title="A better title")
    for script in (FIX_WITH_TEST, "touch pager.py"):
        pull.comment("/tasksync more, please")
        runs.turn(1, script, "An answer.")
        assert runs.run() == {1: "delivered"}
        for words in ("says @maintainer.", "- I tried it on staging.", "- [x] Tell support"):
            assert pull.body.count(words) == 1
        assert re.findall(r"passed on commit (\w+)", pull.body) == [pull.tip.oid[:10]] != [old]
    assert "4 files, +5 -1, in 3 commits. 3 attempts" in pull.body and "$0.75" in pull.body
    assert "fail without the change" in pull.body and "An answer." not in pull.body
    assert pull.title == "A better title" and len(answers(pull)) == 2


def test_a_reviewers_commits_are_kept_even_if_they_conflict_with_the_rework(runs, pull):
    theirs = []

    def pushing(script):
        return lambda: theirs.append(runs.push(pull.head, script))

    pull.comment("/tasksync add a test")
    runs.turn(1, FIX_WITH_TEST, meanwhile=pushing("touch theirs.py"))
    assert runs.run() == {1: "delivered"} and len(runs.prompts(1)) == 2
    assert runs.git("rev-parse", f"{pull.head}~") == theirs[0]
    assert f"passed on commit {pull.tip.oid[:10]}" in pull.body

    pull.comment("/tasksync make it 20")
    runs.turn(
        1, "echo 'SIZE = 20' > sizes.py", meanwhile=pushing("echo 'SIZE: int = 10' >sizes.py")
    )
    runs.turn(1, "grep -q '^<<<<<<<' sizes.py; echo 'SIZE: int = 20' > sizes.py", "It is 20.")
    assert runs.run() == {1: "delivered"}
    assert "sizes.py" in runs.prompts(1)[3] and "closing message" in runs.prompts(1)[3]
    assert runs.git("show", f"{pull.head}:sizes.py") == "SIZE: int = 20"
    assert runs.git("merge-base", pull.head, theirs[1]) == theirs[1]
    assert "It is 20." in answers(pull)[1] and len(answers(pull)) == 2

    def rewriting():
        runs.push("main", "touch later.py")
        script = "git reset -q --soft origin/main; git checkout origin/main -- later.py"
        theirs.append(runs.push(pull.head, script, "--force"))

    pull.comment("/tasksync add a pager")
    runs.turn(1, "touch pager.py", meanwhile=rewriting)
    assert runs.run() == {1: "delivered"}
    assert runs.git("rev-parse", f"{pull.head}~") == theirs[2] and "in 2 commits" in pull.body


def test_a_request_that_arrives_during_a_repair_of_ci_is_worked_on_too(runs, pull):
    check = pull.check("lint", "FAILURE")
    check.title, check.summary = "1 problem", "The style guide is not met."
    check.annotations, check.log = [("sizes.py", 1, "No docstring")], "ok\nerror: D100 is broken\n"

    def request():
        pull.review("CHANGES_REQUESTED", body="Add a test")

    runs.turn(1, "echo '# Sizes' >> sizes.py", meanwhile=request)
    runs.turn(1, FIX_WITH_TEST, "Both are done.")
    assert runs.run() == {1: "delivered"}
    _, repair, news = runs.prompts(1)
    for words in ("1 problem", "style guide", "sizes.py:1: No docstring", "D100 is broken"):
        assert words in repair and words not in news
    assert "Add a test" in news and "Both are done." in answers(pull)[0]
    assert has_nothing_to_do(runs) and len(answers(pull)) == 1


def test_feedback_that_did_not_fit_into_the_prompt_is_not_marked_as_answered(runs, pull):
    for point in range(4):
        pull.thread("paging.py", f"Point {point}. " + "Some words. " * 1400)
    for turn in (1, 2):
        runs.turn(1, f"touch {turn}.py")
        assert runs.run() == {1: "delivered"}
    _, first, second = runs.prompts(1)
    assert "Point 0." in first and "Point 3." not in first and "Point 3." in second


def test_tasksync_starts_the_merge_and_sends_half_a_resolution_back(runs, pull):
    runs.first.git("config", "--remove-section", "user")
    other = "sed -i 's|items // per_page|-(-items // per_page)|' paging.py; echo 'N = 1' > sizes.py"
    base = runs.push("main", other)
    pull.mergeable = "UNKNOWN"
    runs.turn(1, "echo 'N = SIZE = 10' > sizes.py")
    runs.turn(1, "sed -i '/^<<<<<<</,/^=======/d; /^>>>>>>>/d' paging.py", "I kept main's way.")
    before = pull.tip.oid
    assert runs.run() == {1: "delivered"}
    _, started, sent_back = runs.prompts(1)
    assert "paging.py\nsizes.py" in started and "paging.py has a conflict marker" in sent_back
    assert "<<<<<<<" not in runs.git("log", "-p", "-m", pull.head)
    assert runs.git("log", "-1", "--format=%P", pull.head).split() == [before, base]
    assert "1 file, +1 -1" in pull.body and "I kept main's way." in answers(pull)[0]


def test_a_correction_reaches_the_agent_before_anything_is_delivered_or_closed(runs):
    issue, other = runs.repo.issues[1], runs.open("Add a pager")

    def correct():
        issue.edit("An empty list has one page, too.")
        issue.comment("And leave page_of alone")

    runs.turn(1, FIX, "It rounds up.", meanwhile=correct)
    runs.turn(1, "touch empty.py", "It rounds up, to 1 at least.")
    verdict = "tasksync done 2 --reason not-planned --note 'There is one.'"
    runs.turn(2, verdict, meanwhile=lambda: other.comment("I mean the one for search"))
    runs.turn(2, "touch search.py")
    assert runs.run() == {1: "delivered", 2: "delivered"}
    assert "one page, too" in runs.prompts(1)[1] and "leave page_of alone" in runs.prompts(1)[1]
    assert runs.git("rev-list", "--count", f"main..{runs.pull(1).head}") == "2"
    assert "to 1 at least" in runs.pull(1).body and "for search" in runs.prompts(2)[1]
    assert other.state == "OPEN" and not any("There is one." in text for text in other.comments)


def test_rounds_that_no_person_asked_for_come_to_an_end(runs, pull):
    trusting = {"TASKSYNC_TRUSTED_BOTS": BOT}
    pull.thread("paging.py", "Round 0", by=BOT)
    assert has_nothing_to_do(runs)
    for turn in (1, 2):
        runs.turn(1, f"touch {turn}.py")
        assert runs.run(**trusting) == {1: "delivered"}
        pull.thread("paging.py", f"Round {turn}", by=BOT)
    assert runs.run(code=1, **trusting) == {1: "parked"} and len(runs.prompts(1)) == 3
    (comment,) = runs.repo.issues[1].comments
    assert "no person asked for" in comment and "Round 1" in runs.prompts(1)[2]


def test_after_a_rejection_the_issue_waits_and_the_next_agent_hears_what_and_why(runs, pull):
    issue = runs.repo.issues[1]
    pull.comment("Wrong approach")
    pull.close()
    assert runs.run() == {1: "asked"} and has_nothing_to_do(runs, on=runs.machine("second"))
    (comment,) = issue.comments
    assert f"#{pull.number} was closed" in comment and len(runs.prs()) == 1

    answer_the_question(issue, "Use divmod")
    runs.turn(1, f"git cat-file -e origin/{pull.head}:sizes.py; test ! -e sizes.py; {FIX}")
    assert runs.run() == {1: "delivered"} and runs.pull(1) is not pull
    for words in ("Wrong approach", "Use divmod", f"pull request #{pull.number}", pull.head):
        assert words in runs.prompts(1)[1]


def test_the_second_opinion_on_a_rework_knows_what_the_maintainers_asked_for(runs, pull):
    pull.comment("/tasksync also add a pager")
    runs.turn(1, "touch pager.py", "AGENT'S WORDS")
    runs.verdict()
    assert runs.run(TASKSYNC_RUN_REVIEW="true") == {1: "delivered"} and not pull.draft
    (request,) = runs.prompts("reviewer")
    assert "also add a pager" in request and not re.search("AGENT|It rounds up", request)


def test_a_lost_reply_posts_nothing_twice(runs, pull):
    lost = set()

    def is_answer(request):
        return request.is_mutation and "rework-" in str(request.variables)

    def losing_each_first_reply(request, execute):
        response, key = execute(), (request.query, is_answer(request))
        if request.is_mutation and key not in lost:
            lost.add(key)
            return None
        return response

    pull.comment("/tasksync add a test")
    runs.turn(1, FIX_WITH_TEST)
    runs.github.intercept = losing_each_first_reply
    assert runs.run() == {1: "delivered"} and any(was_answer for _, was_answer in lost)
    assert len(answers(pull)) == pull.body.count("What tasksync saw") == 1

    pull.comment("/tasksync add a pager")
    runs.turn(1, "touch pager.py", "Here is the pager.")
    faults.inject(runs.github, faults.status(502), is_answer)
    runs.run(code=3)
    faults.heal(runs.github)
    assert has_nothing_to_do(runs, on=runs.machine("second")) and has_nothing_to_do(runs)
    assert len(answers(pull)) == 2 and "Here is the pager." in answers(pull)[1]
