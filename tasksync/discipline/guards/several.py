"""One owner has several tasks in progress, and no running agents account for them."""

from collections import Counter

from tasksync.discipline.facts import Facts, Verdict, covered, in_progress, verdict


def check(facts: Facts) -> Verdict | None:
    taken = covered(facts)
    active = [task for task in in_progress(facts) if task.id not in taken]
    load = Counter(task.owner for task in active)
    if not (tasks := [task for task in active if load[task.owner] > 1]):
        return None
    return verdict(
        "several",
        tasks,
        facts,
        "Several tasks are in progress at once",
        "Complete those that are done, and set all but one of the rest back to pending.",
    )
