"""Pull requests: links, feedback, and merges in a real repository."""

import subprocess

import pytest

LINKED = "issue(number: 1) { pulls: closedByPullRequestsReferences(first: 9) { nodes { number } } }"


@pytest.fixture
def git(tmp_path, repo):
    """A clone of `repo.remote`, where the branch `work` is two commits ahead of main."""
    clone, repo.remote = tmp_path / "clone", tmp_path / "bare.git"
    clone.mkdir()

    def run(*arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *who, *arguments], cwd=clone, text=True).strip()

    run("init", "-q", "--bare", repo.remote)
    run("init", "-q", "-b", "main")
    run("remote", "add", "origin", repo.remote)
    run("commit", "--allow-empty", "-m", "Start")
    run("checkout", "-qb", "work")
    for name in "ab":
        (clone / name).write_text(name)
        run("add", name)
        run("commit", "-m", name)
    run("push", "-q", "origin", "main", "work")
    return run


@pytest.mark.parametrize(("how", "commits"), [("merge", "4"), ("squash", "2"), ("rebase", "3")])
def test_a_merge_lands_the_branch_and_closes_the_issue(repo, git, read, how, commits):
    issue, pull = repo.open("One"), repo.open_pr("Work", "Fixes #1", head="work")
    pull.merge(how)
    git("fetch", "-q")
    assert git("ls-tree", "--name-only", "origin/main").split() == ["a", "b"]
    assert git("rev-list", "--count", "origin/main") == commits
    assert (git("merge-base", "work", "origin/main") == git("rev-parse", "work")) == (
        how == "merge"
    )
    git("push", "-q", "origin", ":work")
    data, _ = read("pullRequest(number: 2) { state headRefOid }")
    assert data["pullRequest"] == {"state": "MERGED", "headRefOid": git("rev-parse", "work")}
    assert issue.state == "CLOSED"


def test_a_branch_that_exists_gets_one_open_pull_request(repo, git, mutate):
    input = {"repositoryId": repo.id, "baseRefName": "main", "title": "Work"}
    heads = ("absent", "main", "work", "work")
    refusals = [mutate("createPullRequest", headRefName=head, **input) for head in heads]
    assert refusals == ["UNPROCESSABLE", "UNPROCESSABLE", None, "UNPROCESSABLE"]
    (pull,) = repo.pulls.values()
    mutate("enablePullRequestAutoMerge", pullRequestId=pull.id)
    mutate("addComment", subjectId=pull.id, body="Hello")
    pull.push()
    assert (pull.auto_merge, pull.comments) == (True, ["Hello"])
    assert git("-C", repo.remote, "rev-parse", f"{pull.tip.oid}^") == git("rev-parse", "work")


def test_a_link_needs_a_keyword_the_default_branch_and_time(repo, read):
    repo.open("One").pulls[9] = "OPEN"
    repo.open_pr(body="See #1, fixes #11, fixes acme/other#1")
    repo.open_pr(body="Fixes #1", base="next").merge()
    late = repo.open_pr(body="RESOLVED: acme/app#1", link=False)
    assert read(LINKED)[0]["issue"]["pulls"]["nodes"] == [{"number": 9}]
    late.linked = True
    assert read(LINKED)[0]["issue"]["pulls"]["nodes"] == [{"number": 9}, {"number": 4}]
    data, _ = read("pullRequests(states: [OPEN], first: 9) { nodes { number } }")
    assert [node["number"] for node in data["pullRequests"]["nodes"]] == [2, 4, 9]
    repo.hidden = {"pulls"}
    assert read(LINKED) == ({"issue": {"pulls": None}}, ["FORBIDDEN"])


def test_reviews_and_checks_belong_to_a_head(repo, read):
    pull = repo.open_pr()
    for state in ("APPROVED", "CHANGES_REQUESTED", "COMMENTED"):
        pull.review(state, "maintainer")
    pull.thread("a.py", "Why?", "stranger")
    pull.check("tests", "FAILURE")
    query = """pullRequest(number: 1) {
        reviews(last: 9, states: [CHANGES_REQUESTED]) {
            nodes { state authorCanPushToRepository commit { oid } } }
        reviewThreads(first: 9) { nodes { comments(first: 1) { nodes { authorAssociation } } } }
        commits(last: 1) { nodes { commit { statusCheckRollup {
            state contexts(first: 9) { nodes { ... on CheckRun { name } } } } } } } }"""

    def feedback():
        review, thread, head = (one["nodes"] for one in read(query)[0]["pullRequest"].values())
        return review, thread, head[0]["commit"]["statusCheckRollup"]

    reviews, threads, checks = feedback()
    assert [list(one.values()) for one in reviews] == [
        ["CHANGES_REQUESTED", True, {"oid": pull.tip.oid}]
    ]
    assert threads == [{"comments": {"nodes": [{"authorAssociation": "NONE"}]}}]
    assert checks == {"state": "FAILURE", "contexts": {"nodes": [{"name": "tests"}]}}
    repo.hidden = {"checks"}
    assert (feedback()[2]["contexts"]["nodes"], read(query)[1]) == ([None], ["FORBIDDEN"])
    pull.push()
    assert feedback() == (reviews, threads, None)


def commit_on(git, tmp_path, branch, start, name, text):
    git("checkout", "-qB", branch, start)
    (tmp_path / "clone" / name).write_text(text)
    git("add", name)
    git("commit", "-m", name)
    git("push", "-q", "origin", branch)


def test_git_says_what_is_mergeable_and_updates_a_branch(repo, git, tmp_path):
    pull = repo.open_pr(head="work")
    commit_on(git, tmp_path, "main", "main", "c", "new")
    pull.update_branch()
    assert git("-C", repo.remote, "ls-tree", "--name-only", pull.tip.oid).split() == list("abc")
    assert pull.mergeable == "MERGEABLE"
    commit_on(git, tmp_path, "main", "main", "a", "other")
    assert pull.mergeable == "CONFLICTING"
    pull.mergeable = "UNKNOWN"
    assert pull.mergeable == "UNKNOWN"
    with pytest.raises(ValueError, match="their own"):
        pull.review("APPROVED", pull.author)


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_merge_in_a_stack_takes_those_below_and_moves_those_above(repo, git, tmp_path, how):
    issues = [repo.open(name) for name in ("One", "Two", "Three")]
    commit_on(git, tmp_path, "middle", "work", "c", "c")
    commit_on(git, tmp_path, "top", "middle", "d", "d")
    chain = zip(issues, ("work", "middle", "top"), ("main", "work", "middle"), strict=True)
    stack = [repo.open_pr("Work", f"Fixes #{issue.number}", *ends) for issue, *ends in chain]
    repo.stacked[1] = stack
    stack[1].merge(how)
    assert [issue.state for issue in issues] == ["CLOSED", "CLOSED", "OPEN"]
    assert (stack[2].base, stack[2].closes) == ("main", [issues[2]])
    assert git("-C", repo.remote, "rev-parse", "top^") == stack[1].merge_commit.oid
    assert git("-C", repo.remote, "diff", "--name-only", "main", "top") == "d"
