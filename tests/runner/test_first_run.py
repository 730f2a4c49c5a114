"""What a run does with a command line, settings or permissions that are not right yet."""

import pytest


def test_a_word_before_the_dashes_names_an_issue(team):
    team.first.open(3)
    team.run("small", "--", "--model", code=2)
    assert '"small"' in team.last.err and "after `--`" in team.last.err and not team.starts()
    assert team.run(3, "--", "--model", "small") == {3: "delivered"}
    assert team.read("args").endswith("--model small\n")


def test_with_no_check_set_it_says_so_first(team, issue):
    for words in (["--dry-run"], ["--max-issues", 0]):
        team.run(*words)
        assert "No `verify` is set" in team.last.err.splitlines()[0]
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


def test_another_refusal_is_named_and_counts(team):
    team.first.open(2)
    team.script(1, refusing("Bash"))
    team.script(2, f"{refusing('Write')}; touch half")
    assert team.run(code=1) == {1: "failed", 2: "failed"}
    assert [lease.attempts for lease in team.leases().values()] == [1, 1]
    assert "refused Bash" in team.detail(1) and "refused Write" in team.detail(2)


def test_a_check_that_cannot_run_anywhere_stops_the_run(team, issue):
    team.first.open()
    assert team.run(code=1, TASKSYNC_VERIFY="mkae test") == {1: "stopped"}
    assert team.starts() == [1] and team.leases() == {} and "#1 | bash" in team.last.err
    (kept,) = set(team.branches(team.first.project)) - {"main"}
    assert team.git("show", f"{kept}:file-1", cwd=team.first.project) and kept in team.last.out


def test_a_check_that_the_agent_broke_goes_back_to_it_unless_setup_makes_it_again(team):
    team.first.open(2)
    team.commit({"check": "./made\n"})
    team.script(1, "rm -f check; work")
    team.script(2, "rm made; work")
    env = {"TASKSYNC_RUN_SETUP": "echo true > made; chmod +x made", "TASKSYNC_VERIFY": "sh check"}
    assert team.run(code=1, **env) == {1: "failed", 2: "delivered"}
    assert team.starts() == [1, 1, 1, 2]


def test_the_row_has_the_cause_of_a_stop_once(team, issue):
    ran = team.first.run("run", TASKSYNC_RUN_SETUP="echo one; echo two; exit 9")
    assert "#1 stopped: `setup` failed with exit code 9" in ran.err
    assert "#1 | one\n#1 | two\n" in ran.err
    assert ran.err.count("exit code 9") == ran.out.count("exit code 9") == 1
