"""At a prompt: available tasks that no running agent covers should be started."""

from tasksync.discipline.facts import Facts, Verdict, available, covered, verdict


def check(facts: Facts) -> Verdict | None:
    taken = covered(facts)
    if not (tasks := [task for task in available(facts) if task.id not in taken]):
        return None
    return verdict(
        "dispatch",
        tasks,
        facts,
        "Start agents in parallel, each with its task's #id in the description, for",
    )
