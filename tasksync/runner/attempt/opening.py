"""Gather what the agent's first prompt says."""

from tasksync.runner.attempt import neighbours, prompt
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.prepare import EARLIER, rejected_pull
from tasksync.runner.issue import patiently
from tasksync.sync import briefing


def opening(a: Attempt) -> str:
    issue, view, remote = a.issue, a.issue.view, a.run.place.remote
    told, shown = a.briefing(), a.other_tries
    # Trouble of the project's that came before any agent did is no news for the next one.
    last = next((x for x in reversed(a.earlier) if x.had_agent or x.outcome != "stopped"), None)
    name = next((name for name in (EARLIER, issue.lease.earlier_branch) if name in shown), "")
    past = prompt.Past(last, a.is_resumed, f"{remote}/{name}" if name else "")
    if (rejected := rejected_pull(a)) and not a.footing.pushed:
        said = patiently(lambda: briefing.of_closed_pr(issue.reader, rejected.number))
        work_at = f"{remote}/{rejected.branch}" if rejected.branch in shown else ""
        past = past._replace(rejection=prompt.Rejection(rejected.number, said, work_at))
    below, extras = view.below(a.number), [a.space.skills()]
    return prompt.opening(
        a.item.issue,
        told,
        neighbours.of(a),
        past,
        extras,
        verify=a.settings.verify,
        pull=a.footing.pull,
        base=below[-1].number if below and not a.footing.pull else 0,
    )
