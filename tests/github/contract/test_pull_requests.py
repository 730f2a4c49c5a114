"""How a pull request is opened, linked to its issue, reviewed and merged."""

import pytest

from tasksync.git.command import FETCH
from tasksync.github import documents, pulls
from tasksync.github.model import ANSWERED, marker


def test_a_squash_closes_the_issue_and_leaves_the_head_to_fetch(
    scratch, maintainer, soon, mine, theirs, open_pr
):
    def linked():
        issue = scratch.issue(number)
        return issue.open, issue.open_pulls, issue.merged_pulls

    number, head = scratch.open(), mine.commit("work")
    pr = open_pr(mine.push("work", head), f"Fixes #{number}")
    soon(linked, (True, (pr["url"],), ()))
    assert next(scratch.reader.look_up([], open_prs=True)).open_prs[pr["number"]].closes == (
        number,
    )
    assert scratch.reader.issue_id(pr["number"]) == ""  # it is no issue

    maintainer.squash(pr)
    mine.delete(f"refs/heads/{mine.prefix}/work")
    soon(linked, (False, (), (pr["url"],)))
    merged = scratch.pr(pr["number"])
    assert (merged.state, merged.head) == ("MERGED", head)
    assert not theirs.git.resolve([head])
    theirs.git.read(*FETCH, "--", "origin", head)
    assert theirs.git.resolve([head]) == {head: head}


def test_github_and_tasksync_read_the_same_keywords(scratch, soon, mine, open_pr):
    numbers = [scratch.open() for _ in range(5)]
    text = "RESOLVED: #{}, closes {name}#{}, see #{}\n\n`fixes #{}`\n\n<!-- Fixes #{} -->"
    pr = open_pr(
        mine.push("work", mine.commit("work")), text.format(*numbers, name=scratch.repo.name)
    )
    soon(lambda: [n for n in numbers if scratch.issue(n).open_pulls], numbers[:2])
    assert list(scratch.pr(pr["number"]).closes) == numbers[:2]


def test_a_closed_one_stays_linked_and_another_base_is_never(
    scratch, maintainer, soon, mine, open_pr
):
    def linked():
        return [(one["url"], one["state"]) for one in scratch.raw(number)["pulls"]["nodes"]]

    number, head = scratch.open(), mine.commit("work")
    body = f"Fixes #{number}"
    open_pr(mine.push("stacked", head), body, mine.push("base", mine.start))
    first = open_pr(mine.push("first", head), body)
    soon(linked, [(first["url"], "OPEN")])
    maintainer.close_pr(first)
    second = open_pr(mine.push("second", head), body)
    # Only ten are read, so the open ones must come first.
    soon(linked, [(second["url"], "OPEN"), (first["url"], "CLOSED")])


def test_a_branch_has_one_and_it_is_found_in_any_state(
    scratch, maintainer, soon, mine, proposal, open_pr
):
    def of_branch():
        found = scratch.read("prs_of_branch", branch=branch).data["repository"]["ofBranch"]
        return [(one["number"], one["state"]) for one in found["nodes"]]

    branch = mine.push("work", mine.start)
    assert scratch.refusal("create_pr", **proposal(branch)) == ["UNPROCESSABLE"]  # no commits
    mine.push("work", mine.commit("work"))
    pr = open_pr(branch)
    assert of_branch() == [(pr["number"], "OPEN")]
    assert scratch.refusal("create_pr", **proposal(branch)) == ["UNPROCESSABLE"]
    maintainer.close_pr(pr)
    soon(of_branch, [(pr["number"], "CLOSED")])
    assert scratch.refusal("enable_auto_merge", pr=pr["id"], method="SQUASH") == ["UNPROCESSABLE"]


def test_checks_belong_to_a_head_and_threads_outlive_it(scratch, maintainer, soon, mine, open_pr):
    def feedback():
        review = scratch.reader.review(pr["number"])
        said = [(one.path, one.comments[0].body) for one in review.threads]
        return (
            scratch.pr(pr["number"]).head,
            [check.name for check in review.failing_checks],
            said,
            review.requests,
        )

    head, said = mine.commit("work"), [(mine.file, "Why?")]
    pr = open_pr(mine.push("work", head))
    maintainer.remark(pr, mine.file, "Why?")
    for context, state in (("lint", "FAILURE"), ("lint", "SUCCESS"), ("tests", "ERROR")):
        maintainer.post_status(pr, context, state)
    soon(feedback, (head, ["tests"], said, []))
    assert maintainer.cost_of("pr", number=pr["number"]) == 1
    mine.push("work", later := mine.commit("more work", onto=head))
    soon(feedback, (later, [], said, []))


def test_a_conflict_shows(scratch, soon, mine, open_pr):
    base = mine.push("base", mine.commit("theirs"))
    pr = open_pr(mine.push("work", mine.commit("ours")), "", base)
    soon(lambda: scratch.reader.review(pr["number"]).conflicts, True)


def test_ones_own_inline_comment_stands_until_it_is_answered(
    scratch, maintainer, soon, mine, open_pr
):
    def standing():
        return [
            feedback.by_person for feedback in scratch.pr(number).feedback if feedback.is_review
        ]

    number = (pr := open_pr(mine.push("work", mine.commit("work"))))["number"]
    maintainer.remark(pr, mine.file, "Why?")
    soon(standing, [True])
    soon(lambda: scratch.reader.changed_prs([scratch.pr(number)]), set())
    before = scratch.pr(number)
    maintainer.post_status(pr, "tests", "ERROR")
    soon(lambda: scratch.reader.changed_prs([before]), {number})
    key = ANSWERED + before.feedback[0].key
    answer = {"issue": pr["id"], "body": f"Because.\n\n{marker(key)}"}
    assert not scratch.client.write(documents.single(("comment", answer))).errors
    assert (scratch.reader.markers_on_pr(number), standing()) == ({key}, [])


def test_an_update_changes_only_what_it_names_and_a_new_base_links(scratch, soon, mine, open_pr):
    def now():
        return pulls.of_branch(scratch.client, scratch.repo, branch)

    number, base = scratch.open(), scratch.facts["default_branch"]
    branch = mine.push("work", mine.commit("work"))
    url = open_pr(branch, f"Fixes #{number}", mine.push("base", mine.start))["url"]
    pulls.update(scratch.client, now(), base=base)
    pulls.make_draft(scratch.client, now())
    pulls.disable_auto_merge(scratch.client, pr := now())
    assert (pr.base, pr.body, pr.draft) == (base, f"Fixes #{number}", True)
    soon(lambda: scratch.issue(number).open_pulls, (url,))
    assert scratch.read("branch_rules", ref=f"refs/heads/{base}").errors == []


def test_a_stack_grows_at_its_top_and_keeps_its_bases(desk, scratch, mine, open_pr):
    desk.repo.stacks, head, base, numbers = True, mine.start, None, []
    for name in ("bottom", "middle", "top"):
        branch = mine.push(name, head := mine.commit(name, onto=head))
        numbers.append(open_pr(branch, "", base)["number"])
        base = branch
    if not pulls.add_to_stack(scratch.client, scratch.repo, numbers[:2]):
        pytest.skip("this repository offers no stacks")
    assert all(pulls.add_to_stack(scratch.client, scratch.repo, numbers) for _ in range(2))
    top = pulls.of_branch(scratch.client, scratch.repo, branch)
    with pytest.raises(pulls.Unprocessable):
        pulls.update(scratch.client, top, base=scratch.facts["default_branch"])
    pulls.unstack(scratch.client, scratch.repo, top.number)
    pulls.update(scratch.client, top, base=scratch.facts["default_branch"])
    assert pulls.add_to_stack(scratch.client, scratch.repo, numbers[:2])


def test_a_stack_with_a_closed_top_can_be_made_anew(desk, scratch, maintainer, mine, open_pr):
    desk.repo.stacks, base = True, mine.push("bottom", head := mine.commit("bottom"))
    bottom = open_pr(base)["number"]
    rejected, better = (
        open_pr(mine.push(name, mine.commit(name, onto=head)), "", base)
        for name in ("rejected", "better")
    )
    if not pulls.add_to_stack(scratch.client, scratch.repo, [bottom, rejected["number"]]):
        pytest.skip("this repository offers no stacks")
    maintainer.close_pr(rejected)
    assert pulls.add_to_stack(scratch.client, scratch.repo, [bottom, better["number"]])
