"""The comment that shows what tasksync saw."""

import pytest

from tests.support.workshop import Workshop


@pytest.fixture
def shop(desk, unhurried):
    return Workshop(desk).furnish()


def rows(issue):
    (comment,) = issue.comments
    return [row[2:] for row in comment.splitlines() if row.startswith("- ")]


def test_it_names_the_commits_and_only_the_checks_of_the_final_tree(shop, desk):
    issue = shop.begin()
    first = shop.commit()
    desk.cli("verify", "--", "make", "lint")
    second = shop.commit(text="version = 2", push=True)
    desk.cli("verify", "--", "make", "test")
    assert not shop.finish().user
    commits, checks = rows(issue)
    assert first[:10] in commits and second[:10] in commits and "not pushed" not in commits
    assert checks == "Passed on the final tree: `make test`"


def test_it_says_what_is_not_pushed_and_what_was_overridden(shop, desk):
    issue = shop.begin()
    commit = shop.commit()
    shop.write(name="new.py")
    shop.finish()
    desk.cli("done", 1, "--force")
    assert "`done --force`" in desk.stop().user
    assert rows(issue) == [
        f"Commits: {commit[:10]} (not pushed)",
        "1 changed file: not committed at completion, and not pushed",
        "A hold was overridden with `--force`: it waited for the work to land",
    ]
    (log,) = desk.state.glob("repos/*/log.jsonl")
    assert "overridden with --force" in log.read_text()


def test_it_holds_no_secret_value_path_or_mention(shop, desk):
    desk.env["DEPLOY_TARGET"] = "staging-cluster"
    issue = shop.begin()
    shop.commit("@octo", text="cc @octo", name="@octo.py")
    shop.sh("git push -q origin HEAD:main")
    for line in (
        "WORDS='one hunter two' true --password swordfish @octo",
        f"true {desk.project}/app.py staging-cluster {desk.github.token} ghp_{'a' * 30}",
        'true "dear hunter there" --db=postgres://u:swordfish@db ~/notes',
    ):
        desk.cli("verify", "--", line)
    shop.finish()
    assert "`true" in rows(issue)[1]
    private = ("hunter", "swordfish", "@", "home", "staging", "made-up", "ghp_", "notes")
    assert [word for word in private if word in issue.comments[0]] == []


@pytest.mark.parametrize("lost", ["closeIssue", "addComment"])
@pytest.mark.parametrize("arrives", [True, False])
def test_it_is_posted_once_whatever_is_lost(shop, desk, lost, arrives):
    issue, dropped = shop.begin(), []
    shop.commit(push=True)

    def lose(request, execute):
        if lost not in request.query:
            return execute()
        dropped.append(arrives and execute())
        return None

    desk.github.intercept = lose
    shop.finish()
    desk.github.intercept = lambda _, execute: execute()
    desk.cli("push")
    desk.cli("push")
    assert dropped
    assert (issue.state, len(rows(issue)), shop.kept_refs()) == ("CLOSED", 1, set())


@pytest.mark.parametrize("setting", ["receipt", "comment"])
def test_it_can_be_turned_off(shop, desk, setting):
    desk.settings(f"{setting} = false")
    issue = shop.begin()
    shop.commit(push=True)
    shop.finish()
    assert (issue.state, issue.comments) == ("CLOSED", [])


def test_a_close_by_someone_else_gets_none(shop):
    issue = shop.begin()
    shop.commit()
    issue.close()
    shop.finish()
    assert (issue.comments, shop.kept_refs()) == ([], set())
