import pytest

from tests.real_claude.test_round_trip import bash, update
from tests.support.claude_rig import Text, ToolUse
from tests.support.desk import REPO
from tests.support.workshop import Workshop

ENFORCE = ("install", "--discipline", "enforce")
COMMIT = "git -c user.name=Test -c user.email=test@example.invalid commit -qam Work"


@pytest.fixture
def shop(desk):
    return Workshop(desk).furnish()


def test_a_subagents_worktree_holds_the_close_until_it_lands(claude, shop, desk, model):
    (issue,) = desk.open()
    agent = {"description": "Work", "prompt": "LANE", "isolation": "worktree"}
    work = bash(f"echo version = 1 > app.py && {COMMIT}")
    model.script(work, bash("make test"), Text("made"), lane="LANE")
    model.script(
        update(1, "in_progress"),
        ToolUse("Agent", agent | {"run_in_background": False}),
        update(1, "completed"),
    )
    claude(install=ENFORCE, GH_REPO=REPO).run_print("work")
    assert len(model.turns()) == 4  # the subagent's check is proof

    (branch,) = shop.sh("git branch --no-merged main --format='%(refname:short)'").split()
    assert "is not on origin/main" in desk.run("sync", "--all").out
    assert issue.state == "OPEN"
    shop.sh(f"git push -q origin {branch}:main")
    desk.run("sync", "--all")
    assert issue.state == "CLOSED"
    assert shop.sh(f"git rev-parse --short=10 {branch}") in issue.comments[0]
    assert "`make test`" in issue.comments[0]


def test_a_check_that_fails_holds_the_close_until_it_passes(claude, shop, desk, model):
    (issue,), states = desk.open(), []
    (desk.project / "sub").mkdir()

    def sent_back(_):
        states.append(issue.state)
        return bash(f"echo version = 1 > ../app.py && {COMMIT} && git push -q")

    model.script(
        update(1, "in_progress"),
        bash("echo broken > app.py"),
        bash("make test"),
        bash("cd sub && make -C .. lint"),
        update(1, "completed"),
        Text("done"),
        sent_back,
        bash("cd .. && make test"),  # its hook is told the folder that it ended in
    )
    claude(install=ENFORCE, GH_REPO=REPO).run_print("work")

    turns = model.turns()
    assert "#1 stays open for now: `make test` failed" in turns[5].new_text
    assert "Completed, but `make test` failed" in turns[6].new_text
    assert (states, issue.state) == (["OPEN"], "CLOSED")
    assert "Passed on the final tree: `make test`" in issue.comments[0]
