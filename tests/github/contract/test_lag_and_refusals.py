"""What tasksync reads into GitHub's words, counts and own doings."""

from pathlib import Path

import pytest

from tasksync.errors import Refused, TasksyncError
from tasksync.github import documents, pulls, refusals
from tasksync.github.model import ANSWERED, Backlog, marker
from tasksync.github.queries import Queries


def test_the_total_of_blockers_counts_closed_ones_too(scratch, soon):
    """A total above the list is how an unreadable blocker shows."""
    waiting, blocker = scratch.open(), scratch.open()
    scratch.write("add_blocker", issue=scratch.ids[waiting], other=scratch.ids[blocker])
    scratch.write("close", issue=scratch.ids[blocker], reason="COMPLETED")
    assert not any(link.open for link in scratch.issue(waiting).blockers)
    counts = {"blockedBy": 0, "totalBlockedBy": 1}
    soon(lambda: scratch.raw(waiting)["issueDependenciesSummary"], counts)


def test_a_renamed_label_keeps_its_id(scratch, maintainer, soon):
    id = scratch.label_id(old := f"{scratch.label}-later")
    maintainer.rename_label(old, scratch.progress)
    soon(lambda: next(scratch.reader.fill("")).facts["progress_label"], (id, scratch.progress))


def test_which_refusals_are_final(scratch, mine, open_pr):
    def may_pass(branch):
        facts = scratch.facts
        backlog = Backlog(facts["name"], facts["id"], default_branch=facts["default_branch"])
        with pytest.raises(TasksyncError) as refusal:
            pulls.create(scratch.client, backlog, branch, "Contract test", "")
        return refusal.value.may_pass

    open_pr(taken := mine.push("taken", mine.commit("work")))
    empty, unseen = mine.push("empty", mine.start), f"{mine.prefix}/unseen"
    assert list(map(may_pass, (taken, empty, unseen))) == [False, False, True]
    scratch.label_id(scratch.label)
    with pytest.raises(Refused):
        answer = scratch.attempt("create_label", **scratch.new_label(scratch.label))
        refusals.raise_any(scratch.client, answer, "create it twice", "")


def test_deleting_a_base_by_git_closes_what_is_on_it_and_the_branch_can_have_another(
    scratch, maintainer, soon, mine, open_pr
):
    def upper():
        found = pulls.of_branch(scratch.client, scratch.repo, branch)
        return found.state, found.lost_its_base, found.queued

    bottom = open_pr(base := mine.push("bottom", head := mine.commit("bottom")))
    open_pr(branch := mine.push("upper", mine.commit("upper", onto=head)), "", base)
    maintainer.squash(bottom)
    maintainer.delete_branch(bottom, mine)
    soon(upper, ("CLOSED", True, False))
    open_pr(branch)
    soon(upper, ("OPEN", False, False))


def test_a_reply_in_a_thread_is_public_at_once_and_asks_for_nothing(
    scratch, maintainer, soon, mine, open_pr
):
    def standing():
        return [bool(one.thread) for one in scratch.pr(pr["number"]).feedback if one.is_review]

    pr = open_pr(mine.push("work", mine.commit("work")))
    maintainer.remark(pr, mine.file, "Why?")
    maintainer.comment_review(pr, "This needs a docstring")
    soon(standing, [True, False])
    asked = scratch.pr(pr["number"]).feedback[0]
    answer = {"thread": asked.thread, "body": f"Because.\n\n{marker(ANSWERED + asked.key)}"}
    assert not scratch.client.write(documents.single(("reply", answer))).errors
    assert standing() == [False]
    queries = Queries(scratch.client, scratch.repo)
    (page,) = queries.pages("thread_comments", {"thread": asked.thread}, "node", "comments")
    assert [said["review"]["state"] for said in page["nodes"]] == ["COMMENTED"] * 2


def test_a_pull_request_takes_a_label_and_an_unknown_reviewer_is_final(scratch, mine, open_pr):
    open_pr(branch := mine.push("work", mine.commit("work")))
    pr = pulls.of_branch(scratch.client, scratch.repo, branch)
    scratch.label_id(scratch.label)
    pulls.add_labels(scratch.client, pr, [scratch.label])
    with pytest.raises(Refused):
        pulls.request_reviewers(scratch.client, pr, [f"nobody-{scratch.label}"])


def test_a_picture_has_a_signed_address_that_needs_no_token(desk, scratch, maintainer):
    number = scratch.open(f"![Image]({maintainer.picture()})")
    (picture,) = desk.cli("show", number, "--json").json["pictures"]
    assert Path(picture["path"]).stat().st_size
