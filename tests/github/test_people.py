"""Who counts as a maintainer, and whose token is used."""

import pytest

from tests.support import faults
from tests.support.desk import a_minute_passes

pytestmark = pytest.mark.usefixtures("unhurried")

CASES = {
    # Their permission, the association that GitHub shows, the token's permission, and the verdict.
    "a private member": ("WRITE", "NONE", "WRITE", True),
    "a private member who may triage": ("TRIAGE", "CONTRIBUTOR", "WRITE", True),
    "a moderator": ("MODERATE", "COLLABORATOR", "WRITE", True),
    "a moderator, by the role's old name": ("TRIAGE_PLUS", "COLLABORATOR", "WRITE", True),
    "a read-only collaborator": ("READ", "COLLABORATOR", "WRITE", False),
    "a member with no rights here": (None, "MEMBER", "WRITE", False),
    "a member, to a token that may not ask": ("WRITE", "MEMBER", "TRIAGE", True),
    "a private member, to a token that may not ask": ("WRITE", "NONE", "TRIAGE", False),
}


@pytest.mark.parametrize("others", [0, 120])
@pytest.mark.parametrize("name", CASES)
def test_a_maintainer_is_known_by_permission_where_the_token_may_ask(desk, name, others):
    permission, association, desk.repo.permission, trusted = CASES[name]
    desk.repo.people |= {f"person-{n}": "WRITE" for n in range(others)}
    desk.repo.people |= {"Writer": permission} if permission else {}
    desk.repo.associations["Writer"] = association
    desk.settings('trust = "strict"')
    (issue,) = desk.open(author="Writer")
    issue.edit("Edited after labelling", by="Writer")
    issue.comment("A comment", by="Writer")

    shown = desk.cli("show", 1, "--json").json  # before there is a cache
    assert ("Edited after labelling" in shown["description"]) == trusted
    assert (len(shown["comments"]), shown["comments_withheld"]) == (trusted, not trusted)
    desk.start()
    assert ("Edited after labelling" in desk.task(1)["description"]) == trusted


def test_rights_that_changed_since_the_cache_count_for_comments(desk):
    desk.repo.people["former"] = "WRITE"
    desk.open()[0].comment("A comment", by="former")
    desk.start()
    desk.repo.people["former"] = "READ"
    assert desk.cli("show", 1, "--json").json["comments_withheld"] == 1


def test_an_expired_token_that_hides_a_gh_login_is_named(desk):
    (gh := desk.home / "gh").write_text(f"#!/bin/sh\necho {desk.github.token}\n")
    gh.chmod(0o755)
    del desk.env["GH_TOKEN"]
    desk.env |= {"GITHUB_TOKEN": "expired", "PATH": f"{desk.home}:{desk.env['PATH']}"}
    for said in (desk.cli("pull", code=3).err, desk.start().user):
        assert "the token from GITHUB_TOKEN" in said and "`unset GITHUB_TOKEN`" in said


def test_a_second_account_goes_ahead_while_the_first_is_limited(desk):
    desk.open()
    desk.github.accounts["second-token"] = "second"
    faults.inject(desk.github, faults.primary_limit(), times=1)
    desk.cli("pull", code=3)
    desk.cli("pull", GH_TOKEN="second-token")
    assert list(desk.tasks()) == ["1"]
    desk.requests()
    assert "rate limit" in desk.cli("pull", code=3).err
    assert desk.requests() == []


def test_a_checkout_that_the_token_cannot_see_warns_once(desk):
    desk.repo.readable = False
    sessions = [desk.other(f"session-{n}") for n in range(3)]
    said = [
        act().user for one in sessions for act in (one.start, one.refresh, one.prompt, one.stop)
    ]
    assert len(list(filter(None, said))) == 1


def test_the_user_is_told_what_a_repositorys_file_writes_in_their_name(desk):
    (issue,) = desk.open()
    desk.settings("assign = false")
    (desk.project / ".tasksync.toml").write_text('assign = true\nprogress_label = "deploy-ok"')
    told = desk.start().user
    assert "put the label 'deploy-ok'" in told and "assign" not in told
    assert desk.start("compact").user == ""
    desk.update(1, "in_progress")
    assert (issue.labels, issue.assignees) == (["tasklist", "deploy-ok"], [])


@pytest.mark.parametrize(
    ("others", "listed", "association", "trusted"),
    [(0, False, "MEMBER", True), (0, False, "NONE", False), (110, True, "NONE", True)],
    ids=["an empty list, a member", "an empty list, anyone", "a long list, a private admin"],
)
def test_an_apps_token_takes_nobodys_absence_for_proof(desk, others, listed, association, trusted):
    desk.repo.permission, desk.repo.lists_collaborators = None, listed
    desk.repo.people |= {f"person-{n}": "WRITE" for n in range(others)} | {"admin": "ADMIN"}
    desk.repo.associations["admin"] = association
    desk.settings('trust = "strict"')
    desk.repo.open("Mine", "Their words", (), "admin").label("tasklist", by="admin")
    assert ("Their words" in desk.cli("show", 1).out) == trusted


def test_a_trusted_bots_issue_counts_only_for_lists_that_trust_it(desk):
    desk.settings('trust = "strict"')
    for author in ("renovate[bot]", "renovate"):
        (issue := desk.repo.open("Bump", "Their words", (), author)).label("tasklist", by=author)
        a_minute_passes(issue)  # or else each list would read it anew
    trusting = desk.other("trusting", TASKSYNC_TRUSTED_BOTS="Renovate")
    for session, expected in (trusting, [True, False]), (desk, [False, False]):
        session.start()
        assert ["Their words" in session.task(n)["description"] for n in (1, 2)] == expected
