"""The help, and what a wrong command line is told."""

import re
import subprocess
import sys

import pytest
from typer.main import get_command

from tasksync.cli.app import app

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


def commands_in(shown):
    return re.findall(r"(?m)^  ([a-z]+)  ", shown)


def test_the_help_shows_a_dozen_commands_in_the_order_of_use(desk):
    shown = desk.cli("--help").out
    assert commands_in(shown) == [
        *("demo", "init", "install", "doctor"),
        *("list", "next", "start", "show", "verify", "done", "status"),
        *("run", "check"),
    ]
    assert "`run`" in shown.splitlines()[2] and "--help --all" in shown
    assert desk.cli(code=2).err == shown


@pytest.mark.parametrize("typed", ["--help --all", "--all -h"])
def test_the_whole_help_has_every_command(desk, typed):
    assert sorted(commands_in(desk.cli(*typed.split()).out)) == sorted(get_command(app).commands)


def test_all_before_a_command_is_not_ignored(desk):
    assert "--all" in desk.cli("--all", "sync", code=2).err


def test_the_shell_can_complete_a_command(desk):
    words = {"_TASKSYNC_COMPLETE": "complete_bash", "COMP_WORDS": "tasksync pul", "COMP_CWORD": "1"}
    assert desk.cli(**words).out == "pull\n"


def test_only_the_command_that_is_run_is_imported(desk):
    command = [sys.executable, "-v", "-m", "tasksync", "pull", "--help"]
    done = subprocess.run(command, env=desk.env, cwd=desk.cwd, capture_output=True, text=True)
    imported = set(re.findall(r"import 'tasksync\.cli\.(\w+)'", done.stderr))
    assert "syncing" in imported
    assert not imported & {"views", "working", "setup", "doctor", "demo", "guards"}
