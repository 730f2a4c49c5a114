"""The options that commands share."""

from typing import Annotated, NamedTuple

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
    repo: str = ""
    label: str = ""
    session: str = ""
    list_id: str = ""
