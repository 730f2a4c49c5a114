"""`verify`: run the project's check, and record its result on the tree that it saw."""

import os
import shlex
import subprocess
import sys
import time
from typing import Annotated

from typer import Argument, Exit

from tasksync import migrate
from tasksync.cli import results
from tasksync.cli.options import JsonOption
from tasksync.cli.terminal import complain, emit
from tasksync.errors import UsageError
from tasksync.git.command import Git
from tasksync.git.model import Tree
from tasksync.git.tree import changes, fingerprint_of_check
from tasksync.guards.effects import checks_in
from tasksync.guards.scope import Scope
from tasksync.lists import checks
from tasksync.lists.project import work_out
from tasksync.proof.run_check import as_written, run_check
from tasksync.text import outgoing


def verify(
    command: Annotated[
        list[str] | None,
        Argument(metavar="[-- CMD]", help="A check to run where `verify` is not set."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the project's check, and record the result as proof for the working tree.

    Example: tasksync verify -- make test
    """
    migrate.bring_up_to_date()
    project = work_out(os.getcwd()).checked()
    setting = project.settings.verify
    if setting and command:
        raise UsageError(
            "`verify` is set, and only it counts as proof. Run `tasksync verify` alone."
        )
    if not (setting or command):
        raise UsageError(
            'No check is set. Put verify = "make test" or the like in .tasksync.toml, or name one: '
            "`tasksync verify -- make test`."
        )
    # One word is a line for the shell, as the setting is. Several are a program and its arguments.
    line = setting or (command[0] if command and len(command) == 1 else shlex.join(command or ()))
    folder = project.root if setting else os.getcwd()
    before = after = fingerprint_of_check(folder)

    def execute(arguments: list[str]) -> int:
        nonlocal after
        code = subprocess.call(arguments, cwd=folder, stdout=sys.stderr if as_json else None)
        after = fingerprint_of_check(folder)
        return code

    code, _, verdict = run_check(line, execute, lambda: _edited(before, after))
    # A check may leave reports behind, but it says nothing of an edit that was made while it ran.
    tree = before if verdict.answer == "unknown" else after
    shown, passed = as_written(line) if setting else outgoing.command_line(_words(line)), code == 0
    ran = checks_in(line, folder, Scope(project.root, project.settings.guards.verify_commands))
    tools = dict.fromkeys(one.tool for one in ran if one.decisive and not setting) or [shown]
    check = checks.Check(
        time.time(), "", shown, passed, folder, tree, verify=setting, recorded=True
    )
    checks.record(project.main_root or project.root, (check._replace(tool=tool) for tool in tools))

    result = results.Verification(
        command=shown, passed=passed, exit_code=code, tree=tree and tree.id
    )
    again = ", so it is no proof. Run it again." if verdict.answer == "unknown" else "."
    words = verdict.because.removesuffix(".") + again
    emit(result, as_json, lambda _: complain(words))
    raise Exit(0 if passed else 1)


def _edited(before: Tree | None, after: Tree | None) -> list[str]:
    """The tracked files that differ between two fingerprints."""
    if not (before and after) or before.id == after.id:
        return []
    git = Git(after.root)
    tracked = set(git.fields("ls-files", "-z", f"--with-tree={after.head}"))
    return [change.path for change in changes(git, before.id, after.id) if change.path in tracked]


def _words(line: str) -> list[str]:
    """A quoted value stays one word, so that no part of it passes for an argument."""
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()[:1]
