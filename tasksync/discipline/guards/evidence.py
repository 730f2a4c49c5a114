"""A task was completed after a change that no test, build or lint has passed since."""

from tasksync.discipline.facts import Facts, Verdict, verdict


def check(facts: Facts) -> Verdict | None:
    if not facts.unproven:
        return None
    remedy = f"That change was to {facts.trail.last_changed}. Run the tests, build or linter now."
    if facts.trail.masked:
        remedy = (
            f"`{facts.trail.masked}` ran, but a pipe, `;` or `||` hid whether it passed. Run it "
            "again on its own, or after `set -o pipefail`."
        )
    return verdict(
        "evidence",
        facts.unproven,
        facts,
        "Completed, but no check has passed since the last change",
        f"{remedy} If it fails, set the task back to in_progress. If you verified it another way, "
        'say how in metadata {"evidence": "..."}; the user can add commands to `verify_commands`.',
    )
