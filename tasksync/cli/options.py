"""The options that commands share."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

RepoOption = Annotated[
    str, Option("--repo", metavar="OWNER/NAME", help="The repository.", show_default=False)
]
LabelOption = Annotated[
    str,
    Option("--label", metavar="NAME", help="The label that opts issues in.", show_default=False),
]
SessionOption = Annotated[
    str, Option("--session", metavar="ID", help="The Claude Code session.", show_default=False)
]
ListOption = Annotated[
    str, Option("--list", metavar="ID", help="The task list, by its id.", show_default=False)
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON.")]
DryRunOption = Annotated[bool, Option("--dry-run", help="Show what would be done; write nothing.")]
IssueArgument = Annotated[str, Argument(metavar="ISSUE", help="12, '#12', gh-12 or its URL.")]
TaskArgument = Annotated[str, Argument(metavar="TASK", help="The task's id in the list.")]


class Where(NamedTuple):
    """The four options that say which list a command is about."""

    repo: RepoOption = ""
    label: LabelOption = ""
    session: SessionOption = ""
    list_id: ListOption = ""


HERE = Where()


def with_where(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer a `where` parameter as its four options. typer has no groups of its own."""
    own = inspect.signature(command)
    if "where" not in own.parameters:
        return command

    def run(**options: Any) -> None:
        command(where=Where(*map(options.pop, Where._fields)), **options)

    parameters = [one for one in own.parameters.values() if one.name != "where"]
    for name, kind in Where.__annotations__.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default="", annotation=kind))
    run.__doc__ = command.__doc__
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return run
