"""A line of PowerShell is judged as the line of Bash that does the same."""

import pytest

from tasksync.claude.powershell import as_bash_input
from tasksync.events.gh_commands import touched
from tasksync.guards.effects import checks_in
from tasksync.guards.scope import Scope


def bash(line):
    return as_bash_input({"command": line})["command"]


@pytest.mark.parametrize(
    ("line", "numbers"),
    [
        ("gh issue close 7", {7}),
        ("gh.exe issue edit 7 `\r\n  --add-label x", {7}),
        ('& "C:\\Program Files\\GitHub CLI\\gh.exe" issue close 7', {7}),
        ("$url = gh pr create --body @'\nIt's done.\nCloses #7\n'@", {7}),
        ("gh pr create --body 'It''s `#8' -t \"A `\"b`\"`n#7\"", {7, 8}),
        ("$env:GH_REPO = 'other/repo'; gh issue close 7", None),
        ("Write-Host 'gh issue close 7' # ; gh issue close 8", None),
        ("<# gh issue close 7\ngh issue close 8 #> gh issue view 9", None),
    ],
)
def test_gh_commands(line, numbers):
    found = touched(bash(line), "github.com/acme/widgets")
    assert (found and found.numbers) == numbers


@pytest.mark.parametrize(
    ("line", "is_proof"),
    [
        ("pytest 2>&1", True),
        ("$env:CI = '1'; .\\.venv\\Scripts\\python.exe -m pytest tests\\unit", True),
        ("& '.\\my tools\\pytest.exe' *> $null", True),
        (".\\gradlew.bat test", True),
        ("npm test; Write-Host done", False),
        ("npm test | Select-Object -Last 20", False),
        ("Write-Host 'a; pytest'", False),
    ],
)
def test_checks(tmp_path, line, is_proof):
    found = checks_in(bash(line), str(tmp_path), Scope(str(tmp_path)))
    assert any(one.decisive for one in found) == is_proof


def test_a_gh_call_brings_its_change_in(desk):
    desk.open()
    desk.start()
    desk.repo.issues[1].retitle("New")
    call = {"command": "gh.exe issue edit 1 --title New"}
    assert "retitled" in desk.hook("PostToolUse", tool_name="PowerShell", tool_input=call).model
