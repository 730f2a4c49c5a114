"""What on a pull request asks for work, and for how long."""

import pytest

from tasksync.github.merge import Read, merged
from tasksync.github.model import ANSWERED, Backlog, marker
from tasksync.github.reads import Reader
from tasksync.sync import briefing
from tests.github.conftest import REPO


@pytest.fixture
def pr(repo):
    repo.add_label("tasklist")
    repo.people |= {"colleague": "WRITE", "reader": "READ"}
    return repo.open_pr()


@pytest.fixture
def reader(connection):
    return Reader(connection, REPO, "tasklist", "in-progress", ("Reviewer[bot]", "linter"))


@pytest.fixture
def look(reader, pr):
    def read():
        list(reader.fill(""))
        return next(reader.look_up((), [pr.number])).prs[pr.number]

    return read


def keys(known):
    return [feedback.key for feedback in known.feedback]


def answer(pr, key, by="you"):
    return pr.comment(f"Done.\r\n\r\n{marker(ANSWERED + key)}\r\n", by)


ASKING = {
    "a request": lambda pr, by: pr.review("CHANGES_REQUESTED", by),
    "an inline comment": lambda pr, by: pr.thread("a.py", "Why?", by).comments[0],
    "a command": lambda pr, by: pr.comment("\n/TaskSync: rename it", by),
    "a command in a review": lambda pr, by: pr.review("COMMENTED", by, "/tasksync rename it"),
}


@pytest.mark.parametrize("kind", ASKING)
def test_only_maintainers_and_trusted_bots_ask_for_work(pr, look, kind):
    pr.author = "someone"
    people = {by: ASKING[kind](pr, by).id for by in ("colleague", "you")}
    bots = {by: ASKING[kind](pr, by).id for by in ("reviewer[bot]", "Linter[bot]")}
    for other in ("passer-by", "reader", "reviewer", "other[bot]", "colleague[bot]"):
        ASKING[kind](pr, other)
    expected = dict.fromkeys(people.values(), True) | dict.fromkeys(bots.values(), False)
    assert {feedback.key: feedback.by_person for feedback in look().feedback} == expected


@pytest.mark.parametrize("kind", ASKING)
def test_it_stands_through_pushes_until_it_is_answered(pr, look, reader, kind):
    asked = ASKING[kind](pr, "colleague")
    asked.id = asked.id if kind in ("an inline comment", "a command") else "MDE3Ol+/=="
    pr.push()
    pr.update_branch()
    (key,) = keys(look())
    for other in ("passer-by", "reviewer[bot]", "you[bot]"):
        answer(pr, key, other)
    pr.comment(f"> {marker(ANSWERED + key)}")
    assert keys(look()) == [key]
    for _ in range(100):
        pr.comment("Bump", "passer-by")
    answer(pr, key).minimized = True
    assert keys(look()) == []
    assert ANSWERED + key in reader.markers_on_pr(pr.number)


def test_a_run_with_an_apps_token_answers_for_every_machine(pr, look):
    pr.author = "github-actions[bot]"
    answer(pr, pr.review("CHANGES_REQUESTED").id, pr.author)
    assert keys(look()) == []


def test_what_is_withdrawn_or_was_never_asked(pr, look):
    pr.review("CHANGES_REQUESTED", "colleague")
    pr.review("CHANGES_REQUESTED", "colleague").state = "DISMISSED"
    pr.review("CHANGES_REQUESTED")
    pr.thread("a.py", "Before the approval").comments[0].at -= 60
    pr.thread("a.py", "A nit", review=pr.review("APPROVED"))
    pr.thread("a.py", "Not sent yet", "you", review=pr.review("PENDING", "you"))
    pr.thread("a.py", "Settled", "colleague", resolved=True)
    pr.comment("/tasksync hidden").minimized = True
    for words in ("Try /tasksync", "/tasksync-other", f"/tasksync\n{marker('note-1')}"):
        pr.comment(words)
    assert keys(look()) == []


def test_each_request_and_reply_is_feedback_of_its_own(pr, look):
    first, second = pr.review("CHANGES_REQUESTED"), pr.review("CHANGES_REQUESTED")
    thread = pr.thread("a.py", "Why?")
    answer(pr, thread.comments[0].id)
    thread.reply("Still why?")
    pr.check("tests", "FAILURE")
    answer(pr, failing := f"checks-{pr.tip.oid}")
    assert keys(look()) == [first.id, second.id, thread.comments[1].id, failing]


def test_a_review_shows_an_actions_token_who_may_push(repo, pr, look):
    repo.permission, repo.lists_collaborators = None, False
    repo.associations["colleague"] = "NONE"
    review = pr.review("CHANGES_REQUESTED", "colleague")
    assert keys(look()) == [review.id]


def test_every_change_shows_in_the_signs_although_updated_at_stands_still(pr, look, reader):
    thread, comment = pr.thread("a.py", "Why?"), pr.comment("Hm")
    review, check = pr.review("CHANGES_REQUESTED"), pr.check("tests", None)
    changes = (
        lambda: thread.reply("And?"),
        lambda: setattr(thread, "resolved", True),
        lambda: comment.edit("/tasksync do it"),
        lambda: pr.timeline.remove(comment),
        lambda: setattr(review, "state", "DISMISSED"),
        lambda: setattr(check, "conclusion", "FAILURE"),
        lambda: setattr(pr, "mergeable", "CONFLICTING"),
    )
    for change in changes:
        known = look()
        assert reader.changed_prs([known]) == set()
        change()
        assert reader.changed_prs([known]) == {pr.number}


def test_a_listing_that_shows_a_push_keeps_what_reviewers_said(pr, look, reader):
    review = pr.review("CHANGES_REQUESTED")
    pr.check("tests", "FAILURE")
    before = look()
    pr.update_branch()
    listing, backlog = next(reader.fill("")), Backlog(REPO.name)
    slow = Read(before.read_at, prs={pr.number: before})
    for reads in (slow, listing), (listing, slow):
        after = merged(merged(backlog, reads[0], listing.at + 1), reads[1], listing.at + 1)
        known = after.prs[pr.number]
        assert (keys(known), known.head, known.signs) == ([review.id], pr.tip.oid, "")


def test_what_was_said_on_a_rejected_pull_request(pr, look, reader):
    pr.comment("Wrong approach")
    pr.thread("a.py", "Not here").comments[0].at -= 60
    pr.comment("Buy pills", "passer-by")
    answer(pr, "earlier")
    pr.close()
    assert keys(look()) == []
    said = briefing.of_closed_pr(reader, pr.number)
    assert [words.fenced.splitlines()[1] for words in said] == ["Not here", "Wrong approach"]
