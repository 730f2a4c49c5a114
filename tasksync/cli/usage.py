"""What the parser says of a command line that it cannot take, in tasksync's words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from typer import BadParameter
from typer.core import TyperCommand

from tasksync.errors import UsageError
from tasksync.text.incoming import quoted

# The base of the parser's errors, which typer does not export.
_ParserError: Any = BadParameter.__base__


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # the shell is completing a line
            return super().parse_args(ctx, args)
        ctx.allow_extra_args = True
        with in_our_words(ctx):
            *_, given = self.make_parser(ctx).parse_args(list(args))
            extra = super().parse_args(ctx, args)
        for option, times in Counter[Any](given).items():
            if times > 1 and not (option.is_flag or option.multiple):
                raise UsageError(f"{_name(option)} is given {times} times. Give it once.")
        if extra:
            raise UsageError(f"`{ctx.command_path}` has no use for {quoted(extra[0])}. {_see(ctx)}")
        return extra


def no_such_command(ctx: Any, typed: str, names: Iterable[str]) -> UsageError:
    return UsageError(f"There is no command {quoted(typed)}. {_guess(typed, names)}{_see(ctx)}")


@contextmanager
def in_our_words(ctx: Any) -> Iterator[None]:
    try:
        yield
    except _ParserError as error:
        raise UsageError(f"{_cause(ctx, error)}{_see(ctx)}") from None


def _cause(ctx: Any, error: Any) -> str:
    if parameter := getattr(error, "param", None):
        if not error.message:
            return f"`{ctx.command_path}` needs {_name(parameter)}. "
        return f"{_name(parameter)} cannot take that value: {error.message.rstrip('.')}. "
    if not (typed := getattr(error, "option_name", "")):
        return f"{error.message.rstrip('.')}. "
    parameters = ctx.command.get_params(ctx)
    options = {name: one for one in parameters for name in one.opts if name.startswith("-")}
    if typed in options:
        return f"{typed} {'takes no' if options[typed].is_flag else 'needs a'} value. "
    return f"`{ctx.command_path}` has no option {quoted(typed)}. {_guess(typed, options)}"


def _name(parameter: Any) -> str:
    first: str = parameter.opts[0]
    return first if first.startswith("-") else parameter.metavar or first.upper()


def _guess(typed: str, names: Iterable[str]) -> str:
    close = get_close_matches(typed, list(names), 1, cutoff=0.7)
    return f"Did you mean `{close[0]}`? " if close else ""


def _see(ctx: Any) -> str:
    return f"See `{ctx.command_path} --help`."
