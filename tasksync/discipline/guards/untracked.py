"""Several files changed, and no task was ever tracked."""

from tasksync.discipline.facts import Facts, Verdict, is_backlog


def check(facts: Facts) -> Verdict | None:
    changed = len(facts.trail.files)
    tracked = facts.trail.task_writes or not all(map(is_backlog, facts.tasks.values()))
    if tracked or not facts.has_task_tools or changed < max(1, facts.guards.untracked_files):
        return None
    return Verdict(
        "untracked",
        (),
        f"{changed} files changed and no task tracks the work.",
        "Record it in the task list, with a task for whatever is left to do.",
    )
