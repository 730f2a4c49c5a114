"""A check whose exit code is hidden is judged by its tool's own summary."""

import pytest

from tasksync.claude.transcript import Call, Result
from tasksync.guards.effects import checks_in
from tasksync.guards.outcome import has_passed
from tasksync.guards.scope import Scope

PASS, GO = "12 passed in 0.10s", "ok  \texample.test/a\t0.7s"
# A command, what it prints when it passes, and when it fails.
SUMMARIES = [
    ("pytest", f"==== {PASS} ====", "3 passed, 1 error in 0.2s"),
    ("python -m unittest", "Ran 2 tests in 0.1s\n\nOK", "FAILED (failures=1)"),
    ("npx jest", "Tests:  4 passed, 4 total", "Test Suites: 1 failed\nTests:  4 passed, 4 total"),
    ("npm test", " Tests  \x1b[32m2 passed\x1b[39m (2)", " Tests  1 failed | 1 passed (2)"),
    ("mocha", "  3 passing (8ms)", "  3 passing (8ms)\n  1 failing"),
    ("npx playwright test", "  2 passed (8.6s)", "  1 failed\n  1 passed (8.6s)"),
    ("bun test", " 3 pass\n 0 fail", " 3 pass\n 1 fail"),
    ("node --test", "# pass 3\n# fail 0", "# pass 3\n# fail 10"),
    ("go test ./...", GO, f"{GO}\nFAIL"),
    ("cargo test", "test result: ok. 1 passed", "test result: ok. 1 passed\nerror: test failed"),
    ("rspec", "3 examples, 0 failures", "0 examples, 0 failures, 1 error occurred outside"),
    ("./gradlew test", "BUILD SUCCESSFUL in 3s", "BUILD FAILED in 3s"),
    ("ruff check", "All checks passed!", "Found 2 errors."),
    ("mypy .", "Success: no issues found in 3 source files", "Found 1 error in 1 file"),
    ("npm run build", "✓ built in 3.22s", "a.ts(1,1): error TS2322: No."),
    ("make check", "All checks passed!", "All checks passed!\nmake: *** [check] Error 1"),
]


def verdicts(line, output):
    call, result = Call(0, "", "Bash", {"command": line}, ""), Result(0, "", False, {}, output)
    found = checks_in(line, "/project", Scope("/project"))
    return [has_passed(one.tool, one.decisive, call, result) for one in found]


@pytest.mark.parametrize(("command", "passing", "failing"), SUMMARIES)
def test_summaries(command, passing, failing):
    found = [verdicts(f"{command} 2>&1 | tail -5", output) for output in (passing, failing, "")]
    assert found == [[True], [False], [None]]


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        (f"pytest >/dev/null; echo '{PASS}'", PASS, [None]),
        ('pytest >/dev/null; echo "$n passed in 0.10s"', PASS, [None]),
        ("pytest >/dev/null; printf '%d passed in %ss\\n' 12 0.10", PASS, [None]),
        (f"pytest >/dev/null; python -c 'print(\"{PASS}\")'", PASS, [None]),
        ("pytest >/dev/null; tail -1 old.log", PASS, [None]),
        ("pytest >/tmp/log 2>&1; tail -1 /tmp/log", PASS, [True]),
        ('pytest | tail -1; echo "exit $?"', f"{PASS}\nexit 0", [True]),
        ("cd a && pytest 2>&1 | grep passed", PASS, [True]),
        ("go test ./... | grep ok", GO, [None]),
        ("go test ./... | head -1", GO, [None]),
        ("go test ./... | head -n 20", GO, [True]),
        ("pytest | tail -0; ruff check | tail", "All checks passed!", [None, True]),
        ("npm run lint | tail; npm test | tail", "Tests  2 passed (2)", [None, True]),
        ("pytest | tail", "assert '12 passed in 0.10s' in out", [None]),
    ],
)
def test_only_the_tools_own_whole_summary_counts(line, output, expected):
    assert verdicts(line, output) == expected
