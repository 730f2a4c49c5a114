"""The progress file is missing, or older than the last change."""

from tasksync.discipline.facts import Facts, Verdict

_ROUNDING = 1  # some file systems keep whole seconds


def check(facts: Facts) -> Verdict | None:
    written = facts.progress_at
    if not facts.trail.changes or (written and written + _ROUNDING >= facts.trail.changed_at):
        return None
    state = "is older than the last change" if written else "is missing"
    return Verdict(
        "progress",
        (),
        f"The progress file {state}.",
        f"Write what is done and what is next to {facts.progress_file}.",
    )
