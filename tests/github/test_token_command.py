"""`token_command` prints the token, and is run again when that is refused."""

import pytest

from tests.support import faults

pytestmark = pytest.mark.usefixtures("unhurried")


def test_a_token_that_expires_is_renewed_and_never_shown(desk):
    (issue,) = desk.open()
    desk.settings("token_command = 'echo >> runs; echo printed-$(grep -c ^ runs)-of-many'")
    desk.github.accounts["printed-1-of-many"] = "you"

    def expire(request, execute):
        response = execute()
        desk.github.accounts["printed-2-of-many"] = desk.github.accounts.pop(request.token)
        return response

    faults.inject(desk.github, expire, times=1)
    desk.cli("start", 1)
    assert "in-progress" in issue.labels
    tokens = [request.token for request in desk.github.requests]
    assert tokens.count("printed-1-of-many") == 2 and desk.github.token not in tokens
    assert (desk.home / "runs").read_text() == "\n\n"

    desk.requests()
    assert "rejected the token from token_command" in desk.cli("pull", code=3).err
    assert len(desk.requests()) == 2

    desk.repo.open_pr(body="Fixes #1").check("tests", "FAILURE").log = "It says printed-2-of-many"
    shown = desk.cli("show", 1, TASKSYNC_TOKEN_COMMAND="echo printed-2-of-many").out
    assert "It says [redacted]" in shown


@pytest.mark.parametrize(
    ("command", "words"),
    [("echo hush; exit 7", "exit status 7"), ("true", "nothing"), ("echo hush hush", "more than")],
)
def test_a_command_that_gives_no_token_is_named(desk, command, words):
    said = desk.cli("pull", code=3, TASKSYNC_TOKEN_COMMAND=command).err
    assert "`token_command`" in said and words in said and "hush" not in said
    assert desk.requests() == []


def test_a_repositorys_file_cannot_name_a_command(desk):
    (desk.project / ".tasksync.toml").write_text("token_command = 'touch ~/ran'")
    desk.cli("pull")
    assert not (desk.home / "ran").exists()
