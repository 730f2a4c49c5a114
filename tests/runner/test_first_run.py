"""What a run does with a command line, settings or permissions that are not right yet."""

import pytest


@pytest.mark.parametrize("words", [["3"], ["3", "--", "--model", "small"]])
def test_a_word_before_the_dashes_is_a_usage_error(team, issue, words):
    team.run(*words, code=2)
    assert '"3"' in team.last.err and "--max-issues" in team.last.err and not team.starts()


def test_with_no_check_set_it_says_so_first(team, issue):
    for words in (["--dry-run"], ["--max-issues", 0]):
        team.run(*words)
        assert "nothing is checked" in team.last.err.splitlines()[0]
    team.run("--dry-run", TASKSYNC_VERIFY="true")
    assert team.last.err == ""


def refusing(tool):
    """A script whose result says that the tool was refused."""
    denials = f'"permission_denials": [{{"tool_name": "{tool}"}}]'
    return f"""REASON='completed", {denials}, "rest": "'"""


@pytest.mark.parametrize("ending", ["true", "finish", "tasksync ask 1 'May I write?'"])
def test_a_refused_edit_stops_the_run(team, issue, ending):
    team.first.open()
    team.script(1, f"{refusing('Edit')}; {ending}")
    assert team.run(code=1) == {1: "stopped"} and team.leases() == {} and not issue.comments
    detail = team.last.json["issues"][0]["detail"]
    assert "Edit" in detail and "`tasksync run -- --permission-mode acceptEdits`" in detail


@pytest.mark.parametrize(("tool", "script"), [("Bash", "true"), ("Write", "touch half")])
def test_another_refusal_is_named_and_counts(team, issue, tool, script):
    team.script(1, f"{refusing(tool)}; {script}")
    assert team.run(code=1) == {1: "failed"} and team.leases()[1].attempts == 1
    assert f"refused {tool}" in team.last.out


def test_a_check_that_cannot_run_anywhere_stops_the_run(team, issue):
    team.first.open()
    assert team.run(code=1, TASKSYNC_VERIFY="mkae test") == {1: "stopped"}
    assert team.starts() == [1] and team.leases() == {} and "#1 | bash" in team.last.err
    (kept,) = set(team.branches(team.first.project)) - {"main"}
    assert team.git("show", f"{kept}:file-1", cwd=team.first.project) and kept in team.last.out


def test_a_check_that_the_agent_broke_goes_back_to_it(team, issue):
    team.script(1, "rm -f check; work")
    env = {"TASKSYNC_RUN_SETUP": "echo true > check; chmod +x check", "TASKSYNC_VERIFY": "./check"}
    assert team.run(code=1, **env) == {1: "failed"} and team.starts() == [1, 1, 1]


def test_the_row_has_the_cause_of_a_stop_once(team, issue):
    ran = team.first.run("run", TASKSYNC_RUN_SETUP="echo one; echo two; exit 9")
    assert "#1 stopped: `setup` failed with exit code 9" in ran.err
    assert "#1 | one\n#1 | two\n" in ran.err
    assert ran.err.count("exit code 9") == ran.out.count("exit code 9") == 1


def test_a_question_keeps_its_mark_and_the_comment_says_where_work_resumes(team, issue):
    team.script(1, "touch half; tasksync ask 1 'Which?'")
    assert "Which? The work is on" in team.first.run("run").out
    assert "starts again from the default branch" in issue.comments[0]
