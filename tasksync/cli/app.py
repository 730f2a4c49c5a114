"""The command line: which commands there are, and the error boundary around them."""

import io
import sys
import traceback
from typing import Annotated

import typer

from tasksync.cli import (
    check,
    demo,
    doctor,
    guards,
    linking,
    setup,
    show,
    status,
    syncing,
    verify,
    views,
    working,
)
from tasksync.cli.options import with_where
from tasksync.cli.terminal import complain
from tasksync.errors import TasksyncError, from_os
from tasksync.text import outgoing
from tasksync.version import VERSION

app = typer.Typer(
    help="Mirror labelled GitHub issues into Claude Code's task list, and carry progress back.",
    epilog="Start with `tasksync demo`, or with `tasksync install` and `tasksync init`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they print locals, and one of those is a token
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for _command in (
    *(setup.install, setup.uninstall, setup.init, doctor.doctor, demo.demo),
    *(syncing.pull, syncing.push, syncing.sync, syncing.whisper, syncing.attach),
    *(views.list_, show.show, views.graph, views.log, check.check),
    *(status.status, working.next_, working.start, working.done, working.release),
    *(linking.link, linking.expand, linking.publish, working.ask, verify.verify),
    *(guards.report, guards.baseline, guards.skip, setup.hook),
):
    app.command(_command.__name__.rstrip("_"))(with_where(_command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tasksync {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def run_command() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="tasksync")
    except (TasksyncError, OSError) as error:
        failure = from_os(error) if isinstance(error, OSError) else error
        complain(str(failure))
        sys.exit(failure.exit_code)
    except Exception:
        trace = outgoing.redact(traceback.format_exc(), outgoing.tokens_in_environment())
        print(f"{trace}tasksync: this is a bug. Please report it.", file=sys.stderr)
        sys.exit(TasksyncError.exit_code)
