"""`run --stack`: building a stack, and keeping it true while people review it."""

import pytest

from tests.support.stacks import METHODS, Stackers

CHAIN = {1: [], 2: [1], 3: [2]}


@pytest.fixture
def team(tmp_path, github, forker):
    return Stackers(tmp_path, github, forker)


def built(team, waits, *, registered=False):
    team.repo.stacks, issues = registered, team.plan(waits)
    assert team.stack() == dict.fromkeys(waits, "delivered")
    return issues, team.open_prs()


@pytest.mark.parametrize("registered", [False, True], ids=["plain", "registered"])
@pytest.mark.parametrize("method", METHODS)
def test_a_stack_is_merged_from_the_bottom(team, method, registered):
    issues, prs = built(team, {1: [], 2: [1]}, registered=registered)
    assert prs[1].stack == (list(prs.values()) if registered else [])
    team.person_commits("main", "other")
    prs[1].merge(method)
    if method == "rebase":
        prs[1].delete_branch()
    assert team.stack() == {2: "delivered"} and team.chain() == [2] and team.starts() == [1, 2]
    team.assert_is_sound()
    assert issues[2].state == "OPEN"
    prs[2].merge(method)
    assert issues[2].state == "CLOSED" and team.files() == {"README", "other", "file-1", "file-2"}


def test_the_dry_run_foretells_the_stack_and_sessions_still_wait(team):
    issues = team.plan({1: [], 2: [1], 3: [1], 4: [2, 3], 5: []})
    issues[3].label("P1")
    assert team.run("--dry-run") == {1: "planned", 5: "planned"}
    assert list(team.stack("--dry-run")) == [1, 3, 2, 4, 5]
    places = ["at the bottom of a stack", "on top of #1", "on top of #3", "on top of #2"]
    assert [team.detail(number) for number in (1, 3, 2, 4)] == places

    team.settings("auto_merge = true\nstack = true")
    assert team.run("--max-issues", 1) == {1: "delivered"}
    rows = team.first.cli("list", "--json").json["issues"]
    assert [row["number"] for row in rows if row["state"] == "ready"] == [5]
    with team.at_work_on(3):
        assert team.stack() == {2: "skipped", 3: "skipped", 5: "delivered"}
        assert team.detail(2) == "a run is at work on #3, in its stack"
    prs = team.open_prs()
    assert [prs[n].base for n in (1, 3, 2, 4, 5)] == [
        "main",
        *(prs[n].head for n in (1, 3, 2)),
        "main",
    ]
    assert sorted(team.starts()) == [1, 2, 3, 4, 5]
    below = " → ".join(f"#{prs[number].number}" for number in (1, 3, 2))
    assert f"number 4 of a stack, and shows only its own change: {below} → this one" in prs[4].body
    assert all("Merge from the bottom" in prs[number].body for number in (1, 2, 3, 4))
    assert "stack" not in prs[5].body
    assert [number for number in sorted(prs) if prs[number].auto_merge] == [1, 5]

    prs[1].merge("squash")
    team.run(TASKSYNC_RUN_STACK="false")  # What stands is kept true without the setting.
    assert [number for number in (3, 2, 4) if prs[number].auto_merge] == [3]
    assert prs[3].base == "main" and "bottom of a stack" in prs[3].body


def test_two_pull_requests_that_one_issue_needs_become_one_stack(team):
    team.plan({1: [], 2: [], 3: [1, 2]})
    team.settings("auto_merge = true")
    assert team.run() == {1: "delivered", 2: "delivered"}
    first = team.open_prs()[1]
    first.draft = True
    assert team.stack() == {3: "skipped"}
    first.draft = False
    assert team.stack() == {2: "delivered", 3: "delivered"}
    assert team.chain() == team.starts() == [1, 2, 3]
    team.assert_is_sound()
    assert [pr.auto_merge for pr in team.prs()] == [True, False, False]


def test_nothing_is_built_on_a_warning_or_on_feedback(team):
    team.plan({1: [], 2: [1], 3: [], 4: [3]})
    team.person_commits("main", "test_old.py", "def test_old():\n    assert 1 + 1 == 2\n")
    team.script(1, "rm test_old.py; work")
    assert team.stack(1, 2, 3, code=1) == {1: "delivered", 2: "skipped", 3: "delivered"}
    assert "below it is a draft with a warning" in team.detail(2)

    prs = team.open_prs()
    prs[1].draft = False
    prs[3].thread("file-3", "Make it longer")
    team.script(3, "tasksync ask 3 'How long?'")
    assert team.stack() == {3: "asked", 2: "delivered", 4: "skipped"}
    assert "below it has feedback to work on" in team.detail(4)

    team.answer(3)
    team.script(3, "work")
    assert team.stack() == {3: "delivered", 4: "delivered"}
    assert team.git("show", f"{team.open_prs()[4].head}:file-3") == "more\nmore"


def test_what_stands_on_a_rejected_one_waits_for_the_answer(team):
    issues, prs = built(team, CHAIN, registered=True)
    (last,) = team.first.open()
    last.blockers.append(issues[3])
    prs[2].close()
    before = prs[3].tip
    assert team.stack() == {2: "asked", 3: "skipped", last.number: "skipped"}
    assert "stands on the work for #2, which has no open pull request" in team.detail(3)
    assert "the work for #3, which it needs" in team.detail(last.number)
    assert prs[3].tip == before and team.starts() == [1, 2, 3]

    team.answer(2)
    team.script(2, "echo better > file-2; finish")
    assert team.stack() == dict.fromkeys([2, 3, last.number], "delivered")
    assert team.chain() == [1, 2, 3, last.number] and team.starts()[3:] == [2, last.number]
    team.assert_is_sound()
    assert team.git("show", f"{prs[3].head}:file-2") == "better"
    assert prs[1].stack == [team.open_prs()[number] for number in team.chain()]


def test_a_rebase_gets_an_agent_only_for_a_conflict_or_a_red_check(team):
    team.settings("", verify="test ! -e strict -o ! -e file-3 -o -e mended")
    team.script(1, "echo one > both; work")
    team.script(2, "echo two >> both; work")
    _, prs = built(team, CHAIN | {4: [3]})
    team.person_commits(prs[2].head, "mine")
    prs[1].thread("both", "Spell it in capitals")
    team.script(1, "echo ONE > both; touch strict; finish")
    team.script(2, "grep -q '<<<<<<<' both && printf 'ONE\\ntwo\\n' > both && finish")
    team.script(3, "touch mended; finish")
    assert team.stack() == dict.fromkeys([1, 2, 3, 4], "delivered")
    assert team.starts()[4:] == [1, 2, 3] and team.chain() == [1, 2, 3, 4]
    assert team.git("show", f"{prs[4].head}:both") == "ONE\ntwo"
    shown = [team.shown(prs[number]) - {f"file-{number}"} for number in (2, 3, 4)]
    assert shown == [{"both", "mine"}, {"mended"}, set()]
    assert team.git("log", "--format=%an", prs[4].head, "--", "mine") == "A Person"


def test_the_one_below_is_merged_while_an_agent_is_at_work(team):
    team.repo.stacks = True
    team.plan(CHAIN)
    with team.at_work_on(2):
        team.open_prs()[1].merge("squash")
    team.assert_is_sound()
    prs = team.open_prs()
    prs[3].thread("file-3", "More, please")
    with team.at_work_on(3):
        prs[2].merge("squash")
        prs[2].delete_branch()
    team.assert_is_sound()
    assert (
        team.starts() == [1, 2, 3, 3] and team.git("show", f"{prs[3].head}:file-3") == "more\nmore"
    )


def test_what_github_rebased_is_not_taken_for_the_work_above_it(team):
    """The lower one is reworked before a run has seen GitHub's rebase of the upper one."""
    team.script(2, "touch unwanted; work")
    _, prs = built(team, CHAIN | {4: [3]}, registered=True)
    team.script(3, "rm file-3; touch other-3; finish")
    prs[1].merge("squash")
    team.person_commits(prs[2].head, "mine")
    prs[3].thread("file-3", "Give it another name")
    team.stack()
    assert team.starts()[4:] == [3] and team.shown(prs[4]) == {"file-4"}


def test_one_that_is_merged_into_the_branch_below_closes_with_that(team):
    issues, prs = built(team, CHAIN | {4: [3]})
    prs[2].merge("squash")
    team.stack()
    assert team.chain() == [1, 3, 4] and team.shown(prs[3]) == {"file-3"}
    assert all(issue.state == "OPEN" for issue in issues.values())

    prs[3].merge("rebase")  # No run comes between this and the merge below it.
    prs[1].merge("squash")
    for number in (1, 2, 3):
        prs[number].delete_branch()
    assert team.stack() == {3: "closed", 4: "delivered"}
    assert [issue.reason for issue in issues.values()] == ["COMPLETED"] * 3 + [None]
    team.assert_is_sound()
    assert team.starts() == [1, 2, 3, 4]


def test_work_that_was_merged_into_a_merged_branch_closes_nothing(team):
    issues, prs = built(team, {1: [], 2: [1]})
    prs[1].merge("squash")
    prs[2].merge("squash")
    assert team.stack() == {2: "asked"} and team.stack() == {}
    assert "has not reached main" in issues[2].comments[-1] and issues[2].state == "OPEN"


def test_a_pull_request_whose_issue_lost_its_label_still_carries_those_above(team):
    issues, prs = built(team, {1: [], 2: [1]})
    issues[1].unlabel("tasklist")
    assert team.stack() == {} and team.chain() == [1, 2]
    prs[1].close()
    assert team.stack() == {2: "skipped"} and prs[2].base == prs[1].head


def test_at_the_cap_reworks_go_on_and_nothing_new_starts(team):
    team.plan({1: [], 2: [], 3: [], 4: []})
    team.settings("max_open = 2")
    delivered = team.stack_on_both("--workers", 2)
    assert len(delivered) == len(team.prs()) == len(team.starts()) == 2
    first, waiting = delivered[0], sorted({1, 2, 3, 4}.difference(delivered))
    team.open_prs()[first].thread("file", "More, please")
    assert team.stack() == {first: "delivered", **dict.fromkeys(waiting, "skipped")}
    assert "2 pull requests open or under way, and max_open is 2" in team.detail(waiting[0])
    team.open_prs()[first].merge()
    assert team.stack() == {waiting[0]: "delivered", waiting[1]: "skipped"}


def test_a_warning_that_was_accepted_outlasts_a_rebase_but_not_an_agents_rework(team):
    team.plan({1: [], 2: [1]})
    team.person_commits("main", "test_old.py", "def test_old():\n    assert 1 + 1 == 2\n")
    team.script(2, "rm -f test_old.py; work")
    team.stack(TASKSYNC_RUN_AUTO_MERGE="true")
    lower, warned = team.prs()
    assert warned.draft
    warned.draft = False
    lower.merge("squash")
    assert team.stack(TASKSYNC_RUN_AUTO_MERGE="true") == {2: "delivered"}
    assert (warned.base, warned.draft, warned.auto_merge) == ("main", False, False)
    warned.thread("file-2", "Make it longer")
    assert team.stack() == {2: "delivered"} and warned.draft
