"""A task was completed after a change that no test, build or lint has passed since."""

from tasksync.discipline.facts import Facts, Verdict, verdict


def check(facts: Facts) -> Verdict | None:
    if not facts.unproven:
        return None
    remedy = "Run the tests, the build or the linter now."
    if facts.trail.masked:
        remedy = (
            f"`{facts.trail.masked}` ran, but a pipe, `;` or `||` hid whether it passed. Run it "
            "again on its own, or after `set -o pipefail`."
        )
    return verdict(
        "evidence",
        facts.unproven,
        facts,
        "Completed, but no check has passed since the last change: {tasks}. "
        f"{remedy} If it fails, set the task back to in_progress. If nothing can be run, say how "
        'you verified it in metadata {"evidence": "..."}.',
    )
