"""Work is ready, and nobody is on it."""

from tasksync.discipline.facts import Facts, Verdict, covered, is_waiting, verdict


def check(facts: Facts) -> Verdict | None:
    taken = covered(facts)
    tasks = [t for t in facts.tasks.values() if is_waiting(t, facts) and t.id not in taken]
    if facts.paused or not tasks:
        return None
    return verdict(
        "neglect",
        tasks,
        facts,
        "These tasks are ready and nobody is on them",
        'Do them, or say why not: set metadata {"blockedOn": "user"} or {"priority": "deferred"}, '
        "or delete what is obsolete.",
    )
