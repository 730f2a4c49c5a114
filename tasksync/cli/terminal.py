"""Printing. Text is never read as markup, and results alone go to stdout."""

import json
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import BaseModel
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from tasksync.text import incoming, screen

Model = TypeVar("Model", bound=BaseModel)


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(*parts: str | tuple[str, str]) -> None:
    """One line, which is left to the terminal to wrap."""
    console().print(Text.assemble(*parts), soft_wrap=True)


@contextmanager
def verbatim() -> Iterator[None]:
    """For a stranger's lines, printed as written: an Actions runner must not obey them."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        yield
        return
    token = secrets.token_hex(16)
    say(f"::stop-commands::{token}")
    try:
        yield
    finally:
        say(f"::{token}::")


@verbatim()  # wrapping can put any word of a title at the start of a line
def draw(picture: RenderableType) -> None:
    console().print(picture)


def complain(words: str) -> None:
    safe = screen.without_tokens(incoming.printable(words))
    console(stderr=True).print(Text.assemble(("tasksync: ", "bold red"), safe), soft_wrap=True)


def grid(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def emit(result: Model, as_json: bool, render: Callable[[Model], None]) -> None:
    if as_json:
        dumped = json.dumps(result.model_dump(by_alias=True), indent=2, ensure_ascii=False)
        # The same JSON value, in a spelling that is no command to an Actions runner.
        sys.stdout.write(incoming.whole(dumped).replace("##[", r"##\u005b") + "\n")
    else:
        render(result)


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"


def iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
