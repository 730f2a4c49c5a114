"""A new task against the open ones: the same is refused, the similar is pointed out."""

from collections.abc import Collection, Iterable

from tasksync.claude.task import Task
from tasksync.guards import likeness
from tasksync.guards.facts import Finding, named
from tasksync.settings import Guards


def refusal(new: Task, tasks: Iterable[Task]) -> Finding | None:
    rivals = _rivals(new, tasks)
    same = [task for task in rivals if task.subject == new.subject]
    essence = likeness.essence(new.subject)
    same = same or [
        task for task in rivals if essence and likeness.essence(task.subject) == essence
    ]
    if not same:
        return None
    words = f"That task exists already: {named(same[:1], 1)}. Update it, or say how yours differs."
    return Finding("duplicate", (same[0].id,), words)


def advice(
    new: Task, tasks: Iterable[Task], guards: Guards, older: Collection[str] | None = None
) -> Finding | None:
    """`older` has the tasks from before this request. The steps of one plan are always alike."""
    rivals = _rivals(new, tasks)
    if same := refusal(new, rivals):
        return same
    if not (best := likeness.closest(new.subject, rivals, new.description, skip_variants=True)):
        return None
    is_sibling = older is not None and best.task.id not in older and not best.task.is_mirror
    other = named([best.task], 1)
    if best.score >= guards.similar_high and likeness.is_same(new.subject, best.task.subject):
        words = f"is probably the same as {other}. If so, delete the new one."
    elif not is_sibling and (best.artefact or best.score >= guards.similar_middle):
        how = "names the same file, symbol or endpoint as" if best.artefact else "resembles"
        words = f"{how} {other}. If one depends on the other, relate it with addBlockedBy."
    else:
        return None
    return Finding("similar", (best.task.id,), f"Task #{new.id} {words}")


def _rivals(new: Task, tasks: Iterable[Task]) -> list[Task]:
    """Of two tasks made at once, the later is the duplicate. Steps of other issues never are."""
    return [
        task
        for task in tasks
        if task.status != "completed" and task.id != new.id
        if task.is_mirror or (len(task.id), task.id) < (len(new.id), new.id)
        if not (new.issue and task.issue) or (new.issue == task.issue and not task.is_mirror)
    ]
