"""GitHub lags, refuses for a moment, times out and acts by itself."""

import pytest

from tasksync.errors import Denied, Refused, Unreachable
from tasksync.fake_github.server import Response
from tasksync.github import documents, pulls
from tasksync.github.merge import merged
from tasksync.github.model import ANSWERED, Backlog, marker
from tasksync.github.reads import Reader
from tests.github.conftest import REPO
from tests.support import faults


@pytest.fixture
def reader(connection, repo):
    repo.add_label("tasklist")
    return Reader(connection, REPO, "tasklist", "in-progress", ("reviewer",))


@pytest.fixture
def create(connection, repo):
    backlog = Backlog(repo.name, repo.id, default_branch="main")
    return lambda branch, **more: pulls.create(connection, backlog, branch, "Title", "", **more)


def feedback(reader, pr):
    return next(reader.look_up((), [pr.number])).prs[pr.number].feedback


def test_a_closed_blocker_frees_the_issue_although_the_count_lags(desk):
    first, second = desk.open(2)
    second.blockers.append(first)
    desk.repo.lags["blockers"] = 1_000
    desk.start()
    first.close()
    desk.pull()
    assert desk.cli("show", 2, "--json").json["state"] == "ready"


def test_a_blocker_that_the_list_lacks_holds_until_it_closes(desk):
    (issue,) = desk.open()
    hidden = desk.github.repository("acme/private")
    hidden.readable = False
    issue.blockers.append(secret := hidden.open("Secret"))
    assert desk.cli("show", 1, "--json").json["state"] == "blocked"
    secret.close()
    assert desk.cli("show", 1, "--json").json["state"] == "ready"


@pytest.mark.parametrize("others", [0, 120])
def test_a_label_that_is_renamed_to_a_skip_label_holds_the_issue(desk, others):
    for n in range(others):
        desk.repo.add_label(f"area {n}")
    desk.open(labels=["tasklist", "later"])
    desk.start()
    desk.repo.rename_label("later", "on hold")
    if not others:  # With more than a page, a first fill does not learn which label had the name.
        desk.repo.add_label("later")
    desk.cli("pull")
    assert "on hold" in desk.task(1)["owner"]


@pytest.mark.parametrize(
    "error",
    [
        {
            "type": "FORBIDDEN",
            "path": ["repository", "issue", "issueFieldValues", "nodes", 0, "field"],
        },
        {"type": "INSUFFICIENT_SCOPES"},
    ],
)
def test_a_refused_part_of_the_issue_fields_stops_no_sync(desk, error):
    desk.open()
    refused = faults.edited(lambda body: body.update(errors=[error | {"message": "No"}]))
    faults.inject(desk.github, refused, lambda request: "issueFieldValues" in request.query)
    assert "Issue 1" in desk.cli("list").out


@pytest.mark.parametrize(
    "body",
    [b'{"message": "GraphQL is off here"}', b"<style>p {}</style><p>GraphQL is\noff here</p>"],
)
def test_a_proxys_refusal_is_given_in_its_own_words(reader, github, body):
    faults.inject(github, lambda *_: Response(body, 403, {"X-GitHub-Request-Id": None}))
    with pytest.raises(Denied, match=r"proxy.*403\): GraphQL is off here\. Whoever") as refusal:
        reader.label("any")
    assert "token" not in str(refusal.value) and not refusal.value.may_pass


def test_a_request_for_many_pull_requests_shrinks_until_it_passes(reader, repo):
    for _ in range(30):
        repo.open_pr()
    repo.most_prs = 4
    known = [pr for read in reader.look_up((), range(1, 31)) for pr in read.prs.values()]
    repo.most_prs = 1
    repo.pulls[30].check("tests", "FAILURE")
    assert (len(known), reader.changed_prs(known)) == (30, {30})


def test_every_thread_reply_review_and_check_is_read(reader, connection, repo, github):
    pr = repo.open_pr()
    threads = [pr.thread("a.py", "Why?") for _ in range(150)]
    for n in range(120):
        threads[0].reply("Me too", "passer-by")
        pr.review("COMMENTED", "passer-by")
        pr.check(f"job {n}", "SUCCESS")
    request = pr.review("CHANGES_REQUESTED")
    pr.check("last", "FAILURE")
    faults.inject(github, faults.status(504), lambda request: request.variables.get("size", 0) > 50)
    first, *inline, failing = feedback(reader, pr)
    assert (first.key, failing.what) == (request.id, "a check fails")
    assert [one.thread for one in inline] == [thread.id for thread in threads]
    answer = {"thread": inline[0].thread, "body": f"Because.\n\n{marker(ANSWERED + inline[0].key)}"}
    connection.write(documents.single(("reply", answer)))
    assert feedback(reader, pr) == (first, *inline[1:], failing)
    assert reader.markers_on_pr(pr.number) == {ANSWERED + inline[0].key}


def test_open_pull_requests_are_read_past_a_page_and_a_hurried_read_forgets_none(reader, repo):
    for _ in range(130):
        repo.open_pr()
    whole = next(reader.fill(""))
    reader.client.hurry = "pull"
    repo.pulls[130].close()
    hurried = next(reader.fill(""))
    backlog = merged(merged(Backlog(repo.name), whole, whole.at), hurried, hurried.at)
    assert (sorted(backlog.prs), backlog.unread_prs) == (list(range(1, 130)), 29)


def test_a_persons_comment_review_asks_for_work_until_they_approve(reader, repo):
    pr = repo.open_pr()
    asked = pr.review("COMMENTED", body="This needs a docstring before I can merge it")
    asked.at -= 60
    pr.review("COMMENTED")
    pr.review("COMMENTED", "reviewer[bot]", "I have read 3 files")
    pr.review("COMMENTED", "passer-by", "Buy pills")
    assert [(one.key, one.by_person) for one in feedback(reader, pr)] == [(asked.id, True)]
    pr.review("APPROVED")
    assert feedback(reader, pr) == ()


def test_a_queued_pull_request_gives_its_issue_no_work(desk):
    desk.open()
    pr = desk.repo.open_pr(body="Fixes #1", head="tasksync/1-issue")
    pr.check("optional", "FAILURE")
    assert desk.cli("show", 1, "--json").json["state"] == "ready"
    pr.enqueue()
    assert desk.cli("show", 1, "--json").json["state"] == "blocked"


def test_only_a_refusal_that_is_known_to_be_final_is_final(connection, repo, create):
    repo.misbehave()
    with pytest.raises(Unreachable, match="Head ref must be a branch") as early:
        create("work")
    made = create("work")
    with pytest.raises(Unreachable, match="unstable status") as unstable:
        pulls.enable_auto_merge(connection, made)
    pulls.enable_auto_merge(connection, made)
    with pytest.raises(Refused, match="already exists") as twice:
        create("work")
    assert [error.value.may_pass for error in (early, unstable, twice)] == [True, True, False]


def test_a_comment_that_is_refused_in_unknown_words_stays_owed(desk):
    (issue,) = desk.open()
    desk.start()
    refused = faults.error("UNPROCESSABLE", "Not just now")
    faults.inject(desk.github, refused, lambda request: "addComment" in request.query)
    desk.run("ask", 1, "Which one?", CLAUDE_CODE_SESSION_ID=desk.session)
    faults.heal(desk.github)
    desk.cli("push")
    assert ["Which one?" in comment for comment in issue.comments] == [True]


def test_a_close_for_a_deleted_base_is_told_from_a_rejection(connection, repo, create):
    for base, branch in ("main", "a"), ("a", "b"), ("a", "c"):
        create(branch, base=base)
    repo.pulls[3].close()
    repo.pulls[1].merge()
    repo.pulls[1].delete_branch(by_git=True)
    ended = [pulls.of_branch(connection, REPO, branch) for branch in "bc"]
    assert [(one.state, one.lost_its_base) for one in ended] == [
        ("CLOSED", True),
        ("CLOSED", False),
    ]


def test_a_renamed_repositorys_stacks_are_registered(connection, github, repo, create):
    create("a"), create("b", base="a"), create("c", base="b")
    repo.stacks = True
    github.rename(repo, "acme/gadgets")
    assert pulls.add_to_stack(connection, REPO, [1, 2]) and pulls.add_to_stack(
        connection, REPO, [2, 3]
    )
    assert len(repo.pulls[1].stack) == 3


def test_reviewers_and_labels(connection, repo, create):
    made = create("work")
    pulls.request_reviewers(connection, made, ["@maintainer", "You", "acme/core"])
    with pytest.raises(Refused, match="login 'nobody'"):
        pulls.request_reviewers(connection, made, ["nobody"])
    repo.add_label("Agent")
    with pytest.raises(Refused, match="no label 'typo'"):
        pulls.add_labels(connection, made, ["typo", "agent"])
    assert (repo.pulls[1].reviewers, repo.pulls[1].labels) == (
        ["maintainer", "acme/core"],
        ["Agent"],
    )
