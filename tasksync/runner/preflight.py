"""What has to hold before a run starts, and what a run would do if it did."""

import re
import tempfile
from collections.abc import Callable, Sequence

from tasksync.runner import survey
from tasksync.runner.shared import Options
from tasksync.runner.supervisor import Summary
from tasksync.runner.workspace import sandbox, workplace
from tasksync.runner.workspace.store import Store
from tasksync.runner.workspace.workplace import Workplace

_UNCONFINED = (
    "The sandbox is off, so the agent and the check can reach whatever you can. To confine them, "
    "take `sandbox = false` out of your settings."
)


def check(place: Workplace, options: Options, warn: Callable[[str], None]) -> None:
    """Raises unless agents can work here, and their work can be delivered."""
    workplace.require_programs("claude")
    workplace.require_push(place.settings)
    if place.settings.run.sandbox:
        sandbox.check_arguments(options.claude_args)
        sandbox.require(place.settings.run)
    else:
        warn(_UNCONFINED)


def without_accepting_edits(arguments: Sequence[str]) -> list[str]:
    """The sandbox sets the permission mode itself, and allows more than this one would."""
    text = "".join(f"\0{word}" for word in arguments)
    return re.sub(r"\0--permission-mode[\0=]acceptEdits(?![^\0])", "", text).split("\0")[1:]


def dry_run(place: Workplace, options: Options) -> Summary:
    with tempfile.TemporaryDirectory(prefix="tasksync-run-") as folder:
        store = Store(place, folder, for_work=False)
        seen = survey.survey(store, "always", dry=True, only=options.only)
    planned = list(survey.planned(seen))[: options.max_issues]
    left = survey.skipped(seen.view)
    for state in planned:
        left.pop(state.number, None)
    return Summary([*planned, *left.values()])
