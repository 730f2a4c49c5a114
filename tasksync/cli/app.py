"""The command line: which commands there are, and the error boundary around them."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from functools import cache, wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from tasksync import paths
from tasksync.cli import usage
from tasksync.cli.options import with_where
from tasksync.errors import TasksyncError, from_os
from tasksync.text import screen
from tasksync.version import VERSION

# Each is a module in this package and a function in it. `--help` shows these, in the order in which
# a user meets them.
_MAIN = {
    "Getting started": ["demo.demo", "init.init", "setup.install", "doctor.doctor"],
    "Daily": [
        "views.list_",
        "working.next_",
        "working.start",
        "show.show",
        "verify.verify",
        "working.done",
        "status.status",
    ],
    "Unattended": ["run.run", "check.check"],
}
_ALL = _MAIN | {
    "Giving an issue back": ["working.ask", "working.release"],
    "Planning": ["views.graph", "linking.link", "linking.expand", "linking.publish"],
    "Syncing": [
        "syncing.pull",
        "syncing.push",
        "syncing.sync",
        "syncing.whisper",
        "syncing.attach",
        "views.log",
    ],
    "Guards": ["guards.report", "guards.baseline", "guards.skip"],
    "Wiring": ["setup.hook", "setup.uninstall"],
}

# The agent of a run can use no others.
_IN_A_JOB = {
    "In this job of `tasksync run`": [
        "show.show",
        "working.done",
        "working.release",
        "working.ask",
        "verify.verify",
    ]
}


def _name(place: str) -> str:
    return place.partition(".")[2].rstrip("_")


_PLACES = {_name(place): place for places in _ALL.values() for place in places}


def _is_in_a_job() -> bool:
    return bool(os.environ.get(paths.JOB_VARIABLE))


@cache
def _load(name: str) -> Any:
    module, _, function = _PLACES[name].partition(".")
    run = getattr(import_module(f"tasksync.cli.{module}"), function)
    if _is_in_a_job():
        from tasksync.cli.in_a_run import COMMANDS

        run = wraps(run)(COMMANDS[name]) if name in COMMANDS else run
    alone = typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command(name, cls=usage.Command)(with_where(run))
    return get_command(alone)


class _Commands(Mapping[str, Any]):
    """Only the command that is run gets imported."""

    def __getitem__(self, name: str) -> Any:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_PLACES)

    def __len__(self) -> int:
        return len(_PLACES)


class _Group(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _Commands()
        super().__init__(**settings)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args:  # which shows the help
            return super().parse_args(ctx, args)
        if set(args) in ({"--help", "--all"}, {"-h", "--all"}):
            ctx.meta["shown"], args = _ALL, ["--help"]
        with usage.in_our_words(ctx):
            return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in _PLACES and not ctx.resilient_parsing:
            raise usage.no_such_command(ctx, args[0], _PLACES)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _PLACES))
        shown = _IN_A_JOB if _is_in_a_job() else ctx.meta.get("shown", _MAIN)
        for job, places in shown.items():
            names = map(_name, places)
            if rows := [(one.ljust(width), _load(one).get_short_help_str(200)) for one in names]:
                with formatter.section(job):
                    formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if not (_is_in_a_job() or "shown" in ctx.meta):
            super().format_epilog(ctx, formatter)


app = typer.Typer(
    cls=_Group,
    help="Turn GitHub issues into Claude Code tasks, or into pull requests with `run`.",
    epilog="`tasksync --help --all` lists every command.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they print locals, and one of those is a token
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
    gc.set_threshold(200_000)  # imports leave no garbage, and looking for it is a tenth of a pull
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="tasksync")
    except (TasksyncError, OSError) as error:
        from tasksync.cli.terminal import complain

        failure = from_os(error) if isinstance(error, OSError) else error
        complain(str(failure))
        sys.exit(failure.exit_code)
    except Exception:
        trace = screen.screened(traceback.format_exc())
        print(f"{trace}tasksync: this is a bug. Please report it.", file=sys.stderr)
        sys.exit(TasksyncError.exit_code)
    finally:
        gc.freeze()  # or Python would search every module for garbage on its way out
