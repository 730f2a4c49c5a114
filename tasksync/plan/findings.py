"""What makes a labelled backlog unfit for agents. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from tasksync.github.model import Backlog, Issue
from tasksync.plan import fields, graph
from tasksync.settings import Settings
from tasksync.text.incoming import quoted
from tasksync.text.wording import numbers

IDLE_DAYS = 7


class Finding(NamedTuple):
    level: Literal["error", "warning"]
    code: str
    message: str
    issue: int | None = None
    file: str | None = None


def findings(
    backlog: Backlog,
    settings: Settings,
    templates: Mapping[str, Sequence[str]],
    closed_in_progress: Sequence[int],
    now: float,
) -> list[Finding]:
    """`templates` has the labels that each issue template applies."""
    vetted = fields.vetted(backlog, settings).issues
    issues = {number: vetted[number] for number in sorted(vetted) if vetted[number].open}
    found = list(_errors(backlog, issues, settings, templates))
    for issue in issues.values():
        for code, words in _warnings(issue, issues, now):
            message = f"#{issue.number} {quoted(issue.title, 50)} {words}"
            found.append(Finding("warning", code, message, issue.number))
    for number in closed_in_progress:
        words = f"#{number} is closed and still labelled in progress. Remove that label."
        found.append(Finding("warning", "stale-progress", words, number))
    wanted = sum(fields.passes_filters(one, settings, backlog.viewer) for one in issues.values())
    if wanted > settings.max_tasks:
        words = f"{wanted} issues are open and max_tasks is {settings.max_tasks}, so a list "
        found.append(
            Finding("warning", "too-many", f"{words}misses some. Raise it, or label fewer.")
        )
    return found


def _errors(
    backlog: Backlog,
    issues: Mapping[int, Issue],
    settings: Settings,
    templates: Mapping[str, Sequence[str]],
) -> Iterator[Finding]:
    label = quoted(settings.label)
    if backlog.label is None:
        yield Finding("error", "no-label", f"There is no label {label}. Run `tasksync init`.")
    for group in graph.cycles(graph.dependencies(issues)):
        words = f"{numbers(group, 10)} block each other, so none can start. Remove one dependency."
        yield Finding("error", "cycle", words, group[0])
    for path, labels in templates.items():
        if settings.label.lower() in map(str.lower, labels):
            words = (
                f"The template {quoted(path)} applies {label}, so anyone can put text before an "
                "agent. Take the label out of it."
            )
            yield Finding("error", "template", words, file=path)


def _warnings(issue: Issue, issues: Mapping[int, Issue], now: float) -> Iterator[tuple[str, str]]:
    for blocker in issue.blockers:
        if blocker.number and blocker.open and (blocker.elsewhere or blocker.number not in issues):
            where = "in another repository" if blocker.elsewhere else "unlabelled"
            yield (
                "unseen-blocker",
                f"waits for {blocker.name}, which is {where}, so no agent will do it.",
            )
    if (parent := issue.parent) and not parent.open:
        name = f"{parent.elsewhere}#{parent.number}"
        yield "closed-parent", f"is open, but its parent {name} is closed. Close or detach it."
    if issue.in_progress and now - max(issue.updated_at, issue.progress_at) > IDLE_DAYS * 86_400:
        yield "stale-progress", f"is in progress but idle for over {IDLE_DAYS} days. Release it."
    if issue.suspect:
        yield "outsider", f"was {issue.suspect}. Read it, and apply the label again."
    if issue.had_hidden_text:
        yield "hidden-text", "has hidden text, which agents do not get. Look at its source."
