"""The help, and what a wrong command line is told."""

import re
import subprocess
import sys

import pytest

WRONG = {
    "pul": 'There is no command "pul". Did you mean `pull`? See `tasksync --help`.',
    "xyzzy": 'There is no command "xyzzy". See `tasksync --help`.',
    "--jsn": '`tasksync` has no option "--jsn". See `tasksync --help`.',
    "pull --dryrun": '`tasksync pull` has no option "--dryrun". Did you mean `--dry-run`? See',
    "pull --repo": "--repo needs a value. See `tasksync pull --help`.",
    "pull --json=yes": "--json takes no value. See `tasksync pull --help`.",
    "pull 12": '`tasksync pull` has no use for "12". See `tasksync pull --help`.',
    "show": "`tasksync show` needs ISSUE. See `tasksync show --help`.",
    "install --scope galaxy": "--scope cannot take that value: ",
    "pull --repo acme/other --repo=acme/widgets": "--repo is given 2 times. Give it once.",
}


@pytest.mark.parametrize("typed", WRONG)
def test_a_wrong_line_is_told_its_cause_and_a_remedy(desk, typed):
    ran = desk.cli(*typed.split(), code=2)
    assert ran.err.startswith(f"tasksync: {WRONG[typed]}")
    assert (ran.out, ran.err.count("\n"), desk.requests()) == ("", 1, [])


def test_a_flag_may_be_repeated(desk):
    assert desk.cli("pull", "--json", "--json").json["lists"]


def test_the_help_groups_the_commands_with_the_daily_ones_first(desk):
    shown = desk.cli("--help").out
    groups = dict(re.findall(r"(?m)^([A-Z][\w ]+):\n((?:  .*\n)+)", shown))
    assert list(groups)[:2] == ["Options", "Daily"]
    assert {"list", "start", "done"} <= set(re.findall(r"(?m)^  (\w+)", groups["Daily"]))
    assert "  install " in groups["Setting up"]
    assert desk.cli(code=2).err == shown


def test_the_shell_can_complete_a_command(desk):
    words = {"_TASKSYNC_COMPLETE": "complete_bash", "COMP_WORDS": "tasksync pul", "COMP_CWORD": "1"}
    assert desk.cli(**words).out == "pull\n"


def test_only_the_command_that_is_run_is_imported(desk):
    command = [sys.executable, "-v", "-m", "tasksync", "pull", "--help"]
    done = subprocess.run(command, env=desk.env, cwd=desk.cwd, capture_output=True, text=True)
    imported = set(re.findall(r"import 'tasksync\.cli\.(\w+)'", done.stderr))
    assert "syncing" in imported
    assert not imported & {"views", "working", "setup", "doctor", "demo", "guards"}
