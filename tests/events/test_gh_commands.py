"""Which issues a line's gh commands may have changed."""

import pytest

from tasksync.events.gh_commands import Touched, touched

REPO = "github.com/acme/widgets"
URL = "https://github.com/Acme/Widgets"

NOTHING = [
    "gh issue list; gh issue view 1 --comments; gh pr checks 2; gh label list; gh",
    "echo gh issue close 1; git commit -m 'gh issue close 1' # gh issue close 1",
    "cat <<EOF\ngh issue close 1\nEOF",
    "gh issue close --help; gh pr create --dry-run; gh issue develop 1 --list",
    "gh api repos/acme/widgets/issues/1; gh api -X GET repos/acme/widgets/issues -f state=all",
    "gh api graphql -f query='query { search(query: \"mutation x\") { issueCount } }'",
    "gh api graphql -f query='{ viewer { login } }' -f note=mutation",
    "gh api graphql -F query=@- <<EOF\n{ viewer { login } }\nEOF",
    "gh api graphql -f query='mutation { resolveReviewThread(input: {threadId: 1}) { a } }'",
    "gh api graphql --hostname other.test -f query='mutation { closeIssue(input: {}) { a } }'",
    "gh issue close 1 -R a/b; gh -Ra/b issue close 1; gh issue --repo=a/b close 1",
    "gh issue close 1 -R other.test/acme/widgets; gh issue close 1 -R acme/widgets-2",
    "GH_REPO=a/b gh issue close 1; env GH_REPO='a/b' gh pr merge; gh label delete x -R a/b",
    "export GH_REPO=a/b; gh issue close 1; gh api -X PATCH 'repos/{owner}/{repo}/issues/1'",
    "gh issue comment https://github.com/a/b/issues/1 -b x",
    "gh pr merge https://github.com/a/b/pull/1",
    "gh api repos/a/b/issues/1/comments -f body=x",
    f"gh pr comment 2 -b 'See #1'; gh pr review 2 --approve; gh issue comment {URL}/pull/2 -b x",
    "gh api repos/acme/widgets/pulls/2/reviews -f event=APPROVE",
    "gh api -X POST repos/acme/widgets/actions/runs/1/rerun; gh label create x",
    "gh ((( '",
]
NUMBERS = {
    "gh issue close 1 --comment 2 --reason completed": {1},
    "gh issue edit --milestone 9 1 '#2' --add-label 8": {1, 2},
    f"gh issue comment {URL}/issues/3#issuecomment-9 -R a/b -b 'Like #4'": {3},
    "GH_REPO=a/b gh issue close 1 -R Acme/Widgets": {1},
    f"gh issue close 1 -R {URL}.git": {1},
    'gh issue close 1 -R "$REPO"': {1},
    "GH_REPO=a/b gh issue close 1; /usr/bin/gh issue reopen 2": {2},
    "cd a && timeout 9 gh issue close 1 | cat; bash -c 'gh issue pin 2'": {1, 2},
    "gh issue edit 1 --add-blocked-by 2,3 --parent=4": {1, 2, 3, 4},
    "gh issue edit 1 --add-blocking https://github.com/a/b/issues/5": {1},
    "gh issue edit --remove-parent 1 --add-sub-issue 2 --remove-blocking 3": {1, 2, 3},
    "gh issue close --duplicate-of 2 1": {1, 2},
    "gh issue comment -e 1; gh issue develop -c 2; gh issue develop -l 3": {1, 2},
    "gh api --allow-escape-sequences repos/acme/widgets/issues/1 -f state=closed": {1},
    "gh issue create -t 7 -b x --blocked-by 2": {2},
    "gh issue delete --yes 1; gh issue transfer 2 a/b": {1, 2},
    "gh api -XPATCH /repos/acme/widgets/issues/1 -f state=closed": {1},
    "gh api 'repos/{owner}/{repo}/issues/1/sub_issues' -F sub_issue_id=999": {1},
    "gh api --method=delete repos/$REPO/issues/1/labels/x": {1},
    "gh api https://api.github.com/repos/acme/widgets/pulls -f body='Fixes #1'": {1},
    f"gh pr create -d -b 'Fixes #1, acme/widgets#2, {URL}/issues/3, not a/b#4 or #5f0'": {1, 2, 3},
    "gh pr create --body \"$(cat <<'EOF'\nIt's done.\n\nFixes #1\nEOF\n)\"": {1},
    "gh pr edit 9 --body-file - <<EOF\nCloses #1\nEOF": {1},
    "url=$(gh issue create -t x)": set(),
    "gh pr create --fill; gh pr merge -s 9; gh pr close 9; gh pr reopen 9; gh pr ready": set(),
    "for n in 1 2; do gh issue close $n; done": set(),
    "gh issue transfer 1 acme/widgets -R a/b": set(),
    "gh api repos/acme/widgets/issues/comments/99 -X DELETE": set(),
    f"gh issue close {'9' * 5000}": set(),
}
EVERYTHING = [
    "gh api graphql -f query='mutation($a: ID!) { addSubIssue(input: {issueId: $a}) { a } }'",
    'gh api graphql -f query="$(cat <<EOF\nmutation { deleteIssue(input: {}) { a } }\nEOF\n)"',
    "gh api graphql -F query=@change.graphql",
    'gh api graphql -f query="${QUERY}"',
    "gh api graphql --input request.json",
    "gh label edit a --name b",
    "gh label delete a --yes",
    "gh api -X DELETE repos/acme/widgets/labels/a",
    "gh api -X PATCH repos/acme/widgets/milestones/1 -f title=x",
    "gh issue delete $n --yes",
    'gh issue transfer "$n" a/b',
    "echo 1 | xargs -n 1 gh issue delete --yes",
    "gh issue edit $a --add-blocked-by $b",
    "gh api repos/acme/widgets/issues/$n/dependencies/blocked_by -F issue_id=9",
]


@pytest.mark.parametrize("line", NOTHING)
def test_what_cannot_have_changed_an_issue(line):
    assert touched(line, REPO) is None


@pytest.mark.parametrize("line", NUMBERS, ids=lambda line: line[:60])
def test_the_issues_that_are_named(line):
    assert touched(line, REPO) == Touched(frozenset(NUMBERS[line]), everything=False)


@pytest.mark.parametrize("line", EVERYTHING)
def test_what_can_change_any_issue_unseen(line):
    assert touched(line, REPO) == Touched(frozenset(), everything=True)


def test_another_host():
    assert touched("gh issue close 1 -R a/b", "git.test:8443/a/b") == Touched(frozenset({1}))
    line = "gh api https://git.test:8443/api/v3/repos/a/b/issues/1 -f state=closed"
    assert touched(line, "git.test:8443/a/b") == Touched(frozenset({1}))
    assert touched(line, "github.com/a/b") is None
