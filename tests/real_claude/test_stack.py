"""An epic in one night, with the real Claude Code. `--every-merge` tries each method alone too."""

from itertools import cycle

import pytest

from tests.conftest import ISOLATED
from tests.real_claude.conftest import NEW, binary
from tests.real_claude.test_run import bash, complete, lane, with_claude
from tests.support.claude_rig import Text
from tests.support.stacks import EPIC, METHODS, Stackers


def pytest_generate_tests(metafunc):
    ways = {"in turn": (METHODS, False)}
    if metafunc.config.getoption("--every-merge"):
        ways |= {f"{method}, plain": ([method], False) for method in METHODS}
        ways |= {f"{method}, registered": ([method], True) for method in METHODS}
    metafunc.parametrize(("methods", "registered"), ways.values(), ids=ways)


def test_an_epic_of_eight_issues(tmp_path, github, forker, model, methods, registered):
    if not ISOLATED:
        pytest.skip("needs a loopback-only network namespace: Linux with unshare and ip")
    team = Stackers(tmp_path, github, forker)
    (team.shared / "claude").unlink()
    (team.shared / "claude").symlink_to(binary(NEW))
    for desk in team.desks:
        with_claude(desk, model)
    team.settings("", verify="ls file-*")
    team.repo.stacks, issues = registered, team.plan(EPIC)
    (epic,) = team.first.open()
    for number, issue in issues.items():
        issue.parent = epic
        work = bash(f"ls; echo {number} > file-{number}")
        model.script(work, complete(number), Text("Done."), lane=lane(number))
    model.script(complete(epic.number), Text("Nothing is left."), lane=lane(epic.number))

    def starts():
        return [sum(x.text == x.new_text for x in model.turns(lane(n))) for n in range(1, 10)]

    assert team.stack_on_both() == list(EPIC) and starts() == [1] * 8 + [0]
    for number, blockers in EPIC.items():
        assert all(f"file-{n}" in model.tool_results(lane(number))[0].text for n in blockers)
    order, prs = team.chain(), team.open_prs()
    assert prs[1].stack == ([prs[number] for number in order] if registered else [])

    for at, (number, method) in enumerate(zip(order, cycle(methods))):
        team.assert_is_sound()
        assert team.chain() == order[at:] and starts() == [1] * 8 + [0]
        for place, above in enumerate(order[at + 1 :], 2):
            assert f"This is number {place} of a stack" in prs[above].body
        prs[number].merge(method)
        if at % 2:
            prs[number].delete_branch()
        assert [n for n in order if issues[n].state == "CLOSED"] == order[: at + 1]
        outcomes = team.stack()
    assert outcomes == {epic.number: "closed"} and epic.reason == "COMPLETED"
    assert starts() == [1] * 9 and len(team.prs()) == 8
    assert "All of its sub-issues are done" in model.turns(lane(epic.number))[0].text
    assert team.files() == {"README", *(f"file-{number}" for number in EPIC)}
