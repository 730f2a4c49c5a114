"""A reviewer's words get an answer where they were said, whether or not anything changes."""

from tests.runner.test_review import has_nothing_to_do, pull, runs
from tests.support import faults
from tests.support.scripted_runs import FIX_WITH_TEST

__all__ = ["pull", "runs"]


def replies(thread):
    return [said.what for said in thread.comments if "<!-- tasksync:" in said.what]


def test_a_question_gets_one_answer_in_its_thread_and_the_merge_leaves_no_label(runs, pull):
    issue, head = runs.repo.issues[1], pull.tip.oid
    thread = pull.thread("paging.py", "Why A and not B?", by="you")
    runs.turn(1, says="B loses precision.")
    faults.inject(runs.github, faults.lost_reply, lambda x: "ThreadReply" in x.query, 1)
    assert runs.run() == {1: "answered"}
    assert has_nothing_to_do(runs, on=runs.machine("second"))
    (answer,) = replies(thread)
    assert "B loses precision." in answer and not thread.resolved and pull.tip.oid == head
    assert not (pull.comments or issue.comments or runs.leases()[1].attempts)
    assert issue.labels == ["tasklist"] and "waits for review" in runs.first.cli("status").out

    for words in ("And C?", "And D?"):  # There are more rounds than `attempts`.
        thread.reply(words, by="you")
        runs.turn(1, says=f"Not {words[4]} either.")
        assert runs.run() == {1: "answered"} and words in runs.prompts(1)[-1]
    assert len(replies(thread)) == 3 and "Not D either." in replies(thread)[-1]

    thread.resolved = True
    pull.review("APPROVED")
    pull.merge("squash")
    assert has_nothing_to_do(runs) and (issue.state, issue.labels) == ("CLOSED", ["tasklist"])


def test_a_merge_takes_the_waiting_label_off(runs, pull):
    issue = runs.repo.issues[1]
    pull.thread("paging.py", "Why A and not B?", by="you")
    runs.turn(1, "tasksync ask 1 'Which B?'", finishes=False)
    assert runs.run() == {1: "asked"} and "needs-input" in issue.labels
    pull.merge("squash")
    assert has_nothing_to_do(runs) and issue.labels == ["tasklist"]


def test_each_thread_gets_its_own_answer(runs, pull):
    threads = [pull.thread(path, "Why?", by="you") for path in ("paging.py",) * 2 + ("sizes.py",)]
    pull.comment("/tasksync add a test", by="you")
    answers = {"paging.py:1": "ONE", "paging.py:1 (2)": "TWO", "sizes.py:1": "THREE"}
    sections = "".join(f"\n### {place}\n{words}" for place, words in answers.items())
    runs.turn(1, FIX_WITH_TEST, f"GENERAL{sections}")
    assert runs.run() == {1: "delivered"} and has_nothing_to_do(runs)
    assert all(f"### {place}\n" in runs.prompts(1)[1] for place in answers)
    every = ["GENERAL", *answers.values()]
    posted = [pull.comments[1:], *map(replies, threads)]
    assert [[x for x in every if x in said] for (said,) in posted] == [[x] for x in every]


def test_a_comment_review_with_words_asks_for_work(runs, pull):
    pull.review("COMMENTED")
    assert has_nothing_to_do(runs)
    pull.review("COMMENTED", body="This needs a docstring before I can merge it")
    runs.turn(1, """echo '"Sizes."' >> sizes.py""", "It has one now.")
    assert runs.run() == {1: "delivered"} and "needs a docstring" in runs.prompts(1)[1]
    assert has_nothing_to_do(runs) and len(pull.comments) == 1


def test_a_red_check_still_needs_a_change(runs, pull):
    pull.check("lint", "FAILURE")
    thread = pull.thread("paging.py", "Why A and not B?", by="you")
    runs.turn(1, says="B loses precision.")
    assert runs.run(code=1) == {1: "failed"} and runs.leases()[1].attempts == 1
    runs.turn(1, "echo >> sizes.py", "The linter is content.")
    assert runs.run() == {1: "delivered"} and len(replies(thread)) == 1


def test_a_mended_base_is_brought_in_with_no_agent_but_only_once(runs, pull):
    pull.check("lint", "FAILURE")
    mended = runs.push("main", "touch lint.cfg")
    assert runs.run() == {1: "delivered"} and len(runs.prompts(1)) == 1
    assert runs.git("merge-base", mended, pull.head) == mended and has_nothing_to_do(runs)

    pull.check("lint", "FAILURE")  # It was not the base's fault, however busy that is.
    runs.push("main", "touch other.cfg")
    runs.turn(1, "echo >> sizes.py")
    assert runs.run() == {1: "delivered"} and "These checks fail" in runs.prompts(1)[1]
