"""A failure is found wherever it is in a long output."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasksync.text.excerpt import failing_part

# Each has the line that names the failure, and then one that explains it.
FAILURES = {
    "pytest": "E       assert 3 == 4\ntests/test_sum.py:12: in test_sum",
    "unittest": "FAIL: test_sum (tests.Sums.test_sum)\n  self.assertEqual(total, 4)",
    "go": "--- FAIL: TestSum (0.00s)\n    sum_test.go:12: got 3, want 4",
    "go build": "./sum.go:12:2: undefined: total\n./sum.go:13:2: too many arguments",
    "cargo": "thread 'sum' panicked at src/lib.rs:12:5:\n  left: 3",
    "rustc": "error[E0308]: mismatched types\n --> src/lib.rs:12:5",
    "jest": "  ● sums › adds\n    Received: 3",
    "tap": "not ok 12 - adds\n  actual: 3",
    "tsc": "src/sum.ts(12,5): error TS2322: Type 'string' is no number\n  total = name",
    "maven": "[ERROR] SumTest.adds:12\n  but was: <3>",
    "rspec": "  1) Sum adds\n     got: 3",
    "a script": "the sums file was not found\nlooked in ./data",
}


def noise(lines):
    return [f"tests/test_error_{n}.py::test_that_it_fails PASSED" for n in range(lines)]


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_failure_in_the_middle_is_kept_with_the_end(failure):
    shown = failing_part("\n".join([*noise(350), failure, *noise(350), "the end"]), 2000)
    assert failure in shown
    assert shown.endswith("\nthe end")
    assert len(shown) <= 2000


def test_each_cut_says_how_many_lines_it_took():
    shown = failing_part("\n".join([*noise(350), "FAILED one", *noise(349)]), 2000)
    cuts = [int(lines) for lines in re.findall(r"(?m)^\[… (\d+) lines cut …\]$", shown)]
    assert len(cuts) == 2
    assert sum(cuts) + len(shown.splitlines()) - len(cuts) == 700


def test_an_actions_log_loses_its_colours_and_timestamps():
    rows = [*noise(300), "\x1b[1;31mFAILED\x1b[0m test_sum", *noise(300), "##[error]Exit code 1."]
    log = "\ufeff" + "".join(f"2026-01-02T03:04:05.1234567Z {row}\r\n" for row in rows)
    shown = failing_part(log, 1500)
    assert "\nFAILED test_sum\n" in shown
    assert not re.search("2026|\x1b|\r", shown)


def test_a_log_line_that_repeats_does_not_crowd_out_the_failure():
    retries = [f"ERROR 12:00:{n} retry {n} of the connection" for n in range(500)]
    assert "got 3" in failing_part("\n".join([*retries, FAILURES["go"], *noise(300)]), 1500)


def test_output_that_fits_is_whole():
    output = f"one\n\n{'x' * 900}\nFAILED\n"
    assert failing_part(output, len(output)) == output


def test_both_ends_of_one_huge_line_are_kept():
    shown = failing_part(f"Error: {'x' * 2_000_000} is no number", 1000)
    assert re.fullmatch("Error: x+ … x+ is no number", shown)


@given(
    st.lists(st.sampled_from(["FAILED a", "error", "b", "", "x" * 500, "\x1b[0m"]), max_size=60),
    st.integers(0, 1500),
)
def test_the_limit_holds(rows, limit):
    assert len(failing_part("\n".join(rows), limit)) <= limit
