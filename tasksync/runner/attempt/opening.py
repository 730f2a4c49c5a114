"""Gather what the agent's prompts say."""

from tasksync.runner.attempt import neighbours, prompt, reading
from tasksync.runner.attempt.context import Attempt
from tasksync.runner.attempt.prepare import EARLIER, rejected_pull
from tasksync.runner.issue import patiently
from tasksync.sync import briefing


def next_prompt(a: Attempt) -> str:
    """The rest of a long issue and its pictures are given once, and again if they have changed."""
    own = reading.own_issue(a)
    more = [prompt.rest_of_issue(own.rest), own.pictures.words]
    more = [part for part in more if part and a.count(part) == 1]
    parts = [*a.words, *more, prompt.AGAIN] if a.agent.has_begun else [_first(a, more), *a.words]
    return "\n\n".join(parts)


def _first(a: Attempt, more: list[str]) -> str:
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
    below, extras = view.below(a.number), [*more, a.space.skills()]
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
